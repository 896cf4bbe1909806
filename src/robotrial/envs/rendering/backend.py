"""Find an OpenGL back end that works on this machine."""

import functools
import importlib
import os
import subprocess
import sys
from typing import Any

import mujoco

from robotrial.errors import InputError

INSTALL = "On Debian or Ubuntu, run: sudo apt-get install libosmesa6"
PROBE_TIMEOUT_S = 60
_HEADLESS = ("egl", "osmesa")
_PROBE = """
import mujoco
context = mujoco.GLContext(8, 8)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 50).free()
context.free()
"""


def has_display() -> bool:
    """Whether a window could open. Only Linux is ever without a window system."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


@functools.cache
def context_class() -> Any:
    """MuJoCo's `GLContext` for the back end that `MUJOCO_GL` names, else the first that works."""
    if sys.platform != "linux":
        return mujoco.GLContext
    chosen = os.environ.get("MUJOCO_GL", "").strip().lower()
    candidates = [chosen] if chosen else _candidates()
    for name in candidates:
        if _works(name):
            module = name if name in _HEADLESS else "glfw"
            return importlib.import_module(f"mujoco.{module}").GLContext
    if chosen:
        raise InputError(
            f"MUJOCO_GL={chosen} cannot render on this machine. Unset it, and robotrial picks a "
            f"back end. If there is none: {INSTALL}"
        )
    raise InputError(f"Rendering needs OpenGL; tried {', '.join(candidates)}. {INSTALL}")


def release_context() -> None:
    """A context is current in one thread at most, and X ends a process that has a window's
    context and an EGL context current at once."""
    if egl := sys.modules.get("mujoco.egl"):
        egl.EGL.eglReleaseThread()


def require_own_process() -> None:
    """Call before each use of OpenGL, whose threads a fork does not copy: it would hang."""
    if _first_process() != os.getpid():
        raise InputError(
            "This process was forked from one that had already rendered, and OpenGL does not "
            'survive that. Start it with "spawn": in Gymnasium, vector_kwargs={"context": "spawn"}.'
        )


@functools.cache
def _first_process() -> int:
    return os.getpid()


def _candidates() -> list[str]:
    # With a display GLFW comes first, so that windows and offscreen frames share one OpenGL.
    return ["glfw", *_HEADLESS] if has_display() else list(_HEADLESS)


def _works(name: str) -> bool:
    """Try it in another process: a process binds to one back end for good, even a broken one."""
    try:
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE],
            env={**os.environ, "MUJOCO_GL": name},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PROBE_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        return False
    return probe.returncode == 0
