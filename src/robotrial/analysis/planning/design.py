"""The shape of the study behind one claim, apart from its size and its true rates."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from fractions import Fraction

from robotrial.analysis.planning.truths import Truth

DEFAULT_SEED = 20260929


@dataclass(frozen=True, kw_only=True)
class PlannedCell:
    side: int
    """The position of this cell's side in a `Truth`."""
    weight: Fraction
    runs: int = 1
    run_set: Hashable
    """Equal for cells of the same checkpoints, as `reset_set` is for the same starts."""
    reset_set: Hashable
    id_set: int | None = None
    """Equal for cells with reset ids in common, where tasks share some. Otherwise None."""
    size: Fraction = Fraction(1)
    """Its resets, relative to those of the claim's largest cell."""
    pilot_rate: float | None = None

    def resets(self, trials: int) -> int:
        return math.ceil(self.size * trials)


@dataclass(frozen=True, kw_only=True)
class PlannedDesign:
    cells: tuple[PlannedCell, ...]
    interval: str
    confidence: float
    tasks: int = 1
    correlation: float = 0.0
    run_sd: float = 0.0
    seed: int = DEFAULT_SEED

    @property
    def runs(self) -> int:
        return max(cell.runs for cell in self.cells)

    @property
    def paired(self) -> bool:
        """Whether cells of different sides start from the same resets."""
        starts = {cell.reset_set for cell in self.cells}
        return len({(cell.reset_set, cell.side) for cell in self.cells}) > len(starts)

    def with_runs(self, runs: int) -> "PlannedDesign":
        cells = (replace(cell, runs=runs) if cell.runs > 1 else cell for cell in self.cells)
        return replace(self, cells=tuple(cells))

    def cell_rates(self, truth: Truth) -> list[float]:
        """Each side's cells average to its rate, and keep the pattern that a pilot showed."""
        piloted = [0.0] * len(truth.rates)
        for cell in self.cells:
            piloted[cell.side] += abs(float(cell.weight)) * (cell.pilot_rate or 0)
        rates = truth.floats
        return [_moved(c.pilot_rate, piloted[c.side], rates[c.side]) for c in self.cells]


def _moved(rate: float | None, mean: float, wanted: float) -> float:
    if rate is None or not 0 < mean < 1:
        return wanted
    if wanted <= mean:
        return min(rate * wanted / mean, 1.0)
    return max(1 - (1 - rate) * (1 - wanted) / (1 - mean), 0.0)
