"""Excel workbooks."""

import re
import zipfile
import zlib
from typing import IO, Any
from xml.etree import ElementTree

import polars as pl

from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers.formats.file import File, Format
from robotrial.importers.formats.header import table_in
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import quoted

SUFFIXES = (".xlsx", ".xlsm")
_REFERENCE = re.compile(r"([A-Z]{1,3})([0-9]{1,10})")
_DAMAGE = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, EOFError, KeyError, RuntimeError)

Cells = dict[int, dict[int, str]]
"""Texts by column, then by row, both counted from 0."""


def read(file: File) -> Sheet | None:
    if file.suffix not in SUFFIXES:
        return None
    import fastexcel

    try:
        unshown = _unshown(file)
        book = fastexcel.read_excel(file.path)
        grids = {name: _grid(book, name, cells) for name, cells in unshown.items()}
    except (fastexcel.FastExcelError, *_DAMAGE) as error:
        raise InputError(
            f"{file.path} cannot be read as a workbook ({quoted(str(error))}). "
            "Save it again as .xlsx without a password, or as CSV."
        ) from None
    return table_in(file, grids, "sheet")


def _grid(book: Any, name: str, unshown: Cells) -> pl.DataFrame:
    """The rows that are not empty, as text, with their `number`."""
    # Without skip_rows, empty rows at the top would be dropped and shift every row's number.
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    columns = [series.cast(pl.String).fill_null("") for series in pl.DataFrame(sheet)]
    for series, info in zip(columns, sheet.selected_columns, strict=True):
        texts = unshown.get(info.absolute_index, {})
        if rows := [row for row in texts if row < len(series)]:
            series.scatter(rows, [texts[row] for row in rows])
    has_text = pl.any_horizontal(False, pl.exclude("number").str.strip_chars() != "")
    return pl.DataFrame(columns).with_row_index("number", offset=1).filter(has_text)


def _unshown(file: File) -> dict[str, Cells]:
    """What fastexcel leaves out of each sheet: errors such as #DIV/0!, and formulas if asked for.

    It gives a blank for an error, and a blank means pending. It also allocates each sheet's whole
    rectangle, so that one far cell can exhaust memory: the size is checked here first.
    """
    with zipfile.ZipFile(file.path) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.FILE_BYTES.check(size, f"{file.path}, unpacked")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        found, values = {}, 0
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            target = targets[{k.rpartition("}")[2]: v for k, v in sheet.items()}["id"]]
            with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as part:
                found[sheet.attrib["name"]], rows, columns = _scan(part, file.options.formulas)
            values += rows * columns
            limits.SHEET_VALUES.check(values, file.origin)
            limits.COLUMNS.check(columns, file.origin)
    return found


def _scan(part: IO[bytes], formulas: bool) -> tuple[Cells, int, int]:
    """A sheet's errors and formulas, and the rows and columns that its values span."""
    cells: Cells = {}
    row, rows, columns = -1, 0, 0
    for _, element in ElementTree.iterparse(part):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row, column = row + 1, -1
        for cell in element:
            column += 1
            if place := _REFERENCE.fullmatch(cell.get("r", "")):
                digits = enumerate(reversed(place[1]))
                row, column = int(place[2]) - 1, sum((ord(c) - 64) * 26**i for i, c in digits) - 1
            if len(cell):
                rows, columns = max(rows, row + 1), max(columns, column + 1)
            # LibreOffice saves a typed TRUE as the formula TRUE(), of type "b".
            if formulas and cell.get("t") != "b" and (formula := cell.findtext("{*}f")):
                cells.setdefault(column, {})[row] = f"={formula}"
            elif cell.get("t") == "e":
                cells.setdefault(column, {})[row] = cell.findtext("{*}v") or "#N/A"
        element.clear()
    return cells, rows, columns


FORMAT = Format(read)
