"""The limits of each success contract, found by bending a made-up success until it fails."""

import math

import numpy as np

from golden.values import Quantity
from robotrial.envs.contracts import CONTRACTS

SMALLEST, LARGEST, HALVINGS = 1e-4, 1e3, 14  # Finds a limit to 0.1% of its distance.

CUBE = {
    "cube_height": 0.0,
    "cube_speed": 0.0,
    "cube_spin": 0.0,
    "target_distance": 0.01,
    "pads_touching": 0,
    "robot_touching": 0,
}
HELD = CUBE | {"pads_touching": 2, "robot_touching": 2}
AT_HANDLE = {
    "base_distance_m": 1.0,
    "base_height_m": 0.8,
    "tilt_rad": 0.01,
    "attitude_error_deg": 1.0,
    "angular_speed_rad_s": 0.01,
    "tool_distance_m": 0.03,
    "tool_alignment": 0.99,
    "tool_speed_m_s": 0.001,
    "finger_a_n": 0.5,
    "finger_b_n": 0.5,
    "finger_dot": -0.9,
}
LID = AT_HANDLE | {"object_spin_rad_s": 0.0}
SHELL = LID | {"object_speed_m_s": 0.0, "seabed_contacts": 0, "robot_contacts": 2}
ALOFT = SHELL | {"object_x_m": 0.45, "clearance_m": 0.06}
LEFT = {"tool_distance_m": 0.12, "finger_a_n": 0.0, "seabed_contacts": 1, "robot_contacts": 0}

# The phases of a success: how many samples each lasts, and what they hold.
SUCCESSES = {
    "Drawer": [(1, {"opening": 0.12})],
    "PickPlace": [
        (1, HELD | {"cube_height": 0.05, "target_distance": 0.1}),
        (1, HELD),
        (7, CUBE),
    ],
    "PressButton": [(32, AT_HANDLE | {"progress_m": 0.0055})],
    "RotateValve": [(2, AT_HANDLE | {"progress_deg": 175.0})],
    "PushSlider": [(6, AT_HANDLE | {"progress_m": 0.29})],
    "PullLever": [(6, AT_HANDLE | {"progress_deg": 44.0})],
    "OpenHatch": [
        (1, LID | {"progress_deg": 0.0, "finger_a_n": 0.0}),
        (1, LID | {"progress_deg": 1.0}),
        (1, LID | {"progress_deg": 2.0}),
        (32, LID | {"progress_deg": 90.0}),
    ],
    "CollectShell": [
        (1, ALOFT | {"object_y_m": -0.3}),
        (1, ALOFT | {"object_y_m": -0.1}),
        (32, SHELL | LEFT | {"object_x_m": 0.6, "object_y_m": 0.4, "clearance_m": 0.0}),
    ],
}
# A lid that is shut at the grasp has turned far enough whenever it is open far enough.
HALF_OPEN_LID = [(1, LID | {"progress_deg": 10.0}), (32, LID | {"progress_deg": 90.0})]


def limits(name, phases):
    """When success begins, and how far each quantity of each phase may fall and rise."""
    lengths, samples = zip(*phases, strict=True)
    trace = {f"info.{key}": np.repeat([s[key] for s in samples], lengths) for key in samples[0]}
    trace["info.rubric_version"] = np.ones(sum(lengths))
    holds = CONTRACTS[name](trace)
    assert holds[-1], f"The made-up success of {name} is no success any more."
    found = {"first success": Quantity(holds.argmax())}
    in_phase = np.repeat(np.eye(len(phases)), lengths, axis=1)
    for column in (f"info.{key}" for key in samples[0]):
        ways = [sign * rows for rows in in_phase for sign in (-1, 1)]
        found[column] = Quantity([_room(CONTRACTS[name], trace, column, way) for way in ways])
    return found


def _room(contract, trace, column, way):
    def holds(shift):
        return contract(trace | {column: trace[column] + shift * way})[-1]

    low, high = SMALLEST, LARGEST
    if holds(high):
        return high
    for _ in range(HALVINGS):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
