"""A rule taken apart into its comparisons, for a figure to draw one by one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from robotrial.protocol.expressions import Comparison, Expression, Junction
from robotrial.protocol.rules import Rule

_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


@dataclass(frozen=True)
class Clause:
    """One comparison of a rule, with the words and brackets that surround it."""

    before: str
    quantity: str
    op: str
    value: Fraction
    after: str = ""


def clauses(rule: Rule) -> tuple[Clause, ...]:
    """The rule comparison by comparison, with each `not` worked into the operators under it."""
    return tuple(_clauses(_without_not(rule.expression, negate=False)))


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
