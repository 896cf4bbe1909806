"""Jobs that the processes of a cluster can import."""

import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from robotrial.running.messages import BatchResults, Fault


@dataclass(frozen=True)
class Infer:
    """Stands in for a model on a GPU. Gives its process and the GPUs that it sees."""

    isolation: str = "model"

    def __call__(self, bench):
        sys.modules["jax"] = os
        time.sleep(0.3)
        return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]


@dataclass(frozen=True)
class Hoard:
    mebibytes: int
    isolation: str = ""

    def __call__(self, bench):
        held = b"x" * (self.mebibytes << 20)
        time.sleep(20 if held else 0.6)
        return len(held)


@dataclass(frozen=True)
class HalfBroken:
    isolation: str = ""

    def __call__(self, bench):
        return BatchResults({1: b"sound", 2: Fault(f"no file in {Path.cwd()}")})
