"""From rows to cells: a matrix of runs by resets where rows have keys, and counts elsewhere."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from robotrial.analysis.table import Cell, Status, TrialTable, count_statuses
from robotrial.errors import InputError, counted, listing
from robotrial.importers import limits
from robotrial.importers.column import Indices, members
from robotrial.importers.consistency import Index, check_rows, index_rows
from robotrial.importers.merging import merge
from robotrial.importers.spelling import quoted
from robotrial.importers.trials import Trials
from robotrial.protocol.selection import Levels, label


def build_table(
    parts: Sequence[Trials], same_runs: Collection[str], *, across_tasks: bool
) -> TrialTable:
    """Runs of one label are one training under all levels of `same_runs`, and `across_tasks`."""
    trials, notes = merge(parts)
    index = index_rows(trials, parts)
    limits.CELLS.check(int(index.cell.max()) + 1, trials.origin)
    limits.RUNS.check(int(index.run.max()) + 1, trials.origin)
    check_rows(trials, index, parts)
    tasks = [trials.task_factor] if across_tasks and trials.task_factor else []
    builder = _Builder(trials, index, {*same_runs, *tasks})
    cells = tuple(builder.cell(rows) for rows in members(index.cell))
    _check_same_runs(cells, same_runs)
    has_starts = ~trials.start.blank | (trials.counts[:, : Status.ERROR].sum(axis=1) == 0)
    return TrialTable(
        factors=tuple(trials.factors),
        cells=cells,
        task_factor=trials.task_factor,
        pairing="starts" if has_starts.all() and any(trials.start.values) else "keys",
        units=trials.units,
        notes=(*notes, *builder.notes()),
    )


class _Builder:
    def __init__(self, trials: Trials, index: Index, same_runs: Collection[str]) -> None:
        self._trials, self._index, self._same_runs = trials, index, same_runs
        self._has_start = ~trials.start.blank
        self._gaps: dict[str, int] = {}
        self._gap_total = 0
        self._nested: list[str] = []

    def cell(self, rows: Indices) -> Cell:
        trials = self._trials
        levels = {name: column[rows[0]] for name, column in trials.factors.items()}
        _, first, run = np.unique(trials.run.codes[rows], return_index=True, return_inverse=True)
        counts = np.zeros((len(first), len(Status)), dtype=np.int64)
        np.add.at(counts, run, trials.counts[rows])
        cell = Cell(
            levels=levels,
            runs=tuple(trials.run[row] or None for row in rows[first]),
            run_keys=tuple(self._run_key(levels, row) for row in rows[first]),
            counts=counts,
            task=levels.get(trials.task_factor or ""),
            role=next((role for role, has in trials.roles.items() if has[rows].all()), "primary"),
        )
        real = self._index.real[rows]
        return self._with_grid(cell, rows[real], run[real]) if real.any() else cell

    def _run_key(self, levels: Levels, row: int) -> str:
        """The same run label under two policies is two trainings, unless the user says not."""
        own = [level for name, level in levels.items() if name not in self._same_runs]
        return self._trials.checkpoint[row] or repr((*own, self._trials.run[row]))

    def _with_grid(self, cell: Cell, rows: Indices, run: Indices) -> Cell:
        trials = self._trials
        keyed, several = self._index.keyed[rows].all(), len(np.unique(run)) > 1
        # Without keys, one checkpoint's trials get resets of their own, which pair with nothing.
        keys = trials.reset.codes[rows] if keyed else len(trials.reset.values) + rows
        resets, reset = np.unique(keys, return_inverse=True)
        if several and len(resets) == len(rows):
            self._refuse_metrics(cell)
            self._nested += [label(cell.levels)] if keyed else []
            return cell
        if not keyed and not trials.metrics:
            return cell
        shape = len(cell.runs), len(resets)
        self._count_gaps(
            cell, shape[0] * shape[1] - len(rows), len(np.unique(run)) * shape[1] - len(rows)
        )
        status = np.full(shape, Status.PENDING, dtype=np.int8)
        status[run, reset] = trials.counts[rows].argmax(axis=1)
        metrics = {name: np.full(shape, np.nan) for name in trials.metrics}
        for name, values in metrics.items():
            values[run, reset] = trials.metrics[name][rows]
        starts = np.unique(trials.start.codes[rows[self._has_start[rows]]])
        return replace(
            cell,
            counts=count_statuses(status),
            resets=resets,
            status=status,
            metrics=metrics,
            distinct_starts=len(starts) or None,
        )

    def _refuse_metrics(self, cell: Cell) -> None:
        if self._trials.metrics:
            raise InputError(
                f"{self._trials.origin}: the runs of {quoted(label(cell.levels))} share no resets, "
                "which a metric's interval needs. Name them with --reset, or leave out --metric."
            )

    def _count_gaps(self, cell: Cell, gaps: int, in_present_runs: int) -> None:
        self._gap_total += gaps
        limits.GAPS.check(self._gap_total, self._trials.origin)
        if in_present_runs:
            self._gaps[label(cell.levels)] = in_present_runs

    def notes(self) -> list[str]:
        notes = []
        if self._gaps:
            gaps = listing(f"{counted(n, 'trial')} of {quoted(c)}" for c, n in self._gaps.items())
            notes.append(
                f"Where a run has no row for a reset that others met, it is pending: {gaps}."
            )
        if self._nested:
            notes.append(
                f"No two runs of {listing(map(quoted, self._nested))} met the same reset, so only "
                "their counts are used, and nothing is paired with them."
            )
        return notes


def _check_same_runs(cells: Sequence[Cell], same_runs: Collection[str]) -> None:
    """Cells that are said to share their checkpoints must have the same runs."""
    seen: dict[tuple[str, ...], Cell] = {}
    for cell in cells:
        rest = tuple(level for name, level in cell.levels.items() if name not in same_runs)
        first = seen.setdefault(rest, cell)
        if set(first.runs) != set(cell.runs):
            raise InputError(
                f"--same-runs says that {quoted(label(first.levels))} and "
                f"{quoted(label(cell.levels))} are the same checkpoints, but their runs are "
                f"{listing(first.runs)} and {listing(cell.runs)}. Add the missing rows, blank "
                "if they are pending, or leave the flag out."
            )
