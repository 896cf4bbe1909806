"""The layout of the drawer's observation, and the real sensor behind each value."""

JOINTS = 7

JOINT_POSITIONS = slice(0, 7)  # rad
JOINT_VELOCITIES = slice(7, 14)  # rad/s
TOOL = slice(14, 17)  # m, in the frame of the arm's base
HALF_OPENING = 17  # m
HANDLE = slice(18, 21)  # m, in the frame of the arm's base
OPENING = 21  # m
TARGET_OPENING = 22  # m

SOURCES = (
    *["joint encoder"] * JOINTS,
    *["derivative of the joint encoder"] * JOINTS,
    *["forward kinematics of the joint encoders"] * 3,
    "gripper's joint encoder",
    *["camera tracker on the handle"] * 3,
    "camera tracker on the drawer",
    "task specification",
)
