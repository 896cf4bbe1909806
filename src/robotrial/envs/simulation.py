"""What the bundled environments share: a MuJoCo model, its stepping and its rendering."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import gymnasium
import mujoco
import numpy as np

from robotrial.envs.arguments import require_known
from robotrial.envs.rendering.offscreen import Offscreen
from robotrial.envs.rendering.window import Window
from robotrial.errors import InputError, RobotrialError

ASSETS = Path(__file__).parent / "assets"
START_KEY = "start"  # The keyframe in which an arm on the table begins.
RENDER_MODES = ("human", "rgb_array")
FRAME_WIDTH_PX, FRAME_HEIGHT_PX = 640, 480
OLDEST_SCENE_MUJOCO = (3, 14)  # The underwater tasks' contacts are tested on nothing older.

Observation = TypeVar("Observation")


def load_model(file_name: str) -> mujoco.MjModel:
    """Compile one of the bundled MJCF files."""
    return mujoco.MjModel.from_xml_path(str(ASSETS / file_name))


def load_scene(file_name: str, elements: str) -> mujoco.MjModel:
    """Compile a bundled MJCF file together with more elements, which may include other files."""
    if tuple(map(int, mujoco.__version__.split(".")[:2])) < OLDEST_SCENE_MUJOCO:
        oldest = ".".join(map(str, OLDEST_SCENE_MUJOCO))
        raise InputError(
            f"The underwater tasks need MuJoCo {oldest} or later, and this is "
            f'{mujoco.__version__}. Run `pip install "mujoco>={oldest}"`, in another virtual '
            "environment if a simulator of yours pins this one."
        )
    files = {path.name: path.read_bytes() for path in ASSETS.glob("*.xml")}
    text = f'<mujoco><include file="{file_name}"/>{elements}</mujoco>'
    return mujoco.MjModel.from_xml_string(text, files)


def channels(part: slice) -> tuple[str, ...]:
    """The names in a trace of a part of the observation."""
    return tuple(f"observation[{index}]" for index in range(part.start, part.stop))


class SimulatedEnv(gymnasium.Env[Observation, np.ndarray], ABC):
    """Base of the bundled environments.

    Keep no views into `model` or `data` in attributes: a copied or pickled environment would
    detach them, and read frozen values without any error.
    """

    metadata = {"render_modes": list(RENDER_MODES)}  # noqa: RUF012 (Gymnasium declares it so)
    action_modes: ClassVar[Collection[str]]
    frame_size_px = FRAME_WIDTH_PX, FRAME_HEIGHT_PX
    """The width and height of what `render` gives. Set it before the first frame."""

    def __init__(
        self,
        model: mujoco.MjModel,
        substeps: int,
        action_mode: str,
        terminate_on_success: bool,
        render_mode: str | None,
    ) -> None:
        require_known("action_mode", action_mode, self.action_modes)
        if not isinstance(terminate_on_success, bool | np.bool_):
            raise InputError(
                f"terminate_on_success is {terminate_on_success!r}. Use true or false, without "
                "quotes."
            )
        if render_mode is not None:
            require_known("render_mode", render_mode, RENDER_MODES)
        self.model = model
        self.data = mujoco.MjData(model)
        self.substeps = substeps
        self.action_mode, self.render_mode = action_mode, render_mode
        self.terminate_on_success = bool(terminate_on_success)
        self.metadata = {**self.metadata, "render_fps": round(1 / self.dt)}
        self._has_reset = False
        self._view: Offscreen | Window | None = None

    @property
    def dt(self) -> float:
        """The control period, in seconds."""
        return float(self.substeps * self.model.opt.timestep)

    def render(self) -> Any:
        """An RGB frame in `rgb_array` mode. In `human` mode, redraw the window."""
        if self.render_mode is None:
            raise InputError('render() needs a mode. Make the env with render_mode="rgb_array".')
        self._require_reset("render")
        if self._view is None:
            size = self.frame_size_px
            self._view = (
                Window(self.model, *size, self.dt)
                if self.render_mode == "human"
                else Offscreen(self.model, *size)
            )
        return self._view.draw(self.data)

    def close(self) -> None:
        if self._view is not None:
            self._view.close()
            self._view = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_view": None}  # An OpenGL context cannot be copied.

    def _begin_episode(
        self, seed: int | None, options: dict[str, Any] | None, key: str | None
    ) -> None:
        """Seed `np_random`, and wipe all of `data` (solver warm start too) back to a keyframe
        or, without one, to the pose that the model was written in."""
        if options:
            raise InputError(f"reset() takes no options, but got {options!r}. Pass only a seed.")
        super().reset(seed=seed)
        mujoco.mj_resetDataKeyframe(self.model, self.data, self.model.key(key).id if key else -1)
        self._has_reset = True

    def _require_reset(self, call: str) -> None:
        if not self._has_reset:
            raise InputError(f"{call}() came before reset(). Call env.reset(seed=...) first.")

    @abstractmethod
    def _sense(self) -> tuple[Observation, dict[str, Any]]:
        """The step's one sample of the sensors and the contract: the observation and info."""

    def _report(self) -> tuple[Observation, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        return self._sense()

    def _finish_step(self) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Run one control period with the commands that were set, and give what `step` gives."""
        self._advance()
        observation, info = self._report()
        success = info["is_success"]
        return observation, float(success), success and self.terminate_on_success, False, info

    def _integrate(self) -> None:
        mujoco.mj_step(self.model, self.data, self.substeps)

    def _advance(self) -> None:
        """Run one control period."""
        model, data = self.model, self.data
        self._integrate()
        warnings = data.warning.number.tolist()
        if any(warnings):
            # MuJoCo restarts a diverged simulation and carries on, which would pass for an outcome.
            self._has_reset = False
            names = [mujoco.mjtWarning(kind).name for kind, count in enumerate(warnings) if count]
            raise RobotrialError(
                f"The simulation broke down ({', '.join(names)}), so the episode has no outcome. "
                "Check any change you made to the model or its state, then reset."
            )
        mujoco.mj_kinematics(model, data)  # mj_step leaves positions one substep stale.
