"""Differential inverse kinematics for a serial arm."""

from operator import add, sub

import mujoco
import numpy as np

DAMPING = 0.01  # Weight of a radian of posture against a metre of tool error.
POSTURE_GAIN = 0.1  # Share of the way back to the rest posture, each solve, in the null space.
TWIST = 6


class ToolSolver:
    """Finds the joint angles that shift a tool site and hold its orientation at rest.

    Damped least squares (Wampler, IEEE Trans. SMC 16(1), 1986): the motion dq minimises
    |J dq - twist|^2 + DAMPING^2 |dq - posture|^2. The arm's joints must be the model's first.

    It runs on every step, with caches that the physics has just flushed. There MuJoCo's small
    matrix routines and plain floats are much quicker than NumPy's arithmetic.
    """

    def __init__(self, model: mujoco.MjModel, site: int, rest_rad: np.ndarray) -> None:
        self._site = site
        self._rest: list[float] = rest_rad.tolist()
        self._stack = np.vstack([np.zeros((TWIST, model.nv)), DAMPING * np.eye(model.nv)])
        self._wanted = np.zeros(TWIST + model.nv)
        self._normal = np.zeros((model.nv, model.nv))
        self._motion = np.zeros(model.nv)
        at_rest = mujoco.MjData(model)
        at_rest.qpos[: len(rest_rad)] = rest_rad
        mujoco.mj_kinematics(model, at_rest)
        self._orientation: list[float] = at_rest.site_xmat[site].tolist()

    def solve(
        self, model: mujoco.MjModel, data: mujoco.MjData, shift_m: list[float]
    ) -> list[float]:
        """The arm's new angles. Positions in `data` must be current (`mj_kinematics`)."""
        stack, normal, motion = self._stack, self._normal, self._motion
        angles = data.qpos.tolist()[: len(self._rest)]
        wanted = shift_m + self._turn_to_rest(data.site_xmat[self._site].tolist())
        wanted += [DAMPING * POSTURE_GAIN * offset for offset in map(sub, self._rest, angles)]
        self._wanted[: len(wanted)] = wanted
        mujoco.mj_comPos(model, data)
        mujoco.mj_jacSite(model, data, stack[:3], stack[3:TWIST], self._site)
        mujoco.mju_mulMatTMat(normal, stack, stack)
        mujoco.mju_mulMatTVec(motion, stack, self._wanted)
        mujoco.mju_cholFactor(normal, 0.0)
        mujoco.mju_cholSolve(motion, normal, motion)
        return list(map(add, angles, motion.tolist()))

    def _turn_to_rest(self, orientation: list[float]) -> list[float]:
        """Axis times sine of the turn from R to the rest orientation G: the skew part of G R'."""
        g0, g1, g2, g3, g4, g5, g6, g7, g8 = self._orientation
        r0, r1, r2, r3, r4, r5, r6, r7, r8 = orientation
        return [
            0.5 * (g6 * r3 + g7 * r4 + g8 * r5 - g3 * r6 - g4 * r7 - g5 * r8),
            0.5 * (g0 * r6 + g1 * r7 + g2 * r8 - g6 * r0 - g7 * r1 - g8 * r2),
            0.5 * (g3 * r0 + g4 * r1 + g5 * r2 - g0 * r3 - g1 * r4 - g2 * r5),
        ]
