"""Compare the `plan` command, start to finish, with importing NumPy and SciPy and nothing else.

Each is a fresh process, and they take turns. The command must also give the right answer.

    python benchmarks/plan.py
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable

ALLOWANCE_S = 1.0
ARGUMENTS = ("--baseline", "0.55", "--candidate", "0.75")
RULE = "lower > 0 and estimate >= 0.10"
ANSWER = "89 trials a side (formula: 90)"
IMPORTS = "import numpy, scipy.special"  # SciPy loads its parts lazily; this is its lightest use.


def processor_time() -> float:
    times = os.times()
    return times.children_user + times.children_system


def timed(command: list[str], clock: Callable[[], float]) -> tuple[float, str]:
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # as the command sets for itself
    start = clock()
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    return clock() - start, done.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument(
        "--cpu", action="store_true", help="processor time, for a busy Unix machine"
    )
    options = parser.parse_args()
    repeats, clock = options.repeats, processor_time if options.cpu else time.perf_counter
    script = shutil.which("robotrial", path=sysconfig.get_path("scripts")) or "robotrial"
    commands = {
        IMPORTS: [sys.executable, "-c", IMPORTS],
        "robotrial plan": [script, "plan", *ARGUMENTS, "--supported-if", RULE],
    }
    warm_up = {name: timed(command, clock)[1] for name, command in commands.items()}
    if ANSWER not in warm_up["robotrial plan"]:
        sys.exit(f'Expected "{ANSWER}" in:\n{warm_up["robotrial plan"]}')
    rounds = [[timed(command, clock)[0] for command in commands.values()] for _ in range(repeats)]
    imports, plan = (statistics.median(times) for times in zip(*rounds, strict=True))
    for name, seconds in zip(commands, (imports, plan), strict=True):
        print(f"{name:<30}{seconds:6.2f} s (median of {repeats})")
    ratio = plan / (imports + ALLOWANCE_S)
    print(f"{'plan / imports':<30}{plan / imports:6.2f}")
    print(f"{'plan / (imports + 1 s)':<30}{ratio:6.2f} (target: at most 1)")
    return int(ratio > 1)


if __name__ == "__main__":
    sys.exit(main())
