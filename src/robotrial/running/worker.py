"""A worker process: takes jobs on stdin and answers on stdout.

It is started as a program of its own, so the caller's script is never imported again and needs no
`if __name__ == "__main__"`.
"""

import gc
import os
import pickle
import signal
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, BinaryIO

from robotrial.errors import EvidenceError, RobotrialError, plain_warnings
from robotrial.running.bench import Bench
from robotrial.running.messages import INTERRUPT, Advanced, Alive, Done, Fault
from robotrial.running.references import STUDY_FOLDER
from robotrial.running.watching import Watch, is_users

LONGEST_REASON = 2000  # characters
CLOSING_S = 2.0  # how long environments get to close

closing_s = CLOSING_S
"""Longer for a robot, which may be in the middle of homing when the coordinator dies."""
interrupted = Event()
"""Set when a robot must get no further command."""


def serve() -> None:
    # Ctrl-C is the coordinator's to handle. SIG_IGN would pass on to a driver that is started here.
    signal.signal(signal.SIGINT, lambda *_: None)
    # The collector is off during the imports, and passes over what they made from now on. That
    # saves a fifth of a worker's start and end. The user's objects are collected as usual.
    gc.freeze()
    gc.enable()
    plain_warnings()
    inbox, outbox = _channels()
    orphaned = Event()

    def send(message: object) -> None:
        try:
            outbox.write(pickle.dumps(message))
            outbox.flush()
        except OSError:  # The job still ends in order, so that a robot is halted and closed.
            orphaned.set()
            interrupted.set()

    jobs: SimpleQueue[bytes | None] = SimpleQueue()
    Thread(target=_receive, args=(inbox, jobs), daemon=True).start()
    messages = (pickle.loads(message) for message in iter(jobs.get, None))
    folder, frozen = next(messages, (Path.cwd(), None))
    sys.path.insert(0, str(folder))
    os.environ[STUDY_FOLDER] = str(folder)
    bench = Bench(
        Watch(folder, frozen),
        lambda seconds: send(Alive(seconds)),
        lambda done: send(Advanced(done)),
    )
    for job in messages:
        began = time.monotonic()
        send(Done(_attempt(job, bench), time.monotonic() - began))
        if orphaned.is_set():
            break
    bench.clear()
    sys.stdout.flush()


def _channels() -> tuple[BinaryIO, BinaryIO]:
    """Stdin and stdout, taken out of the reach of the user's code."""
    inbox, outbox, nothing = os.dup(0), os.dup(1), os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    if hasattr(os, "register_at_fork"):  # A child that held them open would hide a crash.
        for channel in (inbox, outbox):
            os.register_at_fork(after_in_child=partial(os.dup2, nothing, channel, False))
    return os.fdopen(inbox, "rb"), os.fdopen(outbox, "wb")


def _receive(inbox: BinaryIO, jobs: SimpleQueue[bytes | None]) -> None:
    """The channel closes when the coordinator finishes or dies. No worker outlives it."""
    try:
        while True:
            if (message := pickle.load(inbox)) == INTERRUPT:
                interrupted.set()
            else:
                interrupted.clear()
                jobs.put(message)
    except (EOFError, pickle.UnpicklingError):
        interrupted.set()
        jobs.put(None)
        time.sleep(closing_s)
        os._exit(0)


def _attempt(job: Callable[[Bench], Any], bench: Bench) -> object:
    bench.phase = "loading"
    try:
        return job(bench)
    except BaseException as error:  # A policy that calls sys.exit gives no outcome either.
        bench.clear()
        if isinstance(error, RobotrialError):
            fatal = isinstance(error, EvidenceError)
            return Fault(str(error)[:LONGEST_REASON], fatal=fatal, phase=bench.phase)
        return Fault(_describe(error), phase=bench.phase)


def _describe(error: BaseException) -> str:
    """The exception and the last line of the user's code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    mine = [f for f in frames if Path(f.filename).is_file() and is_users(Path(f.filename))]
    frame = (mine or frames)[-1]
    place = (
        ""
        if isinstance(error, SyntaxError)
        else f" ({Path(frame.filename).name}, line {frame.lineno})"
    )
    text = f"{type(error).__name__}: {str(error)[:LONGEST_REASON]}{place}"
    return text.encode(errors="replace").decode()
