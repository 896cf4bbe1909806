"""Things that go wrong in a demonstration, so that it shows the expert's recovery."""

from collections.abc import Callable, Iterator

import numpy as np

from robotrial.envs.pick_place import observation as layout
from robotrial.envs.pick_place.control import ACTION_MODES
from robotrial.envs.pick_place.env import PickPlaceEnv

Look = Callable[[], np.ndarray]
"""Gives a copy of the present observation."""

STRAY_STEPS = 6
STRAY_M = 0.012  # The largest standard deviation of a stray step, along each axis.
FUMBLE_CHANCE = 0.3
MISAIM_M = np.array([0.008, 0.035, 0.0])  # Standard deviations. The belt runs along y.
AIMING_STEPS, CLOSING_STEPS, BLIND_STEPS = 40, 3, 20
HALF_CUBE_M = 0.015


def stray(env: PickPlaceEnv, look: Look, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Stall or drift in a straight line, sometimes with the gripper's command reversed."""
    move = random.normal(0.0, STRAY_M * random.random(), 3)
    gripper = look()[layout.GRIPPER_COMMAND] * (-1 if random.random() < FUMBLE_CHANCE else 1)
    for _ in range(random.integers(1, STRAY_STEPS, endpoint=True)):
        setpoint = look()[layout.SETPOINT]
        yield ACTION_MODES[env.action_mode].action(setpoint + move, setpoint, gripper)


def miss(env: PickPlaceEnv, look: Look, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Grasp beside the cube, then carry on for a while as if it were in the jaws."""
    expert, error, closed = env.make_expert(), random.normal(0.0, MISAIM_M), 0
    for _ in range(AIMING_STEPS):
        believed = look()
        believed[layout.CUBE] += error
        yield (action := expert(believed))
        closed += action[-1] < 0
        if closed == CLOSING_STEPS:
            break
    for _ in range(random.integers(BLIND_STEPS)):
        believed = look()
        believed[layout.CUBE], believed[layout.HALF_OPENING] = believed[layout.TOOL], HALF_CUBE_M
        yield expert(believed)
