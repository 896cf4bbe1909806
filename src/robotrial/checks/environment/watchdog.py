"""Interrupt an environment that does not answer."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE_S = 120.0


class Hung(BaseException):
    """Not an `Exception`, so that the environment's own handlers let it through."""


@contextmanager
def watchdog() -> Iterator[None]:
    """Raise `Hung` in a block that overruns. Python allows this only in a POSIX main thread."""
    if sys.platform == "win32" or threading.current_thread() != threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGALRM, _give_up)
    timer = signal.setitimer(signal.ITIMER_REAL, PATIENCE_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, signal.SIG_DFL if handler is None else handler)


def _give_up(*_: object) -> None:
    raise Hung(f"no answer in {PATIENCE_S:g} s")
