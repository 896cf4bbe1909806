"""Real time for a control loop: its deadlines, and inference beside it."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from robotrial.errors import InputError, RobotrialError

LATE = 0.5  # periods after its deadline, beyond which a tick is late
POLL_S = 0.005
# How long a policy in pure Python may keep the interpreter from the loop. Python's own 5 ms would
# be lost at every wake-up, and again after every call that releases the interpreter.
SWITCH_S = 0.0002


class StoppedError(RobotrialError):
    """The loop was told to stop, and gives no further action."""


class Timer:
    """The machine's clock and one background thread. A test can put its own in their place."""

    now = staticmethod(time.perf_counter)
    sleep = staticmethod(time.sleep)

    def __init__(self) -> None:
        self._work: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._switch_s = sys.getswitchinterval()
        sys.setswitchinterval(min(SWITCH_S, self._switch_s))
        Thread(target=self._serve, daemon=True).start()  # An executor would join a hung policy.

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._work.put((work, future))
        return future

    def close(self) -> None:
        self._work.put(None)
        sys.setswitchinterval(self._switch_s)

    def _serve(self) -> None:
        for work, future in iter(self._work.get, None):
            try:
                future.set_result(work())
            except BaseException as error:  # Also sys.exit, which would end this thread unseen.
                future.set_exception(error)


class Inference:
    """One call of a policy in the background. Its answer is withheld for `delay_s` more."""

    def __init__(
        self, timer: Timer, work: Callable[[], Any], delay_s: float, timeout_s: float
    ) -> None:
        self._timer, self._timeout_s, self._began_s = timer, timeout_s, timer.now()
        self._future = timer.submit(lambda: (work(), timer.now() - self._began_s + delay_s))

    def has_arrived(self) -> bool:
        return self._is_computed() and self._timer.now() >= self._began_s + self.result()[1]

    def wait(self, check: Callable[[], None]) -> None:
        """Until it has arrived. `check` may raise to give up."""
        while not self._is_computed(POLL_S):
            check()
        while not self.has_arrived():
            check()
            self._timer.sleep(POLL_S)

    def result(self) -> tuple[Any, float]:
        """The answer and its whole latency, once the policy has returned."""
        while not self._is_computed(POLL_S):
            pass
        answer: tuple[Any, float] = self._future.result()
        return answer

    def _is_computed(self, patience_s: float = 0) -> bool:
        if self._future.done() or (patience_s and wait([self._future], patience_s).done):
            return True
        if self._timer.now() - self._began_s > self._timeout_s:
            raise InputError(
                f"the policy hung: no answer for {self._timeout_s:g} s. If an inference can take "
                "that long, raise timeout_s."
            )
        return False


class Beat(NamedTuple):
    """The times of one control step, in seconds on the timer."""

    observed_s: float
    commanded_s: float
    lateness_s: float
    late: bool


class Pacer:
    """Deadlines a period apart, so that small delays do not add up. After a late tick they start
    afresh: catching up would send the robot a burst of commands."""

    def __init__(self, period_s: float, timer: Timer, stop: Callable[[], bool] | None) -> None:
        self.beats: list[Beat] = []
        self._period_s, self._timer, self._stop = period_s, timer, stop
        self._due_s: float | None = None

    def check(self) -> None:
        if self._stop is not None and self._stop():
            raise StoppedError("the control loop was stopped.")

    def wait(self, observed_s: float) -> None:
        """Until the step's deadline. The first leaves a period for inference, as the others do."""
        if self._due_s is None:
            self._due_s = max(observed_s + self._period_s, self._timer.now())
        self.check()
        if (rest_s := self._due_s - self._timer.now()) > 0:
            self._timer.sleep(rest_s)
            self.check()
        now_s = self._timer.now()
        lateness_s = max(0.0, now_s - self._due_s)
        late = lateness_s > LATE * self._period_s
        self.beats.append(Beat(observed_s, now_s, lateness_s, late))
        self._due_s = (now_s if late else self._due_s) + self._period_s
