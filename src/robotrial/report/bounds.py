"""What a rule shows when it holds: the bounds that it forces on the interval."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from robotrial.protocol.expressions import Comparison, Expression, Junction, Name
from robotrial.protocol.rules import Rule, example

_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


@dataclass(frozen=True)
class Bound:
    value: Fraction
    strict: bool


@dataclass(frozen=True)
class Clause:
    """One comparison of a rule, with the words and brackets that surround it."""

    before: str
    quantity: str
    op: str
    value: Fraction
    after: str = ""


def bounds(rule: Rule, estimate: float) -> tuple[Bound | None, Bound | None]:
    """The floor under the interval and the ceiling over it that follow from `rule` holding.

    The estimate's sign picks the branch of a two-sided rule such as `lower > 0 or upper < 0`.
    """
    numbers = sorted({number for _, _, number in rule.thresholds})
    sign = _rule("estimate", ">" if estimate > 0 else "<" if estimate < 0 else "==", Fraction(0))

    def tightest(end: str, op: str, candidates: list[Fraction]) -> Bound | None:
        if not any(quantity == end for quantity, _, _ in rule.thresholds):
            return None
        for number in candidates:
            for strict in (True, False):
                breach = _rule(end, f"{op}=" if strict else op, number)
                if example(rule, sign, breach, span=(-math.inf, math.inf)) is None:
                    return Bound(number, strict)
        return None

    if example(rule, sign, span=(-math.inf, math.inf)) is None:
        return None, None
    return tightest("lower", "<", numbers[::-1]), tightest("upper", ">", numbers)


def clauses(rule: Rule) -> tuple[Clause, ...]:
    """The rule comparison by comparison, with each `not` worked into the operators under it."""
    return tuple(_clauses(_without_not(rule.expression, negate=False)))


def _rule(quantity: str, op: str, number: Fraction) -> Rule:
    return Rule(f"{quantity} {op} {number}", Comparison(Name(quantity), op, number))


def _without_not(expression: Expression, *, negate: bool) -> Expression:
    if isinstance(expression, Comparison):
        return replace(expression, op=_NEGATED[expression.op]) if negate else expression
    if expression.op == "not":
        return _without_not(expression.parts[0], negate=not negate)
    parts = tuple(_without_not(part, negate=negate) for part in expression.parts)
    return Junction("and" if (expression.op == "and") != negate else "or", parts)


def _clauses(expression: Expression) -> Iterator[Clause]:
    if isinstance(expression, Comparison):
        if isinstance(expression.value, Fraction):
            yield Clause("", expression.name.key, expression.op, expression.value)
        return
    for position, part in enumerate(expression.parts):
        inner = list(_clauses(part))
        if isinstance(part, Junction) and part.op != expression.op:
            inner[0] = replace(inner[0], before="(" + inner[0].before)
            inner[-1] = replace(inner[-1], after=inner[-1].after + ")")
        if position:
            inner[0] = replace(inner[0], before=f"{expression.op} {inner[0].before}")
        yield from inner
