"""Whether a study is complete, and what it still waits for. No other code decides that."""

from robotrial.evidence.entries import (
    AuditEntry,
    CorrectionEntry,
    Entry,
    InterimEntry,
    JudgementEntry,
    OutcomeEntry,
    RecheckEntry,
)
from robotrial.evidence.lock import Frozen
from robotrial.protocol.stopping import Look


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
        self.looks: list[InterimEntry] = []
        """The planned looks that were taken, and that no correction has withdrawn."""
        self._stopped: dict[Frozen, Frozen] = {}

    @property
    def stop(self) -> int | None:
        """The number of resets after which a look ended the study, if one has."""
        return self.looks[-1].resets if self.looks and self.looks[-1].stops else None

    def counted(self, frozen: Frozen) -> Frozen:
        """The stage with only the trials that count: after a stop, those up to it."""
        if self.stop is None or frozen.protocol.stopping is None:
            return frozen
        if frozen not in self._stopped:
            stopped = self._stopped[frozen] = frozen.up_to(self.stop)
            self._stopped[stopped] = stopped
        return self._stopped[frozen]

    def is_complete(self, frozen: Frozen) -> bool:
        """Whether no trial, look or audit is open, and a sample has been played again."""
        awaits_look = frozen.protocol.stopping is not None and self.stop is None
        return not (awaits_look or self.has_open_work(frozen) or self._has_unchecked(frozen))

    def has_open_work(self, frozen: Frozen) -> bool:
        """Whether a trial or an audit is open."""
        return self.has_open_trials(frozen) or bool(self.open_audits(frozen))

    def has_open_trials(self, frozen: Frozen) -> bool:
        """As `open_trials`, but quick enough to ask after every entry."""
        return not self.counted(frozen).trials.keys() <= self.settled

    def open_trials(self, frozen: Frozen) -> list[int]:
        """The numbers of the trials that are still to be run, in the schedule's order."""
        return [number for number in self.counted(frozen).trials if number not in self.settled]

    def open_audits(self, frozen: Frozen) -> list[str]:
        """The names of the audits that are still to be carried out."""
        return [audit.name for audit in frozen.protocol.audits if audit.name not in self.audited]

    def awaits_recheck(self, frozen: Frozen) -> bool:
        """Whether no trial is open, and a sample of them is still to be played again."""
        return not self.has_open_trials(frozen) and self._has_unchecked(frozen)

    def due_look(self, primary: Frozen) -> Look | None:
        """The next planned look, once every trial that it reads is settled."""
        if self.stop is not None or not primary.lock.looks:
            return None
        look = primary.lock.looks[len(self.looks)]
        read = self.looks[-1].resets if self.looks else 0
        is_due = all(map(self.settled.issuperset, primary.by_position[read : look.resets]))
        return look if is_due else None

    def withdraw_looks(self, trial: int, primary: Frozen) -> None:
        """Take back the looks that read a trial whose judgement no longer stands."""
        position = next((i for i, own in enumerate(primary.by_position) if trial in own), None)
        if position is not None:
            self.looks = [look for look in self.looks if look.resets <= position]
            self._stopped.clear()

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
        elif isinstance(entry, InterimEntry):
            self.looks.append(entry)
        elif isinstance(entry, AuditEntry) and entry.error is None:
            self.audited.add(entry.name)
        elif isinstance(entry, RecheckEntry) and entry.finished:
            self.unchecked.clear()

    def to_recheck(self, frozen: Frozen) -> set[int]:
        """The trials that count, and from which a sample is still to be played again."""
        return self.unchecked & self.counted(frozen).trials.keys()

    def _has_unchecked(self, frozen: Frozen) -> bool:
        return not self.unchecked.isdisjoint(self.counted(frozen).trials)
