"""The observation encoder, of one design for all three families."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from robotrial.learn.networks.inputs import CELL, PATCH, InputLayout, cut
from robotrial.learn.networks.scales import Scales
from robotrial.learn.settings import Args

KEYPOINTS = 8


class Seen(NamedTuple):
    """A batch of observations, as the encoder gives it to a head."""

    summary: Tensor
    """(n, features): the images and the state together."""
    rows: Tensor
    """(n, rows, row_size): the features of each band of 16 pixels of each image."""


class Camera(nn.Module):
    """Three strided convolutions, and spatial-softmax keypoints (Levine et al. 2016)."""

    places: Tensor

    def __init__(self, layout: InputLayout, channels: int) -> None:
        super().__init__()
        self.first = nn.Linear(layout.patches_shape[2], channels)
        self.second = nn.Linear(4 * channels, 2 * channels)
        self.third = nn.Linear(8 * channels, 4 * channels)
        self.heat = nn.Linear(channels, KEYPOINTS, bias=False)
        line = torch.linspace(-3, 3, layout.image_size)
        pixels = torch.cartesian_prod(line, line).view(1, len(line), len(line), 2)
        places = cut(pixels).view(-1, PATCH * PATCH, 2).mean(1)
        self.register_buffer("places", places, persistent=False)

    def forward(self, patches: Tensor, mean: Tensor, whitening: Tensor) -> tuple[Tensor, Tensor]:
        count = len(patches)
        weight = self.first.weight @ whitening  # Far cheaper than whitening each patch.
        fine = functional.linear(patches.float(), weight, self.first.bias - weight @ mean).relu_()
        heat = self.heat.weight.expand(count, -1, -1) @ fine.transpose(1, 2)
        keypoints = heat.softmax(-1) @ self.places
        coarse = self.second(fine.view(-1, self.second.in_features)).relu_()
        cells = self.third(coarse.view(-1, self.third.in_features)).relu_()
        return cells.view(count, -1, self.third.out_features), keypoints.flatten(1)


class Encoder(nn.Module):
    """Turns the normalised state and the image patches into features."""

    def __init__(self, layout: InputLayout, args: Args) -> None:
        super().__init__()
        cameras = len(layout.cameras)
        self.rows = cameras * layout.image_size // CELL
        self.row_size = 4 * args.channels * layout.image_size // CELL
        self.cameras = nn.ModuleList(Camera(layout, args.channels) for _ in range(cameras))
        self.numbers = nn.Linear(layout.state_size + cameras * 2 * KEYPOINTS, args.features)
        self.scene = nn.Linear(self.rows * self.row_size, args.features) if cameras else None
        self.mix = nn.Linear(args.features, args.features)

    def forward(self, state: Tensor, patches: Tensor, scales: Scales) -> Seen:
        if self.scene is None:
            hidden, cells = self.numbers(state), state.new_zeros(len(state), 0, self.row_size)
        else:
            views = [
                camera(patches[:, index], scales.patch_mean[index], scales.whitening[index])
                for index, camera in enumerate(self.cameras)
            ]
            cells = torch.cat([cells for cells, _ in views], 1)
            numbers = torch.cat([state, *(keypoints for _, keypoints in views)], 1)
            hidden = self.numbers(numbers) + self.scene(cells.flatten(1))
        summary = hidden + self.mix(functional.silu(hidden))
        return Seen(summary, cells.view(len(state), self.rows, self.row_size))
