"""OpenHatch: lift a lid in the seabed by its handle, and hold it upright."""

import math
from collections.abc import Iterator

import numpy as np

from robotrial.envs.actions import SHUT
from robotrial.envs.underwater.hydrodynamics import Wetted
from robotrial.envs.underwater.steering import Goal, View, grasp, swung
from robotrial.envs.underwater.task import Dwell, Sample, Task, is_grasped, is_stable, turning

SCENE = """
<worldbody>
  <body mocap="{moves}" pos="0.35 0 0.07">
    <geom type="cylinder" pos="0.275 0 -0.041" size="0.29 0.029" material="steel"/>
    <geom class="trim" type="cylinder" fromto="0 -0.1 0 0 0.1 0" size="0.016" material="steel"/>
    <body name="object">
      <joint axis="0 -1 0" range="0 1.8325957145940461" damping="0.12"/>
      <inertial pos="0.275 0 0" mass="2" diaginertia="0.038 0.038 0.0756"/>
      <geom type="cylinder" pos="0.275 0 0" size="0.275 0.01" material="paint"/>
      <geom type="capsule" fromto="0.42 -0.08 0.06 0.42 0.08 0.06" size="0.012" material="handle"/>
      <geom type="capsule" fromto="0.42 -0.08 0 0.42 -0.08 0.06" size="0.008" material="steel"/>
      <geom type="capsule" fromto="0.42 0.08 0 0.42 0.08 0.06" size="0.008" material="steel"/>
      <site name="handle" pos="0.42 0 0.06"/>
    </body>
  </body>
</worldbody>
"""
HINGE_M = np.array([0.35, 0, 0.07])
STOP_GIVE_DEG = 0.5  # The hinge's stop is soft, so a lid held against it is a little past it.
GRASP_PITCH_RAD, GRASP_ROLL_RAD = 1.4, math.pi / 2
GIVE_M_N = 0.002


class Opened:
    """A step's rotation is grasped only if both of its end samples are."""

    def __init__(self) -> None:
        self._dwell = Dwell(30)
        self._last: tuple[float, bool] | None = None
        self._grasped_deg = 0.0  # Net, so that rocking the lid adds nothing.
        self._ungrasped_deg = 0.0  # In either direction, so that a fall cancels no push.

    def holds(self, sample: Sample) -> bool:
        angle, grasped = sample["progress_deg"], is_grasped(sample)
        before, was_grasped = self._last or (angle, grasped)
        self._last = angle, grasped
        if grasped and was_grasped:
            self._grasped_deg += angle - before
        else:
            self._ungrasped_deg += abs(angle - before)
        return self._dwell(
            80 <= angle <= 105 + STOP_GIVE_DEG
            and grasped
            and self._grasped_deg >= 75
            and self._ungrasped_deg <= 5
            and sample["object_spin_rad_s"] <= 0.05
            and sample["tool_speed_m_s"] <= 0.04
            and is_stable(sample)
        )


def plan(view: View) -> Iterator[Goal]:
    yield from grasp(view, (0, 0, -0.006), pitch=GRASP_PITCH_RAD, roll=GRASP_ROLL_RAD)
    while True:
        lead = min(0.12, math.radians(90) - view.angle)
        position = swung(view.tool, HINGE_M, (0, -1, 0), lead)
        # Give way along the lid, or the station drifts until one finger bears all the load.
        outward = np.array([math.cos(view.angle), 0, math.sin(view.angle)])
        position += GIVE_M_N * (view.info["finger_a_n"] - view.info["finger_b_n"]) * outward
        yield Goal(position, SHUT, GRASP_PITCH_RAD - view.angle - lead / 2, GRASP_ROLL_RAD)


TASK = Task(
    SCENE.format(moves="false"), turning, Opened, plan, wetted={"object": Wetted(volume_m3=0.0018)}
)
