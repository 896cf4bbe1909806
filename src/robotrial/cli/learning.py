"""The commands that make a study's demonstrations and checkpoints."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robotrial.cli.options import Cluster, Folder, JsonFlag, Wait, Workers
from robotrial.cli.output import next_step, print_json, resumable, say
from robotrial.cli.status import error_lines, gate_line
from robotrial.errors import EvidenceError, IncompleteError
from robotrial.study import Study

if TYPE_CHECKING:
    from robotrial.training.demos import RecordedFolder
    from robotrial.training.train import Trainings

GATE_FAILED = "A frozen study trains and runs nothing until every replay succeeds."


def demos(
    folder: Folder,
    workers: Workers = None,
    format: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Also write them for another trainer, such as lerobot."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The new folder for that format.")
    ] = None,
    instruction: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The task in words, in place of the environment's."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Record the demonstrations that the study lacks. Running it again resumes."""
    with resumable("demos", folder, "Finished episodes are kept"):
        found = Study(folder).demos(
            workers=workers, format=format, output=output, instruction=instruction
        )
    if json:
        print_json(found.to_json())
    else:
        reason = " --reason TEXT" if found.next_step == "amend" else ""
        say(
            *(line for recorded in found.folders for line in _folder_lines(recorded)),
            *map(gate_line, found.prerequisites),
            next_step(found.next_step, folder) + reason if found.passed else GATE_FAILED,
        )
    if not found.passed:
        raise typer.Exit(EvidenceError.exit_code)


def train(
    folder: Folder,
    workers: Workers = None,
    cluster: Cluster = None,
    wait: Wait = None,
    json: JsonFlag = False,
) -> None:
    """Train the checkpoints that a frozen study lacks. Running it again resumes."""
    kept = (
        "Finished trainings are kept" if cluster else "Trainings are kept as far as they were saved"
    )
    with resumable("train", folder, kept):
        found = Study(folder).train(workers=workers, cluster=cluster, wait_s=wait)
    if json:
        print_json(found.to_json())
    else:
        say(*_training_lines(found), next_step("run" if found.complete else "train", folder))
    if not found.complete:
        raise typer.Exit(IncompleteError.exit_code)


def _folder_lines(recorded: "RecordedFolder") -> Iterator[str]:
    yield (
        f"{'Reused' if recorded.reused else 'Recorded'} {recorded.folder}: {recorded.kept:,} "
        f"episodes from {recorded.tried:,} resets, {recorded.training:,} to train on and "
        f"{recorded.validation:,} held out."
    )
    yield f"  {recorded.steps:,} steps, with commands for {', '.join(recorded.interfaces)}."
    yield f"  Digest: {recorded.digest}"
    if recorded.exported:
        yield f"  Wrote the {recorded.training:,} to train on into {recorded.exported}."


def _training_lines(found: "Trainings") -> Iterator[str]:
    done = [training for training in found.trainings if training.sha256]
    minutes = sum(training.cpu_seconds or 0 for training in done) / 60
    restored = f", {found.restored:,} made again with the same hash" if found.restored else ""
    yield (
        f"Trained: {len(done):,} of {len(found.trainings):,} checkpoints are in the ledger "
        f"({found.made:,} new{restored}), from {minutes:,.1f} CPU-minutes."
    )
    width = max((len(training.checkpoint) for training in done), default=0)
    for training in done:
        loss, error = training.training_loss, training.validation_loss
        told = "diverged, and is kept" if loss is None else f"loss {loss:#.3g}"
        told += "" if error is None else f", held-out error {error:#.3g}"
        yield f"  {training.checkpoint:{width}}  {training.sha256:.12}  {told}"
    yield from error_lines(list(found.errors.items()))
    yield f"Ledger digest: {found.ledger_digest}"
