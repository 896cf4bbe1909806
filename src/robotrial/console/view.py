"""All that the browser is ever told of a study. No field may name a condition or count outcomes."""

from dataclasses import dataclass

from robotrial.console.states import Action, State
from robotrial.operator.desk import Desk, TrialCount


@dataclass(frozen=True)
class Rules:
    """The protocol's instructions to the operator."""

    rubric: str
    rubric_version: str
    statements: tuple[str, ...]
    exclusions: tuple[str, ...]
    replace_excluded: bool
    stages: tuple[tuple[str, str], ...]
    """The name and description of each."""
    failure_modes: tuple[str, ...]
    time_limit_s: float | None
    rehearsal: bool

    @classmethod
    def of(cls, desk: Desk) -> "Rules":
        operator = desk.operator
        return cls(
            rubric=operator.rubric,
            rubric_version=operator.rubric_version,
            statements=operator.confirm,
            exclusions=operator.exclusions,
            replace_excluded=operator.replace_excluded,
            stages=tuple(desk.grading.stages.items()),
            failure_modes=operator.failure_modes,
            time_limit_s=operator.time_limit_s,
            rehearsal=operator.rehearsal,
        )


@dataclass(frozen=True)
class Nuisance:
    """The level of a nuisance factor that the operator has to set up."""

    name: str
    level: str
    changed: bool
    """Since the last trial that was run."""


@dataclass(frozen=True)
class Exclusion:
    """One that was withdrawn, with which its form is filled in again."""

    reason: str | None
    note: str | None
    has_photo: bool


@dataclass(frozen=True)
class Current:
    """The attempt that is to be run or judged now."""

    code: str
    start: str
    """Tells one start of the attempt from the next."""
    placement: int
    description: str | None
    block: int
    nuisances: tuple[Nuisance, ...]
    replacement: bool
    reopened: bool
    seconds: float | None
    note: str | None
    counts: tuple[tuple[str, int], ...]
    has_recording: bool
    exclusion: Exclusion | None
    has_scene: bool
    """Whether there is a drawing of a simulated robot."""


@dataclass(frozen=True)
class Receipt:
    """The last judgement alone, so that a slip can be seen and undone."""

    code: str
    status: str
    stages: int | None
    lacks_recording: bool
    """The launch command should have written one."""


@dataclass(frozen=True)
class PageView:
    """All that the page shows."""

    sitting: str
    """New each time the console starts."""
    serial: int
    """Grows with each view of a sitting, so that the page can drop one that comes late."""
    turn: str
    """Changes with every action. An action must name the turn at which it was chosen."""
    done: tuple[str, ...]
    """The ids of the last actions that were carried out, for a page whose answer was lost."""
    state: State
    actions: tuple[Action, ...]
    """What the operator may do now."""
    stopping: bool
    """A launch command has been told to stop, and the robot may still move."""
    problem: str | None
    """Why a judgement that waited for its recording was not recorded."""
    rules: Rules
    progress: TrialCount
    count: str
    """The progress in words."""
    current: Current | None
    last: Receipt | None
    verdict_command: str
