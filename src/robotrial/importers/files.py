"""Step one: the formats that are read. A new one is a file in `formats` and a line here."""

from collections.abc import Callable
from importlib.metadata import entry_points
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
    """The table as it stands in the file. A file that is of no format is taken for CSV."""
    file = File(path, options)
    try:
        limits.FILE_BYTES.check(path.stat().st_size, str(path))
        try:
            sheet = next((found for read in FORMATS if (found := read(file)) is not None), None)
        except InputError:
            if (sheet := _read_installed(path)) is None:
                raise
        if sheet is None and (sheet := _read_installed(path)) is None:
            return delimited.read_text(file)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror or error}). "
            "Check its permissions, and that it is complete."
        ) from None
    return sheet


def _read_installed(path: Path) -> Sheet | None:
    """Another package's reader takes a path, and gives a frame, or None if it is not its format."""
    for point in sorted(entry_points(group="robotrial.formats"), key=lambda point: point.name):
        try:
            if (frame := point.load()(path)) is not None:
                sheet = frames.read_frame(str(path), frame)
                return sheet.noting(f'the installed format "{point.name}" reads it.')
        except Exception as error:
            raise InputError(
                f'{path}: the installed format "{point.name}" ({point.value}) failed with '
                f"{error!r}. Mend the file, or mend or uninstall that package."
            ) from error
    return None


def with_layout(sheet: Sheet, options: Options) -> Sheet:
    """The table as its tool means it, if a known tool wrote it."""
    return next((found for read in LAYOUTS if (found := read(sheet, options)) is not None), sheet)
