"""The standing judgements of an operated study, as its ledger entries build them up."""

from collections import Counter, defaultdict

from robotrial.errors import suggest
from robotrial.evidence.entries import CorrectionEntry, JudgementEntry
from robotrial.protocol.operator import Operator


class Judgements:
    """The judgements that stand: for a trial, its replaced exclusions, then one that settles it."""

    def __init__(self) -> None:
        self.attempts: defaultdict[int, list[JudgementEntry]] = defaultdict(list)
        self.order: list[JudgementEntry] = []
        """Those that stand, in the order in which they were made."""
        self.corrections: list[tuple[CorrectionEntry, JudgementEntry]] = []
        """Each with what it withdrew."""
        self.starts: Counter[tuple[int, int]] = Counter()
        """By trial and attempt."""

    def copy(self) -> "Judgements":
        """A copy on which entries can be tried before they are written."""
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

    def next_attempt(self, trial: int) -> int:
        return len(self.attempts.get(trial, ())) + 1

    def objection(self, entry: JudgementEntry | CorrectionEntry, operator: Operator) -> str | None:
        """Why the entry cannot follow. It reads on from "The entry ..."."""
        if isinstance(entry, CorrectionEntry):
            latest = entry.attempt == self.next_attempt(entry.trial) - 1 > 0
            return None if latest else f"withdraws what is not trial {entry.trial}'s last judgement"
        if self.settled(entry.trial) or entry.attempt != self.next_attempt(entry.trial):
            return f"judges an attempt at trial {entry.trial} that is not open"
        excluded = entry.status == "excluded"
        if entry.replaced != (excluded and operator.replace_excluded):
            return f"replaces trial {entry.trial} otherwise than the protocol says"
        if excluded and entry.reason not in operator.exclusions:
            mend = suggest(entry.reason or "", operator.exclusions)
            return f'has the unlisted reason "{entry.reason}". {mend[:-1]}'
        return None

    def take(self, entry: JudgementEntry | CorrectionEntry) -> None:
        if isinstance(entry, JudgementEntry):
            self.attempts[entry.trial].append(entry)
            self.order.append(entry)
        else:
            withdrawn = self.attempts[entry.trial].pop()
            self.order.remove(withdrawn)
            self.corrections.append((entry, withdrawn))
