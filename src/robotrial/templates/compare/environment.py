"""A stand-in for your own environment: hold a point on a goal, against an unseen current."""

from typing import Any

import gymnasium
import numpy as np

SPEED = 0.1  # m a step, at full action
TOLERANCE = 0.1  # m


class Reach(gymnasium.Env[np.ndarray, np.ndarray]):
    def __init__(self, current: float = 0.5) -> None:
        self.strongest_current = current
        self.observation_space = gymnasium.spaces.Box(-20.0, 20.0, (2,), np.float64)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (2,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)  # Draw from self.np_random only, so that the seed sets the scene.
        angle = self.np_random.uniform(0, 2 * np.pi)
        self.to_goal = np.array([np.cos(angle), np.sin(angle)])
        self.current = self.np_random.uniform(-1, 1, 2) * self.strongest_current
        # Numbers in the reset's info become part of the start that paired trials must share.
        return self.to_goal.copy(), {"current": self.current.copy()}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        gust = self.np_random.normal(0, 0.25, 2)
        self.to_goal = self.to_goal - SPEED * (np.clip(action, -1, 1) + self.current + gust)
        distance = float(np.linalg.norm(self.to_goal))
        info = {"distance": distance, "is_success": distance < TOLERANCE}
        return self.to_goal.copy(), -distance, False, False, info
