"""One episode at a time on a server, among all of this user's workers on this machine.

Many servers keep one history or action queue for all their connections, and clear it whenever
any episode starts.
"""

import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from robotrial.evidence.hashing import digest
from robotrial.protocol.fields import Address

REPORT_EVERY_S = 0.1


@contextmanager
def turn(address: Address, waiting: Callable[[], None]) -> Iterator[None]:
    """Wait until no other worker uses the server, and hold it. The system frees the lock of a
    worker that is killed."""
    lock = FileLock(_lock_file(address), thread_local=False)
    while not lock.is_locked:
        with suppress(Timeout):
            lock.acquire(timeout=REPORT_EVERY_S)
        waiting()
    try:
        yield
    finally:
        lock.release()


def _lock_file(address: Address) -> Path:
    host = address.host
    with suppress(OSError):
        host = socket.gethostbyname(host)  # So that two names of one server share a lock.
    user = os.getuid() if hasattr(os, "getuid") else ""
    name = digest(f"{user} {host} {address.port}".encode())[:16]
    return Path(tempfile.gettempdir(), f"robotrial-server-{name}.lock")
