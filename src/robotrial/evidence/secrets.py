"""The secrets that this process knows of, and how they are kept out of what is published."""

import json
import pickletools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

from robotrial.protocol.keys import (
    SHORTEST_SOUGHT_KEY,
    Key,
    hide,
    keys_in,
    named_keys,
    occurrences,
    undeclared,
    variable_values,
)

LARGEST_SEARCHED = 1 << 20  # bytes of a file, and characters of a message
LARGEST_SETTINGS = 1 << 16  # bytes of a file whose keys every worker learns


def assigned(text: str, *, guess: bool = True) -> set[str]:
    """The keys that a source gives away by their names, so that they are known anywhere else."""
    found = undeclared(text, named_keys(text, guess=guess))
    values = _values(text, (key for _, key in found))
    return {value for value in values if len(value) >= SHORTEST_SOUGHT_KEY and not value.isalpha()}


def assigned_in(files: Iterable[Path]) -> set[str]:
    texts = ((path, searchable(path, LARGEST_SETTINGS)) for path in files)
    return {value for path, text in texts for value in assigned(text, guess=path.suffix == ".py")}


def without_known(text: str, known: Iterable[str] = ()) -> str:
    """A message with `<key>` for these values and for those of the secret variables."""
    return hide(text, occurrences(text, _spellings({*known, *variable_values(certain=False)})))


def without_secrets(text: str, known: Iterable[str] = ()) -> str:
    """The same, and for whatever the scanner finds."""
    text = without_known(text, known)[:LARGEST_SEARCHED]
    return hide(text, keys_in(text))


def source_without_secrets(text: str, known: Iterable[str] = ()) -> str:
    """Code or a protocol. A line that is declared to hold no key stays as it is."""
    found = keys_in(text, {*known, *variable_values(certain=True)})
    return hide(text, (key for _, key in undeclared(text, found)))


def holds_any(content: bytes, values: Iterable[str]) -> bool:
    """As text or in a NumPy array of text."""
    encodings = ("utf-8", "utf-32-le")
    return any(v.encode(e, "replace") in content for v in values for e in encodings)


def line_with_key(text: str, known: Iterable[str] = (), *, guess: bool = True) -> int | None:
    """The number of the first line that holds a key and does not declare it a false alarm."""
    found = keys_in(text, {*known, *variable_values(certain=True)}, guess=guess)
    return next((line for line, _ in undeclared(text, found)), None)


def object_holds_key(pickled: bytes, source: str) -> bool:
    """Of a stored object, which is read and not run. A comment in its `source` can declare a text
    to be no key."""
    text = "\n".join(f"{name}={value}" for name, value in pairwise(["", *_texts(pickled)]))
    in_source = keys_in(source)
    declared = set(in_source) - {key for _, key in undeclared(source, in_source)}
    found = keys_in(text, variable_values(certain=True))
    return bool(_values(text, found) - _values(source, declared))


def searchable(path: Path, largest: int = LARGEST_SEARCHED) -> str:
    """The text of a small file. Empty for anything else."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= largest:
            content = path.read_bytes()
            return "" if b"\0" in content else content.decode(errors="replace")
    return ""


def _values(text: str, keys: Iterable[Key]) -> set[str]:
    return {text[key.start : key.end].rstrip("=") for key in keys}


def _texts(pickled: bytes) -> Iterator[str]:
    with suppress(ValueError):  # Loading it will say what is wrong with it.
        for operation, value, _ in pickletools.genops(pickled):
            if "UNICODE" in operation.name and len(str(value)) <= LARGEST_SEARCHED:
                yield str(value)


def _spellings(values: Iterable[str]) -> set[str]:
    """As they are, and as an address, JSON, `repr` and a warning of one line quote them."""
    return {
        spelling
        for v in values
        for spelling in (
            *(v, quote(v, safe="", errors="replace"), " ".join(v.split())),
            *(json.dumps(v)[1:-1], repr(v)[1:-1]),
        )
    }
