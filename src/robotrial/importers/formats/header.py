"""Finding the table in rows of text, as CSV files, workbooks and Markdown pages hold them."""

import re
from collections.abc import Callable, Mapping, Sequence
from statistics import median_high

import numpy as np
import polars as pl

from robotrial.errors import InputError, counted, listing, suggest
from robotrial.importers import vocabulary as words
from robotrial.importers.formats.file import File
from robotrial.importers.options import AmbiguousColumnError, Choice, Options
from robotrial.importers.sheet import Indices, Mask, Sheet
from robotrial.importers.spelling import label_key, name_key, number, quoted, tidy

ROWS_SEARCHED = 100
LONGEST_NAME = 200
_LETTER = re.compile(r"[^\W\d]")
_COMMENT = r"^\s*(# |//|```)"
_OUTCOMES = words.OUTCOME + words.STATUS + words.SUCCESSES

Row = Sequence[str]


def _names(row: Row) -> set[str]:
    return {tidy(cell) for cell in row if len(cell) <= LONGEST_NAME and _LETTER.search(cell)}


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


def choose_table(file: File, tops: Mapping[str, Sequence[Row]], noun: str) -> str:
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
        above, title = counted(len(top) - 1, "row"), quoted(" ".join(top[0]))
        sheet = sheet.noting(f"set aside {above} above the header, from {title}.")
    if not len(sheet):
        return sheet
    first, *others = _cells(sheet)
    comments = _matching(sheet, first.str.contains(_COMMENT), *(cell == "" for cell in others))
    sheet = sheet.set_aside(comments, "a comment")
    repeats, other_headers = _headers_below(sheet, [name.strip() for name in top[-1]])
    _refuse_data_as_header(sheet, repeats)
    sheet.fault(
        other_headers,
        "these column names differ from the header's. Give all rows the same columns in the same "
        "order, or put each table in a file of its own.",
    )
    if len(top) > 1 and repeats.any():
        repeats = repeats | _same_titles(sheet, top[-2], repeats)
    return sheet.set_aside(repeats, "the header again")


def _cells(sheet: Sheet) -> list[pl.Expr]:
    return [pl.col(name).str.strip_chars() for name in sheet.frame.columns]


def _matching(sheet: Sheet, *tests: pl.Expr) -> Mask:
    return sheet.frame.select(pl.all_horizontal(*tests)).to_series().to_numpy()


def _headers_below(sheet: Sheet, header: Row) -> tuple[Mask, Mask]:
    """The rows that repeat the header, and those that share only some names with it or their order.

    Either would pass for a trial, as the name `success` is an outcome too.
    """
    names = [name.lower() for name in header]
    cells = [cell.str.to_lowercase() for cell in _cells(sheet)]
    pairs = list(zip(cells, names, strict=True))
    as_outcome = (cell == name for cell, name in pairs if name and name in words.OUTCOME_WORDS)
    alike = _matching(sheet, pl.any_horizontal(cells[0].is_in(["", *names]), *as_outcome)).copy()
    same, rows = alike.copy(), sheet.keep(alike)
    same[alike] = _matching(
        rows, *(c == name for c, name in zip(_cells(sheet), header, strict=True))
    )
    alike[alike.copy()] = _matching(
        rows,
        pl.sum_horizontal(cell.is_in(list(filter(None, names))) for cell in cells) > 1,
        *(~cell.str.contains("^[0-9]") | cell.is_in(names) for cell in cells),
    )
    if alike.any():
        # A name that trials hold too is a level, as in a column `agent` of agent and human.
        telling, trials = set(names) - set(words.OUTCOME_WORDS), sheet.frame.filter(~alike)
        only_here = (c.is_in([*telling - {*trials.select(c.unique()).to_series()}]) for c in cells)
        alike &= _matching(sheet, pl.any_horizontal(only_here))
        same |= alike & _matching(sheet, *(cell == name for cell, name in pairs))
    return same, alike & ~same


def _same_titles(sheet: Sheet, title: Row, repeats: Mask) -> Mask:
    """The rows that repeat the title. Tables under others, such as ACT and DP, would be pooled."""
    cells = _cells(sheet)
    texts = [text.strip() for text in (*title, *[""] * len(cells))][: len(cells)]
    pairs = list(zip(cells, texts, strict=True))
    above = np.append(repeats[1:], False) & ~repeats
    shaped = _matching(sheet, *((cell != "") == bool(text) for cell, text in pairs))
    same: Mask = above & _matching(sheet, *(cell == text for cell, text in pairs))
    # The last trial of a table may fill the same cells as a title such as "Operator, Kim".
    numbered = _matching(sheet, cells[0].str.contains("^[0-9]+$")) & (not texts[0][:1].isdigit())
    like_trial = numbered | (_filled(texts) > 1 and (shaped & ~above & ~repeats).any())
    labelled = _matching(sheet, cells[0] == texts[0]) & bool(texts[0])
    sheet.fault(
        above & shaped & ~same & (labelled | ~like_trial),
        lambda row: (
            f"{quoted(' '.join(sheet.frame.row(row)))} is the title of another table. Make one "
            "table with a column for what the titles say, or put each in a file of its own."
        ),
    )
    return same


def _refuse_data_as_header(sheet: Sheet, repeats: Mask) -> None:
    """Without a header, a first trial such as `ACT,success` would be lost as one."""
    if set(sheet.plain_names) & words.KNOWN - {"success"}:
        return
    names = {column: name.casefold() for column, name in enumerate(sheet.header) if name}
    head = sheet.frame.filter(~repeats).head(ROWS_SEARCHED)
    below = {c: {tidy(cell).casefold() for cell in head.to_series(c)} for c in names}
    worded = {"success", "failure", "fail", "failed"}
    others = {c: name for c, name in names.items() if not (name == "success" and below[c] & worded)}
    recurs = any(name in below[column] for column, name in others.items())
    trial_again = repeats.any() and (len(names) == 1 or others != names)
    if recurs or trial_again or all(number(name) is not None for name in others.values()):
        raise InputError(
            f"{sheet.origin}: the first row, {quoted(', '.join(sheet.header))}, looks like "
            "data. Begin with a row of column names, such as policy, reset, outcome."
        )
