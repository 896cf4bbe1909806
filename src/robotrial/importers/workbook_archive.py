"""A look inside an xlsx archive, for what its reader does not guard against or show."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from robotrial.importers import limits

_ERROR_CELL = re.compile(rb"""(\st=["'])e(?=["'][^<>]{0,100}>)""")
_CELL_COLUMN = re.compile(rb"""\sr=["']([A-Z]{1,3})[0-9]+["'][^<>/]{0,100}>""")
_CELL_ROW = re.compile(rb"""\sr=["'][A-Z]{1,3}([0-9]{1,10})["'][^<>/]{0,100}>""")
_FORMULA_CELL = re.compile(
    rb"""<(\w{1,20}:|)c\s[^<>]{0,100}?\br=["']([A-Z]{1,3}[0-9]+)["'][^<>]{0,100}>\s*"""
    rb"""<\1f(?:\s[^<>/]{0,200})?>([^<]+)</\1f>\s*(?:<\1v\s*/>|<\1v\b[^<]*</\1v>)?"""
)
_BYTES_AT_ONCE = 1 << 22
_LONGEST_TAG = 200


def prepared(path: Path, *, formulas: bool = False) -> Path | bytes:
    """The workbook, once its size is known to be safe, with errors such as #DIV/0! made text.

    The reader would give a blank for them, and a blank means pending. `formulas` makes each
    formula text as well.
    """
    with zipfile.ZipFile(path) as archive:
        _check_size(archive, str(path))
        parts = archive.infolist()
        blocks = (block for part in parts for block in _blocks(archive, part))
        if not formulas and not any(map(_ERROR_CELL.search, blocks)):
            return path
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as changed:
            for part in {part.filename: part for part in parts}.values():
                content = _ERROR_CELL.sub(rb"\1str", archive.read(part))
                if formulas:
                    content = _FORMULA_CELL.sub(rb'<\1c r="\2" t="str"><\1v>=\3</\1v>', content)
                changed.writestr(part.filename, content)
        return copy.getvalue()


def _check_size(archive: zipfile.ZipFile, where: str) -> None:
    """The reader allocates each sheet's whole rectangle, so one far cell can exhaust memory."""
    parts = archive.infolist()
    limits.FILE_BYTES.check(sum(part.file_size for part in parts), f"{where}, unpacked")
    values = 0
    for part in parts:
        rows, columns = _extent(_blocks(archive, part))
        values += rows * columns
        limits.SHEET_VALUES.check(values, where)
        limits.COLUMNS.check(columns, where)


def _blocks(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    """They overlap, so that every tag is whole in one of them."""
    tail = b""
    with archive.open(part) as file:
        while block := file.read(_BYTES_AT_ONCE):
            yield tail + block
            tail = block[-_LONGEST_TAG:]


def _extent(blocks: Iterator[bytes]) -> tuple[int, int]:
    rows, letters = 0, {b""}
    for block in blocks:
        letters.update(_CELL_COLUMN.findall(block))
        rows = max(rows, max(map(int, _CELL_ROW.findall(block)), default=0))
    last = max(letters, key=lambda name: (len(name), name))
    return rows, sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(last)))
