"""The kinds of entry in the ledger."""

from typing import Annotated, Literal

from pydantic import Field

from robotrial.evidence.lock import Lock
from robotrial.evidence.records import Digest, Record, now
from robotrial.evidence.starts import Start


class Timed(Record):
    kind: str
    time: str = Field(default_factory=now)


class FreezeEntry(Timed):
    """The first entry, which ties the chain to the lock."""

    kind: Literal["freeze"] = "freeze"
    format: Literal[1]
    lock: Digest


class SittingEntry(Timed):
    """One invocation of `run` that recorded something."""

    kind: Literal["sitting"] = "sitting"
    context: dict[str, str]
    unrecorded: int
    """Traces that it found with no entry: a sign that the end of the ledger had been cut off."""


class Attempt(Timed):
    kind: Literal["trial"] = "trial"
    trial: int
    levels: dict[str, str]
    run: str | None = None
    reset: int


class ErrorEntry(Attempt):
    """An attempt that gave no outcome. The trial stays open."""

    status: Literal["error"] = "error"
    reason: str


class OutcomeEntry(Attempt):
    status: Literal["success", "failure"]
    reason: str | None = None
    steps: int
    metrics: dict[str, float]
    trace: Digest
    start: Digest
    start_state: Start
    solved_at_reset: bool | None = None
    unfrozen: tuple[str, ...] | None = None
    """Files in the study folder that the trial read and the lock does not cover."""


class AuditCheck(Record):
    name: str
    status: Literal["pass", "fail", "skipped"]
    detail: str


class AuditEntry(Timed):
    kind: Literal["audit"] = "audit"
    name: str
    checks: tuple[AuditCheck, ...] = ()
    error: str | None = None
    """Set when the audit could not be carried out. It stays open, like a trial."""


class LookEntry(Timed):
    """Someone asked for outcomes before the study was complete."""

    kind: Literal["look"] = "look"
    command: str
    outcomes: int


class AmendmentEntry(Timed):
    kind: Literal["amendment"] = "amendment"
    reason: str
    diff: str
    outcomes: int
    results_shown: bool
    rescored: dict[int, bool]
    """Trials to which an amended Python contract gives another outcome than the recorded one."""
    lock: Lock


TrialEntry = Annotated[ErrorEntry | OutcomeEntry, Field(discriminator="status")]
Entry = Annotated[
    FreezeEntry | SittingEntry | TrialEntry | AuditEntry | LookEntry | AmendmentEntry,
    Field(discriminator="kind"),
]
