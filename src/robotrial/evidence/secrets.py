"""The secrets that this process knows of, and how they are kept out of what is published."""

import json
import os
import pickletools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from robotrial.protocol.keys import (
    LONGEST_RANDOM_KEY,
    SHORTEST_SOUGHT_KEY,
    Key,
    hide,
    is_secret_pair,
    keys_in,
    named_keys,
    occurrences,
    undeclared,
    variable_values,
)

if TYPE_CHECKING:
    from robotrial.evidence.lock import Frozen

LARGEST_SEARCHED = 1 << 20  # bytes of a file, and characters of a message
LARGEST_SETTINGS = 1 << 16  # bytes of a file whose keys every worker learns

_DATA = re.compile(r"[\d.,:e+-]+|[\[{].*[\]}]|\w+://.*")  # numbers, JSON or an address


def assigned(text: str, *, guess: bool = True) -> set[str]:
    """The keys that a source gives away by their names, so that they are known anywhere else."""
    found = undeclared(text, named_keys(text, guess=guess, code=guess))
    return set(filter(_is_sought, _values(text, (key for _, key in found))))


def assigned_in(files: Iterable[Path]) -> set[str]:
    """Also the key that is all of a file such as api_key.txt."""
    found = set()
    for path in files:
        found |= assigned(searchable(path, LARGEST_SETTINGS), guess=path.suffix == ".py")
        found.update([only_word(path)] if is_key_file(path) else ())
    return found


def only_word(path: Path) -> str:
    """The content of a file that holds one word which could be a key, and is no data and no file's
    name. Empty for any other file."""
    word = "" if path.suffix == ".py" else searchable(path, LONGEST_RANDOM_KEY).strip()
    is_word = len(word.split()) == 1 and _is_sought(word) and not _DATA.fullmatch(word)
    return word if is_word and not os.path.exists(path.parent / word) else ""  # noqa: PTH110 (never raises)


def is_key_file(path: Path) -> bool:
    """Whether it holds one word, under a name such as api_key.txt, .token or wandb.key."""
    word = only_word(path)
    return any(is_secret_pair(part, word) for part in path.name.upper().split("."))


def stored_keys(stages: Iterable["Frozen"]) -> set[str]:
    """Those in a study's locks of format 1, which nothing searched when they were written."""
    locks = [stage.lock for stage in stages if stage.lock.format == 1]
    values = set()
    for text in {text for lock in locks for text in (lock.protocol, *lock.source_text.values())}:
        values |= _values(text, (key for _, key in undeclared(text, keys_in(text, code=True))))
    return values


def hider(stages: Sequence["Frozen"]) -> Callable[[str], str]:
    """What makes a text of this study's lock or ledger safe to repeat. Since format 2, all are."""
    if stages[0].lock.format > 1:
        return lambda text: text
    known = set(filter(_is_sought, stored_keys(stages)))
    return cache(lambda text: source_without_secrets(text, _spellings(known)))


def without_known(text: str, known: Iterable[str] = ()) -> str:
    """A message with `<key>` for these values and for those of the secret variables."""
    return hide(text, occurrences(text, _spellings({*known, *variable_values(certain=False)})))


def without_secrets(text: str, known: Iterable[str] = ()) -> str:
    """The same, and for whatever the scanner finds."""
    text = without_known(text, known)[:LARGEST_SEARCHED]
    return hide(text, keys_in(text))


def source_without_secrets(text: str, known: Iterable[str] = ()) -> str:
    """Code or a protocol. A line that is declared to hold no key stays as it is."""
    found = keys_in(text, {*known, *variable_values(certain=True)}, code=True)
    return hide(text, (key for _, key in undeclared(text, found)))


def holds_any(content: bytes, values: Iterable[str]) -> bool:
    """As text or in a NumPy array of text."""
    encodings = ("utf-8", "utf-32-le")
    return any(v.encode(e, "replace") in content for v in values for e in encodings)


def line_with_key(text: str, known: Iterable[str] = (), *, guess: bool = True) -> int | None:
    """The number of the first line that holds a key and does not declare it a false alarm.
    `guess` is for code and protocols, and not for data."""
    found = keys_in(text, {*known, *variable_values(certain=True)}, guess=guess, code=guess)
    return next((line for line, _ in undeclared(text, found)), None)


def object_holds_key(pickled: bytes, source: str) -> bool:
    """Of a stored object, which is read and not run. A comment in its `source` can declare a text
    to be no key."""
    text = "\n".join(f"{name}={value}" for name, value in pairwise(["", *_texts(pickled)]))
    in_source = keys_in(source, code=True)
    declared = set(in_source) - {key for _, key in undeclared(source, in_source)}
    found = keys_in(text, variable_values(certain=True))
    return bool(_values(text, found) - _values(source, declared))


def searchable(path: Path, largest: int = LARGEST_SEARCHED) -> str:
    """The text of a small file. Empty for anything else."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= largest:
            content = path.read_bytes()
            return "" if b"\0" in content else content.decode("utf-8-sig", "replace")
    return ""


def _values(text: str, keys: Iterable[Key]) -> set[str]:
    return {(key.value or text[key.start : key.end]).rstrip("=") for key in keys}


def _is_sought(value: str) -> bool:
    """Whether it would not stand in another text by chance."""
    return len(value) >= SHORTEST_SOUGHT_KEY and not value.isalpha()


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
