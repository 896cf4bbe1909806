"""A file as the readers are handed it: its lines, or its JSON, which is parsed once for all."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers.options import Options
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import quoted

WHOLE_DOCUMENT = "."  # As the value of --records.


@dataclass(frozen=True)
class File:
    path: Path
    options: Options

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def origin(self) -> str:
        key = self.options.records if self.suffix == ".json" else None
        return f"{self.path}, {quoted(key)}" if key else str(self.path)

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                yield file
        except UnicodeDecodeError:
            raise InputError(
                f'{self.path} is not UTF-8 text. Save it again as UTF-8 (in Excel: "CSV UTF-8"). '
                "Other files are read only as .xlsx or .parquet: unpack it, or save it as CSV."
            ) from None

    def lines(self) -> Iterator[str]:
        """Each line with its line end."""
        with self._opened() as file:
            while line := file.readline(limits.LINE.most + 1):
                if len(line) > limits.LINE.most:
                    limits.LINE.check(len(line), str(self.path))
                yield line.removeprefix("\ufeff")  # Files that were joined keep their BOMs.

    @cached_property
    def document(self) -> Any:
        """All of a .json file; None for any other."""
        if self.suffix != ".json":
            return None
        limits.JSON_BYTES.check(self.path.stat().st_size, str(self.path))
        with self._opened() as file:
            text = file.read()
        if not text.strip():
            raise InputError(f"{self.path} is empty. Check that the evaluation finished.")
        return self.parse(text)

    @cached_property
    def json(self) -> Any:
        """The part of the document that --records names, or all of it."""
        key = self.options.records
        if self.document is None or key in (None, WHOLE_DOCUMENT):
            return self.document
        parts = dict(nested(self.document))
        if key not in parts:
            raise InputError(
                f"{self.path} has no list or object under {quoted(key or '')}. Leave out "
                "--records to see the keys that hold records."
            )
        return parts[key]

    def parse(self, text: str, first_line: int = 1) -> Any:
        try:
            return _DECODER.decode(text)
        except json.JSONDecodeError as error:
            mend = "Mend the JSON there, or write the file again."
            if error.msg == "Extra data" and self.suffix == ".json":
                mend = "If it holds one record a line, give it the extension .jsonl."
            elif text == "[" and self.suffix != ".json":
                mend = "If it holds one list of records, give it the extension .json."
            raise InputError(
                f"{self.path}, line {first_line + error.lineno - 1}, column {error.colno}: this is "
                f"not JSON ({error.msg}: {quoted(text[error.pos : error.pos + 20])}). {mend}"
            ) from None
        except RecursionError:
            limits.NESTING.check(limits.NESTING.most + 1, str(self.path))
        except ValueError as error:
            raise InputError(f"{self.path}, from line {first_line}: {error}") from None


@dataclass(frozen=True)
class Format:
    """A bundled results format. Unlike another package's, its reader sees the flags of `score`,
    and knows each row's place in the file."""

    read: Callable[[File], Sheet | None]
    """Gives None for a file that is not of this format."""
    is_general: bool = False
    """True if it takes any file of its kind, so that the tools' own formats are tried first."""


def nested(value: object, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The lists and objects within an object, each with its dotted key."""
    if isinstance(value, dict) and depth < limits.NESTING.most:
        for key, part in value.items():
            if isinstance(part, dict | list):
                yield f"{prefix}{key}", part
                yield from nested(part, f"{prefix}{key}.", depth + 1)


def _unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"a record has the key {quoted(twice)} twice. Keep one.")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)
