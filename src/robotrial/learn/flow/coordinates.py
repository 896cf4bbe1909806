"""The flow network's inputs and outputs: features of an observation, and chunks as offsets."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from robotrial.envs.pick_place import observation as layout
from robotrial.envs.pick_place.control import ACTION_MODES

HORIZON = 16
CLOSE_UP_M = 0.02  # Offsets are also given on this scale, on which a grasp is decided.
SMALLEST_SPREAD = 1e-3


def features(observations: np.ndarray) -> np.ndarray:
    """The network's features, (..., features), of observations of shape (..., 28).

    Joint angles are left out: the tool's position fixes them.
    """
    tool, cube = observations[..., layout.TOOL], observations[..., layout.CUBE]
    offsets = np.concatenate([cube - tool, observations[..., layout.TARGET] - cube[..., :2]], -1)
    parts = [
        tool,
        offsets,
        np.tanh(offsets / CLOSE_UP_M),
        observations[..., layout.SETPOINT] - tool,
        observations[..., layout.CUBE_VELOCITY],
        observations[..., [layout.HALF_OPENING, layout.GRIPPER_COMMAND]],
    ]
    return np.concatenate(parts, -1)


def standstill(observations: np.ndarray, action_mode: str) -> np.ndarray:
    """The action that would not move the arm, (..., 1, 4). Chunks are written relative to it."""
    setpoint = observations[..., None, layout.SETPOINT]
    arm = ACTION_MODES[action_mode].arm(setpoint, setpoint)
    return np.concatenate([arm, np.zeros_like(arm[..., :1])], -1)


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Standardises the last axis."""

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        rows = values.reshape(-1, values.shape[-1]).astype(np.float64)
        return cls(rows.mean(axis=0), np.maximum(rows.std(axis=0), SMALLEST_SPREAD))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.asarray((values - self.mean) / self.spread, np.float32)

    def undo(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values * self.spread + self.mean)


def network_input(x: np.ndarray, tau: np.ndarray, context: np.ndarray) -> np.ndarray:
    """Joins a flat noisy chunk, which comes first, with its flow time (..., 1) and features."""
    # A chunk at time tau holds the data scaled by tau, so at 0 it says nothing and is muted.
    return np.concatenate([tau * x, 4 * tau - 2, np.cos(2 * np.pi * tau), context], -1)
