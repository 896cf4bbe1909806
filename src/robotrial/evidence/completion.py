"""Whether a study is complete, and what it still waits for. No other code decides that."""

from robotrial.evidence.entries import (
    AuditEntry,
    CorrectionEntry,
    Entry,
    JudgementEntry,
    OutcomeEntry,
    RecheckEntry,
)
from robotrial.evidence.lock import Frozen


class Completion:
    """The work that the ledger shows as done. Each question is asked of one stage of the study,
    since an amendment can add trials and audits to a study that was complete."""

    def __init__(self) -> None:
        self.settled: set[int] = set()
        """The trials that have an outcome, or were excluded and are not to be replaced."""
        self.audited: set[str] = set()
        """The audits that were carried out, whatever they found."""
        self.unchecked: set[int] = set()
        """The simulated trials that have come since a sample was last played again."""

    def is_complete(self, frozen: Frozen) -> bool:
        """Whether no trial or audit is open, and a sample of the trials has been played again."""
        return not self.has_open_work(frozen) and self.unchecked.isdisjoint(frozen.trials)

    def has_open_work(self, frozen: Frozen) -> bool:
        """Whether a trial or an audit is open."""
        return self.has_open_trials(frozen) or bool(self.open_audits(frozen))

    def has_open_trials(self, frozen: Frozen) -> bool:
        """As `open_trials`, but quick enough to ask after every entry."""
        return not frozen.trials.keys() <= self.settled

    def open_trials(self, frozen: Frozen) -> list[int]:
        """The numbers of the trials that are still to be run, in the schedule's order."""
        return [number for number in frozen.trials if number not in self.settled]

    def open_audits(self, frozen: Frozen) -> list[str]:
        """The names of the audits that are still to be carried out."""
        return [audit.name for audit in frozen.protocol.audits if audit.name not in self.audited]

    def awaits_recheck(self, frozen: Frozen) -> bool:
        """Whether no trial is open, and a sample of them is still to be played again."""
        return not (self.has_open_trials(frozen) or self.unchecked.isdisjoint(frozen.trials))

    def take(self, entry: Entry) -> None:
        """Apply an entry that the history has accepted."""
        if isinstance(entry, OutcomeEntry):
            self.settled.add(entry.trial)
            if entry.observed:  # Format 1 had no rechecks.
                self.unchecked.add(entry.trial)
        elif isinstance(entry, JudgementEntry) and not entry.replaced:
            self.settled.add(entry.trial)
        elif isinstance(entry, CorrectionEntry):
            self.settled.discard(entry.trial)
        elif isinstance(entry, AuditEntry) and entry.error is None:
            self.audited.add(entry.name)
        elif isinstance(entry, RecheckEntry) and entry.finished:
            self.unchecked.clear()
