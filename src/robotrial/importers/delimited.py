"""CSV and TSV files. The csv module reads them, as it takes ragged rows and counts lines."""

import csv
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers.header import ROWS_SEARCHED, Row, find_header, known_names, table_below
from robotrial.importers.options import Options
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import quoted
from robotrial.importers.text import lines

SEPARATORS = ",;\t|"
VALUES_AT_ONCE = 100_000


@dataclass
class _Places:
    """A spreadsheet counts rows and an editor lines. They differ after a quoted line break."""

    lines: "array[int]" = field(default_factory=lambda: array("q"))
    """The first line of each row, empty ones included."""

    def describe(self, row: int) -> str:
        line = self.lines[row - 1]
        return f"row {row}" if line == row else f"row {row} (line {line})"


def read_delimited(path: Path, options: Options) -> Sheet:
    places = _Places()
    rows = _rows(path, _separator(path, options), places)
    first = list(islice(rows, ROWS_SEARCHED))
    if not first:
        raise InputError(f"{path} is empty. It needs a row of column names, then the trials.")
    below = find_header([row for _, row in first], options) + 1
    top = [row for _, row in first[:below]]
    width = len(top[-1])
    data = chain(first[below:], rows)
    frames = [pl.DataFrame(schema={str(column): pl.String for column in range(width)})]
    numbers = array("q")
    while batch := list(islice(data, VALUES_AT_ONCE // width)):
        numbers.extend(number for number, _ in batch)
        limits.check_shape(len(numbers), width, str(path))
        fitted = [
            row if len(row) == width else _fitted(row, width, f"{path}, {places.describe(number)}")
            for number, row in batch
        ]
        columns = dict(zip(frames[0].columns, zip(*fitted, strict=True), strict=True))
        frames.append(pl.DataFrame(columns, schema=frames[0].schema))
    sheet = table_below(str(path), top, pl.concat(frames), np.array(numbers), places.describe)
    if width == 1 and numbers and numbers[-1] - numbers[0] >= len(numbers):
        return sheet.noting("empty lines are skipped. Write pending for a trial with no outcome.")
    return sheet


def _rows(path: Path, separator: str, places: _Places) -> Iterator[tuple[int, Row]]:
    """The rows that are not empty, each with its number."""
    reader = csv.reader(lines(path), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for number, row in enumerate(reader, start=1):
            places.lines.append(line)
            if len(row) > limits.COLUMNS.most or number > limits.ROWS.most:
                limits.check_shape(number, len(row), f"{path}, line {line}")
            line = reader.line_num + 1
            if "".join(row).strip():
                yield number, row
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: the row cannot be read ({error}). Close each quotation mark "
            'just before a separator, and write one inside a value as "".'
        ) from None


def _fitted(row: Row, width: int, where: str) -> Row:
    if extra := [cell for cell in row[width:] if cell.strip()]:
        raise InputError(
            f"{where}: {quoted(extra[0])} lies beyond the header's {width} columns. Put a value "
            "that holds the separator, such as a decimal comma, in quotes, or name the column."
        )
    return [*row[:width], *[""] * (width - len(row))]


def _separator(path: Path, options: Options) -> str:
    """The separator that finds the most known column names, then the widest header."""
    sample = list(islice(filter(str.strip, islice(lines(path), limits.ROWS.most)), ROWS_SEARCHED))
    return max(SEPARATORS, key=lambda separator: _merit(sample, separator, options))


def _merit(sample: Sequence[str], separator: str, options: Options) -> tuple[int, int]:
    split = (line.replace('"', "").split(separator, limits.COLUMNS.most) for line in sample)
    rows = [row for row in split if "".join(row).strip()]
    if not rows:
        return 0, 0
    header = rows[find_header(rows, options)]
    return (known_names(header, options) if len(header) > 1 else 0), len(header)
