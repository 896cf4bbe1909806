"""All that the browser is ever told of a study. No field may name a condition or count outcomes."""

from dataclasses import dataclass
from typing import Literal

from robotrial.console.rehearsal import RehearsalScene
from robotrial.protocol.operator import Operator

Phase = Literal["confirm", "ready", "running", "stopped", "done"]
Trouble = Literal["not started", "crashed", "interrupted"]


@dataclass(frozen=True)
class Rules:
    """The protocol's instructions to the operator."""

    rubric: str
    rubric_version: str
    statements: tuple[str, ...]
    exclusions: tuple[str, ...]
    replace_excluded: bool
    time_limit_s: float | None
    rehearsal: bool

    @classmethod
    def of(cls, operator: Operator) -> "Rules":
        return cls(
            rubric=operator.rubric,
            rubric_version=operator.rubric_version,
            statements=operator.confirm,
            exclusions=operator.exclusions,
            replace_excluded=operator.replace_excluded,
            time_limit_s=operator.time_limit_s,
            rehearsal=operator.rehearsal,
        )


@dataclass(frozen=True)
class Progress:
    """How many of the trials are done."""

    done: int
    trials: int


@dataclass(frozen=True)
class Nuisance:
    """The level of a nuisance factor that the operator has to set up."""

    name: str
    level: str
    changed: bool
    """Since the last judged trial."""


@dataclass(frozen=True)
class Current:
    """The attempt that is to be run or judged now."""

    code: str
    placement: int
    description: str | None
    block: int
    nuisances: tuple[Nuisance, ...]
    replacement: bool
    reopened: bool
    repeatable: bool
    note: str | None
    """Of the judgement that was withdrawn."""
    seconds: float | None
    trouble: Trouble | None
    scene: RehearsalScene | None


@dataclass(frozen=True)
class Receipt:
    """The last judgement alone, so that a slip can be seen and undone."""

    code: str
    status: str


@dataclass(frozen=True)
class PageView:
    """All that the page shows."""

    turn: str
    """Changes with every action. An action must name the turn at which it was chosen."""
    phase: Phase
    rules: Rules
    progress: Progress
    current: Current | None
    last: Receipt | None
    stopping: bool
    """The launch command has been told to stop, and the robot may still move."""
