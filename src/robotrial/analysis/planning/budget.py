"""Robot time: cells x trials x seconds, and the size that fits a budget."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from robotrial.analysis.planning.results import Budget, Expected
from robotrial.analysis.planning.truths import as_written
from robotrial.protocol.resets import MOST_RESETS

SECONDS_PER_HOUR = 3600


@dataclass(frozen=True, kw_only=True)
class Cost:
    cells: int
    trials_per_reset: Fraction
    """Trials that the whole study runs for each reset of the claim's size."""
    seconds_per_trial: float
    budget_hours: float | None


def budget(
    cost: Cost,
    trials: int | None,
    power: Callable[[int], float] | None,
    expected: Expected | None = None,
    fixed_trials: int | None = None,
) -> Budget:
    seconds = as_written(cost.seconds_per_trial)
    total = None if trials is None else round(trials * cost.trials_per_reset)
    hours_a_reset = float(cost.trials_per_reset * seconds / SECONDS_PER_HOUR)
    fits = None
    if cost.budget_hours is not None:
        affordable = as_written(cost.budget_hours) * SECONDS_PER_HOUR / seconds
        fits = min(affordable // cost.trials_per_reset, MOST_RESETS)
    return Budget(
        cells=cost.cells,
        seconds_per_trial=cost.seconds_per_trial,
        total_trials=total,
        hours=None if total is None else float(total * seconds / SECONDS_PER_HOUR),
        budget_hours=cost.budget_hours,
        fits=fits,
        power=power(fits) if fits and power else None,
        expected_hours=expected.times(hours_a_reset) if expected else None,
        fixed_hours=fixed_trials * hours_a_reset if fixed_trials else None,
    )
