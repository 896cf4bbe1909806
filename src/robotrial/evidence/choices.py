"""What a lock holds of each choice of a checkpoint: every validation episode of every candidate.

It does not say which candidate won. That follows from the episodes each time the lock is opened.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field

from robotrial.errors import InputError
from robotrial.evidence.folder import Folder
from robotrial.evidence.records import Digest, Record
from robotrial.protocol.candidates import choices, validation_resets, with_chosen
from robotrial.protocol.choosing import ChoiceRule
from robotrial.protocol.conditions import Condition
from robotrial.protocol.schema import SUCCESS

Levels = frozenset[tuple[str, str]]  # the key of a condition


class Checkpoint(Record):
    """A file or folder of weights, as it was when it was played."""

    path: str
    sha256: Digest


class ValidationEpisode(Record):
    """One episode of a candidate."""

    levels: dict[str, str]
    reset: int
    success: bool
    value: float | None
    """Of the rule's metric. None where the episode has none, or was cut short."""
    reason: str | None
    start: Digest
    trace: Digest

    def trace_path(self, folder: Folder) -> Path:
        return folder.traces / "validation" / f"{self.trace}.npy"


class Candidate(Checkpoint):
    """A checkpoint that could be chosen, with its validation episodes."""

    episodes: Annotated[tuple[ValidationEpisode, ...], Field(min_length=1)]

    @property
    def successes(self) -> int:
        return sum(episode.success for episode in self.episodes)

    @property
    def values(self) -> list[float]:
        return [episode.value for episode in self.episodes if episode.value is not None]

    @property
    def mean(self) -> float | None:
        """Of the values. It is the same in whatever order they come, so that a tie is one."""
        values = self.values
        return math.fsum(value / len(values) for value in values) if values else None

    @property
    def resets(self) -> dict[Levels, list[int]]:
        """By condition."""
        played: dict[Levels, list[int]] = {}
        for episode in self.episodes:
            played.setdefault(frozenset(episode.levels.items()), []).append(episode.reset)
        return played


class Choice(Record):
    """One choice among candidates."""

    rule: ChoiceRule
    candidates: Annotated[tuple[Candidate, ...], Field(min_length=1)]
    """In the order that `ties` refers to."""
    piloted_resets: tuple[int, ...]
    """The validation resets whose outcomes a pilot had shown."""
    earlier_rules: tuple[ChoiceRule, ...]
    """Those under which one of these candidates had been validated before: the same rule too, if
    that was on other resets or among other candidates."""

    @cached_property
    def best(self) -> list[Candidate]:
        """The candidates that no other beats. One with fewer episodes that lack a value always
        comes first, so that none wins by dropping out."""

        def merit(candidate: Candidate) -> tuple[int, float]:
            mean = candidate.successes if self.rule.metric == SUCCESS else candidate.mean or 0
            return len(candidate.values), mean if self.rule.prefer == "higher" else -mean

        most = max(map(merit, self.candidates))
        return [candidate for candidate in self.candidates if merit(candidate) == most]

    @property
    def winner(self) -> Candidate:
        return self.best[-1 if self.rule.ties == "last" else 0]

    @property
    def resets(self) -> dict[Levels, list[int]]:
        """Those that each candidate played, by condition."""
        return self.candidates[0].resets

    def fits(self, conditions: Sequence[Condition]) -> bool:
        """Whether it was made on the validation resets of these conditions, as far as they took
        part. One that an amendment adds takes the winner as it is."""
        played = self.resets
        taking_part = [condition for condition in conditions if condition.key in played]
        return all(played[c.key] == list(validation_resets(c)) for c in taking_part)

    def is_whole(self) -> bool:
        """Whether it has the rule's candidates in the rule's order, each on the same resets."""
        paths = [candidate.path for candidate in self.candidates]
        fitting = [self.rule.fitting(entry, paths) for entry in self.rule.candidates]
        is_ordered = paths == list(dict.fromkeys(path for own in fitting for path in own))
        played = self.resets
        return all(fitting) and is_ordered and all(c.resets == played for c in self.candidates)


def with_winners(
    conditions: Sequence[Condition], made: Sequence[Choice], where: str
) -> tuple[Condition, ...]:
    """A protocol's conditions with the winners as their checkpoints. Raises if these are not the
    choices that the protocol asks for. `where` names their lock."""
    asked = choices(conditions)
    if [choice.rule for choice in made] != list(asked):
        raise InputError(f"{where}: the choices of checkpoints do not follow from the protocol.")
    for choice in made:
        if not (choice.is_whole() and choice.fits([conditions[p] for p in asked[choice.rule]])):
            raise InputError(
                f"{where}: the choice among {choice.rule.name} has other candidates or validation "
                "resets than the protocol."
            )
    return with_chosen(conditions, {choice.rule: choice.winner.path for choice in made})
