"""What planning hands to reports and to `--json`. Rates are fractions; None does not apply."""

from dataclasses import asdict, dataclass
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


@dataclass(frozen=True, kw_only=True)
class SizePower:
    trials: int
    runs: int
    power: float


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


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One claim's size and power. A size counts resets: each run of each cell tries them all."""

    trials_per_arm: int | None
    """The size that the probabilities hold for: the one given, or else `trials_needed`."""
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

    name: str | None = None
    kind: Kind
    metric: str = "success"
    source: Source | None
    rates: tuple[float, ...] | None = None
    """Each side's true rate, the first side (the candidate) first."""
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
    """The data from which `report.planning.notes` writes the next two fields. Not in the JSON."""
    assumptions: tuple[str, ...] = ()
    """What was taken from a pilot, or for granted, as whole sentences."""
    notes: tuple[str, ...] = ()
    """Caveats that apply to this plan, as whole sentences."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self, dict_factory=without_caveats)
