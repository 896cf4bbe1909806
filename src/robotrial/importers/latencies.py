"""A file of measured latencies: one number a line, or one column of a table."""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from robotrial.errors import InputError
from robotrial.importers.files import read_file
from robotrial.importers.formats.file import File
from robotrial.importers.options import Options
from robotrial.importers.outcomes import read_metric
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import name_key, number, quoted
from robotrial.stats.checks import Floats

MOST_LATENCIES = 100_000
LIKELY_SECONDS = 5  # Latencies that are all below this may be in seconds.

_MILLISECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1000),
    **dict.fromkeys(("ms", "millis", "milliseconds"), 1),
}
_FINER = re.compile(r"[unμ]s(ec)?|(micro|nano)(s|sec|seconds)")
_LATENCY = re.compile("latency|delay|rtt|round.?trip", re.IGNORECASE)


def read_latencies(path: Path, column: str | None) -> Floats:
    """In milliseconds, in the file's order."""
    if not path.is_file():
        raise InputError(
            f"The latency file {path} does not exist. Paths start at the study folder."
        )
    name, values = _bare(path) or _from_table(path, column)
    if not 0 < len(values) <= MOST_LATENCIES:
        raise InputError(f"{path} has {len(values):,} latencies. Give 1 to {MOST_LATENCIES:,}.")
    if _FINER.fullmatch(unit := _unit(name)):
        raise InputError(
            f"{path}: column {quoted(name)} is in neither milliseconds nor seconds. Convert it, "
            "and head it latency_ms or latency_s."
        )
    if values.max() < LIKELY_SECONDS and unit not in _MILLISECONDS_IN:
        raise InputError(
            f"{path}: all latencies are under {LIKELY_SECONDS}, so they may be seconds. Head the "
            "column latency_ms or latency_s."
        )
    return values * _MILLISECONDS_IN.get(unit, 1)


def _unit(name: str) -> str:
    return name_key(name).rpartition("_")[2]


def _bare(path: Path) -> tuple[str, Floats] | None:
    """A text file that begins with a number has no header."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt", ".log", ""):
        return None
    lines = File(path, Options()).lines()
    numbered = ((n, line.strip()) for n, line in enumerate(lines, start=1) if line.strip())
    rows = list(islice(numbered, MOST_LATENCIES + 1))
    if rows and number(rows[0][1]) is None:
        return None
    for row, text in rows:
        value = number(text)
        if value is None or value < 0 or "," in text:
            raise InputError(
                f"{path}, line {row}: {quoted(text)} is not a latency. Write milliseconds with a "
                "decimal point, or begin the file with a header such as latency_ms."
            )
    return "", np.array([float(number(text) or 0) for _, text in rows])


def _from_table(path: Path, column: str | None) -> tuple[str, Floats]:
    sheet = read_file(path, Options(metrics=(column or "latency", "latency_ms", "latency_s")))
    position = sheet.find(column, "latency.column") if column else _only_candidate(sheet)
    values = read_metric(sheet, position)
    problem = "is not a latency. Give a number from 0, or remove the row."
    sheet.refuse(position, ~(values >= 0), problem)
    return sheet.header[position], values


def _only_candidate(sheet: Sheet) -> int:
    everything = list(range(len(sheet.header)))
    with_unit = [i for i in everything if _unit(sheet.header[i]) in _MILLISECONDS_IN]
    named = [i for i in everything if _LATENCY.search(sheet.header[i])] or with_unit
    if len(named) != 1:
        raise InputError(
            f"{sheet.origin}: any of {sheet.names(named or everything)} could hold the latencies. "
            'Name one: latency = { file = ..., column = "NAME" }.'
        )
    return named[0]
