"""Which trials of a table count, and which cells are complete."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from robotrial.analysis.samples import Sample
from robotrial.analysis.table import Cell, Status, TrialTable, count_statuses
from robotrial.errors import InputError, listing
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.selection import label

Mode = Literal["confirmatory", "progress", "pilot", "exploratory"]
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


def check(table: TrialTable) -> None:
    """Refuse a table that contradicts itself, as either reading could give a wrong number."""
    if not table.cells:
        raise InputError("there are no trials to analyse.")
    if table.task_factor not in (None, *table.factors):
        raise InputError(f'the task "{table.task_factor}" is not among {listing(table.factors)}.')
    seen = set()
    for cell in table.cells:
        if set(cell.levels) != set(table.factors):
            raise InputError(f'"{label(cell.levels)}" needs a level of {listing(table.factors)}.')
        if (condition := frozenset(cell.levels.items())) in seen:
            raise InputError(f'"{label(cell.levels)}" has two cells. Give each condition one.')
        seen.add(condition)
        if not _consistent(cell):
            raise InputError(
                f'the runs, resets, statuses, metrics and counts of "{label(cell.levels)}" '
                "disagree. Give one row a run, one column a reset, and counts of those statuses."
            )


def _consistent(cell: Cell) -> bool:
    runs = len(cell.runs)
    if not runs or len(cell.run_keys) != runs or cell.counts.shape != (runs, len(Status)):
        return False
    if cell.status is None or cell.resets is None:
        return cell.status is None and cell.resets is None and bool((cell.counts >= 0).all())
    shapes = {cell.status.shape, *(values.shape for values in cell.metrics.values())}
    if shapes != {(runs, len(cell.resets))}:
        return False
    # A missing run may be counted as no trials at all while its row holds pending ones.
    missing = ~cell.counts.any(axis=1) & (cell.status == Status.PENDING).all(axis=1)
    agrees = (cell.counts == count_statuses(cell.status)).all(axis=1)
    return bool((missing | agrees).all())
