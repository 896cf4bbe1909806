"""A whole baseline: normalisation, the encoder, and one family's head."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from robotrial.learn.networks.act import Act
from robotrial.learn.networks.bc import Bc
from robotrial.learn.networks.diffusion import Diffusion
from robotrial.learn.networks.encoder import Encoder
from robotrial.learn.networks.head import Head
from robotrial.learn.networks.inputs import InputLayout
from robotrial.learn.networks.runtime import Noise, Random, normal, one_thread
from robotrial.learn.networks.scales import Scales
from robotrial.learn.networks.windows import Batch
from robotrial.learn.observing import Array, ObservationPart
from robotrial.learn.settings import ActArgs, DiffusionArgs, FamilyArgs


class Model(nn.Module):
    def __init__(
        self, args: FamilyArgs, parts: Mapping[str, ObservationPart], action_size: int, seed: int
    ) -> None:
        super().__init__()
        self.args = args
        self.layout = InputLayout(parts, args.image_size)
        self.scales = Scales(self.layout, args.chunk, action_size)
        self.head: Head
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.encoder = Encoder(self.layout, args)
            if isinstance(args, ActArgs):
                self.head = Act(args, action_size, self.encoder)
            elif isinstance(args, DiffusionArgs):
                self.head = Diffusion(args, action_size)
            else:
                self.head = Bc(args, action_size)

    def loss(self, batch: Batch, random: Random) -> Tensor:
        state = self.scales.state(batch.state)
        seen = self.encoder(self._degraded(state, random), batch.patches, self.scales)
        return self.head.loss(seen, self.scales.residuals(batch.chunks, state), batch.real, random)

    def _degraded(self, state: Tensor, random: Random) -> Tensor:
        """The state with noise added, and dropped for some windows, if there is an image too.

        Given an exact state, a network learns the demonstrations by it, and never uses the image.
        """
        if not self.layout.cameras:
            return state
        noise = self.args.state_noise * normal(random, state.shape, state.device)
        kept = random.random((len(state), 1)) >= self.args.state_dropout
        return (state + noise) * torch.from_numpy(kept).to(state.device)

    def predict(self, state: Tensor, patches: Tensor, random: Noise) -> Tensor:
        """Chunks in units of action, (n, chunk, action size), for a batch of observations."""
        state = self.scales.state(state)
        seen = self.encoder(state, patches, self.scales)
        return self.scales.chunks(self.head.predict(seen, random), state)

    def act(self, rows: Mapping[str, Array], generators: list[Random]) -> Array:
        """A chunk for each row of the observations, with the noise of that row's generator. Without
        their images, it sees the average colour."""
        count = len(generators)
        with one_thread(), torch.inference_mode():
            if all(name in rows for name in self.layout.cameras):
                patches = self.layout.patches(rows, count)
            else:
                patches = self.scales.patch_mean[:, None].expand(count, *self.layout.patches_shape)
            return self.predict(self.layout.state(rows, count), patches, generators).numpy()
