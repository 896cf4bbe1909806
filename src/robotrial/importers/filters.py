"""`--where`: which rows stay, and which runs it leaves without any."""

from collections.abc import Mapping, Sequence

import numpy as np

from robotrial.errors import InputError, counted, listing
from robotrial.importers.column import Mask, differs_within, first_rows
from robotrial.importers.key_columns import Columns, Keys
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import label_key, number, quoted, tidy

Filters = Mapping[int, Mask]


def read_filters(sheet: Sheet, where: Sequence[tuple[str, str]]) -> Filters:
    """The rows that pass, by column. Several values of one column are alternatives."""
    filters: dict[int, Mask] = {}
    for name, value in where:
        column = sheet.find(name, "--where")
        filters[column] = filters.get(column, False) | _holding(sheet, column, value)
    if not passing(sheet, filters).any():
        wanted = " and ".join(f"{name}={value}" for name, value in where)
        seen = "; ".join(f"{sheet.name(c)} has {listing(sheet.text(c).values)}" for c in filters)
        raise InputError(f"{sheet.origin}: no row has {wanted}. Column {seen}.")
    return filters


def _holding(sheet: Sheet, column: int, value: str) -> Mask:
    labels, wanted = sheet.labels(column), label_key(tidy(value))
    if wanted in labels.values or (amount := number(wanted)) is None:
        return labels.matches(wanted.__eq__)
    return labels.matches(lambda label: number(label) == amount)


def passing(sheet: Sheet, filters: Filters) -> Mask:
    passed: Mask = np.logical_and.reduce([np.ones(len(sheet), dtype=bool), *filters.values()])
    return passed


def fixed_columns(sheet: Sheet, filters: Filters) -> Columns:
    return tuple(
        c for c, rows in filters.items() if len(np.unique(sheet.labels(c).codes[rows])) == 1
    )


def emptied_runs(sheet: Sheet, filters: Filters, keys: Keys, data: Mask) -> Mask:
    """One row of each run that lost all its rows, though it was not asked to go.

    A filter asks for that when it names a factor or the run, or a column such as a task's suite
    that is the same throughout each cell.
    """
    cell, run = sheet.groups(keys.cell), sheet.groups((*keys.cell, *keys.run))
    choosing = {
        column: rows
        for column, rows in filters.items()
        if column in keys.run
        or not differs_within(cell[data], sheet.labels(column).codes[data]).any()
    }
    kept = np.isin(run, run[passing(sheet, filters) & data])
    lost = np.flatnonzero(passing(sheet, choosing) & data & ~kept)
    emptied = np.zeros(len(sheet), dtype=bool)
    emptied[lost[np.unique(run[lost], return_index=True)[1]]] = True
    return emptied


def filter_notes(sheet: Sheet, filters: Filters, keys: Keys, emptied: Mask) -> list[str]:
    passed = passing(sheet, filters)
    notes = [f"--where keeps {passed.sum():,} of {counted(len(sheet), 'row')}."]
    cell = sheet.groups(keys.cell)
    gone = first_rows(cell)[~np.isin(np.unique(cell), cell[passed | emptied])].tolist()
    if gone:
        names = (quoted(", ".join(sheet.text(c)[row] for c in keys.cell)) for row in gone)
        notes.append(f"--where leaves out {listing(names)}.")
    if emptied.any():
        runs = (_run_name(sheet, keys, row) for row in np.flatnonzero(emptied).tolist())
        notes.append(f"--where leaves no row of {listing(runs)}, so that cell is incomplete.")
    return notes


def _run_name(sheet: Sheet, keys: Keys, row: int) -> str:
    cell = ", ".join(sheet.text(column)[row] for column in keys.cell)
    run = ", ".join(sheet.text(column)[row] for column in keys.run)
    return " of ".join(filter(None, (run and f"run {run}", cell and quoted(cell))))
