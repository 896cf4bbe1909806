"""`robotrial compare`: from a few policies to a verdict, in one command."""

import sys
import tomllib
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from robotrial import arguments
from robotrial.cli.lifecycle import run_to_report
from robotrial.cli.options import Folder, JsonFlag, Workers
from robotrial.cli.output import console
from robotrial.cli.results import EXIT_CODES, Full
from robotrial.errors import InputError
from robotrial.study import Study


def compare(
    folder: Folder,
    policies: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME=POLICY...",
            help="A checkpoint, file.py:Name, a server's address or a kind. The claim is that the "
            "first beats the others.",
        ),
    ],
    env: Annotated[
        str | None, typer.Option("--env", metavar="ENV", help="A Gymnasium id, or file.py:factory.")
    ] = None,
    suite: Annotated[
        str | None, typer.Option(metavar="NAME", help="A benchmark, in place of --env.")
    ] = None,
    task: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A task of the suite, if not all.")
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=1_000_000,
            help="The most a policy and task. Default: 125, or the suite's.",
        ),
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A key of [setup], as in max_steps=300."),
    ] = None,
    workers: Workers = None,
    full: Full = False,
    json: JsonFlag = False,
) -> None:
    """Write, size, freeze, run and report a comparison. Running it again resumes."""
    from robotrial.study.compare import Benchmark, write_comparison

    arguments.workers(workers)  # Before anything is written.
    study = Study(folder)
    named, setup = _pairs(policies, "NAME=POLICY"), _setup(set_ or ())
    where = Benchmark(env, suite, tuple(task or ()), trials)
    write_comparison(study.path, named, where, setup)
    if not study.status().frozen:
        _show_rule(study)
        print(f"Digest: {_freeze(study, workers)}\n", file=sys.stderr)
    results = run_to_report(study, workers, json, full)
    raise typer.Exit(EXIT_CODES.get(results.verdict or "", 0))


def _freeze(study: Study, workers: int | None) -> str:
    """Gives the digest. A refusal names keys of a protocol, which this user has not written."""
    try:
        return study.freeze(workers=workers).digest
    except InputError as error:
        raise InputError(
            f"{error}\nNothing is frozen yet. To change a key of [setup], add --set KEY=VALUE to "
            f"this command. Or edit {study.path / 'protocol.toml'}, and run the same command again."
        ) from None


def _pairs(words: Sequence[str], form: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for word in words:
        name, _, value = (part.strip() for part in word.partition("="))
        if not (name and value):
            raise InputError(f'"{word:.200}" is not of the form {form}.')
        if name in pairs:
            raise InputError(f'"{name:.80}" is given twice. Give each once.')
        pairs[name] = value
    return pairs


def _setup(words: Sequence[str]) -> dict[str, Any]:
    """Each value is read as in a protocol. Text needs no quotes, and a dot leads into a table."""
    setup: dict[str, Any] = {}
    for key, text in _pairs(words, "KEY=VALUE").items():
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        *tables, last = key.split(".")
        table = setup
        for name in tables:
            if not isinstance(table := table.setdefault(name, {}), dict):
                raise InputError(f'--set gives "{name}" both a value and keys. Give one of them.')
        table[last] = value
    return setup


def _show_rule(study: Study) -> None:
    """The claim and its plan, before anything is frozen."""
    from robotrial.report.document import Document, Paragraph, printable
    from robotrial.report.formats.terminal import print_document
    from robotrial.report.planning.outline import plan_outline

    plan = study.plan()
    claim = plan.claims[0]
    outline = plan_outline(plan)
    rule = Paragraph(
        f"supported if {claim.supported_if}, and refuted if {claim.refuted_if}, against each other "
        f"policy and doing nothing, which is the action 0. {study.path / 'protocol.toml'} has the "
        "whole protocol.",
        "The rule:",
    )
    print_document(
        Document(summary=(printable(rule), *outline.summary), sections=()), console(stderr=True)
    )
