"""Which reader a file needs."""

from pathlib import Path

from robotrial.errors import InputError, listing
from robotrial.importers import limits
from robotrial.importers.delimited import read_delimited
from robotrial.importers.frames import read_parquet
from robotrial.importers.lerobot import read_per_episode, read_per_task
from robotrial.importers.options import Options
from robotrial.importers.records import parse_json, read_json_lines, sheet_of_records
from robotrial.importers.sheet import Sheet
from robotrial.importers.sources import WORKBOOKS
from robotrial.importers.spelling import quoted
from robotrial.importers.text import whole_text
from robotrial.importers.vla_eval import read_vla_eval
from robotrial.importers.workbook import read_workbook

_DOCUMENTS = {"per_task": read_per_task, "per_episode": read_per_episode, "tasks": read_vla_eval}


def read_file(path: Path, options: Options) -> Sheet:
    try:
        limits.FILE_BYTES.check(path.stat().st_size, str(path))
        return _read(path, options)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror or error}). "
            "Check its permissions, and that it is complete."
        ) from None


def _read(path: Path, options: Options) -> Sheet:
    match path.suffix.lower():
        case suffix if suffix in WORKBOOKS:
            return read_workbook(path, options)
        case ".parquet" | ".pq":
            return read_parquet(path)
        case ".jsonl" | ".ndjson":
            return read_json_lines(path)
        case ".json":
            return _read_json(path)
        case ".xls" | ".xlsb" | ".ods" | ".numbers" | ".gz" | ".zip" | ".pkl" | ".npy" | ".npz":
            raise InputError(
                f"{path}: {path.suffix} files are not read. "
                "Unpack it, or save it as CSV, TSV, xlsx, Parquet or JSON Lines."
            )
        case _:
            return read_delimited(path, options)


def _read_json(path: Path) -> Sheet:
    limits.JSON_BYTES.check(path.stat().st_size, str(path))
    text = whole_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty. Check that the evaluation finished.")
    document = parse_json(text, path)
    if isinstance(document, list):
        return sheet_of_records(str(path), enumerate(document, start=1), "record {}".format)
    keys = list(document) if isinstance(document, dict) else []
    for key, read in _DOCUMENTS.items():
        if key in keys:
            return read(str(path), document)
    raise InputError(
        f'{path} has neither LeRobot\'s "per_episode" or "per_task" nor vla-eval\'s "tasks"; its '
        f"keys are {listing(map(quoted, keys))}. Give one of those, or a list of trial records."
    )
