"""What a reset draws. Every draw is made whatever the arguments, so conditions share starts."""

import math
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from robotrial.envs.underwater.optics import Light, draw_light
from robotrial.envs.underwater.task import Task
from robotrial.envs.underwater.turbulence import draw_eddies

HOME_RAD = (0.0, 1.016, -1.016, 0.0)  # The tool points forward, 0.30 m ahead of the arm's mount.
BASE_SCATTER_M, YAW_SCATTER_RAD, JOINT_SCATTER_RAD = (0.035, 0.045, 0.035), 0.08, 0.025
MULTIPLIER_SCATTER = (0.03, 0.15, 0.10)  # Of volume, damping and added mass.


class Start(NamedTuple):
    multipliers: np.ndarray
    base_m: np.ndarray
    base_quaternion: np.ndarray
    joints_rad: np.ndarray
    fixture_offset_m: np.ndarray
    drawn_current_m_s: np.ndarray


class OpenWater(NamedTuple):
    """What a reset draws after the `Start`, for a task in open water."""

    fixture_turn_rad: np.ndarray
    eddies: np.ndarray
    light: Light

    def described(self) -> dict[str, Any]:
        """As entries of `info["start"]`."""
        drawn = {"fixture_turn_rad": self.fixture_turn_rad, "eddies": self.eddies.flatten()}
        return deepcopy(drawn | self.light._asdict())


def draw_open_water(random: np.random.Generator, task: Task) -> OpenWater:
    turn = random.uniform(-1, 1, 2) * task.turn_rad
    return OpenWater(turn, draw_eddies(random), draw_light(random))


def draw_start(random: np.random.Generator, task: Task) -> Start:
    def within(*half_widths: float) -> np.ndarray:
        return random.uniform(-1, 1, len(half_widths)) * half_widths

    multipliers, base = 1 + within(*MULTIPLIER_SCATTER), task.home_m + within(*BASE_SCATTER_M)
    yaw, heading = within(YAW_SCATTER_RAD, math.pi)
    speed = random.uniform() * task.strongest_current_m_s
    return Start(
        multipliers,
        base,
        np.array([math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)]),
        HOME_RAD + within(*[JOINT_SCATTER_RAD] * len(HOME_RAD)),
        within(*task.scatter_m),
        speed * np.array([math.cos(heading), math.sin(heading), 0]),
    )
