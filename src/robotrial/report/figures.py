"""The figures of claims, conditions, contrasts and diagnostics: rows of estimates on an axis."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.analysis.results import (
    AverageResult,
    CellResult,
    ClaimResult,
    ContrastResult,
    Results,
    Verdict,
)
from robotrial.protocol.rules import Rule
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.selection import label
from robotrial.report.amounts import (
    column_scale,
    count_of,
    counts_of,
    interval_of,
    scale_of,
    thresholds_of,
)
from robotrial.report.axes import RATE_AXIS, Axis
from robotrial.report.clauses import clauses
from robotrial.report.columns import interval_header, label_notes, method_note, role_notes
from robotrial.report.document import Figure, Lane, Panel, Row, Tone
from robotrial.report.naming import with_role
from robotrial.report.rounding import MISSING, Scale, rate_scale
from robotrial.report.titles import (
    by_diagnostic,
    comparison_title,
    diagnostic_title,
    measured_claims,
    title_of,
)

MOST_ROWS = 40  # what a printed page holds
MOST_ROWS_WITHOUT_HEADINGS = 8
MOST_CLAIMS = 10
MOST_PANELS = 6
REACH = {"difference": 1.0, "difference of differences": 2.0}
AVERAGE = "Average over tasks"
MOST_DOTS = 50


def claim_figure(results: Results) -> Iterator[Figure]:
    """Each claim's estimate above its rules. An invalid claim is left out: no rule applies."""
    if claims := [c for c in measured_claims(results) if c.verdict is not Verdict.INVALID]:
        # Where some must go, those that decide against the study stay.
        order = sorted(range(len(claims)), key=lambda i: claims[i].verdict is Verdict.SUPPORTED)
        panels = _panels([claims[i] for i in sorted(order[:MOST_CLAIMS])])
        key = "A band marks where the quantity named beside it meets that part of the rule."
        notes = (interval_key(results), key, method_note(results, claims), *label_notes(claims))
        title = "Estimates against their rules"
        yield Figure("claims", title, panels, notes, part_shown(panels, len(claims), "claims"))


def forest_plot(
    results: Results, estimates: Sequence[ContrastResult], name: str, title: str
) -> Iterator[Figure]:
    """One figure, or one for each of many diagnostics."""
    groups, task = by_diagnostic(estimates), results.task_factor
    for position, rows in enumerate(groups, start=1):
        panel = _panel(_axis_title(rows[0]), _kept(rows), task, diagnostic=rows)
        part = part_shown([panel], len(rows), "contrasts")
        notes = (interval_key(results), method_note(results, rows), *label_notes(rows))
        yield Figure(f"diagnostic-{position}", diagnostic_title(rows), (panel,), notes, part)
    if estimates and not groups:
        panels = _panels(_kept(estimates), task)
        notes = (interval_key(results), method_note(results, estimates), *label_notes(estimates))
        yield Figure(name, title, panels, notes, part_shown(panels, len(estimates), name))


def _kept(estimates: Sequence[ContrastResult]) -> list[ContrastResult]:
    """The estimates that a figure has room for.

    Where some must go, averages stay. Size never decides, as that would flatter the effects.
    """
    order = sorted(range(len(estimates)), key=lambda i: not estimates[i].averaged_over)
    return [estimates[i] for i in sorted(order[:MOST_ROWS])]


def interval_key(results: Results) -> str:
    return f"The dot is the estimate and the line its {interval_header(results)}."


def part_shown(panels: Sequence[Panel], total: int, things: str) -> str:
    shown = sum(len(panel.rows) for panel in panels)
    return f"Shows {shown} of {total:,} {things}; the tables have all." if shown < total else ""


def _panels(estimates: Sequence[ContrastResult], task: str | None = None) -> tuple[Panel, ...]:
    by_axis: dict[str, list[ContrastResult]] = {}
    for estimate in estimates:
        by_axis.setdefault(_axis_title(estimate), []).append(estimate)
    return tuple(_panel(*item, task) for item in list(by_axis.items())[:MOST_PANELS])


def _axis_title(estimate: ContrastResult) -> str:
    if estimate.metric == SUCCESS:
        return "Success rate" if estimate.kind == "level" else "Difference in success rate (points)"
    if estimate.is_rate:
        rate = f"{estimate.metric} rate"
        return rate if estimate.kind == "level" else f"Difference in {rate} (points)"
    unit = f" ({estimate.unit})" if estimate.unit else ""
    return f"{'Mean' if estimate.kind == 'level' else 'Difference in'} {estimate.metric}{unit}"


def _panel(
    title: str,
    estimates: Sequence[ContrastResult],
    task: str | None,
    diagnostic: Sequence[ContrastResult] = (),
) -> Panel:
    """The estimates on one axis.

    `diagnostic` has all the rows of a diagnostic that gets a figure to itself.
    """
    level = estimates[0].kind == "level"
    values = [value for e in estimates for value in (e.estimate, e.lower, e.upper)]
    values += [float(number) for estimate in estimates for number in thresholds_of(estimate)]
    is_rate = estimates[0].metric == SUCCESS or estimates[0].is_rate
    if level and is_rate:
        axis = RATE_AXIS
    else:
        reach = max(REACH[e.kind] if is_rate else math.inf for e in estimates)
        axis = Axis.around(values if level else [0.0, *values], reach)
    rows = tuple(_estimate_row(estimate, axis, diagnostic) for estimate in estimates)
    rows = _under_tasks(rows, estimates, task, diagnostic)
    return Panel(title, axis.ticks(scale_of(estimates[0])), None if level else axis.point(0), rows)


def _under_tasks(
    rows: tuple[Row, ...],
    estimates: Sequence[ContrastResult],
    task: str | None,
    diagnostic: Sequence[ContrastResult],
) -> tuple[Row, ...]:
    """The rows, grouped under their tasks as headings if the list is long."""
    if task is None or any(task in estimate.changes for estimate in estimates):
        return rows
    groups: dict[str, list[Row]] = {}
    for row, estimate in zip(rows, estimates, strict=True):
        level = estimate.first.get(task)
        short = replace(estimate, name=estimate.short_name or estimate.name)
        words = comparison_title(short, diagnostic) if diagnostic else title_of(short)
        groups.setdefault(level or AVERAGE, []).append(replace(row, label=words))
    if len(rows) <= MOST_ROWS_WITHOUT_HEADINGS or len(rows) < 2 * len(groups):
        return rows
    return tuple(
        replace(row, heading="" if position else heading)
        for heading, members in groups.items()
        for position, row in enumerate(members)
    )


def _estimate_row(
    estimate: ContrastResult, axis: Axis, diagnostic: Sequence[ContrastResult]
) -> Row:
    scale = column_scale(diagnostic) if diagnostic else scale_of(estimate)
    ends = scale.interval(estimate.lower, estimate.upper) if diagnostic else interval_of(estimate)
    text = f"{scale.number(estimate.estimate)} ({ends})"
    if estimate.kind == "level" and (count := counts_of(estimate)):
        text += f", {count}"
    lanes: tuple[Lane, ...] = ()
    if isinstance(estimate, ClaimResult):
        lanes = (
            *_lanes("supported if ", estimate.supported_if, "good", axis, scale),
            *_lanes("refuted if ", estimate.refuted_if, "bad", axis, scale),
        )
    return Row(
        label=comparison_title(estimate, diagnostic) if diagnostic else title_of(estimate),
        text=MISSING if estimate.estimate is None else text,
        estimate=axis.point(estimate.estimate),
        interval=axis.span(estimate.lower, estimate.upper),
        lanes=lanes,
    )


def _lanes(opening: str, rule: str, tone: Tone, axis: Axis, scale: Scale) -> Iterator[Lane]:
    for position, clause in enumerate(clauses(Rule.parse(rule))):
        at = axis.position(float(clause.value))
        span = {"<": (0.0, at), ">": (at, 1.0), "=": (at, at), "!": (0.0, 1.0)}[clause.op[0]]
        words = f"{clause.before}{clause.quantity} {clause.op} {scale.exact(clause.value)}"
        yield Lane(f"{'' if position else opening}{words}{clause.after}", at, span, tone)


def condition_figure(results: Results) -> Iterator[Figure]:
    if not results.cells:
        return
    groups = _groups(results)
    series: dict[str, int] = {}
    rows = []
    for heading, members in _fitting(groups):
        for position, row in enumerate(members):
            colour = series.setdefault(row.label, len(series)) if heading else 0
            rows.append(replace(row, series=colour, heading="" if position else heading))
    panels = (Panel("Success rate", RATE_AXIS.ticks(rate_scale()), None, tuple(rows)),)
    most_runs = max(len(cell.runs) for cell in results.cells)
    dots = "Each open dot is a training run." if most_runs > 1 else ""
    if most_runs > MOST_DOTS:
        dots = f"Open dots are the first {MOST_DOTS} training runs."
    roles = role_notes(cell.role for cell in results.cells)
    notes = (
        interval_key(results),
        dots,
        method_note(results, (*results.cells, *results.averages)),
        *roles,
    )
    by_task = bool(groups[0][0])
    title = "Success by task and condition" if by_task else "Success by condition"
    part = part_shown(panels, sum(len(members) for _, members in groups), "rates")
    yield Figure("conditions", title, panels, tuple(filter(None, notes)), part)


_Group = tuple[str, list[Row]]


def _groups(results: Results) -> list[_Group]:
    task = results.task_factor if len(results.factors) > 1 else None
    tasks: dict[str, list[Row]] = {}
    for cell in results.cells:
        name = label({factor: level for factor, level in cell.levels.items() if factor != task})
        runs = cell.runs[:MOST_DOTS] if len(cell.runs) > 1 else ()
        row = _rate_row(name, cell)
        dots = tuple(run.mean for run in runs if run.mean is not None)
        tasks.setdefault(cell.levels[task] if task else "", []).append(replace(row, dots=dots))
    averages = [_rate_row(label(a.levels) if task else AVERAGE, a) for a in results.averages]
    return [*tasks.items(), *([(AVERAGE if task else "", averages)] if averages else [])]


def _fitting(groups: list[_Group]) -> list[_Group]:
    """The first rows of the first groups, and always the last group, which holds any averages."""
    *others, (heading, members) = groups
    last = members[: MOST_ROWS // 2 if others else MOST_ROWS]
    room = MOST_ROWS - len(last)
    kept: list[_Group] = []
    for name, rows in others:
        if kept and len(rows) > room:
            break
        kept.append((name, rows[:room]))
        room -= len(rows)
    return [*kept, (heading, last)]


def _rate_row(name: str, rate: CellResult | AverageResult) -> Row:
    scale, count = rate_scale(), count_of(rate)
    numbers = f"{scale.number(rate.mean)} ({scale.interval(rate.lower, rate.upper)}), {count}"
    return Row(
        label=with_role(name, rate.role),
        text=MISSING if rate.mean is None else numbers,
        estimate=RATE_AXIS.point(rate.mean),
        interval=RATE_AXIS.span(rate.lower, rate.upper),
    )
