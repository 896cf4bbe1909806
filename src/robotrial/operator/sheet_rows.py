"""A filled-in sheet, checked row by row against the schedule and the ledger."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from robotrial.analysis.table import TrialStatus
from robotrial.errors import InputError, listing
from robotrial.evidence.tickets import Ticket
from robotrial.importers.filled_sheet import FilledRow, read_filled
from robotrial.importers.spelling import label_key, name_key, quoted, tidy
from robotrial.operator.desk import Desk, Judgement
from robotrial.operator.sheet_files import RULES, TO_FILL

MOST_ROWS_NAMED = 5
_OWN_COLUMNS = ("code", "block", "placement", "description", "replacement", *TO_FILL)
_WORDS: dict[TrialStatus, Literal["success", "failure", "excluded"]] = {
    TrialStatus.SUCCESS: "success",
    TrialStatus.FAILURE: "failure",
    TrialStatus.EXCLUDED: "excluded",
}


def printed(desk: Desk, ticket: Ticket) -> dict[str, str]:
    """The columns that the operator reads beside a code."""
    row = {"block": str(ticket.block)}
    for name, level in ticket.nuisances.items():
        row[f"scheduled {name}" if name_key(name) in _OWN_COLUMNS else name] = level
    row["placement"] = str(ticket.placement)
    if desk.operator.placements:
        row["description"] = ticket.description or ""
    return row | replacement(desk, ticket)


def replacement(desk: Desk, ticket: Ticket) -> dict[str, str]:
    """Paper cannot hand out a new code after an exclusion, so each row carries a spare one."""
    if not (desk.operator.exclusions and desk.operator.replace_excluded):
        return {}
    return {"replacement": desk.ticket(ticket.trial, ticket.attempt + 1).code}


class CheckedSheet:
    """The judgements of a filled-in sheet. Making one raises, naming the row, unless every row can
    be recorded. It records nothing itself."""

    def __init__(self, desk: Desk, path: Path) -> None:
        self._desk = desk
        any_ticket = desk.ticket(min(desk.history.current.trials), 1)
        self._sheet = read_filled(path, list(printed(desk, any_ticket)), RULES)
        self._rows: dict[tuple[int, int], tuple[Ticket, FilledRow]] = {}
        self._remarks: defaultdict[str, list[str]] = defaultdict(list)
        self.new: list[Judgement] = []
        """In the schedule's order, each replacement after its exclusion."""
        self.known = 0
        for row in self._sheet.rows:
            with self._at(row):
                self._identify(row)
        for _, (ticket, row) in sorted(self._rows.items()):
            with self._at(row):
                self._judge(ticket, row)

    @property
    def remarks(self) -> list[str]:
        """On what the sheet says and the ledger will not."""
        found = [f"{listing(at, MOST_ROWS_NAMED)}: {text}" for text, at in self._remarks.items()]
        if self._sheet.unused:
            found.append(f"columns that are not recorded: {listing(self._sheet.unused)}.")
        return found

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self._sheet.notes, *(f"{self._sheet.origin}: {remark}" for remark in self.remarks))

    @contextmanager
    def _at(self, row: FilledRow) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise type(error)(f"{self._sheet.origin}, {row.place}: {error}") from None

    def _identify(self, row: FilledRow) -> None:
        try:
            ticket = self._desk.find(row.code)
        except InputError:
            if (
                row.status is TrialStatus.PENDING
                and not row.reason
                and "placement" not in row.printed
            ):
                self._remarks["set aside, with neither a code nor an outcome."].append(row.place)
                return
            if row.code:
                raise
            raise InputError("the code is blank. Write the trial's code in this row.") from None
        if earlier := self._rows.get((ticket.trial, ticket.attempt)):
            raise InputError(
                f"{ticket.code} is also in {earlier[1].place}. {self._mend(*earlier, row)}"
            )
        self._rows[ticket.trial, ticket.attempt] = ticket, row
        scheduled = printed(self._desk, ticket)
        changed = [name for name, text in row.printed.items() if _differs(text, scheduled[name])]
        if "placement" in changed:
            raise InputError(
                f"{ticket.code} is for placement {ticket.placement}, not "
                f"{quoted(row.printed['placement'])}. Check that no column was sorted or shifted "
                "alone. A trial on another placement is not this trial."
            )
        for name in changed:
            remark = f"column {quoted(name)} differs from the schedule, which is what reports use."
            self._remarks[remark].append(row.place)

    def _mend(self, ticket: Ticket, *rows: FilledRow) -> str:
        if self._desk.operator.replace_excluded and TrialStatus.EXCLUDED in (
            r.status for r in rows
        ):
            again = self._desk.ticket(ticket.trial, ticket.attempt + 1)
            return f"The replacement of an excluded trial has its own code: {again.code}."
        return "Keep one row for each code."

    def _judge(self, ticket: Ticket, row: FilledRow) -> None:
        note = self._note(row)
        if row.status is TrialStatus.PENDING:
            if note:
                self._remarks["a note is recorded only with an outcome."].append(row.place)
            return
        judgement = Judgement(ticket.code, _WORDS[row.status], row.reason, note)
        if self._desk.check(judgement):
            self._require_excluded_before(ticket)
            self._remark_if_withdrawn(ticket, row)
            self.new.append(judgement)
            return
        self.known += 1
        standing = self._desk.standing(ticket)
        if standing and note and note != tidy(standing.note or ""):
            self._remarks["the note is new, and the ledger keeps its own."].append(row.place)

    def _note(self, row: FilledRow) -> str:
        """People also write why a trial failed under `reason`."""
        if row.status is TrialStatus.EXCLUDED:
            return row.note
        if label_key(row.reason) in map(label_key, self._desk.operator.exclusions):
            raise InputError(
                f"{quoted(row.reason)} is a reason for exclusion, but the outcome is not "
                '"excluded". Write excluded, or move the reason to the note.'
            )
        return "; ".join(filter(None, (row.reason, row.note)))

    def _require_excluded_before(self, ticket: Ticket) -> None:
        if ticket.attempt == 1:
            return
        if not self._desk.operator.replace_excluded:
            raise InputError(f"{ticket.code} is a replacement, and the protocol allows none.")
        before = self._desk.ticket(ticket.trial, ticket.attempt - 1)
        last = self.new[-1] if self.new and self.new[-1].code == before.code else None
        judged = self._desk.standing(before) or last
        if judged is None or judged.status != "excluded":
            raise InputError(
                f"{ticket.code} replaces {before.code}, which is not excluded. Only an excluded "
                "trial is run again: mark that one, or remove this row."
            )

    def _remark_if_withdrawn(self, ticket: Ticket, row: FilledRow) -> None:
        """An old copy of the sheet would otherwise undo a correction in silence."""
        withdrawn = (entry for _, entry in self._desk.history.judgements.corrections)
        this = ticket.trial, ticket.attempt, _WORDS[row.status]
        if this in ((entry.trial, entry.attempt, entry.status) for entry in withdrawn):
            remark = "the outcome is one that was withdrawn before. Check that it is meant."
            self._remarks[remark].append(row.place)


def _differs(written: str, scheduled: str) -> bool:
    return label_key(written) != label_key(tidy(scheduled))
