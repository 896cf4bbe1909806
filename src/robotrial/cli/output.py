"""Printing: results go to stdout, and everything else to stderr."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from robotrial.errors import command_line, printable

if TYPE_CHECKING:
    from rich.console import Console


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def console(*, stderr: bool = False) -> "Console":
    """A console on which users' text stays text: no markup, emoji codes or highlighting."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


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


def tally(statuses: Sequence[str]) -> str:
    """Count the statuses of checks in words: "1 failed, 4 passed"."""
    words = {"fail": "failed", "pass": "passed"}
    kinds = (kind for kind in dict.fromkeys((*words, *statuses)) if kind in statuses)
    return ", ".join(f"{statuses.count(kind)} {words.get(kind, kind)}" for kind in kinds)


def next_step(name: str, folder: Path) -> str:
    return f"Next: robotrial {name} {command_line(folder)}"
