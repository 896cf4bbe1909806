"""The commands that read a study's results. Only `report --film` runs the study's code."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robotrial.cli.options import Folder, JsonFlag
from robotrial.cli.output import console, next_step, print_json, say
from robotrial.study import Study

if TYPE_CHECKING:
    from robotrial.analysis.results import Results

EXIT_CODES = {"refuted": 3, "inconclusive": 4, "incomplete": 5, "invalid": 6}

AllowIncomplete = Annotated[
    bool,
    typer.Option(
        "--allow-incomplete", help="Show progress, with no verdict. The ledger records the look."
    ),
]
Full = Annotated[
    bool, typer.Option("--full", help="Print every table, and not only what fits two screens.")
]


def verdict(
    folder: Folder,
    allow_incomplete: AllowIncomplete = False,
    full: Full = False,
    json: JsonFlag = False,
) -> None:
    """Apply the frozen rules: claims, estimates and intervals."""
    results = Study(folder).verdict(allow_incomplete=allow_incomplete)
    if results.cells or json:
        show_results(results, json, full=full)
    else:
        say(
            f"Incomplete, so no verdict: {results.notes[0]}",
            "--allow-incomplete shows the outcomes so far, and the ledger records that early look.",
            next_step("status", folder),
        )
    raise typer.Exit(EXIT_CODES.get(results.verdict or "", 0))


def report(
    folder: Folder,
    allow_incomplete: AllowIncomplete = False,
    paper: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write Markdown, LaTeX, SVG and PDF for a paper."),
    ] = None,
    film: Annotated[
        bool | None,
        typer.Option(
            "--film/--no-film",
            help="Film episodes, which runs the study's environment; or show no pictures. By "
            "default, only a bundled environment is run.",
            show_default=False,
        ),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Write report.html, one self-contained page."""
    from robotrial.evidence.seal import seal_of

    page = Study(folder).report(allow_incomplete=allow_incomplete, paper=paper, film=film)
    _wrote(page, json, paper)
    if not json and (seal := seal_of(page)) and seal.offers_films:
        say(f"{next_step('report', folder)} --film adds films, and runs the study's environment.")


def export(
    folder: Folder,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help=".csv or .parquet")
    ],
    json: JsonFlag = False,
) -> None:
    """Write one row a trial. Before the end, that is an early look."""
    _wrote(Study(folder).export(output), json)


def show_results(results: "Results", json: bool, *, full: bool = False) -> None:
    if json:
        print_json(results.to_json())
    else:
        from robotrial.report import print_results

        print_results(results, console(), full=full)


def _wrote(path: Path, json: bool, paper: Path | None = None) -> None:
    if json:
        print_json({"path": str(path)})
    else:
        say(f"Wrote {path}" + (f", and the files for a paper in {paper}" if paper else ""))
