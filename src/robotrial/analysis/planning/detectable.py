"""The smallest true effect that a study of a given size supports with the target power."""

import math
from fractions import Fraction

from robotrial.analysis.planning.criteria import supported_effects
from robotrial.analysis.planning.engines import Enumeration
from robotrial.analysis.planning.question import Question

# Bisection stops at this share of the distance from the null effect.
_EXACT_RESOLUTION = Fraction(1, 4000)
_SIMULATED_RESOLUTION = Fraction(1, 50)
_MOST_HALVINGS = 30
_FINEST = Fraction(1, 10**9)


def detectable(question: Question, trials: int, nulls: tuple[Fraction, ...]) -> float | None:
    """Walk from the nearest null effect to those that the rule supports; None if none has power."""
    if not nulls:
        return None
    low, high = question.effect_span
    null = min(nulls, key=lambda null: (abs(null - question.truth.effect), null))
    short = min(max(null, low), high)
    for effect in _landings(question, null):
        if _enough(question, trials, effect):
            return float(_rounded(_bisect(question, trials, null, short, effect), null, effect))
        short = effect
    return None


def _landings(question: Question, null: Fraction) -> list[Fraction]:
    """Effects worth trying, outwards from the null on the side where the rule is supported."""
    span, assumed = question.effect_span, question.truth.effect
    middles = supported_effects(question.supported_if, span)
    sides = {math.copysign(1, middle - null) for middle in middles}
    side = math.copysign(1, assumed - null)
    if sides and side not in sides:
        side = -side
    effects = {effect for effect in (assumed, *middles, *span) if (effect - null) * side > 0}
    return sorted(effects, key=lambda effect: abs(effect - null))


def _bisect(
    question: Question, trials: int, null: Fraction, short: Fraction, enough: Fraction
) -> Fraction:
    exact = isinstance(question.engine, Enumeration)
    resolution = _EXACT_RESOLUTION if exact else _SIMULATED_RESOLUTION
    for _ in range(_MOST_HALVINGS):
        if abs(enough - short) <= resolution * abs(enough - null):
            break
        middle = (short + enough) / 2
        short, enough = (short, middle) if _enough(question, trials, middle) else (middle, enough)
    return enough


def _rounded(found: Fraction, null: Fraction, furthest: Fraction) -> Fraction:
    """Away from the null, to three digits of the distance from it."""
    distance = max(abs(found - null), _FINEST)
    unit = Fraction(10) ** (math.floor(math.log10(distance)) - 2)
    if furthest > null:
        return min(math.ceil(found / unit) * unit, furthest)
    return max(math.floor(found / unit) * unit, furthest)


def _enough(question: Question, trials: int, effect: Fraction) -> bool:
    return question.power(trials, question.at_effect(effect)) >= question.target_power
