"""What all commands share: results on stdout, everything else on stderr."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.console import Console

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, with rates as fractions.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study folder.")]


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def console(*, stderr: bool = False) -> "Console":
    """A console on which users' text stays text: no markup, emoji codes or highlighting."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
