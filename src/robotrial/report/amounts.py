"""The numbers of an estimate, as every table, figure and sentence writes them."""

from collections.abc import Sequence
from fractions import Fraction

from robotrial.analysis.results import (
    AverageResult,
    CellResult,
    ClaimResult,
    ContrastResult,
    RunResult,
)
from robotrial.protocol.rules import Rule
from robotrial.protocol.schema import SUCCESS
from robotrial.report.rounding import Scale, metric_scale, points_scale, rate_scale, typical_scale


def scale_of(estimate: ContrastResult) -> Scale:
    thresholds = thresholds_of(estimate)
    if estimate.metric == SUCCESS or estimate.is_rate:
        return rate_scale(thresholds) if estimate.kind == "level" else points_scale(thresholds)
    values = (estimate.estimate, estimate.lower, estimate.upper)
    signed = estimate.kind != "level"
    return metric_scale(values, estimate.unit, signed=signed, thresholds=thresholds)


def column_scale(estimates: Sequence[ContrastResult]) -> Scale:
    """The scale for one diagnostic's differences, shared by its table and its figure."""
    return typical_scale(((e.estimate, e.lower, e.upper) for e in estimates), signed=True)


def thresholds_of(estimate: ContrastResult) -> tuple[Fraction, ...]:
    if not isinstance(estimate, ClaimResult):
        return ()
    rules = (Rule.parse(estimate.supported_if), Rule.parse(estimate.refuted_if))
    return tuple(number for rule in rules for _, _, number in rule.thresholds)


def interval_of(estimate: ContrastResult) -> str:
    strict = isinstance(estimate, ClaimResult)
    return scale_of(estimate).interval(estimate.lower, estimate.upper, strict=strict)


def counts_of(estimate: ContrastResult) -> str:
    """The successes behind an estimate, side by side: "68/90 vs 50/90"."""
    if estimate.estimate is None or any(side.successes is None for side in estimate.sides):
        return ""
    counts = [f"{side.successes}/{side.trials}" for side in estimate.sides]
    return (", " if len(counts) > 2 else " vs ").join(counts)


def count_of(counts: CellResult | AverageResult | RunResult) -> str:
    if not counts.trials:
        return "none"
    complete = not counts.pending if isinstance(counts, RunResult) else counts.complete
    return f"{counts.successes}/{counts.trials}" + ("" if complete else " (so far)")
