"""The peers' virtual environments, and timed processes."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

PEERS = {
    "inspect-robots": "0.60.0",
    "vla-eval": "0.8.0",
    "metaworld": "3.1.2",
    "fieldtrial": "0.3.0",
    "verdikt-eval": "0.3.1",
    "sequentialized-barnard-tests": "0.0.9",
}
SIMULATING = ("inspect-robots", "vla-eval", "metaworld")
EXTRA_TURNS = 6  # in each round
PLAYERS = Path(__file__).resolve().with_name("players")

# robotrial's command limits BLAS threads, which starts faster, so all sides get that.
SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "", "no_proxy": "127.0.0.1"}


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    """Of the process and all that it started."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.wall + other.wall, self.cpu + other.cpu)

    def __sub__(self, other: "Cost") -> "Cost":
        return self + other * -1

    def __mul__(self, factor: float) -> "Cost":
        return Cost(self.wall * factor, self.cpu * factor)


@dataclass(frozen=True)
class Machine:
    cache: Path
    scratch: Path
    size: float
    repeats: int

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.size))

    def installed(self, peer: str) -> Path:
        """The folder of the peer's programs, with robotrial's own Python, NumPy and Gymnasium."""
        uv = shutil.which("uv") or sys.exit("The peers are installed with uv: pip install uv")
        home = self.cache / f"{peer}-{PEERS[peer]}-{sys.implementation.cache_tag}"
        shared = ("numpy", "gymnasium") if peer in SIMULATING else ("numpy",)
        wanted = [f"{peer}=={PEERS[peer]}", *(f"{name}=={version(name)}" for name in shared)]
        if not (home / "bin/python").exists():
            self.timed(uv, "venv", "--python", sys.executable, home)
        self.timed(uv, "pip", "install", "--python", home / "bin/python", *wanted)
        return home / "bin"

    def timed(self, *command: object) -> tuple[Cost, str]:
        words, before = list(map(str, command)), _clocks()
        done = subprocess.run(
            words, capture_output=True, text=True, cwd=self.scratch, env=os.environ | SETTINGS
        )
        cost = _clocks() - before
        if done.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return cost, done.stdout

    def in_turns(
        self, sides: Mapping[str, Callable[[], Cost]], brief: Sequence[str] = ()
    ) -> dict[str, Cost]:
        """Each side's median. They take turns, so a slow minute falls on all of them. A slow
        second would decide a `brief` side's time, so those take more turns."""
        turns: dict[str, list[Cost]] = {name: [] for name in sides}
        for name in [*sides, *[*brief] * EXTRA_TURNS] * self.repeats:
            turns[name].append(sides[name]())
        return {
            name: Cost(*(statistics.median(getattr(c, k) for c in costs) for k in ("wall", "cpu")))
            for name, costs in turns.items()
        }


def require_same(side: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"{side} did other work than it was given: {found}, not {expected}.")


def _clocks() -> Cost:
    import resource

    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(time.perf_counter(), used.ru_utime + used.ru_stime)
