"""What the coordinator and a Dask worker tell each other."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from robotrial.running.cluster.manifest import FileManifest
from robotrial.running.messages import Fault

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

    def __call__(self, bench: Any) -> bytes:
        return pickle.dumps(bench.watch.cleaned(pickle.loads(self.job)(bench)))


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
    results: Mapping[int, bytes | Fault]
    files: Mapping[str, bytes]
    seconds: float


class FilePiece(NamedTuple):
    """Part of a file on its way to a worker. A `place` that ends in "/" is a folder."""

    place: str
    offset: int
    content: bytes
    executable: bool
