"""The study's policy. To test your own, put it here and name it in protocol.toml."""

import numpy as np

from robotrial.envs.pick_place import observation as layout
from robotrial.envs.pick_place.control import ACTION_MODES, next_setpoint
from robotrial.learn.flow import FlowPolicy

PERIOD_S = 0.05
SERVO_GAIN = 0.67  # The share of the way to its setpoint that the tool covers in a step.
JAW_STEP_M = 0.0075
SHUT_M, EMPTY_M, HALF_CUBE_M, GRIPPED_M, OPEN_M = 0.010, 0.013, 0.015, 0.022, 0.032  # Half-openings
IN_JAWS_M = np.array([0.018, 0.024, 0.018])  # From the tool to a cube that the jaws would catch.


class FlowBaseline(FlowPolicy):
    """A flow-matching policy that returns chunks of 16 actions, and that a scheduler can guide."""

    def forecast(self, observation: np.ndarray, actions: np.ndarray, steps: int) -> np.ndarray:
        """The observation to expect in `steps` steps, if the robot takes `actions` and then holds.

        It uses no simulator. The tool lags behind its setpoint, and the cube moves with the tool
        if it is gripped, and otherwise keeps the speed along the belt that it was seen to have.
        The joints' values stay as they are, since the network does not read them.
        """
        seen, mode = np.array(observation, float), ACTION_MODES[self.action_mode]
        tool, setpoint, cube = seen[layout.TOOL], seen[layout.SETPOINT], seen[layout.CUBE]
        drift = np.zeros(3)
        if not _is_gripped(seen):
            drift[1] = seen[layout.CUBE_VELOCITY][1] * PERIOD_S
        for step in range(steps):
            if step < len(actions):
                setpoint[:] = next_setpoint(setpoint, mode.goal(actions[step, :3], setpoint), tool)
                seen[layout.GRIPPER_COMMAND] = -1 if actions[step, 3] < 0 else 1
            move = SERVO_GAIN * (setpoint - tool)
            shift = move if _is_gripped(seen) else drift
            tool += move
            cube += shift
            seen[layout.CUBE_VELOCITY] = shift / PERIOD_S
            _move_jaws(seen)
        return seen.astype(np.float32)


def _is_between_jaws(seen: np.ndarray) -> bool:
    is_near = (abs(seen[layout.CUBE] - seen[layout.TOOL]) < IN_JAWS_M).all()
    return bool(is_near and seen[layout.HALF_OPENING] > EMPTY_M)


def _is_gripped(seen: np.ndarray) -> bool:
    is_closed = seen[layout.GRIPPER_COMMAND] < 0 and seen[layout.HALF_OPENING] < GRIPPED_M
    return bool(is_closed and _is_between_jaws(seen))


def _move_jaws(seen: np.ndarray) -> None:
    """One step of closing, which the cube can stop, or of opening, which lets it fall."""
    half_opening = seen[layout.HALF_OPENING]
    if seen[layout.GRIPPER_COMMAND] < 0:
        least = HALF_CUBE_M if _is_between_jaws(seen) else SHUT_M
        seen[layout.HALF_OPENING] = max(half_opening - JAW_STEP_M, least)
    else:
        seen[layout.HALF_OPENING] = min(half_opening + JAW_STEP_M, OPEN_M)
        seen[layout.CUBE][2] = HALF_CUBE_M
