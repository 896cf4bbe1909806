"""A claim's rules in words, and which of their parts a result fell short of."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from robotrial.analysis.results import ClaimResult, Verdict
from robotrial.errors import joined
from robotrial.protocol.expressions import OPERATORS
from robotrial.protocol.rules import Rule
from robotrial.protocol.schema import SUCCESS
from robotrial.report.amounts import scale_of
from robotrial.report.clauses import Clause, clauses
from robotrial.report.rounding import Scale
from robotrial.report.titles import sides_of

_QUANTITIES = {
    "estimate": "the estimate",
    "lower": "the interval's lower end",
    "upper": "the interval's upper end",
}
_RELATIONS = {
    "<": "below",
    "<=": "at most",
    ">": "above",
    ">=": "at least",
    "==": "exactly",
    "!=": "other than",
}


def threshold(value: Fraction, scale: Scale) -> str:
    one_point = scale.unit == "points" and abs(value) * scale.factor == 1
    return f"{scale.exact(value)} {'point' if one_point else scale.unit}".rstrip()


def in_words(rule: str, scale: Scale) -> str:
    """As "the interval's lower end is above zero and the estimate is at least +10 points"."""
    return " ".join(
        f"{clause.before}{_QUANTITIES[clause.quantity]} is {_asked(clause, scale)}{clause.after}"
        for clause in clauses(Rule.parse(rule))
    )


def _asked(clause: Clause, scale: Scale) -> str:
    return f"{_RELATIONS[clause.op]} {threshold(clause.value, scale) if clause.value else 'zero'}"


def shortfall(claim: ClaimResult) -> str:
    """Who is ahead and by how much, and each part of the rule for support that does not hold.

    Empty where the rule is not what kept the claim from support.
    """
    if claim.verdict not in (Verdict.REFUTED, Verdict.INCONCLUSIVE):
        return ""
    if claim.estimate is None or claim.lower is None or claim.upper is None:
        return ""
    values = {"estimate": claim.estimate, "lower": claim.lower, "upper": claim.upper}
    # The shortest decimal, so that an estimate of one tenth meets a threshold of 0.10.
    exact = {name: Fraction(repr(float(value))) for name, value in values.items()}
    rule, scale = Rule.parse(claim.supported_if), scale_of(claim)
    if rule.holds(**exact):
        return ""
    missed: dict[str, list[Clause]] = {name: [] for name in values}
    for clause in clauses(rule):
        if not OPERATORS[clause.op](exact[clause.quantity], clause.value):
            missed[clause.quantity].append(clause)
    either = any("or" in clause.before for clause in clauses(rule))
    sentences = [
        f"{_QUANTITIES[name].capitalize()} is "
        f"{' '.join(filter(None, [scale.number(values[name], strict=True), scale.unit]))}, and "
        f"{'one way to meet ' * either}the rule asked for {'a value ' * (asked[0].op in '<>')}"
        f"{joined((_asked(clause, scale) for clause in asked), 'or' if either else 'and')}."
        for name, asked in missed.items()
        if asked
    ]
    return " ".join(
        (*_lead(claim, claim.estimate, scale, is_told=bool(missed["estimate"])), *sentences)
    )


def _lead(claim: ClaimResult, estimate: float, scale: Scale, *, is_told: bool) -> Iterator[str]:
    """Who is ahead. `is_told` is whether the next sentence gives the margin."""
    if claim.kind != "difference" or claim.metric != SUCCESS:
        return
    ahead, behind = sides_of(claim)[:: -1 if estimate < 0 else 1]
    margin = replace(scale, signed=False, landmarks=tuple(map(abs, scale.landmarks)))
    if estimate:
        by = "" if is_told else f" by {margin.amount(abs(estimate))}"
        yield f"In these trials {ahead} is ahead of {behind}{by}."
    else:
        yield f"In these trials {ahead} and {behind} are level."
