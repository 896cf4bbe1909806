"""A cell's values in an order that does not depend on how its rows were written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from robotrial.analysis.table import Cell, TrialStatus, natural_key
from robotrial.errors import InputError
from robotrial.protocol.selection import label
from robotrial.stats.checks import Floats

RunKey = tuple[str, int]
"""A run's key, and how many earlier runs of its cell have that key too."""


@dataclass(frozen=True)
class ResetSet:
    """Equal for two cells exactly when they share their resets."""

    task: str | None
    sorted_keys: bytes

    @property
    def keys(self) -> NDArray[np.int64]:
        return np.frombuffer(self.sorted_keys, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Sample:
    """Runs are in the natural order of their labels (9 before 10), and resets in key order."""

    runs: tuple[RunKey, ...]
    totals: Floats
    """(R,): the sum of each run's values, which for success is its count."""
    trials: NDArray[np.int64]
    """(R,): how many values each run has."""
    resets: ResetSet | None = None
    values: Floats | None = None
    """(R, N), with NaN where a trial has no value. None, with `resets`, for counts."""
    starts: NDArray[np.int64] | None = None
    """(N,): for each reset, the first column with the same start. None where no start repeats."""
    one_start: bool = False
    """Whether several resets were played, and all gave the same start."""
    noisy: bool = False
    start_keys: NDArray[np.int64] | None = None
    """(N,): `Cell.starts`, which can be compared between tasks."""

    @classmethod
    def of_values(cls, cell: Cell, values: Floats) -> Self:
        """`values` is (R, N) in the cell's own order. A value that is not finite is missing."""
        if cell.resets is None or values.shape != (len(cell.runs), len(cell.resets)):
            raise InputError(
                f'the values of "{label(cell.levels)}" have shape {values.shape}. Give one row a '
                "run and one column a reset."
            )
        rows, columns = _natural_order(cell.runs), np.argsort(cell.resets, kind="stable")
        keys = cell.resets[columns].astype(np.int64)
        if (keys[1:] == keys[:-1]).any():
            raise InputError(f'"{label(cell.levels)}" lists a reset twice. Give each one column.')
        ordered = values[rows][:, columns].astype(np.float64, order="C")
        ordered[~np.isfinite(ordered)] = np.nan
        resets = ResetSet(cell.task, keys.tobytes())
        starts, one_start = _repeats(cell, columns)
        runs = _run_keys(cell, rows)
        began = None if cell.starts is None else cell.starts[columns]
        return cls(runs, *_tally(ordered), resets, ordered, starts, one_start, cell.noisy, began)

    @classmethod
    def of_counts(cls, cell: Cell, totals: NDArray[np.int64], trials: NDArray[np.int64]) -> Self:
        rows = _natural_order(cell.runs)
        return cls(_run_keys(cell, rows), totals[rows].astype(np.float64), trials[rows])

    @property
    def run_set(self) -> frozenset[RunKey]:
        """Equal for two cells exactly when they share their runs."""
        return frozenset(self.runs)

    def in_order(self, runs: tuple[RunKey, ...]) -> Self:
        if runs == self.runs:
            return self
        row_of = {run: row for row, run in enumerate(self.runs)}
        rows = [row_of[run] for run in runs]
        values = None if self.values is None else self.values[rows]
        return replace(
            self, runs=runs, totals=self.totals[rows], trials=self.trials[rows], values=values
        )

    def without(self, dropped: NDArray[np.bool_]) -> Self:
        if self.values is None or not dropped.any():
            return self
        values = np.where(dropped, np.nan, self.values)
        totals, trials = _tally(values)
        return replace(self, totals=totals, trials=trials, values=values)


def _repeats(cell: Cell, columns: NDArray[np.intp]) -> tuple[NDArray[np.int64] | None, bool]:
    """`Sample.starts` and `Sample.one_start`. A reset that was never played repeats nothing."""
    if cell.starts is None or cell.status is None:
        return None, False
    status = cell.status[:, columns]
    played = np.flatnonzero(np.isin(status, [TrialStatus.SUCCESS, TrialStatus.FAILURE]).any(axis=0))
    _, firsts, own = np.unique(cell.starts[columns][played], return_index=True, return_inverse=True)
    if len(firsts) == len(played):
        return None, False
    starts = np.arange(len(columns))
    starts[played] = played[firsts][own]
    return starts, len(firsts) == 1


def _tally(values: Floats) -> tuple[Floats, NDArray[np.int64]]:
    return np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1)


def _natural_order(labels: Sequence[str | None]) -> list[int]:
    return sorted(range(len(labels)), key=lambda row: natural_key(labels[row] or ""))


def _run_keys(cell: Cell, rows: Sequence[int]) -> tuple[RunKey, ...]:
    seen: Counter[str] = Counter()
    keys = []
    for key in (cell.run_keys[row] for row in rows):
        keys.append((key, seen[key]))
        seen[key] += 1
    return tuple(keys)
