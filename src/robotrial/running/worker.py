"""A worker process: takes jobs on stdin and answers on stdout.

It is started as a program of its own, so the caller's script is never imported again and needs no
`if __name__ == "__main__"`.
"""

import atexit
import gc
import os
import pickle
import signal
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, BinaryIO

from robotrial.errors import plain_warnings
from robotrial.running.bench import Bench
from robotrial.running.discretion import DiscreetWatch
from robotrial.running.faults import fault_of
from robotrial.running.gpus import VISIBLE, holds_gpu
from robotrial.running.messages import INTERRUPT, Advanced, Alive, Done, Fault, Prepare, UseGpu
from robotrial.running.references import STUDY_FOLDER

CLOSING_S = 2.0  # how long environments get to close
SECRET_RETURNED = (
    "a secret is in the environment's info or observation, which are published with each trial. "
    "Leave it out of them."
)

closing_s = CLOSING_S
"""Longer for a robot, which may be in the middle of homing when the coordinator dies."""
interrupted = Event()
"""Set when a robot must get no further command."""


def serve() -> None:
    """Do the jobs that come on stdin, until it closes."""
    # Ctrl-C is the coordinator's to handle. SIG_IGN would pass on to a driver that is started here.
    signal.signal(signal.SIGINT, lambda *_: None)
    # The collector is off during the imports, and passes over what they made from now on. That
    # saves a fifth of a worker's start and end. The user's objects are collected as usual.
    gc.freeze()
    gc.enable()
    plain_warnings()
    inbox, outbox = _channels()
    orphaned = Event()
    leave = partial(_leave_nothing, os.getpid(), os.getppid())
    atexit.register(leave)  # Before the user's code registers any, so that it runs last.

    def send(message: bytes) -> None:
        try:
            outbox.write(message)
            outbox.flush()
        except OSError:  # The job still ends in order, so that a robot is halted and closed.
            orphaned.set()
            interrupted.set()

    jobs: SimpleQueue[bytes | None] = SimpleQueue()
    Thread(target=_receive, args=(inbox, jobs, leave), daemon=True).start()
    messages = (pickle.loads(message) for message in iter(jobs.get, None))
    folder, frozen = next(messages, (Path.cwd(), None))
    sys.path.insert(0, str(folder))
    os.environ[STUDY_FOLDER] = str(folder)
    watch, formatted = DiscreetWatch(folder, frozen), warnings.formatwarning
    warnings.formatwarning = lambda *parts, **named: watch.hidden(formatted(*parts, **named))
    bench = Bench(
        watch,
        lambda seconds: send(pickle.dumps(Alive(seconds))),
        lambda done: send(pickle.dumps(Advanced(done))),
    )
    for job in messages:
        if isinstance(job, UseGpu):
            os.environ[VISIBLE] = job.name
            continue
        if isinstance(job, Prepare):
            _attempt(job.work, bench, watch)  # Whatever fails here fails again in the job.
            continue
        began = time.monotonic()
        result = _attempt(job, bench, watch)
        answer = pickle.dumps(Done(result, time.monotonic() - began, holds_gpu()))
        if not isinstance(result, Fault) and watch.leaks(answer):
            answer = pickle.dumps(Done(Fault(SECRET_RETURNED), time.monotonic() - began))
        send(answer)
        if orphaned.is_set() or (isinstance(result, Fault) and result.exhausted):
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


def _receive(inbox: BinaryIO, jobs: SimpleQueue[bytes | None], leave: Callable[[], None]) -> None:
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
        leave()
        os._exit(0)


def _leave_nothing(worker: int, coordinator: int) -> None:
    """A coordinator that was killed cannot end what the user's code started, so the worker does."""
    if sys.platform != "win32" and os.getpid() == worker == os.getpgrp():
        if os.getppid() != coordinator:
            os.killpg(worker, signal.SIGKILL)


def _attempt(job: Callable[[Bench], Any], bench: Bench, watch: DiscreetWatch) -> object:
    bench.phase = "loading"
    try:
        return watch.cleaned(job(bench))
    except BaseException as error:  # A policy that calls sys.exit gives no outcome either.
        bench.clear()
        return fault_of(error, bench.phase, watch.hidden)
