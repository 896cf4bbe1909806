"""LIBERO's five suites, each task with its instruction and its 50 stored starts.

The plain suites follow LIBERO's own evaluation. Those that end in `-lerobot` follow LeRobot's.
"""

import re
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from robotrial.adapters.suites import simulator
from robotrial.adapters.suites.robosuite import RobosuiteEnv
from robotrial.errors import InputError
from robotrial.extensions import Suite

PACKAGE = "hf-libero"
HORIZON = 600  # steps, in LIBERO's own evaluation
LEROBOT_HORIZONS = {"spatial": 280, "object": 280, "goal": 300, "10": 520, "90": 400}
LEROBOT_FRAME_PX = 360
# The actions under which the objects come to rest. LeRobot's open the gripper.
SETTLING = np.zeros((5, 7))
LEROBOT_SETTLING = np.tile([0.0, 0, 0, 0, 0, 0, -1], (10, 1))
TASKS: dict[str, list[str]] = tomllib.loads(
    files(__package__).joinpath("libero_tasks.toml").read_text("utf-8")
)


def _suite(name: str, horizon: int, **arguments: Any) -> Suite:
    return Suite(
        {
            f"libero_{name}_{number}": {
                "env": f"{__name__}:make",
                "env_args": {
                    "task": f"libero_{name}/{task}",
                    "instruction": re.sub(r"^[A-Z_]+SCENE\d+_", "", task).replace("_", " "),
                    "stop_at_success": True,
                    **arguments,
                },
                "resets": "0-49",
                "pilot_resets": [],
                "max_steps": horizon,
                "success": "info.is_success",
                "success_when": "any_step",
                "out_of_range": "pass",  # Its controller clips them.
            }
            for number, task in enumerate(TASKS[name])
        }
    )


SUITES = {name: _suite(name, HORIZON) for name in TASKS} | {
    f"{name}-lerobot": _suite(name, horizon, lerobot=True)
    for name, horizon in LEROBOT_HORIZONS.items()
}


class _Task(RobosuiteEnv):
    def __init__(self, control: Any, starts: Any, lerobot: bool, **settings: Any) -> None:
        self._control, self._starts, self._lerobot = control, starts, lerobot
        self.has_lerobot_variant = not lerobot
        super().__init__(control.env, **settings)

    def _begin(self, seed: int) -> Any:
        if seed >= len(self._starts):
            raise InputError(f"LIBERO stores the starts 0-{len(self._starts) - 1}, and no {seed}.")
        self._control.seed(seed)  # It places the furniture, which a stored start leaves out.
        self._control.reset()
        observation = self._control.set_init_state(self._starts[seed])
        for action in LEROBOT_SETTLING if self._lerobot else SETTLING:
            observation, *_ = self._control.step(action)
        return observation

    def _shown(self, observation: Mapping[str, Any]) -> dict[str, Any]:
        if not self._lerobot:
            return dict(observation)

        def robot(**names: str) -> dict[str, Any]:
            return {key: observation[f"robot0_{name}"] for key, name in names.items()}

        rotation = self.inner.robots[0].controller.ee_ori_mat
        return {
            "pixels": {"image": observation["agentview_image"]} | robot(image2="eye_in_hand_image"),
            "robot_state": {
                "eef": robot(pos="eef_pos", quat="eef_quat") | {"mat": rotation},
                "gripper": robot(qpos="gripper_qpos", qvel="gripper_qvel"),
                "joints": robot(pos="joint_pos", vel="joint_vel"),
            },
        }


def make(
    task: str,
    instruction: str | None = None,
    *,
    lerobot: bool = False,
    stop_at_success: bool = True,
    render_mode: str | None = None,
    **arguments: Any,
) -> gymnasium.Env[Any, Any]:
    """A task by its suite and name, as in "libero_goal/turn_on_the_stove". Reset N is its stored
    start N. The other arguments go to LIBERO's `ControlEnv`."""
    path_of = simulator("libero.libero", PACKAGE).get_libero_path
    if "horizon" in arguments:
        raise InputError("env_args.horizon would have no effect. Set max_steps.")
    scene = Path(path_of("bddl_files"), f"{task}.bddl")
    if not scene.is_file():
        raise InputError(f"LIBERO has no {scene}. Check env_args.task, and LIBERO's config.yaml.")
    stored = Path(path_of("init_states"), f"{task}.pruned_init")
    starts = simulator("torch", "torch").load(stored, weights_only=False)
    if lerobot:
        arguments = dict.fromkeys(("camera_heights", "camera_widths"), LEROBOT_FRAME_PX) | arguments
    renders = bool(render_mode or arguments.get("use_camera_obs", True))
    control = simulator("libero.libero.envs.env_wrapper", PACKAGE).ControlEnv(
        str(scene), ignore_done=True, **{"has_offscreen_renderer": renders, **arguments}
    )
    env = _Task(
        control,
        starts,
        lerobot,
        instruction=instruction,
        stop_at_success=stop_at_success,
        render_mode=render_mode,
    )
    return gymnasium.wrappers.TimeLimit(env, HORIZON)
