"""How the time and memory of `verify` and `verdict` grow from 10,000 short trials to 100,000.

    python benchmarks/evidence_scale.py

Both studies are really run: two policies, paired, for five steps of Pendulum. Each command is a
fresh process that hashes every trace and extract, and rescores each trial. Exits with 1 on a
missed target. Needs a Unix.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from robotrial import Study

SIZES = (10_000, 100_000)
COMMANDS = ("verify", "verdict")
MOST_RATIO = 12
MOST_BYTES = 1e9
DECIDED = (0, 3, 4)  # exit codes


def finished_study(folder: Path, trials: int) -> Path:
    study = Study.create(
        folder,
        title="Scale",
        setup={
            "env": "Pendulum-v1",
            "resets": range(trials // 2),
            "max_steps": 5,
            "success": "observation[0] > 0",
        },
        factors={"policy": {"random": {"policy": "random"}, "still": {"policy": "constant"}}},
        claims=[
            {
                "name": "random beats still",
                "compare": {"policy": ["random", "still"]},
                "supported_if": "lower > 0",
                "refuted_if": "upper < 0",
            }
        ],
    )
    # In other processes: a child's peak memory counts what its parent held when it started.
    for step in ("freeze", "run", "report"):
        cost(step, study.path)
    return study.path


def cost(command: str, folder: Path) -> tuple[float, int]:
    """Seconds and peak bytes."""
    start = time.perf_counter()
    arguments = [sys.executable, "-m", "robotrial", command, str(folder)]
    _, status, usage = os.wait4(subprocess.Popen(arguments, stdout=subprocess.DEVNULL).pid, 0)
    if os.waitstatus_to_exitcode(status) not in DECIDED:
        sys.exit(f"{command} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        folders = [finished_study(Path(scratch, str(size)), size) for size in SIZES]
        for command in COMMANDS:
            small, large = costs = [cost(command, folder) for folder in folders]
            for size, (seconds, peak) in zip(SIZES, costs, strict=True):
                print(f"{command:<8}{size:>8,} trials {seconds:6.1f} s {peak / 1e6:6.0f} MB")
            ratio = large[0] / small[0]
            print(f"{command:<8}ratio {ratio:.1f} (targets: at most {MOST_RATIO}, under 1 GB)")
            missed |= ratio > MOST_RATIO or large[1] > MOST_BYTES
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
