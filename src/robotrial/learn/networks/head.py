"""What a family adds to the encoder."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from robotrial.learn.networks.encoder import Seen
from robotrial.learn.networks.runtime import Random


class Head(nn.Module, ABC):
    """Its chunks are (n, chunk, action size), normalised."""

    @abstractmethod
    def loss(self, seen: Seen, chunks: Tensor, real: Tensor, random: Random) -> Tensor: ...

    @abstractmethod
    def predict(self, seen: Seen, random: Random) -> Tensor: ...


def mean_of_real(errors: Tensor, real: Tensor) -> Tensor:
    """Padding past the end of an episode counts for nothing."""
    return (errors * real).sum() / (real.sum() * errors.shape[-1])
