"""Reading a source that is a table. Counts alone never come here, and so never load Polars."""

from pathlib import Path

from robotrial.importers.files import read_file
from robotrial.importers.frames import read_frame, read_outcomes
from robotrial.importers.naming import Reading
from robotrial.importers.options import FILE_COLUMN, Options
from robotrial.importers.rows import read_rows
from robotrial.importers.sources import Frame, OutcomeList, Source
from robotrial.importers.spelling import name_key, quoted


def read_sheet(source: Source, content: Path | Frame | OutcomeList, options: Options) -> Reading:
    name = quoted(source.name or source.label)
    if isinstance(content, Path):
        sheet = read_file(content, options)
    elif isinstance(content, Frame):
        sheet = read_frame(f"Frame {name}", content.frame)
    else:
        sheet = read_outcomes(f"Outcomes of {name}", content.outcomes)
    by_file = FILE_COLUMN in map(name_key, options.keys) and sheet.lookup(FILE_COLUMN) is None
    if by_file and len(sheet):
        sheet = sheet.with_constant(FILE_COLUMN, source.label)
    parts, notes = read_rows(sheet, options)
    if isinstance(content, Path):
        notes = [note.replace(str(content), source.short_path, 1) for note in notes]
    elif isinstance(content, OutcomeList):
        notes = [note for note in notes if not note.startswith(f"{sheet.origin}: read ")]
    return Reading(source, parts, notes, by_file, sheet.one_checkpoint, sheet.benchmark_seed)
