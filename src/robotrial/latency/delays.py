"""Delay models. Each gives an endless stream of round trips, and the k-th request gets the k-th.

`uniform` and `replayed` begin a stream. `bursty`, `heavy_tailed` and `lossy` each take one and make
it worse, with random numbers of their own, so that adding one leaves the others' draws as they are.
"""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from robotrial.errors import InputError

Delays = Iterator[float]
"""In seconds."""

TAIL_INDEX = 2.0
_BURSTS, _TAIL, _LOSS = 1, 2, 3  # With the seed, these name each model's own random numbers.


class Lost(float):
    """The delay of a reply that never comes: how long the robot waits before it gives up."""

    drawn_s: float | None = None
    """How long the reply would have taken, if that is known."""


def uniform(mean_ms: float, jitter_ms: float = 0, seed: int = 0) -> Delays:
    """Independent delays, uniform within `jitter_ms` of the mean."""
    if not 0 <= jitter_ms <= mean_ms:
        raise InputError(f"{mean_ms} +/- {jitter_ms} ms can be negative. Lower the jitter.")
    generator = np.random.default_rng(seed)
    return ((mean_ms + jitter_ms * generator.uniform(-1, 1)) / 1000 for _ in count())


def replayed(measured_ms: Sequence[float] | NDArray[np.float64], seed: int = 0) -> Delays:
    """Measured delays in their own order, which keeps their bursts, from a random place on."""
    if not len(measured_ms):
        raise InputError("there are no latencies to replay.")
    first = int(np.random.default_rng(seed).integers(len(measured_ms)))
    return (float(measured_ms[position % len(measured_ms)]) / 1000 for position in count(first))


def bursty(
    delays: Delays, burst_ms: float, burst_share: float, burst_length: float, seed: int = 0
) -> Delays:
    """Spells in which every delay is `burst_ms` longer, as on a server that others use too.

    A Markov chain with two states, begun in its steady state.

    Args:
        burst_share: The share of requests that fall in a burst.
        burst_length: The mean number of requests in one.
    """
    if not burst_ms >= 0:
        raise InputError(f"burst_ms is {burst_ms:g}. Give a number from 0.")
    if not 0 < burst_share < 1:
        raise InputError(f"burst_share is {burst_share:g}. Give a fraction between 0 and 1.")
    odds = burst_share / (1 - burst_share)
    if not burst_length >= (shortest := max(1, round(odds, 9))):
        raise InputError(
            f"burst_length is {burst_length:g}. With a burst_share of {burst_share:g}, give at "
            f"least {np.ceil(100 * shortest) / 100:g} requests."
        )

    def stream(generator: np.random.Generator) -> Delays:
        chance = burst_share
        for delay in delays:
            in_burst = generator.random() < chance
            yield delay + in_burst * burst_ms / 1000
            chance = 1 - 1 / burst_length if in_burst else odds / burst_length

    return stream(np.random.default_rng([seed, _BURSTS]))


def heavy_tailed(
    delays: Delays, tail_ms: float, tail_index: float = TAIL_INDEX, seed: int = 0
) -> Delays:
    """Adds a wait that is mostly short and now and then very long: a Pareto (Lomax) draw.

    Args:
        tail_ms: Its mean.
        tail_index: The chance of a wait beyond x falls as x to the power of minus this.
    """
    if not tail_ms >= 0:
        raise InputError(f"tail_ms is {tail_ms:g}. Give a number from 0.")
    if not tail_index > 1:
        raise InputError(f"tail_index is {tail_index:g}, which has no mean. Give more than 1.")
    generator, scale_s = np.random.default_rng([seed, _TAIL]), tail_ms * (tail_index - 1) / 1000
    return (delay + scale_s * generator.pareto(tail_index) for delay in delays)


def lossy(delays: Delays, loss: float, timeout_ms: float, seed: int = 0) -> Delays:
    """Loses the share `loss` of replies, and every one that takes longer than `timeout_ms`."""
    if not 0 <= loss < 1:
        raise InputError(f"loss is {loss:g}. Give a fraction from 0 to below 1.")
    if not timeout_ms > 0:
        raise InputError(
            f"timeout_ms is {timeout_ms:g}. Give how long the robot waits for a lost reply, such "
            "as timeout_ms = 800."
        )
    generator, timeout_s = np.random.default_rng([seed, _LOSS]), timeout_ms / 1000

    def sent(delay: float) -> float:
        if generator.random() >= loss and round(delay - timeout_s, 9) <= 0:
            return delay
        lost = Lost(timeout_s)
        lost.drawn_s = delay
        return lost

    return map(sent, delays)
