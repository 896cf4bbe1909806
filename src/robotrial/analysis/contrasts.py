"""Contrasts as results, and the verdicts of claims and studies."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Literal

from robotrial.analysis.answers import AnsweredContrast, short_name
from robotrial.analysis.collapse import collapse_of
from robotrial.analysis.detectable import detectable_effects
from robotrial.analysis.outcomes import Outcomes
from robotrial.analysis.results import (
    ClaimResult,
    ContrastResult,
    Mode,
    Side,
    Verdict,
)
from robotrial.analysis.worst_case import objection
from robotrial.errors import InputError, counted, joined
from robotrial.protocol.metrics import PROGRESS
from robotrial.protocol.rivals import whole_name
from robotrial.protocol.schema import SUCCESS, Claim
from robotrial.protocol.selection import confounding

SUCCESSES_ONLY = "successes only"
_KINDS: tuple[Literal["level", "difference", "difference of differences"], ...] = (
    "level",
    "difference",
    "difference of differences",
)
_ZERO_WIDTH = (
    "The interval has zero width, as the values do not vary. That says nothing of how much unseen "
    "trials could, so neither rule is applied."
)


def contrast_results(
    answers: Sequence[AnsweredContrast], units: Mapping[str, str], confidence: float
) -> list[ContrastResult]:
    """A result for each answer. They come together to share one search for detectable effects."""
    effects = detectable_effects(answers, confidence)
    return [_result(a, units, effect) for a, effect in zip(answers, effects, strict=True)]


def _result(
    answer: AnsweredContrast, units: Mapping[str, str], detectable: float | None
) -> ContrastResult:
    selection, finding = answer.selection, answer.finding
    contrast, sides = selection.contrast, selection.sides
    means = tuple(_side(answer, side) for side in sides)
    among = among_label(contrast.among, means, estimated=finding.estimate is not None)
    labels = [confounding(contrast), among, finding.clustering.label]
    short = short_name(selection) if selection.task_factor else answer.name
    is_sampled = any(term.sampled_task is not None for term in finding.terms)
    return ContrastResult(
        **finding.fields,
        name=answer.name,
        short_name=None if short == answer.name else short,
        kind=_KINDS[contrast.order],
        metric=contrast.metric,
        is_rate=answer.question.bounded is not None and contrast.metric != PROGRESS,
        among=contrast.among,
        unit=units.get(contrast.metric),
        first=selection.levels_of(sides[0]),
        second=selection.levels_of(sides[-1]) if contrast.order else None,
        estimate=finding.value,
        sides=means,
        changes=tuple(contrast.compared),
        labels=tuple(filter(None, labels)),
        averaged_over=selection.averaged_over,
        tasks=("sample" if is_sampled else "fixed") if selection.averages_tasks else None,
        paired=finding.paired if contrast.order else None,
        pairs=finding.pairs if contrast.metric == SUCCESS else None,
        detectable=detectable,
        post_hoc=any(member.cell.role == "post hoc" for member in selection.members),
    )


def among_label(among: str, sides: Sequence[Side], *, estimated: bool) -> str:
    """The label of an estimate over successes, with the number of trials that it rests on."""
    if among == "all":
        return ""
    *others, last = (side.trials for side in sides)
    if not estimated:
        return SUCCESSES_ONLY
    if set(others) <= {last}:
        return f"{SUCCESSES_ONLY}: {counted(last, 'trial')}" + (" a side" if others else "")
    return f"{SUCCESSES_ONLY}: {joined([*(f'{n:,}' for n in others), counted(last, 'trial')])}"


def claim_result(
    claim: Claim,
    answer: AnsweredContrast,
    result: ContrastResult,
    outcomes: Outcomes,
    confidence: float,
) -> ClaimResult:
    verdict, detail = claim_verdict(claim, answer, outcomes, confidence)
    return ClaimResult(
        **vars(result),
        verdict=verdict,
        detail=detail,
        supported_if=str(claim.supported_if),
        refuted_if=str(claim.refuted_if),
        pivot=claim.pivot,
        part_of=whole_name(claim),
        collapse=collapse_of(claim, answer, result, outcomes.table),
    )


def decides(mode: Mode) -> bool:
    return mode in ("confirmatory", "exploratory")


def study_verdict(claims: Sequence[ClaimResult], mode: Mode, *, complete: bool) -> Verdict | None:
    if mode == "progress":
        return Verdict.INCOMPLETE
    if mode != "confirmatory" or not claims:
        return None
    verdicts = {claim.verdict for claim in claims}
    if not complete or Verdict.INCOMPLETE in verdicts:
        return Verdict.INCOMPLETE
    if Verdict.INVALID in verdicts:
        return Verdict.INVALID
    if Verdict.REFUTED in verdicts:
        return Verdict.REFUTED
    return Verdict.SUPPORTED if verdicts == {Verdict.SUPPORTED} else Verdict.INCONCLUSIVE


def claim_verdict(
    claim: Claim, answer: AnsweredContrast, outcomes: Outcomes, confidence: float
) -> tuple[Verdict, str | None]:
    """A claim's verdict, and the reason where it is not simply what the rules make of it."""
    finding = answer.finding
    if not (decides(outcomes.mode) and answer.complete):
        return Verdict.INCOMPLETE, None
    if finding.estimate is None:
        return Verdict.INCONCLUSIVE, None
    if finding.lower == finding.upper:
        return Verdict.INCONCLUSIVE, _ZERO_WIDTH
    numbers = (finding.estimate, finding.lower, finding.upper)
    supported, refuted = claim.supported_if.holds(*numbers), claim.refuted_if.holds(*numbers)
    if supported and refuted:
        raise InputError(
            f'claim "{claim.name}": "{claim.supported_if}" and "{claim.refuted_if}" both hold. '
            "Write rules that exclude each other."
        )
    if not supported:
        return Verdict.REFUTED if refuted else Verdict.INCONCLUSIVE, None
    detail = objection(claim, answer, outcomes, confidence)
    return Verdict.INCONCLUSIVE if detail else Verdict.SUPPORTED, detail


def _side(answer: AnsweredContrast, side: tuple[str, ...]) -> Side:
    """One side's mean, from the trials that the estimate used, so that the sides add up to it."""
    selection, finding = answer.selection, answer.finding
    own = [i for i, member in enumerate(selection.members) if member.side == side]
    samples = [finding.terms[i].sample for i in own]
    mean = None
    if finding.means:
        mean = sum((finding.means[i] for i in own), Fraction()) / len(own)
    of_success = selection.contrast.metric == SUCCESS
    return Side(
        levels=selection.levels_of(side),
        sign=selection.contrast.sign(side),
        mean=None if mean is None else float(mean if of_success else round(mean, finding.decimals)),
        successes=sum(int(sample.totals.sum()) for sample in samples) if of_success else None,
        trials=sum(int(sample.trials.sum()) for sample in samples),
    )
