"""The wrist camera. It draws a state that was set aside, so a frame can wait until it is read."""

import math
from functools import cached_property
from typing import Any

import mujoco
import numpy as np

from robotrial.envs.rendering.offscreen import Offscreen
from robotrial.envs.underwater.optics import Light, through_water

BEHIND_CAMERA = 1  # The group of rov.xml's geoms that it leaves out.


class WristCamera:
    def __init__(self, model: mujoco.MjModel, height_px: int, width_px: int) -> None:
        self._model, self._size = model, (width_px, height_px)
        self._open: tuple[Offscreen, mujoco.MjData] | None = None

    def frame(
        self, qpos: np.ndarray, mocap_pos: np.ndarray, mocap_quat: np.ndarray, light: Light | None
    ) -> np.ndarray:
        if self._open is None:
            self._open = self._offscreen(), mujoco.MjData(self._model)
        offscreen, data = self._open
        with offscreen.lock:
            data.qpos, data.mocap_pos, data.mocap_quat = qpos, mocap_pos, mocap_quat
            mujoco.mj_kinematics(self._model, data)
            mujoco.mj_camlight(self._model, data)
            if light is None:
                return offscreen.draw(data)
            data.light_xdir[0], depth = light.sun, np.empty(self._size[::-1], np.float32)
            pixels = offscreen.draw(data, depth)
        return through_water(pixels, self._range_m(depth[::-1]), light)

    def close(self) -> None:
        if self._open is not None:
            self._open[0].close()
            self._open = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_open": None}  # An OpenGL context cannot be copied.

    def _range_m(self, depth: np.ndarray) -> np.ndarray:
        """How far each pixel's surface is from the lens, given OpenGL's depth buffer."""
        planes, extent = self._model.vis.map, float(self._model.stat.extent)
        near, far = planes.znear * extent, planes.zfar * extent
        return np.asarray(self._slant * near / (1 - depth * (1 - near / far)))

    @cached_property
    def _slant(self) -> np.ndarray:
        """The length of each pixel's ray, for a unit of depth."""
        width, height = self._size
        focal_px = height / 2 / math.tan(math.radians(self._model.camera("wrist").fovy[0]) / 2)
        across, down = (np.arange(count) - (count - 1) / 2 for count in (width, height))
        return np.asarray(np.hypot(1, np.hypot(across, down[:, None]) / focal_px), np.float32)

    def _offscreen(self) -> Offscreen:
        offscreen = Offscreen(self._model, *self._size)
        scene = offscreen.scene
        scene.camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        scene.camera.fixedcamid = self._model.camera("wrist").id
        scene.options.geomgroup[BEHIND_CAMERA] = 0
        scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = 0  # On a CPU they cost many frames' time.
        return offscreen
