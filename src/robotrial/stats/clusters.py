"""The variance of a mean whose trials are not all independent.

Trials that began from the same start are one cluster, and so are trials of different tasks that
share a reset id. docs/statistics.md has the formulas and their measured error rates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from robotrial.errors import InputError, refusal
from robotrial.stats.checks import Floats, upper_tail

Keys = NDArray[np.int64]

_NO_VARIANCE = 1e-20  # Of a mean of 0/1 outcomes. Anything less is the error of arithmetic.


@dataclass(frozen=True, eq=False)
class Origins:
    """Where the N resets of one set came from. Both arrays are (N,)."""

    ids: Keys
    """All different. Resets of different sets that have the same id may be correlated."""
    starts: Keys
    """Equal for resets of this set that gave the same start."""

    def __post_init__(self) -> None:
        for name, keys in (("ids", self.ids), ("starts", self.starts)):
            if not (isinstance(keys, np.ndarray) and keys.ndim == 1 and keys.dtype.kind in "iu"):
                raise refusal(name, keys, "Give a NumPy array with a whole number for each reset.")
        if not len(np.unique(self.ids)) == len(self.ids) == len(self.starts):
            raise InputError("give each reset one id of its own, and one start.")

    def __getitem__(self, kept: NDArray[np.bool_]) -> Self:
        return type(self)(self.ids[kept], self.starts[kept])


def design_effect(values: Floats, starts: Keys, confidence: float) -> float:
    """How many of these trials are worth one independent trial. NaN marks one with no value.

    It is 1 + (m - 1) r, where m is the mean size of a trial's cluster (Kish 1965, Survey Sampling)
    and r is the correlation within starts, by analysis of variance. The mean square between starts
    is raised by (t / z)^2 for its few degrees of freedom. One large start can mislead that
    analysis, so the variance of the starts' totals counts where it is more. The result is at least
    1, and at most m, which it is when no repeat went another way.
    """
    known = ~np.isnan(values)
    values, grouped = values[known], _Starts(starts[known])
    if len(grouped.sizes) == len(values):
        return 1.0
    copies = float(np.square(grouped.sizes).sum() / len(values))
    if len(grouped.sizes) == 1 or (values == values[grouped.firsts][grouped.of_reset]).all():
        return copies
    trials, df, tail = len(values), len(grouped.sizes) - 1, upper_tail(confidence)
    means = grouped.totals(values) / grouped.sizes
    within = np.square(values - means[grouped.of_reset]).sum() / (trials - df - 1)
    between = grouped.sizes @ np.square(means - values.mean()) / df
    of_starts = (between * (stdtrit(df, tail) / ndtri(tail)) ** 2 - within) * df / (trials - copies)
    seen = trials * np.square(grouped.deviations(values) * grouped.correction).sum()
    effect = max(within + copies * of_starts, seen) / values.var()
    return float(np.clip(effect, 1, copies))


class _Starts:
    """The resets of one set, grouped by start."""

    def __init__(self, starts: Keys) -> None:
        _, self.firsts, self.of_reset, self.sizes = np.unique(
            starts, return_index=True, return_inverse=True, return_counts=True
        )
        self.shares: Floats = self.sizes / len(starts)
        self._order = np.argsort(self.of_reset, kind="stable")

    def totals(self, values: NDArray[Any]) -> NDArray[Any]:
        """(..., N) values of resets to (..., G) sums of starts."""
        edges = np.cumsum(self.sizes) - self.sizes
        return np.add.reduceat(values[..., self._order], edges, axis=-1)

    def deviations(self, values: Floats) -> Floats:
        """Each start's part in the error of the mean."""
        centred = (values - values.mean(axis=-1, keepdims=True)) / values.shape[-1]
        return self.totals(centred)

    @property
    def correction(self) -> Floats:
        """Undoes each start's pull on the mean: sqrt(G / (G - 1)) for G starts of one size."""
        factor: Floats = (1 - 2 * self.shares + self.shares @ self.shares) ** -0.5
        return factor


class Clusters:
    """The starts of several sets of resets, and which of them may be correlated.

    Starts that came from just the same ids form one cluster. Two clusters that have only some ids
    in common stay apart, and their covariance is counted. Merging them instead would let a few
    chance repeats in each task chain a whole benchmark into one cluster.
    """

    def __init__(self, sets: Sequence[Origins]) -> None:
        self._sets = [_Starts(origins.starts) for origins in sets]
        distinct, ids = np.unique(np.concatenate([s.ids for s in sets]), return_inverse=True)
        # A sum of random 64-bit marks tells one set of ids from another.
        marks = np.random.default_rng(0).integers(2**64, size=len(distinct), dtype=np.uint64)
        by_set = zip(self._sets, _split(marks[ids], [len(s.ids) for s in sets]), strict=True)
        sums, of_start = np.unique(
            np.concatenate([starts.totals(own) for starts, own in by_set]), return_inverse=True
        )
        self._count = len(sums)
        self._of_start = _split(of_start, [len(starts.sizes) for starts in self._sets])
        placed = zip(self._of_start, self._sets, strict=True)
        of_reset = np.concatenate([own[starts.of_reset] for own, starts in placed])
        self._linked = _sharing_an_id(of_reset, ids, self._count)

    @property
    def fewest_starts(self) -> int:
        return min(len(starts.sizes) for starts in self._sets)

    def variance(self, values: Sequence[tuple[int, Floats]], *, corrected: bool = True) -> Floats:
        """The variance of the sum of the means of some (..., N) values, each given with its set's
        position."""
        parts = [
            (t, self._sets[t].deviations(x) * (self._sets[t].correction if corrected else 1))
            for t, x in values
        ]
        totals = self._totals(parts)
        return self._product(totals, totals)

    def df(self, means: Sequence[Floats] | None) -> Floats:
        """Satterthwaite's degrees of freedom, from each set's (..., N) values, or were all starts
        equally variable."""
        parts, raised = [], []
        for t, starts in enumerate(self._sets):
            squares = starts.shares @ starts.shares
            part = squares * starts.shares
            if means is not None:
                observed = np.square(starts.deviations(means[t]) * starts.correction)
                part = observed.sum(axis=-1, keepdims=True) * starts.shares
            parts.append((t, part))
            raised.append((t, part / (1 - squares)))
        totals = self._totals(parts)
        whole = totals.sum(axis=-1, keepdims=True)
        whole = np.where(whole > 0, whole, 1)
        spread = self._product(totals / whole, self._totals(raised) / whole)
        return np.maximum(1 / np.where(spread > 0, spread, 1), 1)

    def design_effect(self, means: Sequence[Floats]) -> Floats:
        """The design effect of the sum of the sets' means of 0/1 outcomes. Where no outcome varies,
        the repeats of a start are taken for copies."""
        shares = self._totals([(t, starts.shares) for t, starts in enumerate(self._sets)])
        copies = self._product(shares, shares) / sum(1 / x.shape[-1] for x in means)
        alone = sum((x.var(axis=-1) / x.shape[-1] for x in means), np.zeros(()))
        together = self.variance(list(enumerate(means)), corrected=False)
        observed = together / np.maximum(alone, _NO_VARIANCE)
        return np.where(alone > _NO_VARIANCE, np.clip(observed, 1, copies), copies)

    def _totals(self, parts: Sequence[tuple[int, Floats]]) -> Floats:
        batch = np.broadcast_shapes(*(part.shape[:-1] for _, part in parts))
        totals = np.zeros((*batch, self._count))
        for t, part in parts:
            totals[..., self._of_start[t]] += part
        return totals

    def _product(self, a: Floats, b: Floats) -> Floats:
        first, second = self._linked
        return np.asarray((a[..., first] * b[..., second]).sum(axis=-1))


def _split(array: NDArray[Any], sizes: Sequence[int]) -> list[NDArray[Any]]:
    return np.split(array, np.cumsum(sizes)[:-1])


def _sharing_an_id(clusters: Keys, ids: Keys, count: int) -> tuple[Keys, Keys]:
    """Every ordered pair of clusters with an id in common, each with itself among them."""
    owner = np.empty(ids.max() + 1, dtype=np.int64)
    owner[ids] = clusters
    if (owner[ids] == clusters).all():
        return np.arange(count), np.arange(count)
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(ids)), (clusters, ids)))
    first, second = (members @ members.T).nonzero()
    return first.astype(np.int64), second.astype(np.int64)
