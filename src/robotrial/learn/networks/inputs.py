"""Observations as the two tensors that every family reads: a state vector and image patches."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from robotrial.learn.observing import Array, ObservationPart

PATCH = 4  # pixels a side
CELL = 16  # pixels a side: a patch, merged two by two twice
COLOURS = 3


@dataclass(frozen=True)
class InputLayout:
    """Which parts of an observation are images and which are state, and the sizes they come to."""

    parts: Mapping[str, ObservationPart]
    image_size: int

    @property
    def cameras(self) -> list[str]:
        return sorted(name for name, part in self.parts.items() if part.is_image)

    @property
    def numbers(self) -> list[str]:
        return sorted(name for name, part in self.parts.items() if not part.is_image)

    @property
    def state_size(self) -> int:
        """The length of the state vector. With no state it holds one zero, so no layer is empty."""
        return max(1, sum(math.prod(self.parts[name].shape) for name in self.numbers))

    @property
    def patches_shape(self) -> tuple[int, int, int]:
        """The numbers of cameras, of patches in an image, and of values in a patch."""
        return len(self.cameras), (self.image_size // PATCH) ** 2, PATCH * PATCH * COLOURS

    def state(self, arrays: Mapping[str, Array], steps: int) -> Tensor:
        """The state vectors, (steps, state_size), from arrays that have one row a step."""
        state, column = np.zeros((steps, self.state_size), np.float32), 0
        for name in self.numbers:
            size = math.prod(self.parts[name].shape)
            state[:, column : column + size] = arrays[name].reshape(steps, size)
            column += size
        return torch.from_numpy(state)

    def patches(self, arrays: Mapping[str, Array], steps: int) -> Tensor:
        """The images cut into patches of bytes, (steps, *patches_shape)."""
        patches = torch.empty((steps, *self.patches_shape), dtype=torch.uint8)
        for camera, name in enumerate(self.cameras):
            patches[:, camera] = cut(_resized(torch.from_numpy(arrays[name]), self.image_size))
        return patches


def cut(images: Tensor) -> Tensor:
    """(n, size, size, channels) to (n, patches, values of a patch).

    Each four patches in a row form a square, and so does each four of those squares. A convolution
    of size and stride two is then a reshape and a matrix product, much the faster on a CPU.
    """
    count, size, _, channels = images.shape
    cells = size // CELL
    split = images.reshape(count, cells, 2, 2, PATCH, cells, 2, 2, PATCH * channels)
    return split.permute(0, 1, 5, 2, 6, 3, 7, 4, 8).reshape(count, -1, PATCH * PATCH * channels)


def _resized(images: Tensor, size: int) -> Tensor:
    """Square images of three colours. Grey is repeated, and a fourth channel is dropped."""
    images = images[..., :COLOURS].expand(-1, -1, -1, COLOURS)
    if images.shape[1:3] == (size, size):
        return images
    planes = images.permute(0, 3, 1, 2)
    resized = functional.interpolate(planes, (size, size), mode="bilinear", antialias=True)
    return resized.permute(0, 2, 3, 1)
