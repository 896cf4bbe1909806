"""The wrist camera. It draws a state that was set aside, so a frame can wait until it is read."""

from typing import Any

import mujoco
import numpy as np

from robotrial.envs.rendering.offscreen import Offscreen

BEHIND_CAMERA = 1  # The group of rov.xml's geoms that it leaves out.


class WristCamera:
    def __init__(self, model: mujoco.MjModel, height_px: int, width_px: int) -> None:
        self._model, self._size = model, (width_px, height_px)
        self._open: tuple[Offscreen, mujoco.MjData] | None = None

    def frame(self, qpos: np.ndarray, mocap_pos: np.ndarray) -> np.ndarray:
        if self._open is None:
            self._open = self._offscreen(), mujoco.MjData(self._model)
        offscreen, data = self._open
        with offscreen.lock:
            data.qpos, data.mocap_pos = qpos, mocap_pos
            mujoco.mj_kinematics(self._model, data)
            mujoco.mj_camlight(self._model, data)
            return offscreen.draw(data)

    def close(self) -> None:
        if self._open is not None:
            self._open[0].close()
            self._open = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_open": None}  # An OpenGL context cannot be copied.

    def _offscreen(self) -> Offscreen:
        offscreen = Offscreen(self._model, *self._size)
        scene = offscreen.scene
        scene.camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        scene.camera.fixedcamid = self._model.camera("wrist").id
        scene.options.geomgroup[BEHIND_CAMERA] = 0
        scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = 0  # On a CPU they cost many frames' time.
        return offscreen
