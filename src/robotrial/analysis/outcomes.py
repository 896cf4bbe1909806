"""Which trials of a table count, and which cells are complete."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from robotrial.analysis.results import Mode
from robotrial.analysis.samples import Sample
from robotrial.analysis.table import Cell, TrialStatus, TrialTable
from robotrial.protocol.schema import SUCCESS

ErrorsAre = Literal["missing", "failures", "left out"]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A trial table, read under one mode and one treatment of errors."""

    table: TrialTable
    mode: Mode
    errors: ErrorsAre
    _samples: dict[tuple[Cell, str, str], Sample] = field(default_factory=dict)
    _binary: dict[str, bool] = field(default_factory=dict)
    _complete: dict[Cell, bool] = field(default_factory=dict)

    def trials(self, cell: Cell) -> NDArray[np.int64]:
        """(R,): each run's denominator."""
        trials: NDArray[np.int64] = cell.counts[:, self._counted].sum(axis=1)
        return trials

    def complete(self, cell: Cell) -> bool:
        awaited = (
            [TrialStatus.PENDING, TrialStatus.ERROR]
            if self.errors == "missing"
            else [TrialStatus.PENDING]
        )
        if cell not in self._complete:
            has_runs = cell.counts.any(axis=1).all()
            self._complete[cell] = bool(has_runs and not cell.counts[:, awaited].any())
        return self._complete[cell]

    def shown(self, cell: Cell) -> bool:
        """Whether the cell gets a mean. With several runs, a part would weigh unequal evidence."""
        so_far = self.mode != "confirmatory" and len(cell.runs) == 1
        return self.complete(cell) or (so_far and bool(self.trials(cell).all()))

    def counted(self, cell: Cell) -> NDArray[np.bool_]:
        """(R, N): the trials in the denominator."""
        assert cell.status is not None
        return np.isin(cell.status, self._counted)

    def values(self, cell: Cell, metric: str, among: str = "all") -> NDArray[np.float64]:
        """(R, N) in the cell's own order, NaN where a trial has no value or is not asked about."""
        succeeded = cell.status == TrialStatus.SUCCESS
        if metric == SUCCESS:
            return np.where(self.counted(cell), succeeded, np.nan)
        values = metric_values(cell, metric)
        return values if among == "all" else np.where(succeeded, values, np.nan)

    def sample(self, cell: Cell, metric: str, among: str = "all") -> Sample:
        if (cell, metric, among) not in self._samples:
            self._samples[cell, metric, among] = self._read(cell, metric, among)
        return self._samples[cell, metric, among]

    def binary(self, metric: str) -> bool:
        """Whether it is success, or a metric whose values are all 0 or 1 in the whole table."""
        if metric != SUCCESS and metric not in self._binary:
            values = np.concatenate([metric_values(c, metric).ravel() for c in self.table.cells])
            known = values[~np.isnan(values)]
            is_known = known.size or self.table.is_rate(metric)
            self._binary[metric] = bool(is_known and ((known == 0) | (known == 1)).all())
        return metric == SUCCESS or self._binary[metric]

    @property
    def _counted(self) -> list[TrialStatus]:
        outcomes = [TrialStatus.FAILURE, TrialStatus.SUCCESS]
        return [*outcomes, TrialStatus.ERROR] if self.errors == "failures" else outcomes

    def _read(self, cell: Cell, metric: str, among: str) -> Sample:
        if cell.status is None:
            known = metric == SUCCESS
            successes = cell.counts[:, TrialStatus.SUCCESS]
            return Sample.of_counts(cell, successes * known, self.trials(cell) * known)
        return Sample.of_values(cell, self.values(cell, metric, among))


def metric_values(cell: Cell, metric: str) -> NDArray[np.float64]:
    """(R, N), NaN where there is no value. A trial that broke off measured nothing."""
    if cell.status is None:
        return np.empty((len(cell.runs), 0))
    values = cell.metrics.get(metric, np.nan)
    finished = (cell.status == TrialStatus.SUCCESS) | (cell.status == TrialStatus.FAILURE)
    return np.where(finished & np.isfinite(values), values, np.nan)
