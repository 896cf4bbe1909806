"""Control loops in real time: the robot moves on while inference is under way."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import nullcontext, suppress
from copy import deepcopy
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple, Self

from robotrial.errors import InputError, RobotrialError
from robotrial.latency.clock import Hold, Tick, VirtualClock
from robotrial.latency.delays import Lost
from robotrial.latency.interface import Chunk, Scheduler

LATE = 0.5  # periods after its deadline, beyond which a tick is late
POLL_S = 0.005
# How long a policy in pure Python may keep the interpreter from the loop. Python's own 5 ms would
# be lost at every wake-up, and again after every call that releases the interpreter.
SWITCH_S = 0.0002


class StoppedError(RobotrialError):
    """The loop was told to stop, and gives no further action."""


class Timer:
    """The machine's clock and one background thread. A test can put its own in their place."""

    now = staticmethod(time.perf_counter)
    sleep = staticmethod(time.sleep)

    def __init__(self) -> None:
        self._work: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._switch_s = sys.getswitchinterval()
        sys.setswitchinterval(min(SWITCH_S, self._switch_s))
        Thread(target=self._serve, daemon=True).start()  # An executor would join a hung policy.

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._work.put((work, future))
        return future

    def close(self) -> None:
        self._work.put(None)
        sys.setswitchinterval(self._switch_s)

    def _serve(self) -> None:
        for work, future in iter(self._work.get, None):
            try:
                future.set_result(work())
            except BaseException as error:  # Also sys.exit, which would end this thread unseen.
                future.set_exception(error)


class BackgroundInference:
    """One call of a policy in the background. Its answer is withheld for `delay_s` more.

    A `Lost` delay counts from the request, and ends no sooner than the policy's call.
    """

    def __init__(
        self, timer: Timer, work: Callable[[], Any], delay_s: float, timeout_s: float
    ) -> None:
        self._timer, self._timeout_s, self._began_s = timer, timeout_s, timer.now()
        self._future = timer.submit(lambda: (work(), self._latency_s(delay_s)))

    def _latency_s(self, delay_s: float) -> float:
        took_s = self._timer.now() - self._began_s
        return Lost(max(took_s, delay_s)) if isinstance(delay_s, Lost) else took_s + delay_s

    def has_arrived(self) -> bool:
        return self._is_computed() and self._timer.now() >= self._began_s + self.result()[1]

    def wait(self, check: Callable[[], None]) -> None:
        """Wait until the answer has arrived. `check` may raise to give up."""
        while not self._is_computed(POLL_S):
            check()
        while not self.has_arrived():
            check()
            self._timer.sleep(POLL_S)

    def result(self) -> tuple[Any, float]:
        """The answer and its whole latency, once the policy has returned."""
        while not self._is_computed(POLL_S):
            pass
        answer: tuple[Any, float] = self._future.result()
        return answer

    def _is_computed(self, patience_s: float = 0) -> bool:
        if self._future.done() or (patience_s and wait([self._future], patience_s).done):
            return True
        if self._timer.now() - self._began_s > self._timeout_s:
            raise InputError(
                f"the policy hung: no answer for {self._timeout_s:g} s. If an inference can take "
                "that long, raise timeout_s."
            )
        return False


class Beat(NamedTuple):
    """The times of one control step, in seconds on the timer."""

    observed_s: float
    commanded_s: float
    lateness_s: float
    late: bool


class Pacer:
    """Keeps a loop's deadlines, a period apart, so that small delays do not add up.

    After a late tick they start afresh: catching up would send the robot a burst of commands.
    """

    def __init__(self, period_s: float, timer: Timer, stop: Callable[[], bool] | None) -> None:
        self.beats: list[Beat] = []
        self._period_s, self._timer, self._stop = period_s, timer, stop
        self._due_s: float | None = None

    def check(self) -> None:
        """Raise `StoppedError` if the loop has been told to stop."""
        if self._stop is not None and self._stop():
            raise StoppedError("the control loop was stopped.")

    def wait(self, observed_s: float) -> None:
        """Wait for the step's deadline, and note its beat.

        The first deadline leaves a period for inference, as the others do.
        """
        if self._due_s is None:
            self._due_s = max(observed_s + self._period_s, self._timer.now())
        self.check()
        if (rest_s := self._due_s - self._timer.now()) > 0:
            self._timer.sleep(rest_s)
            self.check()
        now_s = self._timer.now()
        lateness_s = max(0.0, now_s - self._due_s)
        late = lateness_s > LATE * self._period_s
        self.beats.append(Beat(observed_s, now_s, lateness_s, late))
        self._due_s = (now_s if late else self._due_s) + self._period_s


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
        self._inference: BackgroundInference | None = None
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

    def _start(
        self, work: Callable[[Any], Any], observation: Any, delay_s: float
    ) -> BackgroundInference:
        """Begin an inference on a copy of the observation, whose buffers a driver may reuse."""
        job = partial(work, deepcopy(observation))
        self._inference = BackgroundInference(self._timer, job, delay_s, self._timeout_s)
        return self._inference

    def _collect(self, inference: BackgroundInference) -> Any:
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
        """Wait for the last inference, and drop its error if the robot never waited for it."""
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
                partial(request.answer, self._policy),
                observation,
                self._next_delay(step),
            )
            if step == 0 and self._hold is None:
                inference.wait(self._pacer.check)
        self._pacer.wait(observed_s)
        self._deliver(step, tick)

    def _deliver(self, step: int, tick: Tick) -> None:
        if self._inference is not None and self._inference.has_arrived():
            self._hand_over(step, tick, self._collect(self._inference))

    def _collect(self, inference: BackgroundInference) -> Chunk:
        """The arrived chunk. Its request's tick gets it only now that the latency is known."""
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
