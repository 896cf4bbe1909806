"""The probit model from which studies of runs by resets are simulated.

A trial succeeds when a standard normal variable falls under a threshold. A training run moves the
threshold of all its trials, and a reset gives a share of the variable to all trials that start
from it. A cell's mean rate is exactly the one asked for, whatever these shares are.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from robotrial.stats.checks import Floats

_LARGEST_SHARE = 0.9995
_NODES = np.linspace(-7, 7, 701)  # A step of 0.02 resolves the steepest curve of that share.
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


@dataclass(frozen=True, kw_only=True)
class SimulatedCell:
    """One cell of a simulated study. Equal labels mean the same trainings, the same starts, or the
    same luck in training."""

    weight: Fraction
    runs: int
    resets: int
    run_set: Hashable
    reset_set: Hashable
    luck: Hashable
    id_set: Hashable = None
    """Equal for cells whose tasks share their reset ids, and are clustered by them."""

    @property
    def ids(self) -> Hashable:
        return self.reset_set if self.id_set is None else self.id_set


def threshold(rate: ArrayLike, share: float, factor: ArrayLike) -> Floats:
    """The probit of the rate, given a normal factor that holds `share` of the latent variance."""
    shifted = ndtri(np.asarray(rate, dtype=np.float64)) + np.sqrt(share) * np.asarray(factor)
    return np.asarray(shifted / np.sqrt(1 - share))


@lru_cache(maxsize=256)
def reset_loadings(rates: tuple[float, ...], share: float) -> Floats:
    """(cells, factors) L, where L L' is the correlation of two trials from the same reset."""
    column = np.array(rates)[:, None]
    spread = np.sqrt(column * (1 - column))
    deviations = _deviations(column, share) / np.where(spread > 0, spread, 1)
    directions, lengths, _ = np.linalg.svd(deviations, full_matrices=False)
    return np.asarray(directions * lengths)[:, :8]  # The rest are negligible for smooth curves.


@lru_cache(maxsize=256)
def run_share(rate: float, sd: float) -> float:
    """The share that gives runs' true rates this SD, or the largest SD that the rate admits."""
    return _solve(lambda share: float(np.sum(_deviations(rate, share) ** 2)), sd**2)


@lru_cache(maxsize=256)
def reset_share(first: float, second: float, correlation: float) -> float:
    """The share that gives outcomes with these rates this correlation, or the nearest."""
    covariance = correlation * (first * (1 - first) * second * (1 - second)) ** 0.5
    return _solve(lambda s: float(_deviations(first, s) @ _deviations(second, s)), covariance)


def _deviations(rate: ArrayLike, share: float) -> Floats:
    """The rate at each node minus its mean, scaled so that a dot product is a covariance."""
    conditional = ndtr(threshold(rate, share, _NODES))
    return np.asarray((conditional - np.asarray(rate)) * np.sqrt(_WEIGHTS))


def _solve(covariance: Callable[[float], float], wanted: float) -> float:
    if wanted <= 0:
        return 0.0
    low, high = 0.0, _LARGEST_SHARE
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (middle, high) if covariance(middle) < wanted else (low, middle)
    return (low + high) / 2
