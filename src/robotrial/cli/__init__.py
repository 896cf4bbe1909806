"""The `robotrial` command: a thin layer over the Python API."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from robotrial.cli import evidence, learning, lifecycle, operating, results
from robotrial.cli.audit import audit
from robotrial.cli.compare import compare
from robotrial.cli.console import console, review
from robotrial.cli.options import CheckedCommand
from robotrial.cli.output import print_json
from robotrial.cli.plan import plan
from robotrial.cli.schema import schema
from robotrial.cli.score import score
from robotrial.cli.status import status
from robotrial.cli.streams import flush_output, prepare_streams
from robotrial.errors import InputError, RobotrialError, plain_warnings, printable

_OUT_OF_MEMORY = (
    "There is not enough memory. Look for an input file that is larger than it should be, or use "
    "a machine with more."
)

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
    *(lifecycle.demo, compare, lifecycle.new, learning.demos, lifecycle.pilot, plan),
    lifecycle.freeze,
    *(learning.train, lifecycle.run, status, results.verdict, results.report, results.export),
    *(evidence.verify, evidence.stamp, evidence.amend, evidence.replay, audit, score),
    *(console, operating.sheet, operating.import_sheet, operating.correct, review, schema),
):
    app.command("import" if command is operating.import_sheet else None, cls=CheckedCommand)(
        command
    )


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


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command, by default with the process's arguments, and exit with its code."""
    # Idle BLAS threads spin, taking cores from the workers, and nothing here is large enough to
    # gain from them. Workers would get this setting in any case.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # Collecting the libraries' objects would only delay the exit.
    prepare_streams()
    plain_warnings()
    as_json = "--json" in (sys.argv if arguments is None else arguments)
    try:
        try:
            app(arguments, prog_name="robotrial")
        finally:
            flush_output()  # At exit it would be too late to report a failure.
    except RobotrialError as error:
        _fail(str(error), error.exit_code, as_json)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}.", InputError.exit_code, as_json)
    except MemoryError:
        _fail(_OUT_OF_MEMORY, InputError.exit_code, as_json)


def _fail(message: str, code: int, as_json: bool) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
    if as_json:
        print_json({"error": message, "exit_code": code})
    sys.exit(code)
