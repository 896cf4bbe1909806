"""The environment under audit: building it, and playing short, repeatable episodes in it.

Every call into the environment runs under a watchdog, so one that hangs fails its check.
"""

import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from robotrial.running.environments import Env, make_env

SEEDS = range(24)
PATIENCE_S = 120.0


class Hung(BaseException):
    """The environment gave no answer in time.

    It is no `Exception`, so that the environment's own handlers let it through.
    """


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


@dataclass(frozen=True)
class Subject:
    """How to build the environment, and the body that the user named as its object."""

    source: Any
    args: Mapping[str, Any] | None
    body: str | None

    @property
    def name(self) -> str:
        """A name that is the same on every run, unlike a `repr` with an address in it."""
        if isinstance(self.source, str):
            return self.source
        if hasattr(self.source, "unwrapped") and not isinstance(self.source, type):
            bare = self.source.unwrapped
            return str(bare.spec.id if bare.spec else type(bare).__name__)
        return str(getattr(self.source, "__name__", type(self.source).__name__))

    @contextmanager
    def built(self) -> Iterator[Env]:
        """A fresh environment, closed afterwards; or the user's own instance, left open."""
        with watchdog():
            env = make_env(self.source, self.args)
        try:
            yield env
        finally:
            if env is not self.source:
                with watchdog():
                    env.close()


class Step(NamedTuple):
    """What one `reset` or `step` returned. These are the environment's own objects, not copies."""

    observation: Any
    reward: Any
    terminated: bool
    truncated: bool
    info: dict[str, Any]

    @property
    def over(self) -> bool:
        return bool(self.terminated or self.truncated)


def start(env: Env, seed: int) -> Step:
    """Reset the environment, and give what it returned as a step with no reward."""
    with watchdog():
        observation, info = env.reset(seed=seed)
    return Step(observation, 0.0, False, False, info)


def step(env: Env, action: Any) -> Step:
    with watchdog():
        return Step(*env.step(deepcopy(action)))  # Some environments edit the action in place.


def play(env: Env, seed: int, actions: Iterable[Any]) -> Iterator[Step]:
    """The reset, then a row for each action until the episode ends."""
    yield start(env, seed)
    for action in actions:
        row = step(env, action)
        yield row
        if row.over:
            return


def random_actions(env: Env, seed: int, count: int) -> Iterator[Any]:
    space = deepcopy(env.action_space)  # The environment may draw from its own.
    space.seed(seed)
    return (space.sample() for _ in range(count))


def idle_actions(env: Env, count: int) -> Iterator[Any]:
    """The same action `count` times: the one that is nearest to doing nothing."""
    return repeat(_idle(env.action_space), count)


def when(row: int) -> str:
    """A phrase for the moment of an episode's row, where row 0 is the reset."""
    return f"after step {row}" if row else "at reset"


def _idle(space: spaces.Space[Any]) -> Any:
    """The action nearest to zero, or a fixed one where zero has no meaning."""
    if isinstance(space, spaces.Box):
        return np.clip(np.zeros(space.shape, space.dtype), space.low, space.high)
    if isinstance(space, spaces.Dict):
        return {key: _idle(part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_idle(part) for part in space)
    if isinstance(space, spaces.Discrete):
        return space.start
    space = deepcopy(space)
    space.seed(SEEDS[0])
    return space.sample()
