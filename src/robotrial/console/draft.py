"""What an attempt has gathered before its judgement: a note, counts and a recording.

They are files in the study's scratch folder, so that a restart of the console loses none of them.
"""

from pathlib import Path

from pydantic import BaseModel

from robotrial.evidence.folder import write_whole
from robotrial.evidence.history import History
from robotrial.evidence.tickets import Ticket
from robotrial.operator.recordings import kind_of

CRASHED = " (The launch command crashed.)"  # ends the note of such a trial in the ledger


class Remarks(BaseModel):
    """The note and the counts that will go with the outcome."""

    note: str | None = None
    counts: dict[str, int] = {}


class Draft:
    """The draft for an attempt's last start. Starting it again begins a new one."""

    def __init__(self, history: History, ticket: Ticket) -> None:
        attempt, home = (ticket.trial, ticket.attempt), history.folder.scratch.absolute() / "drafts"
        home.mkdir(exist_ok=True)
        self.name = f"{ticket.code}-{history.judgements.starts[attempt]}"
        self.earlier = history.judgements.earlier(*attempt)
        self.written = home / f"{self.name}.mp4"
        """Where the launch command writes its recording."""
        self.attached = home / f"{self.name}.attached"
        self._remarks = home / f"{self.name}.json"

    @property
    def remarks(self) -> Remarks:
        """After an undo they are the withdrawn outcome's. An exclusion's note is not among them."""
        if self._remarks.is_file():
            return Remarks.model_validate_json(self._remarks.read_bytes())
        if self.earlier is None or self.earlier.status == "excluded":
            return Remarks()
        note = self.earlier.note and self.earlier.note.removesuffix(CRASHED)
        return Remarks(note=note, counts=self.earlier.counters or {})

    def change(self, **remarks: object) -> None:
        changed = self.remarks.model_copy(update=remarks)
        write_whole(self._remarks, changed.model_dump_json().encode())

    @property
    def recording(self) -> Path | None:
        """The one that is not yet in the ledger."""
        return next(filter(kind_of, (self.attached, self.written)), None)

    @property
    def has_recording(self) -> bool:
        return bool(self.recording or (self.earlier and self.earlier.recording))

    def clear(self, *, excluded: bool) -> None:
        """Remove what the ledger now has. It has no counts of an exclusion, which may be undone."""
        if recording := self.recording:
            recording.unlink()
        if excluded:
            self.change()
        else:
            self._remarks.unlink(missing_ok=True)
