"""Whether a claim's support survives when every doubtful trial is counted against it.

A trial is in doubt if it was retried, or, for a metric, if it was cut short or has no finite
value. Otherwise a policy could win by dropping out of the episodes that it would lose.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from robotrial.analysis.answers import AnsweredContrast
from robotrial.analysis.estimation import deciding_findings
from robotrial.analysis.outcomes import Outcomes, metric_values
from robotrial.analysis.samples import Sample
from robotrial.analysis.table import Cell, TrialStatus
from robotrial.errors import MOST_NAMED, counted, joined, listing
from robotrial.protocol.rules import QUANTITIES, Number, Rule
from robotrial.protocol.schema import SUCCESS, Claim
from robotrial.protocol.selection import label

_Mask = NDArray[np.bool_]
_Numbers = tuple[Number, Number, Number]
"""An estimate, and the lower and upper ends of its interval."""

_RETRIED = "came after a failed attempt"
_CUT_SHORT = "broke off early"
_NO_VALUE = "had no finite value"


def objection(
    claim: Claim, answer: AnsweredContrast, outcomes: Outcomes, confidence: float
) -> str | None:
    """Why a claim whose estimate meets its rule is still not supported. None if it is."""
    doubts = {m.cell: _doubts(m.cell, claim, outcomes) for m in answer.selection.members}
    if not any(doubts.values()):
        return None
    masks = [np.logical_or.reduce([*own.values()]) if own else None for own in doubts.values()]
    span = _span(claim.metric, list(doubts), outcomes)
    finding = answer.finding
    assert finding.estimate is not None
    found = (finding.estimate, finding.lower, finding.upper)
    down = _pushed(answer, masks, span, outcomes, confidence, up=False)
    up = _pushed(answer, masks, span, outcomes, confidence, up=True)
    least = [min(a, b) for a, b in zip(found, down, strict=True)]
    most = [max(a, b) for a, b in zip(found, up, strict=True)]
    if _holds_throughout(claim.supported_if, least, most):
        return None
    return " ".join(_explanation(claim, doubts, span, outcomes))


def _doubts(cell: Cell, claim: Claim, outcomes: Outcomes) -> dict[str, _Mask]:
    """The cell's doubtful trials by their cause, each under one cause only."""
    if cell.status is None:
        return {}
    counts = outcomes.counted(cell)
    causes = {_RETRIED: cell.retried}
    if claim.metric != SUCCESS:
        asked = counts if claim.among == "all" else cell.status == TrialStatus.SUCCESS
        if cell.cut_short is not None and not outcomes.table.is_fraction(claim.metric):
            causes[_CUT_SHORT] = cell.cut_short & asked
        causes[_NO_VALUE] = np.isnan(metric_values(cell, claim.metric)) & asked
    doubts = {}
    for cause, trials in causes.items():
        if trials is not None and (trials & counts).any():
            doubts[cause], counts = trials & counts, counts & ~trials
    return doubts


def _span(metric: str, cells: Sequence[Cell], outcomes: Outcomes) -> tuple[float, float]:
    """The least and the most that a trial can give. A value beyond a stated range widens it."""
    if metric == SUCCESS:
        return 0.0, 1.0
    least, most = outcomes.table.ranges.get(metric, (-math.inf, math.inf))
    seen = np.concatenate([metric_values(cell, metric).ravel() for cell in cells])
    return min(least, float(np.nanmin(seen))), max(most, float(np.nanmax(seen)))


def _pushed(
    answer: AnsweredContrast,
    masks: Sequence[_Mask | None],
    span: tuple[float, float],
    outcomes: Outcomes,
    confidence: float,
    *,
    up: bool,
) -> _Numbers:
    """The estimate and interval with each doubtful trial set to move the estimate up, or down."""
    question, contrast = answer.question, answer.selection.contrast
    terms, scale = list(question.terms), question.scale
    for position, (member, mask) in enumerate(zip(answer.selection.members, masks, strict=True)):
        if mask is None:
            continue
        end = span[(member.weight > 0) == up]
        if math.isinf(end):
            return (math.inf,) * 3 if up else (-math.inf,) * 3
        scale = scale if end in (0, 1) else "numeric"
        values = outcomes.values(member.cell, contrast.metric, contrast.among)
        sample = Sample.of_values(member.cell, np.where(mask, end, values))
        terms[position] = replace(terms[position], sample=sample)
    interval = question.interval if scale == question.scale else None
    pushed = replace(question, terms=tuple(terms), scale=scale, interval=interval)
    (finding,) = deciding_findings([pushed], confidence)
    assert finding.estimate is not None
    return finding.estimate, finding.lower, finding.upper


def _holds_throughout(rule: Rule, least: Sequence[Number], most: Sequence[Number]) -> bool:
    """Whether the rule holds for all numbers from `least` to `most`.

    A rule is constant between its thresholds, so these and a point in each gap show it all.
    """
    points = []
    for quantity, low, high in zip(QUANTITIES, least, most, strict=True):
        inside = {n for name, _, n in rule.thresholds if name == quantity and low < n < high}
        knots: list[Number] = sorted({low, high, *inside})
        finite = [Fraction(knot) for knot in knots if math.isfinite(knot)]
        points.append([*knots, *((a + b) / 2 for a, b in pairwise(finite))])
    return all(rule.holds(*numbers) for numbers in product(*points))


def _explanation(
    claim: Claim,
    doubts: dict[Cell, dict[str, _Mask]],
    span: tuple[float, float],
    outcomes: Outcomes,
) -> Iterator[str]:
    causes = dict.fromkeys(cause for own in doubts.values() for cause in own)
    for cause in causes:
        counts = [
            f"{int(own[cause].sum()):,} of {counted(int(outcomes.trials(cell).sum()), 'trial')} "
            f'of "{label(cell.levels)}"'
            for cell, own in doubts.items()
            if cause in own
        ]
        named = joined(counts) if len(counts) <= MOST_NAMED else listing(counts, MOST_NAMED)
        yield f"{named} {cause}."
    yield f'With those counted at their worst, "{claim.supported_if}" no longer holds.'
    mends = []
    if any(map(math.isinf, span)):
        mends.append(
            "bound the worst by claiming on a metric with range = [least, most] under [metrics]"
        )
    if claim.among == "all" and set(causes) != {_RETRIED}:
        mends.append('write among = "successes" in the claim to ask about successes only')
    if _RETRIED in causes:
        mends.append("mend what made the attempts fail, and run a new study")
    if mends:
        yield f"You can {', or '.join(mends)}."
