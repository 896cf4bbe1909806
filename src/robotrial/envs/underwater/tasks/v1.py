"""What the -v1 ids change in each task. The mechanisms and the contracts are those of -v0.

The ranges were set on validation resets, so that the expert succeeds, one of its episodes replayed
blind does not, and the wrist camera sees the handle on the way to it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from robotrial.envs.underwater.hydrodynamics import Wetted
from robotrial.envs.underwater.steering import Goal, View, cruise
from robotrial.envs.underwater.tasks import button, hatch, lever, shell, slider, valve

WIDER_VIEW = '<statistic center="0 0 0.45" extent="1.7"/>'  # For `render`.
# The wall of wall.xml, for a fixture whose distance varies.
MOVING_WALL = """
<worldbody>
  <body mocap="true" pos="0.92 0 1">
    <geom type="plane" xyaxes="0 -1 0 0 0 1" size="2.5 1.5 1" material="wall"/>
  </body>
</worldbody>
"""
# Three corals, which are solid, and three plants, which would give way and so are only seen.
REEF = """
<default>
  <default class="coral"><geom type="capsule" size="0.013"/></default>
  <default class="plant"><geom type="ellipsoid" contype="0" conaffinity="0"/></default>
</default>
<worldbody>
  <body pos="0.70 -0.46 0" childclass="coral">
    <replicate count="3" euler="0 0 2.1">
      <geom fromto="0 0 0 0.04 0 0.06" rgba="0.85 0.42 0.45 1"/>
    </replicate>
  </body>
  <body pos="0.22 -0.14 0" childclass="coral">
    <replicate count="3" euler="0 0 2.1">
      <geom fromto="0 0 0 0.03 0.02 0.045" rgba="0.62 0.40 0.66 1"/>
    </replicate>
  </body>
  <geom type="ellipsoid" pos="0.36 -0.56 0" size="0.055 0.045 0.04" rgba="0.86 0.70 0.45 1"/>
  <body pos="0.68 -0.17 0.05" childclass="plant">
    <replicate count="3" euler="0 0 2.1">
      <geom pos="0.025 0 0" euler="0 0.45 0" size="0.004 0.016 0.07" rgba="0.20 0.50 0.22 1"/>
    </replicate>
  </body>
  <body pos="0.20 -0.42 0.06" childclass="plant">
    <replicate count="3" euler="0 0 2.1">
      <geom pos="0.025 0 0" euler="0 0.35 0" size="0.004 0.018 0.08" rgba="0.38 0.48 0.16 1"/>
    </replicate>
  </body>
  <body pos="0.56 -0.57 0.07" childclass="plant">
    <replicate count="3" euler="0 0 2.1">
      <geom pos="0.025 0 0" euler="0 0.3 0" size="0.004 0.016 0.09" rgba="0.16 0.42 0.30 1"/>
    </replicate>
  </body>
</worldbody>
"""


def _open_hatch(view: View) -> Iterator[Goal]:
    yield from cruise(view, hatch.GRASP_PITCH_RAD, hatch.GRASP_ROLL_RAD)
    yield from hatch.plan(view)


def _collect_shell(view: View) -> Iterator[Goal]:
    yield from cruise(view, shell.PITCH_RAD)
    yield from shell.plan(view)


_in_open_water = partial(replace, open_water=True, strongest_current_m_s=0.15, turbulence_m_s=0.04)

# Before a wall, the vehicle starts with its camera in line with the middle of the handle's range.
TASKS = {
    "button": _in_open_water(
        button.TASK,
        home_m=(0, 0.10, 0.84),
        scatter_m=(0, 0.16, 0.12),
        strongest_current_m_s=0.22,
        turbulence_m_s=0.02,
    ),
    "valve": _in_open_water(
        valve.TASK,
        scene=valve.SCENE.format(moves="true"),
        home_m=(0, 0.07, 0.84),
        scatter_m=(0, 0.15, 0.12),
        turn_rad=(0.4, 0),
        action_mode="ee",
        senses_tool=True,
    ),
    "hatch": _in_open_water(
        hatch.TASK,
        scene=hatch.SCENE.format(moves="true") + WIDER_VIEW,
        plan=_open_hatch,
        home_m=(-0.975, 0.10, 0.8),  # 1.6 m from the lid's centre.
        scatter_m=(0.20, 0.25, 0),
        turn_rad=(0, 0.3),
    ),
    "shell": _in_open_water(
        shell.TASK,
        scene=shell.SCENE + REEF + WIDER_VIEW,
        plan=_collect_shell,
        home_m=(-0.5, -0.15, 0.8),  # 0.95 m behind the shell.
        scatter_m=(0.10, 0.10, 0),
        turn_rad=(0, 0.15),
    ),
    "slider": _in_open_water(
        slider.TASK,
        wetted={"object": Wetted()},  # Neutral, or the knob would run down a tilted rail by itself.
        home_m=(0, -0.05, 0.86),
        scatter_m=(0, 0.15, 0.12),
        turn_rad=(0.3, 0),
    ),
    "lever": _in_open_water(
        lever.TASK,
        scene=lever.FIXTURE + MOVING_WALL,
        home_m=(-0.18, 0.10, 0.85),
        scatter_m=(0.12, 0.18, 0.14),
        turn_rad=(0.4, 0),
    ),
}
