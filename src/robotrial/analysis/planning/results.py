"""What planning hands to reports and to `--json`. Rates are fractions; None does not apply."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from robotrial.analysis.planning.notes import PlanNote
from robotrial.analysis.planning.truths import Kind
from robotrial.analysis.results import without_caveats

Source = Literal["assumed", "pilot"]


@dataclass(frozen=True, kw_only=True)
class VerdictChances:
    """How often each verdict comes, if the true rates are these."""

    rates: tuple[float, ...]
    effect: float
    supported: float
    refuted: float | None
    inconclusive: float | None
    mean_trials: float | None = None
    """The mean size at the stop, for a study that may stop early."""


@dataclass(frozen=True, kw_only=True)
class SizePower:
    trials: int
    runs: int
    power: float


@dataclass(frozen=True, kw_only=True)
class Expected:
    """A mean over studies that may stop early."""

    planned: float | None
    """At the planned rates, if there are any."""
    no_effect: float | None
    """At `false_positive_at`: no difference, or the margin of a non-inferiority claim."""
    at_threshold: bool = False
    """Whether `no_effect` is at some other value than no difference."""

    def times(self, factor: float) -> "Expected":
        planned, no_effect = (mean and mean * factor for mean in (self.planned, self.no_effect))
        return replace(self, planned=planned, no_effect=no_effect)


@dataclass(frozen=True, kw_only=True)
class PlannedLook:
    resets: int
    support_z: float
    futility_z: float | None


@dataclass(frozen=True, kw_only=True)
class StoppingPlan:
    """The looks of a study that may stop early, and the fixed design to set beside it."""

    every: int
    looks: tuple[PlannedLook, ...]
    fixed_trials: int | None
    """The size at which a study without looks reaches the target power."""
    fixed_power: float | None
    fixed_false_positive: float | None
    power_without_looks: float | None
    """With every reset of the cap."""
    power_with_more_resets: float | None = None
    """For several runs or sampled tasks: without looks, and with ten times the cap."""


@dataclass(frozen=True, kw_only=True)
class Shortfall:
    """Why a claim has little power."""

    reason: Literal["ceiling", "threshold", "few runs", "few tasks", "few trials"]
    room: float | None = None
    """Under a ceiling: the largest gain that is left, and the power of a policy that has it."""
    power: float | None = None


@dataclass(frozen=True, kw_only=True)
class Collapse:
    """How many of the better side's trainings would have to fail outright to erase the effect."""

    share: float
    missed: float
    """The chance that none of the planned runs is such a training."""
    runs_needed: int
    """To bring that chance under 5%."""


@dataclass(frozen=True, kw_only=True)
class SuccessAlone:
    """The same comparison on success, beside a claim about a metric. Neither stops early."""

    rates: tuple[float, ...]
    supported_if: str
    trials_needed: int | None


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Robot time. `hours` is for the planned size; `fits` is the largest size within the budget."""

    cells: int
    seconds_per_trial: float
    total_trials: int | None
    hours: float | None
    budget_hours: float | None = None
    fits: int | None = None
    power: float | None = None
    """At `fits`."""
    expected_hours: Expected | None = None
    """For a study that may stop early, where `hours` is the most."""
    fixed_hours: float | None = None
    """Beside those: for the size that a study without looks needs."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One claim's size and power. A size counts resets: each run of each cell tries them all."""

    trials_per_arm: int | None
    """The size that the probabilities hold for: the one given, or else `trials_needed`.
    For a study that may stop early, it is the cap."""
    trials_needed: int | None = None
    """The smallest size that reaches `target_power`, if one up to `search_limit` does."""
    stable_from: int | None = None
    """From here to `search_limit`, power never falls short again. Exact plans only."""
    formula: int | None = None
    """The textbook size for independent trials and a test against zero."""
    power: float | None = None
    false_positive: float | None = None
    """The highest chance of support at an effect that the rule is there to exclude."""
    false_positive_at: float | None = None
    kill_rate: float | None = None
    """The chance that `refuted_if` holds although the assumed rates are true."""
    detectable: float | None = None
    """The true effect nearest to `false_positive_at` that reaches `target_power`."""
    detectable_sds: float | None = None
    """For a numeric metric: the same, in SDs of one trial's value."""
    expected_trials: Expected | None = None
    """For a study that may stop early: its mean size, were this its only claim."""
    stopping: StoppingPlan | None = None
    shortfall: Shortfall | None = None
    collapse: Collapse | None = None
    success_alone: SuccessAlone | None = None

    name: str | None = None
    kind: Kind
    metric: str = "success"
    numeric: bool = False
    """Whether the metric has other values than 0 and 1."""
    source: Source | None
    rates: tuple[float, ...] | None = None
    """Each side's true rate, the first side (the candidate) first; or its true mean."""
    sd: float | None = None
    """Of one trial's value, for a numeric metric whose spread is known."""
    effect: float | None = None
    supported_if: str
    refuted_if: str | None
    interval: str
    confidence: float
    target_power: float
    paired: bool
    correlation: float | None = None
    tasks: int = 1
    runs: int = 1
    run_sd: float | None = None
    task_sd: float | None = None
    """Of the effect between tasks, where they are a sample."""

    method: Literal["exact", "simulation"]
    simulations: int | None = None
    power_error: float | None = None
    """One Monte Carlo standard error, as is `false_positive_error`."""
    false_positive_error: float | None = None
    search_limit: int | None = None
    best: SizePower | None = None
    """Where the target is out of reach: the best of the sizes tried."""
    limit_power: float | None = None
    """What power tends to as resets and runs grow without end."""

    outcomes: tuple[VerdictChances, ...] = ()
    """At the assumed rates, at `false_positive_at`, and with the effect reversed."""
    sensitivity: tuple[VerdictChances, ...] = ()
    power_curve: tuple[SizePower, ...] = ()
    effect_curve: tuple[VerdictChances, ...] = ()
    runs_by_resets: tuple[SizePower, ...] = ()
    budget: Budget | None = None
    caveats: tuple[PlanNote, ...] = ()
    """The data from which `report.planning.notes` writes the next fields. Not in the JSON."""
    assumptions: tuple[str, ...] = ()
    """What was taken from a pilot, or for granted, as whole sentences."""
    notes: tuple[str, ...] = ()
    """Caveats that apply to this plan, as whole sentences."""
    warning: str | None = None
    """`shortfall` as a sentence that can stand alone."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=without_caveats)
