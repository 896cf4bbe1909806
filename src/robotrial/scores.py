"""`score`: statistics for results that exist already. They are exploratory: nothing was frozen."""

import hashlib
import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from robotrial.analysis import analyse
from robotrial.analysis.results import Results
from robotrial.arguments import checked, optional_path
from robotrial.errors import MOST_NAMED, InputError, listing, refusal
from robotrial.importers import Options, Source, parse_options, parse_sources, read_table
from robotrial.protocol.metrics import PROGRESS
from robotrial.protocol.schema import Analysis
from robotrial.report import Dossier, render_html, write_paper
from robotrial.report.readable import readable

Names = str | Sequence[str]
Place = str | os.PathLike[str]

_PACKAGES = ("robotrial", "numpy", "scipy")


def score(
    *sources: object,
    by: Names = (),
    task: str | None = None,
    run: str | None = None,
    reset: Names = (),
    success: Names | Mapping[str, str] = (),
    success_value: object = (),
    trials: str | int | None = None,
    where: Names | Mapping[str, object] = (),
    same_runs: Names = (),
    metrics: Names = (),
    stages: Names = (),
    last_stage: str | None = None,
    progress: str | None = None,
    out_of: float | None = None,
    failure_mode: str | None = None,
    pool: Names = (),
    sheet: str | None = None,
    records: str | None = None,
    confidence: float = 0.95,
    tasks: str = "fixed",
    report: Place | None = None,
    paper: Place | None = None,
) -> Results:
    """Rates, intervals and contrasts for existing results. Plainly named columns need no keywords.

    Args:
        sources: Paths, "NAME=FILE", counts such as "17/20", Polars or pandas frames, or a mapping
            from names to any of these, to `(successes, trials)` or to lists of outcomes.
        by: Columns that are factors.
        task: The column of tasks, each of which has its own resets.
        run: The column of independent training runs.
        reset: The columns that together identify a start state. Trials are paired on them.
        success: The outcome column; for wide rows, a mapping from each policy to its column.
        success_value: The value or values that mean success. Others are failures.
        trials: The column, or the number, of trials behind each row that is a count or a rate.
        where: Keeps the rows in which each column has the value, or one of the values.
        same_runs: Factors whose levels were evaluated with the same checkpoints.
        metrics: Numeric columns to compare as well.
        stages: In their order, the columns that say whether a trial completed each stage.
        last_stage: The column with the last stage completed. `stages` then only names them.
        progress: The column of a graded score.
        out_of: Its full score, if that is not 1.
        failure_mode: The column that says how each failure came about.
        pool: Columns over which trials are pooled on purpose.
        sheet: The table to read, if a workbook or a Markdown file has several.
        records: The key under which a JSON object holds the results, such as "results".
        confidence: The two-sided level of every interval.
        tasks: With "sample", averages are about tasks like these, and not only about these.
        report: An HTML file to write.
        paper: A folder for Markdown and LaTeX tables, figures and a methods paragraph.
    """
    options = parse_options(
        by=by,
        task=task,
        run=run,
        reset=reset,
        success=success,
        success_value=success_value,
        trials=trials,
        where=where,
        same_runs=same_runs,
        metrics=metrics,
        stages=stages,
        last_stage=last_stage,
        progress=progress,
        out_of=out_of,
        failure_mode=failure_mode,
        pool=pool,
        sheet=sheet,
        records=records,
    )
    return Scoring.of(sources, options, confidence, tasks=tasks, report=report, paper=paper).results


@dataclass(frozen=True)
class Scoring:
    """Results, with what a report says about where they came from."""

    results: Results
    dossier: Dossier

    @classmethod
    def of(
        cls,
        given: Sequence[object],
        options: Options,
        confidence: float = 0.95,
        *,
        tasks: str = "fixed",
        report: Place | None = None,
        paper: Place | None = None,
    ) -> "Scoring":
        """Score the sources, and write the report and the paper's files if they are asked for."""
        settings, sources = _settings(confidence, tasks), parse_sources(given)
        inputs = [source.content for source in sources if isinstance(source.content, Path)]
        page, folder = _page(report, inputs), optional_path(paper, "--paper")
        table = read_table(sources, options)
        results = analyse(
            table,
            mode="exploratory",
            errors="failures",
            metrics=(*([PROGRESS] if table.graded else []), *options.metrics),
            settings=settings,
            first_minus_second=all(source.typed_in for source in sources),
        )
        scoring = cls(readable(results), _dossier(sources))
        try:
            if folder is not None:
                write_paper(results, scoring.dossier, folder, check=partial(_protect, inputs))
            if page is not None:
                page.parent.mkdir(parents=True, exist_ok=True)
                page.write_text(render_html(results, scoring.dossier), encoding="utf-8")
        except OSError as error:
            raise InputError(
                f"{error.filename or page or folder} cannot be written ({error.strerror}). "
                "Name a place that you can write to."
            ) from None
        return scoring


def _settings(confidence: object, tasks: object) -> Analysis:
    if tasks not in ("fixed", "sample"):
        raise refusal("--tasks", tasks, "Give fixed or sample. The column of tasks is --task.")
    mend = "Give a fraction from 0.5 to 0.9999, like 0.95."
    return Analysis(
        confidence=checked(confidence, float, "The confidence", mend, ge=0.5, le=0.9999),
        tasks="sample" if tasks == "sample" else "fixed",
    )


def _page(report: object, inputs: Sequence[Path]) -> Path | None:
    page = optional_path(report, "--report")
    if page is not None:
        _protect(inputs, [page])
        if page.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report writes HTML, so {page} needs a name that ends in .html.")
    return page


def _protect(inputs: Sequence[Path], outputs: Iterable[Path]) -> None:
    for output in map(Path, map(os.path.realpath, outputs)):
        if os.path.lexists(output) and any(map(output.samefile, inputs)):
            raise InputError(f"{output} is one of the files being scored. Write somewhere else.")


def _dossier(sources: Sequence[Source]) -> Dossier:
    names = dict.fromkeys(source.title for source in sources)
    return Dossier(
        title=f"Scores of {listing(names, MOST_NAMED)}",
        hashes={s.short_path: _sha256(s.content) for s in sources if isinstance(s.content, Path)},
        versions={"python": platform.python_version(), **{p: version(p) for p in _PACKAGES}},
    )


def _sha256(path: Path) -> str:
    """The hash of a file, or of a data set's Parquet files in order. Videos are not read."""
    digest = hashlib.sha256()
    for part in sorted(path.rglob("*.parquet")) if path.is_dir() else [path]:
        with part.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
