"""The commands with which a study is checked, dated, changed in the open, and watched."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from robotrial import arguments
from robotrial.cli.options import Folder, JsonFlag, Reason, Workers
from robotrial.cli.output import next_step, print_json, say, tally
from robotrial.errors import EvidenceError, InputError, counted
from robotrial.study import Study


def verify(
    folder: Folder,
    against: Annotated[
        str | None,
        typer.Option(metavar="DIGEST", help="A published digest, of the freeze or the ledger."),
    ] = None,
    trust: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="CERT", help="A root certificate to check the stamps against. Repeatable."
        ),
    ] = None,
    replay: Annotated[
        bool,
        typer.Option(
            "--replay",
            help="Simulate every trace again, and the policies on a sample. Runs the study's code.",
        ),
    ] = False,
    workers: Workers = None,
    json: JsonFlag = False,
) -> None:
    """Check all the evidence."""
    found = Study(folder).verify(against=against, trust=trust or (), replay=replay, workers=workers)
    if json:
        print_json(found.to_json())
    else:
        counts = tally([check.status for check in found.checks])
        holds = "holds" if found.complete else "holds so far, in an incomplete study"
        say(f"The evidence {holds if found.passed else 'does not hold'}: {counts}.")
        say(*found.notes, "")
        for check in found.checks:
            say(f"{check.status:12}{check.name}", textwrap.indent(check.detail, " " * 14))
        if found.digest:
            say("", f"Freeze digest: {found.digest}", f"Ledger digest: {found.ledger_digest}")
    if not found.passed:
        raise typer.Exit(EvidenceError.exit_code)


def stamp(
    folder: Folder,
    authority: Annotated[
        str, typer.Option(metavar="URL", help="An RFC 3161 service. It gets only the digest.")
    ],
    json: JsonFlag = False,
) -> None:
    """Get a signed time for the present digest."""
    made = Study(folder).stamp(authority)
    if json:
        return print_json(made.to_json())
    return say(
        f'"{made.authority}" vouches that by {made.time} the study held {made.covers}.',
        *(f"Warning: {note}" for note in made.notes),
        f"Ledger digest: {made.digest}",
        f"Wrote {made.path}",
        f"{next_step('verify', folder)} --trust CERT, with the authority's root certificate",
    )


def amend(
    folder: Folder,
    reason: Reason,
    workers: Workers = None,
    json: JsonFlag = False,
) -> None:
    """Record the edits made to a frozen study."""
    made = Study(folder).amend(reason, workers=workers)
    if json:
        return print_json(made.to_json())
    shown = "had been shown or could be read" if made.results_shown else "had not been shown"
    beside = ["The original verdict stays the headline, with the amended one beside it."]
    return say(
        f"Amended, with {made.outcomes:,} outcomes in the ledger. Results {shown}.",
        made.diff,
        *(f"Warning: {note}" for note in made.notes),
        *beside * made.reanalysed,
        f"Ledger digest: {made.ledger_digest}",
        next_step("status" if made.pending else "report", folder),
    )


def replay(
    folder: Folder,
    trial: Annotated[
        int | None, typer.Argument(metavar="[TRIAL]", help="Its number, as in the report.")
    ] = None,
    beside: Annotated[
        int | None, typer.Option(metavar="TRIAL", help="A second trial, shown side by side.")
    ] = None,
    failures: Annotated[
        bool, typer.Option("--failures", help="Write a GIF of each failed trial, into a folder.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help=".gif or .mp4. With --failures, a folder."
        ),
    ] = None,
    workers: Workers = None,
) -> None:
    """Write a trial's video from its trace."""
    arguments.workers(workers)
    if trial is not None and not failures:
        say(f"Wrote {Study(folder).replay(trial, beside=beside, output=output)}")
    elif not failures or trial is not None or beside is not None:
        raise InputError("Give either a trial's number or --failures.")
    elif videos := Study(folder).replay_failures(output=output, workers=workers):
        say(f"Wrote {counted(len(videos), 'video')} into {videos[0].parent}")
    else:
        say("No trial has failed, so there is nothing to film.")
