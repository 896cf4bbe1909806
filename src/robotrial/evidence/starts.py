"""A trial's recorded start state: its fingerprint, and how two of them differ."""

import json
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

import numpy as np

from robotrial.evidence.hashing import text_digest

TOLERANCE = 1e-7
AFTER_WARMUP = "after_warmup."  # begins the name of a field measured after a warm-up step

Start = dict[str, list[float] | str]
"""Flat values, or text, or the hash of an image. A matrix has its shape in its name: `a[3x4]`."""


def field_name(key: str) -> str:
    """The field that a key of a start belongs to, without its index."""
    return key.partition("[")[0]


def is_ignored(key: str, ignores: Collection[str]) -> bool:
    """Whether `start_ignores` covers the key. A pattern covers its field and all below it."""
    name = field_name(key)
    return any(fnmatchcase(name, p) or fnmatchcase(name, f"{p}.*") for p in ignores)


def compared(start: Start, ignores: Collection[str]) -> Start:
    """The fields on which pairing rests."""
    return {
        key: value
        for key, value in start.items()
        if not key.startswith(AFTER_WARMUP) and not (ignores and is_ignored(key, ignores))
    }


def fingerprint(start: Start, ignores: Collection[str]) -> str:
    """A hash of the fields on which pairing rests."""
    return text_digest(json.dumps(compared(start, ignores), sort_keys=True))


NOTHING_RECORDED = fingerprint({}, ())


def scene(start: Start, ignores: Collection[str], reset: int) -> str:
    """Identifies what was observed and simulated at a start, to the tolerance. It leaves out the
    `info`, and any part of the observation that echoes the reset id. Empty if nothing is left."""
    fields = [
        (key, value if isinstance(value, str) else [round(x / TOLERANCE, 0) + 0.0 for x in value])
        for key, value in compared(start, ignores).items()
        if not is_info(key) and not (key.startswith("observation.") and _echoes(value, reset))
    ]
    return text_digest(repr(sorted(fields)))[:32] if fields else ""


def _echoes(value: list[float] | str, reset: int) -> bool:
    """Whether it is text with the reset id in it, or the id itself, counted from 0 or from 1."""
    if isinstance(value, str):
        return re.search(rf"(?<![0-9a-f])0*{reset}(?![0-9a-f])", value) is not None
    return value in ([reset], [reset + 1])


def is_info(key: str) -> bool:
    """Whether the key is part of `info`. `info["start"]`, a snapshot of the simulator, is not."""
    return key.startswith("info.") and not key.startswith("info.start.") and key != "info.start"


def differences(first: Start, second: Start, ignores: Collection[str]) -> list[str]:
    """One line for each field that differs. Fields have their own units, so none is pooled."""
    first, second = compared(first, ignores), compared(second, ignores)
    found = ((key, _difference(first.get(key), second.get(key))) for key in first | second)
    return [f"{key}: {difference}" for key, difference in found if difference]


def warmup_gaps(first: Start, second: Start) -> Iterator[tuple[str, float]]:
    """The largest difference in each channel that was measured after the warm-up."""
    for key, a in first.items():
        b = second.get(key)
        numeric = isinstance(a, list) and isinstance(b, list) and len(a) == len(b) > 0
        if numeric and key.startswith(AFTER_WARMUP):
            yield key.removeprefix(AFTER_WARMUP), float(np.abs(np.array(a) - np.array(b)).max())


def _difference(a: list[float] | str | None, b: list[float] | str | None) -> str | None:
    if a is None or b is None:
        return "recorded on one side only"
    if isinstance(a, str) or isinstance(b, str):
        return None if a == b else f"{a!s:.40} against {b!s:.40}"
    if len(a) != len(b):
        return f"{len(a)} values against {len(b)}"
    gaps = np.abs(np.array(a) - np.array(b))
    if not np.isfinite(gaps).all():
        return "not finite"
    apart = np.flatnonzero(gaps > TOLERANCE)
    shown = [f"{f'[{i}] ' if len(a) > 1 else ''}{a[i]:.9g} against {b[i]:.9g}" for i in apart[:3]]
    return "; ".join(shown) + (f"; and {len(apart) - 3} more" if len(apart) > 3 else "")
