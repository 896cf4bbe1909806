"""What the operator may do next, and doing it. The ledger holds all that must outlast a crash."""

import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from robotrial.console.launching import Launcher
from robotrial.console.rehearsal import scene
from robotrial.console.view import (
    Current,
    Nuisance,
    PageView,
    Phase,
    Progress,
    Receipt,
    Rules,
    Trouble,
)
from robotrial.errors import InputError
from robotrial.evidence.entries import JudgementEntry
from robotrial.evidence.tickets import Ticket
from robotrial.operator.desk import ConflictError, Desk, Judgement

LONGEST_BREAK_S = 3600  # After it the robot has cooled and the light has changed: a new sitting.
CRASHED = "(The launch command crashed.)"
UNDONE = "Undone in the console."


class StaleError(ConflictError):
    """An action chosen on a page that was out of date: a repeat, or another tab's."""


@dataclass
class Run:
    """The timer of the attempt that this process started."""

    began: float
    launched: bool
    ended: float | None = None

    @property
    def seconds(self) -> float:
        return round((self.ended or time.monotonic()) - self.began, 1)


class Sitting:
    """One operator's stay at the console. It is safe to call from several threads."""

    def __init__(self, desk: Desk) -> None:
        self.desk, self.launcher = desk, Launcher(desk.history)
        self._judgements = desk.history.judgements
        self._lock = threading.Lock()
        self._run: Run | None = None
        self._advance()

    def view(self) -> PageView:
        with self._lock:
            self._end_after_break()
            return PageView(
                turn=self._turn,
                phase=self._phase,
                rules=Rules.of(self.desk.operator),
                progress=self.progress,
                current=self._current(self._ticket) if self._ticket else None,
                last=self._receipt(),
                stopping=self.launcher.alive and self._phase != "running",
            )

    @property
    def progress(self) -> Progress:
        trials = len(self.desk.history.current.trials)
        return Progress(trials - self._open, trials)

    def confirm(self, turn: str, statements: Sequence[str]) -> None:
        with self._acting(turn, "confirm"):
            if missing := [s for s in self.desk.operator.confirm if s not in statements]:
                raise InputError(f'Confirm "{missing[0]}" first.')
            self.desk.confirm("console")

    def start(self, turn: str) -> None:
        with self._acting(turn, "ready", "stopped"):
            assert self._ticket
            if self._phase == "stopped" and not self._repeatable(self._ticket):
                raise InputError("This trial has been run. Judge it, or exclude it.")
            if self.launcher.alive:
                raise InputError("The last command is still stopping. Wait for it.")
            code = self._ticket.code
            arguments = self.desk.launch_command(code)
            self.launcher.check(arguments)
            self.desk.start(code)
            # Stands if the launch raises, so that a robot that never moved cannot be judged.
            self._run = Run(began=1, ended=1, launched=False)
            if not arguments or self.launcher.start(code, arguments):
                self._run = Run(began=time.monotonic(), launched=True)

    def zero(self, turn: str) -> None:
        """Loading a policy takes time, and longer for some, which must not count against them."""
        with self._acting(turn, "running"):
            assert self._run
            self._run.began = time.monotonic()

    def stop(self, code: str) -> None:
        """Needs no turn: a page that is behind must still be able to stop the robot."""
        with self._lock:
            if self._phase == "running" and self._ticket and self._ticket.code == code:
                self._halt()
                self._advance()

    def judge(self, turn: str, judgement: Judgement) -> None:
        with self._acting(turn, "running", "stopped"):
            assert self._ticket
            if judgement.code != self._ticket.code:
                raise InputError(f"The trial to judge is {self._ticket.code}.")
            self._halt()
            if judgement.status != "excluded":
                _require_outcome(self._trouble(self._ticket), judgement.note)
            if self._trouble(self._ticket) == "crashed" and (judgement.note or "").strip():
                judgement = replace(judgement, note=f"{judgement.note} {CRASHED}")
            self.desk.record([replace(judgement, seconds=self._seconds(self._ticket))])
            self._run = None

    def undo(self, turn: str) -> None:
        with self._acting(turn, "ready", "done"):
            if (last := self._receipt()) is None:
                raise InputError("Nothing has been judged yet.")
            self.desk.withdraw(last.code, UNDONE)

    @contextmanager
    def _acting(self, turn: str, *phases: Phase) -> Iterator[None]:
        with self._lock:
            self._end_after_break()
            if turn != self._turn or self._phase not in phases:
                raise StaleError("The page was out of date, so that was not done. Look again.")
            yield
            self._advance()

    def _advance(self) -> None:
        """An attempt that awaits its judgement comes before any that has yet to run."""
        self._turn, self._acted = secrets.token_hex(8), time.time()
        tickets = self.desk.open_tickets()
        self._open = len(tickets)
        awaiting = [ticket for ticket in tickets if self._has_run(ticket)]
        self._ticket = next(iter(awaiting or tickets), None)

    def _end_after_break(self) -> None:
        idle = time.time() - self._acted  # The monotonic clock stands still while a laptop sleeps.
        if idle > LONGEST_BREAK_S and self._phase in ("ready", "stopped"):
            self.desk.confirmed = False
            self._advance()

    def _halt(self) -> None:
        self.launcher.stop()
        if self._run and self._run.ended is None:
            self._run.ended = time.monotonic()

    @property
    def _phase(self) -> Phase:
        if self._ticket is None:
            return "done"
        if not self.desk.confirmed:
            return "confirm"
        if self._run and self._run.ended is None:
            return "running"
        return "stopped" if self._has_run(self._ticket) else "ready"

    def _has_run(self, ticket: Ticket) -> bool:
        started = self._judgements.starts[ticket.trial, ticket.attempt]
        return bool(started or self._withdrawn(ticket))

    def _withdrawn(self, ticket: Ticket) -> JudgementEntry | None:
        return self._judgements.withdrawn(ticket.trial, ticket.attempt)

    def _trouble(self, ticket: Ticket) -> Trouble | None:
        if self._run is None:
            return "interrupted" if self._has_run(ticket) and not self._withdrawn(ticket) else None
        if not self._run.launched:
            return "not started"
        return "crashed" if self.launcher.failed else None

    def _repeatable(self, ticket: Ticket) -> bool:
        """Never at will, which would be an exclusion without a reason. An outcome that was
        entered in a sheet's wrong row leaves, once withdrawn, a trial that has yet to run."""
        started = self._judgements.starts[ticket.trial, ticket.attempt]
        return not started or self._trouble(ticket) is not None

    def _seconds(self, ticket: Ticket) -> float | None:
        if self._run:
            return self._run.seconds if self._run.launched else None
        withdrawn = self._withdrawn(ticket)
        return withdrawn.seconds if withdrawn else None

    def _last(self) -> Ticket | None:
        order = self._judgements.order
        return self.desk.ticket(order[-1].trial, order[-1].attempt) if order else None

    def _receipt(self) -> Receipt | None:
        last = self._last()
        return Receipt(last.code, self._judgements.order[-1].status) if last else None

    def _current(self, ticket: Ticket) -> Current:
        before, withdrawn = (self._last() or ticket).nuisances, self._withdrawn(ticket)
        return Current(
            code=ticket.code,
            placement=ticket.placement,
            description=ticket.description,
            block=ticket.block,
            nuisances=tuple(Nuisance(k, v, v != before[k]) for k, v in ticket.nuisances.items()),
            replacement=ticket.attempt > 1,
            reopened=withdrawn is not None and self._run is None,
            repeatable=self._repeatable(ticket),
            note=withdrawn.note if withdrawn else None,
            seconds=self._seconds(ticket),
            trouble=self._trouble(ticket),
            scene=scene(self.desk.history, ticket, has_run=self._has_run(ticket)),
        )


def _require_outcome(trouble: Trouble | None, note: str | None) -> None:
    """A fault of the harness must not pass, unremarked, as the policy's failure."""
    if trouble == "not started":
        raise InputError("The robot never ran, so there is no outcome. Run it again.")
    if trouble == "crashed" and not (note or "").strip():
        raise InputError("The command crashed. Add a note of why the outcome stands all the same.")
