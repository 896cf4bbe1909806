"""The commands that take a study from a template to its last trial."""

import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robotrial import arguments
from robotrial.cli.options import Cluster, Folder, JsonFlag, Wait, Workers, template_names
from robotrial.cli.output import console, next_step, print_json, resumable, say
from robotrial.cli.results import Full, show_results
from robotrial.cli.status import REHEARSAL, show_status
from robotrial.errors import IncompleteError, counted
from robotrial.study import Study

if TYPE_CHECKING:
    from robotrial.analysis.results import Results
    from robotrial.study.freeze import Freeze
    from robotrial.study.status import Status

DEMO_FOLDER = "robotrial-demo"


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help=f"Default: a new {DEMO_FOLDER}.")
    ] = None,
    workers: Workers = None,
    full: Full = False,
    json: JsonFlag = False,
) -> None:
    """Make, freeze, run and report the drawer study."""
    arguments.workers(workers)  # Before anything is written.
    names = (Path(DEMO_FOLDER + (f"-{n}" if n > 1 else "")) for n in count(1))
    study = Study.new(folder or next(name for name in names if not name.exists()), "drawer")
    print(f"Freezing the drawer study in {study.path}", file=sys.stderr)
    print(f"Digest: {study.freeze(workers=workers).digest}", file=sys.stderr)
    run_to_report(study, workers, json, full)
    if not json:
        say("Your own study: robotrial new my-study --template compare")


def run_to_report(study: Study, workers: int | None, json: bool, full: bool) -> "Results":
    """Run a frozen study, write its report and show its results. Exits if it stays incomplete."""
    finished = _run(study, workers, None)
    if not finished.complete:
        show_status(finished, study.path, json)
        raise typer.Exit(IncompleteError.exit_code)
    page, results = study.report(film=True), study.verdict()  # Its code has just been run.
    show_results(results, json, full=full)
    if not json:
        from robotrial.report.formats.terminal import print_headline

        say("")
        print_headline(results, console())  # Again, as the first has scrolled away.
        say("", f"Report: {page}")
    return results


def new(
    folder: Folder,
    template: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            autocompletion=template_names,
            help="compare, drawer, latency, real-robot, underwater, integral-gain or "
            "action-interface.",
        ),
    ] = "compare",
    quick: Annotated[
        bool, typer.Option("--quick", help="The reduced size of a template that has one.")
    ] = False,
) -> None:
    """Start a commented, runnable study from a template."""
    state = Study.new(folder, template, quick=quick).status()
    if not state.trainings:
        step = next_step("plan" if template == "real-robot" else "pilot", folder)
    elif state.unrecorded:
        step = next_step("demos", folder) + " (then freeze, train, run)"
    else:
        step = next_step("freeze", folder) + " (then train, run)"
    name = f"quick {template}" if quick else template
    say(
        f"Wrote the {name} study. Edit {folder / 'protocol.toml'}.",
        *([REHEARSAL] if quick and state.rehearsal else []),
        step,
    )


def pilot(
    folder: Folder, workers: Workers = None, full: Full = False, json: JsonFlag = False
) -> None:
    """Try the study on its pilot resets. Never evidence."""
    show_results(Study(folder).pilot(workers=workers), json, full=full)


def freeze(folder: Folder, workers: Workers = None, json: JsonFlag = False) -> None:
    """Check the study, try it out, and write the lock."""
    from robotrial.running.pool import head_start

    with head_start(Path(folder)):
        frozen = Study(folder).freeze(workers=workers)
    if json:
        return print_json(frozen.to_json())
    trainings = f" and {frozen.trainings:,} trainings" if frozen.trainings else ""
    return say(
        *(f"Warning: {warning}" for warning in frozen.power_warnings),
        f"Frozen: {frozen.trials:,} trials{trainings}. The freeze covers:",
        *_covered(frozen),
        *frozen.choices,
        *([REHEARSAL] if frozen.rehearsal else []),
        *(f"Warning: {note}" for note in frozen.notes),
        *(f"Raised in the tryout: {warning}" for warning in frozen.warnings),
        "",
        f"Digest: {frozen.digest}",
        "Publish it now, where others can see its date: in a pushed git tag, or on OSF.",
        next_step("console" if frozen.operated else "train" if frozen.trainings else "run", folder),
    )


def _covered(frozen: "Freeze") -> Iterator[str]:
    from robotrial.evidence.sources import MODULE

    own = (name for name in frozen.files if not name.startswith(MODULE))
    files = [f"{name} (hash only)" if name in frozen.unpublished else name for name in own]
    installed = (name.removeprefix(MODULE) for name in frozen.files if name.startswith(MODULE))
    packages = Counter(name.partition("/")[0].removesuffix(".py") for name in installed)
    files += (f"{counted(number, 'module')} of {package}" for package, number in packages.items())
    kinds = {
        "Files": ["protocol.toml", *files],
        "Packages": [f"{name} {version}" for name, version in frozen.versions.items()],
        "Bundled parts": frozen.parts,
        "Behaviour": [
            *([counted(frozen.models, "compiled MuJoCo model")] if frozen.models else []),
            *(
                [f"{counted(frozen.episodes, 'episode')} that each run must repeat"]
                if frozen.episodes
                else []
            ),
        ],
    }
    for kind, names in kinds.items():
        if names:
            yield textwrap.fill(
                f"{kind}: {', '.join(names)}",
                100,
                initial_indent="  ",
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )


def run(
    folder: Folder,
    workers: Workers = None,
    cluster: Cluster = None,
    wait: Wait = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="How long one step may take, in place of timeout_s."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Run the trials that have no outcome. Running it again resumes."""
    from robotrial.running.pool import head_start

    with nullcontext() if cluster else head_start(Path(folder)):
        finished = _run(Study(folder), workers, timeout, cluster, wait)
    show_status(finished, folder, json)
    if not finished.complete:
        raise typer.Exit(IncompleteError.exit_code)


def _run(
    study: Study,
    workers: int | None,
    timeout: float | None,
    cluster: str | None = None,
    wait: float | None = None,
) -> "Status":
    with resumable("run", study.path, "Finished trials are kept"):
        return study.run(workers=workers, cluster=cluster, wait_s=wait, timeout_s=timeout)
