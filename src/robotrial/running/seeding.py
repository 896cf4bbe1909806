"""The process-wide random generators, which users' code draws from without saying so."""

import random
import sys
from typing import Any

import numpy as np


def seed_globals(seed: int) -> None:
    """Seed Python's and NumPy's generators, and PyTorch's if it is loaded."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if (torch := sys.modules.get("torch")) is not None:
        torch.manual_seed(seed)


class GlobalState:
    """Where the generators of `seed_globals` stand at the moment that this is made."""

    def __init__(self) -> None:
        self._python = random.getstate()
        self._numpy: Any = np.random.get_state(legacy=False)
        self._torch: list[Any] = []  # The processor's, and then each GPU's.
        if (torch := sys.modules.get("torch")) is not None:
            self._torch = [torch.get_rng_state()]
            if torch.cuda.is_initialized():
                self._torch += torch.cuda.get_rng_state_all()

    def restore(self) -> None:
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        if self._torch:
            torch = sys.modules["torch"]
            torch.set_rng_state(self._torch[0])
            torch.cuda.set_rng_state_all(self._torch[1:])

    def is_current(self) -> bool:
        """Whether nothing has been drawn or seeded since."""
        now = GlobalState()
        return (
            now._python == self._python
            and _are_equal(now._numpy, self._numpy)
            and len(now._torch) == len(self._torch)
            and all(a.equal(b) for a, b in zip(now._torch, self._torch, strict=True))
        )


def _are_equal(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_are_equal(one[k], other[k]) for k in one)
    return bool(np.array_equal(one, other) if isinstance(one, np.ndarray) else one == other)
