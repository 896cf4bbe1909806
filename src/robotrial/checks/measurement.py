"""What a check is given, and what it finds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from robotrial.analysis.results import Verdict
from robotrial.analysis.table import Status
from robotrial.errors import listing
from robotrial.evidence.entries import Observed
from robotrial.evidence.history import History
from robotrial.evidence.lock import Apparatus
from robotrial.protocol.conditions import Condition
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Claim
from robotrial.protocol.selection import weights

MOST_NAMED = 4


class Row(NamedTuple):
    """A trial as the checks and the analysis see it."""

    trial: Trial
    status: Status
    metrics: Mapping[str, float]
    """With `steps`."""
    start: str = ""
    """Equal for trials of a task that began from the same start. Empty where none is recorded."""
    reason: str | None = None
    observed: Observed | None = None
    retried: bool = False
    """An earlier attempt failed, and could have come out otherwise."""

    @property
    def has_outcome(self) -> bool:
        return self.status in (Status.SUCCESS, Status.FAILURE)

    @property
    def steps(self) -> int:
        return int(self.metrics.get("steps", 0))

    @property
    def course(self) -> tuple[object, ...]:
        """Equal for two episodes that went the same way."""
        actions = self.observed and self.observed.actions
        return actions, self.status, self.steps, round(self.metrics.get("return", 0), 6)


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The episodes of a tryout, a pilot or a whole study."""

    conditions: Sequence[Condition]
    claims: Sequence[Claim]
    rows: Sequence[Row]
    checkpoints: Mapping[str, str]
    """Their hashes, by path."""
    arguments: Mapping[str, str] = field(default_factory=dict)
    """The same for the files that arguments name."""
    apparatus: Sequence[Apparatus] = ()
    """By condition. A pilot has none."""
    history: History | None = None
    """None before the freeze."""
    verdicts_with: Callable[[Mapping[int, Status]], Mapping[str, Verdict]] | None = None
    """Each claim's verdict by its rules, were these trials to have these statuses."""

    @cached_property
    def episodes(self) -> dict[int, list[Row]]:
        """The rows that have an outcome, by condition."""
        grouped: defaultdict[int, list[Row]] = defaultdict(list)
        for row in self.rows:
            if row.has_outcome:
                grouped[row.trial.condition].append(row)
        return dict(sorted(grouped.items()))

    def members(self, claim: Claim) -> list[int]:
        """The conditions that a claim's estimate is formed from."""
        selected = list(weights(claim, [condition.levels for condition in self.conditions]))
        named = {**claim.compared, **claim.fixed}

        def is_averaged_in(position: int) -> bool:
            condition = self.conditions[position]
            return not condition.setup.reference or any(
                all(
                    c.setup.reference for c in self.conditions if c.levels[f] == condition.levels[f]
                )
                for f in named
            )

        is_open = any(f not in named for f in self.conditions[0].levels)
        return [p for p in selected if not is_open or is_averaged_in(p)] or selected

    def names(self, positions: Iterable[int]) -> str:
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


NOT_OBSERVED = Finding("The trials ran before robotrial recorded this.", checked=False)
