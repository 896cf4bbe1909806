"""The schedulers with a fixed execution horizon."""

from collections import deque
from dataclasses import replace

import numpy as np

from robotrial.errors import InputError
from robotrial.latency.guidance import Actions, Guidance, soft_mask
from robotrial.latency.interface import Chunk, Command, Request, steps_until
from robotrial.latency.settings import amount, switch, whole


class Async:
    """Infer while the old chunk runs. Drop the new chunk's actions for steps that have passed.

    Args:
        execute: The execution horizon: steps from one request to the next, or until the chunk
            has arrived if that is later. Half a chunk by default.
        catch_up: Drop actions from an episode's first chunk too, though the robot has not moved
            while waiting for it. Absolute targets make that motion up, and deltas never do.
    """

    def __init__(self, execute: int | None = None, *, catch_up: bool = False) -> None:
        self.execute = None if execute is None else whole("execute", execute)
        self.catch_up = switch("catch_up", catch_up)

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
        return command_of(self.newest, step)

    def stood_still(self) -> bool:
        """Whether the chunk that has just come should run from its first action."""
        return self.newest is None and not self.catch_up

    def is_due(self, step: int) -> bool:
        return self.newest is None or step >= self.newest.start + self.horizon(self.newest)

    def horizon(self, chunk: Chunk) -> int:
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
        self.decay = amount("decay", decay)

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
        self.beta, self.memory = amount("beta", beta), whole("memory", memory)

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
        return Request(inpainting(planned, len(newest.actions), frozen, self.beta), predicted_s)


def command_of(chunk: Chunk | None, step: int) -> Command | None:
    if chunk is None or step >= chunk.start + len(chunk.actions):
        return None
    return Command(chunk.actions[step - chunk.start], chunk.step, row=step - chunk.start)


def inpainting(planned: Actions, horizon: int, frozen: int, beta: float) -> Guidance | None:
    """Guidance towards the actions that are `planned` from the request's own step on."""
    if not len(planned):
        return None
    target = planned[np.minimum(np.arange(horizon), len(planned) - 1)]
    return Guidance(target, soft_mask(horizon, frozen, len(planned)), beta)
