"""The exact probability that a rule holds, for one checkpoint a side.

The estimate and both ends of its interval rise along a row of outcomes, so each comparison changes
its answer once. Bisection finds those places, the rule is constant between them, and each stretch
is weighed by the binomial distribution. That sums every outcome in about sqrt(n) log(n) steps.
"""

from fractions import Fraction
from functools import partial

import numpy as np
from scipy.special import betainc

from robotrial.stats.checks import Floats
from robotrial.stats.power.outcomes import Interval, Rows, likely_range
from robotrial.stats.power.signs import Counts, Criterion

# The signs whose first appearance along a row changes a comparison's answer.
_TURNING_SIGNS = {">": (1,), "<=": (1,), ">=": (0,), "<": (0,), "==": (0, 1), "!=": (0, 1)}


def exact_probability(rows: Rows, interval: Interval, criterion: Criterion) -> Floats:
    """For each study among the rows, the probability that the criterion holds, to about 1e-9."""
    starts = _stretch_starts(rows, interval, criterion)
    holds = np.array([criterion.holds(partial(interval.signs, rows, start)) for start in starts])
    changes = np.diff(holds.astype(np.int64), axis=0)
    stretch, row = np.nonzero(changes)
    count = starts[stretch + 1, row]
    at_least = betainc(count, rows.trials[row] - count + 1, rows.rate[row])
    given_row = holds[0] + np.bincount(row, changes[stretch, row] * at_least, len(rows.study))
    total = np.bincount(rows.study, rows.probability * given_row)
    return np.clip(total / np.bincount(rows.study, rows.probability), 0, 1)


def _stretch_starts(rows: Rows, interval: Interval, criterion: Criterion) -> Counts:
    """(stretches, rows) sorted counts, between which no comparison changes its answer."""
    low, high = likely_range(rows.trials, rows.rate)
    edge = interval.irregular_counts
    starts = [low]
    starts += [start for step in range(edge) for start in (low + step + 1, high - step)]
    inner_low = np.minimum(low + edge, high)
    inner_high = np.maximum(high - edge, inner_low)
    turns = {
        (quantity, number, sign)
        for quantity, operator, number in criterion.thresholds
        for sign in _TURNING_SIGNS[operator]
    }
    starts += [_first_count(rows, interval, *turn, inner_low, inner_high) for turn in turns]
    return np.sort(np.clip(starts, low, high), axis=0)


def _first_count(
    rows: Rows,
    interval: Interval,
    quantity: str,
    number: Fraction,
    sign: int,
    low: Counts,
    high: Counts,
) -> Counts:
    """Where in each row `quantity - number` comes to reach the sign; `low` if it stays as it is."""

    def reached(some: Rows, count: Counts) -> Counts:
        return np.asarray(interval.signs(some, count, quantity, number) >= sign)

    turning = ~reached(rows, low) & reached(rows, high)
    some, before, after = rows.take(turning), low[turning], high[turning]
    while np.any(after - before > 1):
        middle = (before + after) // 2
        passed = reached(some, middle)
        before, after = np.where(passed, before, middle), np.where(passed, middle, after)
    first = low.copy()
    first[turning] = after
    return first
