"""What power calculations share: a rule as a test of signs, and the textbook sample size."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

Floats = NDArray[np.float64]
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


def critical_z(confidence: float) -> float:
    return float(ndtri((1 + confidence) / 2))


def textbook_size(
    mean_rate: float, effect: float, *, power: float = 0.8, confidence: float = 0.95
) -> float:
    """Independent trials a side for a two-sided z test against zero, before rounding up."""
    z = critical_z(confidence) + float(ndtri(power))
    return 2 * mean_rate * (1 - mean_rate) * (z / effect) * (z / effect)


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
