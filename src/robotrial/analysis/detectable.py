"""Where an interval includes zero: the true effect at which it would exclude zero 80% of the time.

The sides are moved apart around their mean, so the answer does not rest on the observed effect.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from robotrial.analysis.answers import AnsweredContrast
from robotrial.analysis.estimation import FoundEstimate
from robotrial.stats.checks import Floats, upper_tail
from robotrial.stats.crossed import CROSSED_T, SPANS
from robotrial.stats.power.exact import exact_probability
from robotrial.stats.power.outcomes import Interval, paired_rows, unpaired_rows
from robotrial.stats.power.signs import Criterion

POWER = 0.8

_MOST_VARIANCE = 250  # Of a count. Beyond it the normal approximation is as good as the sum.
_WIDTHS_SEARCHED = 4
_HALVINGS = 12
_BATCH = 500
_ROUNDS = 8
_ABOVE_ZERO = Criterion(
    (("lower", ">", Fraction(0)),), lambda signs: signs("lower", Fraction(0)) > 0
)


class _Duel(NamedTuple):
    """The sizes and rates of a comparison with one checkpoint a side."""

    mean: float
    first_trials: int
    second_trials: int
    correlation: float
    furthest: float
    """The largest effect to try."""


def detectable_effects(
    answers: Sequence[AnsweredContrast], confidence: float
) -> list[float | None]:
    """Each answer's detectable effect.

    It is None where zero is outside the interval, or no effect that the scale allows has the power.
    """
    effects: list[float | None] = [None] * len(answers)
    duels: dict[str, dict[int, _Duel]] = defaultdict(dict)
    for position, answer in enumerate(answers):
        finding = answer.finding
        if not finding.design.compares or finding.method is None:
            continue
        if not finding.lower <= 0 <= finding.upper or not 0 < _width(finding) < math.inf:
            continue
        if duel := _duel(finding, confidence):
            duels[finding.method][position] = duel
        else:
            effects[position] = _approximate(answer, confidence)
    for method, alike in duels.items():
        found = _exact(set(alike.values()), Interval(method, confidence))
        for position, duel in alike.items():
            effects[position] = found[duel] if math.isfinite(found[duel]) else None
    return effects


def _width(finding: FoundEstimate) -> float:
    return float(finding.upper - finding.lower)


def _effective_trials(finding: FoundEstimate, confidence: float) -> list[float]:
    """How many independent trials each term is worth."""
    effects = zip(finding.terms, finding.design_effects(confidence), strict=True)
    return [int(term.sample.trials.sum()) / effect for term, effect in effects]


def _duel(finding: FoundEstimate, confidence: float) -> _Duel | None:
    if finding.method == CROSSED_T:
        return None
    mean = float(sum(finding.means) / 2)
    fewer, more = sorted(round(trials) for trials in _effective_trials(finding, confidence))
    if more * mean * (1 - mean) > _MOST_VARIANCE:
        return None
    correlation = 0.0
    if finding.pairs:
        a, b, c, d = finding.pairs
        correlation = (a * d - b * c) / (math.sqrt((a + b) * (c + d) * (a + c) * (b + d)) or 1)
    return _Duel(mean, fewer, more, correlation, min(_WIDTHS_SEARCHED * _width(finding), 1))


def _exact(duels: set[_Duel], interval: Interval) -> dict[_Duel, float]:
    """Each comparison's detectable effect, by exact power.

    With unequal sizes it matters which side is the better one: the harder case counts.
    """
    mirrors = {
        d: d._replace(first_trials=d.second_trials, second_trials=d.first_trials) for d in duels
    }
    cases = sorted({*duels, *mirrors.values()})
    batches = (_bisect(cases[at : at + _BATCH], interval) for at in range(0, len(cases), _BATCH))
    found = dict(zip(cases, np.concatenate(list(batches)).tolist(), strict=True))
    return {duel: max(found[duel], found[mirror]) for duel, mirror in mirrors.items()}


def _bisect(duels: Sequence[_Duel], interval: Interval) -> Floats:
    """The smallest effect with enough power for each. Infinite where even the furthest lacks it."""
    mean, n1, n0, correlation, enough = map(np.array, zip(*duels, strict=True))

    def power(effect: Floats) -> Floats:
        second = np.clip(mean - effect / 2, 0, 1 - effect)
        first = np.minimum(second + effect, 1)
        if interval.is_paired:
            rows = paired_rows(first, second, n1, correlation)
        else:
            rows = unpaired_rows(first, n1, second, n0)
        return exact_probability(rows, interval, _ABOVE_ZERO)

    short, reachable = np.zeros(len(duels)), power(enough) >= POWER
    for _ in range(_HALVINGS):
        middle = (short + enough) / 2
        passed = power(middle) >= POWER
        short, enough = np.where(passed, short, middle), np.where(passed, middle, enough)
    return np.where(reachable, enough, np.inf)


def _approximate(answer: AnsweredContrast, confidence: float) -> float | None:
    """The detectable effect as z_alpha + z_power standard errors, read off the interval."""
    finding, scale, tail = answer.finding, answer.question.scale, upper_tail(confidence)
    effect = observed = _width(finding) / 2 * float(1 + ndtri(POWER) / ndtri(tail))
    if scale == "numeric":
        return effect
    trials = _effective_trials(finding, confidence)
    present, _ = _binomial_variance(finding, trials, 0)
    for _ in range(_ROUNDS):
        variance, df = _binomial_variance(finding, trials, min(effect, SPANS[scale][1]))
        if variance <= present:
            break
        errors = float(stdtrit(df, tail) + stdtrit(df, POWER))
        effect = math.sqrt(observed**2 + errors**2 * (variance - present))
    return effect if effect <= SPANS[scale][1] else None


def _binomial_variance(
    finding: FoundEstimate, trials: Sequence[float], effect: float
) -> tuple[float, float]:
    """The estimate's variance if the true effect were this, and Satterthwaite's df."""
    step = effect * finding.design.strata / finding.design.terms
    centres: dict[Hashable, float] = defaultdict(float)
    for term, mean in zip(finding.terms, finding.means, strict=True):
        centres[term.stratum] += float(mean) * finding.design.strata / finding.design.terms
    by_runs: dict[frozenset[Hashable], float] = defaultdict(float)
    for term, size in zip(finding.terms, trials, strict=True):
        weight = float(term.weight)
        rate = min(max(centres[term.stratum], step), 1 - step) + math.copysign(step, weight)
        by_runs[term.sample.run_set] += weight**2 * rate * (1 - rate) / size
    variance = sum(by_runs.values())
    spread = sum(part**2 / (len(runs) - 1) for runs, part in by_runs.items() if len(runs) > 1)
    return variance, variance**2 / spread if spread else math.inf
