"""All sources as one set of trials, with one spelling for each label."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from robotrial.analysis.table import natural_key
from robotrial.errors import InputError, listing
from robotrial.importers.column import Column, stacked
from robotrial.importers.spelling import label_key, number, quoted
from robotrial.importers.trials import KEY_SEPARATOR, Trials


def merge(parts: Sequence[Trials]) -> tuple[Trials, list[str]]:
    """Runs and resets come out numbered in sorted order, so row order changes no result."""
    first = parts[0]
    _check_factors(parts)
    exact = all(part.exact for part in parts)
    notes: list[str] = []

    def stack(pick: Callable[[Trials], Column]) -> Column:
        return stacked([pick(part) for part in parts])

    def labels(column: Column, name: str) -> Column:
        return column if exact else _one_spelling(column, name, notes)

    factors = {name: stacked([part.factors[name] for part in parts]) for name in first.factors}
    runs = labels(stack(lambda part: part.run), "run")
    runs = runs if exact else runs.map(_run_label)
    starts = np.cumsum([0, *map(len, parts)])

    def place(row: int) -> str:
        index = int(np.searchsorted(starts, row, side="right")) - 1
        return f"{parts[index].origin}, {parts[index].place(row - int(starts[index]))}"

    merged = Trials(
        origin=listing(dict.fromkeys(part.origin for part in parts)),
        place=place,
        counts=np.concatenate([part.counts for part in parts]),
        factors={name: labels(column, name) for name, column in factors.items()},
        task_factor=first.task_factor,
        run=_sorted(runs, lambda run: natural_key(run.casefold())),
        reset=_sorted(stack(lambda part: part.reset).map(_reset_key), lambda key: (len(key), key)),
        checkpoint=stack(lambda part: part.checkpoint),
        start=stack(lambda part: part.start),
        metrics={
            name: np.concatenate([p.metrics.get(name, np.full(len(p), np.nan)) for p in parts])
            for name in dict.fromkeys(name for part in parts for name in part.metrics)
        },
        units=_units(parts),
        roles={
            role: np.concatenate([p.roles.get(role, np.zeros(len(p), dtype=bool)) for p in parts])
            for role in dict.fromkeys(role for part in parts for role in part.roles)
        },
    )
    return merged, notes


def _check_factors(parts: Sequence[Trials]) -> None:
    first = parts[0]
    for part in parts:
        if (set(part.factors), part.task_factor) != (set(first.factors), first.task_factor):
            raise InputError(
                f"{first.origin} is split by {listing(first.factors)}, but {part.origin} by "
                f"{listing(part.factors)}. Give them the same columns, or score them apart."
            )


def _units(parts: Sequence[Trials]) -> dict[str, str]:
    units: dict[str, str] = {}
    for part in parts:
        for name, unit in part.units.items():
            if units.setdefault(name, unit) != unit:
                raise InputError(
                    f"{part.origin}: {name} is in {unit} here and in {units[name]} elsewhere. "
                    "Convert it to one unit."
                )
    return units


def _one_spelling(column: Column, name: str, notes: list[str]) -> Column:
    """Each label in its most frequent spelling."""
    frequency = np.bincount(column.codes, minlength=len(column.values))
    usual: dict[str, str] = {}
    for code in np.argsort(-frequency, kind="stable").tolist():
        usual.setdefault(label_key(column.values[code]), column.values[code])
    spelt = {value: usual[label_key(value)] for value in column.values}
    if others := [f"{quoted(old)} as {quoted(new)}" for old, new in spelt.items() if old != new]:
        notes.append(f"In {name}, read {listing(others)}.")
    return column.map(spelt.__getitem__)


def _run_label(text: str) -> str:
    """A column with a gap turns to floats in pandas, and its run 17 to 17.0."""
    return text if text.isdigit() or number(text) is None else label_key(text)


def _reset_key(text: str) -> str:
    if KEY_SEPARATOR not in text:
        return label_key(text)
    return KEY_SEPARATOR.join(map(label_key, text.split(KEY_SEPARATOR)))


def _sorted(column: Column, key: Callable[[str], Any]) -> Column:
    values = sorted(column.values, key=key)
    position = {value: code for code, value in enumerate(values)}
    codes = np.fromiter(map(position.__getitem__, column.values), dtype=np.int64)
    return Column(codes[column.codes], values)
