"""Locks between processes that rest on the study's own files, and not on one that can be deleted.

The system releases them when their holder dies, and they never hinder a reader.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from robotrial.evidence.folder import Folder

LONGEST_WAIT_S = 120  # for another process to finish one write
_POLL_S = 0.01
# On Windows nobody else can read a locked byte, so these lie far past the end of any ledger.
_APPENDING, _RUNNING = 2**40, 2**40 + 1


class BusyError(OSError):
    """Another process holds the lock."""


if sys.platform == "win32":
    import msvcrt

    _TAKEN = OSError  # Wine gives it no number.

    def _set(descriptor: int, byte: int, *, locked: bool) -> None:
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        os.lseek(descriptor, byte, os.SEEK_SET)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)
        finally:
            os.lseek(descriptor, position, os.SEEK_SET)

else:
    import fcntl

    _TAKEN = BlockingIOError

    def _set(descriptor: int, byte: int, *, locked: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN)


@contextmanager
def appending(ledger: int) -> Iterator[None]:
    """Hold the open ledger for one write. Waits for any other writer."""
    with _held(ledger, _APPENDING, LONGEST_WAIT_S):
        yield


@contextmanager
def running(folder: Folder, patience_s: float) -> Iterator[None]:
    """Hold a frozen study for a whole run, during which others can still append an early look.

    Unix has one such lock for each file, so there this one is on the folder.
    """
    descriptor = os.open(folder.ledger if sys.platform == "win32" else folder.path, os.O_RDONLY)
    try:
        with _held(descriptor, _RUNNING, patience_s):
            yield
    finally:
        os.close(descriptor)


@contextmanager
def _held(descriptor: int, byte: int, patience_s: float) -> Iterator[None]:
    deadline = time.monotonic() + patience_s
    while True:
        try:
            _set(descriptor, byte, locked=True)
            break
        except _TAKEN:
            if time.monotonic() >= deadline:
                raise BusyError("another process holds the ledger") from None
            time.sleep(_POLL_S)
    try:
        yield
    finally:
        _set(descriptor, byte, locked=False)
