"""The lines of a text file."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from robotrial.errors import InputError
from robotrial.importers import limits


def lines(path: Path) -> Iterator[str]:
    """Each line with its line end."""
    try:
        with path.open(encoding=_encoding(path), newline="") as file:
            while line := file.readline(limits.LINE.most + 1):
                if len(line) > limits.LINE.most:
                    limits.LINE.check(len(line), str(path))
                yield line
    except UnicodeDecodeError:
        raise _not_utf8(path) from None


def whole_text(path: Path) -> str:
    try:
        return path.read_text(encoding=_encoding(path))
    except UnicodeDecodeError:
        raise _not_utf8(path) from None


def _encoding(path: Path) -> str:
    """Excel's "Unicode Text" and a redirection in Windows PowerShell are UTF-16, and say so."""
    with path.open("rb") as file:
        marked = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return "utf-16" if marked else "utf-8-sig"


def _not_utf8(path: Path) -> InputError:
    return InputError(
        f'{path} is not UTF-8 text. Save it again as UTF-8 (in Excel: "CSV UTF-8"). '
        "A workbook or Parquet file needs its own extension, .xlsx or .parquet."
    )
