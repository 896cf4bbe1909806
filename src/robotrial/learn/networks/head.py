"""The interface of a family of baselines: the part of the network that follows the encoder."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from robotrial.learn.networks.encoder import Seen
from robotrial.learn.networks.runtime import Noise, Random


class Head(nn.Module, ABC):
    """Turns an encoded observation into normalised chunks, (n, chunk, action size)."""

    @abstractmethod
    def loss(self, seen: Seen, chunks: Tensor, real: Tensor, random: Random) -> Tensor: ...

    @abstractmethod
    def predict(self, seen: Seen, random: Noise) -> Tensor: ...


def mean_of_real(errors: Tensor, real: Tensor) -> Tensor:
    """The mean error over real commands, without the padding past the end of an episode."""
    return (errors * real).sum() / (real.sum() * errors.shape[-1])
