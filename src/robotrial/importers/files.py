"""Step one: the formats that are read. A new one is a file in `formats` and a line here."""

from collections.abc import Callable
from pathlib import Path

from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers.formats import (
    delimited,
    export,
    frames,
    lerobot,
    lerobot_dataset,
    markdown,
    monitor,
    records,
    vla_eval,
    wandb,
    workbook,
)
from robotrial.importers.formats.file import File
from robotrial.importers.options import Options
from robotrial.importers.sheet import Sheet

FORMATS: tuple[Callable[[File], Sheet | None], ...] = (
    lerobot_dataset.read,
    workbook.read,
    frames.read_parquet,
    lerobot.read,
    vla_eval.read,
    records.read,
    markdown.read,
    monitor.read,
    delimited.read,
)
"""Tried in turn. A reader gives None for a file that is not of its format."""

LAYOUTS: tuple[Callable[[Sheet, Options], Sheet | None], ...] = (
    export.read,
    wandb.read,
)
"""Tools whose tables are known by their column names, in whichever format they were saved."""


def read_file(path: Path, options: Options) -> Sheet:
    """The table as it stands in the file."""
    file = File(path, options)
    try:
        limits.FILE_BYTES.check(path.stat().st_size, str(path))
        sheet = next((found for read in FORMATS if (found := read(file)) is not None), None)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror or error}). "
            "Check its permissions, and that it is complete."
        ) from None
    if sheet is None:
        raise InputError(
            f"{path}: {path.suffix} files are not read. "
            "Unpack it, or save it as CSV, TSV, xlsx, Parquet or JSON Lines."
        )
    return sheet


def with_layout(sheet: Sheet, options: Options) -> Sheet:
    """The table as its tool means it, if a known tool wrote it."""
    return next((found for read in LAYOUTS if (found := read(sheet, options)) is not None), sheet)
