"""`robotrial console` and `robotrial review`."""

from pathlib import Path
from typing import Annotated

import typer

from robotrial.cli.options import Folder
from robotrial.cli.output import next_step, say
from robotrial.errors import InputError, require_extra

DEFAULT_PORT = 8420

Lan = Annotated[
    bool, typer.Option("--lan", help="Serve a phone on this network, behind a QR code.")
]
Address = Annotated[
    str | None, typer.Option(metavar="IP", help="With --lan: which of this machine's to use.")
]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")]


def console(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="The study folder.")
    ] = None,
    lan: Lan = False,
    address: Address = None,
    port: Port = DEFAULT_PORT,
    rehearsal: Annotated[
        bool, typer.Option("--rehearsal", help="Make a small study on a simulated robot.")
    ] = False,
) -> None:
    """Serve the operator's page for real-robot trials."""
    require_extra("console", "The console")
    from robotrial.console import rehearsal_study, serve

    if rehearsal:
        folder = rehearsal_study(folder)
        say(f"A rehearsal on a simulated robot, in {folder}. Its results mean nothing.")
    if folder is None:
        raise InputError("Name the study's folder, or try `robotrial console --rehearsal`.")
    progress = serve(folder, port=port, lan=lan, address=address)
    say(f"\n{progress}.", next_step("verdict" if progress.has_ended else "console", folder))


def review(
    folder: Folder, lan: Lan = False, address: Address = None, port: Port = DEFAULT_PORT
) -> None:
    """Serve the recordings of real trials to a second, blind judge."""
    require_extra("console", "The review")
    from robotrial.console import serve_review

    done, recordings = serve_review(folder, port=port, lan=lan, address=address)
    say(
        f"\n{done:,} of {recordings:,} recordings are judged.",
        next_step("report" if done == recordings else "review", folder),
    )
