"""Frames as arrays, with or without a display."""

import atexit
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mujoco
import numpy as np

from robotrial.envs.rendering.backend import context_class, release_context, require_own_process
from robotrial.envs.rendering.scene import Scene


class Offscreen:
    """Renders RGB frames of one size, from any thread."""

    def __init__(self, model: mujoco.MjModel, width_px: int, height_px: int) -> None:
        require_own_process()
        self._gl = context_class()(width_px, height_px)
        self.lock = threading.RLock()
        with _current(self._gl):
            self.scene = Scene(model, offscreen=True)
            mujoco.mjr_resizeOffscreen(width_px, height_px, self.scene.context)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.scene.context)
        self._viewport = mujoco.MjrRect(0, 0, width_px, height_px)
        self.close = weakref.finalize(self, _free, self._gl, self.scene, os.getpid())
        atexit.register(self.close)  # Registered after the back end's clean-up, so it runs first.

    def draw(self, data: mujoco.MjData, depth: np.ndarray | None = None) -> np.ndarray:
        """A new uint8 array of shape (height, width, 3). `depth`, float32 of shape (height, width),
        is filled with OpenGL's depth buffer, whose first row is the bottom one."""
        require_own_process()
        pixels = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        with self.lock, _current(self._gl):
            self.scene.draw(data, self._viewport)
            mujoco.mjr_readPixels(pixels, depth, self._viewport, self.scene.context)
        return pixels[::-1].copy()  # OpenGL's first row is the bottom one.


@contextmanager
def _current(gl: Any) -> Iterator[None]:
    gl.make_current()
    try:
        yield
    finally:
        release_context()
        if type(gl).__module__ == "mujoco.glfw":
            sys.modules["glfw"].make_context_current(None)


def _free(gl: Any, scene: Scene, process: int) -> None:
    if process == os.getpid():
        gl.make_current()  # Otherwise the buffers of another environment's context would be freed.
        scene.context.free()
        gl.free()
    gl.free = lambda: None  # Its __del__ frees again, which OSMesa's cannot do at exit.
