"""The physical quantities that every task reports at 30 Hz. They are samples: what happens between
two of them, such as a force's peak, is not seen.
"""

import math

import numpy as np

from robotrial.envs.underwater.compiling import compiled_in_place
from robotrial.envs.underwater.thrusters import BASE, FORCES, MOTORS
from robotrial.envs.underwater.vectors import (
    applied,
    cross,
    dot,
    length,
    minus,
    nine,
    plus,
    scaled,
    three,
)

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
    *(f"motor_{motor}_n" for motor in range(MOTORS)),
)
JOINTS = 4
TOOL, HANDLE = 0, 1  # The sites, of which rov.xml and a task's scene have one each.
STATE = np.array([0, 1, 2, 7, 8, 9, 10, 11])  # Of qpos: the base, the four joints and a finger.


@compiled_in_place
def read_gauges(
    qpos: np.ndarray,
    qvel: np.ndarray,
    xmat: np.ndarray,
    xanchor: np.ndarray,
    xaxis: np.ndarray,
    sites: np.ndarray,
    touch: np.ndarray,
    targets: np.ndarray,
    motors: np.ndarray,
    out: np.ndarray,
    state: np.ndarray,
) -> None:
    """Fill `out` as `GAUGES` lists, and `state` with what the robot knows of itself.

    `touch` begins with each finger's force on the object.
    """
    base, tool = (qpos[0], qpos[1], qpos[2]), three(sites, TOOL, 0)
    w, x, y, z = qpos[3], qpos[4], qpos[5], qpos[6]
    spin = applied(nine(xmat, BASE, 0), (qvel[3], qvel[4], qvel[5]))
    velocity = plus((qvel[0], qvel[1], qvel[2]), cross(spin, minus(tool, base)))
    for joint in range(1, JOINTS + 1):
        spin_there = scaled(three(xaxis, joint, 0), qvel[5 + joint])
        velocity = plus(velocity, cross(spin_there, minus(tool, three(xanchor, joint, 0))))
    a, b = (touch[0], touch[1], touch[2]), (touch[3], touch[4], touch[5])

    out[0], out[1] = length(base), base[2]
    out[2] = 2 * math.atan2(math.hypot(x, y), math.hypot(z, w))
    out[3] = math.degrees(2 * math.atan2(length((x, y, z)), abs(w)))
    out[4] = length(spin)
    out[5] = length(minus((targets[0], targets[1], targets[2]), base))
    out[6] = length(minus(three(sites, HANDLE, 0), tool))
    out[7] = xaxis[JOINTS, 0]  # The wrist turns about the tool's axis.
    out[8] = length(velocity)
    out[9], out[10] = length(a), length(b)
    out[11] = dot(a, b) / (out[9] * out[10]) if out[9] * out[10] > 0 else 0.0
    squares = 0.0
    for motor in range(MOTORS):
        out[13 + motor] = motors[FORCES, motor]
        squares += motors[FORCES, motor] ** 2
    out[12] = math.sqrt(squares / MOTORS)
    for k in range(len(STATE)):
        state[k] = qpos[STATE[k]]
