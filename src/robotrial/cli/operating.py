"""The commands for trials on paper, and for corrections."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from robotrial.cli.options import Folder, JsonFlag, Reason
from robotrial.cli.output import next_step, print_json, say
from robotrial.errors import command_line, printable
from robotrial.study import Study


def sheet(
    folder: Folder,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help=".csv or .xlsx")],
    key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write each code's condition, for the loader only."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Write the blinded schedule, with an empty outcome column."""
    path = Study(folder).sheet(output, key=key)
    if json:
        return print_json({"path": str(path), "key": key and str(key)})
    if key:
        say(f"Wrote the key to {key}. Keep it from whoever judges the trials.")
    return say(
        f"Wrote {path}. Fill in its outcome column: success, failure or excluded.",
        f"{next_step('import', folder)} {command_line(path)}",
    )


def import_sheet(
    folder: Folder,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The filled-in sheet.")],
    confirm: Annotated[
        bool, typer.Option("--confirm", help="The protocol's statements held at every sitting.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Record a filled-in sheet: all its rows, or none."""
    imported = Study(folder).import_sheet(file, confirm=confirm or _ask)
    if json:
        return print_json(imported.to_json())
    return say(
        f"Rows recorded: {imported.new:,}. In the ledger already: {imported.known:,}. "
        f"Trials pending: {imported.pending:,}.",
        *imported.notes,
        next_step("sheet", folder) + " --output FILE"
        if imported.pending
        else next_step("verdict", folder),
    )


def correct(
    folder: Folder,
    code: Annotated[str, typer.Argument(metavar="CODE", help="The trial's blind code.")],
    reason: Reason,
) -> None:
    """Withdraw an operator's judgement, so that it can be entered again."""
    Study(folder).correct(code, reason)
    say(f"{code} is open again. The ledger keeps the first judgement beside the next.")


def _ask(statement: str) -> bool:
    return sys.stdin.isatty() and typer.confirm(
        f"At every sitting: {printable(statement)}", err=True
    )
