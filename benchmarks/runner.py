"""The runner beside a bare loop on the drawer, and two workers beside one.

    python benchmarks/runner.py [--resets 200] [--repeats 3]

All three play the same episodes: the demo's four policies, on resets from 0. Each is a whole
process, so the runner's time includes start-up, its checks, traces, ledger and fsync. They take
turns, and must agree on the steps and successes. Exits with 1 if a target is missed.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from robotrial import Study

ENV = "robotrial/Drawer-v0"
CONSTANTS = {"retract": [-1, 0, 0, 0], "push": [1, 0, 0, 0], "zero": [0, 0, 0, 0]}
MOST_OVERHEAD = 1.15
LEAST_SPEED_UP = 1.7

BARE_LOOP = f"""
import sys, gymnasium, numpy, robotrial.envs
env = gymnasium.make({ENV!r})
expert = env.unwrapped.make_expert()
actions = [numpy.array(a, numpy.float32) for a in {list(CONSTANTS.values())}]
steps = successes = 0
for reset in range(int(sys.argv[1])):
    expert.reset(0)
    for policy in [expert, *(lambda _, a=a: a for a in actions)]:
        observation, _ = env.reset(seed=reset)
        terminated = truncated = False
        while not (terminated or truncated):
            observation, _, terminated, truncated, info = env.step(policy(observation))
            steps += 1
        successes += info["is_success"]
print(steps, successes)
"""


def timed(*arguments: str) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    return time.perf_counter() - start, done.stdout


def frozen_study(folder: Path, resets: int) -> Path:
    policies = {"expert": {"policy": "expert"}} | {
        name: {"policy": "constant", "policy_args": {"action": action}}
        for name, action in CONSTANTS.items()
    }
    setup = {"env": ENV, "resets": range(resets)}
    Study.create(folder, title="Speed", setup=setup, factors={"policy": policies}).freeze()
    return folder


def one_round(frozen: Path, resets: int) -> list[float]:
    seconds, expected = timed("-c", BARE_LOOP, str(resets))
    times = [seconds]
    for workers in ("1", "2"):
        copy = shutil.copytree(frozen, frozen.with_name("copy"))
        times.append(timed("-m", "robotrial", "run", str(copy), "--workers", workers)[0])
        trials = Study(copy).trials()
        found = f"{trials['steps'].sum()} {(trials['status'] == 'success').sum()}"
        if found != expected.strip():
            sys.exit(f"Steps and successes: {found} from the runner, {expected} from the loop.")
        shutil.rmtree(copy)
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--resets", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        frozen = frozen_study(Path(scratch, "frozen"), options.resets)
        rounds = [one_round(frozen, options.resets) for _ in range(options.repeats)]
    for name, *times in zip(("bare loop", "one worker", "two workers"), *rounds, strict=True):
        print(f"{name:<26}" + "".join(f"{seconds:7.2f} s" for seconds in times))
    overhead = statistics.median(one / bare for bare, one, _ in rounds)
    speed_up = statistics.median(one / two for _, one, two in rounds)
    print(f"{'one worker / bare loop':<26}{overhead:7.2f} (target: at most {MOST_OVERHEAD})")
    print(f"{'one worker / two workers':<26}{speed_up:7.2f} (target: at least {LEAST_SPEED_UP})")
    return int(overhead > MOST_OVERHEAD or speed_up < LEAST_SPEED_UP)


if __name__ == "__main__":
    sys.exit(main())
