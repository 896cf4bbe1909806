"""The outcomes that a study with one checkpoint a side can have, and where their intervals end.

Outcomes are laid out in rows. A row fixes the count that lowers the estimate; along it runs a
binomial count that raises the estimate:

    design      fixed in a row              along the row
    one rate    nothing                     successes
    unpaired    the second side's successes the first side's successes
    paired      resets only the second won  resets only the first won
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, xlog1py, xlogy

from robotrial.extensions import IntervalMethod, interval_method
from robotrial.stats.checks import Floats
from robotrial.stats.intervals import Ends, critical_z, ends_by
from robotrial.stats.power.signs import Counts, Flags, float_signs, ratio_signs

_TAIL_EXPONENT = 25.0  # A tail that is left out has probability under exp(-25) = 1.4e-11.
_NEGLIGIBLE = 1e-15


@dataclass(frozen=True)
class Rows:
    """The likely rows of several studies, as arrays of one length."""

    study: Counts
    probability: Floats
    against: Counts
    """The fixed count, out of `against_trials`."""
    against_trials: Counts
    trials: Counts
    """The count along the row is binomial, with these trials and `rate`."""
    rate: Floats

    @classmethod
    def observed(cls, against: Counts, trials: Counts) -> "Rows":
        """One row for each study whose counts are already drawn."""
        certain = np.ones(len(against))
        return cls(np.arange(len(against)), certain, against, trials, trials, certain)

    def take(self, chosen: Counts | Flags) -> "Rows":
        return Rows(*(getattr(self, field.name)[chosen] for field in fields(self)))


def one_rate_rows(rate: ArrayLike, trials: ArrayLike) -> Rows:
    return unpaired_rows(rate, trials, 0.0, 1)


def unpaired_rows(first: ArrayLike, n1: ArrayLike, second: ArrayLike, n0: ArrayLike) -> Rows:
    """Rows for each element of the broadcast rates and sizes."""
    p1, size1, p0, size0 = np.broadcast_arrays(*map(np.atleast_1d, (first, n1, second, n0)))
    study, against, probability = _likely_counts(size0, p0)
    return Rows(study, probability, against, size0[study], size1[study], p1[study])


def paired_rows(
    first: ArrayLike, second: ArrayLike, n: ArrayLike, correlation: float | Floats
) -> Rows:
    """Rows for `n` pairs at each element of the broadcast rates. Where two rates do not admit the
    correlation, the nearest one that they do is used."""
    p1, p0, size = np.broadcast_arrays(*map(np.atleast_1d, (first, second, n)))
    _, only_first, only_second, _ = pair_chances(p1, p0, correlation)
    rate = np.clip(only_first / np.maximum(1 - only_second, _NEGLIGIBLE), 0, 1)
    study, against, probability = _likely_counts(size, only_second)
    return Rows(study, probability, against, size[study], size[study] - against, rate[study])


def pair_chances(first: ArrayLike, second: ArrayLike, correlation: float | Floats) -> Floats:
    """The chances that both sides succeed on a reset, only the first, only the second, and
    neither, at the nearest correlation that the rates admit."""
    p1, p0 = np.asarray(first), np.asarray(second)
    both = p1 * p0 + correlation * np.sqrt(p1 * (1 - p1) * p0 * (1 - p0))
    both = np.clip(both, np.maximum(0, p1 + p0 - 1), np.minimum(p1, p0))
    return np.array([both, p1 - both, p0 - both, np.maximum(1 - p1 - p0 + both, 0)])


def correlation_range(first: float, second: float) -> tuple[float, float]:
    """The correlations that two 0/1 outcomes with these rates can have (Frechet's bounds)."""
    spread = (first * (1 - first) * second * (1 - second)) ** 0.5
    if spread == 0:
        return 0.0, 0.0
    least, most = max(0.0, first + second - 1), min(first, second)
    return (least - first * second) / spread, (most - first * second) / spread


def likely_range(trials: Counts, rate: Floats) -> tuple[Counts, Counts]:
    """The ends of a binomial count, without the tails that Bernstein's inequality bounds."""
    third = _TAIL_EXPONENT / 3
    reach = third + np.sqrt(third**2 + 2 * _TAIL_EXPONENT * trials * rate * (1 - rate))
    low = np.maximum(np.floor(trials * rate - reach), 0)
    high = np.minimum(np.ceil(trials * rate + reach), trials)
    return low.astype(np.int64), high.astype(np.int64)


def _likely_counts(trials: Counts, rate: Floats) -> tuple[Counts, Counts, Floats]:
    low, high = likely_range(trials, rate)
    widths = high - low + 1
    study = np.repeat(np.arange(len(widths)), widths)
    k = np.arange(len(study)) - (np.cumsum(widths) - widths - low)[study]
    n, p = trials[study], rate[study]
    ways = gammaln(trials + 1)[study] - gammaln(k + 1) - gammaln(n - k + 1)
    probability = np.exp(ways + xlogy(k, p) + xlog1py(n - k, -p))
    kept = probability > _NEGLIGIBLE
    return study[kept], k[kept], probability[kept]


@dataclass(frozen=True)
class Interval:
    """A deciding interval for one checkpoint a side."""

    method: str
    confidence: float

    @property
    def _record(self) -> IntervalMethod:
        return interval_method(self.method)

    @property
    def is_paired(self) -> bool:
        return self._record.design == "paired"

    @property
    def irregular_counts(self) -> int:
        """How many counts at each end of a row may break the rise of the interval's ends.

        Wald's width grows faster than its estimate within z^2 / 4 successes of none or all.
        """
        return 0 if self._record.monotone else int(critical_z(self.confidence) ** 2 / 2) + 2

    def signs(self, rows: Rows, count: Counts, quantity: str, number: Fraction) -> Counts:
        """The sign of `quantity - number` at one count of each row."""
        if quantity == "estimate":
            return ratio_signs(*self._estimate(rows, count), number)
        if (score := self._record.score) and self._record.design != "one rate":
            return self._score_signs(score, rows, count, 1 if quantity == "upper" else -1, number)
        lower, upper = self._ends(rows, count)
        return float_signs(upper if quantity == "upper" else lower, number)

    def _estimate(self, rows: Rows, count: Counts) -> tuple[Counts, Counts]:
        """The estimate at one count of each row, as a numerator and a denominator."""
        if self.is_paired:
            return count - rows.against, rows.against_trials
        excess = count * rows.against_trials - rows.against * rows.trials
        return excess, rows.trials * rows.against_trials

    def _counts(self, rows: Rows, count: Counts) -> tuple[Counts, ...]:
        """The counts of each row, in the order in which the method takes them."""
        if self.is_paired:
            return count, rows.against, rows.against_trials
        if self._record.design == "one rate":
            return count, rows.trials
        return count, rows.trials, rows.against, rows.against_trials

    def _ends(self, rows: Rows, count: Counts) -> Ends:
        return ends_by(self._record, self._counts(rows, count), self.confidence)

    def _score_signs(
        self, score: Callable[..., Floats], rows: Rows, count: Counts, end: int, number: Fraction
    ) -> Counts:
        """`signs` for one end of a score interval. Such an interval ends where its falling
        statistic is z or -z: no root is needed."""
        if abs(number) >= 1:
            reached = ratio_signs(*self._estimate(rows, count), number) == 0
            return np.where(reached & (number == end), 0, -1 if number > 0 else 1)
        statistic = score(*self._counts(rows, count), float(number))
        return np.asarray(np.sign(statistic + end * critical_z(self.confidence)), dtype=np.int64)
