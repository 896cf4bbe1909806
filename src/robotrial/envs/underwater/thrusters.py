"""Eight T200 thrusters: allocation, limits, delay and lag."""

import math

import numpy as np

from robotrial.envs.underwater.compiling import shared
from robotrial.envs.underwater.vectors import applied, nine

BASE = 1  # Its body. Its free joint is the first.
MOTORS = 8
FORWARD_N, REVERSE_N = 51.44, 39.91
DELAY_S, LAG_S = 1 / 60, 0.08
TOE_RAD = math.radians(30)

# Rows of the state: each motor's force, the allocator's factor, then the commands under way.
FORCES, FACTOR, QUEUE = 0, 1, 2

_CORNERS = ((1, -1), (1, 1), (-1, -1), (-1, 1))  # Front right, front left, rear right, rear left.
_POSITIONS_M = [(0.088 * x, 0.102 * y, -0.04) for x, y in _CORNERS]
_POSITIONS_M += [(0.118 * x, 0.215 * y, 0.064) for x, y in _CORNERS]
_AXES = [(math.cos(TOE_RAD), -x * y * math.sin(TOE_RAD), 0.0) for x, y in _CORNERS]
_AXES += [(0.0, 0.0, 1.0)] * 4
MIXING = np.hstack([_AXES, np.cross(_POSITIONS_M, _AXES)])
"""(8, 6): the wrench on the base from one newton of each motor."""
# Rounded, so that every machine's linear algebra gives the same bits.
ALLOCATION = np.linalg.pinv(MIXING.T).round(12)


def at_rest(timestep_s: float) -> np.ndarray:
    state = np.zeros((QUEUE + round(DELAY_S / timestep_s), MOTORS))
    state[FACTOR] = 1
    return state


@shared
def thrust(
    wanted: np.ndarray, state: np.ndarray, timestep_s: float, xmat: np.ndarray, force: np.ndarray
) -> None:
    """Ask for a wrench along the base's axes, and set `force` (qfrc_applied) to what the motors
    give now."""
    response, newest, factor = 1 - math.exp(-timestep_s / LAG_S), len(state) - 1, 1.0
    force[:] = 0.0
    for motor in range(MOTORS):
        state[FORCES, motor] += response * (state[QUEUE, motor] - state[FORCES, motor])
        for row in range(QUEUE, newest):
            state[row, motor] = state[row + 1, motor]
        command = 0.0
        for k in range(6):
            command += ALLOCATION[motor, k] * wanted[k]
            force[k] += MIXING[motor, k] * state[FORCES, motor]
        state[newest, motor] = command
        limit = FORWARD_N if command > 0 else REVERSE_N
        if abs(command) * factor > limit:
            factor = limit / abs(command)
    for motor in range(MOTORS):
        state[newest, motor] *= factor  # One factor for all keeps the wrench's direction.
        state[FACTOR, motor] = factor
    # A free joint takes its force in the world's frame, and its torque in the body's.
    force[0], force[1], force[2] = applied(nine(xmat, BASE, 0), (force[0], force[1], force[2]))
