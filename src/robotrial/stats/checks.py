"""Checks on the arguments of the statistical functions."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robotrial.errors import InputError, refusal

Floats = NDArray[np.float64]

LARGEST_COUNT = 10**12  # Far beyond any study. Much larger counts outrun the digits of a double.


def upper_tail(confidence: float) -> float:
    """The probability whose quantile ends a two-sided interval: 0.975 for 0.95."""
    level = numbers("confidence", confidence)
    if level.ndim or not 0 < level < 1:
        raise refusal("confidence", confidence, "Give a fraction between 0 and 1: 0.95.")
    return (1 + float(level)) / 2


def whole(name: str, value: object, most: int, least: int = 1) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    raise refusal(name, value, f"Give a whole number from {least} to {most:,}.")


def sequence(name: str, value: object, kind: type, what: str) -> None:
    listed = isinstance(value, Sequence) and all(isinstance(item, kind) for item in value)
    if isinstance(value, str | bytes) or not listed:
        raise refusal(name, value, f"Give a list of {what}.")


def numbers(name: str, value: ArrayLike) -> Floats:
    """An argument as an array of floats. What a masked array hides becomes NaN. NumPy's own
    conversion would show it again."""
    try:
        if hasattr(value, "mask") and np.ma.isMaskedArray(value):  # np.ma is loaded on use.
            value = np.ma.asarray(value, dtype=np.float64).filled(np.nan)
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a number or a rectangular array of numbers.") from None


def counts(name: str, value: ArrayLike, least: int = 0) -> Floats:
    """An argument's whole numbers, as floats, because products of large counts overflow 64-bit
    integers."""
    array = numbers(name, value)
    wrong = (array > LARGEST_COUNT) | (array < least) | (array != np.floor(array))
    if wrong.any():
        raise InputError(
            f"{name} is {array[wrong][0]:g}. Give a whole number from {least} to {LARGEST_COUNT:,}."
        )
    return array


def broadcast(**arrays: Floats) -> tuple[Floats, ...]:
    try:
        return tuple(np.broadcast_arrays(*arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(f"these shapes do not broadcast together: {shapes}.") from None


def proportion(k: ArrayLike, n: ArrayLike, side: str = "") -> tuple[Floats, Floats]:
    """Successes and trials in one shape. `side` ends their names in messages."""
    named = {f"k{side}": counts(f"k{side}", k), f"n{side}": counts(f"n{side}", n, least=1)}
    successes, trials = broadcast(**named)
    wrong = successes > trials
    if wrong.any():
        raise InputError(
            f"{successes[wrong][0]:g} successes cannot come from {trials[wrong][0]:g} trials. "
            "Give the successes first, then the trials."
        )
    return successes, trials


def two_proportions(
    k1: ArrayLike, n1: ArrayLike, k0: ArrayLike, n0: ArrayLike
) -> tuple[Floats, ...]:
    first, second = proportion(k1, n1, "1"), proportion(k0, n0, "0")
    return broadcast(k1=first[0], n1=first[1], k0=second[0], n0=second[1])


def difference(delta: ArrayLike) -> Floats:
    array = numbers("delta", delta)
    wrong = ~(np.abs(array) <= 1)
    if wrong.any():
        raise InputError(f"delta is {array[wrong][0]:g}. A difference of rates is in [-1, 1].")
    return array
