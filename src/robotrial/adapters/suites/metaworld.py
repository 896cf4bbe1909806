"""Meta-World's MT10 and MT50: 50 stored scenes a task, and success at any step.

The suites that end in `-lerobot` follow LeRobot, which draws a scene from each seed and shows the
policy a camera.
"""

import sys
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any
from unittest import mock

import gymnasium
import numpy as np
from gymnasium import spaces

from robotrial.adapters.suites import simulator
from robotrial.errors import InputError, suggest
from robotrial.extensions import Suite

HORIZON = 500  # steps
SEED = 42  # of the scenes, as in Meta-World's manual
LEROBOT_CAMERA, LEROBOT_CAMERA_POSITION_M = "corner2", (0.75, 0.075, 0.7)
INSTRUCTIONS: dict[str, str] = tomllib.loads(
    files(__package__).joinpath("metaworld_tasks.toml").read_text("utf-8")
)
TASKS = {
    "MT10": (
        *("reach-v3", "push-v3", "pick-place-v3", "door-open-v3", "drawer-open-v3"),
        *("drawer-close-v3", "button-press-topdown-v3", "peg-insert-side-v3"),
        *("window-open-v3", "window-close-v3"),
    ),
    "MT50": tuple(INSTRUCTIONS),
}


def _suite(tasks: Iterable[str], arguments: dict[str, Any], **keys: Any) -> Suite:
    return Suite(
        {
            task: {
                "env": f"{__name__}:make",
                "env_args": {
                    "task": task,
                    "instruction": INSTRUCTIONS[task],
                    "stop_at_success": True,
                    **arguments,
                },
                "max_steps": HORIZON,
                "success": "info.success",
                "success_when": "any_step",
                "out_of_range": "pass",  # Its own scripted policies leave the clipping to it.
                **keys,
            }
            for task in tasks
        },
        shares_process=True,
    )


SUITES = {
    name: _suite(tasks, {"benchmark": name, "seed": SEED}, resets="0-49", pilot_resets=[])
    for name, tasks in TASKS.items()
} | {
    f"{name}-lerobot": _suite(tasks, {"lerobot": True}, resets="1000-1049")
    for name, tasks in TASKS.items()
}


@cache
def _scenes(tasks: tuple[str, ...], seed: int) -> tuple[list[Any], Any]:
    """The scenes of the last of these tasks, and the state in which they leave NumPy's generator.

    A benchmark draws the scenes of all its tasks in turn from that generator. No draw depends on
    the physics, which is most of the cost, so that is left out."""
    metaworld, outside = simulator("metaworld", "metaworld"), np.random.get_state()
    earlier = tasks[:-1]
    state = _scenes(earlier, seed)[1] if earlier else np.random.RandomState(seed).get_state()
    np.random.set_state(state)
    try:
        with mock.patch.object(metaworld.SawyerXYZEnv, "do_simulation", _stand_still):
            return metaworld.MT1(tasks[-1]).train_tasks, np.random.get_state()
    finally:
        np.random.set_state(outside)


def _stand_still(sawyer: Any, *_: Any, **__: Any) -> None:
    """Takes the place of a step of the physics. A reset still reads where the bodies are."""
    import mujoco

    mujoco.mj_kinematics(sawyer.model, sawyer.data)


class _Task(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Meta-World ignores the seed of a reset. Here it is the number of one of the `scenes`, or,
    without those, the seed from which a scene is drawn."""

    def __init__(
        self, env: Any, scenes: list[Any] | None, instruction: str | None, stop_at_success: bool
    ) -> None:
        super().__init__(env)
        self.task_description = instruction
        self._sawyer, self._scenes, self._stops = env, scenes, stop_at_success

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        import mujoco

        # Its reset places the goal's marker before it clears the last episode's state.
        mujoco.mj_resetData(self._sawyer.model, self._sawyer.data)
        if self._scenes is None:
            if seed is not None:
                self._sawyer.seed(seed)
        elif seed is None or seed >= len(self._scenes):
            raise InputError(f"Meta-World has the scenes 0-{len(self._scenes) - 1}, and no {seed}.")
        else:
            self._sawyer.set_task(self._scenes[seed])
        return self.env.reset()

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, _, _, info = self.env.step(action)
        return observation, reward, self._stops and bool(info["success"]), False, info

    def render(self) -> Any:
        self._take_context()
        return self.env.render()

    def close(self) -> None:
        self._take_context()
        self.env.close()

    def _take_context(self) -> None:
        """Gymnasium draws in whichever OpenGL context is current, which may be a neighbour's."""
        if viewer := self._sawyer.mujoco_renderer.viewer:
            viewer.make_context_current()


class _AsLeRobot(gymnasium.ObservationWrapper[Any, Any, Any]):
    """The camera, which hangs upside down, and the hand's position and opening."""

    def __init__(self, env: _Task) -> None:
        super().__init__(env)
        size = env.get_wrapper_attr("height"), env.get_wrapper_attr("width")
        self.observation_space = spaces.Dict(
            pixels=spaces.Box(0, 255, (*size, 3), np.uint8),
            agent_pos=spaces.Box(-np.inf, np.inf, (4,), np.float64),
        )

    def observation(self, observation: Any) -> dict[str, Any]:
        return {"pixels": self.render(), "agent_pos": observation[:4]}

    def render(self) -> Any:
        frame: Any = self.env.render()
        return frame[::-1, ::-1].copy()


def make(
    task: str,
    instruction: str | None = None,
    *,
    benchmark: str | None = None,
    seed: int = SEED,
    one_hot: bool = False,
    lerobot: bool = False,
    stop_at_success: bool = True,
    **arguments: Any,
) -> gymnasium.Env[Any, Any]:
    """A task by its name. Reset N is its scene N in the `benchmark` of this `seed`, as in
    `metaworld.MT10(seed)`. With no benchmark, a reset is the seed from which a scene is drawn. The
    other arguments go to Meta-World's class."""
    metaworld = simulator("metaworld", "metaworld")
    tasks = TASKS.get(benchmark or "MT50", ())
    if task not in tasks:
        mend = suggest(task, tasks) if tasks else suggest(str(benchmark), TASKS)
        raise InputError(f'Meta-World\'s {benchmark or "MT50"} has no task "{task}". {mend}')
    if one_hot and (lerobot or not benchmark):
        raise InputError("env_args.one_hot is for the suites MT10 and MT50. Remove it.")
    if lerobot:
        if "camera_name" in arguments or "camera_id" in arguments:
            raise InputError(f"this suite has LeRobot's camera, {LEROBOT_CAMERA}. Name no other.")
        arguments |= {"render_mode": "rgb_array", "camera_name": LEROBOT_CAMERA}
    sawyer = metaworld.ALL_V3_ENVIRONMENTS[task](**arguments)
    sawyer.max_path_length = sys.maxsize  # It could not be stepped past its own limit.
    scenes, _ = _scenes(tasks[: tasks.index(task) + 1] if benchmark else (task,), seed)
    sawyer.set_task(scenes[0])
    sawyer.observation_space = sawyer.sawyer_observation_space  # Now it shows the goal.
    if not benchmark:
        sawyer._freeze_rand_vec, sawyer.seeded_rand_vec = False, True
    env: Any = _Task(sawyer, scenes if benchmark else None, instruction, stop_at_success)
    env.has_lerobot_variant = not lerobot
    if lerobot:
        sawyer.model.camera(LEROBOT_CAMERA).pos = LEROBOT_CAMERA_POSITION_M
        env = _AsLeRobot(env)
    else:
        scripted = simulator("metaworld.policies", "metaworld").ENV_POLICY_MAP[task]
        sawyer.make_expert = lambda: _expert(scripted(), sawyer.observation_space.shape[0])
    if one_hot:
        wrappers = simulator("metaworld.wrappers", "metaworld")
        env = wrappers.OneHotWrapper(env, tasks.index(task), len(tasks))
    return gymnasium.wrappers.TimeLimit(env, HORIZON)


def _expert(scripted: Any, width: int) -> Any:
    """Meta-World's scripted policy, which takes the observation without a task's number."""
    return lambda observation: scripted.get_action(observation[:width])
