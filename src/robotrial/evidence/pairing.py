"""Check that trials which will be paired began from the same recorded state."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from robotrial.evidence import starts
from robotrial.evidence.entries import OutcomeEntry
from robotrial.evidence.history import History
from robotrial.protocol.conditions import Condition
from robotrial.protocol.selection import label


class RecordedStart(NamedTuple):
    """A trial's start, by its fingerprint and its place in the ledger."""

    fingerprint: str
    offset: int
    ignores: tuple[str, ...]


def reset_group(condition: Condition) -> Hashable:
    """A key that is equal for conditions that are paired: those of one task and the same resets."""
    return condition.task, frozenset(condition.setup.resets)


def mismatch(first: starts.Start, second: starts.Start, ignores: Collection[str]) -> str | None:
    """The fields in which two starts differ, a line each, or None."""
    lines = starts.differences(first, second, ignores)
    return "".join(f"\n  {line}" for line in lines) or None


@dataclass
class Pairing:
    """Compares the starts of paired trials by fingerprint, and by state where those differ."""

    entry_at: Callable[[int], OutcomeEntry]
    faults: list[str] = field(default_factory=list)
    pairs: int = 0
    warmup_gaps: dict[str, float] = field(default_factory=dict)
    _first: dict[tuple[int, int], list[RecordedStart]] = field(default_factory=dict)

    def add(self, group: int, reset: int, start: RecordedStart, *, warmed_up: bool) -> None:
        """Compare with one earlier start for each list of ignored fields, so that a field that
        one condition ignores is still compared among the others."""
        earlier = self._first.setdefault((group, reset), [])
        self.pairs += bool(earlier) and start.fingerprint != starts.NOTHING_RECORDED
        for other in earlier:
            if warmed_up or other.fingerprint != start.fingerprint:
                self._compare(other, start)
        if all(other.ignores != start.ignores for other in earlier):
            earlier.append(start)

    def _compare(self, one: RecordedStart, other: RecordedStart) -> None:
        a, b = self.entry_at(one.offset), self.entry_at(other.offset)
        for channel, gap in starts.warmup_gaps(a.start_state, b.start_state):
            self.warmup_gaps[channel] = max(gap, self.warmup_gaps.get(channel, 0.0))
        if lines := mismatch(a.start_state, b.start_state, one.ignores + other.ignores):
            self.faults.append(
                f"Trials {a.trial} ({label(a.levels)}) and {b.trial} ({label(b.levels)}) share "
                f"reset {a.reset} but did not start alike, within {starts.TOLERANCE:g}:{lines}"
            )


def pairing_of(history: History) -> Pairing:
    """Compare the starts of all trials that the original or the amended study pairs."""
    current, groups, places = history.current, dict[object, int](), []
    for condition in current.conditions:
        group = groups.setdefault(reset_group(history.basis(condition)[1]), len(groups))
        amended = groups.setdefault(reset_group(condition), len(groups))
        places.append(({group, amended}, condition.setup.start_ignores))
    pairing = Pairing(history.outcome_entry)
    for number, outcome in history.outcomes.items() if not current.protocol.operator else ():
        trial = current.trials[number]
        members, ignores = places[trial.condition]
        start = RecordedStart(outcome.start, outcome.offset, ignores)
        for group in members:
            pairing.add(group, trial.reset, start, warmed_up=outcome.warmed_up)
    return pairing
