"""A chart exported from Weights & Biases: the x axis, then a column "RUN - METRIC" a line."""

from dataclasses import replace

import numpy as np
import polars as pl

from robotrial.errors import InputError, listing
from robotrial.importers import limits
from robotrial.importers.options import Options
from robotrial.importers.sheet import Sheet, sheet_of
from robotrial.importers.spelling import quoted, rate
from robotrial.importers.vocabulary import names_success


def read(sheet: Sheet, options: Options) -> Sheet | None:
    """One row for each run and each point that it logged. The run's name is the policy."""
    position = {name: column for column, name in enumerate(sheet.header)}
    lines = [c for c, name in enumerate(sheet.header) if f"{name}__MIN" in position]
    if not (lines and len(sheet)) or not all(" - " in sheet.header[column] for column in lines):
        return None
    if any(sheet.lookup(name) in lines for name in options.columns):
        return None  # The flags read it as wide rows.
    if len(position) < len(sheet.header):
        raise InputError(
            f"{sheet.origin}: two W&B runs have one name. Rename one, and export again."
        )
    for column in lines:
        if names_success(sheet.header[column].partition(" - ")[2]):
            _refuse_group(sheet, column, position[f"{sheet.header[column]}__MIN"])
    runs, note = _runs(sheet, lines)
    metrics = list(dict.fromkeys(metric for own in runs.values() for metric in own))
    axes = [c for c, name in enumerate(sheet.header) if c not in lines and name[-5:-3] != "__"]
    limits.check_shape(len(sheet) * len(runs), len(axes) + len(metrics) + 1, sheet.origin)
    frames, numbers = [], []
    for run, own in runs.items():
        logged = sheet.any(~sheet.blank(column) for column in own.values())
        logged[-1] |= not logged.any()  # A run with no value at all stays, as pending.
        values = [sheet.text(own[m]) if m in own else pl.lit("") for m in metrics]
        columns = [*map(sheet.text, axes), pl.lit(run), *values]
        frames.append(pl.select(c.alias(str(i)) for i, c in enumerate(columns)).filter(logged))
        numbers.append(sheet.numbers[logged])
    header = (*(sheet.header[column] for column in axes), "policy", *metrics)
    long = sheet_of(sheet.origin, zip(header, pl.concat(frames), strict=True))
    long = replace(
        long, numbers=np.concatenate(numbers), describe=sheet.describe, remarks=sheet.remarks
    )
    return long.noting(note)


def _runs(sheet: Sheet, lines: list[int]) -> tuple[dict[str, dict[str, int]], str]:
    """Each run's columns by metric, and what to tell the reader."""
    names = {c: sheet.header[c] for c in lines if not sheet.header[c].endswith(" - _step")}
    # A run's name may hold " - " too, which shows where all lines end in the same metric.
    one_metric = len({name.rpartition(" - ")[2] for name in names.values()}) == 1
    runs: dict[str, dict[str, int]] = {}
    for column, name in names.items():
        run, _, metric = name.rpartition(" - ") if one_metric else name.partition(" - ")
        runs.setdefault(run, {})[metric] = column
    note = 'a W&B chart, whose runs are the column "policy". __MIN and __MAX only repeat each line.'
    rates = [[metric for metric in own if names_success(metric)] for own in runs.values()]
    spellings = dict.fromkeys(metric for own in rates for metric in own)
    if len(spellings) > 1 and all(len(own) == 1 for own in rates):
        for own, (metric,) in zip(runs.values(), rates, strict=True):
            own["success"] = own.pop(metric)
        note += f' The runs\' {listing(map(quoted, spellings))} are the column "success".'
    return runs, note


def _refuse_group(sheet: Sheet, line: int, least: int) -> None:
    sheet.refuse(
        line,
        np.abs(sheet.parsed(line, _amount) - sheet.parsed(least, _amount)) > 1e-6,
        "is a mean of several runs or steps, as its __MIN differs. "
        "Export the chart without grouping, smoothing or sampling.",
    )


def _amount(text: str) -> float:
    return rate(text, 1)[0]
