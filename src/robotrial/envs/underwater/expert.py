"""The scripted solver of a task. It reads privileged state, so it is a reference: evidence that
the task is feasible, and neither a baseline nor an upper bound."""

import math
from typing import Any, Protocol

import mujoco
import numpy as np

from robotrial.envs.underwater.decoder import decode
from robotrial.envs.underwater.fixture import Fixture
from robotrial.envs.underwater.interfaces import (
    FINGER_TRAVEL_M,
    PERIOD_S,
    Pose,
    orientation,
    to_ee,
    tool_pose,
)
from robotrial.envs.underwater.plant import Plant
from robotrial.envs.underwater.steering import Goal, View
from robotrial.envs.underwater.task import Task
from robotrial.envs.underwater.vectors import within

GAIN_PER_S = 2.0
SPEED_M_S, TURN_RAD_S, JAW_PER_S = 0.10, 0.35, 2.0
BASE_LAG_S = 0.4  # The station keeper's D over its P.


class Privileged(Protocol):
    """What the expert reads of its environment."""

    task: Task
    plant: Plant
    data: mujoco.MjData
    action_mode: str
    fixture: Fixture | None
    sample: dict[str, Any]


class UnderwaterExpert:
    """Moves the commanded tool pose towards the plan's goal, by the error of the real one. So it
    makes up for whatever holds the vehicle off its station.

    After each call, `commands` holds that step's action in both interfaces.
    """

    def __init__(self, env: Privileged) -> None:
        self._env = env
        self.commands: dict[str, np.ndarray] = {}
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        self._view = View()
        self._goals = self._env.task.plan(self._view)

    def __call__(self, observation: Any = None) -> np.ndarray:
        self._look()
        goal, fixture = next(self._goals), self._env.fixture
        ee = self._steer(*fixture.placed(goal)) if fixture else self._steer(goal, 0.0)
        self.commands = {"native": decode(tuple(ee.tolist()), self._env.plant.targets), "ee": ee}
        return self.commands[self._env.action_mode].copy()

    def _look(self) -> None:
        view, data = self._view, self._env.data
        _, shoulder, elbow, view.roll, finger_m = data.qpos[7:12].tolist()
        view.tool, view.handle = data.site("tool").xpos.copy(), data.site("handle").xpos.copy()
        view.pitch, view.jaw = shoulder + elbow, _jaw(finger_m)
        view.info = self._env.sample
        if fixture := self._env.fixture:
            view.tool, view.handle = fixture.planned(view.tool), fixture.planned(view.handle)
            view.roll -= fixture.roll

    def _steer(self, goal: Goal, yaw: float) -> np.ndarray:
        targets = self._env.plant.targets
        slew, shoulder, elbow, wrist, finger_m = targets[3:].tolist()
        heading_for = self._env.data.site("tool").xpos + BASE_LAG_S * self._env.data.qvel[:3]
        velocity = GAIN_PER_S * (goal.position - heading_for)
        velocity *= SPEED_M_S / max(SPEED_M_S, math.hypot(*velocity))
        x, y, z = tool_pose(targets).position + velocity * PERIOD_S
        angles = (slew, yaw), (shoulder + elbow, goal.pitch), (wrist, goal.roll)
        turned = (
            now + within(2 * GAIN_PER_S * (end - now), TURN_RAD_S) * PERIOD_S for now, end in angles
        )
        jaw = _jaw(finger_m)
        jaw += within(goal.jaw - jaw, JAW_PER_S * PERIOD_S)
        return to_ee(Pose((x, y, z), orientation(*turned)), jaw)


def _jaw(finger_m: float) -> float:
    """A finger's travel as a jaw command, from -1 (shut) to 1 (open)."""
    return 2 * finger_m / FINGER_TRAVEL_M - 1
