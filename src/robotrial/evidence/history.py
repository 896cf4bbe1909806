"""A frozen study's state, read from its lock and ledger and checked against both."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from robotrial.errors import EvidenceError
from robotrial.evidence import starts
from robotrial.evidence.amendments import changes_world, definition, objection
from robotrial.evidence.completion import Completion
from robotrial.evidence.entries import (
    AmendmentEntry,
    AuditEntry,
    CorrectionEntry,
    Entry,
    ErrorEntry,
    FreezeEntry,
    GateEntry,
    InterimEntry,
    JudgementEntry,
    LookEntry,
    OperatorEntry,
    OutcomeEntry,
    RecheckEntry,
    Repeat,
    ResultsEntry,
    SittingEntry,
    TrainingEntry,
)
from robotrial.evidence.folder import Folder
from robotrial.evidence.judgements import Judgements
from robotrial.evidence.learning import Learning
from robotrial.evidence.ledger import Ledger
from robotrial.evidence.lock import Frozen, read_lock
from robotrial.evidence.outcomes import RecordedOutcome, judged, simulated
from robotrial.protocol.conditions import Condition

Event = (
    FreezeEntry
    | SittingEntry
    | LookEntry
    | InterimEntry
    | AmendmentEntry
    | CorrectionEntry
    | GateEntry
    | TrainingEntry
)


class Mark(NamedTuple):
    """A line of the ledger, and how far the study had come with it."""

    line: int
    digest: str
    time: str
    outcomes: int
    amendments: int
    corrections: int
    has_begun: bool


class History:
    """Everything that has happened in a frozen study, built up entry by entry from its ledger.

    Raises EvidenceError, naming the place, where the lock and the ledger contradict each other.
    """

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.ledger = Ledger(folder)
        lock, self.digest = read_lock(folder.lock)
        self.stages: list[Frozen] = []
        """The freeze, and the study after each amendment."""
        self.outcomes: dict[int, RecordedOutcome] = {}
        self.errors: defaultdict[int, list[str]] = defaultdict(list)
        self.broken_off: set[int] = set()
        """Trials with an error that came after the policy had begun to act."""
        self.warnings: dict[str, None] = {}
        """Those of the tryouts and the trials, in order."""
        self.worlds: list[int] = []
        """For each stage, a number that is the same while no amendment may have changed what an
        environment does."""
        self.completion = Completion()
        self.sample: list[Repeat] = []
        """The trials that were played again in a fresh process."""
        self.carried_over: dict[tuple[int, int], Repeat] = {}
        """By trial and world: those that were played again in a later world than their own."""
        self.results: dict[int, ResultsEntry] = {}
        """By stage: those that were recorded for its outcomes as they stand."""
        self.audits: dict[str, AuditEntry] = {}
        self.check_stages: dict[tuple[str, str], int] = {}
        """How many amendments came before each audit and replay gate, by kind and name."""
        self.events: list[tuple[Event, int]] = []
        """Each with the number of outcomes before it."""
        self.unfrozen: set[tuple[str, frozenset[tuple[str, str]]]] = set()
        """Files that the freeze does not cover, each with the key of a condition that read it."""
        self.judgements = Judgements()
        self.learning = Learning()
        self.seen_by_condition: set[int] = set()
        """The trials whose outcomes a look, or a complete study's results, could have shown."""
        self._last_tap: set[int] = set()
        self.late_corrections = 0
        """Made after a look, or in a complete study."""
        self.marks: list[Mark] = []
        """One for each line."""
        self._first_outcome_stage: int | None = None
        for offset, entry in self.ledger.read():
            if not self.stages:
                self._require_freeze(entry)
                self._begin_stage(Frozen.open(lock, folder.lock.name))
            self._take_line(entry, offset)
        if not self.stages:
            raise EvidenceError(f"{folder.ledger.name} is empty. Restore it from a copy.")

    @property
    def current(self) -> Frozen:
        return self.stages[-1]

    @property
    def primary_stage(self) -> int:
        first = self._first_outcome_stage
        return len(self.stages) - 1 if first is None else first

    @property
    def primary(self) -> Frozen:
        """The study as it stood when the first outcome came. Its verdict is the headline. A
        training counts as an outcome: its losses, and a pilot of it, tell how it will do.

        Once a look has stopped the study, it has only the trials up to that look."""
        return self.completion.counted(self.stages[self.primary_stage])

    @property
    def counted(self) -> Frozen:
        """As `current`, without the trials past a stop."""
        return self.completion.counted(self.current)

    @property
    def has_begun(self) -> bool:
        return self._first_outcome_stage is not None

    @property
    def is_rehearsal(self) -> bool:
        """An amendment cannot make evidence of what was run as a rehearsal."""
        return any(stage.protocol.is_rehearsal for stage in self.stages[self.primary_stage :])

    @property
    def bounds_traces(self) -> bool:
        """A study that began under format 1 goes on keeping values of any size."""
        return self.stages[0].lock.format > 1

    @property
    def amendments(self) -> list[AmendmentEntry]:
        return [event for event, _ in self.events if isinstance(event, AmendmentEntry)]

    def basis(self, condition: Condition) -> tuple[Frozen, Condition]:
        """The stage whose rules score a condition's trials in the ledger: the primary one, or
        the amendment that added the condition."""
        frozen = next(f for f in self.stages[self.primary_stage :] if condition.key in f.positions)
        return frozen, frozen.conditions[frozen.positions[condition.key]]

    def added(self, conditions: Iterable[Condition]) -> set[int]:
        """The positions of the conditions that were added after the first outcome."""
        known = self.primary.positions
        return {i for i, c in enumerate(conditions) if self.has_begun and c.key not in known}

    def is_complete(self, frozen: Frozen) -> bool:
        """Whether a stage of the study has nothing left to run. `completion` has the details."""
        return self.completion.is_complete(frozen)

    def world(self, trial: int) -> int:
        """The number in `worlds` of the stage in which the trial's outcome came."""
        return self.worlds[self.outcomes[trial].stage]

    def objection(self, amended: Frozen) -> str | None:
        """Why this amendment is not allowed, or None. From the first outcome on, every original
        trial is fixed, run or not: changing the rest would be a choice made with data in hand."""
        if self._first_outcome_stage is None:
            return None
        audits = {*self.completion.audited, *(audit.name for audit in self.primary.protocol.audits)}
        current, done = self.current, self.learning.trained.keys()
        trained = [bool(done & set(c.checkpoints.values())) for c in current.conditions]
        fixed = {*self.stages[self.primary_stage].trials, *self.outcomes, *self.judgements.attempts}
        fixed |= {number for number, trial in current.trials.items() if trained[trial.condition]}
        return objection(current, amended, sorted(fixed), sorted(audits))

    def find(self, digest: str) -> Mark | None:
        """The line of the ledger whose hash begins with `digest`."""
        return next((mark for mark in self.marks if mark.digest.startswith(digest)), None)

    def append(self, entries: Iterable[Entry]) -> None:
        """Write all of the entries or, if a reader would refuse one, none."""
        before = self.ledger.end
        try:
            self.ledger.append(entries, self._take_line)
        except BaseException as error:
            if self.ledger.end is not before:  # The state may hold what the file does not.
                vars(self).update(vars(History(self.folder)))
            if isinstance(error, EvidenceError):
                raise EvidenceError(f"Nothing was added to the ledger: {error}") from None
            raise

    def stray_traces(self) -> list[str]:
        """The names of the trace files that no entry accounts for."""
        recorded = {
            self.folder.trace(number).name for number in (*self.outcomes, *self.judgements.attempts)
        }
        names = (path.name for path in self.folder.traces.glob("*.npy"))
        return sorted(name for name in names if name not in recorded and name[0] != ".")

    def outcome_entry(self, offset: int) -> OutcomeEntry:
        entry = self.ledger.entry_at(offset)
        assert isinstance(entry, OutcomeEntry)
        return entry

    def _require_freeze(self, entry: Entry) -> None:
        if not isinstance(entry, FreezeEntry):
            raise self._fault("is not the freeze")
        if entry.lock != self.digest:
            raise EvidenceError(
                f"{self.folder.lock.name} is not the lock that {self.folder.ledger.name} began "
                "with: it was edited or replaced. Restore it from a copy."
            )

    def _take_line(self, entry: Entry, offset: int) -> None:
        self.take(entry, offset)
        end = self.ledger.end
        counts = len(self.outcomes), len(self.stages) - 1, len(self.judgements.corrections)
        self.marks.append(Mark(end.lines, end.head, entry.time, *counts, self.has_begun))

    def take(self, entry: Entry, offset: int) -> None:
        """Apply an entry to the state, without writing it."""
        if isinstance(entry, OutcomeEntry | ErrorEntry):
            self._take_attempt(entry, offset)
        elif isinstance(entry, OperatorEntry):
            self._take_operators(entry, offset)
        elif isinstance(entry, GateEntry | TrainingEntry):
            self._take_learning(entry)
        elif isinstance(entry, RecheckEntry | ResultsEntry):
            self._take_closing(entry)
        elif isinstance(entry, InterimEntry):
            self._take_look(entry)
        elif isinstance(entry, AuditEntry):
            self._take_audit(entry)
        else:
            self._take_event(entry)
        self.completion.take(entry)
        if isinstance(entry, JudgementEntry | CorrectionEntry):
            self._note_what_can_be_seen(entry.trial)
        elif isinstance(entry, InterimEntry) and self.judgements.order:
            self._note_what_can_be_seen(self.judgements.order[-1].trial)
        if self._first_outcome_stage is None and (
            self.outcomes
            or self.completion.audited
            or self.judgements.order
            or self.learning.trained
        ):
            self._first_outcome_stage = len(self.stages) - 1

    def _take_learning(self, entry: GateEntry | TrainingEntry) -> None:
        if why := self.learning.objection(entry, self.current.lock):
            raise self._fault(why)
        self.learning.take(entry, len(self.stages) - 1)
        if isinstance(entry, GateEntry):
            self.check_stages["replay gate", entry.demonstrations] = len(self.stages) - 1
        self.events.append((entry, len(self.outcomes)))

    def _take_event(self, entry: FreezeEntry | SittingEntry | LookEntry | AmendmentEntry) -> None:
        if isinstance(entry, FreezeEntry) and self.events:
            raise self._fault("is a second freeze")
        if isinstance(entry, AmendmentEntry):
            self._take_amendment(entry)
        if isinstance(entry, LookEntry) and self.judgements.order:
            self.seen_by_condition.update(self.outcomes)
        self.events.append((entry, len(self.outcomes)))

    def _take_audit(self, entry: AuditEntry) -> None:
        if entry.name not in self.completion.open_audits(self.current):
            raise self._fault(f'has the audit "{entry.name}", which is not planned or not open')
        self.audits[entry.name] = entry
        self.check_stages["audit", entry.name] = len(self.stages) - 1

    def _take_look(self, entry: InterimEntry) -> None:
        look = self.completion.due_look(self.primary)
        if look is None or look.resets != entry.resets:
            raise self._fault(f"has a look at {entry.resets} resets, which is not due")
        if look is self.primary.lock.looks[-1] and not entry.stops:
            raise self._fault("goes on after the last look")
        if entry.stops:
            self.events.append((entry, len(self.outcomes)))

    def _take_closing(self, entry: RecheckEntry | ResultsEntry) -> None:
        if isinstance(entry, ResultsEntry):
            stage = entry.amendments
            is_due = 0 <= stage < len(self.stages) and self.is_complete(self.stages[stage])
            if not is_due or stage in self.results:
                raise self._fault("has results twice, or before the study is complete")
            self.results[stage] = entry
            return
        for repeat in (*entry.sample, *entry.earlier):
            if repeat.trial not in self.outcomes:
                raise self._fault(f"plays trial {repeat.trial} again, which has no outcome")
        self.sample += entry.sample
        for repeat in entry.earlier:
            self.carried_over.setdefault((repeat.trial, self.worlds[-1]), repeat)
        if entry.earlier:  # They may show that pairs did meet the same world after all.
            self.results = {s: r for s, r in self.results.items() if r.verdict != "invalid"}

    def _take_attempt(self, entry: OutcomeEntry | ErrorEntry, offset: int) -> None:
        number = entry.trial
        trial = self.current.trials.get(number)
        if trial is None:
            raise self._fault(f"has trial {number}, which is not in the schedule")
        condition = self.current.conditions[trial.condition]
        if (entry.levels, entry.run, entry.reset) != (condition.levels, trial.run, trial.reset):
            raise self._fault(f"gives trial {number} another condition, run or reset than planned")
        if self.current.protocol.operator and isinstance(entry, OutcomeEntry):
            raise self._fault(f"gives trial {number} an outcome that no operator judged")
        if number in self.outcomes:
            raise self._fault(f"repeats trial {number}, which had an outcome already")
        if why := self.learning.too_early(self.current.lock, self.current.checkpoint(trial)):
            raise self._fault(why)
        if isinstance(entry, ErrorEntry):
            self.errors[number].append(entry.reason)
            if entry.began:
                self.broken_off.add(number)
            return
        ignores = condition.setup.start_ignores
        if entry.observed is None and self.current.lock.format > 1:
            raise self._fault(f"lacks what the runner observed in trial {number}")
        if entry.start != starts.fingerprint(entry.start_state, ignores):
            raise self._fault(f"gives trial {number} a start state that its fingerprint denies")
        self.unfrozen.update((name, condition.key) for name in entry.unfrozen or ())
        self.outcomes[number] = simulated(entry, ignores, offset, len(self.stages) - 1)
        self.warnings |= dict.fromkeys(entry.warnings or ())

    def _take_operators(self, entry: OperatorEntry, offset: int) -> None:
        operator = self.current.protocol.operator
        if operator is None or entry.trial not in self.current.trials:
            raise self._fault(f"has trial {entry.trial}, which is not in an operator's schedule")
        if why := self.judgements.objection(entry, self.current.protocol):
            raise self._fault(why)
        if not isinstance(entry, JudgementEntry | CorrectionEntry):
            self.judgements.take(entry)
            return
        if isinstance(entry, CorrectionEntry):
            self.late_corrections += bool(self.seen_by_condition)
            self.events.append((entry, len(self.outcomes)))
            self.outcomes.pop(entry.trial, None)
            counted = self.completion.counted
            self.results = {
                stage: results
                for stage, results in self.results.items()
                if entry.trial not in counted(self.stages[stage]).trials
            }
            if self.completion.looks:
                self.completion.withdraw_looks(entry.trial, self.primary)
        elif entry.status != "excluded":
            self.outcomes[entry.trial] = judged(entry, offset, len(self.stages) - 1)
            self.warnings |= dict.fromkeys(entry.episode.warnings if entry.episode else ())
        elif entry.trial in self.seen_by_condition and entry.trial not in self._last_tap:
            raise self._fault(f"excludes trial {entry.trial} after its outcome was shown")
        self.judgements.take(entry)

    def _note_what_can_be_seen(self, last_trial: int) -> None:
        """A complete study's results can be read with no look in the ledger. The release of
        format 1 still let the operator undo and exclude the last trial."""
        if self.is_complete(self.primary):
            if self.stages[0].lock.format == 1:
                self._last_tap |= {last_trial} - self.seen_by_condition
            self.seen_by_condition.update(self.outcomes)

    def _take_amendment(self, entry: AmendmentEntry) -> None:
        amended = Frozen.open(entry.lock, self._place)
        if entry.outcomes != len(self.outcomes):
            raise self._fault(f"counts {entry.outcomes} outcomes where {len(self.outcomes)} exist")
        if why := self.objection(amended):
            raise self._fault(f"is not a valid amendment: {why}")
        for number, attempt in list(self.judgements.starts):
            old, new = self.current.trials[number], amended.trials.get(number)
            if new is None or definition(self.current, old) != definition(amended, new):
                self.judgements.forget(number, attempt)  # What was started is another trial.
        self.learning.reopen_failed_gates()
        self._begin_stage(amended)

    def _begin_stage(self, frozen: Frozen) -> None:
        last = self.worlds[-1] + changes_world(self.current, frozen) if self.stages else 0
        self.worlds.append(last)
        self.stages.append(frozen)
        self.warnings |= dict.fromkeys(frozen.lock.warnings)

    @property
    def _place(self) -> str:
        return f"{self.folder.ledger.name}, line {self.ledger.end.lines}"

    def _fault(self, problem: str) -> EvidenceError:
        return EvidenceError(f"{self._place} {problem}.")
