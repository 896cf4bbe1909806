"""The `choose` table: how a checkpoint is chosen among candidates, on validation resets."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from robotrial.protocol.fields import Labels, ProtocolTable, Resets, Text, Texts

CANDIDATE = "{candidate}"  # in `checkpoint`
WILDCARD = "*"


class Choose(ProtocolTable):
    """How `freeze` chooses each checkpoint that has `{candidate}` in its path."""

    resets: Resets = ()
    """Required. The validation resets. None may be a test reset, or give a test start."""
    candidates: Labels = (WILDCARD,)
    """What `{candidate}` stands for, in order. `*` matches any part of one name in a path."""
    metric: Text = "success"
    """The candidate with the best mean wins: `success`, `steps`, `return` or another metric."""
    prefer: Literal["higher", "lower"] | None = None
    """Which mean is the better one. Required with any other metric than `success`."""
    ties: Literal["last", "first"] = "last"
    """Which of several equally good candidates wins."""
    each: Texts = ()
    """Factors for whose every level the choice is made anew. Otherwise conditions with the same
    candidates share one choice."""


@dataclass(frozen=True)
class ChoiceRule:
    """What one choice is among, and how it is decided. Conditions with equal rules share it."""

    checkpoint: str
    """The path, with its run and levels filled in, and `{candidate}` left open."""
    candidates: tuple[str, ...]
    metric: str
    prefer: Literal["higher", "lower"]
    ties: Literal["last", "first"]
    levels: tuple[tuple[str, str], ...]
    """The level of each factor in `each`."""

    @property
    def name(self) -> str:
        return self.checkpoint + "".join(f", {level}" for _, level in self.levels)

    def path(self, candidate: str) -> str:
        return self.checkpoint.replace(CANDIDATE, candidate)

    def fitting(self, candidate: str, paths: Iterable[str]) -> list[str]:
        """The paths that one entry of `candidates` stands for, with step-9 before step-10."""
        before, *after = map(re.escape, self.checkpoint.split(CANDIDATE))
        entry = "[^/]*".join(map(re.escape, candidate.split(WILDCARD)))
        pattern = re.compile(rf"{before}({entry})" + r"(?:\1)".join(after))
        return sorted(filter(pattern.fullmatch, paths), key=_by_number)


def _by_number(path: str) -> tuple[list[str | int], str]:
    """A sort key under which digits count as a number, and come before letters."""
    parts = re.split(r"([0-9]{1,100})", path)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path
