"""A study's status as its operator may see it."""

from dataclasses import replace

from robotrial.evidence.history import History
from robotrial.study.desk import Desk
from robotrial.study.status import Status


def blinded(status: Status, history: History) -> Status:
    """With codes for conditions, and without the errors' words, which can name a policy."""
    if history.current.protocol.operator is None:
        return status
    desk, attempt = Desk(history), history.judgements.next_attempt
    errors = tuple(
        replace(
            error,
            name=desk.ticket(error.trial, attempt(error.trial)).code,
            reason="an error, which the ledger describes.",
        )
        if error.trial
        else error
        for error in status.open_errors
    )
    return replace(status, open_errors=errors)
