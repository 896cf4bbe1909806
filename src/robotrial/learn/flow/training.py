"""Conditional flow matching on straight paths (Lipman et al., 2023), fitted with Adam."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from robotrial.learn.flow.checkpoint import FlowCheckpoint, FlowSettings
from robotrial.learn.flow.coordinates import Standardiser, features, network_input, standstill
from robotrial.learn.flow.demonstrations import Examples
from robotrial.learn.flow.network import Layer, Pass, random_layers

LATEST_TAU = 0.9  # Five Euler steps ask for nothing beyond 0.8.
WARM_UP_UPDATES = 200
MOMENTUM, SQUARE_MOMENTUM, EPSILON = 0.9, 0.99, 1e-8


def loss_and_gradients(
    layers: Sequence[Layer],
    context: np.ndarray,
    chunks: np.ndarray,
    noise: np.ndarray,
    tau: np.ndarray,
) -> tuple[float, list[Layer]]:
    """The mean squared error of the predicted flat chunks.

    That is the velocity's error weighted by (1 - tau)^2, which has the same minimiser.
    """
    prediction = Pass(layers, network_input(tau * chunks + (1 - tau) * noise, tau, context))
    error = prediction.output - chunks
    return float(np.mean(error**2)), prediction.layer_gradients(error * (2 / error.size))


class Adam:
    """The Adam optimiser (Kingma and Ba, 2015). It changes the layers in place."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._arrays = [array for layer in layers for array in layer]
        self._moments = [np.zeros((2, *array.shape), array.dtype) for array in self._arrays]
        self._count = 0

    def update(self, gradients: Sequence[Layer], rate: float) -> None:
        self._count += 1
        rate *= math.sqrt(1 - SQUARE_MOMENTUM**self._count) / (1 - MOMENTUM**self._count)
        flat = (array for layer in gradients for array in layer)
        for array, (mean, square), gradient in zip(self._arrays, self._moments, flat, strict=True):
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - SQUARE_MOMENTUM) * (gradient * gradient - square)
            array -= rate * mean / (np.sqrt(square) + EPSILON)


def train(
    shown: Examples, settings: FlowSettings, progress: Callable[[int, float], None]
) -> FlowCheckpoint:
    """Fit a policy. `progress` gets the number and the loss of each update."""
    random = np.random.default_rng(settings.seed)
    seen = features(shown.observations)
    moves = shown.chunks - standstill(shown.observations, settings.action_mode)
    feature_scale, chunk_scale = Standardiser.of(seen), Standardiser.of(moves)
    # Guidance bends a chunk only where the demonstrations' variety is not lost in the unit noise.
    chunk_scale.spread[:3] /= settings.magnification
    context, chunks = feature_scale.apply(seen), chunk_scale.apply(moves).reshape(len(moves), -1)
    inputs = len(network_input(chunks[0], np.zeros(1), context[0]))
    layers = random_layers([inputs, *[settings.width] * settings.depth, chunks.shape[1]], random)
    adam = Adam(layers)
    for update in range(1, settings.updates + 1):
        rows = random.integers(len(chunks), size=settings.batch)
        noise = random.standard_normal((settings.batch, chunks.shape[1]), np.float32)
        tau = LATEST_TAU * random.random((settings.batch, 1), np.float32)
        loss, gradients = loss_and_gradients(layers, context[rows], chunks[rows], noise, tau)
        decay = (1 + math.cos(math.pi * update / settings.updates)) / 2
        adam.update(gradients, settings.learning_rate * min(update / WARM_UP_UPDATES, decay))
        progress(update, loss)
    return FlowCheckpoint(layers, feature_scale, chunk_scale, settings)
