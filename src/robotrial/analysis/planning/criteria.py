"""What a rule does in the long run, and so at which true values its support is false."""

from fractions import Fraction
from itertools import pairwise

import numpy as np

from robotrial.analysis.planning.truths import Truth
from robotrial.protocol.expressions import OPERATORS, Comparison, evaluate
from robotrial.protocol.rules import Rule
from robotrial.stats.power.signs import Criterion, Flags, Signs

# Shortest decimals of floats are coarser than this, so no threshold lies within it of another.
_INFINITESIMAL = Fraction(1, 10**400)


def criterion(rule: Rule) -> Criterion:
    def holds(signs: Signs) -> Flags:
        def test(comparison: Comparison) -> object:
            assert isinstance(comparison.value, Fraction)  # Rule.parse admits nothing else.
            return OPERATORS[comparison.op](signs(comparison.name.key, comparison.value), 0)

        return np.asarray(evaluate(rule.expression, test))

    return Criterion(rule.thresholds, holds)


def limit(rule: Rule, effect: Fraction, confidence: float) -> float:
    """How often the rule holds as the interval shrinks to nothing around a true effect.

    The interval then lies wholly below the effect, covers it with the estimate below or above, or
    lies wholly above. Which of these it is matters only when the effect is on a threshold.
    """
    miss, cover = (1 - confidence) / 2, confidence / 2
    chance = 0.0
    for offset, share in ((-3, miss), (-1, cover), (1, cover), (3, miss)):
        estimate = effect + offset * _INFINITESIMAL
        ends = (estimate - 2 * _INFINITESIMAL, estimate + 2 * _INFINITESIMAL)
        chance += share * rule.holds(estimate, *ends)
    return round(chance, 12)


def null_effects(rule: Rule, truth: Truth, confidence: float) -> tuple[Fraction, ...]:
    """The true effects at which the false-positive rate is taken.

    They are the thresholds that the rule's interval has to exclude: zero for superiority, the
    margin for non-inferiority, both margins for equivalence. No difference at all counts too,
    where the rule rejects it. A rule that excludes nothing is a coin toss on its own thresholds.
    """
    low, high = truth.span
    numbers = {number for _, _, number in rule.thresholds if low <= number <= high}
    if len(truth.rates) > 1:
        numbers.add(Fraction(0))
    limits = {number: limit(rule, number, confidence) for number in sorted(numbers)}
    excluded = [number for number, chance in limits.items() if chance < 0.5]
    tossed = [number for number, chance in limits.items() if chance == 0.5 and low < number < high]
    return tuple(excluded or tossed)


def supported_effects(rule: Rule, span: tuple[Fraction, Fraction]) -> tuple[Fraction, ...]:
    """The middle of each stretch of true effects that a large enough study would support."""
    inside = {number for _, _, number in rule.thresholds if span[0] < number < span[1]}
    middles = ((a + b) / 2 for a, b in pairwise(sorted(inside | set(span))))
    return tuple(middle for middle in middles if rule.holds(middle, middle, middle))
