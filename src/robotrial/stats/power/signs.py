"""A rule as a test of signs, which many outcomes can take at once."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from robotrial.stats.checks import Floats

Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]

Signs = Callable[[str, Fraction], Counts]
"""For many outcomes, the sign of a quantity (estimate, lower or upper) minus a number."""


@dataclass(frozen=True)
class Criterion:
    """A rule, in the form that is applied to many outcomes at once."""

    thresholds: tuple[tuple[str, str, Fraction], ...]
    """Each comparison as (quantity, operator, number)."""
    holds: Callable[[Signs], Flags]


def ratio_signs(numerator: Counts, denominator: Counts | int, number: Fraction) -> Counts:
    """The exact sign of numerator / denominator - number, for ratios no larger than 2."""
    largest = int(np.max(denominator, initial=1)) * max(abs(number.numerator), number.denominator)
    whole = np.int64 if largest < 2**60 else object
    excess = (
        np.asarray(numerator).astype(whole) * number.denominator
        - np.asarray(denominator).astype(whole) * number.numerator
    )
    return np.asarray(np.sign(excess), dtype=np.int64)


def float_signs(values: Floats, number: Fraction) -> Counts:
    """The sign of each value minus a number. As in a verdict, 12 decimals decide a tie."""
    excess = values - float(number)
    return np.where(np.abs(excess) < 5e-13, 0, np.sign(excess)).astype(np.int64)
