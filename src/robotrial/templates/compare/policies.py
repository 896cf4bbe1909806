"""A policy sees the observation and nothing else. It is a function, or a class."""

import numpy as np


def proportional(observation: np.ndarray) -> np.ndarray:
    return np.asarray(4.0 * observation).clip(-1.0, 1.0)


class Integrating:
    """Built once in each worker, with `policy_args` and, if the protocol has one, `checkpoint`."""

    def __init__(self, gain: float) -> None:
        self.gain = gain

    def reset(self, seed: int) -> None:
        """Runs before every episode. Clear all state here, and seed any generator."""
        self.push = np.zeros(2)

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        self.push += self.gain * proportional(observation)
        return np.asarray(4.0 * observation + self.push).clip(-1.0, 1.0)
