"""The commands for trials on paper, and for corrections."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from robotrial.cli.output import Folder, JsonFlag, next_step, print_json, printable, say
from robotrial.study import Study


def sheet(
    folder: Folder,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help=".csv or .xlsx")],
) -> None:
    """Write the blinded schedule, with an empty outcome column."""
    path = Study(folder).sheet(output)
    say(f"Wrote {path}. Fill in its outcome column.", f"{next_step('import', folder)} {path}")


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
        f"Recorded {imported.new:,} trials; {imported.known:,} were in the ledger already, and "
        f"{imported.pending:,} are pending.",
        *imported.notes,
        next_step("sheet" if imported.pending else "verdict", folder)
        + " --output FILE" * bool(imported.pending),
    )


def correct(
    folder: Folder,
    code: Annotated[str, typer.Argument(metavar="CODE", help="The trial's blind code.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. Readers will see it.")],
) -> None:
    """Withdraw an operator's judgement, so that it can be entered again."""
    Study(folder).correct(code, reason)
    say(f"{code} is open again. Enter its outcome in the console or on a sheet.")


def _ask(statement: str) -> bool:
    return sys.stdin.isatty() and typer.confirm(
        f"At every sitting: {printable(statement)}", err=True
    )
