"""From an `ee` action to a `native` one, by weighted damped least squares over base and arm.

It steps from the last targets, not from the measured pose. So it makes up for no station error,
and both interfaces leave that to the policy.
"""

import math

import numpy as np

from robotrial.envs.underwater.compiling import compiled, shared
from robotrial.envs.underwater.interfaces import (
    CENTRE,
    FOREARM_TO_TOOL_M,
    HALF_RANGE,
    HIGH,
    LOW,
    PERIOD_S,
    SIZE,
    UPPER_ARM_M,
    tool_pose,
)
from robotrial.envs.underwater.vectors import (
    Quaternion,
    Vector,
    cross,
    dot,
    length,
    minus,
    plus,
    rotation_vector,
    scaled,
    within,
)

DAMPING = 0.04
WEIGHTS = np.array([0.35] * 3 + [1.0] * 4)  # A larger weight takes more of the motion.
SPEEDS = np.array([0.10] * 3 + [0.35] * 4)  # m/s for the base, rad/s for the joints
SHORTEST_QUATERNION = 1e-6  # A shorter one names no orientation, and leaves it as it is.


@compiled
def command(action: tuple[float, ...], is_ee: bool, targets: np.ndarray) -> None:
    """Move the plant's targets as an action of either interface asks."""
    if is_ee:
        native = decode(action, targets)
    for k in range(SIZE):
        targets[k] = CENTRE[k] + HALF_RANGE[k] * (native[k] if is_ee else action[k])


@compiled
def decode(action: tuple[float, ...], targets: np.ndarray) -> np.ndarray:
    pose, error, native = tool_pose(targets), np.empty(6), np.empty(SIZE, np.float32)
    for k in range(3):
        error[k] = CENTRE[k] + HALF_RANGE[k] * action[k] - pose.position[k]
    error[3], error[4], error[5] = _turn(
        pose.quaternion, (action[3], action[4], action[5], action[6])
    )
    jacobian = _jacobian(targets)
    step = _least_squares(jacobian, error)
    for k in range(3, 7):
        # A joint on its stop drops out, and the others take over its share.
        room = HIGH[k] - targets[k] if step[k] > 0 else targets[k] - LOW[k]
        if room < 1e-6:
            jacobian[:, k] = 0.0
            step = _least_squares(jacobian, error)
    excess = 1.0
    for k in range(7):
        excess = max(excess, abs(step[k]) / (SPEEDS[k] * PERIOD_S))
    for k in range(7):
        native[k] = within((targets[k] + step[k] / excess - CENTRE[k]) / HALF_RANGE[k], 1.0)
    native[7] = action[7]
    return native


@shared
def _turn(start: Quaternion, end: Quaternion) -> Vector:
    """The rotation vector of the shortest turn, in the world's frame. `end` has any length."""
    a, b = (start[0], start[1], start[2]), (end[0], end[1], end[2])
    if math.hypot(length(b), end[3]) < SHORTEST_QUATERNION:
        return 0.0, 0.0, 0.0
    imaginary = plus(minus(scaled(b, start[3]), scaled(a, end[3])), cross(a, b))
    return rotation_vector(imaginary, start[3] * end[3] + dot(a, b))


@shared
def _jacobian(targets: np.ndarray) -> np.ndarray:
    """(6, 7): the tool's velocity and turning rate, from those of the base and the joints."""
    cos, sin, pitch = math.cos(targets[3]), math.sin(targets[3]), targets[4] + targets[5]
    out, down = FOREARM_TO_TOOL_M * math.cos(pitch), FOREARM_TO_TOOL_M * math.sin(pitch)
    j = np.zeros((6, 7))
    j[0, 0] = j[1, 1] = j[2, 2] = j[5, 3] = 1.0
    j[3, 6], j[4, 6], j[5, 6] = cos * math.cos(pitch), sin * math.cos(pitch), -math.sin(pitch)
    j[0, 5], j[1, 5], j[2, 5], j[3, 5], j[4, 5] = -down * cos, -down * sin, -out, -sin, cos
    out, down = out + UPPER_ARM_M * math.cos(targets[4]), down + UPPER_ARM_M * math.sin(targets[4])
    j[0, 4], j[1, 4], j[2, 4], j[3, 4], j[4, 4] = -down * cos, -down * sin, -out, -sin, cos
    j[0, 3], j[1, 3] = -out * sin, out * cos
    return j


@shared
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
