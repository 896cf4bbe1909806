"""Checks on the arguments of the statistical functions."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robotrial.errors import InputError

Floats = NDArray[np.float64]


def upper_tail(confidence: float) -> float:
    """The probability whose quantile ends a two-sided interval: 0.975 for 0.95."""
    if not 0 < confidence < 1:
        raise InputError(f"confidence is {confidence!r}. Give a fraction between 0 and 1: 0.95.")
    return (1 + confidence) / 2


def numbers(name: str, value: ArrayLike) -> Floats:
    try:
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number or a rectangular array of numbers.") from None


def counts(name: str, value: ArrayLike, least: int = 0) -> Floats:
    """As floats, because products of large counts overflow 64-bit integers."""
    array = numbers(name, value)
    wrong = ~np.isfinite(array) | (array < least) | (array != np.floor(array))
    if wrong.any():
        raise InputError(f"{name} is {array[wrong][0]:g}. Give a whole number from {least}.")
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
