"""The tables with a row for each condition, training run or average over tasks."""

from collections.abc import Iterator, Sequence

from robotrial.analysis.results import (
    AverageResult,
    CellResult,
    MetricCell,
    MetricResult,
    Results,
    RunResult,
)
from robotrial.report.amounts import count_of
from robotrial.report.columns import (
    bootstrap_column,
    bootstrap_note,
    for_looks,
    interval_header,
    level_columns,
    method_column,
    method_note,
    metric_conditions,
    missing_note,
    optional,
    role_notes,
    tally,
)
from robotrial.report.document import Column, Table, table
from robotrial.report.rounding import Scale, points_scale, rate_scale, typical_scale

RATE = rate_scale()
MOST_RUNS_DOWN = 24
MOST_RUNS_ACROSS = 4


def cell_tables(results: Results) -> Iterator[Table]:
    if results.cells:
        yield _cells(results)
    if results.averages:
        yield _averages(results)
    if any(len(cell.runs) > 1 for cell in results.cells):
        yield _runs_across(results) or _runs(results)
    for position, metric in enumerate(results.metrics, 1):
        yield _metric(results, metric, f"metric-{position}")


def _estimate_columns(
    results: Results,
    rows: Sequence[CellResult | AverageResult | MetricCell],
    header: str,
    scale: Scale,
) -> tuple[Column, Column]:
    return (
        Column(header, tuple(scale.number(row.mean) for row in rows)),
        Column(interval_header(results), tuple(scale.interval(r.lower, r.upper) for r in rows)),
    )


def _error_note(results: Results) -> str:
    if not any(cell.errors for cell in results.cells):
        return ""
    return (
        "Errors count as failures."
        if results.without_errors
        else "Errors are not counted as trials."
    )


def _cells(results: Results) -> Table:
    cells = results.cells
    bootstrap = bootstrap_column(cells, [RATE] * len(cells))
    spread = points_scale(signed=False)
    several_runs = any(len(cell.runs) > 1 for cell in cells)
    repeats = any(cell.repeats_starts for cell in cells)
    return table(
        "conditions",
        "Success by condition",
        *level_columns(results.factors, [(cell.levels, cell.role) for cell in cells]),
        Column("Successes", tuple(map(count_of, cells))),
        *_estimate_columns(results, cells, "Rate", RATE),
        optional("SD", (spread.number(c.sd) if len(c.runs) > 1 else "" for c in cells)),
        bootstrap,
        tally("Errors", (cell.errors for cell in cells)),
        tally("Excluded", (cell.excluded for cell in cells)),
        tally("Pending", (cell.pending for cell in cells)),
        optional(
            "Distinct starts", (str(c.distinct_starts or "") if repeats else "" for c in cells)
        ),
        method_column(cells),
        notes=(
            method_note(results, cells),
            "The rate is the mean over training runs, and SD is across them, in points."
            if several_runs
            else "",
            bootstrap_note(bootstrap),
            missing_note(cells),
            _error_note(results),
            *role_notes(cell.role for cell in cells),
        ),
    )


def _averages(results: Results) -> Table:
    averages = results.averages
    factors = [factor for factor in results.factors if factor != results.task_factor]
    bootstrap = bootstrap_column(averages, [RATE] * len(averages))
    return table(
        "averages",
        "Success averaged over tasks",
        *level_columns(factors, [(average.levels, average.role) for average in averages]),
        Column("Successes", tuple(map(count_of, averages))),
        *_estimate_columns(results, averages, "Rate", RATE),
        bootstrap,
        method_column(averages),
        notes=(
            method_note(results, averages),
            "Successes are totals; the rate gives each task equal weight.",
            bootstrap_note(bootstrap),
            missing_note(averages),
            *role_notes(average.role for average in averages),
        ),
    )


def _run_note(results: Results) -> str:
    clustered = ", clustered by start" if any(cell.clustered_by for cell in results.cells) else ""
    return f"Interval: Clopper-Pearson (one checkpoint, one rate{clustered}){for_looks(results)}."


def _runs(results: Results) -> Table:
    owners = [cell for cell in results.cells for _ in cell.runs]
    runs = [run for cell in results.cells for run in cell.runs]
    return table(
        "runs",
        "Success by training run",
        *level_columns(results.factors, [(cell.levels, cell.role) for cell in owners]),
        Column("Run", tuple(run.run or "only" for run in runs), "name"),
        Column("Successes", tuple(map(count_of, runs))),
        Column("Rate", tuple(RATE.number(run.mean) for run in runs)),
        Column(interval_header(results), tuple(RATE.interval(r.lower, r.upper) for r in runs)),
        tally("Errors", (run.errors for run in runs)),
        tally("Excluded", (run.excluded for run in runs)),
        tally("Pending", (run.pending for run in runs)),
        notes=(_run_note(results),),
    )


def _runs_across(results: Results) -> Table | None:
    """A column for each run, where a row for each would be long and nothing would be lost."""
    cells = [cell for cell in results.cells if len(cell.runs) > 1]
    names = {tuple(run.run for run in cell.runs) for cell in cells}
    runs = [run for cell in cells for run in cell.runs]
    if len(names) > 1 or len(runs) <= MOST_RUNS_DOWN or len(cells[0].runs) > MOST_RUNS_ACROSS:
        return None
    if any(run.errors or run.excluded or run.pending or not run.trials for run in runs):
        return None

    def text(run: RunResult) -> str:
        return f"{count_of(run)} ({RATE.interval(run.lower, run.upper)})"

    across = zip(*(cell.runs for cell in cells), strict=True)
    return table(
        "runs",
        "Success by training run",
        *level_columns(results.factors, [(cell.levels, cell.role) for cell in cells]),
        *(Column(f"Run {column[0].run}", tuple(map(text, column))) for column in across),
        notes=(
            _run_note(results),
            f"Each entry is a count of successes with its {interval_header(results)}.",
        ),
    )


def _metric(results: Results, metric: MetricResult, name: str) -> Table:
    cells, conditions = metric.cells, metric_conditions(results, metric)
    scale = typical_scale((cell.mean, cell.lower, cell.upper) for cell in cells)
    bootstrap = bootstrap_column(cells, [scale] * len(cells))
    by_run = [cell.run_means if len(cell.run_means) > 1 else () for cell in cells]
    return table(
        name,
        f"Mean {metric.name}" + (f" ({metric.unit})" if metric.unit else "") + " by condition",
        *level_columns(results.factors, conditions),
        Column("Trials", tuple(str(cell.trials) for cell in cells)),
        tally("No value", (cell.missing for cell in cells)),
        *_estimate_columns(results, cells, "Mean", scale),
        optional("SD", (scale.number(c.sd) if len(c.run_means) > 1 else "" for c in cells)),
        optional("By run", (", ".join(map(scale.number, means)) for means in by_run)),
        bootstrap,
        method_column(cells),
        notes=(
            method_note(results, cells),
            "SD is across training runs." if any(by_run) else "",
            bootstrap_note(bootstrap),
            missing_note(cells),
            *role_notes(role for _, role in conditions),
        ),
    )
