"""One run's workspace on one Dask worker: a mirror of the study, and robotrial workers in it.

The user's code never runs in the Dask worker itself, so it can crash or hang as it can locally.
"""

import asyncio
import os
import pickle
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from queue import SimpleQueue
from threading import Condition, Event, Lock, Thread
from typing import Any

from distributed import get_worker

from robotrial.errors import EvidenceError, InputError
from robotrial.protocol.keys import mark_secret
from robotrial.running.cluster.mirror import Mirror
from robotrial.running.cluster.sharing import HostGpus, hold_to, memory_limit
from robotrial.running.cluster.tasks import (
    ADVANCED,
    TASK_BYTES,
    WANTED,
    ClusterTask,
    FilePiece,
    TaskResult,
    size_of,
)
from robotrial.running.messages import Fault, with_faults
from robotrial.running.pool import Pool, Worker
from robotrial.running.references import MIRROR
from robotrial.running.versions import own_code

ASK_EVERY_S = 1.0  # whether the run is still on
ANSWER_S = 10.0
MEASURE_EVERY_S = 0.25  # the memory of the processes

_workspaces: dict[tuple[str, str], "Workspace"] = {}  # by run and worker, which may share a process
_opening = Lock()


def run_task(run: str, code: str, message: bytes) -> bytes | str:
    """The Dask task: a pickled `TaskResult`, or why this worker may not serve.

    Only plain values pass, since the two sides are not yet known to have the same classes.
    """
    worker: Any = get_worker()
    try:
        with _opening:
            workspace = _workspaces.get((run, worker.address))
            if workspace is None and (mine := own_code()) != code:
                raise EvidenceError(f"has {mine}, and the coordinator has {code}.")
            task: ClusterTask = pickle.loads(message)
            if workspace is None and _is_on(worker, run):
                workspace = _workspaces[run, worker.address] = Workspace(worker, run, task)
        return pickle.dumps(
            workspace.run(task) if workspace else TaskResult(worker.address, {}, {}, 0)
        )
    except EvidenceError as error:
        return f"The worker {worker.address} {error}"


async def receive(run: str, pieces: bytes, *, last: bool, dask_worker: Any) -> None:
    if workspace := _workspaces.get((run, dask_worker.address)):
        await asyncio.to_thread(workspace.receive, pickle.loads(pieces), last=last)


async def close_workspace(run: str, *, dask_worker: Any) -> None:
    if workspace := _workspaces.get((run, dask_worker.address)):
        await asyncio.to_thread(workspace.close)


def _is_on(worker: Any, run: str) -> bool:
    """The coordinator holds a task named `run`. Dask forgets it when that client is gone."""

    async def state() -> str | None:
        states: dict[str, str | None] = await worker.scheduler.get_task_status(keys=[run])
        return states[run]

    if worker.status.name in ("closing", "closed", "failed"):
        return False
    with suppress(OSError):  # A worker that has lost its scheduler for good closes.
        asked = asyncio.run_coroutine_threadsafe(state(), worker.loop.asyncio_loop)
        return asked.result(ANSWER_S) not in (None, "forgotten")
    return True


class Workspace:
    """Fetches the files that a task needs and runs its jobs. It is deleted when the run ends."""

    def __init__(self, worker: Any, run: str, task: ClusterTask) -> None:
        self._worker, self._run = worker, run
        for name in task.manifest.key_variables:
            if not os.environ.get(name, "").strip():
                raise InputError(
                    f"The worker {worker.address} lacks the environment variable {name}. A "
                    "secret is never sent to workers: set it where each of them starts."
                )
        mark_secret(task.manifest.key_variables)
        # Dask clears this folder when the worker ends or, if it is killed, when another starts.
        root = Path(tempfile.mkdtemp(prefix="robotrial-", dir=worker.local_directory)).resolve()
        self._mirror = mirror = Mirror(root, task.manifest)
        self._launch = partial(
            Worker,
            settings=(mirror.folder, mirror.frozen),
            overrides={**task.environment, MIRROR: str(root)},
            paths=mirror.import_roots,
        )
        self._idle: list[tuple[str, Pool[int]]] = []
        self._busy: list[str] = []
        """The isolations of the other pools."""
        self._processes: list[Worker[int]] = []
        self._gpus = HostGpus(Path(worker.local_directory).parent, run)
        self._users = 0
        self._state = Condition()
        self._fetching = Lock()
        self._arrived, self._closed = Event(), Event()
        Thread(target=self._close_when_abandoned, daemon=True).start()
        if limit := memory_limit(worker):
            Thread(target=self._limit_memory, args=(limit,), daemon=True).start()

    def run(self, task: ClusterTask) -> TaskResult:
        jobs = task.jobs
        with self._in_use() as is_open:
            if not (is_open and self._fetch([n for e in jobs.values() for n in e.needs])):
                return TaskResult(self._worker.address, {}, {}, 0)
            made = [name for sent in jobs.values() for name in sent.makes]
            self._mirror.make_room(made)
            began = time.monotonic()
            results = self._work(task, until=began + task.most_s)
            files = self._mirror.take(made)
        return TaskResult(self._worker.address, results, files, time.monotonic() - began)

    def receive(self, pieces: list[FilePiece], *, last: bool) -> None:
        with self._in_use() as is_open:
            for piece in pieces if is_open else ():
                self._mirror.write(piece)
        if last:
            self._arrived.set()

    def close(self) -> None:
        with self._state:
            self._closed.set()
            self._arrived.set()
            self._state.wait_for(lambda: not self._users)
            while self._idle:
                self._idle.pop()[1].close()
            shutil.rmtree(self._mirror.root, ignore_errors=True)
            if _workspaces.get((self._run, self._worker.address)) is self:
                del _workspaces[self._run, self._worker.address]

    def _work(self, task: ClusterTask, until: float) -> dict[int, Any]:
        """The task's size was a guess from earlier jobs, which may have been far smaller."""
        jobs = [(number, sent.job) for number, sent in task.jobs.items()]
        results, size = dict[int, Any](), 0

        def has_room(job: object) -> bool:
            is_due = not results or (size < TASK_BYTES and time.monotonic() < until)
            return is_due and not self._closed.is_set()  # It may have waited long for a GPU.

        advanced = self._advanced if task.is_long else None
        with self._pool(jobs[0][1].isolation) as pool:
            for batch in pool.run(takewhile(has_room, jobs), advanced):
                if self._closed.is_set():
                    return {}
                results |= {n: with_faults(result, self._translated) for n, result in batch}
                size += sum(size_of(result) for _, result in batch)
        return results

    def _fetch(self, needs: list[str]) -> bool:
        """False if the workspace closed first."""
        with self._fetching:
            self._arrived.clear()
            if not self._closed.is_set() and (lacking := self._mirror.lacking(needs)):
                self._worker.log_event(self._run, {WANTED: lacking, "by": self._worker.address})
                self._arrived.wait()
                if not self._closed.is_set():
                    self._mirror.prove(lacking)
        return not self._closed.is_set()

    @contextmanager
    def _in_use(self) -> Iterator[bool]:
        with self._state:
            self._users += 1
        try:
            yield not self._closed.is_set()
        finally:
            with self._state:
                self._users -= 1
                self._state.notify_all()

    @contextmanager
    def _pool(self, isolation: str) -> Iterator[Pool[int]]:
        """Of one process, so that there are at most as many processes as Dask has threads here. Of
        those that may need a GPU, there are at most as many as GPUs: the other threads wait."""
        needs, gpus = self._gpus.are_needed_by, self._gpus

        def has_place() -> bool:
            return not needs(isolation) or sum(map(needs, self._busy)) < len(gpus.names)

        with self._state:
            self._state.wait_for(has_place)
            self._busy.append(isolation)
            # A model takes the place of another, so that the two are never loaded together.
            self._idle.sort(key=lambda i: (i[0] == isolation, needs(i[0]) == needs(isolation)))
            pool = self._idle.pop()[1] if self._idle else Pool[int](1, self._start, gpus=gpus)
        try:
            yield pool
        except BaseException:
            pool.close()
            raise
        else:
            with self._state:
                self._idle.append((isolation, pool))
        finally:
            with self._state:
                self._busy.remove(isolation)
                self._state.notify_all()

    def _start(self, isolation: str, answers: SimpleQueue[Any]) -> Worker[int]:
        worker: Worker[int] = self._launch(isolation, answers=answers)
        with self._state:
            alive = (other for other in self._processes if other.process.returncode is None)
            self._processes = [*alive, worker]
        return worker

    def _limit_memory(self, limit: float) -> None:
        """Dask measures only its own process, in which none of the study's code runs."""
        while not self._closed.wait(MEASURE_EVERY_S):
            hold_to(limit, self._processes)

    def _advanced(self, number: int, done: int) -> None:
        self._worker.log_event(self._run, {ADVANCED: (number, done)})

    def _translated(self, fault: Fault) -> Fault:
        return replace(fault, reason=self._mirror.translate(fault.reason))

    def _close_when_abandoned(self) -> None:
        with suppress(RuntimeError, CancelledError):  # The worker's event loop has ended.
            while not self._closed.wait(ASK_EVERY_S) and _is_on(self._worker, self._run):
                pass
        self.close()
