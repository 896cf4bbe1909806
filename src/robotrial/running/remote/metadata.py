"""What a server says about itself, as canonical JSON, and how that has changed."""

import json
import math
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import numpy as np

from robotrial.evidence.hashing import digest
from robotrial.protocol.keys import SHORTEST_SOUGHT_KEY, is_secret_pair, keys_in, variable_values
from robotrial.running.remote.settings import hidden

NOT_COMPARED = "<not compared>"
LONGEST_VALUE = 2000  # characters of one value; a longer one is kept as its hash
MOST_LISTED = 8

_ABSENT = object()


def plain(value: Any, key: str | None, ignores: Collection[str], name: str = "") -> Any:
    """The value as JSON holds it, without the key and without what is ignored. A text that may
    hold another secret is kept as its hash, so that a change still shows."""
    if name and any(fnmatchcase(name, pattern) for pattern in ignores):
        return NOT_COMPARED
    if isinstance(value, dict):
        named = {hidden(str(k), key): v for k, v in value.items()}
        return {k: plain(v, key, ignores, _joined(name, k)) for k, v in named.items()}
    if isinstance(value, np.ndarray | np.generic):
        if not 0 < value.size <= LONGEST_VALUE:
            return f"{value.dtype}{list(value.shape)} sha256:{digest(value.tobytes())}"
        value = value.tolist()
    if isinstance(value, list):
        value = [plain(item, key, ignores, name) for item in value]
    elif not (value is None or (isinstance(value, int | float) and math.isfinite(value))):
        value = hidden(str(value), key)
    is_long = len(canonical(value)) > LONGEST_VALUE
    is_secret = isinstance(value, str) and not is_long and _holds_secret(name, value)
    return _hashed(value) if is_long or is_secret else value


@lru_cache(maxsize=4096)
def _holds_secret(name: str, text: str) -> bool:
    if is_secret_pair(name.rpartition(".")[2], text):
        return True
    return len(text) >= SHORTEST_SOUGHT_KEY and bool(keys_in(text, variable_values(certain=True)))


def _hashed(value: Any) -> str:
    return f"sha256:{digest(canonical(value).encode())}"


def _is_same(old: Any, new: Any) -> bool:
    """Whether two values of metadata agree. What counts as a secret depends on the machine's
    variables, so one side may be a hash."""
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_is_same, old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_is_same(old[key], new[key]) for key in old)
    if isinstance(old, str) and isinstance(new, str):
        return old in (new, _hashed(new)) or _hashed(old) == new
    return bool(old == new)


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def steady(first: Any, second: Any) -> Any:
    """Two greetings as one, without the values that differ from connection to connection."""
    if isinstance(first, dict) and isinstance(second, dict):
        return {k: steady(first.get(k, _ABSENT), second.get(k, _ABSENT)) for k in first | second}
    return first if first == second else NOT_COMPARED


def changes(frozen: str, now: str) -> str:
    """One indented line for each field that differs. Empty if none does."""
    lines = list(_differences(json.loads(frozen), json.loads(now), ""))
    if len(lines) > MOST_LISTED:
        lines[MOST_LISTED:] = [f"and {len(lines) - MOST_LISTED} more"]
    return "".join(f"\n  {line}" for line in lines)


def not_compared(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from not_compared(inner, _joined(name, key))
    elif value == NOT_COMPARED:
        yield name


def _differences(old: Any, new: Any, name: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old | new):
            yield from _differences(
                old.get(key, _ABSENT), new.get(key, _ABSENT), _joined(name, key)
            )
    elif not _is_same(old, new) and old != NOT_COMPARED and (old, new) != (_ABSENT, NOT_COMPARED):
        was, is_now = ("absent" if side is _ABSENT else canonical(side) for side in (old, new))
        yield f"{canonical(name)[1:-1]:.60} was {was:.80} and is {is_now:.80}"


def _joined(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key
