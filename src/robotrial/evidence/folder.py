"""The layout of a study folder, and writes that survive a crash."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from robotrial.protocol.reading import PROTOCOL_FILE

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from filelock import BaseFileLock

UNFINISHED = ".part"  # ends the name of a file that is written but not yet in its place
MOST_OPEN = 64  # files at once; macOS allows a process 256
SYNCING_THREADS = 4


@dataclass(frozen=True)
class Folder:
    """A study folder, with the path of each of its files."""

    path: Path

    @property
    def protocol(self) -> Path:
        return self.path / PROTOCOL_FILE

    @property
    def pilot(self) -> Path:
        return self.path / "pilot.json"

    @property
    def lock(self) -> Path:
        return self.path / "lock.json"

    @property
    def ledger(self) -> Path:
        return self.path / "trials.jsonl"

    @property
    def traces(self) -> Path:
        return self.path / "traces"

    @property
    def extracts(self) -> Path:
        return self.path / "extracts.bin"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def scratch(self) -> Path:
        return self.path / ".robotrial"

    def trace(self, trial: int) -> Path:
        return self.path / trace_name(trial)

    def mutex(self, name: str) -> "BaseFileLock":
        """A lock between processes, which the system releases when its holder dies."""
        from filelock import FileLock  # Workers load this module too, and write nothing.

        if not self.scratch.is_dir():
            self.scratch.mkdir(exist_ok=True)
            (self.scratch / ".gitignore").write_text("*\n", encoding="utf-8")
        return FileLock(self.scratch / name)


def trace_name(trial: int) -> str:
    return f"traces/{trial:06d}.npy"


def unfinished(path: Path) -> Path:
    """The name that a file has while it is being written."""
    return path.with_name(path.name + UNFINISHED)


def write_all_durably(files: Sequence[tuple[Path, bytes]]) -> None:
    """Every file gets its own fsync. Starting all the writes first lets the disk do them at once,
    and several threads share the waiting, which on a busy machine outlasts a short episode."""
    for first in range(0, len(files), MOST_OPEN):
        with ExitStack() as stack:
            descriptors = []
            for path, content in files[first : first + MOST_OPEN]:
                file = stack.enter_context(path.open("wb"))
                file.write(content)
                file.flush()
                descriptors.append(file.fileno())
            for descriptor in descriptors:
                _start_writing(descriptor)
            shares = [descriptors[i::SYNCING_THREADS] for i in range(SYNCING_THREADS)]
            list(_syncing_threads(os.getpid()).map(_sync, filter(None, shares)))


@cache
def _syncing_threads(process: int) -> "Executor":
    """Kept, since starting threads for each batch slows the workers. A fork needs its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(SYNCING_THREADS)


def _sync(descriptors: Sequence[int]) -> None:
    for descriptor in descriptors:
        os.fsync(descriptor)


def _start_writing(descriptor: int) -> None:
    """Only a hint, on systems that take it."""
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError):
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def write_whole(path: Path, content: bytes) -> None:
    """Leave either the old file or the whole new one."""
    try:
        write_all_durably([(unfinished(path), content)])
        unfinished(path).replace(path)
    finally:
        unfinished(path).unlink(missing_ok=True)
