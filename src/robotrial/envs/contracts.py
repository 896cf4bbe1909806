"""What success means in each bundled environment, from a trace's physical quantities alone.

A contract takes a trace's columns (one row a step, row 0 the reset) and says for each row whether
success holds. It never reads the environment's own flag, so it can check that flag.
"""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from robotrial.envs.underwater import IDS, load_task
from robotrial.errors import InputError, listing

DRAWER_ID = "robotrial/Drawer-v0"
DRAWER_TARGET_OPENING_M = 0.10

PICK_PLACE_ID = "robotrial/PickPlace-v0"
PICK_PLACE_RUBRIC_VERSION = 1  # Any change to the limits below, or to the judge, is a new version.
LIFTED_M = 0.03
TARGET_RADIUS_M = 0.03
ON_TABLE_M = 0.002
RESTING_M_S, RESTING_RAD_S = 0.01, 0.2
RESTING_SAMPLES = 5


def drawer_is_open(trace: Mapping[str, np.ndarray]) -> np.ndarray:
    """Whether the drawer stands at least the target opening out of the cabinet."""
    return _column(trace, "info.opening") >= DRAWER_TARGET_OPENING_M


class CubeSample(NamedTuple):
    """The keys of `info` that the pick-and-place rubric reads."""

    cube_height: float  # m, of its centre, above where that is when it lies on the table
    cube_speed: float  # m/s
    cube_spin: float  # rad/s
    target_distance: float  # m, between the centres, seen from above
    pads_touching: float  # 0, 1 or 2
    robot_touching: float  # The number of the robot's shapes on the cube, pads included


class PlacementJudge:
    """The pick-and-place rubric, applied to one episode's samples in order."""

    def __init__(self) -> None:
        self._lifted = self._placed = False
        self._resting = 0

    def judge(self, sample: CubeSample) -> bool:
        """Whether the cube was lifted in a grasp, let go over the target, and now rests there."""
        grasped, inside = sample.pads_touching == 2, sample.target_distance <= TARGET_RADIUS_M
        self._lifted = self._lifted or (grasped and sample.cube_height >= LIFTED_M)
        # A cube that is thrown into the target, or dropped and pushed in, was not placed.
        self._placed = self._lifted and inside and (grasped or self._placed)
        resting = (
            sample.robot_touching == 0
            and abs(sample.cube_height) <= ON_TABLE_M
            and sample.cube_speed <= RESTING_M_S
            and sample.cube_spin <= RESTING_RAD_S
        )
        self._resting = self._resting + 1 if self._placed and resting else 0
        return self._resting >= RESTING_SAMPLES


def cube_is_placed(trace: Mapping[str, np.ndarray]) -> np.ndarray:
    """Whether the pick-and-place rubric holds, given each row and those before it."""
    if others := set(_column(trace, "info.rubric_version").tolist()) - {PICK_PLACE_RUBRIC_VERSION}:
        raise InputError(
            f"The trace was scored by rubric version {others.pop():g}, and this is version "
            f"{PICK_PLACE_RUBRIC_VERSION}. Install the version of robotrial that recorded it."
        )
    columns = [_column(trace, f"info.{name}").tolist() for name in CubeSample._fields]
    judge = PlacementJudge()
    return np.array([judge.judge(CubeSample(*row)) for row in zip(*columns, strict=True)], bool)


def underwater_task_is_done(task: str, trace: Mapping[str, np.ndarray]) -> np.ndarray:
    """Whether an underwater task's contract holds, given each row and those before it."""
    from robotrial.envs.underwater.task import Judge

    names = [name for name in trace if name.startswith("info.")]
    keys, judge = [name.removeprefix("info.") for name in names], Judge(load_task(task))
    rows = zip(*(np.asarray(trace[name]).tolist() for name in names), strict=True)
    _column(trace, "info.base_height_m")
    try:
        return np.array([judge(dict(zip(keys, row, strict=True))) for row in rows], bool)
    except KeyError as error:
        return _column(trace, f"info.{error.args[0]}")


def _column(trace: Mapping[str, np.ndarray], name: str) -> np.ndarray:
    if name not in trace:
        raise InputError(
            f'The trace has no column "{name}", only {listing(trace)}. '
            "Record it with no wrapper that drops keys from info."
        )
    return np.asarray(trace[name], dtype=np.float64)


CONTRACTS: Mapping[str, Callable[[Mapping[str, np.ndarray]], np.ndarray]] = MappingProxyType(
    {DRAWER_ID: drawer_is_open, PICK_PLACE_ID: cube_is_placed}
    | {name: partial(underwater_task_is_done, task) for name, (task, *_) in IDS.items()}
)
