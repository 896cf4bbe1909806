"""Which trials of a table count, and which cells are complete."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from robotrial.analysis.results import Mode
from robotrial.analysis.samples import Sample
from robotrial.analysis.table import Cell, Status, TrialTable
from robotrial.protocol.schema import SUCCESS

ErrorsAre = Literal["missing", "failures", "left out"]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A table as one mode, and one treatment of errors, read it."""

    table: TrialTable
    mode: Mode
    errors: ErrorsAre
    _samples: dict[tuple[Cell, str], Sample] = field(default_factory=dict)
    _complete: dict[Cell, bool] = field(default_factory=dict)

    def trials(self, cell: Cell) -> NDArray[np.int64]:
        """(R,): each run's denominator."""
        trials: NDArray[np.int64] = cell.counts[:, self._counted].sum(axis=1)
        return trials

    def complete(self, cell: Cell) -> bool:
        awaited = [Status.PENDING, Status.ERROR] if self.errors == "missing" else [Status.PENDING]
        if cell not in self._complete:
            has_runs = cell.counts.any(axis=1).all()
            self._complete[cell] = bool(has_runs and not cell.counts[:, awaited].any())
        return self._complete[cell]

    def shown(self, cell: Cell) -> bool:
        """Whether the cell gets a mean. With several runs, a part would weigh unequal evidence."""
        so_far = self.mode != "confirmatory" and len(cell.runs) == 1
        return self.complete(cell) or (so_far and bool(self.trials(cell).all()))

    def sample(self, cell: Cell, metric: str) -> Sample:
        if (cell, metric) not in self._samples:
            self._samples[cell, metric] = self._read(cell, metric)
        return self._samples[cell, metric]

    @property
    def _counted(self) -> list[Status]:
        outcomes = [Status.FAILURE, Status.SUCCESS]
        return [*outcomes, Status.ERROR] if self.errors == "failures" else outcomes

    def _read(self, cell: Cell, metric: str) -> Sample:
        if cell.status is None:
            known = metric == SUCCESS
            successes = cell.counts[:, Status.SUCCESS]
            return Sample.of_counts(cell, successes * known, self.trials(cell) * known)
        if metric != SUCCESS:
            return Sample.of_values(cell, metric_values(cell, metric))
        counted = np.isin(cell.status, self._counted)
        return Sample.of_values(cell, np.where(counted, cell.status == Status.SUCCESS, np.nan))


def metric_values(cell: Cell, metric: str) -> NDArray[np.float64]:
    """(R, N), NaN where there is no value. A trial that broke off measured nothing."""
    if cell.status is None:
        return np.empty((len(cell.runs), 0))
    values = cell.metrics.get(metric, np.nan)
    finished = (cell.status == Status.SUCCESS) | (cell.status == Status.FAILURE)
    return np.where(finished & np.isfinite(values), values, np.nan)
