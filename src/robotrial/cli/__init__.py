"""The `robotrial` command: a thin layer over the Python API."""

import os
import sys
from typing import Annotated

import typer

from robotrial.cli import evidence, learning, lifecycle, operating, results
from robotrial.cli.audit import audit
from robotrial.cli.console import console
from robotrial.cli.output import print_json, printable
from robotrial.cli.plan import plan
from robotrial.cli.schema import schema
from robotrial.cli.score import score
from robotrial.cli.streams import flush_output, prepare_streams
from robotrial.errors import InputError, RobotrialError, plain_warnings

app = typer.Typer(
    help="Preregistered experiments on robot policies. Start with `robotrial demo`.",
    epilog="Exit codes: 0 done or supported, 2 bad input, 3 refuted, 4 inconclusive, "
    "5 incomplete, 6 evidence or audit check failed.",
    no_args_is_help=True,
    rich_markup_mode=None,  # Plain help starts several times faster.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(lifecycle.demo, lifecycle.new, learning.demos, lifecycle.pilot, plan, lifecycle.freeze),
    *(learning.train, lifecycle.run, lifecycle.status),
    *(results.verdict, results.report, results.export),
    *(evidence.verify, evidence.amend, evidence.replay, audit, score),
):
    app.command()(command)
for name, job in (
    ("console", console),
    ("sheet", operating.sheet),
    ("import", operating.import_sheet),
    ("correct", operating.correct),
    ("schema", schema),
):
    app.command(name)(job)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"robotrial {version('robotrial')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Idle BLAS threads spin, taking cores from the workers, and nothing here is large enough to
    # gain from them. Workers would get this setting in any case.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    prepare_streams()
    plain_warnings()
    try:
        try:
            app(prog_name="robotrial")
        finally:
            flush_output()  # At exit it would be too late to report a failure.
    except RobotrialError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}.", InputError.exit_code)


def _fail(message: str, code: int) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
    if "--json" in sys.argv:
        print_json({"error": message, "exit_code": code})
    sys.exit(code)
