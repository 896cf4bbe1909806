"""The console's state machine: it takes the operator's actions, and gives the page its view.

`states` has the table that it follows. The page decides nothing.
"""

import secrets
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from robotrial.console import rehearsal
from robotrial.console.blinding import BlindError, BlindEvidenceError, concealed
from robotrial.console.draft import CRASHED, Draft
from robotrial.console.launching import Launcher
from robotrial.console.states import ACTIONS, Action, State, recorded_state
from robotrial.console.view import Current, Exclusion, Nuisance, PageView, Receipt, Rules
from robotrial.errors import InputError, RobotrialError
from robotrial.evidence.access import command
from robotrial.evidence.entries import Ending
from robotrial.evidence.tickets import Ticket
from robotrial.operator.desk import ConflictError, Desk, Judgement, note_text
from robotrial.operator.recordings import require_recording

LONGEST_BREAK_S = 3600  # After it the robot has cooled and the light has changed: a new sitting.
REMEMBERED_TAPS = 20
UNDONE = "Undone in the console."


class StaleError(ConflictError):
    """An action that came too late: a repeat, or one that another device's has overtaken."""


class Tap(NamedTuple):
    """Where a request comes from: the turn of the view on which it was chosen, and its own id."""

    turn: str
    id: str


@dataclass
class Run:
    """The robot's run that is under way."""

    began: float
    turns: set[str] = field(default_factory=set)
    """From the one at which Start was chosen. A Stop from any of them is meant for this run."""


class Sitting:
    """One operator's stay at the console. It is safe to call from several threads."""

    def __init__(self, desk: Desk) -> None:
        self.desk, self.launcher = desk, Launcher(desk.history)
        self._lock, self._id, self._serials = threading.Lock(), secrets.token_hex(8), count()
        self._done: deque[str] = deque(maxlen=REMEMBERED_TAPS)
        self._run: Run | None = None
        self._saving: Judgement | None = None
        self._problem: str | None = None
        self._advance()

    def view(self) -> PageView:
        with self._lock:
            self._catch_up()
            state, progress = self._state, self.desk.progress
            return PageView(
                sitting=self._id,
                serial=next(self._serials),
                turn=self._turn,
                done=tuple(self._done),
                state=state,
                actions=self._actions(),
                stopping=self.launcher.alive and state != "running",
                problem=self._problem,
                rules=Rules.of(self.desk),
                progress=progress,
                count=str(progress),
                current=None if self._next is None or state == "confirm" else self._current(),
                last=self._receipt(),
                verdict_command=command("verdict", self.desk.history.folder),
            )

    def confirm(self, tap: Tap, statements: Sequence[str]) -> None:
        with self._acting(tap, "confirm"):
            if missing := [s for s in self.desk.operator.confirm if s not in statements]:
                raise InputError(f'Confirm "{missing[0]}" first.')
            self.desk.confirm("console")

    def start(self, tap: Tap) -> None:
        with self._acting(tap, "start"):
            code = self._ticket.code
            self.launcher.check()
            if sample := self.desk.launch_command(code):
                self.launcher.require_program(sample[0])
            self.desk.start(code)
            is_launched = False
            try:
                arguments = self.desk.launch_command(code, self._draft.written)
                is_launched = not arguments or self.launcher.start(code, arguments)
            finally:
                if is_launched:
                    self._run = Run(time.monotonic(), {tap.turn})
                else:
                    self.desk.stop(code, "not started", None)

    def stop(self, tap: Tap) -> None:
        """A page that is behind can still stop the robot. A Stop that overtakes its Start ends the
        turn, so that the Start is refused."""
        with self._lock:
            self._catch_up()
            if tap.id in self._done:
                return
            if not (tap.turn == self._turn or (self._run and tap.turn in self._run.turns)):
                raise StaleError(
                    f"That Stop was for an earlier trial. {self._ticket.code} is running."
                    if self._run
                    else "That Stop came late: the trial had been stopped already."
                )
            self._done.append(tap.id)
            try:
                self._halt()
            finally:
                self._advance()

    def cancel(self, tap: Tap) -> None:
        """End the turn, so that a request which got no answer can no longer take effect."""
        with self._lock:
            if tap.turn == self._turn:
                self._advance()

    def zero(self, tap: Tap) -> None:
        """Loading a policy takes time, and longer for some, which must not count against them."""
        with self._acting(tap, "zero"):
            assert self._run
            self._run.began = time.monotonic()

    def count(self, tap: Tap, name: str, value: int) -> None:
        with self._acting(tap, "count"):
            counts = self._counts() | {name: value}
            self.desk.check(Judgement(self._ticket.code, "success", counters=counts))
            self._draft.change(counts=counts)

    def note(self, tap: Tap, text: str) -> None:
        with self._acting(tap, "note"):
            self._draft.change(note=note_text(text))

    def attach(self, tap: Tap, upload: Path) -> None:
        with self._acting(tap, "attach"):
            require_recording(upload, "That file")
            upload.replace(self._draft.attached)

    def judge(self, tap: Tap, judgement: Judgement) -> None:
        """An outcome takes its note and counts from the draft. An exclusion brings its own note."""
        is_outcome = judgement.status != "excluded"
        with self._acting(tap, "judge" if is_outcome else "exclude"):
            if judgement.code != self._ticket.code:
                raise InputError(f"The trial to judge is {self._ticket.code}.")
            self._halt()
            if is_outcome:
                judgement = replace(judgement, note=self._outcome_note(), counters=self._counts())
            self.desk.check(judgement)
            if self.desk.records and self.launcher.alive:
                self._saving = judgement
            else:
                self._record(judgement)

    def undo(self, tap: Tap) -> None:
        with self._acting(tap, "undo"):
            last = self._receipt()
            assert last
            self.desk.withdraw(last.code, UNDONE)

    def scene(self) -> bytes | None:
        """The simulated robot of a rehearsal, as a GIF."""
        with self._lock:
            return rehearsal.film(self.desk.history, self._next) if self._next else None

    def photo(self) -> Path | None:
        """That of the current attempt's withdrawn exclusion."""
        with self._lock:
            return self._photo() if self._next else None

    def close(self) -> None:
        """Stop the robot, and record a judgement that waited for that."""
        with self._lock:
            self.launcher.finish()
            self._catch_up()
            if self._problem:
                raise BlindError(self._problem)

    @contextmanager
    def _acting(self, tap: Tap, action: Action) -> Iterator[None]:
        with self._lock:
            self._catch_up()
            if tap.turn != self._turn:
                raise StaleError("The page was out of date, so that was not done. Look again.")
            if action not in self._actions():
                raise StaleError("That cannot be done now.")
            self._problem = None
            try:
                yield
                self._done.append(tap.id)
            finally:  # An action that is refused may still have stopped the robot.
                self._advance()

    @property
    def _state(self) -> State:
        if self._next is None:
            return "done"
        if not self.desk.confirmed:
            return "confirm"
        if self._run or self._saving:
            return "running" if self._run else "saving"
        return recorded_state(self.desk.history, self._next)

    def _actions(self) -> tuple[Action, ...]:
        state, desk = self._state, self.desk
        is_seen = self._next is not None and self._next.trial in desk.history.seen_by_condition
        is_filmed = self._next is not None and desk.records and not self._draft.attached.exists()
        barred = {
            "start": self.launcher.alive or (is_seen and state != "withdrawn"),
            "exclude": is_seen or not desk.operator.exclusions,
            "count": not desk.operator.counters,
            "attach": is_filmed and (self.launcher.alive or self._draft.has_recording),
            "undo": not desk.history.judgements.order,
        }
        return tuple(action for action in ACTIONS[state] if not barred.get(action))

    def _advance(self) -> None:
        """Begin a new turn. An attempt that awaits its judgement comes before any that has yet to
        run."""
        self._turn, self._acted = secrets.token_hex(8), time.time()
        if self._run:
            self._run.turns.add(self._turn)
        if self._run is None and self._saving is None:
            tickets = self.desk.open_tickets()
            begun = (t for t in tickets if recorded_state(self.desk.history, t) != "ready")
            self._next = next(begun, tickets[0] if tickets else None)

    def _catch_up(self) -> None:
        """Make the moves that no action causes: after a crash, a finished recording or a break."""
        idle = time.time() - self._acted  # The monotonic clock stands still while a laptop sleeps.
        if self._run and self.launcher.failed:
            with self._unprompted():
                self._halt()
        elif self._saving and not self.launcher.alive:
            judgement, self._saving = self._saving, None
            with self._unprompted(f"{judgement.code} was not recorded. "):
                self._record(judgement)
        elif idle > LONGEST_BREAK_S and self.desk.confirmed and not (self._run or self._saving):
            self.desk.confirmed = False
            self._advance()

    @contextmanager
    def _unprompted(self, lead: str = "") -> Iterator[None]:
        """No request waits for the error of such a move, so the view has it."""
        try:
            with concealed(self.desk.history.folder, InputError):
                yield
        except RobotrialError as error:
            self._problem = f"{lead}{error}"
        self._advance()

    def _halt(self) -> None:
        """Stop the robot if it runs, and record how its run ended."""
        run, self._run = self._run, None
        if run is None:
            return
        self.launcher.stop()
        ending: Ending = "crashed" if self.launcher.failed else "stopped"
        seconds = max(0, (self.launcher.failed_at or time.monotonic()) - run.began)
        try:
            self.launcher.check()
        except BlindEvidenceError:
            ending = "files changed"
        self.desk.stop(self._ticket.code, ending, round(seconds, 1))
        if film := rehearsal.film(self.desk.history, self._ticket):
            self._draft.written.write_bytes(film)

    def _outcome_note(self) -> str | None:
        """Raises if a fault of the harness would pass, unremarked, as the policy's outcome."""
        self.launcher.check()
        state, note = self._state, self._draft.remarks.note
        if "judge" not in ACTIONS[state]:
            raise InputError("This trial has no outcome. Exclude it, or run it again.")
        if state == "crashed" and not note:
            raise InputError("The command crashed. Add a note of why the outcome stands.")
        return f"{note}{CRASHED}" if state == "crashed" else note

    def _record(self, judgement: Judgement) -> None:
        draft = self._draft
        self.desk.record([replace(judgement, seconds=self._seconds(), recording=draft.recording)])
        draft.clear(excluded=judgement.status == "excluded")

    @property
    def _ticket(self) -> Ticket:
        assert self._next
        return self._next

    @property
    def _draft(self) -> Draft:
        return Draft(self.desk.history, self._ticket)

    def _counts(self) -> dict[str, int]:
        return dict.fromkeys(self.desk.operator.counters, 0) | self._draft.remarks.counts

    def _seconds(self) -> float | None:
        if self._run:
            return round(time.monotonic() - self._run.began, 1)
        ticket = self._ticket
        start = self.desk.history.judgements.last_starts.get((ticket.trial, ticket.attempt))
        return start.seconds if start else None

    def _photo(self) -> Path | None:
        earlier = self._draft.earlier
        path = self.desk.history.folder.path / earlier.photo if earlier and earlier.photo else None
        return path if path and path.is_file() else None

    def _receipt(self) -> Receipt | None:
        if not (order := self.desk.history.judgements.order):
            return None
        last = order[-1]
        return Receipt(
            code=self.desk.ticket(last.trial, last.attempt).code,
            status=last.status,
            stages=last.stages,
            lacks_recording=self.desk.records and last.status != "excluded" and not last.recording,
        )

    def _current(self) -> Current:
        ticket, draft, history = self._ticket, self._draft, self.desk.history
        last, earlier = history.judgements.last_run, draft.earlier
        before = (self.desk.ticket(*last) if last else ticket).nuisances
        return Current(
            code=ticket.code,
            start=draft.name,
            placement=ticket.placement,
            description=ticket.description,
            block=ticket.block,
            nuisances=tuple(Nuisance(k, v, v != before[k]) for k, v in ticket.nuisances.items()),
            replacement=ticket.attempt > 1,
            reopened=earlier is not None,
            seconds=self._seconds(),
            note=draft.remarks.note,
            counts=tuple(self._counts().items()),
            has_recording=draft.has_recording,
            exclusion=Exclusion(earlier.reason, earlier.note, self._photo() is not None)
            if earlier and earlier.status == "excluded"
            else None,
            has_scene=rehearsal.is_own(history),
        )
