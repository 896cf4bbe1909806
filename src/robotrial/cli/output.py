"""What all commands share: results on stdout, everything else on stderr."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robotrial.errors import command_line

if TYPE_CHECKING:
    from rich.console import Console

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, with rates as fractions.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study folder.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Worker processes. Default: the cores available.")
]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def template_names() -> list[str]:
    """For the shell's completion."""
    from importlib.resources import files

    return sorted(t.name for t in (files("robotrial") / "templates").iterdir() if t.is_dir())


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def console(*, stderr: bool = False) -> "Console":
    """A console on which users' text stays text: no markup, emoji codes or highlighting."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """A stranger's study must not be able to send the terminal control codes."""
    return _CONTROL.sub("?", text)


def say(*lines: str) -> None:
    print(printable("\n".join(lines)))


@contextmanager
def resumable(name: str, folder: Path, kept: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        resume = command_line("robotrial", name, folder)
        print(f"\nStopped. {kept}, and `{resume}` resumes.", file=sys.stderr)
        raise


def next_step(name: str, folder: Path) -> str:
    return f"Next: robotrial {name} {command_line(folder)}"
