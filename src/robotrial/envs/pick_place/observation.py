"""The layout of the pick-and-place observation, and the real sensor behind each value."""

import numpy as np

from robotrial.errors import InputError

JOINTS = 6

JOINT_POSITIONS = slice(0, 6)  # rad
JOINT_VELOCITIES = slice(6, 12)  # rad/s
TOOL = slice(12, 15)  # m, in the frame of the arm's base, as are all positions
HALF_OPENING = 15  # m, from the tool to a pad's face
SETPOINT = slice(16, 19)  # m
GRIPPER_COMMAND = 19  # -1 for shut, 1 for open
CUBE = slice(20, 23)  # m
CUBE_VELOCITY = slice(23, 26)  # m/s, the mean over the last step
TARGET = slice(26, 28)  # m, x and y

SOURCES = (
    *["joint encoder"] * JOINTS,
    *["derivative of the joint encoder"] * JOINTS,
    *["forward kinematics of the joint encoders"] * 3,
    "gripper's joint encoder",
    *["controller's readback of its setpoint"] * 4,
    *["camera tracker on the cube"] * 3,
    *["difference of the camera tracker's last two frames"] * 3,
    *["task specification"] * 2,
)


def parse_observation(observation: np.ndarray) -> np.ndarray:
    """The observation as float64, for a policy that relies on this layout."""
    if np.shape(observation) != (len(SOURCES),):
        raise InputError(
            f"This pick-and-place policy got an observation of shape {np.shape(observation)}, not "
            f"({len(SOURCES)},). Use robotrial/PickPlace-v0, with no wrapper that changes it."
        )
    return np.asarray(observation, np.float64)
