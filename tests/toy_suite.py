"""A package with a suite of two tasks, installed as pip would leave it."""

import importlib
import shutil
import sys

from robotrial import extensions

ENVIRONMENT = """
import gymnasium
import numpy as np


class Walk(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-99, 99, (1,), np.float64)
    action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float64)

    def __init__(self, goal, instruction, stop_at_success):
        self.goal, self.task_description, self.stops = goal, instruction, stop_at_success

    def reset(self, *, seed=None, options=None):
        self.x = [-3.0, -2.0, -1.0, 0.0, -6.5, 7.0][seed]
        return np.array([self.x]), {}

    def step(self, action):
        self.x += float(np.clip(action[0], -1, 1))
        there = self.x == self.goal
        return np.array([self.x]), 0.0, there and self.stops, False, {"there": there}
"""

SUITE = """
from robotrial.extensions import Suite

TASKS = {
    name: {
        "env": "toy_line:Walk",
        "env_args": {"goal": goal, "instruction": words, "stop_at_success": True},
        "resets": "0-5",
        "pilot_resets": [],
        "max_steps": steps,
        "success": "info.there",
        "success_when": "any_step",
        "out_of_range": "pass",
    }
    for name, goal, words, steps in [("near", 2, "walk right", 6), ("far", -5, "walk left", 9)]
}
SUITES = {"walks": Suite(TASKS)}
"""


def installed(folder, monkeypatch):
    """The body of a fixture, which gives the folder that the package is in."""
    site = folder / "site-packages"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    release(site, "")
    yield site
    release(site, None)


def release(site, edit):
    """Install the package with this code at its end. None uninstalls it."""
    shutil.rmtree(site)
    site.mkdir()
    if edit is not None:
        info = site / "toy_walks-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: toy_walks\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("[robotrial.suites]\ntoy = toy_walks:SUITES\n")
        (info / "top_level.txt").write_text("toy_line\ntoy_walks\n")
        (site / "toy_walks.py").write_text(f"{SUITE}\n{edit}\n")
        (site / "toy_line.py").write_text(ENVIRONMENT)
    sys.modules.pop("toy_walks", None)
    importlib.invalidate_caches()
    extensions._entry_points.cache_clear()
    extensions.installed.cache_clear()
