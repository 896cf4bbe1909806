"""What success means in each bundled environment, from a trace's physical quantities alone.

A contract takes a trace's columns (one row a step, row 0 the reset) and says for each row whether
success holds. It never reads the environment's own flag, so it can check that flag.
"""

from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np

from robotrial.errors import InputError, listing

DRAWER_ID = "robotrial/Drawer-v0"
DRAWER_TARGET_OPENING_M = 0.10


def drawer_is_open(trace: Mapping[str, np.ndarray]) -> np.ndarray:
    """Whether the drawer stands at least the target opening out of the cabinet."""
    return _column(trace, "info.opening") >= DRAWER_TARGET_OPENING_M


def _column(trace: Mapping[str, np.ndarray], name: str) -> np.ndarray:
    if name not in trace:
        raise InputError(
            f'The trace has no column "{name}", only {listing(trace)}. '
            "Record it with no wrapper that drops keys from info."
        )
    return np.asarray(trace[name], dtype=np.float64)


CONTRACTS: Mapping[str, Callable[[Mapping[str, np.ndarray]], np.ndarray]] = MappingProxyType(
    {DRAWER_ID: drawer_is_open}
)
