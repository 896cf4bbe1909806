"""ACT, a transformer trained as a conditional VAE (Zhao et al. 2023, arXiv:2304.13705)."""

import torch
from torch import Tensor, nn

from robotrial.learn.networks.encoder import Encoder, Seen
from robotrial.learn.networks.head import Head, mean_of_real
from robotrial.learn.networks.runtime import Noise, Random, normal
from robotrial.learn.settings import ActArgs

STEPS_A_TOKEN = 4
HEADS = 2
SUMMARY_TOKENS = 2


class Act(Head):
    """Predicts a chunk from the observation and a latent vector.

    In training the latent describes the demonstrated chunk. At test time it is zero.
    """

    def __init__(self, args: ActArgs, action_size: int, encoder: Encoder) -> None:
        super().__init__()
        width, tokens = args.width, args.chunk // STEPS_A_TOKEN
        self._args, self._action_size = args, action_size

        self.summary = nn.Linear(args.features, SUMMARY_TOKENS * width)
        self.actions = nn.Linear(STEPS_A_TOKEN * action_size, width)
        self.style_places = _places(SUMMARY_TOKENS + tokens, width)
        self.style_layer = _Layer(width)
        self.style = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * args.latent))

        self.latent = nn.Linear(args.latent, width)
        self.rows = nn.Linear(encoder.row_size, width)
        self.places = _places(1 + SUMMARY_TOKENS + encoder.rows, width)
        self.encoder = nn.Sequential(
            *(_Layer(width) for _ in range(args.depth)), nn.LayerNorm(width)
        )
        self.queries = _places(tokens, width)
        self.query_summary = nn.Linear(args.features, tokens * width)
        self.decoder = nn.ModuleList(_Layer(width, crosses=True) for _ in range(args.depth))
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, STEPS_A_TOKEN * action_size))

    def loss(self, seen: Seen, chunks: Tensor, real: Tensor, random: Random) -> Tensor:
        mean, log_variance = self.posterior(seen, chunks * real)
        latent = mean + (log_variance / 2).exp() * normal(random, mean.shape, mean.device)
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(1).mean() / 2
        error = mean_of_real((self.decode(seen, latent) - chunks).abs(), real)
        return error + self._args.kl_weight * divergence

    def predict(self, seen: Seen, random: Noise) -> Tensor:
        return self.decode(seen, seen.summary.new_zeros(len(seen.summary), self._args.latent))

    def posterior(self, seen: Seen, chunks: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and log variance of the latent, given the chunk that it should describe."""
        actions = self.actions(chunks.reshape(len(chunks), -1, self.actions.in_features))
        tokens = torch.cat([self._summary_tokens(seen), actions], 1) + self.style_places
        mean, log_variance = self.style(self.style_layer(tokens).mean(1)).chunk(2, dim=1)
        return mean, log_variance

    def decode(self, seen: Seen, latent: Tensor) -> Tensor:
        tokens = [self.latent(latent)[:, None], self._summary_tokens(seen), self.rows(seen.rows)]
        memory = self.encoder(torch.cat(tokens, 1) + self.places)
        queries = self.queries + self.query_summary(seen.summary).view(-1, *self.queries.shape)
        for layer in self.decoder:
            queries = layer(queries, memory)
        chunks: Tensor = self.out(queries)
        return chunks.view(len(latent), self._args.chunk, self._action_size)

    def _summary_tokens(self, seen: Seen) -> Tensor:
        tokens: Tensor = self.summary(seen.summary)
        return tokens.view(len(tokens), SUMMARY_TOKENS, -1)


class _Layer(nn.Module):
    """A pre-norm transformer layer. PyTorch's own takes far longer at these sizes."""

    def __init__(self, width: int, crosses: bool = False) -> None:
        super().__init__()
        self.own = _Attention(width)
        self.cross = _Attention(width) if crosses else None
        self.feed = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, width),
        )

    def forward(self, tokens: Tensor, memory: Tensor | None = None) -> Tensor:
        tokens = tokens + self.own(tokens)
        if self.cross is not None:
            tokens = tokens + self.cross(tokens, memory)
        return torch.add(tokens, self.feed(tokens))


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.out = (
            nn.Linear(width, width, bias=False) for _ in range(4)
        )

    def forward(self, tokens: Tensor, memory: Tensor | None = None) -> Tensor:
        tokens = self.norm(tokens)
        source = tokens if memory is None else memory
        query, key, value = (
            part.unflatten(2, (HEADS, -1)).transpose(1, 2)
            for part in (self.query(tokens), self.key(source), self.value(source))
        )
        mixed = nn.functional.scaled_dot_product_attention(query, key, value)
        result: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return result


def _places(count: int, width: int) -> nn.Parameter:
    """Learned position embeddings, one for each of `count` tokens."""
    return nn.Parameter(0.2 * torch.randn(count, width))
