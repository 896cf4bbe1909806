"""What a report says about a study besides its results."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue

from robotrial.analysis.notes import LittlePower
from robotrial.evidence.checks import EvidenceCheck
from robotrial.evidence.plans import Demonstrations
from robotrial.protocol.conditions import Condition
from robotrial.protocol.operator import Operator
from robotrial.protocol.schema import Protocol
from robotrial.protocol.selection import Levels
from robotrial.protocol.stopping import Look
from robotrial.report.exhibits import Episodes, Grid, TrialList
from robotrial.report.second_judge import SecondJudging


@dataclass(frozen=True, kw_only=True)
class Event:
    """One line of the timeline: the freeze, a run, an early look, an amendment."""

    time: str
    """ISO 8601, UTC."""
    kind: str
    """A preregistration lists the events of the kind "amendment"."""
    text: str
    diff: str | None = None
    """An amendment's unified diff."""


@dataclass(frozen=True, kw_only=True)
class AuditRecord:
    name: str
    checks: tuple[tuple[str, str, str], ...]
    """Name, status (pass, fail, skipped) and detail."""


@dataclass(frozen=True, kw_only=True)
class Disagreement:
    """A reset on which one of two compared conditions succeeded and the other failed."""

    reset: int
    run: str | None
    """Where the two differ in name, "A against B", with the one that succeeded first."""
    succeeded: Levels
    failed: Levels
    trials: tuple[int, int]
    """Their numbers, with the one that succeeded first."""


@dataclass(frozen=True)
class Inference:
    requested_s: float
    latency_s: float
    switched_s: float | None
    """When its chunk took over, if it ever did."""


@dataclass(frozen=True, kw_only=True)
class TrialTimeline:
    name: str
    inferences: tuple[Inference, ...]
    missed_s: tuple[float, ...]
    """The control steps on which no action was ready."""


@dataclass(frozen=True, kw_only=True)
class JudgedAttempt:
    """An operator's standing judgement of one attempt at a trial."""

    code: str
    condition: int
    """Its position among the conditions."""
    placement: int
    block: int
    nuisances: Levels
    time: str
    """When it was first judged. ISO 8601, UTC."""
    status: str
    reason: str | None
    note: str | None
    photo: str | None


@dataclass(frozen=True)
class Operation:
    operator: Operator
    conditions: tuple[Condition, ...]
    attempts: tuple[JudgedAttempt, ...]
    """Oldest first."""


@dataclass(frozen=True, kw_only=True)
class TrainingRecord:
    """A planned training. What has a default is None until it is in the ledger."""

    checkpoint: str
    demonstrations: str
    family: str
    windows: int
    seed: int
    settings: Mapping[str, JsonValue]
    sha256: str | None = None
    parameters: int | None = None
    training_loss: float | None = None
    """None too where the training diverged."""
    validation_loss: float | None = None
    cpu_seconds: float | None = None
    device: str | None = None


@dataclass(frozen=True)
class Preregistration:
    protocol: Protocol
    time: str
    """Of the freeze."""
    notes: tuple[str, ...]
    intervals: Mapping[str, str]
    """The method that each claim's plan took, by the claim's name."""
    warnings: tuple[LittlePower, ...] = ()
    looks: tuple[Look, ...] = ()
    keys: frozenset[str] = frozenset()
    """Those that the protocol holds, as only one of format 1 can."""


@dataclass(frozen=True, kw_only=True)
class Dossier:
    title: str
    hypothesis: str | None = None
    suite: str | None = None
    protocol: str | None = None
    """The text of protocol.toml; None for `score`."""
    digest: str | None = None
    """Of the freeze."""
    frozen_at: str | None = None
    stamps: tuple[str, ...] = ()
    """Who vouches for which date, as whole sentences."""
    ledger_digest: str | None = None
    plan: tuple[str, ...] = ()
    """The frozen plan, as sentences."""
    timeline: tuple[Event, ...] = ()
    audits: tuple[AuditRecord, ...] = ()
    evidence: tuple[EvidenceCheck, ...] = ()
    """What was checked before the report was written, and what was not."""
    disagreements: tuple[Disagreement, ...] = ()
    disagreements_left_out: int = 0
    episodes: Episodes | None = None
    grid: Grid | None = None
    trials: TrialList | None = None
    trial: TrialTimeline | None = None
    operation: Operation | None = None
    second_judging: SecondJudging | None = None
    demonstrations: Mapping[str, Demonstrations] = field(default_factory=dict)
    trainings: tuple[TrainingRecord, ...] = ()
    preregistration: Preregistration | None = None
    """Set while no trial has an outcome. The report is then that one page."""
    hashes: Mapping[str, str] = field(default_factory=dict)
    """SHA-256 of each source file, checkpoint and model; for `score`, of each input file."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Packages, Python and the git commit."""

    @property
    def amendments(self) -> tuple[Event, ...]:
        return tuple(event for event in self.timeline if event.kind == "amendment")
