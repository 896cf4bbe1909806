"""Control loops in real time: the robot moves on while inference is under way."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np

from robotrial.errors import InputError
from robotrial.latency.clock import Hold, Tick, VirtualClock
from robotrial.latency.guidance import infer
from robotrial.latency.interface import Chunk, Scheduler
from robotrial.latency.pacing import Beat, Inference, Pacer, StoppedError, Timer

__all__ = ["Beat", "Paced", "StoppedError", "Timer", "WallClock"]


class _RealTime:
    """What both loops share. Leaving `with` waits for the last inference, and raises its error."""

    def __init__(
        self,
        period_s: float,
        timeout_s: float,
        stop: Callable[[], bool] | None,
        timer: Timer | None,
    ) -> None:
        if not 0 < period_s < math.inf:
            raise InputError(f"period_s is {period_s!r}. Give the seconds of one control step.")
        self._timer, self._timeout_s = timer or Timer(), timeout_s
        self._pacer = Pacer(period_s, self._timer, stop)
        self._inference: Inference | None = None
        self.beats = self._pacer.beats
        """One for each tick."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if self._inference is not None and kind in (None, StoppedError):
                self._collect(self._inference)
        finally:
            self._timer.close()

    def _start(self, work: Callable[[Any], Any], observation: Any, delay_s: float) -> Inference:
        """The policy gets a copy, since a robot's driver may write to its buffers meanwhile."""
        job = partial(work, deepcopy(observation))
        self._inference = Inference(self._timer, job, delay_s, self._timeout_s)
        return self._inference

    def _collect(self, inference: Inference) -> Any:
        self._inference = None
        return inference.result()


class WallClock(_RealTime, VirtualClock):
    """`VirtualClock` in real time. A call starts any inference that is due, in the background,
    and returns the step's action at its deadline. Use a new one for each episode, in `with`.

    Args:
        delays: In seconds, one for each request, on top of the time that inference takes.
        hold: Without it the last action is repeated, and the first call waits for a chunk.
        timeout_s: An inference that takes longer has hung, which raises.
        stop: Asked before every action. Once it says so, a call raises `StoppedError`.
    """

    def __init__(
        self,
        policy: Any,
        scheduler: Scheduler,
        delays: Iterator[float],
        period_s: float,
        hold: Hold | None = None,
        *,
        timeout_s: float = math.inf,
        stop: Callable[[], bool] | None = None,
        timer: Timer | None = None,
    ) -> None:
        VirtualClock.__init__(self, policy, scheduler, delays, period_s, hold)
        _RealTime.__init__(self, period_s, timeout_s, stop, timer)
        self._request = 0, Tick()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """An inference that the robot never had to wait for cannot have changed the episode."""
        unneeded = self.ticks and self.ticks[-1].command is not None
        with suppress(Exception) if unneeded else nullcontext():
            super().__exit__(kind)

    def _exchange(self, step: int, tick: Tick, observation: Any) -> None:
        """The virtual clock's order (receive, request, receive), with the wait in the middle."""
        observed_s = self._timer.now()
        self._deliver(step, tick)
        if self._inference is None and (request := self._scheduler.request(step)) is not None:
            self._request, tick.predicted_s = (step, tick), request.predicted_s
            inference = self._start(
                lambda seen: np.array(infer(self._policy, seen, request.guidance)),
                observation,
                next(self._delays),
            )
            if step == 0 and self._hold is None:
                inference.wait(self._pacer.check)
        self._pacer.wait(observed_s)
        self._deliver(step, tick)

    def _deliver(self, step: int, tick: Tick) -> None:
        if self._inference is not None and self._inference.has_arrived():
            chunk = self._collect(self._inference)
            tick.arrived += (chunk,)
            self._scheduler.receive(step, chunk)

    def _collect(self, inference: Inference) -> Chunk:
        """A request's tick gets its chunk only now that the latency is known."""
        step, tick = self._request
        tick.requested = Chunk(step, *super()._collect(inference))
        return tick.requested


class Paced(_RealTime):
    """A policy with no scheduler: each action answers the last observation, and is given at its
    deadline or, from a slow policy, after it. The keywords are those of `WallClock`."""

    def __init__(
        self,
        policy: Callable[[Any], Any],
        period_s: float,
        *,
        timeout_s: float = math.inf,
        stop: Callable[[], bool] | None = None,
        timer: Timer | None = None,
    ) -> None:
        super().__init__(period_s, timeout_s, stop, timer)
        self._policy = policy
        self.latencies_s: list[float] = []

    def __call__(self, observation: Any) -> Any:
        observed_s = self._timer.now()
        inference = self._start(self._policy, observation, 0.0)
        inference.wait(self._pacer.check)
        action, latency_s = self._collect(inference)
        self._pacer.wait(observed_s)
        self.latencies_s.append(latency_s)
        return action
