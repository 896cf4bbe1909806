"""PressButton: hold a sprung button part of the way in, in a current."""

from collections.abc import Iterator

from robotrial.envs.actions import SHUT
from robotrial.envs.underwater.steering import FINGERTIP_M, Goal, View, funnelled
from robotrial.envs.underwater.task import Dwell, Sample, Task, is_at_handle, sliding

SCENE = """
<include file="wall.xml"/>
<worldbody>
  <body mocap="true" pos="0.8 0 0.76">
    <geom type="box" pos="0.066 0 0" size="0.054 0.07 0.07" material="paint"/>
    <body name="object">
      <joint type="slide" axis="1 0 0" range="0 0.01" stiffness="1000" damping="80"/>
      <geom type="cylinder" fromto="0 0 0 0.02 0 0" size="0.025" mass="0.2" material="handle"/>
      <site name="handle"/>
    </body>
  </body>
</worldbody>
"""
SHALLOWEST_M, DEEPEST_M = 0.004, 0.007


class Pressed:
    def __init__(self) -> None:
        self._dwell = Dwell(30)

    def holds(self, sample: Sample) -> bool:
        return self._dwell(
            SHALLOWEST_M <= sample["progress_m"] <= DEEPEST_M
            and sample["tool_speed_m_s"] <= 0.035
            and is_at_handle(sample, within_m=0.13)
        )


def plan(view: View) -> Iterator[Goal]:
    while True:
        # The vehicle is softer than the spring, so its station moves further than the button.
        push_m = 3 * ((SHALLOWEST_M + DEEPEST_M) / 2 - view.info["progress_m"])
        yield funnelled(view, Goal(view.handle + (push_m - FINGERTIP_M, 0, 0), SHUT))  # noqa: RUF005


TASK = Task(SCENE, sliding, Pressed, plan, (0, 0.06, 0.06), strongest_current_m_s=0.22)
