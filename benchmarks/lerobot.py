"""robotrial beside lerobot-eval on Push-T, and what a batch gains on the CPU.

    uv run python benchmarks/lerobot.py [--size 0.2] [--only side-by-side | batch]

It installs LeRobot as `.ci/interop` does. The policies are untrained, so every episode runs to its
time limit. Neither side makes videos, and both may use every core.
"""

import argparse
import csv
import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
UNTRAINED = ROOT / "tests/interop/with_lerobot/untrained.py"
TIMING = ROOT / "benchmarks/peers/players/lerobot_timing.py"

SEEDS, FIRST_SEED, STEPS = 100, 1000, 300
POLICIES = ("act", "small_diffusion")
BATCH = 16
CHUNK = 32  # steps that the default diffusion policy takes for each inference
PR_SET_CHILD_SUBREAPER = 36  # of Linux

PROTOCOL = """\
format = 1
title = "Push-T"

[setup]
env = "gym_pusht:gym_pusht/PushT-v0"
env_args = {{ obs_type = "pixels_agent_pos" }}
resets = "{first}-{last}"
max_steps = {steps}
out_of_range = "pass"
policy = "lerobot"
checkpoint = "../checkpoints/{{policy}}"
batch = {batch}

"""


class Cost(NamedTuple):
    wall: float
    cpu: float

    def __str__(self):
        return f"{self.wall:.1f} s ({self.cpu:.1f} CPU-s)"


def total(costs):
    return Cost(*map(sum, zip(*costs, strict=True)))


class Bench:
    def __init__(self, scratch):
        self.scratch = scratch
        # LeRobot's environment processes outlive it by a moment. Adopting them counts their time.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
        installing = subprocess.run(
            [ROOT / ".ci/install-lerobot"], stdout=subprocess.PIPE, check=True
        )
        self.python = installing.stdout.decode().strip()

    def timed(self, *arguments):
        """The cost of a Python program with all that it starts, and its output."""
        settings = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        before, words = _clocks(), [self.python, *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, cwd=self.scratch, env=settings)
        with suppress(ChildProcessError):
            while True:
                os.wait()
        cost = Cost(*(now - then for now, then in zip(_clocks(), before, strict=True)))
        if done.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return cost, done.stdout

    def study(self, name, policies, seeds, steps, batch):
        last = FIRST_SEED + seeds - 1
        text = PROTOCOL.format(first=FIRST_SEED, last=last, steps=steps, batch=batch)
        (self.scratch / name).mkdir()
        levels = "".join(f"[factors.policy.{policy}]\n" for policy in policies)
        (self.scratch / name / "protocol.toml").write_text(text + levels)
        return name

    def robotrial(self, *arguments):
        return self.timed("-m", "robotrial", *arguments)


def side_by_side(bench, size, given):
    seeds = max(2, round(SEEDS * size))
    bench.timed(UNTRAINED, "checkpoints", *POLICIES)
    batch, is_async = given or _best_of_lerobot(bench, seeds)
    theirs = []
    for policy in POLICIES:
        (bench.scratch / policy).mkdir()  # lerobot-eval makes it only for its videos.
        cost, _ = bench.timed(
            *(TIMING, "evaluate", f"--policy.path=checkpoints/{policy}", "--env.type=pusht"),
            *(f"--eval.n_episodes={seeds}", f"--seed={FIRST_SEED}", f"--output_dir={policy}"),
            *(f"--eval.batch_size={batch}", f"--eval.use_async_envs={str(is_async).lower()}"),
        )
        theirs.append(cost)
        print(f"lerobot-eval, {policy}, batch {batch}, async {is_async}: {cost}")
    study = bench.study("pair", POLICIES, seeds, STEPS, min(seeds, 10))
    freeze, run = (bench.robotrial(command, study)[0] for command in ("freeze", "run"))
    ours, theirs = total([freeze, run]), total(theirs)
    print(f"robotrial, {seeds} seeds of both: freeze {freeze}, run {run}")
    print(f"Largest difference in ACT's return on a seed: {_difference(bench, study, 'act'):.2g}")
    _verdict("robotrial over lerobot-eval", ours, theirs, "at most", 0.8)
    _verdict("freeze over freeze and run", freeze, ours, "at most", 0.2)


def _best_of_lerobot(bench, seeds):
    """The batch size and kind of vector environment that short episodes show to be the fastest."""
    sizes = [size for size in (5, 10, 25, 50) if seeds % size == 0] or [seeds]
    _, output = bench.timed(TIMING, "search", f"checkpoints/{POLICIES[-1]}", seeds, *sizes)
    tried = json.loads(output.splitlines()[-1])
    for batch, is_async, seconds in tried:
        print(f"lerobot-eval at batch {batch}, async {is_async}, would take {seconds:.0f} s")
    return min(tried, key=lambda found: found[2])[:2]


def _difference(bench, study, policy):
    bench.robotrial("export", study, "--output", "trials.csv")
    with (bench.scratch / "trials.csv").open(encoding="utf-8-sig") as file:
        ours = {int(r["reset"]): r["return"] for r in csv.DictReader(file) if r["policy"] == policy}
    (task,) = json.loads((bench.scratch / policy / "eval_info.json").read_text())["per_task"]
    return max(
        abs(float(ours[e["seed"]]) - e["sum_reward"]) for e in task["metrics"]["per_episode"]
    )


def batch_gain(bench, size):
    """Episodes of one chunk, as robotrial's worker plays them. Loading is left out of both."""
    bench.timed(UNTRAINED, "checkpoints", "diffusion")
    turns = {1: max(1, round(4 * size)), BATCH: 1}
    _, output = bench.timed(TIMING, "batches", "checkpoints/diffusion", CHUNK, json.dumps(turns))
    costs = {int(n): Cost(*cost) for n, cost in json.loads(output.splitlines()[-1]).items()}
    for batch, cost in costs.items():
        print(f"The default diffusion policy, an episode of {CHUNK} steps at batch {batch}: {cost}")
    _verdict(
        f"episodes a second, batch {BATCH} over batch 1", costs[1], costs[BATCH], "at least", 3
    )


def _verdict(what, above, below, test, bound):
    wall, cpu = (a / b for a, b in zip(above, below, strict=True))
    is_met = wall <= bound if test == "at most" else wall >= bound
    print(f"{what}: {wall:.2f} ({cpu:.2f} in CPU time). Target {test} {bound}:", is_met)


def _clocks():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), used.ru_utime + used.ru_stime


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=float, default=1.0, help="a share of the 100 seeds")
    parser.add_argument("--only", choices=["side-by-side", "batch"])
    parser.add_argument("--their-batch", type=int, help="skips the search for lerobot-eval's best")
    parser.add_argument("--their-async", action="store_true", help="with --their-batch")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        if options.only != "batch":
            given = options.their_batch and (options.their_batch, options.their_async)
            side_by_side(bench, options.size, given)
        if options.only != "side-by-side":
            batch_gain(bench, options.size)
