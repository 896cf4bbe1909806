"""The coordinator's side: hand Dask a bounded number of tasks, and take each one's results."""

import pickle
import uuid
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from distributed import KilledWorker

from robotrial.errors import EvidenceError, IncompleteError, InputError, RobotrialError
from robotrial.evidence.folder import write_whole
from robotrial.running.cluster.link import RESUMES, SchedulerLink
from robotrial.running.cluster.manifest import FileManifest
from robotrial.running.cluster.sending import FileSender
from robotrial.running.cluster.tasks import (
    ADVANCED,
    TASK_BYTES,
    WANTED,
    ClusterJob,
    ClusterTask,
    PickledJob,
    TaskResult,
    opened,
)
from robotrial.running.cluster.workspace import close_workspace
from robotrial.running.messages import Fault, with_faults
from robotrial.running.pool import REPRODUCIBLE, TICK_S, Runner, until_fatal, users_environment
from robotrial.running.versions import own_code

K = TypeVar("K")

# A task costs Dask some milliseconds, so quick jobs share one, up to these limits or TASK_BYTES.
TASK_S = 0.5
TASK_JOBS = 256
COORDINATOR_S = 0.02  # Its time for a task. Where many workers share it, tasks must be longer.
TASKS_A_THREAD = 12  # A backlog of over five seconds is what makes an adaptive cluster grow.
OVERRUN = 4  # A task that has taken this many times as long as planned is broken off.
MOST_KILLS = 3
LEAVING_S = 10.0

# As text, so that the scheduler needs no robotrial, and a worker without it can say so.
_TASK = (
    "__import__('pkgutil').resolve_name('robotrial.running.cluster.workspace:run_task')(*arguments)"
)


@dataclass(frozen=True)
class Cluster:
    """Runs jobs on Dask in place of a local pool. `with_files` says which files each needs."""

    link: SchedulerLink
    manifest: FileManifest
    with_files: Callable[[Any], ClusterJob]

    def run_jobs(
        self, jobs: Iterable[tuple[K, Any]], advanced: Callable[[K, int], None] | None = None
    ) -> Generator[list[tuple[K, Any]], None, None]:
        """As `pool.run_jobs`. The files that a job makes are in the study folder by then."""
        with self.session(advanced) as run_jobs:
            yield from run_jobs(jobs)

    @contextmanager
    def session(self, advanced: Callable[[K, int], None] | None = None) -> Iterator[Runner]:
        """For several lists of jobs in turn. The workers keep their copies of the files."""

        def run_jobs(jobs: Iterable[tuple[K, Any]]) -> Generator[list[tuple[K, Any]], None, None]:
            pickled = (
                (
                    key,
                    self.with_files(job)._replace(job=PickledJob(job.isolation, pickle.dumps(job))),
                )
                for key, job in jobs
            )
            for batch in dispatch.results(pickled):
                yield from until_fatal(batch)

        with closing(_Dispatch(self.link, self.manifest, advanced)) as dispatch:
            yield run_jobs


class _Dispatch(Generic[K]):
    """Packs jobs into Dask tasks, and sends again those that a lost worker did not finish."""

    def __init__(
        self,
        link: SchedulerLink,
        manifest: FileManifest,
        advanced: Callable[[K, int], None] | None,
    ) -> None:
        self._link, self._manifest, self._advanced = link, manifest, advanced
        self._client = client = link.client
        self._run, self._code = f"robotrial-{uuid.uuid4().hex}", own_code()
        given = users_environment()  # As local workers would get them. No other variable is sent.
        self._environment = {name: given.get(name, value) for name, value in REPRODUCIBLE.items()}
        self._coming: Iterator[tuple[int, tuple[K, ClusterJob]]] = iter(())
        self._job_numbers, self._task_numbers = count(), count()
        self._open: dict[int, tuple[K, ClusterJob]] = {}
        self._waiting: deque[int] = deque()
        self._flying: dict[Any, list[int]] = {}
        self._news: SimpleQueue[Any] = SimpleQueue()
        self._costs: dict[str, tuple[float, float]] = {}
        """Seconds and bytes of a job, by isolation."""
        self._kills: Counter[int] = Counter()
        self._workers: set[str] = set()
        self._sender = FileSender(client, self._run, manifest)
        self._token = client.submit(bool, key=self._run)  # Workers clear up once it is gone.
        client.subscribe_topic(self._run, self._hear)

    def results(self, jobs: Iterator[tuple[K, ClusterJob]]) -> Iterator[list[tuple[K, Any]]]:
        self._coming = zip(self._job_numbers, jobs, strict=False)
        while self._fill():
            if self._sender.failure:
                raise IncompleteError(f"{self._sender.failure} {RESUMES}")
            try:
                news = self._news.get(timeout=TICK_S)
            except Empty:
                continue
            if not isinstance(news, dict):
                yield self._settle(news)
            elif self._advanced and (number := news[ADVANCED][0]) in self._open:
                self._advanced(self._open[number][0], news[ADVANCED][1])

    def close(self) -> None:
        """If the scheduler is out of reach, the workers clear up by themselves."""
        self._sender.close()
        with suppress(Exception):
            if self._client.status == "running":
                self._client.cancel([*self._flying, self._token])
                self._client.unsubscribe_topic(self._run)
                known = self._workers | self._sender.served
                if workers := [worker for worker in self._client.nthreads() if worker in known]:
                    options = {"on_error": "ignore", "callback_timeout": LEAVING_S}
                    self._client.run(close_workspace, self._run, workers=workers, **options)

    def _hear(self, event: tuple[float, dict[str, Any]]) -> None:
        """Called in Dask's thread."""
        if WANTED in event[1]:
            self._sender.ask(event[1]["by"], event[1][WANTED])
        else:
            self._news.put(event[1])

    def _fill(self) -> bool:
        """Submit tasks while there is room. False when there is no work left."""
        if self._next_isolation() is None and not self._flying:
            return False
        threads = max(1, self._link.threads())
        while (isolation := self._next_isolation()) is not None:
            cost = None if self._advanced else self._costs.get(isolation)
            if len(self._flying) >= threads * (TASKS_A_THREAD if cost else 2):
                break
            task_s = max(TASK_S, COORDINATOR_S * threads)
            size = min(task_s / cost[0], TASK_BYTES / cost[1], TASK_JOBS) if cost else 1
            numbers = [self._waiting.popleft()]
            while len(numbers) + 1 <= size and self._next_isolation() == isolation:
                numbers.append(self._waiting.popleft())
            self._submit(numbers, OVERRUN * task_s)
        return True

    def _next_isolation(self) -> str | None:
        if not self._waiting and (coming := next(self._coming, None)):
            self._open[coming[0]] = coming[1]
            self._waiting.append(coming[0])
        return self._open[self._waiting[0]][1].job.isolation if self._waiting else None

    def _submit(self, numbers: list[int], most_s: float) -> None:
        jobs = {number: self._open[number][1] for number in numbers}
        task = ClusterTask(
            self._manifest, self._environment, jobs, most_s, self._advanced is not None
        )
        names = {"arguments": (self._run, self._code, pickle.dumps(task))}
        key = (f"jobs-{self._run}", next(self._task_numbers))
        future = self._client.submit(eval, _TASK, names, key=key, priority=-numbers[0])
        self._flying[future] = numbers
        future.add_done_callback(self._news.put)

    def _settle(self, future: Any) -> list[tuple[K, Any]]:
        """The task's results. Its other jobs wait again, ahead of the rest."""
        numbers, answered = self._flying[future], self._task_result(future)
        del self._flying[future]
        future.release()
        results = {} if answered is None else self._accept(answered)
        self._waiting.extendleft(reversed([number for number in numbers if number not in results]))
        return [(self._open.pop(number)[0], result) for number, result in results.items()]

    def _task_result(self, future: Any) -> TaskResult | None:
        first = self._flying[future][0]
        try:
            answer = self._link.result(future)
        except KilledWorker:  # Dask has tried several workers, and gives up.
            self._kills[first] += 1
            if self._kills[first] < MOST_KILLS:
                return None
            raise IncompleteError(
                f"Workers keep dying at one task: see their logs, and their memory. {RESUMES}"
            ) from None
        except CancelledError:
            raise self._link.lost() from None
        except Exception as error:
            raise self._explained(error) from None
        if isinstance(answer, str):
            raise EvidenceError(
                f"{answer}\nSo it may not serve. Give every worker the "
                "coordinator's packages and files, or take this one out of the cluster."
            )
        answered: TaskResult = pickle.loads(answer)
        if done := len(answered.results):
            isolation = self._open[first][1].job.isolation
            self._costs[isolation] = max(1e-4, answered.seconds / done), len(answer) / done
        return answered

    def _explained(self, error: Exception) -> RobotrialError:
        if isinstance(error, RobotrialError):
            return error
        if isinstance(error, ImportError):
            return InputError(
                f"A worker cannot import robotrial ({error}). Install {self._code} on every worker."
            )
        return IncompleteError(f"A task failed on the cluster: {error!r:.500}. {RESUMES}")

    def _accept(self, answered: TaskResult) -> dict[int, Any]:
        def require_sent(fault: Fault) -> Fault:
            if mend := self._manifest.unsent(fault.reason):
                raise InputError(f"On the worker {answered.worker}: {fault.reason}\n{mend}")
            return fault

        self._workers.add(answered.worker)
        results = {}
        for number, result in answered.results.items():
            if isinstance(result, Fault) and result.killed:
                # A batch system that ends a job may reach our process before Dask's.
                self._kills[number] += 1
                if self._kills[number] < MOST_KILLS:
                    continue
            results[number] = opened(with_faults(result, require_sent))
            for name in answered.files.keys() & self._open[number][1].makes:
                write_whole(Path(self._manifest.folder, name), answered.files[name])
        return results
