"""Paired contrasts of per-step channels, with joint censoring.

A short success and a long failure have different time averages for that reason alone. So each pair
of episodes is compared on the samples in which both are still active, and on no others.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robotrial.analysis.answers import Answer, name_of
from robotrial.analysis.contrasts import contrast_result
from robotrial.analysis.estimation import Question, estimate
from robotrial.analysis.grid import Member, Selection
from robotrial.analysis.outcomes import Outcomes
from robotrial.analysis.pairing import Term
from robotrial.analysis.results import DiagnosticResult
from robotrial.analysis.samples import Sample
from robotrial.analysis.table import Cell
from robotrial.evidence.scoring import value_of
from robotrial.evidence.traces import Trace
from robotrial.protocol.metrics import Metric
from robotrial.protocol.schema import Analysis
from robotrial.stats.checks import Floats


@dataclass(frozen=True)
class Channels:
    """The diagnostics that a protocol declares, and the way to the traces."""

    diagnostics: Mapping[str, Metric]
    trace: Callable[[Cell, str | None, int], Trace]
    """By cell, run and reset."""
    rate_hz: Callable[[Cell], float | None]


@dataclass(frozen=True, eq=False)
class _Joint:
    """Two cells, episode by episode. Arrays have the runs and resets of `frame`."""

    frame: Cell
    values: Floats
    """(diagnostics, 2, R, N), NaN on both sides where either has no value."""
    samples: Floats
    """(R, N): the length of each joint prefix."""


def diagnose(
    selections: Sequence[Selection], outcomes: Outcomes, channels: Channels, settings: Analysis
) -> Iterator[DiagnosticResult]:
    """Every diagnostic for each comparison of two levels. Each pair has its own prefix, so a
    difference of differences would compare different stretches of time, and is never formed."""
    comparisons = {
        tuple((member.cell, member.weight) for member in selection.members): selection
        for selection in selections
        if len(selection.contrast.compare) == 1
    }
    for selection in comparisons.values():
        yield from _diagnose(selection, outcomes, channels, settings)


def _diagnose(
    selection: Selection, outcomes: Outcomes, channels: Channels, settings: Analysis
) -> Iterator[DiagnosticResult]:
    rates = {channels.rate_hz(member.cell) for member in selection.members}
    withheld = _obstacle(selection, outcomes, rates)
    joints = {
        a.stratum: _joint(a.cell, b.cell, channels, settings.diagnostic_samples)
        for a, b in (() if withheld else _pairs(selection))
    }
    units = {name: metric.unit for name, metric in channels.diagnostics.items() if metric.unit}
    for position, name in enumerate(channels.diagnostics):
        asked = {"name": None, "metric": name, "interval": None}
        measured = replace(selection, contrast=selection.contrast.model_copy(update=asked))
        terms = tuple(_term(member, joints, position, outcomes) for member in selection.members)
        question = Question(name_of(measured), terms, "numeric", withheld=withheld)
        answer = Answer(measured, question, estimate([question], settings)[0], not withheld)
        gaps = [np.isnan(joint.values[position, 0]) for joint in joints.values()]
        exposures = [
            (j.samples * ~gap).mean() for j, gap in zip(joints.values(), gaps, strict=True)
        ]
        yield DiagnosticResult(
            **vars(contrast_result(answer, units, settings.confidence)),
            pairs_observed=sum(int((~gap).sum()) for gap in gaps),
            pairs_missing=sum(int(gap.sum()) for gap in gaps),
            exposure_samples=float(np.mean(exposures or [0])),
            most_samples=settings.diagnostic_samples,
            rate_hz=next(iter(rates)) if len(rates) == 1 else None,
        )


def _pairs(selection: Selection) -> Iterator[tuple[Member, Member]]:
    seconds = {member.stratum: member for member in selection.members if member.weight < 0}
    return ((m, seconds[m.stratum]) for m in selection.members if m.weight > 0)


def _obstacle(selection: Selection, outcomes: Outcomes, rates: set[float | None]) -> str | None:
    if not selection.whole or not all(outcomes.complete(m.cell) for m in selection.members):
        return "a cell is incomplete"
    if len(rates) > 1:
        return "the sides are sampled at different rates"
    for first, second in _pairs(selection):
        a, b = (outcomes.sample(member.cell, "success") for member in (first, second))
        if a.resets != b.resets:
            return "the sides do not share their resets, so no episodes are paired"
        if a.run_set != b.run_set and min(len(a.runs), len(b.runs)) > 1:
            return "the sides are separate trainings, so no episodes are paired"
    return None


def _joint(first: Cell, second: Cell, channels: Channels, most: int | None) -> _Joint:
    """A fixed policy's episode is paired with that of every run on the other side."""
    frame = max(first, second, key=lambda cell: len(cell.runs))
    resets = [] if frame.resets is None else frame.resets.tolist()
    samples = np.zeros((len(frame.runs), len(resets)))
    values = np.full((len(channels.diagnostics), 2, *samples.shape), np.nan)
    for row, key in enumerate(frame.run_keys):
        runs = [
            (c, c.runs[c.run_keys.index(key) if len(c.runs) > 1 else 0]) for c in (first, second)
        ]
        for column, reset in enumerate(resets):
            traces = [channels.trace(cell, run, reset) for cell, run in runs]
            samples[row, column] = steps = min(most or np.inf, *(trace.steps for trace in traces))
            for position, metric in enumerate(channels.diagnostics.values()):
                pair = [value_of(trace, metric, int(steps)) for trace in traces]
                if None not in pair:
                    values[position, :, row, column] = pair
    return _Joint(frame, values, samples)


def _term(
    member: Member, joints: Mapping[tuple[str, ...], _Joint], position: int, outcomes: Outcomes
) -> Term:
    if joint := joints.get(member.stratum):
        sample = Sample.of_values(joint.frame, joint.values[position, int(member.weight < 0)])
    else:
        sample = outcomes.sample(member.cell, "")  # No metric has that name, so it is all gaps.
    return Term(sample, member.weight, member.stratum)
