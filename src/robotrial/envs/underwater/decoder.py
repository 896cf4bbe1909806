"""From an `ee` action to a `native` one, by weighted damped least squares over base and arm.

It steps from the last targets, not from the measured pose. So it makes up for no station error,
and both interfaces leave that to the policy.
"""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit

from robotrial.envs.underwater import interfaces as arm

DAMPING = 0.04
WEIGHTS = np.array([0.35] * 3 + [1.0] * 4)  # A larger weight takes more of the motion.
SPEEDS = np.array([0.10] * 3 + [0.35] * 4)  # m/s for the base, rad/s for the joints
SHORTEST_QUATERNION = 1e-6  # A shorter one names no orientation, and leaves it as it is.

# Numba's cache does not see changes in other files, so what comes from them is an argument.
_BOUNDS = np.array([arm.LOW, arm.HIGH, arm.CENTRE, arm.HALF_RANGE])


def decode(action: Sequence[float], targets: np.ndarray) -> np.ndarray:
    now = targets.tolist()
    pose, native = arm.tool_pose(now), np.empty(arm.SIZE, np.float32)
    lengths = arm.UPPER_ARM_M, arm.FOREARM_TO_TOOL_M
    _decode(tuple(action), targets, *pose, *lengths, _BOUNDS, arm.PERIOD_S, native)
    return native


@njit(cache=True)
def _decode(
    action: tuple[float, ...],
    targets: np.ndarray,
    position: tuple[float, float, float],
    quaternion: arm.Quaternion,
    upper_m: float,
    lower_m: float,
    bounds: np.ndarray,
    period_s: float,
    native: np.ndarray,
) -> None:
    low, high, centre, half = bounds[0], bounds[1], bounds[2], bounds[3]
    error = np.empty(6)
    for k in range(3):
        error[k] = centre[k] + half[k] * action[k] - position[k]
    error[3], error[4], error[5] = _turn(quaternion, (action[3], action[4], action[5], action[6]))
    jacobian = _jacobian(targets, upper_m, lower_m)
    step = _least_squares(jacobian, error)
    for k in range(3, 7):
        # A joint on its stop drops out, and the others take over its share.
        room = high[k] - targets[k] if step[k] > 0 else targets[k] - low[k]
        if room < 1e-6:
            jacobian[:, k] = 0.0
            step = _least_squares(jacobian, error)
    excess = 1.0
    for k in range(7):
        excess = max(excess, abs(step[k]) / (SPEEDS[k] * period_s))
    for k in range(7):
        native[k] = min(1.0, max(-1.0, (targets[k] + step[k] / excess - centre[k]) / half[k]))
    native[7] = action[7]


@njit(cache=True)
def _turn(start: arm.Quaternion, end: arm.Quaternion) -> tuple[float, float, float]:
    """The rotation vector of the shortest turn, in the world's frame. `end` has any length."""
    (x, y, z, w), (a, b, c, d) = start, end
    real = d * w + a * x + b * y + c * z
    i, j, k = (
        a * w - d * x - b * z + c * y,
        b * w - d * y - c * x + a * z,
        c * w - d * z - a * y + b * x,
    )
    sine = math.sqrt(i * i + j * j + k * k)
    if sine == 0 or math.hypot(sine, real) < SHORTEST_QUATERNION:
        return 0.0, 0.0, 0.0
    per_unit = math.copysign(2 * math.atan2(sine, abs(real)) / sine, real)
    return i * per_unit, j * per_unit, k * per_unit


@njit(cache=True)
def _jacobian(targets: np.ndarray, upper_m: float, lower_m: float) -> np.ndarray:
    """(6, 7): the tool's velocity and turning rate, from those of the base and the joints."""
    cos, sin, pitch = math.cos(targets[3]), math.sin(targets[3]), targets[4] + targets[5]
    out, down = lower_m * math.cos(pitch), lower_m * math.sin(pitch)
    j = np.zeros((6, 7))
    j[0, 0] = j[1, 1] = j[2, 2] = j[5, 3] = 1.0
    j[3, 6], j[4, 6], j[5, 6] = cos * math.cos(pitch), sin * math.cos(pitch), -math.sin(pitch)
    j[0, 5], j[1, 5], j[2, 5], j[3, 5], j[4, 5] = -down * cos, -down * sin, -out, -sin, cos
    out, down = out + upper_m * math.cos(targets[4]), down + upper_m * math.sin(targets[4])
    j[0, 4], j[1, 4], j[2, 4], j[3, 4], j[4, 4] = -down * cos, -down * sin, -out, -sin, cos
    j[0, 3], j[1, 3] = -out * sin, out * cos
    return j


@njit(cache=True)
def _least_squares(j: np.ndarray, error: np.ndarray) -> np.ndarray:
    """W J' (J W J' + damping^2)^-1 error. Eliminated here, as LAPACK's bits vary by machine."""
    system = np.zeros((6, 7))
    for a in range(6):
        system[a, a], system[a, 6] = DAMPING**2, error[a]
        for b in range(6):
            for k in range(7):
                system[a, b] += j[a, k] * WEIGHTS[k] * j[b, k]
    for a in range(6):  # Positive definite, so no pivot is zero.
        for b in range(6):
            share = 0.0 if a == b else system[b, a] / system[a, a]
            for k in range(7):
                system[b, k] -= share * system[a, k]
    step = np.zeros(7)
    for k in range(7):
        for a in range(6):
            step[k] += WEIGHTS[k] * j[a, k] * system[a, 6] / system[a, a]
    return step
