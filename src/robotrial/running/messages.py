"""What a worker sends."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Alive:
    patience_s: float
    """How long a silence after this means that the worker hangs."""


@dataclass(frozen=True)
class Done:
    result: object
    seconds: float


@dataclass(frozen=True)
class Fault:
    """A job raised, or its worker crashed or hung. Never an outcome."""

    reason: str
    fatal: bool = False
    """Frozen code or data has changed, so that no further trial may run."""
