"""The `score` command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robotrial.cli.options import JsonFlag, flag
from robotrial.cli.output import console, print_json
from robotrial.cli.results import Full
from robotrial.errors import InputError, command_line

if TYPE_CHECKING:
    from robotrial.importers import AmbiguousColumnError

Texts = list[str] | None


def _column(text: str, metavar: str = "COL") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Columns", show_default=False)


def score(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]FILE...",
            help="CSV, TSV, xlsx, Parquet, JSON, Markdown, or LeRobot, vla-eval or W&B results; "
            "or counts, as in 17/20 11/20.",
            show_default=False,
        ),
    ],
    by: Annotated[Texts, _column("A factor, such as the policy. Repeatable.")] = None,
    task: Annotated[Texts, _column("The task. Each has its own resets.")] = None,
    run: Annotated[Texts, _column("The training run; `file` if each file is one.")] = None,
    reset: Annotated[Texts, _column("The start state, on which trials pair. Repeatable.")] = None,
    success: Annotated[
        Texts, _column("The outcome. Repeat it for a column a policy.", "[NAME=]COL")
    ] = None,
    success_value: Annotated[
        Texts, _column("The value that means success; others fail. Repeatable.", "V")
    ] = None,
    trials: Annotated[
        Texts, _column("Rows are counts or rates of this many trials.", "COL|N")
    ] = None,
    where: Annotated[Texts, _column("Keep only these rows. Repeatable.", "COL=VALUE")] = None,
    same_runs: Annotated[
        Texts, _column("Its levels are the same checkpoints. Repeatable.", "FACTOR")
    ] = None,
    metric: Annotated[Texts, _column("A numeric column to compare as well. Repeatable.")] = None,
    stage: Annotated[
        Texts, _column("Whether a trial completed a stage. Repeat it for each, in order.")
    ] = None,
    last_stage: Annotated[
        Texts, _column("The last stage completed. --stage then only names the stages.")
    ] = None,
    progress: Annotated[Texts, _column("A graded score, for partial credit.")] = None,
    out_of: Annotated[Texts, _column("The full score of --progress, if not 1.", "N")] = None,
    failure_mode: Annotated[Texts, _column("How each failure came about.")] = None,
    pool: Annotated[Texts, _column("Pool over this column on purpose. Repeatable.")] = None,
    sheet: Annotated[Texts, _column("The table of a workbook or Markdown file.", "NAME")] = None,
    records: Annotated[Texts, _column("The key of a JSON object's results.", "KEY")] = None,
    confidence: Annotated[
        float | None, typer.Option(metavar="P", help="Two-sided. Default: 0.95.")
    ] = None,
    tasks: Annotated[
        str | None,
        typer.Option(
            metavar="fixed|sample", help="With sample, averages are about tasks like these."
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a one-page report.")
    ] = None,
    paper: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write tables, figures and a methods paragraph."),
    ] = None,
    full: Full = False,
    as_json: JsonFlag = False,
) -> None:
    """Statistics for results that exist already. Plainly named columns need no flags."""
    from robotrial.importers import AmbiguousColumnError, parse_options
    from robotrial.report import print_results
    from robotrial.scores import Scoring

    # Single flags are lists too, so that a second --run is refused and does not replace the first.
    columns = {
        "by": by,
        "task": task,
        "run": run,
        "reset": reset,
        "success": success,
        "success_value": success_value,
        "trials": trials,
        "where": where,
        "same_runs": same_runs,
        "last_stage": last_stage,
        "progress": progress,
        "out_of": out_of,
        "failure_mode": failure_mode,
        "pool": pool,
        "sheet": sheet,
        "records": records,
    }
    options = parse_options(**columns, metrics=metric, stages=stage)
    level = 0.95 if confidence is None else confidence
    try:
        scoring = Scoring.of(
            sources, options, level, tasks=tasks or "fixed", report=report, paper=paper
        )
    except AmbiguousColumnError as error:
        others = {"confidence": confidence, "tasks": tasks, "report": report, "paper": paper}
        flags = [
            *_flags({**columns, "metric": metric, "stage": stage, **others}),
            *(["--json"] if as_json else []),
        ]
        raise InputError(_with_commands(error, sources, flags)) from None
    if as_json:
        print_json(scoring.results.to_json())
    else:
        print_results(scoring.results, console(), scoring.dossier, full=full)
    for written in filter(None, (report, paper)):
        typer.echo(f"Wrote {written}", err=True)


def _flags(values: Mapping[str, object]) -> list[str]:
    return [
        word
        for name, given in values.items()
        for value in (given if isinstance(given, list | tuple) else [given])
        if value is not None
        for word in (flag(name), str(value))
    ]


def _with_commands(error: "AmbiguousColumnError", sources: Sequence[str], flags: list[str]) -> str:
    lines = [error.question]
    dashed = any(source.startswith("-") for source in sources)
    for choice in error.choices:
        chosen = [*flags, *_flags({choice.flag: choice.columns})]
        words = [*chosen, "--", *sources] if dashed else [*sources, *chosen]
        lines += [f"{choice.meaning}:", f"  robotrial score {command_line(*words)}"]
    return "\n".join(lines)
