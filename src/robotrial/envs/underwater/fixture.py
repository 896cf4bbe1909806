"""A fixture that a reset has moved and turned, and the way between its frame and the world's."""

import math

import numpy as np

from robotrial.envs.underwater.steering import Goal, swung

X, Z = (1, 0, 0), (0, 0, 1)


class Fixture:
    """An expert plans as if the fixture stood where its scene has it, which is at `home_m`."""

    def __init__(self, home_m: np.ndarray, offset_m: np.ndarray, turn_rad: np.ndarray) -> None:
        self._home_m, self._offset_m = home_m.copy(), offset_m
        self.roll, self.yaw = turn_rad.tolist()
        turned = (
            swung(swung(axis, 0 * axis, X, self.roll), 0 * axis, Z, self.yaw) for axis in np.eye(3)
        )
        self._axes = np.array(list(turned))

    def planned(self, point: np.ndarray) -> np.ndarray:
        """A point of the world, as the plan sees it."""
        return np.asarray(
            self._home_m + (self._axes * (point - self._home_m - self._offset_m)).sum(1)
        )

    def placed(self, goal: Goal) -> tuple[Goal, float]:
        """A goal of the plan in the world, and the heading of its tool."""
        position = (
            self._home_m + self._offset_m + (self._axes.T * (goal.position - self._home_m)).sum(1)
        )
        if not goal.squared:
            return goal._replace(position=position), 0.0
        # Roll about x, then pitch, then roll about the tool: as yaw, pitch and roll.
        sin, cos = math.sin(self.roll), math.cos(self.roll)
        ahead, down = math.cos(goal.pitch), math.sin(goal.pitch)
        pitch, roll = math.asin(cos * down), goal.roll + math.atan2(sin, cos * ahead)
        return Goal(position, goal.jaw, pitch, roll), self.yaw + math.atan2(sin * down, ahead)
