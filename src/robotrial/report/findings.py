"""One estimate in words, saying no more than its rule and interval show."""

from dataclasses import replace

from robotrial.analysis.contrasts import among_label
from robotrial.analysis.results import (
    ONE_START,
    ONE_START_IN_PART,
    ClaimResult,
    ContrastResult,
    Verdict,
)
from robotrial.errors import MOST_NAMED, joined
from robotrial.protocol.rules import Bound, Rule, bounds
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.selection import quantity_of
from robotrial.report.amounts import counts_of, interval_of, scale_of
from robotrial.report.rivals import WholeClaim
from robotrial.report.rounding import Scale, percent
from robotrial.report.rule_words import threshold
from robotrial.report.titles import named, setting_of, sides_of

TASKS = {"fixed": "on these tasks", "sample": "for tasks like these"}


def subject(estimate: ContrastResult) -> str:
    """What is estimated: "the success rate of A minus that of B"."""
    quantity = quantity_of(estimate.metric, estimate.among, is_rate=estimate.is_rate)
    if estimate.kind == "difference":
        first, second = sides_of(estimate)
        return f"the {quantity} of {first} minus that of {second}{setting_of(estimate)}"
    if estimate.kind == "difference of differences":
        return f"the difference of differences in {quantity}{setting_of(estimate)}"
    whose = f" of {named(estimate.first)}" if estimate.first else ""
    averaged = estimate.averaged_over
    return f"the {quantity}{whose}" + (f" on average over {joined(averaged)}" if averaged else "")


def evidence(estimate: ContrastResult, confidence: float) -> str:
    """The estimate with its interval and counts."""
    parts = [f"{percent(confidence)} interval {interval_of(estimate)}", counts_of(estimate)]
    parts.append(among_label(estimate.among, estimate.sides, estimated=True))
    return f"{scale_of(estimate).amount(estimate.estimate)} ({'; '.join(filter(None, parts))})"


def description(estimate: ContrastResult, confidence: float) -> str:
    """An estimate in words, with no verdict."""
    return _estimated(estimate, confidence) + _scope(estimate)


def finding(claim: ClaimResult, confidence: float) -> str:
    """What a decided claim shows, to follow its verdict. The last full stop is left off."""
    if claim.kind == "audit":
        outcome = {Verdict.SUPPORTED: "no check failed", Verdict.REFUTED: "a check failed"}
        return f'{outcome.get(claim.verdict, "nothing was decided")} in the audit "{claim.name}"'
    if isinstance(claim, WholeClaim):
        return _against_all(claim, confidence)
    if claim.verdict is Verdict.INVALID:
        clause = f"these trials show nothing about {subject(claim)}"
    elif claim.verdict is Verdict.SUPPORTED and (shown := _shown(claim)):
        clause = f"{shown}, estimated at {evidence(claim, confidence)}{_scope(claim)}"
    elif claim.estimate is None:
        clause = description(claim, confidence)
    else:
        clause = f"{_estimated(claim, confidence)}, which {_outcome(claim)}{_scope(claim)}"
    return f"{clause}. {claim.detail.removesuffix('.')}" if claim.detail else clause


def _against_all(claim: WholeClaim, confidence: float) -> str:
    if claim.verdict is Verdict.SUPPORTED:
        return (
            f"{_standing(claim)}; against {sides_of(claim)[1]}, the strongest, the difference is "
            f"estimated at {evidence(claim, confidence)}{_scope(claim)}"
        )
    part = next(part for part in claim.parts if part.second == claim.second)
    if claim.verdict is Verdict.INVALID:  # To say that it holds against none would refute it.
        return finding(part, confidence)
    return f"{_standing(claim)}; {finding(part, confidence)}"


def _standing(claim: WholeClaim) -> str:
    """Against which of its rivals a claim holds."""
    ours, count = sides_of(claim)[0], len(claim.parts)
    if claim.verdict is not Verdict.SUPPORTED:
        rest = [sides_of(p)[1] for p in claim.parts if p.verdict is not Verdict.SUPPORTED]
        holds = f"the claim for {ours} holds against"
        if len(rest) == count:
            return f"{holds} none of its {count:,} rivals"
        which = joined(rest, "or") if len(rest) <= MOST_NAMED else "the rest"
        return f"{holds} {count - len(rest):,} of its {count:,} rivals, but not against {which}"
    rivals = [sides_of(part)[1] for part in claim.parts]
    each = every = f"each of {joined(rivals) if count <= MOST_NAMED else f'its {count:,} rivals'}"
    if count <= MOST_NAMED and claim.metric == SUCCESS and all(map(_is_one_sided, claim.parts)):
        each = joined([rivals[0], *(f"than {rival}" for rival in rivals[1:])])
    # The parts of a two-sided rule can hold in opposite directions.
    shown = {
        _shown(replace(part, second={**part.first, part.changes[0]: each})) for part in claim.parts
    }
    only = shown.pop() if len(shown) == 1 else ""
    return only or f'{ours} meets "{claim.supported_if}" against {every}{setting_of(claim)}'


def _is_one_sided(claim: ClaimResult) -> bool:
    floor, ceiling = _bounds(claim)
    return (floor is None) != (ceiling is None)


def reading(claim: ClaimResult) -> str:
    """`finding` without its numbers, for a table that gives them alongside."""
    if claim.kind == "audit":
        sentence = "No check failed." if claim.verdict is Verdict.SUPPORTED else ""
    elif isinstance(claim, WholeClaim):
        return f"Taken together, {_standing(claim)}."
    elif claim.verdict is Verdict.INVALID:
        sentence = "These trials show nothing about the claim."
    elif claim.verdict is Verdict.SUPPORTED and (shown := _shown(claim)):
        sentence = f"The interval shows that {shown}{_scope(claim)}."
    elif claim.estimate is None:
        sentence = "There is no estimate to apply the rules to."
    else:
        sentence = f"The result {_outcome(claim)}{_scope(claim)}."
    return f"{sentence} {claim.detail or ''}".strip()


def _estimated(estimate: ContrastResult, confidence: float) -> str:
    if estimate.estimate is None:
        return f"{subject(estimate)} is missing" + (f", as {estimate.why}" if estimate.why else "")
    return f"{subject(estimate)} is estimated at {evidence(estimate, confidence)}"


def _scope(estimate: ContrastResult) -> str:
    """Clauses that limit what the estimate is about."""
    limits = [
        f"the result {words}"
        for words in (ONE_START, ONE_START_IN_PART)
        if words in estimate.labels
    ]
    if estimate.tasks:
        limits.append(f"the result holds {TASKS[estimate.tasks]}")
    if isinstance(estimate, ClaimResult) and estimate.differs_in:
        limits.append(f"the sides also differ in {joined(estimate.differs_in)}")
    return "".join(f"; {limit}" for limit in limits)


def includes_zero(estimate: ContrastResult) -> bool:
    if estimate.kind in ("level", "audit") or estimate.lower is None or estimate.upper is None:
        return False
    return estimate.lower <= 0 <= estimate.upper


def detectable(estimate: ContrastResult, *, unit: bool = True) -> str:
    if estimate.detectable is None:
        return ""
    scale = replace(scale_of(estimate), signed=False)
    return (scale.amount if unit else scale.number)(estimate.detectable)


def not_equivalence(estimate: ContrastResult) -> str:
    """A warning that an interval around zero does not show equality, unless a rule bounded it."""
    if not includes_zero(estimate):
        return ""
    if isinstance(estimate, ClaimResult) and (
        estimate.verdict is Verdict.INVALID or _shows_equivalence(estimate)
    ):
        return ""
    warning = "The interval includes zero, which does not show that there is no difference"
    if size := detectable(estimate):
        return (
            f"{warning}: it takes a true difference of about {size} for this design to exclude "
            "zero with 80% power."
        )
    return f"{warning}."


def _shows_equivalence(claim: ClaimResult) -> bool:
    return claim.verdict is Verdict.SUPPORTED and all(_bounds(claim))


def _outcome(claim: ClaimResult) -> str:
    if claim.verdict is Verdict.REFUTED:
        return f'meets the rule for refutation, "{claim.refuted_if}"'
    if claim.verdict is Verdict.INCONCLUSIVE and claim.detail:
        return "decides nothing"
    if claim.verdict is Verdict.INCONCLUSIVE:
        return "meets neither the rule for support nor the rule for refutation"
    if claim.verdict is Verdict.INCOMPLETE:
        return "decides nothing while trials have no outcome"
    if Rule.parse(claim.supported_if).on_estimate_alone:
        return f'meets "{claim.supported_if}", a rule on the estimate alone, not on its interval'
    return f'meets "{claim.supported_if}", a rule that sets no bound on the true value'


def _bounds(claim: ClaimResult) -> tuple[Bound | None, Bound | None]:
    if claim.estimate is None:
        return None, None
    return bounds(Rule.parse(claim.supported_if), claim.estimate)


def _shown(claim: ClaimResult) -> str:
    """What follows from the rule for support, or nothing if it does not bound the interval."""
    floor, ceiling = _bounds(claim)
    if claim.kind == "difference" and (floor is None) != (ceiling is None):
        return _comparison(claim, floor, ceiling)
    scale = scale_of(claim)
    limits = [
        f"{words[bound.strict]} {_limit(bound, scale)}"
        for bound, words in ((floor, ("at least", "above")), (ceiling, ("at most", "below")))
        if bound
    ]
    return f"{subject(claim)} is {' and '.join(limits)}" if limits else ""


def _limit(bound: Bound, scale: Scale) -> str:
    return threshold(bound.value, scale) if bound.value else "zero"


def _comparison(claim: ClaimResult, floor: Bound | None, ceiling: Bound | None) -> str:
    first, second = sides_of(claim)
    up, down = ("better", "worse") if claim.metric == SUCCESS else ("higher", "lower")
    scale = replace(scale_of(claim), signed=False)
    for bound, sign, towards, away in ((floor, 1, up, down), (ceiling, -1, down, up)):
        if bound is None:
            continue
        size = threshold(abs(bound.value), scale)
        if bound.value == 0:
            relation = towards if bound.strict else f"no {away}"
        elif bound.value * sign > 0:
            relation = f"at least {size} {towards}"
        else:
            relation = f"at most {size} {away}"
    if claim.metric == SUCCESS:
        return f"{first} is {relation} than {second}{setting_of(claim)}"
    quantity = quantity_of(claim.metric, claim.among, is_rate=claim.is_rate)
    return f"{quantity} is {relation} for {first} than for {second}{setting_of(claim)}"
