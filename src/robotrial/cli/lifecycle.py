"""The commands that take a study from a template to its last trial."""

import shlex
import sys
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robotrial.cli.output import Folder, JsonFlag, Workers, next_step, print_json, say
from robotrial.cli.results import show_results
from robotrial.errors import IncompleteError, listing
from robotrial.study import Study

if TYPE_CHECKING:
    from robotrial.study.status import Status

DEMO_FOLDER = "robotrial-demo"
MOST_ERRORS_SHOWN = 5


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help=f"Default: a new {DEMO_FOLDER}.")
    ] = None,
    workers: Workers = None,
    json: JsonFlag = False,
) -> None:
    """Make, freeze, run and report the drawer study."""
    names = (Path(DEMO_FOLDER + (f"-{n}" if n > 1 else "")) for n in count(1))
    study = Study.new(folder or next(name for name in names if not name.exists()), "drawer")
    print(f"Freezing the drawer study in {study.path}", file=sys.stderr)
    print(f"Digest: {study.freeze().digest}", file=sys.stderr)
    finished = _run(study, workers, None)
    if not finished.complete:
        _show_status(finished, study.path, json)
        raise typer.Exit(IncompleteError.exit_code)
    page = study.report()
    show_results(study.verdict(), json)
    if not json:
        say("", f"Report: {page}", "Your own study: robotrial new my-study --template compare")


def new(
    folder: Folder,
    template: Annotated[
        str, typer.Option(metavar="NAME", help="compare, drawer, latency or real-robot.")
    ] = "compare",
) -> None:
    """Start a commented, runnable study from a template."""
    Study.new(folder, template)
    say(
        f"Wrote the {template} study. Edit {folder / 'protocol.toml'}.",
        next_step("plan" if template == "real-robot" else "pilot", folder),
    )


def pilot(folder: Folder, workers: Workers = None, json: JsonFlag = False) -> None:
    """Try the study on its pilot resets. Never evidence."""
    show_results(Study(folder).pilot(workers=workers), json)


def freeze(folder: Folder, json: JsonFlag = False) -> None:
    """Check the study, try each condition, and write the lock."""
    frozen = Study(folder).freeze()
    if json:
        return print_json(frozen.to_json())
    own = [name for name in frozen.files if not name.startswith("module:")]
    return say(
        f"Frozen: {frozen.trials:,} trials. Files covered: {listing(['protocol.toml', *own], 8)}.",
        *(f"Warning: {note}" for note in frozen.notes),
        "",
        f"Digest: {frozen.digest}",
        "Publish it now, where others can see its date: in a pushed git tag, or on OSF.",
        next_step("console" if frozen.operated else "run", folder),
    )


def run(
    folder: Folder,
    workers: Workers = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="How long one step may take, in place of timeout_s."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Run the trials that have no outcome. Running it again resumes."""
    finished = _run(Study(folder), workers, timeout)
    _show_status(finished, folder, json)
    if not finished.complete:
        raise typer.Exit(IncompleteError.exit_code)


def status(folder: Folder, json: JsonFlag = False) -> None:
    """Show progress and errors, but no outcomes."""
    _show_status(Study(folder).status(), folder, json)


def _run(study: Study, workers: int | None, timeout: float | None) -> "Status":
    try:
        return study.run(workers=workers, timeout_s=timeout)
    except KeyboardInterrupt:
        resume = f"robotrial run {shlex.quote(str(study.path))}"
        print(f"\nStopped. Finished trials are kept, and `{resume}` resumes.", file=sys.stderr)
        raise


def _show_status(state: "Status", folder: Path, json: bool) -> None:
    if json:
        return print_json(state.to_json())
    if not state.frozen:
        return say(f"Not frozen: {state.trials:,} trials planned.", next_step("freeze", folder))
    word = "Complete" if state.complete else "Running" if state.running else "Incomplete"
    counts = {"with errors": state.errors, "pending": state.pending, "after a retry": state.retried}
    counts |= {"of them excluded": state.excluded, "audits open": state.open_audits}
    rest = "".join(f", {number:,} {what}" for what, number in counts.items() if number)
    lines = [f"{word}: {state.done:,} of {state.trials:,} trials have an outcome{rest}."]
    for error in state.open_errors[:MOST_ERRORS_SHOWN]:
        which = f"Trial {error.trial} ({error.name}, reset {error.reset})"
        lines.append(f"  {which if error.trial else error.name}: {error.reason}")
    if len(state.open_errors) > MOST_ERRORS_SHOWN:
        lines.append(f"  And {len(state.open_errors) - MOST_ERRORS_SHOWN:,} more; --json has all.")
    if state.complete:
        lines += [f"Ledger digest: {state.ledger_digest}", next_step("verdict", folder)]
    elif state.operated and not state.running:
        lines.append(next_step("console", folder))
    elif not state.running:
        lines.append(
            next_step("run", folder) + (" (it retries errors)" if state.open_errors else "")
        )
    return say(*lines)
