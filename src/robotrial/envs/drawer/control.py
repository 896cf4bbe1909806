"""The drawer's action modes: how an action becomes the arm's actuator commands.

In the two delta modes an action moves a setpoint, so that a zero action holds the arm where it was
told to be. The setpoint is first drawn back to within one step of the arm: a blocked arm pushes
with bounded force, and lets go as soon as the action reverses.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import mujoco
import numpy as np

from robotrial.envs.drawer.observation import JOINTS
from robotrial.envs.kinematics import ToolSolver
from robotrial.envs.simulation import START_KEY

TOOL_STEP_M = 0.015
JOINT_STEP_RAD = 0.05
WORKSPACE_M = ((0.50, 0.82), (-0.25, 0.25), (0.07, 0.50))  # Bounds on the tool's x, y and z.
BRAKING_PER_S = 15.0  # Sheds three quarters of the speed in a step.


def tool_solver(model: mujoco.MjModel) -> ToolSolver:
    """Inverse kinematics that keeps the gripper level and facing the cabinet."""
    return ToolSolver(model, model.site("tool").id, model.key(START_KEY).qpos[:JOINTS])


class Controller(ABC):
    """Turns all but the gripper's part of an action into commands for the arm's actuators."""

    size: ClassVar[int] = JOINTS

    @abstractmethod
    def __init__(self, model: mujoco.MjModel) -> None: ...

    @abstractmethod
    def reset(self, data: mujoco.MjData) -> None:
        """Hold the arm where it stands."""

    @abstractmethod
    def command(self, model: mujoco.MjModel, data: mujoco.MjData, action: list[float]) -> None:
        """Set the arm's part of `data.ctrl`."""

    def hold(self, model: mujoco.MjModel, data: mujoco.MjData) -> list[float]:
        """The arm's part of an action that keeps it still."""
        return [0.0] * self.size


class ToolDelta(Controller):
    """Moves the tool along the base's x, y and z."""

    size = 3

    def __init__(self, model: mujoco.MjModel) -> None:
        self._tool = model.site("tool").id
        self._solver = tool_solver(model)
        self._setpoint: list[float] = []

    def reset(self, data: mujoco.MjData) -> None:
        self._setpoint = data.site_xpos[self._tool].tolist()
        data.ctrl[:JOINTS] = data.qpos[:JOINTS]

    def command(self, model: mujoco.MjModel, data: mujoco.MjData, action: list[float]) -> None:
        setpoint, shift = self._setpoint, []
        for axis, position in enumerate(data.site_xpos[self._tool].tolist()):
            low, high = WORKSPACE_M[axis]
            goal = _clip(setpoint[axis], position - TOOL_STEP_M, position + TOOL_STEP_M)
            setpoint[axis] = goal = _clip(goal + TOOL_STEP_M * action[axis], low, high)
            shift.append(goal - position)
        data.ctrl[:JOINTS] = self._solver.solve(model, data, shift)


class JointDelta(Controller):
    """Turns each joint."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._low, self._high = model.jnt_range[:JOINTS].T.copy()

    def reset(self, data: mujoco.MjData) -> None:
        data.ctrl[:JOINTS] = data.qpos[:JOINTS]

    def command(self, model: mujoco.MjModel, data: mujoco.MjData, action: list[float]) -> None:
        angles = data.qpos[:JOINTS]
        goal = data.ctrl[:JOINTS].clip(angles - JOINT_STEP_RAD, angles + JOINT_STEP_RAD)
        goal += JOINT_STEP_RAD * np.array(action)
        data.ctrl[:JOINTS] = goal.clip(self._low, self._high)


class Torque(Controller):
    """Applies a share of each actuator's limit. The model itself compensates gravity."""

    def __init__(self, model: mujoco.MjModel) -> None:
        # A position servo without its feedback terms is a motor.
        model.actuator_biasprm[:JOINTS] = 0.0
        model.actuator_gainprm[:JOINTS, 0] = model.actuator_forcerange[:JOINTS, 1]

    def reset(self, data: mujoco.MjData) -> None:
        data.ctrl[:JOINTS] = 0.0

    def command(self, model: mujoco.MjModel, data: mujoco.MjData, action: list[float]) -> None:
        data.ctrl[:JOINTS] = action

    def hold(self, model: mujoco.MjModel, data: mujoco.MjData) -> list[float]:
        """Brake, since without torque a moving arm coasts."""
        momentum = np.zeros(model.nv)
        mujoco.mj_mulM(model, data, momentum, data.qvel)
        shares = -BRAKING_PER_S * momentum[:JOINTS] / model.actuator_forcerange[:JOINTS, 1]
        braking: list[float] = (shares / max(1.0, np.abs(shares).max())).tolist()
        return braking


CONTROLLERS: dict[str, type[Controller]] = {
    "ee_delta": ToolDelta,
    "joint_delta": JointDelta,
    "torque": Torque,
}


def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value
