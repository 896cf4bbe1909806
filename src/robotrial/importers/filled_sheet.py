"""An operator's sheet as it comes back: each row's code, outcome, reason and note, and whatever
else the protocol asks for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from robotrial.analysis.table import TrialStatus
from robotrial.errors import InputError
from robotrial.importers import vocabulary
from robotrial.importers.files import read_file
from robotrial.importers.options import Options
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import FORMULA_GUARD, name_key, quoted

_NAMES = {
    "code": ("code", "blind_code", "trial_code"),
    "outcome": vocabulary.STATUS + vocabulary.OUTCOME,
    "reason": ("reason", "exclusion_reason"),
    "note": ("note", "notes", "comment", "comments"),
}
# A spreadsheet takes a remark that begins with = for a formula, and shows its value.
_OPTIONS = Options(by=tuple(_NAMES), formulas=True)
_FORMULA_ERROR = re.compile(r"#[A-Z][A-Z/0]+[?!]|Err:\d{3}")


@dataclass(frozen=True, kw_only=True)
class FilledRow:
    """One row, as text but for its outcome."""

    place: str
    code: str
    status: TrialStatus
    reason: str
    note: str
    printed: Mapping[str, str]
    """What stands in the columns that were written for the operator to read, where not blank."""
    asked: Mapping[str, str]
    """The same of the further columns that the operator may fill in."""


@dataclass(frozen=True)
class FilledSheet:
    """The rows of a sheet, and what there is to say of the rest of it."""

    origin: str
    rows: tuple[FilledRow, ...]
    unused: tuple[str, ...]
    """Other columns in which something is written."""
    notes: tuple[str, ...]


def is_own_column(name: str) -> bool:
    """Whether a column of this name is read as the code, the outcome, the reason or the note."""
    return any(vocabulary.plain_name(name) in names for names in _NAMES.values())


def read_filled(
    path: Path, printed: Sequence[str], asked: Sequence[str], rules_sheet: str
) -> FilledSheet:
    """Read a sheet. `printed` and `asked` name the other columns that it may have."""
    sheet = read_file(path, replace(_OPTIONS, expected_sheets=(rules_sheet,)))
    columns = _columns(sheet)
    totals = sheet.matches(columns["code"], lambda code: name_key(code) in vocabulary.TOTAL_WORDS)
    sheet = sheet.set_aside(totals, "a total")
    given = {
        name: column for name in (*printed, *asked) if (column := sheet.lookup(name)) is not None
    }
    cells = {name: _texts(sheet, columns.get(name)) for name in _NAMES}
    beside = {name: _texts(sheet, column) for name, column in given.items()}

    def written(names: Sequence[str], row: int) -> dict[str, str]:
        return {name: beside[name][row] for name in names if name in beside and beside[name][row]}

    rows = tuple(
        FilledRow(
            place=sheet.place(row),
            code=cells["code"][row],
            status=_status(sheet, columns["outcome"], row),
            reason=cells["reason"][row],
            note=_intact(sheet, row, cells["note"][row]),
            printed=written(printed, row),
            asked=written(asked, row),
        )
        for row in range(len(sheet))
    )
    others = set(range(len(sheet.header))) - {*columns.values(), *given.values()}
    unused = tuple(sheet.name(c) for c in sorted(others) if not sheet.blank(c).all())
    return FilledSheet(sheet.origin, rows, unused, sheet.notes)


def _columns(sheet: Sheet) -> dict[str, int]:
    columns = {name: found[0] for name in _NAMES if (found := sheet.plainly_named(_NAMES[name]))}
    for name in ("code", "outcome"):
        if name not in columns:
            raise InputError(
                f'{sheet.origin} has no column "{name}", only '
                f"{sheet.names(range(len(sheet.header)))}. Keep the column names that "
                "`robotrial sheet` wrote."
            )
    return columns


def _texts(sheet: Sheet, column: int | None) -> list[str]:
    if column is None:
        return [""] * len(sheet)
    return [re.sub(FORMULA_GUARD, r"\1", text) for text in sheet.text(column)]


def _status(sheet: Sheet, column: int, row: int) -> TrialStatus:
    status = vocabulary.OUTCOME_WORDS.get(sheet.labels(column)[row])
    if status is None or status is TrialStatus.ERROR:
        raise InputError(
            f"{sheet.origin}, {sheet.place(row)}: {quoted(sheet.text(column)[row])} is not an "
            "outcome. Write success, failure, or excluded with a reason and a note, or leave it "
            "blank while the trial is pending."
        )
    return status


def _intact(sheet: Sheet, row: int, note: str) -> str:
    if _FORMULA_ERROR.fullmatch(note):
        raise InputError(
            f"{sheet.origin}, {sheet.place(row)}: the note is {quoted(note)}, as the spreadsheet "
            "took it for a formula. Type it again after an apostrophe ('), or save as .xlsx."
        )
    return note
