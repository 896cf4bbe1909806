"""Sets of reset ids, written as inclusive ranges or lists."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from robotrial.errors import InputError, listing

MOST_RESETS = 1_000_000
LARGEST_RESET = 2**63 - 1

_RANGE = re.compile(r"(\d{1,19})(?:\s*(?:-|\u2013|\.\.)\s*(\d{1,19}))?", re.ASCII)
_HOW = 'Write an inclusive range, "1000-1089", or a list, [3, 17, 42].'


def parse_resets(written: object) -> tuple[int, ...]:
    """The ids in the order written. A string may join ranges with commas."""
    if isinstance(written, str):
        written = written.split(",")
    if not isinstance(written, list | tuple | range) or not written:
        raise InputError(f"{written!r} names no resets. {_HOW}")
    spans = [_span(part) for part in written]
    count = sum(last - first + 1 for first, last in spans)
    if count > MOST_RESETS:
        raise InputError(f"{count:,} resets are more than the limit of {MOST_RESETS:,}.")
    ids = tuple(reset for first, last in spans for reset in range(first, last + 1))
    if len(set(ids)) < len(ids):
        repeated = (reset for reset, times in Counter(ids).items() if times > 1)
        raise InputError(
            f"resets {format_resets(repeated)} are listed twice. A repeat of one start is not a "
            "new start: list each once."
        )
    return ids


def reset_ranges(ids: Iterable[int]) -> list[str]:
    runs = (list(run) for _, run in groupby(enumerate(ids), key=lambda pair: pair[1] - pair[0]))
    return [f"{run[0][1]}-{run[-1][1]}" if len(run) > 1 else str(run[0][1]) for run in runs]


def format_resets(ids: Iterable[int]) -> str:
    """Resets as a message shows them: "3, 1000-1089", cut short when long."""
    return listing(reset_ranges(ids))


def _span(part: object) -> tuple[int, int]:
    match = _RANGE.fullmatch(str(part).strip())
    if match is None:
        raise InputError(f"{part!r} is not a reset id, which is a whole number from 0. {_HOW}")
    first, last = int(match[1]), int(match[2] or match[1])
    if last < first:
        raise InputError(f'the range "{part}" runs backwards. Write "{last}-{first}".')
    if last > LARGEST_RESET:
        raise InputError(f"reset {last} is larger than the limit of {LARGEST_RESET}.")
    return first, last
