"""`robotrial console`."""

from pathlib import Path
from typing import Annotated

import typer

from robotrial.cli.output import next_step, say
from robotrial.errors import InputError, require_extra

DEFAULT_PORT = 8420


def console(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="The study folder.")
    ] = None,
    lan: Annotated[
        bool, typer.Option("--lan", help="Serve a phone on this network, behind a QR code.")
    ] = False,
    address: Annotated[
        str | None, typer.Option(metavar="IP", help="With --lan: which of this machine's to use.")
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")
    ] = DEFAULT_PORT,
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
    say(
        f"\n{progress.done:,} of {progress.trials:,} trials are done.",
        next_step("verdict" if progress.done == progress.trials else "console", folder),
    )
