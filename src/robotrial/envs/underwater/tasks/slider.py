"""PushSlider: move a small knob to the far end of its rail."""

from collections.abc import Iterator

import numpy as np

from robotrial.envs.actions import SHUT
from robotrial.envs.underwater.steering import Goal, View, grasp
from robotrial.envs.underwater.task import Dwell, Sample, Task, is_at_handle, sliding

SCENE = """
<include file="wall.xml"/>
<worldbody>
  <body mocap="true" pos="0.8 0 0.76">
    <geom type="box" pos="0.08 0 0" size="0.04 0.2 0.04" material="paint"/>
    <geom type="box" pos="0.04 0 0" size="0.002 0.165 0.008" material="steel"/>
    <body name="object" pos="0 -0.15 0">
      <joint type="slide" axis="0 1 0" range="0 0.3" damping="1"/>
      <geom type="capsule" fromto="-0.012 0 0 0.04 0 0" size="0.012" mass="0.2" material="handle"/>
      <site name="handle"/>
    </body>
  </body>
</worldbody>
"""


class Pushed:
    def __init__(self) -> None:
        self._dwell = Dwell(4)

    def holds(self, sample: Sample) -> bool:
        return self._dwell(sample["progress_m"] >= 0.27 and is_at_handle(sample, within_m=0.06))


def plan(view: View) -> Iterator[Goal]:
    yield from grasp(view)
    while True:
        yield Goal(view.handle + np.array([0, 0.295 - view.info["progress_m"], 0]), SHUT)


TASK = Task(SCENE, sliding, Pushed, plan, (0, 0.04, 0.04))
