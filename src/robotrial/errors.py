"""The errors that robotrial raises on purpose. Each message names the place, value and mend."""

import difflib
from collections.abc import Iterable

MOST_NAMES_LISTED = 20


class RobotrialError(Exception):
    """Base of all robotrial errors. The command prints the message and exits with `exit_code`."""

    exit_code = 2


class InputError(RobotrialError, ValueError):
    """A protocol, file, argument, policy or environment that cannot be used as it stands."""


class IncompleteError(RobotrialError):
    """Results were asked for while planned trials have no outcome."""

    exit_code = 5


class EvidenceError(RobotrialError):
    """The study's files contradict each other, or differ from what was frozen."""

    exit_code = 6


def listing(names: Iterable[object], most: int = MOST_NAMES_LISTED) -> str:
    """Join names with commas, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return (", ".join(texts[:most]) or "none") + rest


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, then all of them."""
    by_folded = {option.casefold(): option for option in valid}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.55)
    guess = f'Did you mean "{by_folded[nearest[0]]}"? ' if nearest else ""
    return f"{guess}Valid names: {listing(by_folded.values())}."
