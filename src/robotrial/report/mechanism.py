"""How latency acts on a study's outcome: the causal chain link by link, the pivot's checks, and
one trial's timeline of requests, arrivals and switches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from robotrial.analysis.results import (
    ClaimResult,
    ContrastResult,
    MetricCell,
    MetricResult,
    Results,
)
from robotrial.errors import joined
from robotrial.protocol.metrics import CAUSAL_CHAIN, LATENCY_METRICS, PIVOT_METRICS, latency_metrics
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.selection import label
from robotrial.report.amounts import interval_of, scale_of
from robotrial.report.axes import Axis
from robotrial.report.columns import (
    interval_header,
    label_notes,
    method_note,
    metric_conditions,
    missing_note,
    role_notes,
)
from robotrial.report.document import Block, Column, Figure, Panel, Paragraph, Row, Table, table
from robotrial.report.dossier import Inference, TrialTimeline
from robotrial.report.naming import capitalised, with_role
from robotrial.report.rounding import MISSING, Scale, metric_scale
from robotrial.report.standing import decides
from robotrial.report.titles import full_title_of, setting_of, sides_of

MOST_CONDITIONS_DRAWN = 6
DECIDE_NOTHING = "These are secondary results, unadjusted for their number."


MOST_REQUESTS = 14


def without_mechanism(results: Results) -> Results:
    """The results without the latency metrics, which have a section of their own."""
    if not _measured(results, CAUSAL_CHAIN):
        return results
    return replace(
        results,
        metrics=tuple(m for m in results.metrics if m.name not in LATENCY_METRICS),
        contrasts=tuple(c for c in results.contrasts if c.metric not in LATENCY_METRICS),
    )


def mechanism(results: Results) -> Iterator[Block]:
    links = _measured(results, CAUSAL_CHAIN)
    if not links:
        return
    yield _chain_figure(results, links)
    claims = [c for c in results.claims if c.metric == SUCCESS and c.kind == "difference"]
    for position, claim in enumerate(claims, start=1):
        yield from _links_of(results, claim, f"chain-{position}")
    others = [name for name in LATENCY_METRICS if name not in PIVOT_METRICS]
    yield _means(results, _measured(results, others), "latency", "Latency and motion", ())
    if pivot := _measured(results, PIVOT_METRICS):
        notes = (
            "Prediction error is realised minus predicted latency. Coverage is the share of "
            "requests that took no longer than predicted.",
            "The correlation is Pearson's, within each episode of three or more switches, between "
            "the chunks' disagreement over what is left of them and the jump at the switch.",
        )
        title = "Is latency predicted, and does disagreement predict the jump?"
        yield _means(results, pivot, "latency-pivot", title, notes)
    if contrasts := [c for c in results.contrasts if c.metric in LATENCY_METRICS]:
        yield replace(_contrasts(results, contrasts), in_terminal=False)


def _measured(results: Results, names: Sequence[str]) -> list[MetricResult]:
    by_name = {metric.name: metric for metric in results.metrics}
    # A study without latency may use these names for its own metrics, but not this one with this
    # unit. A scored file has no units, so there the name has to do.
    mark, unit = by_name.get("request_rate"), latency_metrics()["request_rate"].unit
    built_in = mark is not None and (mark.unit == unit or results.mode == "exploratory")
    return [by_name[n] for n in names if n in by_name] if built_in else []


def _spelt(metric: str) -> str:
    return metric.replace("_", " ").replace("rms", "RMS")


def _words(metric: str, unit: str | None = None) -> str:
    return capitalised(_spelt(metric)) + (f" ({unit})" if unit else "")


def _scale(metric: MetricResult) -> Scale:
    """A metric's scale. A share or correlation, which has no unit, is never rounded up to 1."""
    whole = () if metric.unit else (Fraction(1),)
    return metric_scale((cell.mean for cell in metric.cells), None, thresholds=whole)


def _names(results: Results, metric: MetricResult) -> list[str]:
    return [with_role(label(levels), role) for levels, role in metric_conditions(results, metric)]


def _chain_figure(results: Results, links: Sequence[MetricResult]) -> Figure:
    panels = []
    for position, metric in enumerate(links, start=1):
        cells, scale = metric.cells[:MOST_CONDITIONS_DRAWN], _scale(metric)
        axis = Axis.from_zero(value for cell in cells for value in (cell.mean, cell.upper))
        names = _names(results, metric)
        rows = [_row(names[i], cell, i, axis, scale) for i, cell in enumerate(cells)]
        rows[0] = replace(rows[0], heading=f"{position}. {_words(metric.name)}")
        panels.append(Panel(_words(metric.name, metric.unit), axis.ticks(scale), None, tuple(rows)))
    total = len(results.cells)
    part = f"Shows {MOST_CONDITIONS_DRAWN} of {total:,} conditions; the tables have all."
    notes = (
        "Each link is expected to drive the next, and the last to cost success.",
        f"The dot is the mean over episodes and the line its {interval_header(results)}.",
    )
    title = "The causal chain, from delay to lost time"
    return Figure(
        "chain", title, tuple(panels), notes, part if total > MOST_CONDITIONS_DRAWN else ""
    )


def _row(name: str, cell: MetricCell, series: int, axis: Axis, scale: Scale) -> Row:
    numbers = f"{scale.number(cell.mean)} ({scale.interval(cell.lower, cell.upper)})"
    return Row(
        label=name,
        text=MISSING if cell.mean is None else numbers,
        estimate=axis.point(cell.mean),
        interval=axis.span(cell.lower, cell.upper),
        series=series,
    )


def _links_of(results: Results, claim: ClaimResult, name: str) -> Iterator[Block]:
    # The analysis repeats neither a claim nor a mirror image, so a link can be either.
    differences = [e for e in (*results.contrasts, *results.claims) if e.kind == "difference"]
    same = {
        e.metric: e
        for e in (*map(_mirrored, differences), *differences)
        if (e.first, e.second) == (claim.first, claim.second)
    }
    links = [same[metric] for metric in CAUSAL_CHAIN if metric in same]
    if all(link.estimate is None for link in links):  # As against a control, which has no chunks.
        return
    links.append(claim)
    first, second = sides_of(claim)
    yield table(
        name,
        f"Link by link: {first} minus {second}{setting_of(claim)}",
        Column("Link", tuple(_words(link.metric, scale_of(link).unit) for link in links), "name"),
        Column("Difference", tuple(scale_of(link).number(link.estimate) for link in links)),
        Column(interval_header(results), tuple(map(interval_of, links))),
        Column(f"With {first}", tuple(map(_direction, links)), "text"),
        notes=(DECIDE_NOTHING, missing_note(links)),
    )
    # The delay is what both sides are given, so it is no part of what either of them does.
    inner = [link for link in links[:-1] if link.metric != CAUSAL_CHAIN[0]]
    if decides(results) and (headline := _direction(claim)) in ("higher", "lower"):
        expected = "lower" if headline == "higher" else "higher"
        unmet = [_spelt(link.metric) for link in inner if _direction(link) != expected]
        if unmet:
            yield Paragraph(
                f"success is {headline} with {first}, but {joined(unmet)} "
                f"{'is' if len(unmet) == 1 else 'are'} not shown to be {expected}.",
                "The chain does not account for the result:",
                "open",
            )


def _mirrored(difference: ContrastResult) -> ContrastResult:
    """The difference with its sides swapped. Only the levels, estimate and interval change."""
    estimate, lower, upper = (
        None if value is None else -value
        for value in (difference.estimate, difference.upper, difference.lower)
    )
    first, second = difference.second or {}, difference.first
    return replace(
        difference, first=first, second=second, estimate=estimate, lower=lower, upper=upper
    )


def _direction(estimate: ContrastResult) -> str:
    if estimate.lower is None or estimate.upper is None:
        return MISSING
    return (
        "higher" if estimate.lower > 0 else "lower" if estimate.upper < 0 else "no difference shown"
    )


def _means(
    results: Results, metrics: Sequence[MetricResult], name: str, title: str, notes: tuple[str, ...]
) -> Table:
    rows = [(metric, cell, _scale(metric)) for metric in metrics for cell in metric.cells]
    return table(
        name,
        title,
        Column("Metric", tuple(_words(metric.name, metric.unit) for metric, _, _ in rows), "name"),
        Column("Condition", tuple(name for m in metrics for name in _names(results, m)), "name"),
        Column("Trials", tuple(str(cell.trials) for _, cell, _ in rows)),
        Column("Mean", tuple(scale.number(cell.mean) for _, cell, scale in rows)),
        Column(interval_header(results), tuple(s.interval(c.lower, c.upper) for _, c, s in rows)),
        notes=(
            *notes,
            method_note(results, [cell for _, cell, _ in rows]),
            missing_note(cell for _, cell, _ in rows),
            *role_notes(cell.role for cell in results.cells),
        ),
    )


def _contrasts(results: Results, contrasts: Sequence[ContrastResult]) -> Table:
    return table(
        "latency-contrasts",
        "Contrasts of latency and motion",
        Column("Contrast", tuple(map(full_title_of, contrasts)), "name"),
        Column("Estimate", tuple(scale_of(c).amount(c.estimate) for c in contrasts)),
        Column(interval_header(results), tuple(map(interval_of, contrasts))),
        notes=(
            DECIDE_NOTHING,
            method_note(results, contrasts),
            *label_notes(contrasts),
            missing_note(contrasts),
        ),
    )


def timeline_figure(trial: TrialTimeline | None) -> Iterator[Figure]:
    if trial is None or not trial.inferences:
        return
    shown = trial.inferences[:MOST_REQUESTS]
    end_s = max(max(one.requested_s + one.latency_s, one.switched_s or 0) for one in shown)
    axis = Axis.from_zero([end_s])
    rows = [
        _request_row(number, inference, axis) for number, inference in enumerate(shown, start=1)
    ]
    if missed := [time_s for time_s in trial.missed_s if time_s <= end_s]:
        dots = tuple(map(axis.position, missed))
        text = f"{len(missed)} of these steps"
        rows.append(
            Row(
                label="no action ready",
                text=text,
                estimate=None,
                interval=None,
                dots=dots,
                series=1,
            )
        )
    panel = Panel("Time (s)", axis.ticks(metric_scale(axis.values, None)), None, tuple(rows))
    notes = (
        "A line runs from a request to its chunk's arrival. The dot is the switch to that chunk.",
        "The trial is chosen by the schedule and the delay, never by its outcome.",
    )
    total = len(trial.inferences)
    part = f"Shows the first {len(shown)} of {total:,} requests." if total > len(shown) else ""
    yield Figure(
        "requests", f"Requests, arrivals and switches in {trial.name}", (panel,), notes, part
    )


def _request_row(number: int, inference: Inference, axis: Axis) -> Row:
    switch = inference.switched_s
    return Row(
        label=f"request {number}",
        text=f"{1000 * inference.latency_s:.0f} ms, "
        + ("never run" if switch is None else f"switch at {switch:.2f} s"),
        estimate=axis.point(switch),
        interval=axis.span(inference.requested_s, inference.requested_s + inference.latency_s),
    )
