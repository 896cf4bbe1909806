"""A scripted solver of the drawer task that sees only the observation."""

from enum import Enum, auto

import mujoco
import numpy as np

from robotrial.envs.actions import OPEN, SHUT
from robotrial.envs.drawer import observation as layout
from robotrial.envs.drawer.control import JOINT_STEP_RAD, TOOL_STEP_M, tool_solver
from robotrial.errors import InputError

GAIN = 0.5  # Share of the remaining distance asked for in one step.
ALIGNED_M = 0.015  # Largest sideways offset at which the open jaws may pass around the handle.
STANDOFF_M = 0.06  # Where the tool waits in front of the handle until it is aligned.
REACHED_M = 0.005
LOST_M = 0.025  # The handle is out of the jaws beyond this distance from the tool.
GRIPPED_M = 0.011  # The half-opening on the handle, whose radius is 0.009 m, with a margin.
OVERPULL_M = 0.02  # Aim past the target opening, so as to cross it and not creep up to it.

# Feedback for the torque mode. It runs only at 20 Hz, so it is softer than the arm's own servos.
STIFFNESS_PER_S2 = 250.0
DAMPING_PER_S = 22.0


class Phase(Enum):
    REACH = auto()
    GRASP = auto()
    PULL = auto()


class DrawerExpert:
    """Reach, grasp, pull; and reach again if the handle slips out.

    It decides in `ee_delta` terms. For the other modes it converts that motion with the observed
    joint state and its own model of the arm, which is never stepped.
    """

    def __init__(self, action_mode: str, model: mujoco.MjModel) -> None:
        self._action_mode = action_mode
        self._model = model
        self._data = mujoco.MjData(model)
        self._solver = tool_solver(model)
        self.phase = Phase.REACH

    def reset(self, seed: int | None = None) -> None:
        """Start a new episode. The expert draws no random numbers, so the seed has no effect."""
        self.phase = Phase.REACH

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        if np.shape(observation) != (len(layout.SOURCES),):
            raise InputError(
                f"The drawer's expert got an observation of shape {np.shape(observation)}, not "
                f"({len(layout.SOURCES)},). Remove any wrapper that changes the observation."
            )
        seen = np.asarray(observation).tolist()
        to_handle = [h - t for h, t in zip(seen[layout.HANDLE], seen[layout.TOOL], strict=True)]
        self.phase = self._next_phase(max(map(abs, to_handle)), seen[layout.HALF_OPENING])
        move = [
            max(-1.0, min(1.0, GAIN * distance / TOOL_STEP_M))
            for distance in self._to_goal(to_handle, seen)
        ]
        arm = move if self._action_mode == "ee_delta" else self._through_joints(move, seen)
        return np.array([*arm, OPEN if self.phase is Phase.REACH else SHUT], np.float32)

    def _next_phase(self, distance_m: float, half_opening_m: float) -> Phase:
        if distance_m > LOST_M:
            return Phase.REACH
        if self.phase is Phase.REACH and distance_m < REACHED_M:
            return Phase.GRASP
        if self.phase is Phase.GRASP and half_opening_m < GRIPPED_M:
            return Phase.PULL
        return self.phase

    def _to_goal(self, to_handle: list[float], seen: list[float]) -> list[float]:
        ahead, left, up = to_handle
        if self.phase is Phase.PULL:
            ahead = seen[layout.OPENING] - seen[layout.TARGET_OPENING] - OVERPULL_M
        elif self.phase is Phase.REACH and max(abs(left), abs(up)) > ALIGNED_M:
            ahead -= STANDOFF_M
        return [ahead, left, up]

    def _through_joints(self, move: list[float], seen: list[float]) -> list[float]:
        self._data.qpos[: layout.JOINTS] = seen[layout.JOINT_POSITIONS]
        mujoco.mj_fwdPosition(self._model, self._data)
        goal = self._solver.solve(self._model, self._data, [TOOL_STEP_M * part for part in move])
        turn = np.subtract(goal, seen[layout.JOINT_POSITIONS])
        if self._action_mode == "torque":
            action = self._torque_shares(turn, np.array(seen[layout.JOINT_VELOCITIES]))
        else:
            action = turn / JOINT_STEP_RAD
        shares: list[float] = (action / max(1.0, np.abs(action).max())).tolist()
        return shares

    def _torque_shares(self, turn_rad: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        """Computed-torque control, as shares of the actuators' limits."""
        model, arm = self._model, slice(layout.JOINTS)
        acceleration, torque = np.zeros((2, model.nv))
        acceleration[arm] = STIFFNESS_PER_S2 * turn_rad - DAMPING_PER_S * velocities
        mujoco.mj_mulM(model, self._data, torque, acceleration)
        torque[arm] += model.dof_damping[arm] * velocities
        shares: np.ndarray = torque[arm] / model.actuator_forcerange[arm, 1]
        return shares
