"""A window that shows the simulation in real time."""

import importlib
import os
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mujoco

from robotrial.envs.rendering.backend import has_display, release_context
from robotrial.envs.rendering.scene import Scene
from robotrial.errors import InputError

_INSTEAD = 'Use render_mode="rgb_array", which needs no display.'


class Window:
    """Shows a frame every `period_s`. If the user closes it, the episode goes on unseen."""

    def __init__(
        self, model: mujoco.MjModel, width_px: int, height_px: int, period_s: float
    ) -> None:
        self._glfw: Any = importlib.import_module("glfw")
        self._window = _open(self._glfw, width_px, height_px)
        with _current(self._glfw, self._window):
            self._scene = Scene(model, offscreen=False)
        self._period_s = period_s
        self._shown_at = time.monotonic()
        self.close = weakref.finalize(self, _free, self._glfw, self._window, self._scene)

    def draw(self, data: mujoco.MjData) -> None:
        if not self.close.alive:
            return
        glfw, window = self._glfw, self._window
        with _current(glfw, window):
            self._scene.draw(data, mujoco.MjrRect(0, 0, *glfw.get_framebuffer_size(window)))
            time.sleep(max(0.0, self._shown_at + self._period_s - time.monotonic()))
            self._shown_at = time.monotonic()
            glfw.swap_buffers(window)
        glfw.poll_events()
        if glfw.window_should_close(window):
            self.close()


def _open(glfw: Any, width_px: int, height_px: int) -> Any:
    if not has_display():
        raise InputError(f'render_mode="human" needs a display, and DISPLAY is unset. {_INSTEAD}')
    if os.environ.get("PYOPENGL_PLATFORM", "").lower() == "osmesa":
        raise InputError(
            'render_mode="human" cannot open a window in a process that renders with OSMesa. '
            f"Unset MUJOCO_GL and PYOPENGL_PLATFORM. Or: {_INSTEAD}"
        )
    window = None
    if glfw.init():
        glfw.default_window_hints()  # An offscreen GLFW context leaves the hint "invisible" behind.
        release_context()
        window = glfw.create_window(width_px, height_px, "robotrial", None, None)
    if not window:
        raise InputError(
            f"No OpenGL window would open on the display {os.environ.get('DISPLAY', '')!r}. On "
            f"Debian or Ubuntu, run: sudo apt-get install libgl1 libglx-mesa0. Or: {_INSTEAD}"
        )
    return window


@contextmanager
def _current(glfw: Any, window: Any) -> Iterator[None]:
    release_context()
    glfw.make_context_current(window)
    try:
        yield
    finally:
        glfw.make_context_current(None)


def _free(glfw: Any, window: Any, scene: Scene) -> None:
    with _current(glfw, window):
        scene.context.free()
    glfw.destroy_window(window)
