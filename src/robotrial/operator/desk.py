"""An operator's view of a study: blind codes in, judgements out. It names no condition.

The console, the paper sheet and the wall-clock runner all record through it.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from robotrial.errors import InputError, suggest
from robotrial.evidence.access import command, exclusively, open_study, require_frozen
from robotrial.evidence.entries import (
    CorrectionEntry,
    Ending,
    EpisodeRecord,
    JudgementEntry,
    SittingEntry,
    StartEntry,
    StopEntry,
)
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.hashing import digest
from robotrial.evidence.history import History
from robotrial.evidence.tickets import Ticket, Tickets
from robotrial.operator import recordings
from robotrial.operator.grading import Grades, Grading
from robotrial.protocol.launch import launch_command, records
from robotrial.protocol.operator import Operator, typed
from robotrial.trials.inventory import machine
from robotrial.trials.jobs import require_unchanged

LONGEST_NOTE = 2000  # characters
LARGEST_PHOTO = 20_000_000  # bytes

_PHOTOS = {b"\xff\xd8\xff": "jpg", b"\x89PNG": "png"}


class ConflictError(InputError):
    """The ledger already says something else about this trial."""


@dataclass(frozen=True)
class Judgement:
    """What an operator says of the attempt with this blind code."""

    code: str
    status: Literal["success", "failure", "excluded"]
    reason: str | None = None
    note: str | None = None
    photo: bytes | None = None
    """JPEG or PNG."""
    seconds: float | None = None
    episode: EpisodeRecord | None = None
    stages: int | None = None
    """How many the robot completed. A success needs none, as it has completed all."""
    failure_mode: str | None = None
    counters: Mapping[str, int] | None = None
    recording: Path | None = None
    """A video. Without one, the attempt keeps that of its withdrawn judgement."""


@dataclass(frozen=True)
class TrialCount:
    """How many of the trials are done. It never tells why a study has ended."""

    done: int
    trials: int
    may_stop_early: bool
    has_ended: bool

    def __str__(self) -> str:
        if self.may_stop_early and self.has_ended:
            return f"The study has ended after {self.done:,} trials"
        return f"{self.done:,} of {'at most ' * self.may_stop_early}{self.trials:,} trials are done"


@contextmanager
def open_desk(folder: Folder) -> Iterator["Desk"]:
    """The study's desk, for one process at a time, while the frozen files are unchanged."""
    require_frozen(folder)
    with exclusively(folder):
        desk = Desk(open_study(folder))
        require_unchanged(desk.history)
        lines = desk.history.ledger.end.lines
        try:
            desk.take_looks()  # The last sitting may have been cut off just before one.
            yield desk
        finally:  # Not sooner, since the last judgement can be undone until the sitting ends.
            if desk.history.ledger.end.lines > lines and not desk.open_tickets():
                from robotrial.trials.results import record_results

                record_results(desk.history)


class Desk(Tickets):
    """Hands out an operator's tickets, and checks and records their judgements."""

    def __init__(self, history: History) -> None:
        operator = history.current.protocol.operator
        if operator is None:
            raise InputError(
                "The protocol has no [operator] table, so no person judges its trials. Use "
                f"`{command('run', history.folder)}`."
            )
        # The protocol's own `rehearsal`, or one that an amendment took back, marks the desk too.
        super().__init__(history, operator.model_copy(update={"rehearsal": history.is_rehearsal}))
        self.grading = Grading.of(history.current.protocol)
        self.records = any(map(records, history.current.conditions))
        """Whether the launch command writes a recording."""
        self.confirmed = False
        """Whether this sitting has begun."""

    @property
    def progress(self) -> TrialCount:
        completion, frozen = self.history.completion, self.history.current
        return TrialCount(
            done=len(completion.settled),
            trials=len(frozen.trials),
            may_stop_early=frozen.protocol.stopping is not None,
            has_ended=not completion.has_open_trials(frozen),
        )

    def open_tickets(self) -> list[Ticket]:
        """The attempts still to be run, in order. A replacement comes at once."""
        history = self.history
        numbers = sorted(history.completion.open_trials(history.current))
        return [self.ticket(n, history.judgements.next_attempt(n)) for n in numbers]

    def confirm(self, via: str) -> None:
        """Begin a sitting. Call it once the operator has confirmed each of `operator.confirm`."""
        context = machine() | {"via": via}
        self.history.append(
            [SittingEntry(context=context, unrecorded=0, confirmed=self.operator.confirm)]
        )
        self.confirmed = True

    def start(self, code: str) -> None:
        """Record that the robot is about to move, so that a start with no judgement shows."""
        ticket = self.find(code)
        self._require_confirmed()
        if self.standing(ticket) or ticket not in self.open_tickets():
            raise ConflictError(f"{ticket.code} is not open.")
        self.history.append([StartEntry(trial=ticket.trial, attempt=ticket.attempt)])

    def stop(self, code: str, ending: Ending, seconds: float | None) -> None:
        """Record how the attempt's last start ended."""
        ticket = self.find(code)
        entry = StopEntry(
            trial=ticket.trial, attempt=ticket.attempt, ending=ending, seconds=seconds
        )
        self.history.append([entry])

    def launch_command(self, code: str, recording: Path | None = None) -> tuple[str, ...]:
        """Empty if there is none. It tells the condition, so the operator must not see it."""
        ticket = self.find(code)
        trial = self.history.current.trials[ticket.trial]
        condition = self.history.current.conditions[trial.condition]
        return launch_command(condition, trial.run, trial.reset, ticket.code, recording)

    def check(self, judgement: Judgement) -> bool:
        """Whether a judgement is new. Raises if it cannot be recorded, whatever precedes it."""
        ticket, entry = self.find(judgement.code), self._entry(judgement)
        if (standing := self.standing(ticket)) is None:
            self._require_episode(judgement)
            if judgement.recording:
                recordings.require_recording(judgement.recording, str(judgement.recording))
            return True
        if (standing.status, standing.reason) != (entry.status, entry.reason):
            said = f"as {standing.status}{f' ({standing.reason})' if standing.reason else ''}"
        elif any(getattr(standing, key) != getattr(entry, key) for key in Grades._fields):
            said = "with another stage, failure mode or count"
        else:
            return False
        raise ConflictError(
            f"{ticket.code} is recorded {said}. To change that, first run "
            f"`{command('correct', self.history.folder)} {ticket.code} --reason TEXT`."
        )

    def record(self, judgements: Sequence[Judgement]) -> int:
        """Record all or none, passing over what is recorded already. Returns how many were new."""
        new = [judgement for judgement in judgements if self.check(judgement)]
        if not new:
            return 0
        self._require_confirmed()
        entries, rehearsed = list(map(self._entry, new)), self.history.judgements.copy()
        for judgement, entry in zip(new, entries, strict=True):
            if why := rehearsed.objection(entry, self.history.current.protocol):
                raise ConflictError(f"{judgement.code} {why}.")
            rehearsed.take(entry)
        self.history.append(list(map(self._with_files, new, entries)))
        self.take_looks()
        return len(entries)

    def take_looks(self) -> None:
        """Take the looks of `[stopping]` that are due, which may leave no trial open."""
        if self.history.completion.due_look(self.history.primary):
            from robotrial.trials.looks import take_looks  # It loads the whole analysis.

            take_looks(self.history)

    def withdraw(self, code: str, reason: str) -> None:
        """Open a judged attempt again. The judgement stays in the ledger, with this after it."""
        ticket = self.find(code)
        entry = CorrectionEntry(
            trial=ticket.trial, attempt=ticket.attempt, reason=note_text(reason) or ""
        )
        if not entry.reason:
            raise InputError("Give the reason for the correction.")
        if self.history.judgements.objection(entry, self.history.current.protocol):
            raise ConflictError(f"{ticket.code} has no judgement, or its replacement has one too.")
        self.history.append([entry])

    def _entry(self, judgement: Judgement) -> JudgementEntry:
        ticket, excluded = self.find(judgement.code), judgement.status == "excluded"
        given = Grades(judgement.stages, judgement.failure_mode, dict(judgement.counters or {}))
        return JudgementEntry(
            trial=ticket.trial,
            attempt=ticket.attempt,
            status=judgement.status,
            **self.grading.checked(ticket.code, judgement.status, given)._asdict(),
            replaced=excluded and self.operator.replace_excluded,
            reason=self._exclusion(judgement, ticket) if excluded else None,
            note=note_text(judgement.note),
            photo=None if judgement.photo is None else _photo_name(judgement.photo),
            seconds=judgement.seconds,
            episode=judgement.episode,
        )

    def _with_files(self, judgement: Judgement, entry: JudgementEntry) -> JudgementEntry:
        """Put the photo and the recording into the study, and name the recording in the entry."""
        folder = self.history.folder
        if judgement.photo and entry.photo:
            (folder.path / entry.photo).parent.mkdir(exist_ok=True)
            write_whole(folder.path / entry.photo, judgement.photo)
        earlier = self.history.judgements.earlier(entry.trial, entry.attempt)
        recording = earlier.recording if earlier else None
        if judgement.recording:
            recording = recordings.store(folder, judgement.recording)
        return entry.model_copy(update={"recording": recording})

    def _exclusion(self, judgement: Judgement, ticket: Ticket) -> str:
        reason = exclusion_reason(self.operator, ticket.code, judgement.reason, judgement.note)
        if self.standing(ticket) is None and ticket.trial in self.history.seen_by_condition:
            raise InputError(
                f"{ticket.code} cannot be excluded: its outcome could be read with its condition, "
                "and exclusions are made blind."
            )
        return reason

    def _require_episode(self, judgement: Judgement) -> None:
        """An outcome without one would count as no steps, and drop out of every metric."""
        behind_gymnasium = self.history.current.conditions[0].setup.env
        if behind_gymnasium and judgement.status != "excluded" and judgement.episode is None:
            raise InputError(
                f"{judgement.code}: this study's outcomes come with their episodes. Judge it in "
                f"`{command('run', self.history.folder)}`."
            )

    def _require_confirmed(self) -> None:
        if not self.confirmed:
            raise InputError("Confirm the protocol's statements for this sitting first.")


def exclusion_reason(operator: Operator, code: str, reason: str | None, note: str | None) -> str:
    """The reason as the protocol spells it. Raises unless it is listed and has a note."""
    listed = {typed(text): text for text in operator.exclusions}
    given = " ".join((reason or "").split())
    if typed(given) not in listed:
        raise InputError(
            f'{code}: "{given:.80}" is not a reason for exclusion that the protocol lists, so the '
            f"trial is a success or a failure. {suggest(given, listed.values())}"
        )
    if not note_text(note):
        raise InputError(f"{code}: an exclusion needs a note of what happened.")
    return listed[typed(given)]


def note_text(note: str | None) -> str | None:
    """The note as it is recorded, or None if it is blank. Raises if it is too long."""
    if note and len(note) > LONGEST_NOTE:
        raise InputError(f"The note has {len(note):,} characters. Shorten it to {LONGEST_NOTE:,}.")
    return (note or "").strip().encode(errors="replace").decode() or None


def _photo_name(content: bytes) -> str:
    """Named by its hash, which puts the photo under the ledger's chain."""
    kind = next((kind for magic, kind in _PHOTOS.items() if content.startswith(magic)), None)
    if kind is None or len(content) > LARGEST_PHOTO:
        raise InputError(f"A photo must be a JPEG or PNG of at most {LARGEST_PHOTO // 10**6} MB.")
    return f"photos/{digest(content)}.{kind}"
