"""RotateValve: turn a handwheel through half a circle, clockwise."""

import math
from collections.abc import Iterator

import numpy as np

from robotrial.envs.actions import SHUT
from robotrial.envs.underwater.steering import Goal, View, grasp, swung
from robotrial.envs.underwater.task import Sample, Task, turning

SCENE = """
<include file="wall.xml"/>
<worldbody>
  <body mocap="{moves}" pos="0.8 0 0.76">
    <geom type="cylinder" fromto="0.07 0 0 0.12 0 0" size="0.045" material="paint"/>
    <geom type="cylinder" fromto="0.095 0 -0.76 0.095 0 0.6" size="0.022" material="paint"/>
    <body name="object">
      <joint axis="1 0 0" damping="0.08" frictionloss="0.012" armature="0.001"/>
      <geom type="capsule" fromto="0 0 0 0.07 0 0" size="0.011" material="steel"/>
      <replicate count="3" euler="2.0943951023931953 0 0">
        <geom type="capsule" fromto="0 0 0 0 0.055 0" size="0.004" material="handle"/>
      </replicate>
      <replicate count="15" euler="0.41887902047863906 0 0">
        <geom type="capsule" fromto="0 -0.055 -0.01169 0 -0.055 0.01169" size="0.007"
              material="handle"/>
      </replicate>
      <site name="handle" pos="0 -0.055 0"/>
    </body>
  </body>
</worldbody>
"""
HUB_M = np.array([0.8, 0, 0.76])


class Turned:
    def holds(self, sample: Sample) -> bool:
        return sample["progress_deg"] >= 170


def plan(view: View) -> Iterator[Goal]:
    """Grasp the rim between two spokes, and circle the hub while the wrist rolls."""
    yield from grasp(view, opening=0.1)
    while True:
        lead = min(0.15, math.pi - view.angle)
        yield Goal(swung(view.handle, HUB_M, (1, 0, 0), lead), SHUT, roll=view.angle + lead)


TASK = Task(SCENE.format(moves="false"), turning, Turned, plan)
