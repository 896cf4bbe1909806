"""`robotrial schema`."""

from pathlib import Path
from typing import Annotated

import typer

from robotrial import arguments
from robotrial.cli.output import say


def schema(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it to this file.")
    ] = None,
) -> None:
    """Print the JSON Schema of protocol.toml, for an editor."""
    from robotrial.protocol.json_schema import schema_text

    if output is None:
        return say(schema_text())
    output = arguments.path(output, "--output")
    arguments.require_output(output, [".json"])
    output.write_text(f"{schema_text()}\n", encoding="utf-8", newline="\n")
    return say(f"Wrote {output}")
