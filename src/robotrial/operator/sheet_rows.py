"""A filled-in sheet, checked row by row against the schedule and the ledger."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from robotrial.analysis.table import TrialStatus
from robotrial.errors import InputError, listing, suggest
from robotrial.evidence.tickets import Ticket
from robotrial.importers import vocabulary
from robotrial.importers.filled_sheet import FilledRow, is_own_column, read_filled
from robotrial.importers.spelling import label_key, name_key, quoted, tidy
from robotrial.operator.desk import Desk, Judgement
from robotrial.operator.sheet_files import MODE, NO_STAGE, RULES, STAGE, WIDTHS, is_timed
from robotrial.protocol.metrics import SECONDS
from robotrial.protocol.operator import MOST_COUNTED

MOST_ROWS_NAMED = 5
RECORDING = "recording"  # A column that is read but not written: the path of a trial's video.
_OWN_COLUMNS = ("code", "block", "placement", "description", "replacement", RECORDING, *WIDTHS)
_WORDS: dict[TrialStatus, Literal["success", "failure", "excluded"]] = {
    TrialStatus.SUCCESS: "success",
    TrialStatus.FAILURE: "failure",
    TrialStatus.EXCLUDED: "excluded",
}


def printed(desk: Desk, ticket: Ticket) -> dict[str, str]:
    """The columns that the operator reads beside a code."""
    row = {"block": str(ticket.block)}
    for name, level in ticket.nuisances.items():
        row[f"scheduled {name}" if _is_taken(name) else name] = level
    row["placement"] = str(ticket.placement)
    if desk.operator.placements:
        row["description"] = ticket.description or ""
    return row | replacement(desk, ticket)


def to_fill(desk: Desk) -> list[str]:
    """The columns that the operator fills in."""
    return ["outcome", *_graded(desk), "reason", "note"]


def _graded(desk: Desk) -> list[str]:
    wanted = {STAGE: desk.grading.stages, MODE: desk.grading.failure_modes}
    counters = map(_counter_column, desk.grading.counters)
    return [*filter(wanted.get, wanted), *counters, *[SECONDS] * is_timed(desk)]


def _counter_column(name: str) -> str:
    return f"count of {name}" if _is_taken(name) or is_own_column(name) else name


def _is_taken(name: str) -> bool:
    return name_key(name) in map(name_key, _OWN_COLUMNS)


def replacement(desk: Desk, ticket: Ticket) -> dict[str, str]:
    """Paper cannot hand out a new code after an exclusion, so each row carries a spare one."""
    if not (desk.operator.exclusions and desk.operator.replace_excluded):
        return {}
    return {"replacement": desk.ticket(ticket.trial, ticket.attempt + 1).code}


class CheckedSheet:
    """The judgements of a filled-in sheet. Making one raises, naming the row, unless every row can
    be recorded. It records nothing itself."""

    def __init__(self, desk: Desk, path: Path) -> None:
        self._desk, self._home = desk, path.parent
        any_ticket = desk.ticket(min(desk.history.current.trials), 1)
        asked = [*_graded(desk), RECORDING]
        self._sheet = read_filled(path, list(printed(desk, any_ticket)), asked, RULES)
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
            for what in ["note"] * bool(note) + [f'value under "{name}"' for name in row.asked]:
                self._remarks[f"a {what} is recorded only with an outcome."].append(row.place)
            return
        judgement = Judgement(ticket.code, _WORDS[row.status], row.reason, note)
        is_excluded = row.status is TrialStatus.EXCLUDED
        if not is_excluded:
            judgement = self._with_grades(judgement, row.asked)
            seconds = _seconds(row.asked.get(SECONDS, ""), self._desk.operator.time_limit_s)
            judgement = replace(judgement, seconds=seconds)
        if (video := row.asked.get(RECORDING, "")).casefold() not in vocabulary.NOTHING:
            judgement = replace(judgement, recording=self._home / video)
        if self._desk.check(judgement):
            self._require_excluded_before(ticket)
            self._remark_if_withdrawn(ticket, row)
            if is_timed(self._desk) and judgement.seconds is None and not is_excluded:
                remark = (
                    f"{SECONDS} is blank, so the trial has no time. To add it, correct the trial."
                )
                self._remarks[remark].append(row.place)
            self.new.append(judgement)
            return
        self.known += 1
        standing = self._desk.standing(ticket)
        if standing and note and note != tidy(standing.note or ""):
            self._remarks["the note is new, and the ledger keeps its own."].append(row.place)
        if standing and judgement.seconds not in (None, standing.seconds):
            remark = (
                "the time is new, and the ledger keeps its own. To change it, correct the trial."
            )
            self._remarks[remark].append(row.place)
        if standing and judgement.recording and not standing.recording:
            remark = "a recording is taken only with a new outcome. To add it, correct the trial."
            self._remarks[remark].append(row.place)

    def _with_grades(self, judgement: Judgement, asked: Mapping[str, str]) -> Judgement:
        grading = self._desk.grading
        modes = {label_key(tidy(mode)): mode for mode in grading.failure_modes}
        mode = label_key(asked.get(MODE, ""))
        columns = {name: _counter_column(name) for name in grading.counters}
        return replace(
            judgement,
            stages=_completed(asked.get(STAGE, ""), list(grading.stages)),
            failure_mode=modes.get(mode, None if mode in vocabulary.NOTHING else asked[MODE]),
            counters={name: _count(asked[c], c) for name, c in columns.items() if c in asked},
        )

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


def _completed(written: str, stages: Sequence[str]) -> int | None:
    """How many stages a cell says were completed. None if it is blank or struck out."""
    names = [NO_STAGE, *stages]
    known = {str(number): number for number in range(len(names))}
    known |= {label_key(tidy(name)): number for number, name in enumerate(names)}
    key = label_key(written)
    if key in known:
        return known[key]
    if key in vocabulary.NOTHING:
        return None
    raise InputError(
        f"{quoted(written)} is not a stage. Write the last one that the robot completed, or its "
        f"number. {suggest(written, names)}"
    )


def _count(written: str, column: str) -> int:
    key = label_key(written)
    if not (key.isascii() and key.isdigit() and len(key) <= len(str(MOST_COUNTED))):
        raise InputError(
            f"{quoted(written)} under {quoted(column)} is not a count. Write a whole number from 0 "
            f"to {MOST_COUNTED}."
        )
    return int(key)


def _seconds(written: str, limit_s: float | None) -> float | None:
    """None if the cell is blank or struck out. A comma before three digits may mark thousands."""
    if label_key(written) in vocabulary.NOTHING:
        return None
    number = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+|,[0-9]{1,2})?) ?s?", written.casefold())
    if not number:
        raise InputError(
            f"{quoted(written)} under {quoted(SECONDS)} is not a time. Write the seconds as a "
            "number, such as 72.5."
        )
    seconds = float(number[1].replace(",", "."))
    if limit_s and seconds > limit_s:
        raise InputError(
            f"{quoted(written)} under {quoted(SECONDS)} is past the time limit. A trial that ran "
            f"out of time is a failure of {limit_s:g} seconds."
        )
    return seconds


def _differs(written: str, scheduled: str) -> bool:
    return label_key(written) != label_key(tidy(scheduled))
