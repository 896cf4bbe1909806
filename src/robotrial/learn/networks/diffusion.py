"""Diffusion policy (Chi et al. 2023, arXiv:2303.04137): a 1-D U-Net that denoises chunks."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from robotrial.learn.networks.encoder import Seen
from robotrial.learn.networks.head import Head, mean_of_real
from robotrial.learn.networks.runtime import Noise, Random, normal
from robotrial.learn.settings import DiffusionArgs

FREQUENCIES = 8


class Diffusion(Head):
    """Predicts a chunk by removing noise in a few steps.

    At an angle from 0 to pi/2, a noisy chunk is cos(angle) x chunk + sin(angle) x noise. That is
    the cosine schedule. The network predicts the clean chunk, which needs few steps.
    """

    frequencies: Tensor

    def __init__(self, args: DiffusionArgs, action_size: int) -> None:
        super().__init__()
        self._shape, self._steps = (args.chunk, action_size), args.sampling_steps
        self.register_buffer("frequencies", torch.arange(1.0, FREQUENCIES + 1), persistent=False)
        self.unet = _UNet(action_size, args.width)
        self.observation = nn.Sequential(
            nn.LayerNorm(args.features), nn.Linear(args.features, args.features)
        )
        self.level = nn.Linear(2 * FREQUENCIES, args.features)
        self.film = nn.Sequential(nn.SiLU(), nn.Linear(args.features, sum(self.unet.film_sizes)))

    def loss(self, seen: Seen, chunks: Tensor, real: Tensor, random: Random) -> Tensor:
        fractions = random.random((len(chunks), 1, 1), dtype=np.float32)
        angles = torch.from_numpy(fractions).to(chunks.device) * (math.pi / 2)
        noisy = angles.cos() * chunks + angles.sin() * normal(random, chunks.shape, chunks.device)
        clean = self.unet(noisy, self._conditions(seen, angles[:, 0]))
        return mean_of_real((clean - chunks).square(), real)

    def predict(self, seen: Seen, random: Noise) -> Tensor:
        """DDIM (Song et al. 2021, arXiv:2010.02502), with no noise but the first."""
        device = seen.summary.device
        angles = np.linspace(math.pi / 2, 0, self._steps + 1).tolist()
        conditions = self._conditions(seen, torch.tensor(angles[:-1], device=device)[:, None, None])
        chunks = normal(random, (len(seen.summary), *self._shape), device)
        for condition, now, then in zip(conditions, angles[:-1], angles[1:], strict=True):
            clean = self.unet(chunks, condition)
            kept = math.sin(then) / math.sin(now)
            chunks = kept * chunks + (math.cos(then) - kept * math.cos(now)) * clean
        return chunks

    def _conditions(self, seen: Seen, angles: Tensor) -> Tensor:
        phases = angles * self.frequencies
        level = self.level(torch.cat([phases.sin(), phases.cos()], -1))
        conditions: Tensor = self.film(self.observation(seen.summary) + level)
        return conditions


class _UNet(nn.Module):
    """A U-Net on (n, time, channels), where a convolution of size and stride two is a reshape and a
    linear layer."""

    def __init__(self, action_size: int, width: int) -> None:
        super().__init__()
        self.film_sizes = [2 * width, 4 * width, 2 * width]
        self.first = nn.Linear(2 * action_size, width)
        self.before = _Block(width)
        self.down = nn.Linear(2 * width, 2 * width)
        self.middle = _Block(2 * width)
        self.up = nn.Linear(2 * width, 2 * width)
        self.after = _Block(width)
        self.last = nn.Linear(width, 2 * action_size)

    def forward(self, chunks: Tensor, condition: Tensor) -> Tensor:
        before, middle, after = torch.split(condition[:, None], self.film_sizes, dim=2)
        skip = self.before(self.first(_paired(chunks)), before)
        coarse = self.middle(self.down(_paired(skip)), middle)
        clean: Tensor = self.last(self.after(skip + self.up(coarse).view_as(skip), after))
        return clean.view_as(chunks)


class _Block(nn.Module):
    """A residual block whose channels the condition scales and shifts (FiLM)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.wide = nn.Linear(3 * width, width)
        self.narrow = nn.Linear(width, width)

    def forward(self, signal: Tensor, condition: Tensor) -> Tensor:
        scale, shift = condition.chunk(2, dim=2)
        padded = functional.pad(functional.layer_norm(signal, signal.shape[1:]), (0, 0, 1, 1))
        hidden = self.wide(torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], 2))
        change: Tensor = self.narrow(functional.silu(torch.addcmul(shift, hidden, 1 + scale)))
        return signal + change


def _paired(signal: Tensor) -> Tensor:
    """Join each two neighbouring steps into one, with twice the channels."""
    return signal.reshape(len(signal), -1, 2 * signal.shape[2])
