"""The operator at a terminal. Questions go to stderr, which leaves stdout to the results."""

import sys
from collections.abc import Sequence

from robotrial.errors import InputError, printable
from robotrial.operator.attendant import Answer, Attendant, Grading, Ticket
from robotrial.protocol.operator import MOST_COUNTED, Operator

if sys.platform == "win32":
    import msvcrt

    def _has_typed() -> bool:
        return msvcrt.kbhit()

    def _forget_typed() -> None:
        while msvcrt.kbhit():
            msvcrt.getwch()

else:
    import select
    import termios

    def _has_typed() -> bool:
        return bool(select.select([sys.stdin], [], [], 0)[0])

    def _forget_typed() -> None:
        termios.tcflush(sys.stdin, termios.TCIFLUSH)


class Terminal(Attendant):
    """The attendant that asks a person at the keyboard."""

    def __init__(self) -> None:
        if not all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr)):
            raise InputError(
                "This study moves a robot, and an operator must reset and judge each trial. Run "
                "it in a terminal, with stdin and stderr not redirected, or pass an attendant= "
                "from Python."
            )
        self._exclusions: tuple[str, ...] = ()

    def confirm(self, operator: Operator) -> bool:
        self._exclusions = operator.exclusions
        self.tell(f"Rubric {operator.rubric_version}: {operator.rubric}")
        questions = [f"Confirm: {statement}" for statement in operator.confirm]
        return all(
            self._choose(f"{question} [y/n]", {"y": "yes", "n": "no"}) == "y"
            for question in (*questions, "Is it safe to connect the robot?")
        )

    def ready(self, ticket: Ticket) -> bool:
        levels = "".join(f", {name} {level}" for name, level in ticket.nuisances.items())
        self.tell(f"\n{ticket.code} (block {ticket.block}{levels})")
        self.tell(
            ": ".join(filter(None, (f"Placement {ticket.placement}", ticket.description))),
        )
        question = "Reset the scene and stand clear. Enter starts the robot; q quits."
        if self._choose(question, {"": "", "q": "quit"}) == "q":
            return False
        self.tell("Running. Enter ends the episode; Ctrl-C also ends the sitting.")
        return True

    def stops(self) -> bool:
        return _has_typed()

    def judge(self, ticket: Ticket) -> Answer:
        options = {"s": "success", "f": "failure"} | self._exclude
        while True:
            choice = self._choose(f"{ticket.code}: {_menu(options)}?", options)
            if choice != "e":
                note = self._ask("Note, if any:") or None
                return Answer("success" if choice == "s" else "failure", note=note)
            if exclusion := self._exclusion():
                return exclusion

    def grade(self, ticket: Ticket, answer: Answer, grading: Grading) -> Answer:
        if answer.status == "failure" and grading.stages:
            stages = ["none", *(f"{name}: {text}" for name, text in grading.stages.items())]
            self._list(stages, 0)
            options = {str(number): name for number, name in enumerate(["none", *grading.stages])}
            completed = self._choose("Which was the last stage that it completed?", options)
            answer = answer._replace(stages=int(completed))
        if answer.status == "failure" and grading.failure_modes:
            modes = self._list(grading.failure_modes, 1)
            choice = self._choose("Which failure mode, if any?", modes | {"": ""})
            answer = answer._replace(failure_mode=modes.get(choice))
        return answer._replace(counters={name: self._count(name) for name in grading.counters})

    def recover(self, ticket: Ticket) -> Answer | None:
        options = {"r": "retry"} | self._exclude
        while self._choose(f"{ticket.code}: {_menu(options)}? Ctrl-C quits.", options) == "e":
            if exclusion := self._exclusion():
                return exclusion
        return None

    def tell(self, message: str) -> None:
        print(printable(message), file=sys.stderr)

    def refused(self, error: InputError) -> None:
        self.tell(str(error))

    @property
    def _exclude(self) -> dict[str, str]:
        return {"e": "exclude"} if self._exclusions else {}

    def _exclusion(self) -> Answer | None:
        reasons = self._list(self._exclusions, 1)
        choice = self._choose("Which reason, or [b]ack?", reasons | {"b": "back"})
        if choice == "b":
            return None
        while not (note := self._ask("What happened?")):
            pass
        return Answer("excluded", reasons[choice], note)

    def _list(self, texts: Sequence[str], first: int) -> dict[str, str]:
        """Show the texts with numbers, and give them by their numbers."""
        numbered = {str(number): text for number, text in enumerate(texts, first)}
        for number, text in numbered.items():
            self.tell(f"  {number}. {text}")
        return numbered

    def _count(self, name: str) -> int:
        counts = set(map(str, range(MOST_COUNTED + 1)))
        while (typed := self._ask(f"Count of {name}:")) not in counts:
            pass
        return int(typed)

    def _choose(self, question: str, options: dict[str, str]) -> str:
        """The key of the option whose key or word is typed."""
        keys = {word.casefold(): key for key, word in options.items()} | {k: k for k in options}
        while (typed := self._ask(question).casefold()) not in keys:
            pass
        return keys[typed]

    def _ask(self, question: str) -> str:
        _forget_typed()  # Or an Enter that was pressed while waiting would start the robot.
        print(printable(question), end=" ", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line:
            raise KeyboardInterrupt
        return line.strip()


def _menu(options: dict[str, str]) -> str:
    return ", ".join(f"[{key}]{word[1:]}" for key, word in options.items())
