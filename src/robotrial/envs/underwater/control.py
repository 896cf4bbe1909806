"""The 240 Hz loops: a PID that keeps the base level on its station, and the servos' rate limits.

Numba's cache does not see changes in other files, so compiled code here uses nothing from them.
"""

import math

import numpy as np
from numba import njit

# For x, y and z in N and m, then roll, pitch and yaw in N m and rad.
P = (300.0, 300.0, 350.0, 25.0, 28.0, 30.0)
D = (120.0, 120.0, 130.0, 7.0, 8.0, 10.0)
I = (40.0, 40.0, 45.0, 2.0, 2.0, 2.0)  # noqa: E741
INTEGRAL_CLAMP = (0.25, 0.25, 0.25, 0.5, 0.5, 0.5)
OUTPUT_LIMIT = (55.0, 55.0, 55.0, 10.0, 10.0, 10.0)
SERVO_RATE = (0.5, 0.5, 0.5, 0.5, 0.05)  # rad/s for the joints, m/s for each finger


@njit(cache=True)
def keep_station(
    targets: np.ndarray,
    integral_gain: float,
    integral: np.ndarray,
    timestep_s: float,
    qpos: np.ndarray,
    qvel: np.ndarray,
    wrench: np.ndarray,
    ctrl: np.ndarray,
) -> None:
    """Set `wrench`, along the base's axes, and move `ctrl` towards the targets.

    The derivative acts on the measured velocity, so a step in the station gives no kick.
    """
    w, x, y, z = qpos[3], qpos[4], qpos[5], qpos[6]
    sine = math.sqrt(x * x + y * y + z * z)
    per_unit = math.copysign(2 * math.atan2(sine, abs(w)) / sine, w) if sine > 0 else 0.0
    for k in range(6):
        error = targets[k] - qpos[k] if k < 3 else -per_unit * qpos[k + 1]
        clamp = INTEGRAL_CLAMP[k]
        integral[k] = min(clamp, max(-clamp, integral[k] + error * timestep_s))
        wrench[k] = P[k] * error - D[k] * qvel[k] + integral_gain * I[k] * integral[k]

    # Turn the force from the world's frame into the base's, by the inverse quaternion.
    a, b, c = wrench[0], wrench[1], wrench[2]
    ta, tb, tc = 2 * (z * b - y * c), 2 * (x * c - z * a), 2 * (y * a - x * b)
    wrench[0] = a + w * ta + z * tb - y * tc
    wrench[1] = b + w * tb + x * tc - z * ta
    wrench[2] = c + w * tc + y * ta - x * tb
    for k in range(6):
        wrench[k] = min(OUTPUT_LIMIT[k], max(-OUTPUT_LIMIT[k], wrench[k]))

    for servo in range(len(SERVO_RATE)):
        most = SERVO_RATE[servo] * timestep_s
        ctrl[servo] += min(most, max(-most, targets[3 + servo] - ctrl[servo]))
