"""A control loop in simulated time: the world moves on while inference is under way."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from robotrial.latency.delays import Lost
from robotrial.latency.guidance import Actions, is_guidable
from robotrial.latency.interface import Chunk, Command, Scheduler, steps_until

Hold = Callable[[Actions | None], Actions]
"""From the last action, or None before the first, to the action that keeps the robot still."""


@dataclass
class Tick:
    """What happened on one control step."""

    requested: Chunk | None = None
    predicted_s: float | None = None
    arrived: tuple[Chunk, ...] = ()
    """Two, where a chunk arrives and the next has no delay."""
    command: Command | None = None
    """None where no action was ready."""
    action: Any = None
    """What the robot was given: the command's action, or the one that holds."""

    @property
    def is_lost(self) -> bool:
        """Whether this step made a request that got no reply."""
        return self.requested is not None and isinstance(self.requested.latency_s, Lost)


class VirtualClock:
    """A chunk policy behind a scheduler and a delay, as one function from observation to action.

    Inference takes no simulated time of its own: its result is withheld for the injected delay.
    So an episode does not depend on the machine's speed or load. One inference runs at a time.
    Make a new clock for each episode.

    Args:
        delays: In seconds, one for each request. After a `Lost` one the scheduler gets no chunk,
            and may request again.
        hold: Without it the last action is repeated. As there is none at first, the episode then
            starts when the first chunk arrives, and that chunk cannot be lost.
    """

    def __init__(
        self,
        policy: Any,
        scheduler: Scheduler,
        delays: Iterator[float],
        period_s: float,
        hold: Hold | None = None,
    ) -> None:
        self.ticks: list[Tick] = []
        self._policy, self._scheduler, self._delays = policy, scheduler, delays
        self._period_s, self._hold = period_s, hold
        self._under_way: tuple[int, Chunk] | None = None
        self._last: Any = None
        scheduler.reset(period_s, is_guidable(policy))

    def __call__(self, observation: Any) -> Actions:
        step, tick = len(self.ticks), Tick()
        self._exchange(step, tick, observation)
        tick.command = self._scheduler.act(step)
        if tick.command is not None:
            self._last = tick.command.action
        elif self._hold is not None:
            self._last = self._hold(self._last)
        tick.action = np.array(self._last)
        self.ticks.append(tick)
        return np.array(self._last)

    def _exchange(self, step: int, tick: Tick, observation: Any) -> None:
        """Hand the scheduler a chunk that has come, and start the inference that it asks for."""
        self._deliver(step, tick)
        if self._under_way is None and (request := self._scheduler.request(step)) is not None:
            actions = request.answer(self._policy, observation)
            tick.requested = Chunk(step, actions, self._next_delay(step))
            tick.predicted_s = request.predicted_s
            waits = step > 0 or self._hold is not None
            delay = steps_until(tick.requested.latency_s, self._period_s) if waits else 0
            self._under_way = step + delay, tick.requested
            self._deliver(step, tick)

    def _deliver(self, step: int, tick: Tick) -> None:
        if self._under_way is not None and self._under_way[0] <= step:
            chunk, self._under_way = self._under_way[1], None
            self._hand_over(step, tick, chunk)

    def _next_delay(self, step: int) -> float:
        delay_s = next(self._delays)
        if isinstance(delay_s, Lost) and step == 0 and self._hold is None:
            return float(delay_s if delay_s.drawn_s is None else delay_s.drawn_s)
        return delay_s

    def _hand_over(self, step: int, tick: Tick, chunk: Chunk) -> None:
        if not isinstance(chunk.latency_s, Lost):
            tick.arrived += (chunk,)
            self._scheduler.receive(step, chunk)
