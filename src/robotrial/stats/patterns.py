"""Each run's mean over resampled resets, drawn without an index for every reset."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from robotrial.stats.checks import Floats


@dataclass(frozen=True, eq=False)
class Multinomial:
    """Resamples resets by pattern. Resets with the same outcomes are interchangeable, so only their
    number is drawn.

    This is exactly the distribution that drawing indices gives.
    """

    patterns: Floats
    """(R, P): the distinct columns."""
    shares: Floats
    resets: int

    def draw(self, rng: Generator, draws: int) -> Floats:
        return self.patterns @ rng.multinomial(self.resets, self.shares, draws).T / self.resets


@dataclass(frozen=True, eq=False)
class Normal:
    """Resamples from the normal limit of `Multinomial`, with its exact mean and covariance."""

    means: Floats
    root: Floats
    """Times its transpose, the covariance."""

    def draw(self, rng: Generator, draws: int) -> Floats:
        return self.means + self.root @ rng.standard_normal((self.root.shape[1], draws))


def sampler(matrix: Floats, most_patterns: int) -> Multinomial | Normal:
    """For an (R, N) matrix, a source of (R, draws) resampled row means."""
    resets = matrix.shape[1]
    codes = np.zeros(resets, dtype=np.int64)
    for row in matrix:
        values = np.unique(row)
        codes = codes * len(values) + np.searchsorted(values, row)
        distinct = np.unique(codes)
        if len(distinct) > most_patterns:
            means = matrix.mean(axis=1, keepdims=True)
            triangle = np.asarray(np.linalg.qr((matrix - means).T, mode="r"))
            return Normal(means, triangle.T / resets)
        codes = np.searchsorted(distinct, codes)
    examples = np.zeros(len(distinct), dtype=np.int64)
    examples[codes] = np.arange(resets)
    return Multinomial(matrix[:, examples], np.bincount(codes) / resets, resets)
