"""Chunked behaviour cloning: regression from an observation to one chunk."""

from torch import Tensor, nn

from robotrial.learn.networks.encoder import Seen
from robotrial.learn.networks.head import Head, mean_of_real
from robotrial.learn.networks.runtime import Noise, Random
from robotrial.learn.settings import BcArgs


class Bc(Head):
    def __init__(self, args: BcArgs, action_size: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(args.features),
                nn.Linear(args.features, args.width),
                nn.SiLU(),
                nn.Linear(args.width, args.features),
            )
            for _ in range(args.depth)
        )
        self.out = nn.Sequential(
            nn.LayerNorm(args.features),
            nn.Linear(args.features, args.chunk * action_size),
            nn.Unflatten(1, (args.chunk, action_size)),
        )

    def loss(self, seen: Seen, chunks: Tensor, real: Tensor, random: Random) -> Tensor:
        return mean_of_real((self.predict(seen, random) - chunks).abs(), real)

    def predict(self, seen: Seen, random: Noise) -> Tensor:
        hidden = seen.summary
        for block in self.blocks:
            hidden = hidden + block(hidden)
        chunks: Tensor = self.out(hidden)
        return chunks
