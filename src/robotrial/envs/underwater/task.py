"""What a task is made of, and the terms that the contracts share."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from robotrial.envs.underwater.hydrodynamics import Wetted
from robotrial.envs.underwater.steering import Goal, View

STABLE_DEG, STABLE_RAD_S = math.degrees(0.25), 0.35
ALIGNED = 0.70
PRESSING_N, OPPOSING = 0.1, -0.25
FARTHEST_M, LOWEST_M, HIGHEST_M, MOST_TILT_RAD = 2.5, 0.25, 2.0, 0.75

Sample = Mapping[str, float]
"""The physical quantities of one step, by their keys in `info`."""


class Contract(Protocol):
    def holds(self, sample: Sample) -> bool:
        """Whether the task is done on this sample. It gets each sample of one episode in order."""


@dataclass(frozen=True)
class Task:
    scene: str
    """MJCF with a body "object" and a site "handle". Mocap bodies move between resets, and
    the first one turns."""
    measure: Callable[[Sequence[float], Sequence[float], Sequence[float]], dict[str, float]]
    """From the object's qpos and qvel, and the scene's own sensors, to entries of `info`."""
    contract: Callable[[], Contract]
    plan: Callable[[View], Iterator[Goal]]
    """The expert: one goal a step, without end."""
    scatter_m: tuple[float, float, float] = (0, 0, 0)
    """How far the fixture, or a free object, moves between resets."""
    strongest_current_m_s: float = 0.0
    wetted: Mapping[str, Wetted] = field(default_factory=dict)
    home_m: tuple[float, float, float] = (0.0, 0.0, 0.8)
    """Around where the base starts."""
    action_mode: str = "native"
    """Unless the environment is given one."""
    senses_tool: bool = False
    """Whether the state is the tool's pose, in place of the base's position and the joints."""
    open_water: bool = False
    """Whether a reset also draws the light and the two things below."""
    turn_rad: tuple[float, float] = (0, 0)
    """How far the fixture, or a free object, turns between resets: about x, and then about z."""
    turbulence_m_s: float = 0.0
    """The RMS speed of the eddies, along each axis."""


def sliding(qpos: Sequence[float], qvel: Sequence[float], _: Sequence[float]) -> dict[str, float]:
    return {"progress_m": qpos[0], "object_speed_m_s": abs(qvel[0])}


def turning(qpos: Sequence[float], qvel: Sequence[float], _: Sequence[float]) -> dict[str, float]:
    return {"progress_deg": math.degrees(qpos[0]), "object_spin_rad_s": abs(qvel[0])}


def is_stable(sample: Sample) -> bool:
    return (
        sample["attitude_error_deg"] < STABLE_DEG and sample["angular_speed_rad_s"] < STABLE_RAD_S
    )


def is_at_handle(sample: Sample, within_m: float) -> bool:
    """Whether the tool is near the handle and aligned, with the base stable."""
    near = sample["tool_distance_m"] <= within_m
    return near and sample["tool_alignment"] > ALIGNED and is_stable(sample)


def is_grasped(sample: Sample) -> bool:
    """Both fingers press the object, against each other."""
    pressing = sample["finger_a_n"] > PRESSING_N and sample["finger_b_n"] > PRESSING_N
    return pressing and sample["finger_dot"] < OPPOSING


def is_lost(sample: Sample) -> bool:
    """The episode has failed, and ends."""
    return (
        sample["base_distance_m"] > FARTHEST_M
        or not LOWEST_M <= sample["base_height_m"] <= HIGHEST_M
        or sample["tilt_rad"] > MOST_TILT_RAD
    )


class Dwell:
    """Counts consecutive samples."""

    def __init__(self, samples: int) -> None:
        self._needed, self._count = samples, 0

    def __call__(self, holds: bool) -> bool:
        self._count = self._count + 1 if holds else 0
        return self._count >= self._needed


class Judge:
    """A task's contract over one episode. Nothing succeeds once the vehicle has been lost."""

    def __init__(self, task: Task) -> None:
        self._contract, self.lost = task.contract(), False

    def __call__(self, sample: Sample) -> bool:
        self.lost = self.lost or is_lost(sample)
        return self._contract.holds(sample) and not self.lost
