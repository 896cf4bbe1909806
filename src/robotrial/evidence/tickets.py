"""Blind codes, and what an operator is told with each."""

import re
from dataclasses import dataclass

from robotrial.errors import InputError
from robotrial.evidence.amendments import definition
from robotrial.evidence.entries import JudgementEntry
from robotrial.evidence.history import History
from robotrial.protocol.blocks import blocks
from robotrial.protocol.operator import Operator
from robotrial.protocol.schedule import reset_order, stream_seed
from robotrial.protocol.selection import Levels

_LETTERS = "CDFGHJKMPRTVWXY"  # None is taken for a digit, and none of their words for a date.
_CODE = re.compile(r"T?0*(\d{1,7})(?:R(\d{1,3}))?-?([A-Z]{3})")


@dataclass(frozen=True)
class Ticket:
    """One attempt at a trial, as the operator may see it."""

    code: str
    """Its own for every attempt, so that nothing can be learnt from one to the next."""
    trial: int
    attempt: int
    placement: int
    description: str | None
    block: int
    nuisances: Levels


def blind_code(history: History, trial: int, attempt: int) -> str:
    """The code that an operator sees for an attempt. Its letters change with what the trial is, so
    an amendment voids the codes that it affects."""
    meaning = definition(history.current, history.current.trials[trial])
    key = stream_seed("code", history.digest, trial, attempt, meaning)
    letters = "".join(_LETTERS[key // len(_LETTERS) ** i % len(_LETTERS)] for i in range(3))
    return f"T{trial:03d}{f'R{attempt - 1}' if attempt > 1 else ''}-{letters}"


class Tickets:
    """Makes and finds the tickets of a study. A placement keeps its original block whatever is
    amended, and added ones form one more."""

    def __init__(self, history: History, operator: Operator) -> None:
        self.history, self.operator = history, operator
        original = history.primary
        rules = original.protocol.operator or operator
        self._blocks = blocks(rules, original.conditions, original.protocol.stopping)
        self._positions = {
            (condition.key, reset): position
            for condition in original.conditions
            for position, reset in enumerate(reset_order(original.protocol, condition))
        }
        self._first = original.conditions[0].key

    def ticket(self, number: int, attempt: int) -> Ticket:
        _, position, _, reset = self.history.current.trials[number]
        keys = self.history.current.conditions[position].key, self._first
        places = [self._positions[key, reset] for key in keys if (key, reset) in self._positions]
        nuisances = self._blocks.nuisances
        block = places[0] // self._blocks.placements if places else len(nuisances)
        return Ticket(
            code=blind_code(self.history, number, attempt),
            trial=number,
            attempt=attempt,
            placement=reset,
            description=self.operator.placements.get(reset),
            block=block + 1,
            nuisances=nuisances[block] if places else dict.fromkeys(nuisances[0], "any"),
        )

    def standing(self, ticket: Ticket) -> JudgementEntry | None:
        attempts = self.history.judgements.attempts.get(ticket.trial, ())
        return attempts[ticket.attempt - 1] if ticket.attempt <= len(attempts) else None

    def find(self, code: str) -> Ticket:
        """The letters tie a code to its study, and catch a mistyped number."""
        match = _CODE.fullmatch("".join(code.upper().split()))
        if match and int(match[1]) in self.history.current.trials:
            ticket = self.ticket(int(match[1]), int(match[2] or 0) + 1)
            if ticket.code.endswith(match[3]):
                return ticket
        message = f'"{code:.40}" is not a code of this study. Check it against the sheet.'
        if self.history.amendments:
            message += " An amendment may have voided the sheet."
        raise InputError(message)
