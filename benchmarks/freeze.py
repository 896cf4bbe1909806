"""What `freeze` costs, with stand-ins that sleep where real code would load or compute.

    python benchmarks/freeze.py [--tasks 50] [--policies 5] [--runs 5] [--only tasks|share]

`tasks` freezes a study of many tasks and checkpoints, and counts processes, environments built and
checkpoints loaded beside the number of tasks plus checkpoints. `share` freezes and runs two batched
policies on 100 seeds, with times like those of a small LeRobot policy on Push-T. Exits with 1
if a target is missed.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from robotrial import Study

MOST_LOADS = 2  # of each kind, for each task or checkpoint
MOST_SHARE = 0.2

STAND_INS = """
import os, time
import gymnasium, numpy

def pay(what, seconds):
    with open(os.environ["LOADS"], "a") as log:
        log.write(what + "\\n")
    time.sleep(seconds)

pay("process", {import_s})

class Scene(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-99, 99, (1,), numpy.float64)
    action_space = gymnasium.spaces.Box(-1, 1, (1,), numpy.float64)

    def __init__(self, scene=0):
        pay("environment", {build_s})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 0, 1)
        return self.x, {{}}

    def step(self, action):
        time.sleep({step_s})
        self.x = self.x + action / 100
        return self.x, 0.0, False, False, {{"is_success": bool(self.x[0] > 1)}}

class Net:
    def __init__(self, checkpoint):
        pay("checkpoint", {load_s})
        self.speed = float(open(checkpoint).read())

    def reset(self, seed):
        pass

    def __call__(self, observation):
        time.sleep({act_s})
        return numpy.full_like(observation, self.speed)
"""


def make(root: Path, seconds: dict[str, float], sizes: tuple[int, int, int], **setup: Any) -> Study:
    """A study of so many tasks, policies and runs, whose code is an installed package."""
    (packages := root / "site-packages").mkdir(parents=True)
    (packages / "stand_ins.py").write_text(STAND_INS.format(**seconds), encoding="utf-8")
    sys.path.insert(0, str(packages))
    os.environ["LOADS"] = str(root / "loads")
    tasks, policies, runs = map(range, sizes)
    shared = {"env": "stand_ins:Scene", "policy": "stand_ins:Net", "resets": "0-99"}
    study = Study.create(
        root / "study",
        title="Stand-ins",
        setup=shared | {"checkpoint": "{policy}-{run}.txt", "runs": list(runs)} | setup,
        factors={
            "policy": {str(policy): {} for policy in policies},
            "task": {str(task): {"env_args": {"scene": task}} for task in tasks},
        },
    )
    for policy in policies:
        for run in runs:
            speed = 0.5 + policy / 100 + run / 10_000
            (study.path / f"{policy}-{run}.txt").write_text(str(speed), encoding="utf-8")
    return study


def many_tasks(root: Path, tasks: int, policies: int, runs: int) -> bool:
    seconds = {"import_s": 0, "build_s": 0.2, "load_s": 0.3, "step_s": 0, "act_s": 0}
    study, began = make(root, seconds, (tasks, policies, runs), max_steps=20), time.perf_counter()
    study.freeze()
    took_s, checkpoints = time.perf_counter() - began, policies * runs
    counts, parts = Counter((root / "loads").read_text().split()), tasks + checkpoints
    print(f"{tasks} tasks and {checkpoints} checkpoints, in {tasks * checkpoints:,} pairs")
    for what in ("process", "environment", "checkpoint"):
        print(f"  {what:12} {counts[what]:6,} times, {counts[what] / parts:5.2f} of their sum")
    print(f"  freeze       {took_s:6.1f} s (target: at most {MOST_LOADS} times their sum of each)")
    return max(counts.values()) <= MOST_LOADS * parts


def share_of_freeze(root: Path) -> bool:
    seconds = {"import_s": 6, "build_s": 0.01, "load_s": 0.5, "step_s": 0.002, "act_s": 0.01}
    study = make(root, seconds, (1, 2, 1), max_steps=300, batch=16)
    began = time.perf_counter()
    study.freeze(progress=False)
    frozen = time.perf_counter()
    study.run(progress=False)
    freeze_s, run_s = frozen - began, time.perf_counter() - frozen
    share = freeze_s / (freeze_s + run_s)
    print("100 seeds and two policies, in batches of 16")
    print(f"  freeze {freeze_s:.1f} s, run {run_s:.1f} s: {share:.2f} (at most {MOST_SHARE})")
    return share <= MOST_SHARE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in (("tasks", 50), ("policies", 5), ("runs", 5)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--only", choices=("tasks", "share"))
    asked, met = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as root:
        if asked.only != "share":
            met.append(many_tasks(Path(root, "tasks"), asked.tasks, asked.policies, asked.runs))
        if asked.only != "tasks":
            met.append(share_of_freeze(Path(root, "share")))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
