"""The standing judgements of an operated study, as its ledger entries build them up."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from robotrial.errors import listing, suggest
from robotrial.evidence.entries import (
    CorrectionEntry,
    Ending,
    JudgementEntry,
    OperatorEntry,
    ReviewEntry,
    StartEntry,
    StopEntry,
)
from robotrial.protocol.operator import MOST_COUNTED
from robotrial.protocol.schema import Protocol

Attempt = tuple[int, int]  # trial and attempt


@dataclass
class LastStart:
    """What came of the last time that the robot was started for an attempt."""

    ending: Ending | None = None
    """None while it runs, and for good if the console went down meanwhile."""
    seconds: float | None = None
    judgement: JudgementEntry | None = None
    """The last one that it was given, which may have been withdrawn."""


class Judgements:
    """The judgements that stand: for a trial, its replaced exclusions, then one that settles it."""

    def __init__(self) -> None:
        self.attempts: defaultdict[int, list[JudgementEntry]] = defaultdict(list)
        self.order: list[JudgementEntry] = []
        """Those that stand, in the order in which they were made."""
        self.corrections: list[tuple[CorrectionEntry, JudgementEntry]] = []
        """Each with what it withdrew."""
        self.starts: Counter[Attempt] = Counter()
        self.last_starts: dict[Attempt, LastStart] = {}
        self.last_run: Attempt | None = None
        """The attempt for which the scene was last set up. A sheet's rows count as run in order."""
        self.reviews: dict[int, tuple[ReviewEntry, JudgementEntry]] = {}
        """By trial, oldest first: the second judge's answer, and the judgement that stood then."""

    def copy(self) -> "Judgements":
        """A copy on which judgements can be tried before they are written."""
        twin = Judgements()
        for entry in self.order:
            twin.take(entry)
        return twin

    def settled(self, trial: int) -> JudgementEntry | None:
        """The judgement that closed the trial, or None while it is open."""
        attempts = self.attempts.get(trial)
        return attempts[-1] if attempts and not attempts[-1].replaced else None

    def withdrawn(self, trial: int, attempt: int) -> JudgementEntry | None:
        """The attempt's last judgement to have been withdrawn."""
        entries = (entry for _, entry in reversed(self.corrections))
        return next((e for e in entries if (e.trial, e.attempt) == (trial, attempt)), None)

    def earlier(self, trial: int, attempt: int) -> JudgementEntry | None:
        """The withdrawn judgement of an open attempt, unless the robot has been started since."""
        start = self.last_starts.get((trial, attempt))
        return start.judgement if start else self.withdrawn(trial, attempt)

    def next_attempt(self, trial: int) -> int:
        return len(self.attempts.get(trial, ())) + 1

    def objection(self, entry: OperatorEntry, protocol: Protocol) -> str | None:
        """Why the entry cannot follow. It reads on from "The entry ..."."""
        if isinstance(entry, StartEntry):
            return None
        if isinstance(entry, StopEntry):
            start = self.last_starts.get((entry.trial, entry.attempt))
            is_running = start and start.ending is None
            return None if is_running else f"stops trial {entry.trial}, which was not running"
        if isinstance(entry, ReviewEntry):
            return self._review_objection(entry) or _stage_objection(entry, protocol)
        if isinstance(entry, CorrectionEntry):
            latest = entry.attempt == self.next_attempt(entry.trial) - 1 > 0
            return None if latest else f"withdraws what is not trial {entry.trial}'s last judgement"
        if self.settled(entry.trial) or entry.attempt != self.next_attempt(entry.trial):
            return f"judges an attempt at trial {entry.trial} that is not open"
        return _unlisted(entry, protocol) or _stage_objection(entry, protocol)

    def _review_objection(self, entry: ReviewEntry) -> str | None:
        """Only the latest answer can be changed, to mend a slip."""
        first = self.settled(entry.trial)
        if first is None or (first.attempt, first.recording) != (entry.attempt, entry.recording):
            return f"reviews what is not the recording of trial {entry.trial}"
        if first.status == "excluded":
            return f"reviews trial {entry.trial}, which is excluded"
        if self.review(entry.trial) and entry.trial != next(reversed(self.reviews)):
            return f"reviews trial {entry.trial} a second time"
        return None

    def review(self, trial: int) -> ReviewEntry | None:
        """The second judge's answer, unless the trial has been run again since."""
        first, (review, _) = self.settled(trial), self.reviews.get(trial, (None, None))
        return review if review and first and first.recording == review.recording else None

    def take(self, entry: OperatorEntry) -> None:
        """Apply an entry to which there is no objection."""
        attempt = entry.trial, entry.attempt
        if isinstance(entry, StartEntry):
            self.starts[attempt] += 1
            self.last_starts[attempt], self.last_run = LastStart(), attempt
        elif isinstance(entry, StopEntry):
            self.last_starts[attempt] = LastStart(entry.ending, entry.seconds)
        elif isinstance(entry, JudgementEntry):
            self._take_judgement(entry)
        elif isinstance(entry, ReviewEntry):
            self.reviews.pop(entry.trial, None)
            self.reviews[entry.trial] = entry, self.attempts[entry.trial][-1]
        else:
            withdrawn = self.attempts[entry.trial].pop()
            self.order.remove(withdrawn)
            self.corrections.append((entry, withdrawn))

    def _take_judgement(self, entry: JudgementEntry) -> None:
        attempt = entry.trial, entry.attempt
        if start := self.last_starts.get(attempt):
            start.judgement = entry
            if start.ending is None and entry.seconds is not None:  # Format 1 has no stops.
                start.ending, start.seconds = "stopped", entry.seconds
        elif not self.withdrawn(*attempt):
            self.last_run = attempt
        self.attempts[entry.trial].append(entry)
        self.order.append(entry)

    def forget(self, trial: int, attempt: int) -> None:
        """Drop the starts of an attempt that an amendment has made another trial."""
        del self.starts[trial, attempt], self.last_starts[trial, attempt]
        if self.last_run == (trial, attempt):
            self.last_run = None


def _unlisted(entry: JudgementEntry, protocol: Protocol) -> str | None:
    """What the judgement says that the `[operator]` table does not allow."""
    operator, excluded = protocol.operator, entry.status == "excluded"
    assert operator is not None
    if entry.replaced != (excluded and operator.replace_excluded):
        return f"replaces trial {entry.trial} otherwise than the protocol says"
    if excluded and entry.reason not in operator.exclusions:
        mend = suggest(entry.reason or "", operator.exclusions)
        return f'has the unlisted reason "{entry.reason}". {mend[:-1]}'
    modes = operator.failure_modes if entry.status == "failure" else ()
    if entry.failure_mode not in (None, *modes):
        return f'has "{entry.failure_mode:.80}", which is no failure mode of trial {entry.trial}'
    counts, names = entry.counters or {}, () if excluded else operator.counters
    if set(counts) != set(names) or not all(0 <= n <= MOST_COUNTED for n in counts.values()):
        wanted = f"a count from 0 to {MOST_COUNTED:,} of {listing(names)}" if names else "none"
        return f"has counters for trial {entry.trial} where the protocol asks for {wanted}"
    return None


def _stage_objection(entry: JudgementEntry | ReviewEntry, protocol: Protocol) -> str | None:
    """A success has completed every stage, and a failure any number of them."""
    last = len(protocol.stages)
    allowed = {"success": [last], "failure": range(last + 1)}.get(entry.status) if last else None
    if entry.stages in allowed if allowed else entry.stages is None:
        return None
    given = "no number" if entry.stages is None else entry.stages
    return f"gives trial {entry.trial} ({entry.status}) {given} of the protocol's {last} stages"
