"""PullLever: pull a sprung lever down by its crossbar."""

import math
from collections.abc import Iterator

import numpy as np

from robotrial.envs.actions import SHUT
from robotrial.envs.underwater.steering import Goal, View, grasp, swung
from robotrial.envs.underwater.task import Dwell, Sample, Task, is_at_handle, turning

FIXTURE = """
<worldbody>
  <body mocap="true" pos="0.89 0 0.76">
    <geom type="box" pos="0.02 0 0" size="0.01 0.06 0.08" material="paint"/>
    <geom type="cylinder" fromto="0 -0.025 0 0 0.025 0" size="0.018" material="steel"/>
    <body name="object">
      <joint axis="0 -1 0" range="-0.7853981633974483 0.7853981633974483" stiffness="0.5"
             damping="1"/>
      <!-- Balanced about its hinge. -->
      <inertial pos="0 0 0" mass="0.3" diaginertia="0.001 0.003 0.003"/>
      <geom type="capsule" fromto="0 0 0 -0.15 0 0" size="0.006" material="steel"/>
      <geom type="capsule" fromto="-0.15 -0.05 0 -0.15 0.05 0" size="0.011" material="handle"/>
      <site name="handle" pos="-0.15 0 0"/>
    </body>
  </body>
</worldbody>
"""
SCENE = '<include file="wall.xml"/>' + FIXTURE
STEM_M = 0.15
BESIDE_STEM_M = (0.006, -0.03, 0.0)


class Pulled:
    def __init__(self) -> None:
        self._dwell = Dwell(4)

    def holds(self, sample: Sample) -> bool:
        return self._dwell(sample["progress_deg"] >= 40 and is_at_handle(sample, within_m=0.06))


def plan(view: View) -> Iterator[Goal]:
    yield from grasp(view, BESIDE_STEM_M, roll=math.pi / 2)
    while True:
        hinge = view.handle + STEM_M * np.array([math.cos(view.angle), 0, math.sin(view.angle)])
        lead = min(0.25, math.radians(46) - view.angle)
        position = swung(view.handle, hinge, (0, -1, 0), lead) + BESIDE_STEM_M
        yield Goal(position, SHUT, -0.5 * view.angle, math.pi / 2)


TASK = Task(SCENE, turning, Pulled, plan, (0, 0.04, 0.04))
