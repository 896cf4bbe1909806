"""How a study's checkpoints were chosen, as results show it. None of this enters a verdict."""

from dataclasses import dataclass

from robotrial.protocol.choosing import ChoiceRule


@dataclass(frozen=True, kw_only=True)
class CandidateResult:
    checkpoint: str
    sha256: str
    successes: int
    episodes: int
    """Both on the validation resets."""
    mean: float | None
    """Of the rule's metric."""
    missing: int
    """Episodes with no value of it."""
    chosen: bool


@dataclass(frozen=True, kw_only=True)
class ChoiceResult:
    rule: ChoiceRule
    resets: tuple[int, ...]
    candidates: tuple[CandidateResult, ...]
    tied: int
    """How many candidates were equally good as the best, with it."""
    piloted_resets: tuple[int, ...]
    earlier_rules: tuple[ChoiceRule, ...]
    """Both are empty unless validation outcomes could have been seen before the rule was fixed."""


@dataclass(frozen=True, kw_only=True)
class DroppedCheckpoint:
    """One that was played in a pilot or an earlier validation, and is no part of the study."""

    checkpoint: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Selection:
    """All the checkpoints that were played besides those that are tested."""

    choices: tuple[ChoiceResult, ...]
    dropped: tuple[DroppedCheckpoint, ...]
