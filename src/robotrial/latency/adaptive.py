"""A scheduler that times its requests by predicted latency, and its switches by disagreement."""

from collections import deque

import numpy as np

from robotrial.errors import InputError
from robotrial.latency.guidance import Actions
from robotrial.latency.interface import Chunk, Command, Request, steps_until
from robotrial.latency.schedulers import Async, command_of, inpainting
from robotrial.latency.settings import amount, switch, whole


class Adaptive(Async):
    """With `trigger` and `placement` off and `quantile=1`, it is `RTC` on a policy that can be
    guided, and `Async` on any other.

    Args:
        execute: Steps between requests when `trigger` is off, half a chunk by default. When it
            is on, the most steps between them.
        trigger: Request early enough that the next chunk is predicted to arrive before the
            present one's observation is `staleness` steps old.
        staleness: That bound. Half a chunk by default.
        placement: Switch to a new chunk where it disagrees least with the old one, at most
            `window` steps after it arrives.
        urgency: Waiting leaves the robot on a staler plan, so each step of it counts as this
            factor on the distance between the chunks.
        quantile: Of the last `memory` latencies, the one that is taken as the prediction.
        beta: The largest strength of the guidance.
    """

    def __init__(
        self,
        execute: int | None = None,
        *,
        trigger: bool = True,
        staleness: int | None = None,
        placement: bool = True,
        window: int = 2,
        urgency: float = 1.0,
        quantile: float = 0.75,
        memory: int = 10,
        beta: float = 5.0,
        catch_up: bool = False,
    ) -> None:
        super().__init__(execute, catch_up=catch_up)
        self.trigger = switch("trigger", trigger)
        self.staleness = None if staleness is None else whole("staleness", staleness)
        self.window = whole("window", window, least=0) * switch("placement", placement)
        self.urgency = amount("urgency", urgency)
        self.quantile = amount("quantile", quantile)
        if self.quantile > 1:
            raise InputError(f"quantile is {quantile}. Give a fraction from 0 to 1.")
        self.memory, self.beta = whole("memory", memory), amount("beta", beta)

    def reset(self, period_s: float, guidable: bool) -> None:
        super().reset(period_s, guidable)
        self._guidable = guidable
        self._latencies_s: deque[float] = deque(maxlen=self.memory)
        self._predicted_s = 0.0
        self._outgoing: Chunk | None = None
        self._switch = 0
        """The first step that belongs to the newest chunk."""

    def receive(self, step: int, chunk: Chunk) -> None:
        self._outgoing = self._running(step)
        super().receive(step, chunk)
        self._switch = step + self._wait(step, chunk)
        self._latencies_s.append(chunk.latency_s)
        ordered = sorted(self._latencies_s)
        self._predicted_s = ordered[int(self.quantile * (len(ordered) - 1) + 0.5)]

    def follow_up(self, step: int, newest: Chunk) -> Request:
        planned, horizon = self._planned(step, newest), len(newest.actions)
        guidance = inpainting(planned, horizon, self._delay, self.beta) if self._guidable else None
        return Request(guidance, self._predicted_s)

    def act(self, step: int) -> Command | None:
        return command_of(self._running(step), step)

    def horizon(self, chunk: Chunk) -> int:
        if not self.trigger:
            return super().horizon(chunk)
        bound = min(self.staleness or len(chunk.actions) // 2, len(chunk.actions))
        interval = max(1, bound - self._delay) - chunk.held  # Age counts from the observation.
        return min(interval, self.execute or interval)

    @property
    def _delay(self) -> int:
        return steps_until(self._predicted_s, self.period_s)

    def _running(self, step: int) -> Chunk | None:
        return self._outgoing if step < self._switch else self.newest

    def _wait(self, step: int, chunk: Chunk) -> int:
        """Steps until the two chunks are closest. A tie goes to the earlier, fresher one."""
        if self._outgoing is None or step == chunk.step:
            return 0  # A chunk with no delay answers the present state, and waiting only ages it.
        old, new = self._outgoing.rest(step), chunk.rest(step)
        choices = min(self.window + 1, len(old), len(new))
        if choices < 2:
            return 0
        distances = np.linalg.norm(old[:choices] - new[:choices], axis=1)
        return int((distances * self.urgency ** np.arange(choices)).argmin())

    def _planned(self, step: int, newest: Chunk) -> Actions:
        """What would be executed from this step on, if no further chunk came."""
        if self._outgoing is None or step >= self._switch:
            return newest.rest(step)
        bridge = self._outgoing.rest(step)[: self._switch - step]
        return np.concatenate([bridge, newest.rest(self._switch)])
