"""What a worker sends, and what it is told besides its jobs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Phase = Literal["loading", "resetting", "acting"]

INTERRUPT = b""  # In the place of a job: end the episode that is under way.


@dataclass(frozen=True)
class UseGpu:
    """Comes before a worker's first job: the only GPU that it is to see."""

    name: str


@dataclass(frozen=True)
class Prepare:
    """Comes before a spare worker's first job: work on its bench that needs no answer."""

    work: Callable[[Any], object]


@dataclass(frozen=True)
class Alive:
    """The worker is still at its job."""

    patience_s: float
    """How long a silence after this means that the worker hangs."""


@dataclass(frozen=True)
class Advanced:
    """A long job has made progress."""

    done: int
    """How far a long job has come, in its own unit."""


@dataclass(frozen=True)
class Done:
    """A job's result, and how long it took."""

    result: object
    seconds: float
    holds_gpu: bool = False


@dataclass(frozen=True)
class Fault:
    """A job raised, or its worker crashed or hung. Never an outcome."""

    reason: str
    fatal: bool = False
    """Frozen code or data has changed, so that no further trial may run."""
    killed: bool = False
    """The worker was ended from outside, which need not be this job's doing."""
    phase: Phase = "acting"
    """How far its episode had come, where that is known."""
    exhausted: bool = False
    """The worker ran out of memory, and takes no further job."""
    unset: bool = False
    """An environment variable that the protocol names is not set, so the run stops."""


class BatchResults(dict[int, Any]):
    """What a batch gives: by reset, its trial's result or `Fault`."""


def has_fault(result: object) -> bool:
    """Whether a job's result is a fault, or has one in it."""
    parts = result.values() if isinstance(result, BatchResults) else (result,)
    return any(isinstance(part, Fault) for part in parts)


def with_faults(result: Any, change: Callable[[Fault], Fault]) -> Any:
    """A job's result with `change` applied to it if it is a fault, or to each fault in it."""
    if isinstance(result, BatchResults):
        return BatchResults((reset, with_faults(one, change)) for reset, one in result.items())
    return change(result) if isinstance(result, Fault) else result
