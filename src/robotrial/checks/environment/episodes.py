"""Play short, repeatable episodes."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from robotrial.checks.environment.watchdog import watchdog
from robotrial.running.environments import Env

SEEDS = range(24)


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
    return repeat(_idle(env.action_space), count)


def when(row: int) -> str:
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
