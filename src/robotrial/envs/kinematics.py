"""Differential inverse kinematics for a serial arm."""

import mujoco
import numpy as np

DAMPING = 1e-4  # Added to the diagonal of J J'; keeps steps small near a singularity.
POSTURE_GAIN = 0.1  # Share of the way back to the rest posture, each solve, in the null space.


class ToolSolver:
    """Finds the joint motion that shifts a tool site and holds its orientation at rest.

    Damped least squares (Wampler, IEEE Trans. SMC 16(1), 1986). The arm's joints must be the
    model's first.
    """

    def __init__(self, model: mujoco.MjModel, site: int, rest_rad: np.ndarray) -> None:
        self._site = site
        self._rest = rest_rad.copy()
        self._joints = len(rest_rad)
        self._jacobian = np.zeros((6, model.nv))
        self._damping = DAMPING * np.eye(6)
        at_rest = mujoco.MjData(model)
        at_rest.qpos[: self._joints] = rest_rad
        mujoco.mj_kinematics(model, at_rest)
        self._orientation: list[float] = at_rest.site_xmat[site].tolist()

    def solve(self, model: mujoco.MjModel, data: mujoco.MjData, shift_m: list[float]) -> np.ndarray:
        """Joint motion in radians. Positions in `data` must be current (`mj_kinematics`)."""
        full = self._jacobian
        mujoco.mj_comPos(model, data)
        mujoco.mj_jacSite(model, data, full[:3], full[3:], self._site)
        jacobian = full[:, : self._joints]
        posture = self._rest - data.qpos[: self._joints]
        posture *= POSTURE_GAIN
        twist = np.array(shift_m + self._turn_to_rest(data.site_xmat[self._site].tolist()))
        twist -= jacobian.dot(posture)
        gram = jacobian.dot(jacobian.T)
        gram += self._damping
        mujoco.mju_cholFactor(gram, 0.0)  # Several times quicker than numpy.linalg at this size.
        mujoco.mju_cholSolve(twist, gram, twist)
        motion: np.ndarray = twist.dot(jacobian) + posture
        return motion

    def _turn_to_rest(self, orientation: list[float]) -> list[float]:
        """Axis times sine of the turn from R to the rest orientation G: the skew part of G R'."""
        g0, g1, g2, g3, g4, g5, g6, g7, g8 = self._orientation
        r0, r1, r2, r3, r4, r5, r6, r7, r8 = orientation
        return [
            0.5 * (g6 * r3 + g7 * r4 + g8 * r5 - g3 * r6 - g4 * r7 - g5 * r8),
            0.5 * (g0 * r6 + g1 * r7 + g2 * r8 - g6 * r0 - g7 * r1 - g8 * r2),
            0.5 * (g3 * r0 + g4 * r1 + g5 * r2 - g0 * r3 - g1 * r4 - g2 * r5),
        ]
