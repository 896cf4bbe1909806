"""Finding the table in rows of text: its header, and the rows that hold no data."""

from collections.abc import Callable, Sequence
from statistics import median_high

import polars as pl

from robotrial.errors import InputError
from robotrial.importers.column import Indices, Mask
from robotrial.importers.options import Options
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import name_key, number, quoted, tidy
from robotrial.importers.vocabulary import KNOWN, plain_name, wide_name

ROWS_SEARCHED = 100
LONGEST_NAME = 200
_COMMENT = r"^\s*(# |//|```)"

Row = Sequence[str]


def known_names(row: Row, options: Options) -> int:
    """How many different cells of the row are column names that `score` would use."""
    wanted = {name_key(name) for name in options.columns}
    names = {tidy(cell) for cell in row if len(cell) <= LONGEST_NAME} - {""}
    return sum(
        plain_name(name) in KNOWN
        or not wanted.isdisjoint((name_key(name), plain_name(name)))
        or (wide_name(name) is not None and len(name.split()) <= 3)
        for name in names
    )


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: Sequence[Row], options: Options) -> int:
    """Which of the first rows, none of them empty, names the columns."""
    known = [known_names(row, options) for row in rows]
    usual = median_high(map(filled, rows))
    full = next(index for index, row in enumerate(rows) if filled(row) >= usual)
    best = known.index(max(known))
    # One known name proves little: "success" is an outcome too, and a title may hold it.
    if known[best] > 1:
        return best
    return next((i for i in range(full) if known[i] and filled(rows[i]) > 1), full)


def table_below(
    origin: str,
    top: Sequence[Row],
    body: pl.DataFrame,
    numbers: Indices,
    describe: Callable[[int], str] = "row {}".format,
) -> Sheet:
    """The sheet whose header is the last row of `top`, less the rows that are not data."""
    header = tuple(map(tidy, top[-1]))
    sheet = Sheet(origin=origin, header=header, frame=body, numbers=numbers, describe=describe)
    if len(top) > 1:
        title = quoted(" ".join(top[0]))
        sheet = sheet.noting(f"set aside the text above the header, which begins {title}.")
    if not len(sheet):
        return sheet
    first, *others = (pl.col(name).str.strip_chars() for name in body.columns)
    comment = pl.all_horizontal(first.str.contains(_COMMENT), *(cell == "" for cell in others))
    sheet = sheet.set_aside(_matching(sheet, comment), "a comment")
    if filled(header) > 1:
        same = (cell == name for cell, name in zip((first, *others), header, strict=True))
        repeats = _matching(sheet, pl.all_horizontal(same))
        _refuse_data_as_header(sheet, repeats)
        sheet = sheet.set_aside(repeats, "the header again")
    return sheet


def _matching(sheet: Sheet, test: pl.Expr) -> Mask:
    return sheet.frame.select(test).to_series().to_numpy()


def _refuse_data_as_header(sheet: Sheet, repeats: Mask) -> None:
    """Without a header, a first trial such as `ACT,success` would be lost as one."""
    names = [name for name in sheet.header if name]
    if len({plain_name(name) for name in names} & KNOWN - {"success"}):
        return
    head = sheet.frame.head(ROWS_SEARCHED)
    recurs = any(
        name and name != "success" and name in head.to_series(column).to_list()
        for column, name in enumerate(sheet.header)
    )
    copies_only = repeats.any() and "success" not in names
    if (recurs and not copies_only) or all(number(name) is not None for name in names):
        raise InputError(
            f"{sheet.origin}: the first row, {quoted(', '.join(names))}, looks like data. "
            "Put a row of column names above it, such as policy, reset, success."
        )
