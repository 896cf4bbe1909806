"""The physical quantities that every task reports at 30 Hz. They are samples: what happens between
two of them, such as a force's peak, is not seen.

Numba's cache does not see changes in other files, so compiled code here uses nothing from them.
"""

import math

import numpy as np
from numba import njit

GAUGES = (
    "base_distance_m",
    "base_height_m",
    "tilt_rad",
    "attitude_error_deg",
    "angular_speed_rad_s",
    "station_error_m",
    "tool_distance_m",
    "tool_alignment",
    "tool_speed_m_s",
    "finger_a_n",
    "finger_b_n",
    "finger_dot",
    "motor_rms_n",
    *(f"motor_{motor}_n" for motor in range(8)),
)
JOINTS = 4


@njit(cache=True)
def read_gauges(
    qpos: np.ndarray,
    qvel: np.ndarray,
    xmat: np.ndarray,
    xanchor: np.ndarray,
    xaxis: np.ndarray,
    tool: np.ndarray,
    handle: np.ndarray,
    touch: np.ndarray,
    targets: np.ndarray,
    motors: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` in the order of `GAUGES`. `touch` begins with each finger's force on the object."""
    w, x, y, z = qpos[3], qpos[4], qpos[5], qpos[6]
    out[0], out[1] = _length(qpos[0], qpos[1], qpos[2]), qpos[2]
    out[2] = 2 * math.atan2(math.hypot(x, y), math.hypot(z, w))
    out[3] = math.degrees(2 * math.atan2(_length(x, y, z), abs(w)))
    out[4] = _length(qvel[3], qvel[4], qvel[5])
    out[5] = _length(targets[0] - qpos[0], targets[1] - qpos[1], targets[2] - qpos[2])
    out[6] = _length(handle[0] - tool[0], handle[1] - tool[1], handle[2] - tool[2])
    out[7] = xaxis[JOINTS, 0]  # The wrist turns about the tool's axis.

    vx, vy, vz = qvel[0], qvel[1], qvel[2]
    for dof in range(3 + JOINTS):  # The base's three axes, and then the joints'.
        joint = max(0, dof - 2)
        a, b, c = xaxis[joint, 0], xaxis[joint, 1], xaxis[joint, 2]
        if dof < 3:
            a, b, c = xmat[1, dof], xmat[1, 3 + dof], xmat[1, 6 + dof]
        x, y, z = (
            tool[0] - xanchor[joint, 0],
            tool[1] - xanchor[joint, 1],
            tool[2] - xanchor[joint, 2],
        )
        rate = qvel[3 + dof]
        vx, vy, vz = (
            vx + rate * (b * z - c * y),
            vy + rate * (c * x - a * z),
            vz + rate * (a * y - b * x),
        )
    out[8] = _length(vx, vy, vz)

    out[9], out[10] = _length(touch[0], touch[1], touch[2]), _length(touch[3], touch[4], touch[5])
    dot = touch[0] * touch[3] + touch[1] * touch[4] + touch[2] * touch[5]
    out[11] = dot / (out[9] * out[10]) if out[9] * out[10] > 0 else 0.0
    squares = 0.0
    for motor in range(len(motors)):
        out[13 + motor] = motors[motor]
        squares += motors[motor] ** 2
    out[12] = math.sqrt(squares / len(motors))


@njit(cache=True)
def _length(x: float, y: float, z: float) -> float:
    return math.sqrt(x * x + y * y + z * z)
