"""What the coordinator and a Dask worker tell each other."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from robotrial.running.cluster.manifest import FileManifest
from robotrial.running.messages import BatchResults, Fault

WANTED, ADVANCED = "wanted", "advanced"  # the events that a worker publishes
TASK_BYTES = 8 << 20  # of results. A worker starts no further job of a task that has as many.


class ClusterJob(NamedTuple):
    """A job, with the names of the files that it reads and of the files that it makes."""

    job: Any
    needs: tuple[str, ...] = ()
    makes: tuple[str, ...] = ()


@dataclass(frozen=True)
class PickledJob:
    """A job that gives its result pickled. A Dask worker passes both on unopened, so it imports
    none of what they hold."""

    isolation: str
    job: bytes

    def __call__(self, bench: Any) -> bytes | BatchResults:
        result = bench.watch.cleaned(pickle.loads(self.job)(bench))
        if isinstance(result, BatchResults):  # Its faults stay open, as a job's own does.
            parts = result.items()
            return BatchResults(
                (k, v if isinstance(v, Fault) else pickle.dumps(v)) for k, v in parts
            )
        return pickle.dumps(result)


def opened(result: bytes | Fault | BatchResults) -> Any:
    """What the job inside a `PickledJob` gave."""
    if isinstance(result, BatchResults):
        return BatchResults((reset, opened(part)) for reset, part in result.items())
    return result if isinstance(result, Fault) else pickle.loads(result)


def size_of(result: bytes | Fault | BatchResults) -> int:
    """In bytes, of what a `PickledJob` gave."""
    if isinstance(result, BatchResults):
        return sum(map(size_of, result.values()))
    return 0 if isinstance(result, Fault) else len(result)


@dataclass(frozen=True)
class ClusterTask:
    """One Dask task: jobs that can share a process, by their numbers, with `PickledJob` jobs."""

    manifest: FileManifest
    environment: Mapping[str, str]
    jobs: Mapping[int, ClusterJob]
    most_s: float
    """After this long it starts no further job, so that others can take the rest."""
    is_long: bool
    """Whether its jobs report how far they have come, as trainings do."""


@dataclass(frozen=True)
class TaskResult:
    """What a task gave. Jobs with no result were broken off, and are to be sent again."""

    worker: str
    results: Mapping[int, bytes | Fault | BatchResults]
    files: Mapping[str, bytes]
    seconds: float


class FilePiece(NamedTuple):
    """Part of a file on its way to a worker. A `place` that ends in "/" is a folder."""

    place: str
    offset: int
    content: bytes
    executable: bool
