"""Rules that decide a claim from its estimate and interval."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotrial.errors import InputError, suggest
from robotrial.protocol.expressions import (
    OPERATORS,
    Comparison,
    Expression,
    Name,
    comparisons,
    evaluate,
    parse,
)

QUANTITIES = ("estimate", "lower", "upper")
MOST_COMPARISONS = 16

Number = Fraction | float


@dataclass(frozen=True)
class Rule:
    """A claim's rule over its estimate and interval, such as `lower > 0 and estimate >= 0.10`."""

    text: str
    expression: Expression

    @classmethod
    def parse(cls, text: str) -> "Rule":
        rule = cls(" ".join(text.split()), parse(text))
        if len(rule.comparisons) > MOST_COMPARISONS:
            raise InputError(f"a rule can make at most {MOST_COMPARISONS} comparisons.")
        for comparison in rule.comparisons:
            name = str(comparison.name)
            if name not in QUANTITIES:
                raise InputError(f'"{name}" is unknown in "{text}". {suggest(name, QUANTITIES)}')
            if not isinstance(comparison.value, Fraction) or comparison.bare:
                raise InputError(f'in "{text}", compare {name} with a number: {name} > 0.')
        return rule

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        return tuple(comparisons(self.expression))

    @property
    def thresholds(self) -> tuple[tuple[str, str, Fraction], ...]:
        """Each comparison as (quantity, operator, number)."""
        return tuple(
            (c.name.key, c.op, c.value) for c in self.comparisons if isinstance(c.value, Fraction)
        )

    @property
    def on_estimate_alone(self) -> bool:
        """Whether it ignores both ends of the interval."""
        return all(quantity == "estimate" for quantity, _, _ in self.thresholds)

    def holds(self, estimate: Number, lower: Number, upper: Number) -> bool:
        """Compare exactly. Pass a ratio of counts as a Fraction: 90/90 - 81/90 is then 0.10."""
        values = {"estimate": estimate, "lower": lower, "upper": upper}
        return bool(
            evaluate(self.expression, lambda c: OPERATORS[c.op](values[c.name.key], c.value))
        )

    def __str__(self) -> str:
        return self.text


def example(*rules: Rule, span: tuple[Number, Number]) -> dict[str, float] | None:
    """Values with lower <= estimate <= upper inside `span` for which all `rules` hold, if any.

    A rule is constant between neighbouring thresholds, so the thresholds and three points in each
    gap (one for each quantity) cover every case.
    """
    numbers = {number for rule in rules for _, _, number in rule.thresholds}
    low = Fraction(span[0]) if math.isfinite(span[0]) else min(numbers) - 1
    high = Fraction(span[1]) if math.isfinite(span[1]) else max(numbers) + 1
    knots = sorted({low, high} | {number for number in numbers if low < number < high})
    points = [a + (b - a) * Fraction(i, 4) for a, b in pairwise(knots) for i in range(4)] + [high]
    ranks = dict(zip(QUANTITIES, np.ix_(*[np.arange(len(points))] * 3), strict=True))

    def test(comparison: Comparison) -> NDArray[np.bool_]:
        truth = [OPERATORS[comparison.op](point, comparison.value) for point in points]
        return np.array(truth)[ranks[comparison.name.key]]

    possible: Any = (ranks["lower"] <= ranks["estimate"]) & (ranks["estimate"] <= ranks["upper"])
    for rule in rules:
        possible = possible & evaluate(rule.expression, test)
    found = np.argwhere(possible)
    if not len(found):
        return None
    typical = found[len(found) // 2]
    return {name: float(points[rank]) for name, rank in zip(QUANTITIES, typical, strict=True)}


@dataclass(frozen=True)
class Bound:
    value: Fraction
    strict: bool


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


def _rule(quantity: str, op: str, number: Fraction) -> Rule:
    return Rule(f"{quantity} {op} {number}", Comparison(Name(quantity), op, number))
