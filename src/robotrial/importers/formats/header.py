"""Finding the table in rows of text, as CSV files, workbooks and Markdown pages hold them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat, zip_longest
from statistics import median_high

import numpy as np
import polars as pl

from robotrial.errors import InputError, counted, listing, suggest
from robotrial.importers import limits
from robotrial.importers import vocabulary as words
from robotrial.importers.formats.file import File
from robotrial.importers.options import AmbiguousColumnError, Choice, Options
from robotrial.importers.sheet import Mask, Sheet
from robotrial.importers.spelling import label_key, name_key, number, quoted, tidy

ROWS_SEARCHED = 100
ROWS_AT_ONCE = 5_000
_LETTER = re.compile(r"[^\W\d]")
_COMMENT = r"^\s*(# |//|```)"
_OUTCOMES = words.OUTCOME + words.STATUS + words.SUCCESSES

Row = Sequence[str]


def _names(row: Row) -> set[str]:
    return {tidy(cell) for cell in row if _LETTER.search(cell)}


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def known_names(row: Row, options: Options) -> int:
    """How many different cells of the row are column names that `score` would use."""
    wanted = {name_key(name) for name in options.columns}
    return sum(
        words.plain_name(name) in words.KNOWN
        or not wanted.isdisjoint((name_key(name), words.plain_name(name)))
        or (words.names_success(name) and (" " not in name or name.endswith("__MIN")))
        for name in _names(row)
    )


def find_header(rows: Sequence[Row], options: Options) -> int:
    """Which of the first rows, none of them empty, names the columns."""
    usual = median_high(map(_filled, rows))
    full = [index for index, row in enumerate(rows) if _filled(row) >= usual]
    # Below a full row that names an outcome come trials, whatever their words resemble.
    naming = (i for i in full if any(words.plain_name(n) in _OUTCOMES for n in _names(rows[i])))
    known = [known_names(row, options) for row in rows[: next(naming, len(rows)) + 1]]
    # One known name proves little: "success" is an outcome too, and a title may hold it.
    if max(known) > 1:
        return known.index(max(known))
    return next((i for i in range(full[0]) if known[i] and _filled(rows[i]) > 1), full[0])


def grid_of(rows: Iterable[tuple[int, Row]], origin: str) -> pl.DataFrame:
    """Numbered rows as a grid: their `number`, and their cells, null past a row's end."""
    remaining, frames = iter(rows), [pl.DataFrame(schema={"number": pl.Int64})]
    height = width = 0
    while batch := list(islice(remaining, ROWS_AT_ONCE)):
        numbers, cells = zip(*batch, strict=True)
        height, width = height + len(batch), max(width, *map(len, cells))
        limits.check_shape(height, width, origin)
        columns = (pl.Series(str(i), c, pl.String) for i, c in enumerate(zip_longest(*cells)))
        frames.append(pl.DataFrame([pl.Series("number", numbers), *columns]))
    return pl.concat(frames, how="diagonal")


def table_in(
    file: File, grids: Mapping[str, pl.DataFrame], noun: str = "table", row: str = "row"
) -> Sheet:
    """The trials in a file's one grid, named "", or in one of several. None has empty rows."""
    tops = {
        name: [[c for c in cells[1:] if c is not None] for cells in grid.head(ROWS_SEARCHED).rows()]
        for name, grid in grids.items()
    }
    name = "" if "" in tops else _choose_table(file, tops, noun)
    if not tops[name]:
        raise InputError(f"{file.path} is empty. It needs a row of column names, then the trials.")
    top = tops[name][: find_header(tops[name], file.options) + 1]
    body, others = grids[name].slice(len(top)), [other for other in grids if other != name]
    sheet = Sheet(
        origin=f"{file.path}, {noun} {quoted(name)}" if others else file.origin,
        header=tuple(map(tidy, top[-1])),
        frame=body.drop("number").fill_null(""),
        numbers=body["number"].to_numpy(),
        describe=f"{row} {{}}".format,
    )
    width = len(sheet.header)
    for column in range(width, sheet.frame.width):
        sheet.fault(
            ~sheet.blank(column),
            f"a value lies beyond the header's {width} columns. Put a value that holds the "
            "separator, such as a decimal comma, in quotes, or name the column.",
        )
    sheet = _without_headings(replace(sheet, frame=sheet.frame[:, :width]), top)
    if unused := [quoted(other) for other in others if other not in file.options.expected_sheets]:
        return sheet.noting(f"other {noun}s are not used: {', '.join(unused)}.")
    return sheet


def _choose_table(file: File, tops: Mapping[str, Sequence[Row]], noun: str) -> str:
    """The name of the table to read, given the first rows of each."""
    if (wanted := file.options.sheet) is not None:
        found = [name for name in tops if label_key(tidy(name)) == label_key(tidy(wanted))]
        if not found:
            raise InputError(f"{file.path} has no {noun} {quoted(wanted)}. {suggest(wanted, tops)}")
        return wanted if wanted in found else found[0]
    used = {name: rows for name, rows in tops.items() if rows} or dict(tops)

    def has_results(rows: Sequence[Row]) -> bool:
        header = rows[find_header(rows, file.options)] if len(rows) > 1 else ()
        return known_names(header, file.options) > 0 or any(map(words.names_success, header))

    names = [name for name, rows in used.items() if has_results(rows)] or list(used)
    if len(names) > 1:
        raise AmbiguousColumnError(
            f"{file.path}: the trials could be in any of the {noun}s "
            f"{listing(map(quoted, names))}. Choose one with --sheet NAME, or join them.",
            tuple(Choice(f"For {quoted(name)}", "sheet", (name,)) for name in names),
        )
    return names[0]


def _without_headings(sheet: Sheet, top: Sequence[Row]) -> Sheet:
    """The sheet less its comments and repeated headings. `top` ends in its header."""
    if len(top) > 1:
        above, title = counted(len(top) - 1, "row"), quoted(" ".join(top[0]))
        sheet = sheet.noting(f"set aside {above} above the header, from {title}.")
    if not len(sheet):
        return sheet
    first, *others = _cells(sheet)
    comments = _matching(sheet, first.str.contains(_COMMENT), *(cell == "" for cell in others))
    sheet = sheet.set_aside(comments, "a comment")
    repeats = _repeats(sheet, [name.strip().lower() for name in top[-1]])
    if repeats.any() and len(top) > 1 and not re.match(_COMMENT, top[-2][0]):
        repeats = repeats | _same_titles(sheet, top[-2], repeats)
    return sheet.set_aside(repeats, "the header again")


def _cells(sheet: Sheet) -> list[pl.Expr]:
    return [pl.col(name).str.strip_chars() for name in sheet.frame.columns]


def _matching(sheet: Sheet, *tests: pl.Expr) -> Mask:
    return sheet.frame.select(pl.all_horizontal(*tests)).to_series().to_numpy(writable=True)


def _repeats(sheet: Sheet, names: Row) -> Mask:
    """The rows that repeat the header. Any other header is refused, for it would pass for a trial:
    the name `success` is an outcome too."""
    cells = [cell.str.to_lowercase() for cell in _cells(sheet)]
    pairs = list(zip(cells, names, strict=True))
    as_outcome = [cell == name for cell, name in pairs if name and name in words.OUTCOME_WORDS]
    suspect = _matching(sheet, pl.any_horizontal(cells[0].is_in(["", *names]), *as_outcome))
    rows, repeats = sheet.keep(suspect), suspect.copy()
    repeats[suspect] = same = _matching(rows, *(cell == name for cell, name in pairs))
    _refuse_data_as_header(sheet, repeats)
    # Some name is no outcome, or the outcome is a word among digits.
    labels = [name for name in names if name not in words.OUTCOME_WORDS]
    telling = [cell.is_in(labels) for cell in cells]
    shared = pl.sum_horizontal(cell.is_in([*filter(None, names)]) for cell in cells) > 1
    digits = [c for c in sheet.plainly_named(["success"]) if {"0", "1"} <= {*sheet.values(c)}]
    heading = _matching(
        rows,
        pl.any_horizontal(
            shared & pl.any_horizontal(telling), *(cells[c] == "success" for c in digits)
        ),
        *(~cell.str.contains("^[0-9]") | cell.is_in(names) for cell in cells),
    )
    rows.fault(
        heading & ~same,
        "these column names differ from the header's. Put each table in a file of its own. If "
        "this is a trial, rename the column whose name it repeats.",
    )
    levels = [cell == name for cell, name in pairs if name in labels]
    if same.any() and (_matching(sheet, pl.any_horizontal(False, *levels)) & ~repeats).any():
        sheet.fault(repeats, "this could be the header again, or a trial. Rename the columns.")
    return repeats


def _same_titles(sheet: Sheet, title: Row, repeats: Mask) -> Mask:
    """The rows that repeat the title. Tables under others, such as ACT and DP, would be pooled."""
    pairs = list(zip(_cells(sheet), chain(map(str.strip, title), repeat("")), strict=False))
    above = np.append(repeats[1:], False) & ~repeats
    shaped = above & _matching(sheet, *((cell != "") == bool(text) for cell, text in pairs))
    same: Mask = above & _matching(sheet, *(cell == text for cell, text in pairs))
    sheet.fault(
        shaped & ~same,
        lambda row: (
            f"{quoted(' '.join(sheet.frame.row(row)))} is the title of another table. Make one "
            "table with one header, and a column for what the titles say."
        ),
    )
    return same


def _refuse_data_as_header(sheet: Sheet, repeats: Mask) -> None:
    """Without a header, a first trial such as `ACT,success` would be lost as one."""
    if set(sheet.plain_names) & words.KNOWN - {"success"}:
        return
    head = sheet.keep(np.arange(len(sheet)) < ROWS_SEARCHED)
    names = {c: label_key(name) for c, name in enumerate(sheet.header) if name}
    others = {c: name for c, name in names.items() if name != "success"}
    worded = any({"failure", "fail", "failed"} & {*head.values(c)} for c in names.keys() - others)
    recurs = any(name in head.keep(~repeats[: len(head)]).values(c) for c, name in others.items())
    numeric = all(number(name) is not None for name in others.values()) and (others or worded)
    if recurs or numeric or (repeats.any() and (worded or len(names) == 1)):
        raise InputError(
            f"{sheet.origin}: the first row, {quoted(', '.join(sheet.header))}, looks like "
            "data. Begin with a row of column names, such as policy, reset, outcome."
        )
