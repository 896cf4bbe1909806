"""Run jobs in worker processes, and survive those that crash or hang."""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Any, BinaryIO, Generic, NamedTuple, Protocol, TypeVar

from robotrial.errors import EvidenceError, InputError, shortened
from robotrial.evidence.secrets import without_secrets
from robotrial.protocol.keys import SECRET_VARIABLES, marked_variables
from robotrial.running.gpus import Gpus, Seat, visible_gpus
from robotrial.running.messages import (
    INTERRUPT,
    Advanced,
    Alive,
    BatchResults,
    Done,
    Fault,
    Prepare,
    UseGpu,
    has_fault,
    with_faults,
)

if TYPE_CHECKING:
    from robotrial.running.bench import Bench

K = TypeVar("K")
R = TypeVar("R", covariant=True)


class Job(Protocol[R]):
    """A picklable piece of work, which a worker calls with its `Bench`."""

    @property
    def isolation(self) -> str:
        """A process only ever gets jobs for which this is equal. Give such jobs in a row."""

    def __call__(self, bench: "Bench") -> R: ...


LONGEST_REASON = 2000  # characters
Runner = Callable[[Iterable[tuple[Any, Any]]], Generator[list[tuple[Any, Any]], None, None]]
"""Takes jobs with their keys, and gives batches of keys and results, as `run_jobs` does."""

TICK_S = 0.2
ENDING_S = 1.0  # for a worker's subprocesses, from SIGTERM to SIGKILL
STARTING_S = 300.0  # for a worker's imports, on a slow shared disk
# Each worker has this much work waiting, in at most so many jobs. It then never waits for the disk,
# and quick trials reach the ledger in batches, which cost far less than one write each.
QUEUED_WORK_S = 0.3
MOST_QUEUED = 256
LOOK_AHEAD = 64  # batches, among which a free worker looks for one of another policy

# One thread a library whatever the worker count: sums in another order give other outcomes.
REPRODUCIBLE = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}
# Dask puts these into any process that starts its workers, a notebook included.
_DASKS_OWN = {("PYTHONHASHSEED", "6640"), ("MALLOC_TRIM_THRESHOLD_", "65536")}
_PROGRAM = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[1:]; del sys.argv[1:]; "
    "from robotrial.running.worker import serve; serve()"
)
# As systems end a process that has run out of time or memory. Windows has only the first.
_KILLS = {getattr(signal, name, None) for name in ("SIGTERM", "SIGKILL", "SIGHUP")}
GONE = object()


def available_cores() -> int:
    """How many cores this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def users_environment() -> dict[str, str]:
    """The environment variables, without those that Dask has put in."""
    return dict(pair for pair in os.environ.items() if pair not in _DASKS_OWN)


def run_jobs(
    jobs: Iterable[tuple[K, Job[R]]],
    folder: Path,
    *,
    workers: int | None = None,
    frozen: Mapping[Path, str] | None = None,
    advanced: Callable[[K, int], None] | None = None,
) -> Generator[list[tuple[K, R | Fault]], None, None]:
    """Every job's key with its result, in batches, as they finish. Close it to stop the workers.

    Workers run in `folder`. With `frozen`, the hashes of files, they refuse code that differs.
    `advanced` is for long jobs. It hears how far each has come, and none of them waits in one
    worker's queue while another worker could start it.
    """
    with closing(_local_pool(folder, workers, frozen)) as pool:
        for batch in pool.run(jobs, advanced):
            yield from until_fatal(batch)


@contextmanager
def session(
    folder: Path,
    workers: int | None,
    frozen: Mapping[Path, str],
    isolations_kept: int = 1,
    prepare: Prepare | None = None,
) -> Iterator[Runner]:
    """As `run_jobs`, for several lists of jobs in turn. While the first is under way, a process
    for the next one starts, does what `prepare` says, and waits with none of the user's code
    loaded.

    Each worker keeps the processes of up to `isolations_kept` isolations, and runs one at a time.
    """
    has_spare = False
    if prepare is not None:  # Such processes are small, so the spare need not wait for one to end.
        isolations_kept = max(2, isolations_kept)

    def run(jobs: Iterable[tuple[Any, Any]]) -> Generator[list[tuple[Any, Any]], None, None]:
        nonlocal has_spare
        for batch in pool.run(jobs, None):
            if batch and not has_spare:
                pool.start_spare(prepare)
                has_spare = True
            yield from until_fatal(batch)

    with closing(_local_pool(folder, workers, frozen, isolations_kept)) as pool:
        yield run


def _local_pool(
    folder: Path, workers: int | None, frozen: Mapping[Path, str] | None, isolations_kept: int = 1
) -> "Pool[Any]":
    """By default a worker for each core, of which no two have a model on one GPU. A single worker
    that was asked for sees every GPU, as a model may need several."""
    count = available_cores() if workers is None else workers
    return Pool(
        count,
        partial(Worker, settings=(folder.resolve(), frozen)),
        most_resting=count * (isolations_kept - 1),
        gpus=Gpus(() if workers == 1 else visible_gpus()),
        shares_gpus=workers is not None,
    )


@contextmanager
def one_by_one(batches: Generator[list[R], None, None]) -> Iterator[Iterator[R]]:
    """The results of `run_jobs` without their batches. The workers stop on the way out."""
    with closing(batches):
        yield chain.from_iterable(batches)


def until_fatal(batch: list[tuple[K, Any]]) -> Iterator[list[tuple[K, Any]]]:
    """The batch's sound results if it has any, and then its fatal fault as an exception."""
    fatal = [r for _, r in batch if isinstance(r, Fault) and (r.fatal or r.unset)]
    if sound := [(key, result) for key, result in batch if result not in fatal]:
        yield sound
    if fatal:
        raise (InputError if fatal[0].unset else EvidenceError)(fatal[0].reason)


def _is_batch(job: tuple[object, object]) -> bool:
    return getattr(job[1], "is_batch", False)


def _scanned(answer: object) -> object:
    if isinstance(answer, Done) and isinstance(answer.result, Fault | BatchResults):
        return replace(answer, result=with_faults(answer.result, _without_secrets))
    return answer


def _without_secrets(fault: Fault) -> Fault:
    """Hide the secrets, and only then shorten the reason: a cut key would be missed."""
    return replace(fault, reason=shortened(without_secrets(fault.reason), LONGEST_REASON))


class _Launch(NamedTuple):
    """How a worker's process is started."""

    command: list[str]
    folder: Path
    variables: dict[str, str]
    log: BinaryIO | None

    @classmethod
    def of(
        cls,
        folder: Path,
        log: BinaryIO | None,
        defaults: Mapping[str, str],
        overrides: Mapping[str, str],
        paths: Sequence[Path],
    ) -> "_Launch":
        search = [str(entry.resolve()) for entry in (*paths, *map(Path, sys.path))]
        secret = {SECRET_VARIABLES: " ".join(marked_variables())}
        variables = {**defaults, **users_environment(), **secret, **overrides}
        return cls([sys.executable, "-c", _PROGRAM, *search], folder, variables, log)

    def start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            cwd=self.folder,
            env=self.variables,
            start_new_session=True,  # Out of reach of Ctrl-C, which would read as a crash.
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # So on Windows.
        )


_head_starts: list[tuple[_Launch, subprocess.Popen[bytes]]] = []


@contextmanager
def head_start(folder: Path) -> Iterator[None]:
    """Start a process now, so that it loads robotrial while this one does. It runs none of the
    study's code until it becomes the first worker that would have been started the same way."""
    with suppress(OSError):  # The run itself will say what is wrong with the folder.
        launch = _Launch.of(folder.resolve(), None, REPRODUCIBLE, {}, ())
        _head_starts.append((launch, launch.start()))
    try:
        yield
    finally:
        while _head_starts:
            with _head_starts.pop()[1] as unused:
                unused.kill()


class Worker(Generic[K]):
    """The coordinator's handle on one worker process, with the jobs that it has been given."""

    def __init__(
        self,
        isolation: str,
        settings: tuple[Path, Any],
        answers: SimpleQueue[Any],
        log: BinaryIO | None = None,
        defaults: Mapping[str, str] = REPRODUCIBLE,
        overrides: Mapping[str, str] | None = None,
        paths: Sequence[Path] = (),
    ) -> None:
        self.isolation = isolation
        self.jobs: deque[tuple[K, Any]] = deque()
        """In the order in which it works, so the first is the one to blame."""
        self.silence_s = 0.0
        self.patience_s = STARTING_S
        self.job_s = 2 * QUEUED_WORK_S
        self._seat: Seat | None = None
        self._ended_for: str | None = None
        launch = _Launch.of(settings[0], log, defaults, overrides or {}, paths)
        is_started = bool(_head_starts) and _head_starts[0][0] == launch
        self.process = _head_starts.pop()[1] if is_started else launch.start()
        self._outgoing: SimpleQueue[bytes | None] = SimpleQueue()
        self._outgoing.put(pickle.dumps(settings))
        Thread(target=self._write, daemon=True).start()
        Thread(target=self._read, args=(answers,), daemon=True).start()

    @property
    def depth(self) -> int:
        """How many jobs it should hold."""
        return min(MOST_QUEUED, 2 + int(QUEUED_WORK_S / self.job_s))

    def give(self, job: tuple[K, Any]) -> None:
        self.jobs.append(job)
        self._outgoing.put(pickle.dumps(job[1]))

    def sit(self, seat: Seat) -> None:
        """Let it see only this GPU. It must not have had a job yet."""
        self._seat = seat
        self._outgoing.put(pickle.dumps(UseGpu(seat.gpu)))

    def end(self, reason: str) -> None:
        """Kill it, and have its job's fault give this reason."""
        self._ended_for = reason
        self.process.kill()

    def prepare(self, work: Prepare) -> None:
        self._outgoing.put(pickle.dumps(work))

    def interrupt(self) -> None:
        self._outgoing.put(INTERRUPT)

    def stop(self) -> None:
        self._outgoing.put(None)
        if self.jobs:
            self.process.kill()

    def wait(self) -> int:
        """Its exit code, once it and whatever it started have ended."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout=5)
        self.process.kill()
        code = self.process.wait()
        self.kill_children()
        if self._seat:
            self._seat.leave()
            self._seat = None
        return code

    def kill_children(self) -> None:
        """What the user's code started, such as a simulator or a driver. Not on Windows."""
        if sys.platform != "win32":
            with suppress(OSError):  # Raised as soon as none is left.
                os.killpg(self.process.pid, signal.SIGTERM)
                deadline = time.monotonic() + ENDING_S
                try:
                    while time.monotonic() < deadline:
                        time.sleep(0.01)
                        os.killpg(self.process.pid, 0)
                finally:
                    os.killpg(self.process.pid, signal.SIGKILL)

    def fault(self, code: int, *, hung: bool) -> Fault:
        if self._ended_for:
            return Fault(self._ended_for)
        ending = f"signal {-code}" if code < 0 else f"exit code {code}"
        return Fault(
            f"the worker hung: no step for {self.patience_s:.0f} s. If a step can take that "
            "long, raise timeout_s."
            if hung
            else f"the worker crashed with {ending}.",
            killed=not hung and -code in _KILLS,
        )

    def _write(self) -> None:
        assert self.process.stdin is not None
        with suppress(OSError), self.process.stdin as channel:
            for message in iter(self._outgoing.get, None):
                pickle.dump(message, channel)  # Wrapped, to be unpacked when its turn comes.
                if self._outgoing.empty():
                    channel.flush()

    def _read(self, answers: SimpleQueue[Any]) -> None:
        assert self.process.stdout is not None
        with suppress(EOFError, OSError, pickle.UnpicklingError), self.process.stdout as channel:
            while True:
                answers.put((self, _scanned(pickle.load(channel))))
        answers.put((self, GONE))


class Pool(Generic[K]):
    """Up to `size` workers, which `start` makes from an isolation and a queue for `answers`.

    An idle worker gives way to a job of another isolation. Up to `most_resting` of those then
    rest, with their policies loaded, in case their isolation comes again. The others are ended.

    A worker that may need a GPU gets one of `gpus`. Unless the pool `shares_gpus`, there are no
    more such workers than GPUs, and none of them rests.
    """

    def __init__(
        self,
        size: int,
        start: Callable[..., Worker[K]],
        most_resting: int = 0,
        gpus: Gpus | None = None,
        shares_gpus: bool = False,
    ):
        self._gpus, self._shares_gpus = gpus or Gpus(), shares_gpus
        self._jobs: Iterator[tuple[K, Any]] = iter(())
        self._advanced: Callable[[K, int], None] | None = None
        self._waiting: deque[tuple[K, Any]] = deque()
        self._size = size
        self._start = start
        self._workers: list[Worker[K]] = []
        self._spares: list[Worker[K]] = []
        self._resting: list[Worker[K]] = []
        self._most_resting = most_resting
        self._answers: SimpleQueue[tuple[Worker[K], Any]] = SimpleQueue()

    def run(
        self, jobs: Iterable[tuple[K, Any]], advanced: Callable[[K, int], None] | None
    ) -> Iterator[list[tuple[K, Any]]]:
        """A batch, which may be empty, at least once a tick. The workers stay for further jobs."""
        self._jobs, self._advanced = iter(jobs), advanced
        for worker in [worker for worker in self._workers if worker.process.poll() is not None]:
            self._lose(worker, hung=False)  # It ended while idle, which is no job's doing.
        while self._fill():
            yield self._collect()

    def start_spare(self, prepare: Prepare | None) -> None:
        """Start a process now, to become the next new worker."""
        self._spares.append(self._start("", answers=self._answers))
        if prepare is not None:
            self._spares[-1].prepare(prepare)

    def close(self) -> None:
        for worker in (*self._workers, *self._spares, *self._resting):
            worker.stop()
        for worker in (*self._workers, *self._spares, *self._resting):
            worker.wait()

    def _fill(self) -> bool:
        """Hand out jobs, starting workers as needed. False when there is no work left."""
        while self._draw() and any(self._hand_out(place) for place in self._choices()):
            pass
        return any(worker.jobs for worker in self._workers)

    def _draw(self) -> bool:
        """Whether a job waits. Batches are drawn ahead, unless isolations take turns: then the
        caller may yet decide against them."""
        waiting = self._waiting
        most = LOOK_AHEAD if self._size > 1 and not self._most_resting else 1
        while not waiting or (len(waiting) < most and _is_batch(waiting[-1])):
            if (job := next(self._jobs, None)) is None:
                break
            waiting.append(job)
        return bool(waiting)

    def _choices(self) -> list[int]:
        """The places of the waiting jobs to try, best first. A batch's model takes long to load, so
        a worker stays with its own, and two load the same one only if no other is left."""
        if not _is_batch(self._waiting[0]):
            return [0]
        firsts: dict[str, int] = {}
        for place, (_, job) in enumerate(takewhile(_is_batch, self._waiting)):
            firsts.setdefault(job.isolation, place)
        loaded = {worker.isolation for worker in self._workers}
        idle = {worker.isolation for worker in self._workers if not worker.jobs}
        return [firsts[i] for i in sorted(firsts, key=lambda i: (i not in idle, i in loaded))]

    def _hand_out(self, place: int) -> bool:
        if worker := self._worker_for(self._waiting[place][1].isolation):
            worker.give(self._waiting[place])
            del self._waiting[place]
        return worker is not None

    def _worker_for(self, isolation: str) -> Worker[K] | None:
        fitting = (worker for worker in self._workers if worker.isolation == isolation)
        best = min(fitting, key=lambda worker: len(worker.jobs) / worker.depth, default=None)
        if best is not None and not best.jobs:
            return best
        rivals, has_place = self._workers, len(self._workers) < self._size
        if self._needs_own_gpu(isolation):
            holders = [worker for worker in rivals if self._needs_own_gpu(worker.isolation)]
            if len(holders) >= len(self._gpus.names):
                rivals, has_place = holders, False
        idle = next((worker for worker in rivals if not worker.jobs), None)
        if idle or has_place:
            rested = self._wake(isolation)
            if idle:
                self._rest(idle)  # First, so that the memory of one that ends is free for the next.
            self._workers.append(rested or self._new_worker(isolation))
            return self._workers[-1]
        has_room = best is not None and len(best.jobs) < best.depth
        return best if has_room and self._advanced is None else None

    def _needs_own_gpu(self, isolation: str) -> bool:
        return not self._shares_gpus and self._gpus.are_needed_by(isolation)

    def _wake(self, isolation: str) -> Worker[K] | None:
        """Take out a resting worker of this isolation, if one is alive."""
        for worker in self._resting:
            if worker.isolation == isolation and worker.process.poll() is None:
                self._resting.remove(worker)
                return worker
        return None

    def _rest(self, worker: Worker[K]) -> None:
        """Set an idle worker aside. If too many rest, the one that has rested longest ends."""
        self._workers.remove(worker)
        self._resting.append(worker)
        if self._needs_own_gpu(worker.isolation):
            self._end_resting(worker)
        elif len(self._resting) > self._most_resting:
            self._end_resting(self._resting[0])

    def _end_resting(self, worker: Worker[K]) -> None:
        self._resting.remove(worker)
        worker.stop()
        worker.wait()

    def _new_worker(self, isolation: str) -> Worker[K]:
        while self._spares and self._spares[-1].process.poll() is not None:
            self._spares.pop()
        worker = self._spares.pop() if self._spares else self._start("", answers=self._answers)
        worker.isolation = isolation
        if self._gpus.are_needed_by(isolation):
            worker.sit(self._gpus.seat())
        return worker

    def _collect(self) -> list[tuple[K, Any]]:
        """Gather results for one tick, or until a worker runs short of jobs."""
        began, batch = time.monotonic(), list[tuple[K, Any]]()
        with suppress(Empty):
            while True:
                urgent = batch and any(2 * len(w.jobs) <= w.depth for w in self._workers)
                wait = 0 if urgent else max(0, began + TICK_S - time.monotonic())
                batch += self._take(*self._answers.get(timeout=wait))
        # Only time spent waiting here counts, so a slow disk or a sleeping laptop is no hang.
        waited = min(time.monotonic() - began, 2 * TICK_S)
        for worker in list(self._workers):
            if worker.silence_s > worker.patience_s:
                batch += self._lose(worker, hung=True)
            worker.silence_s += waited if worker.jobs else 0
        return batch

    def _take(self, worker: Worker[K], answer: Any) -> list[tuple[K, Any]]:
        if answer is GONE and worker in self._resting:
            self._end_resting(worker)
        if worker not in self._workers:
            return []
        worker.silence_s = 0
        if answer is GONE:
            return self._lose(worker, hung=False)
        if isinstance(answer, Alive):
            worker.patience_s = answer.patience_s
            return []
        if isinstance(answer, Advanced):
            if self._advanced is not None:
                self._advanced(worker.jobs[0][0], answer.done)
            return []
        worker.job_s = max(1e-4, (worker.job_s + answer.seconds) / 2)
        key, _ = worker.jobs.popleft()
        if self._gpus.names and not has_fault(answer.result):  # Or it may not have got that far.
            self._gpus.note(worker.isolation, answer.holds_gpu)
        if isinstance(answer.result, Fault) and answer.result.exhausted:
            self._waiting.extendleft(reversed(worker.jobs))
            worker.jobs.clear()
            self._lose(worker, hung=False)
        return [(key, answer.result)]

    def _lose(self, worker: Worker[K], *, hung: bool) -> list[tuple[K, Any]]:
        self._workers.remove(worker)
        worker.stop()
        code = worker.wait()
        if not worker.jobs:
            return []
        key, _ = worker.jobs.popleft()
        self._waiting.extendleft(reversed(worker.jobs))
        return [(key, worker.fault(code, hung=hung))]
