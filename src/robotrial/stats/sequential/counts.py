"""Exact chances for successes with one checkpoint a side, looked at as the resets come in.

After n resets a study is at two counts, as in `stats.power.outcomes`: one that raises the estimate,
and one `against` it. Given these, every order of the outcomes is as likely as any other, whatever
the true rates. So one recursion finds the share of the orders that stop at each place, and the
chance of stopping there at any rates is that share times the chance of the counts.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np
from scipy.special import gammaln, ndtr

from robotrial.extensions import interval_method
from robotrial.stats.checks import Floats
from robotrial.stats.power.outcomes import Interval, Rows, likely_range
from robotrial.stats.power.signs import Counts, Flags

_NULLS_PER_ROOT = 12  # null points, for each square root of the resets
_RARE = 12  # A count is rare if so many are expected of it, or fewer.
_MOST_AT_ONCE = 2_000_000  # places times rates, which bounds memory
_LOG_OF_ZERO = -1e4
_TIE = 1e-9


@dataclass(frozen=True)
class Bound:
    """`lower > value` or `upper < value`: a part of a rule that excludes true values."""

    end: Literal["lower", "upper"]
    value: Fraction

    @property
    def side(self) -> int:
        return 1 if self.end == "lower" else -1


@dataclass(frozen=True)
class Stops:
    """The places at which a study can stop, as arrays of one length."""

    design: str
    look: Counts
    resets: Counts
    count: Counts
    against: Counts
    share: Floats
    """Of the orders that lead to these counts, those that stopped at no earlier look."""

    def means(self, values: Floats, rates: Floats) -> Floats:
        """(rates, values) means of (values, places) numbers over all studies.

        `rates` is (2, rates): the chances that one reset adds to `count`, and to `against`.
        """
        n, k, j = self.resets, self.count, self.against
        first, second = rates
        if self.design == "paired":
            tallies, chances, groups = [k, j, n - k - j], [first, second, 1 - first - second], 1
        elif self.design == "unpaired":
            tallies, chances, groups = (
                [k, n - k, j, n - j],
                [first, 1 - first, second, 1 - second],
                2,
            )
        else:
            tallies, chances, groups = [k, n - k], [first, 1 - first], 1
        factorials = gammaln(np.arange(n.max(initial=0) + 1) + 1)
        ways = np.log(self.share) + groups * factorials[n] - factorials[np.array(tallies)].sum(0)
        each = np.array(chances).T
        logs = np.log(each, out=np.full(each.shape, _LOG_OF_ZERO), where=each > 0)
        powers = np.array(tallies, dtype=np.float64)
        parts = np.array_split(logs, len(logs) * len(n) // _MOST_AT_ONCE + 1)
        # The floor keeps the exponential off its slow path near underflow.
        return np.vstack([np.exp(np.maximum(p @ powers + ways, -100)) @ values.T for p in parts])


def stops(
    design: str,
    sizes: Sequence[int],
    ends: Callable[[int, Counts, Counts], Flags],
    corner: tuple[int, int] | None = None,
) -> Stops:
    """Where a study stops, if `ends(look, count, against)` says at which counts a look ends it.
    With a `corner`, only the studies whose (against, count) stay under it are followed."""
    rows, columns = corner or (None, None)
    share, found, looks = np.ones((1, 1)), [], {size: look for look, size in enumerate(sizes)}
    for n in range(1, sizes[-1] + 1):
        share = _one_more(design, share, n)[:rows, :columns]
        if n in looks:
            against, count = np.nonzero(share)
            ended = ends(looks[n], count, against)
            against, count = against[ended], count[ended]
            found.append((np.full(len(count), looks[n]), count, against, share[against, count]))
            share[against, count] = 0
    look, count, against, shares = map(np.concatenate, zip(*found, strict=True))
    return Stops(design, look, np.asarray(sizes)[look], count, against, shares)


def _one_more(design: str, share: Floats, n: int) -> Floats:
    """The (against, count) shares after reset n. Of the orders with a count of k, k / n end with
    an outcome that raised it."""
    against, count = np.arange(len(share))[:, None], np.arange(share.shape[1])
    paired = design == "paired"
    grown = np.zeros((len(against) + paired, len(count) + 1))
    grown[: len(against), :-1] = share * ((n - count - (against if paired else 0)) / n)
    grown[: len(against), 1:] += share * ((count + 1) / n)
    if paired:
        grown[1:, :-1] += share * ((against + 1) / n)
    if design != "unpaired":
        return grown
    both = np.zeros((len(against) + 1, len(count) + 1))
    both[:-1] = grown * ((n - against) / n)
    both[1:] += grown * ((against + 1) / n)
    return both


def interval_at(method: str, z: float) -> Interval:
    """A method's interval at the level of a normal quantile."""
    return Interval(method, float(2 * ndtr(z) - 1))


def rows_at(resets: int, against: Counts) -> Rows:
    """Counts `against` out of so many resets, in the form that an `Interval` reads."""
    return Rows.observed(against, np.full(len(against), resets))


def null_rates(design: str, effect: float, points: int, most: float = 1) -> Floats:
    """(2, points) rates for `Stops.means`, over all that have this effect. For pairs, that covers
    every correlation. They lie closer at the ends, where counts vary less. `most` limits the
    lesser of the two."""
    if design == "one rate":
        return np.array([[effect], [0.0]])
    room = min((1 - abs(effect)) / (2 if design == "paired" else 1), most)
    lesser = room * np.sin(np.linspace(0, np.pi / 2, points)) ** 2
    return np.array([lesser + max(effect, 0), lesser + max(-effect, 0)])


def worst_level(
    method: str, bound: Bound, sizes: Sequence[int], z: Floats, *, rare: bool = False
) -> float:
    """The highest chance that the bound holds at some look, when the truth is on its value.

    `rare` takes only the rates at which one of the counts stays small. That is where whole numbers
    matter most, and it is quick to sum in a large study.
    """
    design, cap = interval_method(method).design, sizes[-1]
    bound, corner = rare_corner(design, bound, cap) if rare else (bound, (cap + 1, cap + 1))
    firsts = _first_counts(method, bound, sizes, z, corner[0])

    def holds(look: int, count: Counts, against: Counts) -> Flags:
        return np.asarray((count >= firsts[look][against]) == (bound.side > 0))

    crossed = stops(design, sizes, holds, corner)
    expected = _RARE if rare else cap
    points = math.ceil(_NULLS_PER_ROOT * math.sqrt(expected))
    nulls = null_rates(design, float(bound.value), points, expected / cap)
    return float(crossed.means(np.ones((1, len(crossed.look))), nulls).max())


def rare_corner(design: str, bound: Bound, cap: int) -> tuple[Bound, tuple[int, int]]:
    """The bound, mirrored if that makes its counts small, and the (against, count) that rare
    outcomes all but never reach."""
    mirror = 1 - bound.value if design == "one rate" else -bound.value
    if 0 <= mirror < abs(bound.value) or bound.value < 0:
        bound = Bound("upper" if bound.end == "lower" else "lower", mirror)
    rates = np.minimum(np.array([0, float(bound.value)]) + _RARE / cap, 1)
    against, count = (likely_range(np.full(2, cap), rates)[1] + 1).tolist()
    return bound, (1 if design == "one rate" else against, count)


def _first_counts(
    method: str, bound: Bound, sizes: Sequence[int], z: Floats, most_rows: int
) -> list[Counts]:
    """For each look and count against: the least count whose end is past the bound's value. A tie
    goes the way of the bound, so that `>=` is served too."""
    record = interval_method(method)
    widths = [1 if record.design == "one rate" else min(size + 1, most_rows) for size in sizes]
    look = np.repeat(np.arange(len(sizes)), widths)
    against = np.concatenate([np.arange(width) for width in widths])
    n = np.asarray(sizes)[look]

    def past(rows: Counts, count: Counts) -> Flags:
        if record.score and record.design != "one rate":
            between = () if record.design == "paired" else (n[rows],)
            score = record.score(count, *between, against[rows], n[rows], float(bound.value))
            return np.asarray(score > bound.side * (z[look[rows]] - _TIE))
        signs = np.zeros(len(rows), dtype=np.int64)
        for k in np.unique(look[rows]):
            own = look[rows] == k
            seen = rows_at(sizes[k], against[rows[own]])
            signs[own] = interval_at(method, z[k]).signs(seen, count[own], bound.end, bound.value)
        return signs >= (0 if bound.side > 0 else 1)

    before, first = np.full(len(n), -1), n + 1 - (against if record.design == "paired" else 0)
    while len(rows := np.flatnonzero(first - before > 1)):
        middle = (before[rows] + first[rows]) // 2
        passed = past(rows, middle)
        first[rows[passed]], before[rows[~passed]] = middle[passed], middle[~passed]
    return np.split(first, np.cumsum(widths)[:-1])
