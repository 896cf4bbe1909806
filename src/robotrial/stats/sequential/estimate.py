"""An estimate that allows for the stop."""

from collections.abc import Sequence

import numpy as np

from robotrial.errors import InputError
from robotrial.stats.sequential.normal import crossings

_REACH = 12.0  # standard errors from the plain estimate, within which the adjusted one is sought
_HALVINGS = 24


def median_unbiased(
    estimate: float,
    standard_error: float,
    *,
    resets: Sequence[int],
    stops_above: Sequence[float],
    stops_below: Sequence[float],
    null: float = 0.0,
) -> float:
    """The true value at which half of all studies would end higher than this one did.

    `resets` has the size of each look, up to the one that stopped the study. At each earlier look,
    the study would have stopped had (estimate - null) / standard error been over `stops_above` or
    under `stops_below`, which may be infinite. A study ends higher if it stops above at an earlier
    look, or comes to this look with a higher estimate (Tsiatis, Rosner and Mehta 1984, Biometrics
    40). The estimate is taken as normal, with a variance in proportion to one over the resets.
    """
    if not len(resets) - 1 == len(stops_above) == len(stops_below):
        raise InputError("give one boundary above and one below for each look before the last.")
    if len(resets) == 1 or not 0 < standard_error < np.inf:
        return estimate
    z = (estimate - null) / standard_error
    shares = np.array(resets) / resets[-1]
    upper, lower = np.append(stops_above, z), np.append(stops_below, z)
    low, high = z - _REACH, z + _REACH
    for _ in range(_HALVINGS):
        drift = (low + high) / 2
        higher = crossings(shares, upper, lower, drift)[0].sum()
        low, high = (drift, high) if higher < 0.5 else (low, drift)
    return null + standard_error * (low + high) / 2
