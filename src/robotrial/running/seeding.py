"""The process-wide random generators, which users' code draws from without saying so."""

import random
import sys

import numpy as np


def seed_globals(seed: int) -> None:
    """Seed Python's and NumPy's generators, and PyTorch's if it is loaded."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if (torch := sys.modules.get("torch")) is not None:
        torch.manual_seed(seed)
