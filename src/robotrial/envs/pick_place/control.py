"""The pick-and-place action modes. Both say where the tool's setpoint goes next."""

from abc import ABC, abstractmethod

import numpy as np

ACTION_SIZE = 4
TOOL_STEP_M = 0.02  # The most that the setpoint moves along an axis in one step.
LEAD_M = 0.04  # The most that it runs ahead of the tool, which bounds the force of a blocked arm.
WORKSPACE_LOW_M = np.array([0.12, -0.215, 0.014])
WORKSPACE_HIGH_M = np.array([0.39, 0.215, 0.14])
CENTRE_M = (WORKSPACE_HIGH_M + WORKSPACE_LOW_M) / 2
HALF_SIZE_M = (WORKSPACE_HIGH_M - WORKSPACE_LOW_M) / 2


class ActionMode(ABC):
    """Converts between a goal for the setpoint and the first three values of an action."""

    @abstractmethod
    def goal(self, arm: np.ndarray, setpoint_m: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def arm(self, goal_m: np.ndarray, setpoint_m: np.ndarray) -> np.ndarray: ...

    def action(self, goal_m: np.ndarray, setpoint_m: np.ndarray, gripper: float) -> np.ndarray:
        """A whole action, within the action space."""
        return np.array([*self.arm(goal_m, setpoint_m).clip(-1.0, 1.0), gripper], np.float32)


class ToolTarget(ActionMode):
    """-1 and 1 are the workspace's bounds."""

    def goal(self, arm: np.ndarray, setpoint_m: np.ndarray) -> np.ndarray:
        return np.asarray(CENTRE_M + HALF_SIZE_M * arm)

    def arm(self, goal_m: np.ndarray, setpoint_m: np.ndarray) -> np.ndarray:
        return np.asarray((goal_m - CENTRE_M) / HALF_SIZE_M)


class ToolDelta(ActionMode):
    """-1 and 1 are a full step from the setpoint."""

    def goal(self, arm: np.ndarray, setpoint_m: np.ndarray) -> np.ndarray:
        return np.asarray(setpoint_m + TOOL_STEP_M * arm)

    def arm(self, goal_m: np.ndarray, setpoint_m: np.ndarray) -> np.ndarray:
        return np.asarray((goal_m - setpoint_m) / TOOL_STEP_M)


ACTION_MODES: dict[str, ActionMode] = {"ee_target": ToolTarget(), "ee_delta": ToolDelta()}


def next_setpoint(setpoint_m: np.ndarray, goal_m: np.ndarray, tool_m: np.ndarray) -> np.ndarray:
    """The next setpoint: as far towards the goal as the step, the lead and the workspace allow."""
    stepped = setpoint_m + (goal_m - setpoint_m).clip(-TOOL_STEP_M, TOOL_STEP_M)
    led: np.ndarray = stepped.clip(tool_m - LEAD_M, tool_m + LEAD_M)
    return led.clip(WORKSPACE_LOW_M, WORKSPACE_HIGH_M)
