"""Paired contrasts of per-step channels, with joint censoring.

A short success and a long failure have different time averages for that reason alone. So each pair
of episodes is compared on the samples in which both are still active, and on no others.
Separate trainings have no pairs, so all their episodes on one reset count as one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from robotrial.analysis.answers import AnsweredContrast, name_of, sampled_tasks
from robotrial.analysis.contrasts import contrast_results
from robotrial.analysis.estimation import Question, estimate
from robotrial.analysis.grid import Member, Selection
from robotrial.analysis.joints import Channels, Joint, joints
from robotrial.analysis.outcomes import Outcomes
from robotrial.analysis.pairing import Term
from robotrial.analysis.results import DiagnosticResult
from robotrial.analysis.samples import Sample
from robotrial.protocol.metrics import Metric
from robotrial.protocol.schema import Analysis
from robotrial.stats.checks import Floats

ASSOCIATION = "association, not a cause"


def diagnose(
    selections: Sequence[Selection], outcomes: Outcomes, channels: Channels, settings: Analysis
) -> Iterator[DiagnosticResult]:
    """Every diagnostic for each difference of two sides. Each pair has its own prefix, so a
    difference of differences would compare different stretches of time, and is never formed."""
    distinct = {
        tuple((member.cell, member.weight) for member in selection.members): selection
        for selection in selections
        if selection.contrast.order == 1
    }
    obstacles = {s: _obstacle(s, outcomes, _rates(s, channels)) for s in distinct.values()}
    pairs = {s: [] if obstacle else list(_pairs(s)) for s, obstacle in obstacles.items()}
    cells = ((a.cell, b.cell) for members in pairs.values() for a, b in members)
    measured = joints(cells, channels, settings.diagnostic_samples)
    units = {name: metric.unit for name, metric in channels.diagnostics.items() if metric.unit}
    for selection, withheld in obstacles.items():
        own = {a.stratum: measured[a.cell, b.cell] for a, b in pairs[selection]}
        answers = _answers(selection, own, withheld, outcomes, list(channels.diagnostics), settings)
        rates = _rates(selection, channels)
        rate_hz = rates.pop() if len(rates) == 1 else None
        for position, result in enumerate(contrast_results(answers, units, settings.confidence)):
            metric = channels.diagnostics[result.metric]
            pairings = [_exposures(joint, position) for joint in own.values()]
            times = [exposures.mean() for exposures in pairings if exposures.size]
            yield DiagnosticResult(
                **vars(replace(result, labels=(*result.labels, *_labels(metric, rate_hz)))),
                pairs_observed=sum(int((exposures > 0).sum()) for exposures in pairings),
                pairs_missing=sum(int((exposures == 0).sum()) for exposures in pairings),
                exposure_samples=float(np.mean(times or [0])),
                most_samples=settings.diagnostic_samples,
                rate_hz=rate_hz,
                during=None if metric.during is None else str(metric.during),
            )


def sampling(rate_hz: float | None) -> str:
    return f"sampled at {rate_hz:g} Hz" if rate_hz else "once a step"


def _exposures(joint: Joint, position: int) -> Floats:
    """The joint samples of each match that was not excluded, or zero where it has no value."""
    return np.array([exposure[position] for exposure in joint.exposures])


def _labels(metric: Metric, rate_hz: float | None) -> Iterator[str]:
    yield sampling(rate_hz)
    if metric.during is not None:
        yield ASSOCIATION


def _answers(
    selection: Selection,
    own: Mapping[tuple[str, ...], Joint],
    withheld: str | None,
    outcomes: Outcomes,
    names: Sequence[str],
    settings: Analysis,
) -> list[AnsweredContrast]:
    asked = {}
    for position, name in enumerate(names):
        changes = {"name": None, "metric": name, "among": "all", "interval": None}
        measured = replace(selection, contrast=selection.contrast.model_copy(update=changes))
        terms = tuple(
            replace(_term(member, own, position, outcomes), sampled_task=task)
            for member, task in zip(
                selection.members, sampled_tasks(selection, settings), strict=True
            )
        )
        asked[measured] = Question(
            name_of(measured),
            terms,
            "numeric",
            withheld=withheld,
            frozen_methods=outcomes.table.methods,
        )
    findings = estimate(list(asked.values()), settings)
    return [
        AnsweredContrast(measured, question, finding, not withheld)
        for (measured, question), finding in zip(asked.items(), findings, strict=True)
    ]


def _rates(selection: Selection, channels: Channels) -> set[float | None]:
    return {channels.rate_hz(member.cell) for member in selection.members}


def _pairs(selection: Selection) -> Iterator[tuple[Member, Member]]:
    seconds = {member.stratum: member for member in selection.members if member.weight < 0}
    return ((m, seconds[m.stratum]) for m in selection.members if m.weight > 0)


def _obstacle(selection: Selection, outcomes: Outcomes, rates: set[float | None]) -> str | None:
    if selection.obstacle:
        return selection.obstacle
    if not all(outcomes.complete(m.cell) for m in selection.members):
        return "a cell is incomplete"
    if len(rates) > 1:
        return "the sides are sampled at different rates"
    for first, second in _pairs(selection):
        a, b = (outcomes.sample(member.cell, "success") for member in (first, second))
        if a.resets != b.resets:
            return "the sides do not share their resets, so no episodes are paired"
    return None


def _term(
    member: Member, own: Mapping[tuple[str, ...], Joint], position: int, outcomes: Outcomes
) -> Term:
    if joint := own.get(member.stratum):
        side = int(member.weight < 0)
        sample = Sample.of_values(joint.frames[side], joint.values[side][position])
    else:
        sample = outcomes.sample(member.cell, "")  # No metric has that name, so it is all gaps.
    return Term(sample, member.weight, member.stratum)
