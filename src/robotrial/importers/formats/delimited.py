"""CSV and TSV files. The csv module reads them, as it takes ragged rows and counts lines."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers.formats.file import File, Format
from robotrial.importers.formats.header import (
    ROWS_SEARCHED,
    Row,
    find_header,
    grid_of,
    known_names,
    table_in,
)
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import quoted

SEPARATORS = ",;\t|"
_LOGGED = re.compile(r"^\s*\[|\b(INFO|DEBUG|WARNING)\b|[a-zA-Z#] ?(=|: +)\S")
_PROSE = re.compile(r"\S+( \S+){3}")


def read(file: File) -> Sheet | None:
    return read_text(file) if file.suffix in (".csv", ".tsv") else None


def read_text(file: File, skip: int = 0) -> Sheet:
    """The table that follows the first `skip` lines. Its rows are numbered as in a spreadsheet."""
    grid = grid_of(_rows(file, "," if skip else _separator(file), skip), file.origin)
    sheet = table_in(file, {"": grid})
    if len(sheet.header) == 1 and (np.diff(sheet.numbers) > 1).any():
        return sheet.noting("empty lines are skipped. Write pending for a trial with no outcome.")
    return sheet


def _rows(file: File, separator: str, skip: int) -> Iterator[tuple[int, Row]]:
    """The rows that are not empty, with their numbers."""
    lines = chain(["\n"] * skip, islice(file.lines(), skip, None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for number, row in enumerate(reader, start=1):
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


FORMAT = Format(read, is_general=True)
