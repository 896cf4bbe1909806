"""Whoever stands beside a robot during `run` or `pilot`, and what they are asked."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

from robotrial.errors import InputError
from robotrial.evidence.tickets import Ticket
from robotrial.operator.grading import Grading
from robotrial.protocol.operator import Operator

__all__ = ["Answer", "Attendant", "Grading", "Ticket"]


class Answer(NamedTuple):
    """The operator's judgement of one attempt."""

    status: Literal["success", "failure", "excluded"]
    reason: str | None = None
    """Of an exclusion: one that the protocol lists."""
    note: str | None = None
    """An exclusion needs one."""
    stages: int | None = None
    """How many of the protocol's stages the robot completed. A failure needs it, if it has any."""
    failure_mode: str | None = None
    counters: dict[str, int] | None = None
    """An outcome needs a count for each of the protocol's counters."""


class Attendant(ABC):
    """Answers for the operator from Python. It is never told a trial's condition."""

    @abstractmethod
    def confirm(self, operator: Operator) -> bool:
        """Whether each of `operator.confirm` holds, and the robot may be connected."""

    @abstractmethod
    def ready(self, ticket: Ticket) -> bool:
        """True once the scene is reset: the robot then moves. False ends the sitting."""

    def stops(self) -> bool:
        """Asked about every 10 ms while the robot moves, so it must not wait. True ends the
        episode, which is then judged."""
        return False

    @abstractmethod
    def judge(self, ticket: Ticket) -> Answer: ...

    def grade(self, ticket: Ticket, answer: Answer, grading: Grading) -> Answer:
        """The outcome with its stages, failure mode and counters, where the protocol has those.
        It also follows a non-finite action, which is a failure that `judge` is not asked about."""
        return answer

    @abstractmethod
    def recover(self, ticket: Ticket) -> Answer | None:
        """After an exception, a crash or a hang: an exclusion, or None to try again."""

    def tell(self, message: str) -> None:  # noqa: B027
        """What is going on, in words for the operator."""

    def refused(self, error: InputError) -> None:
        """An answer cannot be recorded. Return, and the question is put again."""
        raise error
