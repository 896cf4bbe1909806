"""The level at which many intervals must each be computed, for all of them to hold together.

The largest standardised difference among k equally variable means is their range, whose quantile
is the max-T critical value (Tukey 1953). It is on the safe side for unequal variances (Hayter 1984,
Ann Stat 12). Unlike Bonferroni's, it uses the correlation of two pairs with a mean in common.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import bdtr, ndtr

from robotrial.stats.intervals import critical_z

LARGEST_Z = 8.0  # A level any nearer to 1 is lost in the digits of a double.
MOST_TRIALS_EXACT = 2_000

_STEP = 0.02
_NODES = np.arange(-10, 14, _STEP)
_RATES = np.arange(2, 51)[:, None] / 100  # Rates above a half mirror these.
_HALVINGS = 30


@dataclass(frozen=True)
class AllPairs:
    """Every difference between two of `means` means. A contrast on its own is one pair of two."""

    means: int = 2
    known_variance: bool = True
    """False where each pair estimates its own variance, perhaps from a few runs. That weakens the
    correlation, so that the range would allow too many errors, and Bonferroni's bound is used."""
    trials: int | None = None
    """Set where the means are independent rates, each of this many trials. Their differences come
    in whole steps, so the exact chance of an error can exceed the normal one."""

    def error(self, z: float) -> float:
        """The chance that some pair of equal means is more than z standard errors apart."""
        if not self.known_variance or self.means == 2:
            return float(self.means * (self.means - 1) * ndtr(-z))
        normal = _range_above(z * 2**0.5, self.means)
        if self.trials is None or self.trials > MOST_TRIALS_EXACT:
            return normal
        return max(normal, _counts_apart(z, self.means, self.trials))


def confidence_of_each(family: Iterable[AllPairs], confidence: float) -> float:
    """The two-sided level for each interval of the family, at which all hold with `confidence`."""
    return _confidence_of_each(tuple(Counter(family).items()), confidence)


@lru_cache(maxsize=256)
def _confidence_of_each(family: tuple[tuple[AllPairs, int], ...], confidence: float) -> float:
    if family == ((AllPairs(), 1),):
        return confidence
    short, enough = critical_z(confidence), LARGEST_Z
    for _ in range(_HALVINGS):
        z = (short + enough) / 2
        holds = sum(count * pairs.error(z) for pairs, count in family) <= 1 - confidence
        short, enough = (short, z) if holds else (z, enough)
    return float(1 - 2 * ndtr(-enough))


def _range_above(width: float, means: int) -> float:
    """The chance that the range of standard normal values exceeds `width`.

    It integrates over their maximum. Written so, it keeps its digits far out in the tail, where a
    planned look needs it and `scipy.stats.studentized_range` has none left.
    """
    below = ndtr(_NODES)
    some_far_below = -np.expm1((means - 1) * np.log1p(-ndtr(_NODES - width) / below * (1 - 1e-15)))
    density = np.exp(-(_NODES**2) / 2) / np.sqrt(2 * np.pi)
    return float(means * _STEP * (density * below ** (means - 1)) @ some_far_below)


def _counts_apart(z: float, means: int, trials: int) -> float:
    """The exact chance, at the worst common rate, that the highest and the lowest count have a
    Miettinen-Nurminen statistic above z."""
    # For counts a and a + d, that is d^2 (2n - 1) > z^2 (2a + d)(2n - 2a - d): a quadratic in d.
    lowest, ratio = np.arange(trials + 1), z**2 / (2 * trials - 1)
    half = ratio * (trials - 2 * lowest)
    gap = (half + np.sqrt(half**2 + 4 * ratio * (1 + ratio) * lowest * (trials - lowest))) / (
        1 + ratio
    )
    highest = np.minimum(lowest + gap.astype(np.int64), trials)
    up_to = _binomial_cdf(trials)
    under = np.pad(up_to[:, :-1], ((0, 0), (1, 0)))
    close = (up_to[:, highest] - under) ** means - (up_to[:, highest] - up_to) ** means
    return float(1 - close.sum(axis=1).min())


@lru_cache(maxsize=4)
def _binomial_cdf(trials: int) -> np.ndarray:
    return np.asarray(bdtr(np.arange(trials + 1), trials, _RATES))
