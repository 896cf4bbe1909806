"""`robotrial console`."""

from pathlib import Path
from typing import Annotated

import typer


def console(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="The study folder.")
    ] = None,
) -> None:
    """Serve the operator's page for real-robot trials."""
    from robotrial.console import serve

    serve(folder)
