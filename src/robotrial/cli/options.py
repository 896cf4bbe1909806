"""The options that several commands take, and what holds for all options."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from robotrial.arguments import templates
from robotrial.errors import InputError

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study folder.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, with rates as fractions.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. Readers will see it.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Worker processes. Default: the cores available.")
]


Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on, as tcp://HOST:PORT."),
]
Wait = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="How long the cluster may have no workers. Default: 30."),
]


def flag(name: str) -> str:
    """The option for a keyword of the Python API."""
    return "--" + name.replace("_", "-")


def template_names() -> list[str]:
    """The templates' names, for the shell's completion."""
    return list(templates())


class CheckedCommand(TyperCommand):
    """A command that refuses an empty value, as a shell makes of a variable that is not set."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given, _, _ = self.make_parser(ctx).parse_args(list(args))
        for parameter in () if ctx.resilient_parsing else self.params:
            value = given.get(parameter.name or "")
            values = value if isinstance(value, list | tuple) else [value]
            if any(isinstance(text, str) and not text.strip() for text in values):
                named = parameter.param_type_name == "option"
                name = parameter.opts[0] if named else parameter.metavar
                raise InputError(
                    f"{name} is empty. Give a value; if a variable holds it, set that."
                )
        return super().parse_args(ctx, args)
