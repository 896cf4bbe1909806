"""Step one: the formats that are read. They are found by entry point, the bundled ones too."""

from collections.abc import Callable
from importlib.metadata import EntryPoint
from itertools import filterfalse
from pathlib import Path

from robotrial.errors import InputError
from robotrial.extensions import installed, load
from robotrial.importers import limits
from robotrial.importers.formats import delimited, export, frames, wandb
from robotrial.importers.formats.file import File, Format
from robotrial.importers.options import Options
from robotrial.importers.sheet import Sheet

FORMATS = "robotrial.formats"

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
            sheet = _read_bundled(file)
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


def _is_bundled(point: EntryPoint) -> bool:
    return point.module.startswith("robotrial.")


def _read_bundled(file: File) -> Sheet | None:
    """These come first, so that no other package is imported for a file that they read."""
    names = (name for name, point in installed(FORMATS).items() if _is_bundled(point))
    formats: list[Format] = [load(FORMATS, name) for name in names]
    sheets = (own.read(file) for own in sorted(formats, key=lambda own: own.is_general))
    return next((sheet for sheet in sheets if sheet is not None), None)


def _read_installed(path: Path) -> Sheet | None:
    """Another package's reader takes a path, and gives a frame, or None if it is not its format."""
    for point in filterfalse(_is_bundled, installed(FORMATS).values()):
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
