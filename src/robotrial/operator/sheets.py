"""`sheet` and `import`: an operated study on paper."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from robotrial.arguments import require_output
from robotrial.errors import InputError
from robotrial.evidence.access import command, require_unfrozen
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.tickets import Ticket
from robotrial.importers.files import read_file
from robotrial.importers.options import Options
from robotrial.operator.desk import Desk, open_desk
from robotrial.operator.sheet_files import KINDS, Rows, csv_file, workbook
from robotrial.operator.sheet_rows import CheckedSheet, printed, replacement, to_fill
from robotrial.protocol.operator import Operator

_KEY_COLUMNS = ("code", "placement", "condition", "run", "checkpoint")


@dataclass(frozen=True)
class Imported:
    """What `import` made of a sheet."""

    new: int
    """Rows that were recorded."""
    known: int
    """Rows that the ledger held already."""
    pending: int
    """Trials of the study that are still open, on this sheet or not."""
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def write_sheet(folder: Folder, output: Path, key: Path | None = None) -> Path:
    """Write the open trials as a blind sheet and, if `key` is given, a file of their conditions."""
    for path in filter(None, (output, key)):
        require_output(path, KINDS)
    if key and key.resolve() == output.resolve():
        raise InputError(f"{key} cannot be both the sheet and its key. Name two files.")
    with _paper_desk(folder) as desk:
        require_unfrozen(desk.history, filter(None, (output, key)))
        tickets = desk.open_tickets()
        if not tickets:
            raise InputError(f"No trial is pending. Run `{command('verdict', folder)}`.")
        _require_nothing_lost(desk, output)
        # The title is left out, as it may name the conditions.
        study = f"{'rehearsal' if desk.operator.rehearsal else 'study'} {desk.history.digest[:12]}"
        if key:
            _require_old_key(key)
            _write(key, list(_key_rows(desk, tickets)), f"Key to {study}: not for the operator")
        rows = [_sheet_row(desk, ticket) for ticket in tickets]
        _write(output, rows, f"Trials of {study}", desk)
    return output


def import_sheet(folder: Folder, file: Path, confirm: bool | Callable[[str], bool]) -> Imported:
    """Record all the rows of a filled-in sheet, or none."""
    with _paper_desk(folder) as desk:
        sheet = CheckedSheet(desk, file)
        if sheet.new:
            _require_confirmed(desk.operator, confirm)
            desk.confirm("sheet")
            desk.record(sheet.new)
        notes = (*sheet.notes, *_ending(desk))
        return Imported(len(sheet.new), sheet.known, len(desk.open_tickets()), notes)


def _ending(desk: Desk) -> Iterator[str]:
    """That an early stop has ended the study, and never why."""
    history = desk.history
    if len(history.counted.trials) < len(history.current.trials):
        yield "The study has ended, so run no more of its trials."
        if late := len(history.completion.settled - history.counted.trials.keys()):
            yield f"Trials that came after its end are kept, and decide nothing: {late:,}."


@contextmanager
def _paper_desk(folder: Folder) -> Iterator[Desk]:
    with open_desk(folder) as desk:
        if any(condition.setup.env for condition in desk.history.current.conditions):
            raise InputError(
                "The runner drives this study's robot and records each episode, which a sheet "
                f"cannot. Use `{command('run', folder)}`."
            )
        yield desk


def _require_confirmed(operator: Operator, confirm: bool | Callable[[str], bool]) -> None:
    if not all(confirm(text) if callable(confirm) else confirm for text in operator.confirm):
        statements = "".join(f"\n  {statement}" for statement in operator.confirm)
        raise InputError(
            f"Nothing was recorded. The protocol asks the operator to confirm:{statements}\n"
            "If that held at every sitting, import again with --confirm."
        )


def _sheet_row(desk: Desk, ticket: Ticket) -> dict[str, str]:
    return {"code": ticket.code, **printed(desk, ticket), **dict.fromkeys(to_fill(desk), "")}


def _key_rows(desk: Desk, tickets: Sequence[Ticket]) -> Iterator[dict[str, str]]:
    frozen = desk.history.current
    for ticket in tickets:
        trial = frozen.trials[ticket.trial]
        condition = frozen.conditions[trial.condition]
        loaded = condition.name, trial.run or "", condition.checkpoints[trial.run] or ""
        row = dict(zip(_KEY_COLUMNS, (ticket.code, str(ticket.placement), *loaded), strict=True))
        yield row | replacement(desk, ticket)


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _require_nothing_lost(desk: Desk, path: Path) -> None:
    if not _has_content(path):
        return
    try:
        sheet = CheckedSheet(desk, path)
    except InputError as error:
        raise InputError(
            f"{path} exists, and may hold what the ledger does not. Choose another name. {error}"
        ) from None
    if sheet.new:
        raise InputError(
            f"{path} has outcomes that are not in the ledger ({len(sheet.new):,}). Choose another "
            f"name, or first run `{command('import', desk.history.folder)} {path}`."
        )
    if sheet.remarks:
        raise InputError(
            f"{path} holds what the ledger does not: {sheet.remarks[0]} Choose another name."
        )


def _require_old_key(path: Path) -> None:
    if _has_content(path):
        header = read_file(path, Options()).header
        if header not in (_KEY_COLUMNS, (*_KEY_COLUMNS, "replacement")):
            raise InputError(f"{path} exists, and is not a key. Choose another name.")


def _write(path: Path, rows: Rows, heading: str, desk: Desk | None = None) -> None:
    is_csv = path.suffix.lower() == ".csv"
    try:
        write_whole(path, csv_file(rows) if is_csv else workbook(rows, heading, desk))
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error.strerror}). Close it, or choose another name."
        ) from None
