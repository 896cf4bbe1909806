"""The bundled schedulers, which decide when to request a chunk and which action to execute."""

import math
from collections import deque
from dataclasses import replace
from itertools import pairwise

import numpy as np

from robotrial.errors import InputError
from robotrial.latency.guidance import Actions, Guidance, soft_mask
from robotrial.latency.interface import Chunk, Command, Lead, Request, Scheduler, steps_until


class Async:
    """Infer while the old chunk runs. Drop the new chunk's actions for steps that have passed.

    Args:
        execute: The execution horizon: steps from one request to the next, or until the chunk
            has arrived if that is later. Half a chunk by default.
        catch_up: Drop actions from an episode's first chunk too, though the robot has not moved
            while waiting for it. Absolute targets make that motion up, and deltas never do.
    """

    def __init__(self, execute: int | None = None, *, catch_up: bool = False) -> None:
        self.execute = None if execute is None else _whole("execute", execute)
        self.catch_up = _switch("catch_up", catch_up)

    def reset(self, period_s: float, guidable: bool) -> None:
        self.period_s = period_s
        self.newest: Chunk | None = None

    def receive(self, step: int, chunk: Chunk) -> None:
        if (self.execute or 0) > len(chunk.actions):
            raise InputError(
                f"execute is {self.execute}, but the chunk is {len(chunk.actions)} long. Lower it."
            )
        self.newest = replace(chunk, held=step - chunk.step) if self.stood_still() else chunk

    def request(self, step: int) -> Request | None:
        if self.newest is None:
            return Request()
        return self.follow_up(step, self.newest) if self.is_due(step) else None

    def follow_up(self, step: int, newest: Chunk) -> Request:
        """The request for the chunk after `newest`."""
        return Request()

    def act(self, step: int) -> Command | None:
        return _command_of(self.newest, step)

    def stood_still(self) -> bool:
        """Whether the chunk that has just come should run from its first action."""
        return self.newest is None and not self.catch_up

    def is_due(self, step: int) -> bool:
        return self.newest is None or step >= self.newest.start + self.horizon(self.newest)

    def horizon(self, chunk: Chunk) -> int:
        """The steps from this chunk's start until the next request is due."""
        return self.execute or max(1, len(chunk.actions) // 2)


class Sync(Async):
    """Hold still during inference, then run the chunk's first `execute` actions."""

    def __init__(self, execute: int | None = None) -> None:
        super().__init__(execute)

    def stood_still(self) -> bool:
        return True

    def act(self, step: int) -> Command | None:
        return None if self.is_due(step) else super().act(step)


class Ensemble(Async):
    """Average all chunks that cover the step, the i-th oldest with weight exp(-decay i).

    Zhao, Kumar, Levine and Finn, "Learning Fine-Grained Bimanual Manipulation with Low-Cost
    Hardware", 2023, who infer on every step (`execute=1`) with a decay of 0.01.
    """

    def __init__(
        self, execute: int | None = None, decay: float = 0.01, *, catch_up: bool = False
    ) -> None:
        super().__init__(execute, catch_up=catch_up)
        self.decay = _amount("decay", decay)

    def reset(self, period_s: float, guidable: bool) -> None:
        super().reset(period_s, guidable)
        self._chunks: list[Chunk] = []

    def receive(self, step: int, chunk: Chunk) -> None:
        super().receive(step, chunk)
        self._chunks.append(self.newest or chunk)

    def act(self, step: int) -> Command | None:
        chunks = self._chunks = [c for c in self._chunks if len(c.rest(step))]
        if not chunks:
            return None
        weights = np.exp(-self.decay * np.arange(len(chunks)))
        weights /= weights.sum()
        action = weights @ np.array([chunk.rest(step)[0] for chunk in chunks])
        observed = float(weights @ [chunk.step for chunk in chunks])
        return Command(action, chunks[-1].step, observed, row=step - chunks[-1].start)


class RTC(Async):
    """Real-time chunking: `Async`, with each chunk guided to agree with the one before.

    Args:
        beta: The largest strength of the guidance.
        memory: The next delay is taken to be the largest of this many before it.
    """

    def __init__(
        self,
        execute: int | None = None,
        beta: float = 5.0,
        memory: int = 10,
        *,
        catch_up: bool = False,
    ) -> None:
        super().__init__(execute, catch_up=catch_up)
        self.beta, self.memory = _amount("beta", beta), _whole("memory", memory)

    def reset(self, period_s: float, guidable: bool) -> None:
        if not guidable:
            raise InputError(
                "rtc guides the policy's flow, and this policy has no flow(observation) method. "
                "Add one, or choose the scheduler async or adaptive."
            )
        super().reset(period_s, guidable)
        self.latencies_s: deque[float] = deque(maxlen=self.memory)

    def receive(self, step: int, chunk: Chunk) -> None:
        super().receive(step, chunk)
        self.latencies_s.append(chunk.latency_s)

    def follow_up(self, step: int, newest: Chunk) -> Request:
        predicted_s = max(self.latencies_s)
        frozen, planned = steps_until(predicted_s, self.period_s), newest.rest(step)
        return Request(_inpainting(planned, len(newest.actions), frozen, self.beta), predicted_s)


def _command_of(chunk: Chunk | None, step: int) -> Command | None:
    """The chunk's command for this step. None if there is no chunk, or it has run out."""
    if chunk is None or step >= chunk.start + len(chunk.actions):
        return None
    return Command(chunk.actions[step - chunk.start], chunk.step, row=step - chunk.start)


def _inpainting(planned: Actions, horizon: int, frozen: int, beta: float) -> Guidance | None:
    """Guidance towards the actions that are `planned` from the request's own step on."""
    if not len(planned):
        return None
    target = planned[np.minimum(np.arange(horizon), len(planned) - 1)]
    return Guidance(target, soft_mask(horizon, frozen, len(planned)), beta)


class Adaptive(Async):
    """Times its requests by predicted latency, and its switches by where two chunks agree. With
    `forecast`, it also allows for the motion during the predicted delay.

    With `trigger` and `placement` off and `quantile=1`, it is `RTC` on a policy that can be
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
        forecast: Each chunk begins this share of the predicted delay after its observation. The
            policy's `forecast` method says what would be observed by then.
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
        forecast: float = 0.0,
        catch_up: bool = False,
    ) -> None:
        super().__init__(execute, catch_up=catch_up)
        self.trigger = _switch("trigger", trigger)
        self.staleness = None if staleness is None else _whole("staleness", staleness)
        self.window = _whole("window", window, least=0)
        if not _switch("placement", placement):
            self.window = 0
        self.urgency = _amount("urgency", urgency)
        self.quantile = _fraction("quantile", quantile)
        self.forecast = _fraction("forecast", forecast)
        self.memory, self.beta = _whole("memory", memory), _amount("beta", beta)

    def reset(self, period_s: float, guidable: bool) -> None:
        super().reset(period_s, guidable)
        self._guidable = guidable
        self._latencies_s: deque[float] = deque(maxlen=self.memory)
        self._predicted_s = 0.0
        self._lead = 0
        """That of the last request."""
        self._turns: list[tuple[int, Chunk]] = []
        """The running chunk and those that wait, each after the step on which it takes over."""

    def receive(self, step: int, chunk: Chunk) -> None:
        super().receive(step, chunk)
        incoming = replace(chunk, held=self._lead) if self._lead else self.newest or chunk
        earliest = max(step, incoming.start)
        switch = earliest + self._wait(earliest, incoming)
        running = self._running(step)
        self._turns = [
            (at, old) for at, old in self._turns if old is running or step < at <= earliest
        ]
        self._turns.append((switch, incoming))
        self._latencies_s.append(chunk.latency_s)
        ordered = sorted(self._latencies_s)
        self._predicted_s = ordered[int(self.quantile * (len(ordered) - 1) + 0.5)]

    def request(self, step: int) -> Request | None:
        if (
            self.forecast and self.newest is None
        ):  # So a policy with no forecast is refused at once.
            return Request(lead=Lead(0, np.empty((0, 0))))
        return super().request(step)

    def follow_up(self, step: int, newest: Chunk) -> Request:
        self._lead = lead = self.lead(self._delay)
        planned, horizon = self._planned(step), len(newest.actions)
        frozen, ahead = max(0, self._delay - lead), planned[lead : lead + horizon]
        guidance = _inpainting(ahead, horizon, frozen, self.beta) if self._guidable else None
        return Request(guidance, self._predicted_s, Lead(lead, planned[:lead]) if lead else None)

    def lead(self, delay: int) -> int:
        """The steps from a request to its chunk's first action, given the predicted delay."""
        return math.floor(round(self.forecast * delay, 9))

    def act(self, step: int) -> Command | None:
        return _command_of(self._running(step), step)

    def horizon(self, chunk: Chunk) -> int:
        if not self.trigger:
            return super().horizon(chunk)
        bound = min(self.staleness or len(chunk.actions) // 2, len(chunk.actions))
        interval = max(1, bound - self._delay) - chunk.held  # Age counts from the observation.
        return min(interval, self.execute or interval)

    @property
    def _delay(self) -> int:
        """The predicted latency, in steps."""
        return steps_until(self._predicted_s, self.period_s)

    def _running(self, step: int) -> Chunk | None:
        """The chunk that this step's action comes from."""
        return next((chunk for at, chunk in reversed(self._turns) if at <= step), None)

    def _wait(self, step: int, chunk: Chunk) -> int:
        """Steps until the two chunks are closest. A tie goes to the earlier, fresher one."""
        if (outgoing := self._running(step)) is None or step == chunk.step:
            return 0  # A chunk with no delay answers the present state, and waiting only ages it.
        old, new = outgoing.rest(step), chunk.rest(step)
        choices = min(self.window + 1, len(old), len(new))
        if choices < 2:
            return 0
        distances = np.linalg.norm(old[:choices] - new[:choices], axis=1)
        return int((distances * self.urgency ** np.arange(choices)).argmin())

    def _planned(self, step: int) -> Actions:
        """What would be executed from this step on, until the robot would have to hold."""
        parts = []
        for (_, chunk), (end, _) in pairwise(self._turns):
            if step < end:
                parts.append(chunk.rest(step)[: end - step])
                if len(parts[-1]) < end - step:
                    return np.concatenate(parts)
                step = end
        return np.concatenate([*parts, self._turns[-1][1].rest(step)])


SCHEDULERS: dict[str, type[Scheduler]] = {
    "sync": Sync,
    "async": Async,
    "ensemble": Ensemble,
    "rtc": RTC,
    "adaptive": Adaptive,
}
"""By the names that a protocol gives them."""


def _whole(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise InputError(f"{name} is {value!r}. Give a whole number from {least}.")
    return value


def _amount(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise InputError(f"{name} is {value!r}. Give a number from 0.")
    return float(value)


def _fraction(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InputError(f"{name} is {value!r}. Give a fraction from 0 to 1.")
    return float(value)


def _switch(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} is {value!r}. Give true or false, without quotes.")
    return value
