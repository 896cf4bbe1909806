"""What the robotrial processes of a Dask worker share with others: GPUs, and its memory limit."""

import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from robotrial.running.gpus import Gpus, visible_gpus
from robotrial.running.pool import Worker


class HostGpus(Gpus):
    """The places on a machine's GPUs as lock files in `folder`, so that all Dask workers there
    spread their processes together. The system frees the places of one that is killed."""

    def __init__(self, folder: Path, run: str) -> None:
        super().__init__(visible_gpus())
        self._folder, self._stem = folder, f"{run}-{socket.gethostname()}"

    def _take(self, row: int, gpu: int) -> Callable[[], None] | None:
        name = self.names[gpu].replace("/", "-")
        path = self._folder / f"{self._stem}-gpu-{name}-{row}.lock"
        lock = FileLock(path, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None

        def leave() -> None:
            with suppress(OSError):  # Windows removes it only on release.
                path.unlink()
            lock.release()

        return leave


def memory_limit(dask_worker: Any) -> float | None:
    """The bytes at which Dask would end this worker, were they all its own."""
    from dask import config

    share = config.get("distributed.worker.memory.terminate")
    limit = dask_worker.memory_manager.memory_limit
    return float(share * limit) if share and limit else None


def hold_to(limit: float, workers: Iterable[Worker[Any]]) -> None:
    """End the largest of these processes if they and this one together are past the limit."""
    families = {worker: _family(worker) for worker in workers}
    everyone = [psutil.Process(), *(process for own in families.values() for process in own)]
    if not any(families.values()) or sum(map(_resident, everyone)) <= limit:
        return
    sizes = {process: _own_share(process) for process in everyone}
    if (total := sum(sizes.values())) > limit:
        largest = max(families, key=lambda worker: sum(map(sizes.__getitem__, families[worker])))
        largest.end(
            f"its Dask worker's processes took {total / 2**20:,.0f} MiB, and its memory limit "
            f"allows {limit / 2**20:,.0f} MiB. Give that worker more memory, or fewer threads."
        )


def _family(worker: Worker[Any]) -> list[psutil.Process]:
    """The process and all that it has started."""
    with suppress(psutil.Error):
        if worker.process.returncode is None:
            process = psutil.Process(worker.process.pid)
            return [process, *process.children(recursive=True)]
    return []


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0


def _own_share(process: psutil.Process) -> int:
    """Slower to measure, but it counts a library that several have loaded only once."""
    with suppress(psutil.Error):
        return getattr(process.memory_full_info(), "pss", 0) or _resident(process)
    return _resident(process)
