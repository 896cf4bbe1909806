"""Frames as arrays, with or without a display."""

import atexit
import weakref
from typing import Any

import mujoco
import numpy as np

from robotrial.envs.rendering.backend import context_class
from robotrial.envs.rendering.scene import Scene


class Offscreen:
    """Renders RGB frames of one size."""

    def __init__(self, model: mujoco.MjModel, width_px: int, height_px: int) -> None:
        self._gl = context_class()(width_px, height_px)
        self._gl.make_current()
        self.scene = Scene(model, offscreen=True)
        mujoco.mjr_resizeOffscreen(width_px, height_px, self.scene.context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.scene.context)
        self._viewport = mujoco.MjrRect(0, 0, width_px, height_px)
        self.close = weakref.finalize(self, _free, self._gl, self.scene)
        atexit.register(self.close)  # Registered after the back end's clean-up, so it runs first.

    def draw(self, data: mujoco.MjData) -> np.ndarray:
        """A new uint8 array of shape (height, width, 3)."""
        self._gl.make_current()
        self.scene.draw(data, self._viewport)
        pixels = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        mujoco.mjr_readPixels(pixels, None, self._viewport, self.scene.context)
        return pixels[::-1].copy()  # OpenGL's first row is the bottom one.


def _free(gl: Any, scene: Scene) -> None:
    gl.make_current()  # Otherwise the buffers of another environment's context would be freed.
    scene.context.free()
    gl.free()
    gl.free = lambda: None  # Its __del__ frees again, which OSMesa's cannot do at exit.
