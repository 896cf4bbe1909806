"""What a check is given, and what it finds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from robotrial.analysis.results import Verdict
from robotrial.analysis.table import TrialStatus
from robotrial.errors import listing
from robotrial.evidence.entries import Observed
from robotrial.evidence.history import History
from robotrial.evidence.lock import Apparatus
from robotrial.evidence.outcomes import Outcome
from robotrial.protocol.conditions import Condition
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Claim
from robotrial.protocol.selection import weights

MOST_NAMED = 4


class TrialRow(NamedTuple):
    """A trial as the checks and the analysis see it."""

    trial: Trial
    status: TrialStatus
    metrics: Mapping[str, float]
    """They include `steps`."""
    start: str = ""
    """Equal for trials of a task that began from the same start. Empty where none is recorded."""
    outcome: Outcome | None = None
    """As it was judged, with its score and reason."""
    observed: Observed | None = None
    retried: bool = False
    """An earlier attempt failed, and could have come out otherwise."""

    @property
    def reason(self) -> str | None:
        return self.outcome.reason if self.outcome else None

    @property
    def has_outcome(self) -> bool:
        return self.status in (TrialStatus.SUCCESS, TrialStatus.FAILURE)

    @property
    def steps(self) -> int:
        return int(self.metrics.get("steps", 0))

    @property
    def course(self) -> tuple[object, ...]:
        """A value that is equal for two episodes that went the same way."""
        actions = self.observed and self.observed.actions
        return actions, self.status, self.steps, round(self.metrics.get("return", 0), 6)


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The episodes of a tryout, a pilot or a whole study, with what the checks need to judge them.

    Throughout the checks, a condition is known by its position in `conditions`.
    """

    conditions: Sequence[Condition]
    claims: Sequence[Claim]
    rows: Sequence[TrialRow]
    checkpoints: Mapping[str, str]
    """The hash of each checkpoint, by path."""
    arguments: Mapping[str, str] = field(default_factory=dict)
    """The hash of each file that an argument names."""
    apparatus: Sequence[Apparatus] = ()
    """What the freeze found of each condition's environment. Empty for a pilot."""
    history: History | None = None
    """None before the freeze."""
    verdicts_with: Callable[[Mapping[int, TrialStatus]], Mapping[str, Verdict]] | None = None
    """Each claim's verdict by its rules, were these trials to have these statuses."""

    @cached_property
    def episodes(self) -> dict[int, list[TrialRow]]:
        """The rows that have an outcome, by condition."""
        grouped: defaultdict[int, list[TrialRow]] = defaultdict(list)
        for row in self.rows:
            if row.has_outcome:
                grouped[row.trial.condition].append(row)
        return dict(sorted(grouped.items()))

    def members(self, claim: Claim) -> list[int]:
        """The positions of the conditions that a claim's estimate is formed from.

        An average over a factor leaves out reference conditions, unless the claim names their level
        or there are no others.
        """
        selected = list(weights(claim, [condition.levels for condition in self.conditions]))
        named = {**claim.compared, **claim.fixed}

        if all(factor in named for factor in self.conditions[0].levels):
            return selected

        def is_averaged_in(condition: Condition) -> bool:
            if not condition.setup.reference:
                return True
            return any(self._is_reference(factor, condition.levels[factor]) for factor in named)

        return [p for p in selected if is_averaged_in(self.conditions[p])] or selected

    def _is_reference(self, factor: str, level: str) -> bool:
        """Whether every condition with this level is a reference."""
        return all(c.setup.reference for c in self.conditions if c.levels[factor] == level)

    def names(self, positions: Iterable[int]) -> str:
        """The quoted names of these conditions, for a message."""
        return listing((f'"{self.conditions[p].name}"' for p in sorted(positions)), MOST_NAMED)


@dataclass(frozen=True)
class Flaw:
    """Something that makes the trials no measure of a claim."""

    detail: str
    """The cause, and the line that mends or declares it."""
    conditions: frozenset[int] = frozenset()
    claim: str | None = None
    """The one claim that it spoils. With None, it spoils all that use one of the conditions."""


@dataclass(frozen=True)
class Finding:
    """What one check found."""

    summary: str
    """What was seen if there is no flaw, or why nothing could be checked."""
    flaws: Sequence[Flaw] = field(default_factory=tuple)
    checked: bool = True
    """False where the records could not show a flaw, so that having none is no pass."""


NOT_OBSERVED = Finding("The trials ran before robotrial recorded this.", checked=False)
