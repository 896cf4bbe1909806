"""What the coordinator and a Dask worker tell each other."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from robotrial.running.cluster.cargo import Cargo
from robotrial.running.messages import Fault

WANTED, ADVANCED = "wanted", "advanced"  # the events that a worker publishes
TASK_BYTES = 8 << 20  # of results. A worker starts no further errand of an order that has as many.


class Errand(NamedTuple):
    """A job, with the names of the parcels that it reads and of the files that it makes."""

    job: Any
    needs: tuple[str, ...] = ()
    makes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sealed:
    """A job that gives its result pickled. A Dask worker passes both on unopened, so it imports
    none of what they hold."""

    isolation: str
    job: bytes

    def __call__(self, bench: Any) -> bytes:
        return pickle.dumps(bench.watch.cleaned(pickle.loads(self.job)(bench)))


@dataclass(frozen=True)
class Order:
    """One Dask task: errands that can share a process, by their numbers, with `Sealed` jobs."""

    cargo: Cargo
    environment: Mapping[str, str]
    errands: Mapping[int, Errand]
    most_s: float
    """After this long it starts no further errand, so that others can take the rest."""
    is_long: bool


@dataclass(frozen=True)
class Receipt:
    """Errands with no result were broken off, and are to be ordered again."""

    worker: str
    results: Mapping[int, bytes | Fault]
    files: Mapping[str, bytes]
    seconds: float


class Piece(NamedTuple):
    """Of a file in transit."""

    place: str
    offset: int
    content: bytes
    executable: bool
