"""Two-sided intervals for one rate, and for the difference of two, from counts.

Arguments are numbers or arrays that broadcast together. Each interval is `(lower, upper)` in the
broadcast shape. A difference is first minus second: k1/n1 - k0/n0.

A design effect is how many trials are worth one independent trial. Counts are divided by it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri

from robotrial.errors import InputError, refusal
from robotrial.extensions import IntervalMethod
from robotrial.stats import checks
from robotrial.stats.checks import Floats

Ends = tuple[Floats, Floats]
Sides = tuple[ArrayLike, ArrayLike]

_HALVINGS = 52  # From a bracket of at most 2 down to the spacing of doubles near 1.


def critical_z(confidence: float) -> float:
    """The normal quantile that ends a two-sided interval: 1.96 for 0.95."""
    return float(ndtri(checks.upper_tail(confidence)))


def clopper_pearson(
    k: ArrayLike, n: ArrayLike, *, confidence: float = 0.95, design_effect: ArrayLike = 1
) -> Ends:
    """The exact interval for k successes in n trials (Clopper and Pearson 1934, Biometrika 26)."""
    k, n = _effective(checks.proportion(k, n), design_effect)
    tail = checks.upper_tail(confidence)
    lower = betaincinv(np.where(k > 0, k, 1), n - k + 1, 1 - tail)
    upper = betaincinv(k + 1, np.where(k < n, n - k, 1), tail)
    return np.where(k == 0, 0.0, lower)[()], np.where(k == n, 1.0, upper)[()]


def wilson(
    k: ArrayLike, n: ArrayLike, *, confidence: float = 0.95, design_effect: ArrayLike = 1
) -> Ends:
    """The score interval for k successes in n trials (Wilson 1927, JASA 22)."""
    k, n = _effective(checks.proportion(k, n), design_effect)
    return _wilson(k, n, confidence)


def _wilson(k: Floats, n: Floats, confidence: float) -> Ends:
    z = critical_z(confidence)
    centre = (k + z**2 / 2) / (n + z**2)
    half = z * np.sqrt(k * (n - k) / n + z**2 / 4) / (n + z**2)
    return np.where(k == 0, 0.0, centre - half)[()], np.where(k == n, 1.0, centre + half)[()]


def wald(
    k1: ArrayLike,
    n1: ArrayLike,
    k0: ArrayLike,
    n0: ArrayLike,
    *,
    confidence: float = 0.95,
    design_effects: Sides = (1, 1),
) -> Ends:
    """The normal interval for independent samples, clipped to [-1, 1].

    It covers poorly near the ends, and has no width when both rates are 0 or 1.
    """
    k1, n1, k0, n0 = _effective_sides(checks.two_proportions(k1, n1, k0, n0), design_effects)
    p1, p0 = k1 / n1, k0 / n0
    half = critical_z(confidence) * np.sqrt(p1 * (1 - p1) / n1 + p0 * (1 - p0) / n0)
    return np.maximum(p1 - p0 - half, -1.0), np.minimum(p1 - p0 + half, 1.0)


def newcombe(
    k1: ArrayLike,
    n1: ArrayLike,
    k0: ArrayLike,
    n0: ArrayLike,
    *,
    confidence: float = 0.95,
    design_effects: Sides = (1, 1),
) -> Ends:
    """Two Wilson intervals combined, for independent samples (Newcombe 1998, Stat Med 17)."""
    k1, n1, k0, n0 = _effective_sides(checks.two_proportions(k1, n1, k0, n0), design_effects)
    p1, p0 = k1 / n1, k0 / n0
    (low1, high1), (low0, high0) = _wilson(k1, n1, confidence), _wilson(k0, n0, confidence)
    return p1 - p0 - np.hypot(p1 - low1, high0 - p0), p1 - p0 + np.hypot(high1 - p1, p0 - low0)


def miettinen_nurminen(
    k1: ArrayLike,
    n1: ArrayLike,
    k0: ArrayLike,
    n0: ArrayLike,
    *,
    confidence: float = 0.95,
    design_effects: Sides = (1, 1),
) -> Ends:
    """The score interval for independent samples (Miettinen and Nurminen 1985, Stat Med 4)."""
    table = _effective_sides(checks.two_proportions(k1, n1, k0, n0), design_effects)
    estimate = table[0] / table[1] - table[2] / table[3]
    return _invert(lambda delta: _unpaired_score(table, delta), estimate, confidence)


def miettinen_nurminen_score(
    k1: ArrayLike, n1: ArrayLike, k0: ArrayLike, n0: ArrayLike, delta: ArrayLike
) -> Floats:
    """The z statistic against a true difference `delta`, with the factor N / (N - 1).

    It falls as `delta` rises, so `lower > delta` where it is above the normal quantile and
    `upper < delta` where it is below minus that. It is 0 at the estimate, and may be infinite.
    """
    table, delta = checks.two_proportions(k1, n1, k0, n0), checks.difference(delta)
    checks.broadcast(counts=table[0], delta=delta)
    return _unpaired_score(table, delta)


def tango(
    both: ArrayLike,
    only_first: ArrayLike,
    only_second: ArrayLike,
    neither: ArrayLike,
    *,
    confidence: float = 0.95,
    design_effect: ArrayLike = 1,
) -> Ends:
    """The score interval for pairs, counted by which side succeeded (Tango 1998, Stat Med 17)."""
    named = {"both": both, "only_first": only_first, "only_second": only_second, "neither": neither}
    a, b, c, d = checks.broadcast(**{name: checks.counts(name, k) for name, k in named.items()})
    n = checks.counts("the number of pairs", a + b + c + d, least=1)
    b, c, n = _effective((b, c, n), design_effect)
    return _invert(lambda delta: _paired_score(b, c, n, delta), (b - c) / n, confidence)


def tango_score(
    only_first: ArrayLike, only_second: ArrayLike, n: ArrayLike, delta: ArrayLike
) -> Floats:
    """The z statistic for n pairs. It reads as `miettinen_nurminen_score` does."""
    b, c, n, delta = checks.broadcast(
        only_first=checks.counts("only_first", only_first),
        only_second=checks.counts("only_second", only_second),
        n=checks.counts("n", n, least=1),
        delta=checks.difference(delta),
    )
    if (b + c > n).any():
        raise InputError("only_first + only_second is more than n, which counts all the pairs.")
    return _paired_score(b, c, n, delta)


def _tango_of_discordant(
    only_first: Floats, only_second: Floats, pairs: Floats, **options: Any
) -> Ends:
    """`tango`, from the counts that a paired method gets. It does not depend on how the pairs that
    agree are split."""
    return tango(pairs - only_first - only_second, only_first, only_second, 0, **options)


# The records behind the entry points in pyproject.toml.
CLOPPER_PEARSON = IntervalMethod(
    name="Clopper-Pearson",
    citation="the exact binomial interval of Clopper and Pearson (1934)",
    design="one rate",
    function=clopper_pearson,
    monotone=True,
)
WILSON = IntervalMethod(
    name="Wilson",
    citation="the score interval of Wilson (1927)",
    design="one rate",
    function=wilson,
    monotone=True,
)
MIETTINEN_NURMINEN = IntervalMethod(
    name="Miettinen-Nurminen",
    citation="the score interval of Miettinen and Nurminen (1985)",
    design="unpaired",
    function=miettinen_nurminen,
    score=miettinen_nurminen_score,
    monotone=True,
)
NEWCOMBE = IntervalMethod(
    name="Newcombe",
    citation="the hybrid score interval of Newcombe (1998)",
    design="unpaired",
    function=newcombe,
    monotone=True,
)
WALD = IntervalMethod(name="Wald", citation="the Wald interval", design="unpaired", function=wald)
TANGO = IntervalMethod(
    name="Tango",
    citation="the paired score interval of Tango (1998)",
    design="paired",
    function=_tango_of_discordant,
    score=tango_score,
    monotone=True,
)


def ends_by(
    method: IntervalMethod,
    counts: Sequence[ArrayLike],
    confidence: float,
    design_effects: Sides = (1, 1),
) -> Ends:
    """Call a method's function on counts. It may be another package's, so what it gives is checked
    before a rule can read it. Only an unpaired method has a use for the second design effect."""
    is_unpaired = method.design == "unpaired"
    effects = (
        {"design_effects": design_effects} if is_unpaired else {"design_effect": design_effects[0]}
    )
    arrays = np.broadcast_arrays(*(np.asarray(count, dtype=np.float64) for count in counts))
    try:
        lower, upper = np.asarray(
            method.function(*arrays, confidence=confidence, **effects), dtype=np.float64
        )
    except Exception as error:
        raise InputError(
            f"The {method.name} interval failed with {error!r}. Mend its package, or use another."
        ) from error
    if lower.shape != arrays[0].shape or not (np.isfinite([lower, upper]) & (lower <= upper)).all():
        raise InputError(
            f"The {method.name} interval did not give two finite ends, in order, for each set of "
            "counts. Mend its package, or use another."
        )
    return lower, upper


def _effective(counts: tuple[Floats, ...], design_effect: ArrayLike) -> tuple[Floats, ...]:
    """The counts divided by the design effect. The last is that of the trials, of which at least
    one must be left."""
    effect = checks.numbers("design_effect", design_effect)
    trials, effect = checks.broadcast(counts=counts[-1], design_effect=effect)
    if not ((effect >= 1) & (effect <= trials)).all():
        raise refusal("design_effect", design_effect, "Give a number from 1 to that of the trials.")
    return tuple(count / effect for count in counts)


def _effective_sides(table: tuple[Floats, ...], design_effects: Sides) -> tuple[Floats, ...]:
    if not isinstance(design_effects, tuple) or len(design_effects) != 2:
        raise refusal("design_effects", design_effects, "Give one for each side, as in (1, 2.5).")
    return *_effective(table[:2], design_effects[0]), *_effective(table[2:], design_effects[1])


def _unpaired_score(table: tuple[Floats, ...], delta: Floats) -> Floats:
    k1, n1, k0, n0 = table
    q1 = _restricted_rate(k1 / n1, k0 / n0, n0 / n1, delta)
    q0 = np.clip(q1 - delta, 0, 1)
    variance = (q1 * (1 - q1) / n1 + q0 * (1 - q0) / n0) * (n1 + n0) / (n1 + n0 - 1)
    return _standardise(k1 / n1 - k0 / n0 - delta, variance)


def _restricted_rate(p1: Floats, p0: Floats, ratio: Floats, delta: Floats) -> Floats:
    """The likeliest first rate, given the difference (Farrington and Manning 1990, Stat Med 9)."""
    a = 1 + ratio
    b = -(a + p1 + ratio * p0 + delta * (ratio + 2)) / (3 * a)
    c = (delta**2 + delta * (2 * p1 + a) + p1 + ratio * p0) / a
    d = -p1 * delta * (1 + delta) / a
    v = b * b * b - b * c / 2 + d / 2
    u = np.copysign(np.sqrt(np.maximum(b * b - c / 3, 1e-100)), v)
    root = 2 * u * np.cos((np.pi + np.arccos(np.clip(v / (u * u * u), -1, 1))) / 3) - b
    rate: Floats = np.clip(root, np.maximum(delta, 0), np.minimum(1 + delta, 1))
    return rate


def _paired_score(b: Floats, c: Floats, n: Floats, delta: Floats) -> Floats:
    linear = (2 * n - b + c) * delta - b - c
    root = np.sqrt(np.maximum(linear**2 + 8 * n * c * delta * (1 - delta), 0))
    only_second_rate = (root - linear) / (4 * n)
    return _standardise((b - c) / n - delta, (2 * only_second_rate + delta * (1 - delta)) / n)


def _standardise(excess: Floats, variance: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(excess == 0, 0.0, excess / np.sqrt(np.maximum(variance, 0)))[()]


def _invert(score: Callable[[Floats], Floats], estimate: Floats, confidence: float) -> Ends:
    """Bisect from the estimate towards -1 and 1 at once, to where the score test rejects."""
    z = critical_z(confidence)
    inside = np.stack([estimate, estimate])
    outside = np.stack([np.full_like(estimate, -1.0), np.full_like(estimate, 1.0)])
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        rejected = np.abs(score(middle)) > z
        inside, outside = np.where(rejected, inside, middle), np.where(rejected, middle, outside)
    return outside[0], outside[1]
