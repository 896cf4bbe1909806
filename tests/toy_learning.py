"""A small task with a camera, two action interfaces and an expert, for studies that train."""

ENVIRONMENT = """
import os
import gymnasium
import numpy as np
from robotrial.observations import Later, LazyObservation

STRIDE = 0.125

class Slide(gymnasium.Env):
    action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float32)
    observation_space = gymnasium.spaces.Dict(
        state=action_space, image=gymnasium.spaces.Box(0, 255, (16, 16, 3), np.uint8)
    )
    dt = 0.1

    def __init__(self, action_mode="target"):
        self.action_mode = action_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if str(seed) == os.environ.get("TOY_RAISE"):
            raise RuntimeError("the cable came loose")
        self.x, self.goal, self.jammed = 0.0, self.np_random.uniform(0.4, 0.9), seed % 4 == 1
        return self.observe(), {"goal": self.goal}

    def step(self, action):
        move = float(action[0]) - (self.x if self.action_mode == "target" else 0)
        reversed_ = self.action_mode == "delta" and os.environ.get("TOY_REVERSED")
        self.x += 0 if self.jammed else np.clip(-move if reversed_ else move, -STRIDE, STRIDE)
        there = bool(abs(self.x - self.goal) < 0.01)
        return self.observe(), 0.0, there, False, {"is_success": there, "x": self.x}

    def observe(self):
        def image(goal=self.goal):
            picture = np.zeros((16, 16, 3), np.uint8)
            picture[:, int(16 * goal)] = 255
            return picture

        return LazyObservation(state=np.array([self.x], np.float32), image=Later(image))

    def make_expert(self):
        return Expert(self)

class Expert:
    def __init__(self, env):
        self.env = env

    def reset(self, seed):
        pass

    def __call__(self, observation):
        move = min(STRIDE, self.env.goal - self.env.x)
        self.commands = {"target": np.float32([self.env.x + move]), "delta": np.float32([move])}
        return self.commands[self.env.action_mode]
"""

RECORDED = """\
format = 1
title = "Recorded"

[setup]
env = "slide.py:Slide"
policy = "still.py:act"
resets = "1002-1003"
max_steps = 12
demos = { folder = "demos", resets = "100-119", episodes = 6, validation = 2, replay_gate = 3 }
"""

TRAINED = """\
format = 1
title = "Trained"

[setup]
env = "slide.py:Slide"
policy = "robotrial.learn:Policy"
checkpoint = "checkpoints/{family}-{run}.safetensors"
runs = [17, 43]
scheduler = "sync"
scheduler_args = { execute = 8 }
resets = "1002-1003"
max_steps = 12
demos = { folder = "demos", resets = "100-119", episodes = 6, validation = 2, replay_gate = 3 }
train = { windows = 32, args = { batch = 16 } }

[factors.family.act]
train.family = "act"

[factors.family.diffusion]
train.family = "diffusion"

[factors.family.bc]
train.family = "bc"

[factors.family.expert]
policy = "expert"
scheduler_args.execute = 1

[diagnostics.position]
channel = "info.x"
reduce = "mean"

[[contrasts]]
compare = { family = ["act", "expert"] }
"""


def write(folder, protocol):
    folder.mkdir(exist_ok=True)
    still = "def act(observation):\n    return [0.0]\n"
    for name, text in {
        "protocol.toml": protocol,
        "slide.py": ENVIRONMENT,
        "still.py": still,
    }.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def failures(study):
    return "\n".join(check.detail for check in study.verify().checks if check.status == "fail")
