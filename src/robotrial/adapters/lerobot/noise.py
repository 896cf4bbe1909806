"""Give each episode of a batch its own noise.

LeRobot's policies draw a batch's noise from PyTorch's one generator, and most take no other. An
episode's noise would then depend on the batch's size, on its place there, and on the device.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch

_randn, _rand, _normal = torch.randn, torch.rand, torch.normal


class Noise:
    """Within `drawing()`, row i of a draw with a row for each episode comes from the i-th seed. It
    is what the CPU would draw for that episode alone, after `torch.manual_seed(seed)`."""

    def __init__(self) -> None:
        self._generators: list[torch.Generator] = []
        self._functions: dict[str, Any] = {
            "randn": partial(self._sized, _randn),
            "rand": partial(self._sized, _rand),
            "randn_like": self._like,
            "normal": self._scaled,
        }

    def seed(self, seeds: Sequence[int]) -> None:
        self._generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def drawing(self) -> AbstractContextManager[Any]:
        replaced: AbstractContextManager[Any] = patch.multiple(torch, **self._functions)
        return replaced

    def _sized(self, draw: Callable[..., torch.Tensor], *sizes: Any, **options: Any) -> Any:
        is_packed = len(sizes) == 1 and isinstance(sizes[0], Sequence)
        size = tuple(sizes[0] if is_packed else options.pop("size", sizes))
        is_seeded = options.get("generator") is not None
        if is_seeded or "out" in options or size[:1] != (len(self._generators),):
            return draw(size, **options)
        dtype = options.get("dtype")
        rows = [draw((1, *size[1:]), generator=own, dtype=dtype) for own in self._generators]
        return torch.cat(rows).to(options.get("device"))

    def _like(self, other: torch.Tensor, **options: Any) -> Any:
        options.pop("memory_format", None)
        return self._sized(
            _randn, other.shape, **{"dtype": other.dtype, "device": other.device} | options
        )

    def _scaled(self, mean: Any = 0.0, std: Any = 1.0, size: Any = None, **options: Any) -> Any:
        if size is None:  # The mean or the deviation is a tensor.
            return _normal(mean, std, **options)
        return mean + std * self._sized(_randn, size, **options)
