"""What the analysis hands to reports and to `--json`. Rates are fractions; None does not apply."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Literal

from robotrial.analysis.choices import Selection
from robotrial.analysis.notes import Note
from robotrial.protocol.selection import Levels

Mode = Literal["confirmatory", "progress", "pilot", "exploratory"]
Cluster = Literal["start", "reset id", "task"]

# Two of the values that `ContrastResult.labels` can hold.
ONE_START = "holds for this one start"
ONE_START_IN_PART = "holds for the one start of some of its conditions"


class Verdict(StrEnum):
    SUPPORTED = "supported"
    REFUTED = "refuted"
    INCONCLUSIVE = "inconclusive"
    INCOMPLETE = "incomplete"
    INVALID = "invalid"


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The deciding interval of an estimate. The ends are None while a cell is incomplete."""

    lower: float | None = None
    upper: float | None = None
    method: str | None = None
    """As the protocol's `interval` key spells it."""
    why: str | None = None
    """Why that method: "one checkpoint a side, on shared resets". Or why there is none."""
    bootstrap: tuple[float, float] | None = None
    """The descriptive crossed bootstrap."""
    clustered_by: tuple[Cluster, ...] = ()
    """What trials had in common that made the deciding interval count them together."""


@dataclass(frozen=True, kw_only=True)
class RunResult:
    run: str | None
    successes: int
    trials: int
    errors: int = 0
    excluded: int = 0
    pending: int = 0
    mean: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True, kw_only=True)
class CellResult(Estimate):
    levels: Levels
    successes: int
    trials: int
    """The denominator: trials with an outcome, and errors where those count as failures."""
    errors: int
    excluded: int
    pending: int
    complete: bool
    mean: float | None
    sd: float | None
    """Across runs, with n - 1."""
    runs: tuple[RunResult, ...]
    distinct_starts: int | None = None
    repeats_starts: bool = False
    successes_any_step: int | None = None
    successes_last_step: int | None = None
    """By each reading of the success rule, whichever of them counts."""
    out_of_range: float | None = None
    """The share of steps on which the policy's action lay beyond the action space."""
    role: str = "primary"


@dataclass(frozen=True, kw_only=True)
class AverageResult(Estimate):
    """An average over tasks with equal weights. `levels` has every factor but the task."""

    levels: Levels
    successes: int
    trials: int
    """Totals over its cells. Their ratio is the mean only where the cells are equal in size."""
    complete: bool
    mean: float | None
    role: str = "primary"


@dataclass(frozen=True, kw_only=True)
class Side:
    """One of the means that an estimate adds or subtracts."""

    levels: Levels
    sign: int
    mean: float | None
    successes: int | None
    trials: int


@dataclass(frozen=True, kw_only=True)
class ContrastResult(Estimate):
    name: str
    short_name: str | None = None
    """The name without its task, for a row under that task's heading. None where it is `name`."""
    kind: Literal["level", "difference", "difference of differences", "audit"]
    metric: str = "success"
    is_rate: bool = False
    """Whether the metric is a stage or a failure mode, which is worded as success is."""
    among: str = "all"
    """The trials over which a metric is averaged: "all" or "successes"."""
    unit: str | None = None
    first: Levels
    second: Levels | None
    estimate: float | None
    sides: tuple[Side, ...] = ()
    changes: tuple[str, ...] = ()
    """The factors in which the sides differ."""
    labels: tuple[str, ...] = ()
    """Words that must go wherever the number goes, such as "changes two factors"."""
    averaged_over: tuple[str, ...] = ()
    tasks: Literal["fixed", "sample"] | None = None
    """For an average over tasks: whether it is about these tasks, or about tasks like them."""
    simultaneous: tuple[float, float] | None = None
    """Among three or more conditions: an interval that holds together with all others of its
    metric. `lower` and `upper` hold alone."""
    paired: bool | None = None
    pairs: tuple[int, int, int, int] | None = None
    """Both, only the first, only the second, neither: for one checkpoint a side, when paired."""
    detectable: float | None = None
    """If the interval includes zero: the true effect at which it would not, with 80% power."""
    post_hoc: bool = False

    @property
    def confounded(self) -> bool:
        """One difference across several factors, which cannot say which of them made it."""
        return self.kind == "difference" and len(self.changes) > 1


@dataclass(frozen=True, kw_only=True)
class Collapse:
    """The trainings that would erase a claim by failing outright, unseen by the study."""

    levels: Levels
    """Of the side whose trainings these are."""
    runs: int
    """How many trainings that side had, over all its cells."""
    share: float
    chance_missed: float
    """That none of `runs` trainings collapses, if `share` of all trainings do."""
    runs_needed: int
    """To bring that chance under 5%."""


@dataclass(frozen=True, kw_only=True)
class ClaimResult(ContrastResult):
    verdict: Verdict
    supported_if: str
    refuted_if: str
    pivot: str | None = None
    detail: str | None = None
    """Why the verdict is not simply what the rules make of the estimate, in whole sentences. For
    an audit: which checks failed or were skipped."""
    differs_in: tuple[str, ...] = ()
    """Keys of the setup in which the sides differ, as well as in the policy."""
    part_of: str | None = None
    """The name of the claim with `against_all`, where this is its part against one rival."""
    collapse: Collapse | None = None


@dataclass(frozen=True, kw_only=True)
class TaskRank:
    """A ranked condition in one task. Its letters can be compared within that task only."""

    task: str
    mean: float | None
    letters: str


@dataclass(frozen=True, kw_only=True)
class Rank:
    """One condition of a ranking. `levels` has every factor but the task."""

    levels: Levels
    mean: float | None
    """Over all tasks, with equal weights. Without one, the condition comes last, with no letter."""
    letters: str
    """Two conditions share a letter unless their simultaneous interval excludes zero."""
    tasks: tuple[TaskRank, ...] = ()


@dataclass(frozen=True, kw_only=True)
class MetricCell(Estimate):
    levels: Levels
    trials: int
    mean: float | None
    sd: float | None
    """Across runs, with n - 1."""
    run_means: tuple[float | None, ...]
    missing: int = 0
    """Trials with an outcome but no finite value. `trials` leaves them out."""


@dataclass(frozen=True, kw_only=True)
class MetricResult:
    """A secondary result. Its contrasts are among `Results.contrasts`, marked by `metric`."""

    name: str
    unit: str | None
    cells: tuple[MetricCell, ...]
    ranking: tuple[Rank, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Share(Estimate):
    """The trials that completed a stage, or had a failure mode."""

    name: str
    count: int
    trials: int
    mean: float | None
    """Resets are averaged, then runs, then tasks, so it need not be `count / trials`."""


@dataclass(frozen=True, kw_only=True)
class StageResult(Share):
    stopped: int
    """Trials that completed every earlier stage, and not this one."""


@dataclass(frozen=True, kw_only=True)
class FunnelResult:
    """How far the trials of one condition, or of its average over tasks, came."""

    levels: Levels
    averaged_over: tuple[str, ...]
    role: str
    complete: bool
    stages: tuple[StageResult, ...]
    successes_short: int
    """Successes that did not complete every stage."""
    failures_through: int
    """Failures that completed every stage."""
    failure_modes: tuple[Share, ...]
    failures_without_mode: int


@dataclass(frozen=True, kw_only=True)
class DiagnosticResult(ContrastResult):
    """A paired contrast of a per-step channel, on the samples in which both episodes are active."""

    pairs_observed: int
    pairs_missing: int
    exposure_samples: float
    """Mean length of the joint prefix, counting an empty one as zero."""
    most_samples: int | None
    rate_hz: float | None
    during: str | None = None
    """The rule that selects its samples. Such a diagnostic is an association, not a cause."""


@dataclass(frozen=True, kw_only=True)
class Prerequisite:
    """A replay gate: a condition for running the study, and never a policy's result."""

    demonstrations: str
    status: Literal["pass", "fail", "pending"]
    episodes: int
    successes: Mapping[str, int]
    """By interface. Empty while pending."""


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """What one check of the measurement found."""

    name: str
    status: Literal["pass", "fail", "not checked"]
    detail: str


@dataclass(frozen=True, kw_only=True)
class RecordedClaim:
    name: str
    verdict: Verdict
    estimate: float | None
    lower: float | None
    upper: float | None
    method: str | None


@dataclass(frozen=True, kw_only=True)
class Recorded:
    """The results that entered the ledger when the study was completed."""

    robotrial: str
    """The version that computed them."""
    verdict: Verdict | None
    claims: tuple[RecordedClaim, ...]
    differences: tuple[str, ...]
    """What comes out otherwise now, and why, in whole sentences."""


@dataclass(frozen=True, kw_only=True)
class PathPoint:
    """A claim at one look. `z` and the boundaries are quantiles of the normal distribution."""

    resets: int
    z: float | None
    """The largest quantile at which the interval meets `supported_if`. None after the stop."""
    support_z: float
    futility_z: float | None


@dataclass(frozen=True, kw_only=True)
class StoppedClaim:
    name: str
    path: tuple[PathPoint, ...]
    adjusted_estimate: float | None
    """The estimate, adjusted for the bias of a stop that the data decided."""


@dataclass(frozen=True, kw_only=True)
class StoppingResult:
    """How a study with `[stopping]` ended."""

    resets_used: int
    most_resets: int
    reason: Literal["support", "futility", "cap"]
    looks: int
    """How many were taken, with the last."""
    nominal_confidence: float
    """The level at which each interval was computed, to have `confidence` over all looks."""
    claims: tuple[StoppedClaim, ...]


@dataclass(frozen=True, kw_only=True)
class Results:
    mode: Mode
    verdict: Verdict | None
    """None for a study without claims, a pilot and `score`; INCOMPLETE in a progress report."""
    confidence: float
    bootstrap_draws: int
    bootstrap_seed: int
    factors: tuple[str, ...]
    task_factor: str | None
    pairing: Literal["starts", "keys"]
    claims: tuple[ClaimResult, ...]
    cells: tuple[CellResult, ...]
    averages: tuple[AverageResult, ...]
    contrasts: tuple[ContrastResult, ...]
    ranking: tuple[Rank, ...] = ()
    """Three or more primary conditions, from the highest success rate down."""
    metrics: tuple[MetricResult, ...] = ()
    funnel: tuple[FunnelResult, ...] = ()
    diagnostics: tuple[DiagnosticResult, ...] = ()
    stopping: StoppingResult | None = None
    selection: Selection | None = None
    """The candidates and the dropped checkpoints. They enter no verdict."""
    prerequisites: tuple[Prerequisite, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    warnings: tuple[str, ...] = ()
    """Those that the policies and environments raised, once each."""
    recorded: Recorded | None = None
    """Only where the results in the ledger differ from these."""
    caveats: tuple[Note, ...] = ()
    """What a reader should know about these results, as data. The JSON has `notes` instead."""
    notes: tuple[str, ...] = ()
    """The caveats as sentences. `report.readable` writes them before results reach a user."""
    amendments: int = 0
    early_looks: int = 0
    rehearsal: bool = False
    """The trials were practice: a reduced study, or a simulated robot under the console."""
    without_errors: "Results | None" = None
    """Where errors count as failures: the same analysis with them left out."""
    amended: "Results | None" = None
    """Where the analysis was amended after outcomes existed: the amended results."""

    def to_json(self) -> Mapping[str, Any]:
        data = asdict(self, dict_factory=without_caveats)
        if self.mode == "exploratory":
            del data["verdict"]
        return data


def without_caveats(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """A `dict_factory` for `asdict` that leaves out the notes as data, at every depth."""
    return {name: value for name, value in fields if name != "caveats"}
