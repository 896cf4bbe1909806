"""CSV and TSV files. The csv module reads them, as it takes ragged rows and counts lines."""

import csv
import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np
import polars as pl

from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers.formats.file import File
from robotrial.importers.formats.header import (
    ROWS_SEARCHED,
    Row,
    find_header,
    known_names,
    table_below,
)
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import quoted

SEPARATORS = ",;\t|"
VALUES_AT_ONCE = 100_000
_NOT_TEXT = (".xls", ".xlsb", ".ods", ".numbers", ".gz", ".zip", ".pkl", ".npy", ".npz", ".h5")
_LOGGED = re.compile(r"^\s*\[|\b(INFO|DEBUG|WARNING)\b|[a-zA-Z#] ?(=|: +)\S")
_PROSE = re.compile(r"\S+( \S+){3}")


def read(file: File) -> Sheet | None:
    return None if file.suffix in _NOT_TEXT else read_table(file, _separator(file))


def read_table(file: File, separator: str, skip: int = 0) -> Sheet:
    """The table that follows the first `skip` lines."""
    starts = array("q")

    def describe(row: int) -> str:
        """A spreadsheet counts rows and an editor lines. They differ after a quoted line break."""
        return f"row {row}" if starts[row - 1] == row else f"row {row} (line {starts[row - 1]})"

    rows = _rows(file, separator, skip, starts)
    first = list(islice(rows, ROWS_SEARCHED))
    if not first:
        raise InputError(f"{file.path} is empty. It needs a row of column names, then the trials.")
    below = find_header([row for _, row in first], file.options) + 1
    top, data = [row for _, row in first[:below]], chain(first[below:], rows)
    width = len(top[-1])
    frames = [pl.DataFrame(schema={str(column): pl.String for column in range(width)})]
    numbers = array("q")
    while batch := list(islice(data, VALUES_AT_ONCE // width)):
        numbers.extend(number for number, _ in batch)
        limits.check_shape(len(numbers), width, file.origin)
        fitted = [
            row if len(row) == width else _fitted(row, width, f"{file.path}, {describe(number)}")
            for number, row in batch
        ]
        columns = dict(zip(frames[0].columns, zip(*fitted, strict=True), strict=True))
        frames.append(pl.DataFrame(columns, schema=frames[0].schema))
    sheet = table_below(file.origin, top, pl.concat(frames), np.array(numbers), describe)
    if width == 1 and numbers and numbers[-1] - numbers[0] >= len(numbers):
        return sheet.noting("empty lines are skipped. Write pending for a trial with no outcome.")
    return sheet


def _rows(file: File, separator: str, skip: int, starts: "array[int]") -> Iterator[tuple[int, Row]]:
    """The rows that are not empty, with their numbers. `starts` gets each row's first line."""
    lines = chain(["\n"] * skip, islice(file.lines(), skip, None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for number, row in enumerate(reader, start=1):
            starts.append(line)
            if len(row) > limits.COLUMNS.most or number > limits.ROWS.most:
                limits.check_shape(number, len(row), f"{file.path}, line {line}")
            line = reader.line_num + 1
            if "".join(row).strip():
                yield number, row
    except csv.Error as error:
        raise InputError(
            f"{file.path}, line {line}: the row cannot be read ({error}). Close each quotation "
            'mark just before a separator, and write one inside a value as "".'
        ) from None


def _fitted(row: Row, width: int, where: str) -> Row:
    if extra := [cell for cell in row[width:] if cell.strip()]:
        raise InputError(
            f"{where}: {quoted(extra[0])} lies beyond the header's {width} columns. Put a value "
            "that holds the separator, such as a decimal comma, in quotes, or name the column."
        )
    return [*row[:width], *[""] * (width - len(row))]


def _separator(file: File) -> str:
    """The separator that finds the most known column names, then the widest header."""
    sample = list(islice(filter(str.strip, islice(file.lines(), limits.ROWS.most)), ROWS_SEARCHED))

    def merit(separator: str) -> tuple[int, int]:
        split = (line.replace('"', "").split(separator, limits.COLUMNS.most) for line in sample)
        rows: Sequence[Row] = [row for row in split if "".join(row).strip()] or [[""]]
        header = rows[find_header(rows, file.options)]
        known = known_names(header, file.options)
        return (known if len(header) > 1 or len(header[0].split()) < 3 else 0), len(header)

    merits = {separator: merit(separator) for separator in SEPARATORS}
    known = max(merits.values())[0]
    logged = [bool(_LOGGED.search(line) or (not known and _PROSE.match(line))) for line in sample]
    if known < 2 and sum(logged) * 2 > len(sample) and logged[0]:
        raise InputError(
            f"{file.path} is text, such as a log, and not a table: it begins {quoted(sample[0])}. "
            "Write one row a trial under column names such as policy, reset, success, or give "
            "the counts, as in: robotrial score 17/20 11/20"
        )
    return max(SEPARATORS, key=lambda s: merits[s] if merits[s][1] > 1 else (0, 1))
