"""The shape of the study behind one claim, apart from its size and its true rates."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from fractions import Fraction

from robotrial.analysis.methods import design_of
from robotrial.analysis.planning.truths import Truth
from robotrial.stats.power.model import SimulatedCell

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
    numeric: bool = False
    """Whether a trial can give other values than 0 and 1."""
    bounded: bool = True
    """Whether they lie between the two."""
    sd: float | None = None
    """Of one trial's value, for a numeric metric."""
    samples_tasks: bool = False
    """Whether its tasks stand for others like them."""
    task_sd: float = 0.0

    @property
    def runs(self) -> int:
        return max(cell.runs for cell in self.cells)

    @property
    def paired(self) -> bool:
        """Whether cells of different sides start from the same resets."""
        starts = {cell.reset_set for cell in self.cells}
        return len({(cell.reset_set, cell.side) for cell in self.cells}) > len(starts)

    @property
    def tangled(self) -> bool:
        """Correlated pairs under an unpaired interval depend on three counts: too many to sum."""
        return design_of(self.interval) == "unpaired" and self.paired and self.correlation != 0

    def simulated_cells(self, trials: int) -> tuple[SimulatedCell, ...]:
        """A run's luck is the same across its side, and unrelated between sides.

        It then neither averages out over tasks nor cancels in a difference: the cautious choice.
        """
        return tuple(
            SimulatedCell(
                weight=cell.weight,
                runs=cell.runs,
                resets=cell.resets(trials),
                run_set=cell.run_set,
                reset_set=cell.reset_set,
                id_set=cell.id_set,
                luck=(cell.run_set, cell.side),
            )
            for cell in self.cells
        )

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
