"""The kinds of entry in the ledger."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from robotrial.evidence.lock import Lock
from robotrial.evidence.records import Digest, Record, now
from robotrial.evidence.starts import Start

Verdict = Literal["supported", "refuted", "inconclusive", "invalid"]
Recording = Annotated[str, Field(pattern=r"^recordings/[0-9a-f]{64}\.(mp4|webm|gif)$")]
Ending = Literal["stopped", "crashed", "not started", "files changed"]


class Timed(Record):
    """What every entry has."""

    kind: str
    time: str = Field(default_factory=now)


class FreezeEntry(Timed):
    """The first entry, which ties the chain to the lock."""

    kind: Literal["freeze"] = "freeze"
    format: Literal[1, 2]
    lock: Digest


class SittingEntry(Timed):
    """One invocation of `run`, `console` or `import` that recorded something."""

    kind: Literal["sitting"] = "sitting"
    context: dict[str, str]
    unrecorded: int
    """Traces that it found with no entry: a sign that the end of the ledger had been cut off."""
    confirmed: tuple[str, ...] = ()
    """The protocol's statements, which the operator confirmed."""


class TrialAttempt(Timed):
    """Which trial an error or a simulated outcome belongs to."""

    kind: Literal["trial"] = "trial"
    trial: int
    levels: dict[str, str]
    run: str | None = None
    reset: int


class ErrorEntry(TrialAttempt):
    """An attempt that gave no outcome. The trial stays open."""

    status: Literal["error"] = "error"
    reason: str
    began: bool = True
    """False if it came before the policy was asked for an action."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Observed:
    """What the runner saw in an episode, for the checks of the measurement. A history keeps one
    for every trial, and a `Record` would take ten times the memory."""

    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)

    actions: str
    """A short hash of all of them."""
    any_step: bool | None = None
    last_step: bool | None = None
    """The outcome by each reading of a step rule. None where no such rule judges."""
    out_of_range: int
    """Steps on which the policy's action lay beyond the action space."""
    overshoot: float
    """The furthest that one did, in widths of the space."""
    blank_frames: dict[str, int] = field(default_factory=dict)
    """How many each camera gave, if it gave any."""
    gaps: tuple[str, ...] = ()
    """The columns of `info` that the study reads, and that some step before the last lacks."""
    truncated: bool = False
    """True if the environment truncated it, and has no known time limit."""
    follows: str | None = None
    """How the episode before it in the same process had ended. None for the first."""


class OutcomeEntry(TrialAttempt):
    """A simulated trial that has its outcome."""

    status: Literal["success", "failure"]
    reason: str | None = None
    steps: int
    metrics: dict[str, float]
    trace: Digest
    start: Digest
    start_state: Start
    solved_at_reset: bool | None = None
    unfrozen: tuple[str, ...] | None = None
    """Files in the study folder that the trial read and the lock does not cover."""
    extract: str | None = None
    """Identifies the part of the trace that rescoring and diagnostics read."""
    observed: Observed | None = None
    """None in a trial that was run under format 1."""
    warnings: tuple[str, ...] | None = None
    """Those that it raised, and that the study had not met before."""


class Repeat(Record):
    """A trial that was played again."""

    trial: int
    played: Literal["policy", "actions"]
    difference: str | None
    """None if it came out as recorded."""


class RecheckEntry(Timed):
    """Trials were played a second time, to see whether they come out as recorded."""

    kind: Literal["recheck"] = "recheck"
    sample: tuple[Repeat, ...] = ()
    """Played in a fresh process, to find state that leaks from one episode into the next."""
    earlier: tuple[Repeat, ...] = ()
    """Played because they ran before an amendment changed code, and their pairs after it."""
    finished: bool = False
    """True once no more are due. Only then is the study complete."""


class Figures(Record):
    """One estimate as it was computed."""

    estimate: float | None
    lower: float | None
    upper: float | None
    method: str | None
    verdict: Verdict | None = None


class ResultsEntry(Timed):
    """What the release that completed the study made of it."""

    kind: Literal["results"] = "results"
    robotrial: str
    amendments: int
    """How many the analysis follows. The original results follow those before any outcome."""
    verdict: Verdict | None
    claims: dict[str, Figures]
    estimates: dict[str, Figures]
    """Those of the cells, averages and contrasts."""


class StartEntry(Timed):
    """An operator set the robot going. These entries name no condition, to keep them blind."""

    kind: Literal["start"] = "start"
    trial: int
    attempt: int


class StopEntry(Timed):
    """How the last start of an attempt ended. A start with none was cut off with its console."""

    kind: Literal["stop"] = "stop"
    trial: int
    attempt: int
    ending: Ending
    seconds: float | None


class EpisodeRecord(Record):
    """What the runner recorded of a trial on a robot."""

    steps: int
    reason: str | None
    metrics: dict[str, float]
    trace: Digest
    observed: Observed | None = None
    warnings: tuple[str, ...] = ()


class JudgementEntry(Timed):
    """An operator gave an attempt at a trial its outcome, or excluded it."""

    kind: Literal["judgement"] = "judgement"
    trial: int
    attempt: int
    status: Literal["success", "failure", "excluded"]
    stages: int | None = None
    """How many of the protocol's stages the robot completed."""
    failure_mode: str | None = None
    counters: dict[str, int] | None = None
    replaced: bool
    """An exclusion after which the trial is run again."""
    reason: str | None
    note: str | None
    photo: Annotated[str, Field(pattern=r"^photos/[0-9a-f]{64}\.(jpg|png)$")] | None
    recording: Recording | None = None
    """Named by its hash, as a photo is."""
    seconds: float | None
    episode: EpisodeRecord | None


class CorrectionEntry(Timed):
    """Withdraws a judgement, which stays in the ledger."""

    kind: Literal["correction"] = "correction"
    trial: int
    attempt: int
    reason: str


class ReviewEntry(Timed):
    """A second judge watched a trial's recording. The first judgement stands."""

    kind: Literal["review"] = "review"
    trial: int
    attempt: int
    recording: Recording
    status: Literal["success", "failure", "unclear"]
    stages: int | None


class AuditCheck(Record):
    """What one check of an audit found."""

    name: str
    status: Literal["pass", "fail", "warning", "skipped"]
    detail: str


class AuditEntry(Timed):
    """A planned audit of an environment was carried out."""

    kind: Literal["audit"] = "audit"
    name: str
    checks: tuple[AuditCheck, ...] = ()
    error: str | None = None
    """Set when the audit could not be carried out. It stays open, like a trial."""


class GateEntry(Timed):
    """Recorded commands were replayed open loop, through every interface."""

    kind: Literal["gate"] = "gate"
    demonstrations: str
    data: Digest
    resets: tuple[int, ...]
    failed: dict[str, tuple[int, ...]]
    """By interface: the resets on which the replay did not succeed."""

    @property
    def passed(self) -> bool:
        return not any(self.failed.values())

    @property
    def successes(self) -> dict[str, int]:
        return {name: len(set(self.resets) - set(lost)) for name, lost in self.failed.items()}


class TrainingEntry(Timed):
    """A checkpoint was trained. From here on it is the only one that its run may use."""

    kind: Literal["training"] = "training"
    checkpoint: str
    sha256: Digest
    data: Digest
    settings: Digest
    parameters: int
    training_loss: float | None
    """None where the training diverged."""
    validation_loss: float | None
    cpu_seconds: float
    device: str


class LookEntry(Timed):
    """Someone asked for outcomes before the study was complete."""

    kind: Literal["look"] = "look"
    command: str
    outcomes: int


class InterimEntry(Timed):
    """A planned look of `[stopping]` was taken. It shows no outcome."""

    kind: Literal["interim"] = "interim"
    resets: int
    stops: bool


class AmendmentEntry(Timed):
    """The protocol or its frozen files were changed. `lock` holds from here on."""

    kind: Literal["amendment"] = "amendment"
    reason: str
    diff: str
    outcomes: int
    results_shown: bool
    rescored: dict[int, bool]
    """Trials to which an amended Python contract gives another outcome than the recorded one."""
    remeasured: dict[int, dict[str, float | None]] = {}  # noqa: RUF012
    """By trial: the values of metrics in Python that differ from the recorded ones, as amended."""
    lock: Lock


OperatorEntry = StartEntry | StopEntry | JudgementEntry | CorrectionEntry | ReviewEntry
TrialEntry = Annotated[ErrorEntry | OutcomeEntry, Field(discriminator="status")]
Entry = Annotated[
    FreezeEntry
    | SittingEntry
    | TrialEntry
    | OperatorEntry
    | AuditEntry
    | GateEntry
    | TrainingEntry
    | RecheckEntry
    | ResultsEntry
    | LookEntry
    | InterimEntry
    | AmendmentEntry,
    Field(discriminator="kind"),
]
