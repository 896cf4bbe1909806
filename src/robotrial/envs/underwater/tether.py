"""Random tugs on the vehicle. Demonstrations recorded under them show how to recover."""

import numpy as np

from robotrial.envs.underwater.task import Sample

TUG_STEPS = 6
MEAN_PAUSE_STEPS = 24
ARRIVED_M = 0.025


class Tether:
    """Each tug pulls for 0.2 s, with a force that is uniform along each axis. One comes about
    every second, until the tool has reached the handle or a finger has touched the object."""

    def __init__(self, strongest_n: float, random: np.random.Generator) -> None:
        self._strongest_n, self._random = strongest_n, random
        self._force_n, self._steps_left = np.zeros(3), 0
        self._arrived = False

    def pull(self, sample: Sample) -> np.ndarray:
        """The force during the next control step."""
        touching = sample["finger_a_n"] + sample["finger_b_n"] > 0
        self._arrived |= touching or sample["tool_distance_m"] < ARRIVED_M
        if self._steps_left:
            self._steps_left -= 1
        elif self._random.random() < 1 / MEAN_PAUSE_STEPS:
            self._force_n = self._strongest_n * self._random.uniform(-1, 1, 3)
            self._steps_left = TUG_STEPS
        return self._force_n if self._steps_left and not self._arrived else np.zeros(3)
