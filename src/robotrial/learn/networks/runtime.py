"""PyTorch's process-wide switches, each put back after use, and its source of noise."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

Random = np.random.Generator
Noise = Random | list[Random]  # one generator for all rows, or one for each


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("cpu")


@contextmanager
def one_thread() -> Iterator[None]:
    """Run PyTorch on one thread, since the last bit of a sum depends on their number."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def no_denormals() -> Iterator[None]:
    """Flush denormal numbers to zero within the block, since they are slow.

    The switch is the processor's, so left on it would change a simulator too.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def normal(random: Noise, shape: tuple[int, ...], device: torch.device) -> Tensor:
    """Standard normal noise, drawn by NumPy: the same on every device, and from no global state."""
    if isinstance(random, list):
        return torch.stack([normal(own, shape[1:], device) for own in random])
    return torch.from_numpy(random.standard_normal(shape, dtype=np.float32)).to(device)
