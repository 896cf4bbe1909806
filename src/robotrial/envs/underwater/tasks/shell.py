"""CollectShell: pick a shell off the seabed, carry it, and leave it in a hoop."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from robotrial.envs.actions import OPEN, SHUT
from robotrial.envs.underwater.hydrodynamics import Wetted
from robotrial.envs.underwater.steering import Goal, View, grasp
from robotrial.envs.underwater.task import Dwell, Sample, Task, is_grasped

SCENE = """
<worldbody>
  <body pos="0.62 0.45 0.008">
    <replicate count="24" euler="0 0 0.2617993877991494">
      <geom type="capsule" fromto="0.288 -0.0379 0 0.288 0.0379 0" size="0.008" material="paint"/>
    </replicate>
  </body>
  <body name="object" pos="0.45 -0.30 0.0125">
    <freejoint/>
    <geom name="shell" type="ellipsoid" size="0.0385 0.028 0.0125" mass="0.08" contype="1"
          condim="6" friction="0.6 0.005 0.002" rgba="1 0.45 0.30 1"/>
    <site name="handle"/>
  </body>
</worldbody>
<sensor>
  <contact geom1="shell" geom2="seabed" data="found"/>
  <contact subtree1="base" body2="object" data="found"/>
</sensor>
"""
HALF_AXES_M = (0.0385, 0.028, 0.0125)
HOOP_M, HOOP_RADIUS_M = (0.62, 0.45), 0.28
# Drag with a coefficient of 1 on each projected area.
SHELL = Wetted(volume_m3=0.08 / 2700, quadratic=(0.56, 0.77, 1.74, 0, 0, 0))
PITCH_RAD, GRASP_HEIGHT_M, CARRY_HEIGHT_M = 1.45, 0.018, 0.12


def measure(
    qpos: Sequence[float], qvel: Sequence[float], contacts: Sequence[float]
) -> dict[str, float]:
    w, x, y, z = qpos[3:]
    a, b, c = HALF_AXES_M
    below = math.hypot(
        2 * a * (x * z - w * y), 2 * b * (y * z + w * x), c * (1 - 2 * (x * x + y * y))
    )
    return {
        "object_x_m": qpos[0],
        "object_y_m": qpos[1],
        "clearance_m": qpos[2] - below,
        "object_speed_m_s": math.hypot(*qvel[:3]),
        "object_spin_rad_s": math.hypot(*qvel[3:]),
        "seabed_contacts": contacts[0],
        "robot_contacts": contacts[1],
    }


class Collected:
    def __init__(self) -> None:
        self._dwell = Dwell(30)
        self._aloft_at: complex | None = None
        self._carried = 0j  # Net, so that shaking the shell adds nothing.
        self._was_carried = False

    def holds(self, sample: Sample) -> bool:
        place = complex(sample["object_x_m"], sample["object_y_m"])
        aloft = is_grasped(sample) and sample["clearance_m"] >= 0.04
        if aloft and self._aloft_at is not None:
            self._carried += place - self._aloft_at
            self._was_carried |= abs(self._carried) >= 0.10
        self._aloft_at = place if aloft else None
        return self._dwell(
            self._was_carried
            and abs(place - complex(*HOOP_M)) + max(HALF_AXES_M) <= HOOP_RADIUS_M
            and sample["seabed_contacts"] > 0
            and sample["robot_contacts"] == 0
            and sample["tool_distance_m"] >= 0.08
            and sample["object_speed_m_s"] <= 0.01
            and sample["object_spin_rad_s"] <= 0.2
        )


def plan(view: View) -> Iterator[Goal]:
    yield from grasp(view, (0, 0, GRASP_HEIGHT_M - HALF_AXES_M[2]), pitch=PITCH_RAD)
    while math.dist(view.tool[:2], HOOP_M) > 0.1 or view.info["clearance_m"] > 0.015:
        height_m = np.clip(math.dist(view.tool[:2], HOOP_M) - 0.05, GRASP_HEIGHT_M, CARRY_HEIGHT_M)
        risen = np.clip((view.tool[2] - GRASP_HEIGHT_M) / 0.05, 0, 1) ** 2
        share = 1.0 if height_m < CARRY_HEIGHT_M else 0.15 * risen
        x, y = view.tool[:2] + share * (HOOP_M - view.tool[:2])
        yield Goal(np.array([x, y, height_m]), SHUT, PITCH_RAD)
    while True:
        height_m = 0.16 if view.jaw > 0.6 else view.tool[2]
        yield Goal(np.array([*HOOP_M, height_m]), OPEN, PITCH_RAD)


TASK = Task(SCENE, measure, Collected, plan, (0.02, 0.02, 0), wetted={"object": SHELL})
