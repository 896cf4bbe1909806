"""The rows of the tables of cells, task averages and numeric metrics."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from robotrial.analysis.answers import AnsweredContrast
from robotrial.analysis.clustering import cluster
from robotrial.analysis.outcomes import Outcomes, metric_values
from robotrial.analysis.results import AverageResult, CellResult, MetricCell, RunResult
from robotrial.analysis.table import Cell, TrialStatus
from robotrial.protocol.schema import SUCCESS
from robotrial.stats import clopper_pearson
from robotrial.stats.clusters import design_effect


def cell_result(answer: AnsweredContrast, outcomes: Outcomes, confidence: float) -> CellResult:
    cell, finding = answer.selection.members[0].cell, answer.finding
    runs = _runs(cell, outcomes, confidence)
    rates = [run.mean for run in runs]
    return CellResult(
        **finding.fields,
        levels=dict(cell.levels),
        successes=sum(run.successes for run in runs),
        trials=sum(run.trials for run in runs),
        errors=sum(run.errors for run in runs),
        excluded=sum(run.excluded for run in runs),
        pending=sum(run.pending for run in runs),
        complete=answer.complete,
        mean=finding.value,
        sd=None if finding.estimate is None else _sd(rates),
        runs=runs,
        distinct_starts=cell.distinct_starts,
        repeats_starts=cell.repeats_starts,
        role=cell.role,
    )


def average_result(answer: AnsweredContrast) -> AverageResult:
    selection = answer.selection
    roles = (member.cell.role for member in selection.members)
    samples = [term.sample for term in answer.question.terms]
    return AverageResult(
        **answer.finding.fields,
        levels=selection.levels_of(()),
        successes=sum(int(sample.totals.sum()) for sample in samples),
        trials=sum(int(sample.trials.sum()) for sample in samples),
        complete=answer.complete,
        mean=answer.finding.value,
        role=next((role for role in roles if role != "primary"), "primary"),
    )


def metric_cell(answer: AnsweredContrast) -> MetricCell:
    cell, finding = answer.selection.members[0].cell, answer.finding
    rows = [row[~np.isnan(row)] for row in metric_values(cell, answer.selection.contrast.metric)]
    means = [math.fsum(row) / len(row) if len(row) else None for row in rows]
    trials = sum(map(len, rows))
    return MetricCell(
        **finding.fields,
        levels=dict(cell.levels),
        trials=trials,
        missing=int(cell.counts[:, [TrialStatus.SUCCESS, TrialStatus.FAILURE]].sum()) - trials,
        mean=finding.value,
        sd=None if finding.estimate is None else _sd(means),
        run_means=tuple(means),
    )


def _runs(cell: Cell, outcomes: Outcomes, confidence: float) -> tuple[RunResult, ...]:
    trials = outcomes.trials(cell)
    lower, upper = clopper_pearson(
        cell.counts[:, TrialStatus.SUCCESS],
        np.maximum(trials, 1),
        confidence=confidence,
        design_effect=_design_effects(cell, outcomes, confidence),
    )
    rows = zip(cell.runs, cell.counts.tolist(), trials.tolist(), lower, upper, strict=True)
    return tuple(
        RunResult(
            run=run,
            successes=counts[TrialStatus.SUCCESS],
            trials=n,
            errors=counts[TrialStatus.ERROR],
            excluded=counts[TrialStatus.EXCLUDED],
            pending=counts[TrialStatus.PENDING],
            mean=counts[TrialStatus.SUCCESS] / n if n else None,
            lower=float(low) if n else None,
            upper=float(high) if n else None,
        )
        for run, counts, n, low, high in rows
    )


def _design_effects(cell: Cell, outcomes: Outcomes, confidence: float) -> list[float]:
    """The design effect of repeated starts for each run, in the cell's order."""
    origins = cluster([outcomes.sample(cell, SUCCESS)]).origins
    if not origins or cell.resets is None:
        return [1.0] * len(cell.runs)
    (own,) = origins.values()
    rows = outcomes.values(cell, SUCCESS)[:, np.argsort(cell.resets)]
    return [design_effect(row, own.starts, confidence) for row in rows]


def _sd(means: Sequence[float | None]) -> float | None:
    known = [mean for mean in means if mean is not None]
    return statistics.stdev(known) if len(known) > 1 else None
