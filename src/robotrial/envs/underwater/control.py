"""The 240 Hz loops: a PID that keeps the base level on its station, and the servos' rate limits."""

import numpy as np

from robotrial.envs.underwater.compiling import shared
from robotrial.envs.underwater.thrusters import BASE
from robotrial.envs.underwater.vectors import mixed, nine, rotation_vector, within

# For x, y and z in N and m, then roll, pitch and yaw in N m and rad.
P = np.array([300.0, 300.0, 350.0, 25.0, 28.0, 30.0])
D = np.array([120.0, 120.0, 130.0, 7.0, 8.0, 10.0])
I = np.array([40.0, 40.0, 45.0, 2.0, 2.0, 2.0])  # noqa: E741
INTEGRAL_CLAMP = np.array([0.25, 0.25, 0.25, 0.5, 0.5, 0.5])
OUTPUT_LIMIT = np.array([55.0, 55.0, 55.0, 10.0, 10.0, 10.0])
SERVO_RATE = np.array([0.5, 0.5, 0.5, 0.5, 0.05])  # rad/s for the joints, m/s for each finger


@shared
def keep_station(
    targets: np.ndarray,
    integral_gain: float,
    integral: np.ndarray,
    timestep_s: float,
    qpos: np.ndarray,
    qvel: np.ndarray,
    xmat: np.ndarray,
    wrench: np.ndarray,
) -> None:
    """Set `wrench`, along the base's axes.

    The derivative acts on the measured velocity, so a step in the station gives no kick.
    """
    wrench[3], wrench[4], wrench[5] = rotation_vector((-qpos[4], -qpos[5], -qpos[6]), qpos[3])
    for k in range(6):
        error = targets[k] - qpos[k] if k < 3 else wrench[k]
        integral[k] = within(integral[k] + error * timestep_s, INTEGRAL_CLAMP[k])
        wrench[k] = P[k] * error - D[k] * qvel[k] + integral_gain * I[k] * integral[k]
    wrench[0], wrench[1], wrench[2] = mixed((wrench[0], wrench[1], wrench[2]), nine(xmat, BASE, 0))
    for k in range(6):
        wrench[k] = within(wrench[k], OUTPUT_LIMIT[k])


@shared
def slew_servos(targets: np.ndarray, timestep_s: float, ctrl: np.ndarray) -> None:
    for servo in range(len(ctrl)):
        ctrl[servo] += within(targets[3 + servo] - ctrl[servo], SERVO_RATE[servo] * timestep_s)
