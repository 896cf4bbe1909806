"""A small study to break in every way, and the means to forge its evidence."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np

ENVIRONMENT = """
import os
import gymnasium
import numpy as np

class Line(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-99, 99, (1,), np.float64)
    action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float32)
    dt = 0.1
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, render_mode=None, offset=0.0):
        self.offset = offset

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seed, self.over = seed, False
        self.x = self.np_random.uniform(-1, 0) + self.offset
        self.grip = self.np_random.uniform(0.8, 1.2)
        return np.array([self.x]), {"grip": self.grip, "x": self.x}

    def step(self, action):
        assert not self.over, "stepped after the end"
        self.trouble()
        self.x += 0.2 * self.grip * float(action[0])
        self.over = self.x >= 1
        return np.array([self.x]), self.x, self.over, False, {"x": self.x, "is_success": self.over}

    def render(self):
        picture = np.zeros((40, 320, 3), np.uint8)
        picture[:, int(100 * (self.x + 1))] = 255
        return picture

    def trouble(self):
        import time
        time.sleep(float(os.environ.get("TOY_DELAY", 0)))
        troubles = dict(pair.split("=") for pair in os.environ.get("TOY_TROUBLE", "").split())
        kind = troubles.get(str(self.seed))
        if kind == "raise":
            raise RuntimeError("the cable came loose")
        if kind == "crash":
            os._exit(7)
        if kind == "hang":
            time.sleep(600)
"""

POLICIES = """
import os
import numpy as np
from gains import SLOW

if marker := os.environ.get("TOY_IMPORTED"):
    open(marker, "w").close()

def slow(observation):
    return np.array([SLOW])

class Noisy:
    def __init__(self, checkpoint):
        self.speed = float(open(checkpoint).read())

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)

    def __call__(self, observation):
        return np.array([self.speed + 0.1 * self.rng.normal() + 0.1 * np.random.normal()])

def reached(trace):
    return trace["info.x"].max() >= 1
"""

PROTOCOL = """\
format = 1
title = "Toy"

[setup]
env = "line.py:Line"
resets = "1000-1019"
max_steps = 10
success = "info.x >= 1"
out_of_range = "pass"
[factors.policy.slow]
policy = "policies.py:slow"

[factors.policy.fast]
policy = "policies.py:Noisy"
checkpoint = "speed.txt"

[metrics.reach]
channel = "info.x"
reduce = "max"

[[claims]]
name = "fast beats slow"
compare = { policy = ["fast", "slow"] }
supported_if = "lower > 0"
refuted_if = "estimate <= 0"
"""

FILES = {
    "protocol.toml": PROTOCOL,
    "line.py": ENVIRONMENT,
    "policies.py": POLICIES,
    "gains.py": "SLOW = 0.6\n",
    "speed.txt": "0.95\n",
}


@dataclass(frozen=True)
class WhichProcess:
    """A job that gives the id of its worker."""

    isolation: str

    def __call__(self, bench):
        return os.getpid()


def write(folder, **changes):
    """`changes` replace or add files; a name's last underscore stands for its dot."""
    files = FILES | {".".join(name.rsplit("_", 1)): text for name, text in changes.items()}
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return folder


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def entries(folder):
    return [json.loads(line) for line in (folder / "trials.jsonl").read_text().splitlines()]


def last_trial(ledger):
    return next(entry for entry in reversed(ledger) if entry["kind"] == "trial")


def forge(folder, forged):
    """Write the entries with a valid chain, by the recipe that the docs give."""
    previous, lines = "", []
    for entry in forged:
        body = json.dumps({k: v for k, v in entry.items() if k != "hash"})[:-1]
        previous = hashlib.sha256((previous + body).encode()).hexdigest()
        lines.append(f'{body},"hash":"{previous}"}}\n')
    (folder / "trials.jsonl").write_text("".join(lines))
    (folder / "report.html").unlink(missing_ok=True)


def forge_trace(folder, entry, change):
    """Replace a trial's trace by `change(table)`, and put its hash into the entry."""
    (folder / "extracts.bin").unlink(missing_ok=True)
    path = folder / "traces" / f"{entry['trial']:06d}.npy"
    table = change(np.load(path))
    with path.open("wb") as file:
        np.lib.format.write_array(file, table, version=(2, 0))
    entry["trace"] = hashlib.sha256(path.read_bytes()).hexdigest()


def command(*arguments):
    return [sys.executable, "-m", "robotrial", *map(str, arguments)]


def robotrial(*arguments, **options):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def write_candidates(folder, **changes):
    """The toy's noisy policy alone, with three candidates, of which step-20.txt is the best."""
    protocol = PROTOCOL[: PROTOCOL.index("[factors")] + (
        'policy = "policies.py:Noisy"\ncheckpoint = "step-{candidate}.txt"\n'
        'choose.resets = "50-57"\n'
    )
    speeds = {"step-5_txt": "0.2", "step-20_txt": "1.0", "step-100_txt": "0.75"}
    return write(folder, **{"protocol_toml": protocol} | speeds | changes)
