"""A small study with stages, in which each reset and policy stops at a known stage."""

from robotrial import Study

ENVIRONMENT = """
import gymnasium
import numpy as np

class Ladder(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1e6, (1,), np.float64)
    action_space = gymnasium.spaces.Box(0, 9, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seed, self.rung = seed, 0
        return np.array([float(seed)]), {"rung": 0}

    def step(self, action):
        self.rung = min(self.rung + 1, int(action[0]))
        info = {"rung": self.rung, "is_success": self.rung == 4}
        return np.array([float(self.seed)]), 0.0, self.rung == 4, False, info
"""

POLICIES = """
import numpy as np

def weak(observation):
    return np.array([observation[0] % 5])

def strong(observation):
    return np.array([min(observation[0] % 5 + 2, 4)])
"""

METRICS = """
import os

assert "LADDER_UNTRUSTED" not in os.environ

def height(trace):
    return trace["info.rung"].max()
"""

PROTOCOL = """\
format = 1
title = "Ladder"

[setup]
env = "ladder.py:Ladder"
resets = "1000-1019"
max_steps = 6

[factors.policy.weak]
policy = "policies.py:weak"

[factors.policy.strong]
policy = "policies.py:strong"

[stages]
reach = "info.rung >= 1"
grasp = "info.rung >= 2"
lift = "info.rung >= 3"
place = "info.is_success"

[metrics]
height = "metrics.py:height"

[[claims]]
name = "strong gets further"
metric = "progress"
compare = { policy = ["strong", "weak"] }
supported_if = "lower > 0"
refuted_if = "estimate <= 0"

[[claims]]
name = "strong grasps"
metric = "grasp"
where = { policy = "strong" }
interval = "wilson"
supported_if = "lower > 0.8"
refuted_if = "upper < 0.8"
"""

FILES = {
    "protocol.toml": PROTOCOL,
    "ladder.py": ENVIRONMENT,
    "policies.py": POLICIES,
    "metrics.py": METRICS,
}


def write(folder):
    folder.mkdir(exist_ok=True)
    for name, text in FILES.items():
        (folder / name).write_bytes(text.encode())
    return folder


def finished(folder):
    study = Study(write(folder))
    study.freeze()
    study.run(workers=1, progress=False)
    return folder
