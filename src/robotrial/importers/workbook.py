"""Excel workbooks."""

import zipfile
import zlib
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from robotrial.errors import InputError, listing, suggest
from robotrial.importers.header import ROWS_SEARCHED, find_header, known_names, table_below
from robotrial.importers.options import Options
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import label_key, quoted, tidy
from robotrial.importers.workbook_archive import prepared


def read_workbook(path: Path, options: Options) -> Sheet:
    try:
        book = fastexcel.read_excel(prepared(path, formulas=options.formulas))
        grids = {name: _grid(book, name) for name in _wanted(path, book.sheet_names, options)}
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
    ) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({quoted(str(error))}). "
            "Save it again as .xlsx without a password, or as CSV."
        ) from None
    name = _sheet_with_trials(path, grids, options)
    grid, numbers = grids[name].drop("number"), grids[name]["number"].to_numpy().astype(np.int64)
    first = grid.head(ROWS_SEARCHED).rows()
    below = find_header(first, options) + 1
    others = [quoted(other) for other in book.sheet_names if other != name]
    origin = f"{path}, sheet {quoted(name)}" if others else str(path)
    sheet = table_below(origin, first[:below], grid.slice(below), numbers[below:])
    return sheet.noting(f"other sheets are not used: {listing(others)}.") if others else sheet


def _wanted(path: Path, names: list[str], options: Options) -> list[str]:
    if options.sheet is None:
        return names
    found = [name for name in names if label_key(tidy(name)) == label_key(tidy(options.sheet))]
    if not found:
        raise InputError(
            f"{path} has no sheet {quoted(options.sheet)}. {suggest(options.sheet, names)}"
        )
    return [options.sheet] if options.sheet in found else found


def _grid(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """The rows that are not empty, as text, with their `number`."""
    # Without skip_rows, empty rows at the top would be dropped and shift every row's number.
    cells = pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string"))
    if cells.is_empty():
        return cells
    text = cells.select(pl.all().cast(pl.String).fill_null(""))
    has_text = pl.any_horizontal(pl.exclude("number").str.strip_chars() != "")
    return text.with_row_index("number", offset=1).filter(has_text)


def _sheet_with_trials(path: Path, grids: dict[str, pl.DataFrame], options: Options) -> str:
    used = {name: grid for name, grid in grids.items() if not grid.is_empty()}
    if not used:
        raise InputError(f"{path} is empty. It needs a row of column names, then the trials.")
    tables = [name for name, grid in used.items() if _has_table(grid, options)] or list(used)
    if len(tables) > 1:
        raise InputError(
            f"{path}: the trials could be in any of the sheets {listing(map(quoted, tables))}. "
            "Choose one with --sheet NAME, or join them in one sheet."
        )
    return tables[0]


def _has_table(grid: pl.DataFrame, options: Options) -> bool:
    first = grid.drop("number").head(ROWS_SEARCHED).rows()
    return len(first) > 1 and known_names(first[find_header(first, options)], options) > 0
