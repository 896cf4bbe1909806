"""The one worker process that holds a robot, as its coordinator sees it."""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, BinaryIO

from robotrial.running.live import Perform, Prepare, Release, UnjudgedEpisode
from robotrial.running.messages import Alive, Fault
from robotrial.running.pool import GONE, TICK_S, Worker
from robotrial.running.recipe import Recipe

POLL_S = 0.01
MARGIN = 1.25  # over the slowest change of condition so far, which every change is made to take
# No limit on threads, which would slow the inference whose latency is being measured. Unbuffered,
# so that the log has what was printed before a crash.
_DEFAULTS = {"PYTHONUNBUFFERED": "1"}


class Robot:
    """Where conditions differ in environment or policy, every trial gets a new process, and
    takes equally long to get it. Keeping one would tell that the condition is the same again.

    Args:
        log: Gets all that the user's code prints.
    """

    now = staticmethod(time.monotonic)
    sleep = staticmethod(time.sleep)

    def __init__(
        self,
        folder: Path,
        recipes: Iterable[Recipe],
        frozen: Mapping[Path, str] | None,
        log: BinaryIO,
    ) -> None:
        self._settings, self._log = (folder.resolve(), frozen), log
        self._kinds = {(r.isolation, r.env_key, r.policy_key): r for r in recipes}
        self._patience_s = max(recipe.setup.timeout_s for recipe in self._kinds.values())
        self._worker: Worker[None] | None = None
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._loading_s = self._closing_s = 0.0

    def rehearse(self, reset: int) -> Fault | None:
        """Load each condition once, to learn how long the slowest takes. Nothing moves."""
        for recipe in self._kinds.values() if len(self._kinds) > 1 else ():
            fault = self._load(recipe, reset)
            self.close()
            if fault:
                return fault
        return None

    def prepare(self, recipe: Recipe, reset: int) -> Fault | None:
        if len(self._kinds) == 1:
            return self._load(recipe, reset)
        began = self.now()
        self.close()
        padded_s = MARGIN * (self._closing_s + self._loading_s)
        fault = self._load(recipe, reset)
        self.sleep(max(0.0, began + padded_s - self.now()))
        return fault

    def start(self, job: Perform) -> None:
        assert self._worker is not None
        self._worker.give((None, job))

    def interrupt(self) -> None:
        """No further command goes to the robot. `outcome` still gives the episode so far."""
        if self._worker is not None:
            self._worker.interrupt()

    def outcome(self, stop: Callable[[], bool] = lambda: False) -> UnjudgedEpisode | Fault:
        take: UnjudgedEpisode | Fault = self._answer(stop)
        if isinstance(take, Fault):
            self.close()  # Its inference may still be running.
        return take

    def close(self) -> None:
        """Returns when the environment is closed, or its process is dead."""
        began, worker = self.now(), self._worker
        try:
            if worker is not None and not worker.jobs:
                worker.give((None, Release(self._patience_s)))
                self._answer()
        finally:
            self._end()
        self._closing_s = max(self._closing_s, self.now() - began)

    def _load(self, recipe: Recipe, reset: int) -> Fault | None:
        began = self.now()
        if self._worker is None:
            self._answers = SimpleQueue()
            self._worker = Worker("", self._settings, self._answers, self._log, _DEFAULTS)
        self._worker.give((None, Prepare(recipe, reset)))
        fault: Fault | None = self._answer()
        if fault:
            self.close()
        else:
            self._loading_s = max(self._loading_s, self.now() - began)
        return fault

    def _answer(self, stop: Callable[[], bool] = lambda: False) -> Any:
        worker, stopped = self._worker, False
        assert worker is not None
        worker.silence_s = 0.0
        while worker.silence_s <= worker.patience_s:
            if not stopped and (stopped := stop()):
                worker.interrupt()
            began = time.monotonic()
            try:
                _, answer = self._answers.get(timeout=POLL_S)
            except Empty:
                worker.silence_s += min(time.monotonic() - began, TICK_S)
                continue
            if answer is GONE:
                return worker.fault(self._end(), hung=False)
            if not isinstance(answer, Alive):
                worker.jobs.clear()
                return answer.result
            worker.silence_s, worker.patience_s = 0.0, answer.patience_s
        return worker.fault(self._end(), hung=True)

    def _end(self) -> int:
        """With its channel closed, a worker stops the robot and has a moment to close it."""
        worker, self._worker = self._worker, None
        if worker is None:
            return 0
        worker.jobs.clear()
        worker.stop()
        code = worker.wait()
        worker.kill_children()  # A driver's own processes hold the robot too.
        return code
