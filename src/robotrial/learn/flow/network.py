"""A multilayer perceptron with SiLU activations, and its derivatives."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Layer(NamedTuple):
    weight: np.ndarray  # (inputs, outputs)
    bias: np.ndarray


def random_layers(sizes: Sequence[int], random: np.random.Generator) -> list[Layer]:
    return [
        Layer(
            random.normal(0.0, inputs**-0.5, (inputs, outputs)).astype(np.float32),
            np.zeros(outputs, np.float32),
        )
        for inputs, outputs in pairwise(sizes)
    ]


class Pass:
    """One evaluation of the network, which keeps what its derivatives need."""

    def __init__(self, layers: Sequence[Layer], inputs: np.ndarray) -> None:
        self._layers, self._inputs = layers, [inputs]
        self._gates: list[np.ndarray] = []
        for weight, bias in layers[:-1]:
            z = self._inputs[-1] @ weight + bias
            self._gates.append(0.5 + 0.5 * np.tanh(0.5 * z))  # The sigmoid, without overflow.
            self._inputs.append(z * self._gates[-1])
        self.output: np.ndarray = self._inputs[-1] @ layers[-1].weight + layers[-1].bias

    def input_gradient(self, cotangent: np.ndarray) -> np.ndarray:
        """The gradient of the sum of `cotangent * output` with respect to the inputs."""
        return np.asarray(self._cotangents(cotangent)[0] @ self._layers[0].weight.T)

    def layer_gradients(self, cotangent: np.ndarray) -> list[Layer]:
        """The gradients of that sum for each layer, for a batch of shape (samples, inputs)."""
        pairs = zip(self._inputs, self._cotangents(cotangent), strict=True)
        return [Layer(inputs.T @ back, back.sum(axis=0)) for inputs, back in pairs]

    def _cotangents(self, cotangent: np.ndarray) -> list[np.ndarray]:
        """The cotangent carried back to each layer's output, before its activation."""
        found = [cotangent]
        for index in range(len(self._gates), 0, -1):
            gate, activation = self._gates[index - 1], self._inputs[index]
            slope = gate + activation * (1 - gate)
            found.append((found[-1] @ self._layers[index].weight.T) * slope)
        return found[::-1]
