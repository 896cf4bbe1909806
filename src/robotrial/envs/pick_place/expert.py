"""A scripted solver of the pick-and-place task that sees only the present observation."""

import math

import numpy as np

from robotrial.envs.actions import OPEN, SHUT
from robotrial.envs.pick_place import observation as layout
from robotrial.envs.pick_place.control import ActionMode

GAIN = 0.5  # Share of the remaining distance asked for in one step.
STRIDE_M = 0.012  # The longest move in one step, besides keeping up with the cube.
SERVO_LAG_S = 0.075  # How far the tool trails a moving setpoint.
GRASP_HEIGHT_M = 0.018
HOVER_M = 0.04  # Above the grasp height: the pads clear the cube.
RETREAT_M = 0.085
RISING_M = 0.003  # The tool is on its way up when the setpoint is this far above it.
SINK_M = 0.012  # How far below the setpoint an approach aims.
CARRY_M = 0.05
FIRST_LIFT_M = 0.003
CLEAR_OF_BELT_M = 0.035  # Height of the cube's centre from which it is moved sideways.
FUNNEL_M = (0.008, 0.04)  # Sideways distances between which the tool rises from its goal.
REACHED_M = np.array([0.008, 0.008, 0.008])  # The jaws shut when the cube is this near the tool,
IN_JAWS_M = np.array([0.018, 0.024, 0.018])  # and stay shut while it is this near.
EMPTY_M, GRIPPED_M, CLEAR_M = 0.013, 0.022, 0.026  # Half-openings. The cube's is 0.015 to 0.021.
PLACED_M = 0.02  # From the target's centre.
SET_DOWN_M = 0.022  # Height of the cube's centre at which it may be let go.


class PickPlaceExpert:
    """Track the cube, grasp it, carry it, set it down.

    It keeps no state, so after a miss or a drop it simply starts again from where things are.

    Args:
        pace: Scales the tool's speed.
    """

    def __init__(self, mode: ActionMode, period_s: float, pace: float = 1.0) -> None:
        self._mode, self._period_s, self._pace = mode, period_s, pace

    def reset(self, seed: int | None = None) -> None:
        """The expert has no memory and draws no random numbers, so there is nothing to reset."""

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        seen = layout.parse_observation(observation)
        goal, velocity, gripper = _decide(seen)
        setpoint = seen[layout.SETPOINT]
        carried_along = setpoint + velocity * self._period_s
        move = GAIN * (goal + velocity * SERVO_LAG_S - carried_along)
        move *= self._pace * STRIDE_M / max(STRIDE_M, math.hypot(*move))
        return self._mode.action(carried_along + move, setpoint, gripper)


def _decide(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Where the tool should be, how fast that place moves, and the gripper's command."""
    tool, cube, half_opening = seen[layout.TOOL], seen[layout.CUBE], seen[layout.HALF_OPENING]
    to_target = seen[layout.TARGET] - cube[:2]
    still, offset = np.zeros(3), np.abs(cube - tool)
    if math.hypot(*to_target) < PLACED_M and cube[2] < SET_DOWN_M:
        height = GRASP_HEIGHT_M + HOVER_M * (half_opening > GRIPPED_M)
        return np.array([*cube[:2], height]), still, OPEN
    closing = seen[layout.GRIPPER_COMMAND] < 0 and half_opening > EMPTY_M
    closing = closing and (offset < IN_JAWS_M).all()
    if closing and half_opening < GRIPPED_M:
        return _carry(tool, cube, to_target), still, SHUT
    velocity = np.array([0.0, seen[layout.CUBE_VELOCITY][1], 0.0])  # The belt runs along y.
    if closing or (offset < REACHED_M).all():
        return np.array([*cube[:2], GRASP_HEIGHT_M]), velocity, SHUT
    return np.array([*cube[:2], _approach_height(seen, offset[0])]), velocity, OPEN


def _approach_height(seen: np.ndarray, across_m: float) -> float:
    """Sink gently onto the cube. After a miss, back right off first.

    A quicker retry would open the jaws only in the first actions of a chunk, which are the ones
    that a delayed robot never executes.
    """
    height, commanded = float(seen[layout.TOOL][2]), float(seen[layout.SETPOINT][2])
    backing_off = commanded - height > RISING_M and height < RETREAT_M
    if backing_off or seen[layout.HALF_OPENING] < CLEAR_M:
        return RETREAT_M + STRIDE_M
    # Open jaws let the cube pass along the belt, so only the distance across it calls for height.
    return max(GRASP_HEIGHT_M + HOVER_M * _funnel(across_m), commanded - SINK_M)


def _carry(tool: np.ndarray, cube: np.ndarray, to_target: np.ndarray) -> np.ndarray:
    rise = _funnel(math.hypot(*to_target))
    if rise == 1.0 and cube[2] < CLEAR_OF_BELT_M:
        # Start gently and straight up, so as not to drag the cube or shake it loose.
        return np.array([*tool[:2], tool[2] + (FIRST_LIFT_M + max(0.0, tool[2] - GRASP_HEIGHT_M))])
    height = GRASP_HEIGHT_M + CARRY_M * rise + tool[2] - cube[2]
    return np.array([*(tool[:2] + to_target), height])


def _funnel(distance_m: float) -> float:
    """0 over the goal, rising to 1 away from it."""
    near, far = FUNNEL_M
    return min(1.0, max(0.0, (distance_m - near) / (far - near)))
