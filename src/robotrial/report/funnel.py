"""The funnel: how many trials of each condition completed each stage, and their failure modes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.analysis.results import FunnelResult, Results, Share
from robotrial.errors import joined
from robotrial.protocol.schema import Protocol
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
from robotrial.report.document import Column, Figure, Panel, Paragraph, Row, Table, table
from robotrial.report.figures import MOST_ROWS, interval_key, part_shown
from robotrial.report.naming import with_role
from robotrial.report.rounding import MISSING, rate_scale

RATE = rate_scale()
PROGRESS_MEANS = "Progress is the share of the stages that a trial completed, in that order."


def planned_stages(protocol: Protocol) -> Iterator[Paragraph]:
    """What a preregistration says of the stages. The failure modes stand with the rubric."""
    if protocol.stages:
        named = " ".join(
            f"{n}. {name}: {text.rstrip('.')}."
            for n, (name, text) in enumerate(protocol.stages.items(), 1)
        )
        yield Paragraph(f"{named} {PROGRESS_MEANS}")


def stage_methods(results: Results) -> Iterator[str]:
    """What a methods paragraph says of the stages."""
    if stages := next((funnel.stages for funnel in results.funnel), ()):
        yield f"The stages were {joined(stage.name for stage in stages)}. {PROGRESS_MEANS}"
        yield "Each stage's rate has the interval that a success rate would have."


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
    notes = tuple(filter(None, (interval_key(results), method_note(results, stages))))
    title = "Stages completed" + (", averaged over tasks" if funnels[0].averaged_over else "")
    part = part_shown(panels, len(stages), "rates")
    yield Figure("funnel", title, panels, notes, part, always_in_terminal=True)


def funnel_tables(results: Results) -> Iterator[Table]:
    """The stages and then the failure modes, each by condition and averaged over tasks. Where there
    are averages, a terminal spares a long table of conditions."""
    cells = [funnel for funnel in results.funnel if not funnel.averaged_over]
    averages = [funnel for funnel in results.funnel if funnel.averaged_over]
    if not cells:
        return
    for make, shares in ((_stages, cells[0].stages), (_failure_modes, cells[0].failure_modes)):
        if shares:
            own = make(results, cells)
            yield replace(own, in_terminal=not averages or len(own.rows) <= MOST_ROWS)
            if averages:
                yield make(results, averages)


def _stages(results: Results, funnels: Sequence[FunnelResult]) -> Table:
    rows = [(funnel, stage) for funnel in funnels for stage in funnel.stages]
    stages = [stage for _, stage in rows]

    def at_last_stage(header: str, counts: Sequence[int]) -> Column:
        above = [""] * (len(funnels[0].stages) - 1)
        cells = (cell for count in tally(header, counts).cells for cell in (*above, count))
        return Column(header, tuple(cells))

    short, through = [f.successes_short for f in funnels], [f.failures_through for f in funnels]
    return _table(
        results,
        "funnel",
        "Stages completed",
        rows,
        Column("Stage", tuple(stage.name for stage in stages), "name"),
        Column("Completed", tuple(_count(stage, funnel) for funnel, stage in rows)),
        *_rates(results, stages),
        Column("Stopped here", tuple(str(stage.stopped) for stage in stages)),
        at_last_stage("Succeeded anyway", short),
        at_last_stage("Failed after", through),
        notes=(
            "A stage counts only after those above it. Stopped here are the trials that completed "
            "those, and not this one.",
            "Succeeded anyway are the successes that did not complete the last stage."
            if any(short)
            else "",
            "Failed after are the failures that completed every stage." if any(through) else "",
        ),
    )


def _failure_modes(results: Results, funnels: Sequence[FunnelResult]) -> Table:
    rows = [(funnel, mode) for funnel in funnels for mode in funnel.failure_modes]
    modes = [mode for _, mode in rows]
    unnamed = sum(funnel.failures_without_mode for funnel in funnels)
    return _table(
        results,
        "failure-modes",
        "Failure modes",
        rows,
        Column("Failure mode", tuple(mode.name for mode in modes), "name"),
        Column("Trials", tuple(_count(mode, funnel) for funnel, mode in rows)),
        *_rates(results, modes),
        notes=(
            "Rates are of all trials, successes included.",
            f"Failures that were given no mode: {unnamed:,}." if unnamed else "",
        ),
    )


def _table(
    results: Results,
    name: str,
    title: str,
    rows: Sequence[tuple[FunnelResult, Share]],
    *columns: Column,
    notes: tuple[str, ...],
) -> Table:
    """A table of shares, with their conditions on the left and their methods on the right."""
    funnels, shares = [funnel for funnel, _ in rows], [share for _, share in rows]
    averaged = funnels[0].averaged_over
    factors = [factor for factor in results.factors if factor not in averaged]
    has_runs = any(len(cell.runs) > 1 for cell in results.cells)
    units = [unit for unit, has in (("training run", has_runs), ("task", averaged)) if has]
    weights = f"Counts are totals; the rate gives each {' and '.join(units)} equal weight."
    has_errors = any(cell.errors for cell in results.cells)
    return table(
        f"{name}-averages" if averaged else name,
        f"{title}, averaged over tasks" if averaged else f"{title} by condition",
        *level_columns(factors, [(funnel.levels, funnel.role) for funnel in funnels]),
        *columns,
        method_column(shares),
        notes=(
            method_note(results, shares),
            *notes,
            weights if units else "",
            "Trials that ended in an error are left out here." if has_errors else "",
            missing_note(shares),
            *role_notes(funnel.role for funnel in funnels),
        ),
    )


def _rates(results: Results, shares: Sequence[Share]) -> tuple[Column, Column]:
    return (
        Column("Rate", tuple(RATE.number(share.mean) for share in shares)),
        Column(interval_header(results), tuple(RATE.interval(s.lower, s.upper) for s in shares)),
    )


def _rate(share: Share) -> str:
    return f"{RATE.number(share.mean)} ({RATE.interval(share.lower, share.upper)})"


def _count(share: Share, funnel: FunnelResult) -> str:
    if not share.trials:
        return "none"
    return f"{share.count}/{share.trials}" + ("" if funnel.complete else " (so far)")
