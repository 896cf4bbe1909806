"""PyTorch's process-wide switches, each put back after use, and its source of noise."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

Random = np.random.Generator


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("cpu")


@contextmanager
def one_thread() -> Iterator[None]:
    """The order of a sum, and so its last bit, depends on the number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def no_denormals() -> Iterator[None]:
    """They are slow. The switch is the processor's, so left on it would change a simulator too."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def normal(random: Random, shape: tuple[int, ...], device: torch.device) -> Tensor:
    """From NumPy, so that it is the same on every device and no global generator is touched."""
    return torch.from_numpy(random.standard_normal(shape, dtype=np.float32)).to(device)
