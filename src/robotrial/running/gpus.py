"""This machine's NVIDIA GPUs, and which of them each worker process gets."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import count, takewhile
from typing import NamedTuple

VISIBLE = "CUDA_VISIBLE_DEVICES"
LISTING_S = 20.0  # A driver that has to wake up takes seconds.
# These take a GPU without being told to, and have no cheap way to say whether they did.
_EAGER_LIBRARIES = ("jax", "tensorflow", "cupy", "onnxruntime")


def visible_gpus() -> tuple[str, ...]:
    """Their names, as CUDA_VISIBLE_DEVICES takes them. Where that is set, it is the list."""
    if (listed := os.environ.get(VISIBLE)) is None:
        return _installed_gpus()
    names = (name.strip() for name in listed.split(","))
    return tuple(takewhile(lambda name: name and name[0] != "-", names))  # As CUDA reads it.


@cache
def _installed_gpus() -> tuple[str, ...]:
    if program := shutil.which("nvidia-smi"):
        with suppress(OSError, subprocess.SubprocessError):  # It fails where no driver runs.
            command = [program, "--query-gpu=index", "--format=csv,noheader"]
            listing = subprocess.check_output(command, text=True, timeout=LISTING_S)
            return tuple(listing.split())
    return ()


def holds_gpu() -> bool:
    """Whether this process may have a model on a GPU."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return bool(cuda and cuda.is_initialized()) or any(n in sys.modules for n in _EAGER_LIBRARIES)


class Seat(NamedTuple):
    """A worker's place on a GPU."""

    gpu: str
    leave: Callable[[], None]


class Gpus:
    """Spreads workers evenly over the GPUs, and learns which isolations have no use for one."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = tuple(names)
        self._used: dict[str, bool] = {}
        self._taken: set[tuple[int, int]] = set()

    def are_needed_by(self, isolation: str) -> bool:
        """True until a job of this isolation has ended without one."""
        return bool(self.names) and self._used.get(isolation, True)

    def note(self, isolation: str, held_one: bool) -> None:
        self._used[isolation] = held_one or self._used.get(isolation, False)

    def seat(self) -> Seat:
        """A place on one of the GPUs that have the fewest workers."""
        places = ((row, gpu) for row in count() for gpu in range(len(self.names)))
        return next(Seat(self.names[p[1]], leave) for p in places if (leave := self._take(*p)))

    def _take(self, row: int, gpu: int) -> Callable[[], None] | None:
        """Take a GPU's place number `row` if it is free, and give the way to leave it."""
        if (row, gpu) in self._taken:
            return None
        self._taken.add((row, gpu))
        return partial(self._taken.discard, (row, gpu))
