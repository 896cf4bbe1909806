"""The commands with which a study is checked, changed in the open, and watched."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from robotrial.cli.options import Folder, JsonFlag, Reason, Workers
from robotrial.cli.output import next_step, print_json, say, tally
from robotrial.errors import EvidenceError
from robotrial.study import Study


def verify(
    folder: Folder,
    against: Annotated[
        str | None,
        typer.Option(metavar="DIGEST", help="A published digest, of the freeze or the ledger."),
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Simulate every trace again. Runs the study's code.")
    ] = False,
    workers: Workers = None,
    json: JsonFlag = False,
) -> None:
    """Check all the evidence."""
    found = Study(folder).verify(against=against, replay=replay, workers=workers)
    if json:
        print_json(found.to_json())
    else:
        counts = tally([check.status for check in found.checks])
        holds = "holds" if found.complete else "holds so far, in an incomplete study"
        say(f"The evidence {holds if found.passed else 'does not hold'}: {counts}.", "")
        for check in found.checks:
            say(f"{check.status:12}{check.name}", textwrap.indent(check.detail, " " * 14))
        if found.digest:
            say("", f"Freeze digest: {found.digest}", f"Ledger digest: {found.ledger_digest}")
    if not found.passed:
        raise typer.Exit(EvidenceError.exit_code)


def amend(
    folder: Folder,
    reason: Reason,
    json: JsonFlag = False,
) -> None:
    """Record the edits made to a frozen study."""
    made = Study(folder).amend(reason)
    if json:
        return print_json(made.to_json())
    shown = "results had been shown or could be read" if made.results_shown else "no results shown"
    beside = ["The original verdict stays the headline, with the amended one beside it."]
    return say(
        f"Amended, with {made.outcomes:,} outcomes in the ledger and {shown}.",
        made.diff,
        *(f"Warning: {note}" for note in made.notes),
        *beside * made.reanalysed,
        f"Ledger digest: {made.ledger_digest}",
        next_step("status" if made.pending else "report", folder),
    )


def replay(
    folder: Folder,
    trial: Annotated[int, typer.Argument(metavar="TRIAL", help="Its number, as in `export`.")],
    beside: Annotated[
        int | None, typer.Option(metavar="TRIAL", help="A second trial, shown side by side.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help=".gif or .mp4")
    ] = None,
) -> None:
    """Write a trial's video from its trace."""
    say(f"Wrote {Study(folder).replay(trial, beside=beside, output=output)}")
