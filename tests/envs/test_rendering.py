"""A process keeps its OpenGL back end for good, so each rendering test has its own."""

import os
import shutil
import subprocess
import sys

import gymnasium
import pytest

from robotrial.envs.contracts import DRAWER_ID
from robotrial.envs.rendering import backend
from robotrial.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux's back ends")

GRAPHICS_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL", "PYOPENGL_PLATFORM")
PRELUDE = f"""
import sys, gymnasium, numpy as np, robotrial.envs
def started(mode=None):
    env = gymnasium.make({DRAWER_ID!r}, render_mode=mode)
    env.reset(seed=0)
    return env
"""
FRAMES = """
env, other, unseen = started("rgb_array"), started("rgb_array"), started()
first = env.render()
assert np.array_equal(first, other.render())
other.close()
assert np.array_equal(first, env.render())
assert first[:50].mean() > 200 > first[-50:].mean(), "The sky is not on top."
assert np.array_equal(env.step([0, 0, 1, 0])[0], unseen.step([0, 0, 1, 0])[0])
print(first.shape, first.dtype, (first != env.render()).any())
"""
WINDOW = """
import glfw, mujoco
offscreen = started("rgb_array")
offscreen.render()
env = started("human")
env.step([0, 0, 1, 0])
view, pixels = env.unwrapped._view, np.zeros((480, 640, 3), np.uint8)
glfw.make_context_current(view._window)
mujoco.mjr_readPixels(pixels, None, mujoco.MjrRect(0, 0, 640, 480), view._scene.context)
print(glfw.get_window_attrib(view._window, glfw.VISIBLE), pixels.std() > 20)
glfw.set_window_should_close(view._window, True)
env.step([0, 0, 1, 0])
env.step([0, 0, 1, 0])
env.close()
"""


@pytest.fixture(autouse=True)
def headless(monkeypatch):
    for name in GRAPHICS_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def run(code, prefix=(), **variables):
    done = subprocess.run(
        [*prefix, sys.executable, "-c", PRELUDE + code],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    if "Rendering needs OpenGL" in done.stderr:
        pytest.skip("no renderer")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_stepping_loads_no_opengl():
    code = 'started("rgb_array").step([0, 0, 0, 0]); print("OpenGL" in sys.modules)'
    assert run(code) == "False"


def test_frames_need_no_display_or_setting_and_leave_the_physics_alone():
    assert run(FRAMES) == "(480, 640, 3) uint8 True"


def test_osmesa_stands_in_for_a_broken_egl_and_exits_quietly():
    code = 'env = started("rgb_array"); env.render(); print("mujoco.osmesa" in sys.modules)'
    assert run(code, MUJOCO_EGL_DEVICE_ID="99") == "True"


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="no virtual display")
def test_human_mode_draws_in_a_window_that_may_be_closed():
    assert run(WINDOW, prefix=["xvfb-run", "-a"]) == "1 True"


def test_human_mode_without_a_display_says_what_to_use():
    with pytest.raises(InputError, match=r"needs a display.*rgb_array"):
        gymnasium.make(DRAWER_ID, render_mode="human").reset(seed=0)


def test_no_back_end_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(backend, "_works", lambda name: False)
    with pytest.raises(InputError, match=r"tried egl, osmesa.*apt-get install libosmesa6"):
        backend.context_class.__wrapped__()


def test_a_back_end_that_the_user_chose_is_not_replaced(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "glfw")
    with pytest.raises(InputError, match="MUJOCO_GL=glfw cannot render"):
        backend.context_class.__wrapped__()
