"""One trial's timeline of requests, arrivals and switches."""

from collections.abc import Iterator

from robotrial.report.axes import Axis
from robotrial.report.document import Figure, Panel, Row
from robotrial.report.dossier import Inference, TrialTimeline
from robotrial.report.rounding import metric_scale

MOST_REQUESTS = 14


def timeline_figure(trial: TrialTimeline | None) -> Iterator[Figure]:
    if trial is None or not trial.inferences:
        return
    shown = trial.inferences[:MOST_REQUESTS]
    end_s = max(max(one.requested_s + one.latency_s, one.switched_s or 0) for one in shown)
    axis = Axis.from_zero([end_s])
    rows = [_row(number, inference, axis) for number, inference in enumerate(shown, start=1)]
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


def _row(number: int, inference: Inference, axis: Axis) -> Row:
    switch = inference.switched_s
    return Row(
        label=f"request {number}",
        text=f"{1000 * inference.latency_s:.0f} ms, "
        + ("never run" if switch is None else f"switch at {switch:.2f} s"),
        estimate=axis.point(switch),
        interval=axis.span(inference.requested_s, inference.requested_s + inference.latency_s),
    )
