"""The coordinator's line to the scheduler. No wait on it outlasts the cluster's workers."""

import asyncio
import sys
import time
from concurrent.futures import CancelledError, wait
from typing import Any

from robotrial.errors import IncompleteError, InputError
from robotrial.running.pool import TICK_S

WAIT_S = 30.0
COUNT_EVERY_S = 1.0
RESUMES = "What is in the ledger is safe, and the same command resumes."


class SchedulerLink:
    """A Dask client whose waits end in a clear error once the cluster has no workers."""

    def __init__(self, client: Any, wait_s: float | None) -> None:
        self.client = client
        self._address = client.scheduler.address
        self._wait_s = wait_s
        self._threads = 0
        self._next_count = 0.0
        self._empty_since: float | None = None
        self._had_workers = False

    def threads(self) -> int:
        """Of all workers together. Raises once there have been none for too long."""
        if self.client.status != "running":
            raise self.lost()
        if (now := time.monotonic()) > self._next_count:
            self._next_count = now + COUNT_EVERY_S
            try:
                self._threads = sum(self.client.nthreads().values())
            except (OSError, CancelledError):
                raise self.lost() from None
            if self._threads:
                self._empty_since, self._had_workers = None, True
            else:
                self._wait_for_workers(now)
        return self._threads

    def result(self, future: Any) -> Any:
        """If its worker has just died, this lasts until another has done the task again."""
        gathering = self.client.gather(future, asynchronous=True)
        fetching = asyncio.run_coroutine_threadsafe(gathering, self.client.loop.asyncio_loop)
        while not wait([fetching], TICK_S).done:
            self.threads()
        return fetching.result()

    def lost(self) -> IncompleteError:
        return IncompleteError(
            f"The scheduler at {self._address} is out of reach, or has dropped the run. {RESUMES}"
        )

    def _wait_for_workers(self, now: float) -> None:
        place = f"The cluster at {self._address}"
        limit = WAIT_S if self._wait_s is None else self._wait_s
        # A cluster object knows of the jobs that it has in a batch system's queue.
        queued = self._wait_s is None and bool(getattr(self.client.cluster, "requested", None))
        if self._empty_since is None:
            self._empty_since = now
            if limit:
                how = "for those it has asked for" if queued else f"up to {limit:g} s"
                print(f"{place} has no workers. Waiting {how}.", file=sys.stderr)
        if queued or now - self._empty_since < limit:
            return
        mend = f"Start one with `dask worker {self._address}`, or allow longer with --wait SECONDS."
        if self._had_workers:
            raise IncompleteError(f"{place} has lost all its workers. {mend} {RESUMES}")
        raise InputError(f"{place} has no workers, after a wait of {limit:g} s. {mend}")
