"""A robot with its operator beside it: what `run` and `pilot` share on a wall clock."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from robotrial.errors import EvidenceError, InputError
from robotrial.evidence.folder import Folder
from robotrial.evidence.records import now
from robotrial.evidence.scoring import NON_FINITE_ACTION
from robotrial.evidence.traces import Trace
from robotrial.operator.attendant import Answer, Attendant, Grading, Ticket
from robotrial.operator.terminal import Terminal
from robotrial.protocol.operator import Operator
from robotrial.running.live import STOPPED, Perform, UnjudgedEpisode
from robotrial.running.messages import Fault
from robotrial.running.recipe import Recipe
from robotrial.running.robot import Robot

LOG = "robot.log"
Keep = Callable[[UnjudgedEpisode | Fault], None]


def confirmed(attendant: Attendant | None, operator: Operator) -> Attendant:
    """The attendant, or the terminal for None, once the operator has confirmed the statements."""
    attendant = attendant or Terminal()
    if attendant.confirm(operator) is not True:
        raise InputError("The operator did not confirm, so nothing was run. Start again when set.")
    return attendant


@contextmanager
def open_station(
    folder: Folder,
    recipes: Collection[Recipe],
    frozen: Mapping[Path, str] | None,
    attendant: Attendant,
    operator: Operator,
) -> Iterator["Station"]:
    """For the holder of the study's mutex. Nothing is loaded until the first trial needs it."""
    with (
        (folder.scratch / LOG).open("ab", buffering=0) as log,
        closing(Robot(folder.path, recipes, frozen, log)) as robot,
    ):
        yield Station(robot, attendant, operator, log)


@dataclass
class Station:
    """Plays an episode on the robot when the operator is ready, and asks for its judgement."""

    robot: Robot
    attendant: Attendant
    operator: Operator
    log: BinaryIO
    rehearsed: bool = False

    def play(
        self, ticket: Ticket, recipe: Recipe, start: Callable[[], None], keep: Keep
    ) -> UnjudgedEpisode | Fault | None:
        """None when the operator leaves. `start` is called before the robot moves, and `keep`
        with what came of it, even on Ctrl-C."""
        self._rehearse(ticket.placement)
        while True:
            self.attendant.tell("Getting the next trial ready ...")
            self._note(ticket.code)
            if fault := self.robot.prepare(recipe, ticket.placement):
                return self._kept(fault, keep)
            if not self.attendant.ready(ticket):
                return None
            start()
            self.robot.start(Perform(recipe, ticket.placement, self.operator.time_limit_s))
            if played := self._kept(self._outcome(keep), keep):
                return played
            self.attendant.tell("It was stopped before the policy's first command.")

    def ask(
        self,
        ticket: Ticket,
        played: UnjudgedEpisode | Fault,
        grading: Grading,
        check: Callable[[Answer], object],
    ) -> Answer | None:
        """None to try again after a fault. `check` raises for an answer that will not do."""
        question = self.attendant.recover if isinstance(played, Fault) else self.attendant.judge
        has_failed = isinstance(played, UnjudgedEpisode) and played.reason == NON_FINITE_ACTION
        if has_failed:
            self.attendant.tell(f"{ticket.code} ended on a non-finite action. That is a failure.")
        if isinstance(played, Fault):
            self.attendant.tell(f"{ticket.code} ended in an error, with no outcome. {self._where}")
        while True:
            given = Answer("failure") if has_failed else question(ticket)
            if given is None and isinstance(played, Fault):
                return None
            try:
                answer = _fitting(given, played)
                if grading and answer.status != "excluded":
                    graded = _fitting(self.attendant.grade(ticket, answer, grading), played)
                    answer = graded._replace(status=answer.status)
                check(answer)
            except InputError as error:
                self.attendant.refused(error)
            else:
                return answer

    def _rehearse(self, reset: int) -> None:
        if self.rehearsed:
            return
        self.attendant.tell("Loading the conditions ...")
        if fault := self.robot.rehearse(reset):
            self._log_fault(fault)
            raise InputError(f"A condition could not be loaded, so no trial began. {self._where}")
        self.rehearsed = True

    def _outcome(self, keep: Keep) -> UnjudgedEpisode | Fault:
        try:
            return self.robot.outcome(self.attendant.stops)
        except KeyboardInterrupt:
            self.robot.interrupt()
            self.attendant.tell("\nThe robot gets no more commands. Closing it ...")
            # Kept to be judged, or Ctrl-C would give a trial that is going badly another chance.
            self._kept(self.robot.outcome(), keep)
            raise

    def _kept(self, played: UnjudgedEpisode | Fault, keep: Keep) -> UnjudgedEpisode | Fault | None:
        if isinstance(played, Fault):
            self._log_fault(played, keep)
        elif played.reason == STOPPED and not Trace.decode(played.trace).steps:
            return None
        else:
            keep(played)
        return played

    def _log_fault(self, fault: Fault, keep: Keep = lambda _: None) -> None:
        self._note(fault.reason)
        keep(fault)
        if fault.fatal:
            raise EvidenceError(f"Code or data is not as it was frozen. {self._where}")

    def _note(self, text: str) -> None:
        self.log.write(f"[{now()}] {text}\n".encode(errors="replace"))

    @property
    def _where(self) -> str:
        return f"The cause can tell the condition: have someone else read it in {self.log.name}."


def _fitting(answer: object, played: UnjudgedEpisode | Fault) -> Answer:
    if not isinstance(answer, Answer) or answer.status not in ("success", "failure", "excluded"):
        raise InputError(
            f'{answer!r:.80} is no judgement. Give Answer("success"), Answer("failure") or '
            'Answer("excluded", reason, note).'
        )
    if isinstance(played, Fault) and answer.status != "excluded":
        raise InputError(f"An error is never a {answer.status}. Try again, or exclude the trial.")
    return answer
