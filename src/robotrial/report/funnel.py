"""The funnel: how many trials of each condition completed each stage, and their failure modes."""

from collections.abc import Iterator, Sequence

from robotrial.analysis.results import FunnelResult, Results, Share
from robotrial.protocol.selection import label
from robotrial.report.axes import RATE_AXIS
from robotrial.report.columns import (
    interval_header,
    level_columns,
    method_column,
    method_note,
    missing_note,
    role_notes,
    tally,
)
from robotrial.report.document import Column, Figure, Panel, Row, Table, table
from robotrial.report.figures import MOST_ROWS, interval_key, part_shown
from robotrial.report.naming import with_role
from robotrial.report.rounding import MISSING, rate_scale

RATE = rate_scale()
AVERAGE = "average"


def funnel_figure(results: Results) -> Iterator[Figure]:
    """Each condition's stages, one under another. With several tasks, their averages."""
    funnels = [funnel for funnel in results.funnel if funnel.stages]
    if not (funnels := [funnel for funnel in funnels if funnel.averaged_over] or funnels):
        return
    shown = funnels[: max(1, MOST_ROWS // len(funnels[0].stages))]
    rows = tuple(
        Row(
            label=stage.name,
            text=MISSING if stage.mean is None else f"{_rate(stage)}, {_count(stage, funnel)}",
            estimate=RATE_AXIS.point(stage.mean),
            interval=RATE_AXIS.span(stage.lower, stage.upper),
            series=series,
            heading="" if position else with_role(label(funnel.levels), funnel.role),
        )
        for series, funnel in enumerate(shown)
        for position, stage in enumerate(funnel.stages)
    )
    panels = (Panel("Trials that completed the stage", RATE_AXIS.ticks(RATE), None, rows),)
    stages = [stage for funnel in funnels for stage in funnel.stages]
    notes = tuple(filter(None, (interval_key(results), method_note(stages))))
    title = "Stages completed" + (", averaged over tasks" if funnels[0].averaged_over else "")
    part = part_shown(panels, len(stages), "rates")
    yield Figure("funnel", title, panels, notes, part, always_in_terminal=True)


def funnel_tables(results: Results) -> Iterator[Table]:
    if any(funnel.stages for funnel in results.funnel):
        yield _stages(results)
    if any(funnel.failure_modes for funnel in results.funnel):
        yield _failure_modes(results)


def _stages(results: Results) -> Table:
    rows = [(funnel, stage) for funnel in results.funnel for stage in funnel.stages]
    funnels, stages = zip(*rows, strict=True)
    is_last = [stage is funnel.stages[-1] for funnel, stage in rows]
    cells = [funnel for funnel in results.funnel if not funnel.averaged_over]
    short = tally(
        "Succeeded anyway", (f.successes_short * x for f, x in zip(funnels, is_last, strict=True))
    )
    through = tally(
        "Failed after", (f.failures_through * x for f, x in zip(funnels, is_last, strict=True))
    )
    return table(
        "funnel",
        "Stages completed by condition",
        *_conditions(results, funnels),
        Column("Stage", tuple(stage.name for stage in stages), "name"),
        Column("Completed", tuple(_count(stage, funnel) for funnel, stage in rows)),
        *_rates(results, stages),
        Column("Stopped here", tuple(str(stage.stopped) for stage in stages)),
        _only(short, is_last),
        _only(through, is_last),
        method_column(stages),
        notes=(
            method_note(stages),
            "A stage counts only after those above it. Stopped here are the trials that completed "
            "those, and not this one.",
            "Succeeded anyway are the successes that did not complete the last stage."
            if any(cell.successes_short for cell in cells)
            else "",
            "Failed after are the failures that completed every stage."
            if any(cell.failures_through for cell in cells)
            else "",
            *_notes(results, stages),
        ),
    )


def _only(column: Column, shown: Sequence[bool]) -> Column:
    return Column(column.header, tuple(c * x for c, x in zip(column.cells, shown, strict=True)))


def _failure_modes(results: Results) -> Table:
    rows = [(funnel, mode) for funnel in results.funnel for mode in funnel.failure_modes]
    funnels, modes = zip(*rows, strict=True)
    cells = (funnel for funnel in results.funnel if not funnel.averaged_over)
    unnamed = sum(cell.failures_without_mode for cell in cells)
    return table(
        "failure-modes",
        "Failure modes by condition",
        *_conditions(results, funnels),
        Column("Failure mode", tuple(mode.name for mode in modes), "name"),
        Column("Trials", tuple(_count(mode, funnel) for funnel, mode in rows)),
        *_rates(results, modes),
        method_column(modes),
        notes=(
            method_note(modes),
            "Rates are of all trials, successes included.",
            f"Failures that were given no mode: {unnamed:,}." if unnamed else "",
            *_notes(results, modes),
        ),
    )


def _conditions(results: Results, funnels: Sequence[FunnelResult]) -> tuple[Column, ...]:
    levels = [
        ({**dict.fromkeys(f.averaged_over, f"({AVERAGE})"), **f.levels}, f.role) for f in funnels
    ]
    return level_columns(results.factors, levels)


def _rates(results: Results, shares: Sequence[Share]) -> tuple[Column, Column]:
    return (
        Column("Rate", tuple(RATE.number(share.mean) for share in shares)),
        Column(interval_header(results), tuple(RATE.interval(s.lower, s.upper) for s in shares)),
    )


def _notes(results: Results, shares: Sequence[Share]) -> Iterator[str]:
    if any(len(cell.runs) > 1 for cell in results.cells) or results.averages:
        yield "Counts are totals; a rate gives each training run, and each task, equal weight."
    if any(cell.errors for cell in results.cells):
        yield "Trials that ended in an error are left out here."
    yield missing_note(shares)
    yield from role_notes(funnel.role for funnel in results.funnel)


def _rate(share: Share) -> str:
    return f"{RATE.number(share.mean)} ({RATE.interval(share.lower, share.upper)})"


def _count(share: Share, funnel: FunnelResult) -> str:
    if not share.trials:
        return "none"
    return f"{share.count}/{share.trials}" + ("" if funnel.complete else " (so far)")
