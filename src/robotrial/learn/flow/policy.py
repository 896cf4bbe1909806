"""Sampling chunks from a checkpoint, with or without a scheduler's guidance."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from robotrial.envs.pick_place.control import ACTION_SIZE
from robotrial.envs.pick_place.observation import parse_observation
from robotrial.latency import sample
from robotrial.learn.checkpoint import INTERFACE_EVENT
from robotrial.learn.flow.checkpoint import FlowCheckpoint, read_checkpoint
from robotrial.learn.flow.coordinates import HORIZON, features, network_input, standstill
from robotrial.learn.flow.network import Pass

EULER_STEPS = 5
SHORTEST_TIME_LEFT = 0.01  # Keeps the velocity finite at tau = 1.


class ChunkFlow:
    """One inference: the flow from fresh noise to a chunk, given one observation."""

    steps = EULER_STEPS

    def __init__(
        self, checkpoint: FlowCheckpoint, observation: np.ndarray, noise: np.ndarray
    ) -> None:
        self.noise = noise
        self._layers, self._scale = checkpoint.layers, checkpoint.chunk_scale
        self._context = checkpoint.feature_scale.apply(features(observation))
        self._origin = standstill(observation, checkpoint.settings.action_mode)

    def velocity(
        self, x: np.ndarray, tau: float
    ) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The velocity at `x` and flow time `tau`, and its pullback, as `latency.Flow` asks.

        The network predicts the finished chunk, and the velocity heads there in the time that is
        left.
        """
        rows = x.shape[:-2]  # Those of a batch, or none.
        taus = np.full((*rows, 1), tau, x.dtype)
        inputs = network_input(x.reshape(*rows, -1), taus, self._context)
        prediction = Pass(self._layers, inputs)
        time_left = max(1 - tau, SHORTEST_TIME_LEFT)

        def pullback(cotangent: np.ndarray) -> np.ndarray:
            through = tau * prediction.input_gradient(cotangent.ravel())[: x.size]
            return np.asarray((through.reshape(x.shape) - cotangent) / time_left)

        return (prediction.output.reshape(x.shape) - x) / time_left, pullback

    def encode(self, actions: np.ndarray) -> np.ndarray:
        return self._scale.apply(actions - self._origin)

    def decode(self, x: np.ndarray) -> np.ndarray:
        """The actions, clipped as by the environment, so a scheduler plans with what runs."""
        return np.asarray(self._scale.undo(x) + self._origin, np.float32).clip(-1.0, 1.0)


class FlowPolicy:
    """Maps an observation to a (16, 4) chunk, whose row i is the action for i steps later.

    Attributes:
        action_mode: The one that the environment must be made with.
    """

    def __init__(self, checkpoint: str | Path) -> None:
        self._checkpoint = read_checkpoint(checkpoint)
        self.action_mode = self._checkpoint.settings.action_mode
        self.reset(0)
        sys.audit(INTERFACE_EVENT, self.action_mode)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        sys.audit(INTERFACE_EVENT, self.action_mode)

    def reset(self, seed: int | list[int] | None = None) -> None:
        """With a list of seeds, it takes as many stacked observations and stacks its chunks."""
        self._is_batched = isinstance(seed, list)
        seeds = seed if isinstance(seed, list) else [seed]
        self._generators = [np.random.default_rng(own) for own in seeds]

    def flow(self, observation: np.ndarray) -> ChunkFlow:
        shape = HORIZON, ACTION_SIZE
        noises = [random.standard_normal(shape, np.float32) for random in self._generators]
        if not self._is_batched:
            return ChunkFlow(self._checkpoint, parse_observation(observation), noises[0])
        rows = np.stack([parse_observation(row) for row in observation])
        return ChunkFlow(self._checkpoint, rows, np.stack(noises))

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        return sample(self.flow(observation))
