"""JSON Lines, and JSON that holds records: in a list, or in an object that names each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from robotrial.errors import InputError, listing
from robotrial.importers import limits
from robotrial.importers.formats.file import WHOLE_DOCUMENT, File, Format, nested
from robotrial.importers.formats.frames import as_text
from robotrial.importers.options import AmbiguousColumnError, Choice
from robotrial.importers.sheet import NO_SINGLE_VALUE, Sheet, sheet_of
from robotrial.importers.spelling import quoted
from robotrial.importers.vocabulary import names_success

RECORDS_AT_ONCE = 5_000
MOST_KEYS_OFFERED = 8
_TOOLS = ("per_task", "per_episode")  # An object with such a key is a whole document of LeRobot's.


def read(file: File) -> Sheet | None:
    if file.suffix in (".jsonl", ".ndjson"):
        return sheet_of_records(file.origin, _parsed_lines(file), "line {}".format)
    if file.suffix != ".json":
        return None
    found, key = file.json, file.options.records
    if isinstance(found, list):
        flags = key and _are(found, bool)
        records = [{"outcome": flag} for flag in found] if flags else found
    elif key and _are(found.values() if isinstance(found, dict) else (), dict):
        records = [{"key": name, **record} for name, record in found.items()]
    else:
        records = [_only_record(file)]
    sheet = sheet_of_records(file.origin, enumerate(records, start=1), "record {}".format)
    if key not in (None, WHOLE_DOCUMENT):
        others = [name for name in file.document if not f"{key}.".startswith(f"{name}.")]
        if others:
            return sheet.noting(f"keys outside --records are not used: {listing(others)}.")
    return sheet


def _are(items: Iterable[object], kind: type) -> bool:
    return set(map(type, items)) == {kind}


def _only_record(file: File) -> dict[str, Any]:
    """An object that is one count or rate. Any other needs --records."""
    found, chosen = file.json, file.options.records
    keys = list(found) if isinstance(found, dict) else []
    offered = list(islice(_record_keys(file.document), MOST_KEYS_OFFERED))
    if (chosen or not offered) and any(map(names_success, keys)):
        return dict(found)
    problem = f"{file.origin} is no list of records: its keys are {listing(map(quoted, keys))}."
    if chosen or not offered:
        raise InputError(f"{problem} Give one record a trial, and name them with --records KEY.")
    choices = tuple(
        Choice(f"If the results are under {quoted(k)}", "records", (k,)) for k in offered
    )
    raise AmbiguousColumnError(f"{problem} Name the results with --records KEY.", choices)


def _record_keys(document: object) -> Iterator[str]:
    for key, part in nested(document):
        if isinstance(part, list):
            if key.rpartition(".")[2] not in _TOOLS and (_are(part, dict) or _are(part, bool)):
                yield key
        elif any(tool in part for tool in _TOOLS) or _names_records(part):
            yield key
    if isinstance(document, dict) and _names_records(document):
        yield WHOLE_DOCUMENT


def _names_records(part: dict[str, Any]) -> bool:
    """Whether it is like {"lift": {"success": 41, "total": 50}, "stack": {...}}."""
    return _are(part.values(), dict) and all(
        any(names_success(key) and not isinstance(value, dict) for key, value in record.items())
        for record in part.values()
    )


def _parsed_lines(file: File) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(file.lines(), start=1):
        limits.ROWS.check(number, file.path.name)
        if line.strip():
            yield number, file.parse(line.rstrip(), number)


def sheet_of_records(
    origin: str, records: Iterable[tuple[int, object]], describe: Callable[[int], str]
) -> Sheet:
    """Numbered records as a table. A nested key becomes a column such as `metrics.success`."""
    remaining, frames = iter(records), [pl.DataFrame()]
    numbers: list[int] = []
    names: dict[str, type[pl.String]] = {}
    while batch := list(islice(remaining, RECORDS_AT_ONCE)):
        rows = [_flat(record, f"{origin}, {describe(number)}") for number, record in batch]
        numbers.extend(number for number, _ in batch)
        names.update((name, pl.String) for row in rows for name in row)
        limits.check_shape(len(numbers), len(names), origin)
        frames.append(pl.DataFrame(rows, schema=names))
    sheet = sheet_of(origin, pl.concat(frames, how="diagonal").to_dict().items())
    return replace(sheet, numbers=np.array(numbers), describe=describe)


def sheet_of_episodes(origin: str, episodes: list[tuple[str, dict[str, Any]]], flag: str) -> Sheet:
    """One checkpoint's episodes, each with its path in the document, by which messages name it."""
    if not episodes:
        raise InputError(f"{origin} holds no episodes. Check that the evaluation finished.")
    paths = [path for path, _ in episodes]
    sheet = sheet_of_records(origin, enumerate(record for _, record in episodes), paths.__getitem__)
    return replace(sheet, outcome=sheet.header.index(flag), one_checkpoint=True)


def _flat(record: object, where: str, prefix: str = "", depth: int = 0) -> dict[str, str]:
    if not isinstance(record, dict) or not (record or depth):
        raise InputError(
            f"{where}: {quoted(as_text(record))} is not a record. "
            'Write each trial like {"policy": "act", "reset": 3, "success": true}.'
        )
    limits.NESTING.check(depth, where)
    flat: dict[str, str] = {}
    for key, value in record.items():
        name = prefix + (key if key.isascii() else as_text(key))
        if isinstance(value, dict):
            flat.update(_flat(value, where, f"{name}.", depth + 1))
        else:
            flat[name] = (
                NO_SINGLE_VALUE * bool(value) if isinstance(value, list) else as_text(value)
            )
    return flat


FORMAT = Format(read, is_general=True)
