"""Endless sequences of round-trip delays, in seconds. The k-th request gets the k-th."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from robotrial.errors import InputError


def uniform(mean_ms: float, jitter_ms: float = 0, seed: int = 0) -> Iterator[float]:
    """Independent delays, uniform within `jitter_ms` of the mean."""
    if not 0 <= jitter_ms <= mean_ms:
        raise InputError(f"{mean_ms} +/- {jitter_ms} ms can be negative. Lower the jitter.")
    generator = np.random.default_rng(seed)
    return ((mean_ms + jitter_ms * generator.uniform(-1, 1)) / 1000 for _ in count())


def replayed(measured_ms: Sequence[float] | NDArray[np.float64], seed: int = 0) -> Iterator[float]:
    """Measured delays in their own order, which keeps their bursts, from a random place on."""
    if not len(measured_ms):
        raise InputError("there are no latencies to replay.")
    first = int(np.random.default_rng(seed).integers(len(measured_ms)))
    return (float(measured_ms[position % len(measured_ms)]) / 1000 for position in count(first))
