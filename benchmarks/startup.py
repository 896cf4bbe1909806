"""`robotrial --help` beside `python -c "import numpy"`, as whole processes that take turns.

python benchmarks/startup.py
"""

import shutil
import statistics
import subprocess
import sys
import sysconfig
import time

REPEATS = 21
MOST_RATIO = 2


def timed(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


def main() -> int:
    script = shutil.which("robotrial", path=sysconfig.get_path("scripts")) or "robotrial"
    commands = [sys.executable, "-c", "import numpy"], [script, "--help"]
    rounds = [[timed(command) for command in commands] for _ in range(REPEATS)]
    numpy_s, help_s = map(statistics.median, zip(*rounds, strict=True))
    print(f"import numpy      {numpy_s:6.3f} s (median of {REPEATS})")
    print(f"robotrial --help  {help_s:6.3f} s")
    print(f"ratio             {help_s / numpy_s:6.2f} (target: at most {MOST_RATIO})")
    return int(help_s / numpy_s > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
