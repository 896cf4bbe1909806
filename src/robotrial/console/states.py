"""The states of the console, and what the operator may do in each.

    confirm -> ready -> running -> stopped -> (saving) -> ready, or done

A start can also end as `crashed`, `not started`, `files changed` or `interrupted`. The state of an
attempt is read from the ledger, so an undo or a restart brings back the very state that it left.
"""

from typing import Literal

from robotrial.evidence.entries import Ending
from robotrial.evidence.history import History
from robotrial.evidence.tickets import Ticket

State = (
    Literal["confirm", "ready", "running", "interrupted", "withdrawn", "saving", "done"] | Ending
)
Action = Literal[
    "confirm", "start", "stop", "zero", "count", "note", "attach", "judge", "exclude", "undo"
]

_JUDGING: tuple[Action, ...] = ("count", "note", "attach", "judge", "exclude")
# A trial is never run again at will, which would be an exclusion without a reason.
ACTIONS: dict[State, tuple[Action, ...]] = {
    "confirm": ("confirm",),
    "ready": ("start", "undo"),
    "running": ("stop", "zero", "count", "judge", "exclude"),
    "stopped": _JUDGING,
    "crashed": ("start", *_JUDGING),
    "interrupted": ("start", *_JUDGING),  # The console went down while the robot ran.
    "withdrawn": ("start", *_JUDGING),  # From a sheet, where it may have been in the wrong row.
    "not started": ("start", "exclude"),
    "files changed": ("start", "exclude"),
    "saving": (),  # The judgement waits for the launch command to finish its recording.
    "done": ("undo",),
}


def recorded_state(history: History, ticket: Ticket) -> State:
    """The state of an open attempt whose robot is not running."""
    if start := history.judgements.last_starts.get((ticket.trial, ticket.attempt)):
        return start.ending or "interrupted"
    return "withdrawn" if history.judgements.withdrawn(ticket.trial, ticket.attempt) else "ready"
