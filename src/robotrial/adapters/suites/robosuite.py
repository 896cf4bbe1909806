"""The tasks of robosuite's benchmark, judged by its `_check_success()` at any step."""

import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from robotrial.adapters.suites import simulator
from robotrial.errors import InputError, suggest
from robotrial.extensions import Suite

HORIZON = 500  # steps, as in robosuite's benchmark
FRAME_PX = 512  # of a video
_BASE = "robosuite.environments.base"
_ONE_ARM = {  # robosuite has no instructions.
    "Lift": "lift the cube",
    "Stack": "stack the red cube on the green cube",
    "PickPlaceCan": "put the can in its bin",
    "PickPlaceMilk": "put the milk in its bin",
    "NutAssemblyRound": "put the round nut on the round peg",
    "Door": "turn the handle and open the door",
    "Wipe": "wipe the table clean",
}
_TWO_ARM = {
    "TwoArmLift": "lift the pot by its handles and keep it level",
    "TwoArmPegInHole": "put the peg through the hole",
    "TwoArmHandover": "pick up the hammer and hand it to the other arm",
}

Step = tuple[Any, float, bool, bool, dict[str, Any]]


def _suite(instructions: Mapping[str, str], robots: list[str]) -> Suite:
    return Suite(
        {
            task: {
                "env": f"{__name__}:make",
                "env_args": {
                    "task": task,
                    "instruction": instruction,
                    "robots": robots,
                    "use_camera_obs": False,
                    "stop_at_success": True,
                },
                "resets": "0-49",
                "max_steps": HORIZON,
                "success": "info.is_success",
                "success_when": "any_step",
                "out_of_range": "pass",  # Its controllers clip them.
            }
            for task, instruction in instructions.items()
        }
    )


SUITES = {"one-arm": _suite(_ONE_ARM, ["Panda"]), "two-arm": _suite(_TWO_ARM, ["Panda", "Panda"])}


class RobosuiteEnv(gymnasium.Env[Any, Any]):
    """A robosuite environment behind Gymnasium's API, with no time limit. A subclass says how an
    episode begins. LIBERO is built on this too."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self, inner: Any, instruction: str | None, stop_at_success: bool, render_mode: str | None
    ) -> None:
        self.inner = inner
        self.task_description = instruction
        self.render_mode = render_mode
        self.control_hz = inner.control_freq
        self._stops = stop_at_success
        low, high = inner.action_spec
        self.action_space = spaces.Box(low, high, dtype=np.float64)
        self.observation_space = _space(self._shown(inner._get_observations(force_update=True)))

    @property
    def sim(self) -> Any:
        """Where robotrial looks for the MuJoCo model and state."""
        return self.inner.sim

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._take_context()
        observation = self._begin(int(self.np_random.integers(2**31)) if seed is None else seed)
        return self._shown(observation), {"is_success": bool(self.inner._check_success())}

    def step(self, action: Any) -> Step:
        self._take_context()
        observation, reward, done, info = self.inner.step(action)
        success = bool(self.inner._check_success())
        ended = self._stops if success else bool(done)  # Wipe is also done after a collision.
        return self._shown(observation), float(reward), ended, False, info | {"is_success": success}

    def render(self) -> Any:
        self._take_context()
        cameras = self.sim.model.camera_names
        camera = "agentview" if "agentview" in cameras else cameras[0]
        return self.sim.render(FRAME_PX, FRAME_PX, camera_name=camera)[::-1]  # OpenGL's rows rise.

    def close(self) -> None:
        self._take_context()
        self.inner.close()

    def _begin(self, seed: int) -> Mapping[str, Any]:
        """Start an episode, and give robosuite's first observation."""
        raise NotImplementedError

    def _shown(self, observation: Mapping[str, Any]) -> dict[str, Any]:
        """What the policy sees of robosuite's observation."""
        return dict(observation)

    def _take_context(self) -> None:
        """robosuite draws in whichever OpenGL context is current, which may be a neighbour's."""
        if context := getattr(self.sim, "_render_context_offscreen", None):
            context.gl_ctx.make_current()


def _space(value: Any) -> spaces.Space[Any]:
    if isinstance(value, Mapping):
        return spaces.Dict([(key, _space(part)) for key, part in value.items()])
    array = np.asarray(value)
    if array.dtype == np.uint8:
        return spaces.Box(0, 255, array.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, array.shape, np.float64)


class _Task(RobosuiteEnv):
    """robosuite takes a seed only when an environment is made, so each reset makes one."""

    def __init__(self, kind: Any, arguments: Mapping[str, Any], **settings: Any) -> None:
        self._kind, self._arguments = kind, arguments
        super().__init__(self._made(0), **settings)

    def _made(self, seed: int) -> Any:
        np.random.seed(seed % 2**32)  # Release 1.4 draws from this, and 1.5 from its own generator.
        base = simulator(_BASE, "robosuite").MujocoEnv
        own = {"seed": seed} if "seed" in inspect.signature(base.__init__).parameters else {}
        return self._kind(**self._arguments, **own, ignore_done=True, renderer="mujoco")

    def _begin(self, seed: int) -> Any:
        self.inner.close()
        self.inner = self._made(seed)
        return self.inner.reset()


def make(
    task: str,
    instruction: str | None = None,
    *,
    stop_at_success: bool = True,
    render_mode: str | None = None,
    **arguments: Any,
) -> gymnasium.Env[Any, Any]:
    """A task by its name in robosuite, to which the other arguments go. Reset N gives the start of
    `robosuite.make(task, seed=N).reset()`."""
    kinds = simulator(_BASE, "robosuite").REGISTERED_ENVS
    if task not in kinds:
        raise InputError(f'robosuite has no task "{task}". {suggest(task, kinds)}')
    if "horizon" in arguments:
        raise InputError("env_args.horizon would have no effect. Set max_steps.")
    renders = bool(render_mode or arguments.get("use_camera_obs", True))
    env = _Task(
        kinds[task],
        {"has_offscreen_renderer": renders, **arguments},
        instruction=instruction,
        stop_at_success=stop_at_success,
        render_mode=render_mode,
    )
    return gymnasium.wrappers.TimeLimit(env, HORIZON)
