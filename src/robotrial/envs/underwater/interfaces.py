"""The two action interfaces. Both are eight absolute targets, each scaled to [-1, 1].

`native`: the base's position, the four joints and the jaw.
`ee`: the tool's position, its XYZW quaternion and the jaw, decoded into a `native` action.
"""

import math
from typing import NamedTuple

import numpy as np

from robotrial.envs.underwater.compiling import shared
from robotrial.envs.underwater.vectors import Quaternion, Vector

ACTION_MODES = ("native", "ee")
SIZE = 8
PERIOD_S = 1 / 30

# The arm of rov.xml.
SHOULDER_M = (0.24, -0.099, 0.059)
UPPER_ARM_M, FOREARM_TO_TOOL_M = 0.14, 0.226
FINGER_TRAVEL_M = 0.045
LOW = np.array([-1.5, -1.5, 0.0, -1.2, -0.4, -2.0, -3.5, 0.0])
HIGH = np.array([1.5, 1.5, 2.0, 1.2, 1.4, 2.0, 3.5, FINGER_TRAVEL_M])
CENTRE, HALF_RANGE = (HIGH + LOW) / 2, (HIGH - LOW) / 2


class Pose(NamedTuple):
    position: Vector
    quaternion: Quaternion


def to_native(targets: np.ndarray) -> np.ndarray:
    return np.asarray((targets - CENTRE) / HALF_RANGE, np.float32).clip(-1, 1)


def to_ee(pose: Pose, jaw: float) -> np.ndarray:
    """The `ee` action for a pose of the tool. `jaw` runs from -1 (shut) to 1 (open)."""
    position = (pose.position - CENTRE[:3]) / HALF_RANGE[:3]
    return np.array([*position, *pose.quaternion, jaw], np.float32).clip(-1, 1)


@shared
def orientation(yaw: float, pitch: float, roll: float) -> Quaternion:
    """Continuous in the angles, so a wrist that turns past half a circle flips no sign."""
    cy, cp, cr = math.cos(yaw / 2), math.cos(pitch / 2), math.cos(roll / 2)
    sy, sp, sr = math.sin(yaw / 2), math.sin(pitch / 2), math.sin(roll / 2)
    return (
        cy * cp * sr - sy * sp * cr,
        cy * sp * cr + sy * cp * sr,
        sy * cp * cr - cy * sp * sr,
        cy * cp * cr + sy * sp * sr,
    )


@shared
def tool_pose(targets: np.ndarray) -> Pose:
    """Where the tool is when the base is level and everything is on its target."""
    x, y, z, slew, shoulder, elbow, wrist, _ = targets
    pitch = shoulder + elbow
    out = UPPER_ARM_M * math.cos(shoulder) + FOREARM_TO_TOOL_M * math.cos(pitch)
    down = UPPER_ARM_M * math.sin(shoulder) + FOREARM_TO_TOOL_M * math.sin(pitch)
    position = (
        x + SHOULDER_M[0] + out * math.cos(slew),
        y + SHOULDER_M[1] + out * math.sin(slew),
        z + SHOULDER_M[2] - down,
    )
    return Pose(position, orientation(slew, pitch, wrist))
