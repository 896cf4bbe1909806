"""A chunk policy as the runner plays it: behind its scheduler, on a clock."""

import inspect
import math
from collections import deque
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, cast

import numpy as np

from robotrial import latency
from robotrial.errors import EvidenceError, InputError
from robotrial.latency.clock import Hold
from robotrial.latency.guidance import Actions, is_guidable
from robotrial.protocol.schedule import stream_seed
from robotrial.protocol.schema import Setup
from robotrial.running.actions import Space
from robotrial.running.chunks import as_action, as_chunk, is_continuous, width
from robotrial.running.environments import Env, control_period, declares
from robotrial.running.episode import private
from robotrial.running.policies import Policy, reset_policy
from robotrial.running.recipe import Recipe
from robotrial.running.references import check_arguments, load
from robotrial.running.variables import with_variables
from robotrial.running.watching import AMEND


class Scheduled:
    """A chunk policy with a scheduler and a clock, for one episode. A call gives one action."""

    def __init__(
        self,
        policy: Policy,
        recipe: Recipe,
        env: Env,
        reset: int,
        clock: Callable[..., latency.VirtualClock] = latency.VirtualClock,
    ) -> None:
        setup = recipe.setup
        period_s = control_period(env, setup.control_hz)
        if period_s is None:
            raise InputError(
                "latency is counted in control steps, and the environment has no dt. Add, say, "
                "control_hz = 20."
            )
        rate_hz = 1 / period_s
        if recipe.rate_hz and not math.isclose(recipe.rate_hz, rate_hz, abs_tol=1e-6):
            raise EvidenceError(
                f"The control rate was {recipe.rate_hz:g} Hz at the freeze, and is {rate_hz:g} Hz. "
                + AMEND
            )
        self.period_s = period_s
        self._policy, self._space = policy, env.action_space
        # A policy whose call gives one action may give chunks by this method, from its last
        # observations. It cannot keep those itself, as it is asked on only some steps.
        recalls = hasattr(policy, "chunk_from_history")
        self._history = deque[Any](maxlen=cast("Any", policy).history_steps) if recalls else None
        self.clock = clock(
            _Chunks(getattr(policy, "chunk_from_history", policy), self._space),
            _scheduler(setup, self._space),
            _delays(recipe, reset),
            period_s,
            _hold(setup, env),
        )

    def reset(self, seed: int, instruction: str | None = None) -> None:
        reset_policy(self._policy, seed, instruction)

    def __call__(self, observation: Any) -> Any:
        if self._history is not None:
            self._history.append(private(observation))
            observation = tuple(self._history)
        return as_action(self.clock(observation), self._space)


class _Chunks:
    def __init__(self, policy: Any, space: Space) -> None:
        self._policy, self._space = policy, space
        self.flow = policy.flow if is_guidable(policy) else None
        self.forecast = getattr(policy, "forecast", None)

    def __call__(self, observation: Any) -> Actions:
        return as_chunk(self._policy(observation), self._space)


def _scheduler(setup: Setup, space: Space) -> latency.Scheduler:
    name, keywords = str(setup.scheduler), with_variables(setup.scheduler_args)
    kind: Any = latency.SCHEDULERS.get(name) or load(name)
    if kind is latency.Ensemble and not is_continuous(space):
        raise InputError(f"ensemble averages actions, which {space} does not allow. Use async.")
    if inspect.isclass(kind):
        check_arguments(kind, (), keywords, f'scheduler "{name}"')
    elif keywords:
        raise InputError(f'scheduler "{name}" is built already, so it takes no scheduler_args.')
    made: Any = kind(**keywords) if inspect.isclass(kind) else kind
    if setup.batch and made is kind:
        made = deepcopy(made)  # Each episode of a batch needs its own.
    for method in ("reset", "receive", "request", "act"):
        if not hasattr(made, method):
            raise InputError(
                f'scheduler "{name}" has no {method}. See robotrial.latency.Scheduler.'
            )
    return cast("latency.Scheduler", made)


def _delays(recipe: Recipe, reset: int) -> Iterator[float]:
    """The stream depends on the reset alone, so that paired trials meet the same delays."""
    seed = stream_seed("latency", recipe.seed, reset)
    return recipe.setup.latency.stream(seed, recipe.measured_ms)


def _hold(setup: Setup, env: Env) -> Hold | None:
    size = width(env.action_space)
    if setup.hold is None:
        own: Hold | None = declares(env, "hold_action")
        return own
    if setup.hold == "last":
        return None
    parts = [0.0] * size if setup.hold == "zero" else list(setup.hold)
    if len(parts) != size:
        raise InputError(f"hold has {len(parts)} values, and an action has {size}. Give one each.")
    kept = np.array([part == "last" for part in parts])
    fixed = np.array([0 if part == "last" else part for part in parts], np.float32)
    return lambda last: fixed if last is None else np.where(kept, last, fixed)


def require_one_policy(
    fresh: Callable[[], Any], observation: Any, instruction: str | None = None
) -> None:
    """Guidance goes through `flow`, past whatever the policy's own call does to a chunk. `fresh`
    gives the policy as an episode would get it."""
    if not is_guidable(policy := fresh()):
        return
    reset_policy(policy, 0, instruction)
    called = np.asarray(policy(deepcopy(observation)))
    reset_policy(policy := fresh(), 0, instruction)
    sampled = latency.sample(policy.flow(observation))
    if called.shape != sampled.shape or not np.allclose(called, sampled, atol=1e-4, equal_nan=True):
        raise InputError(
            "under one seed, policy(observation) and sample(policy.flow(observation)) give "
            "different chunks, so guided and unguided schedulers would run different policies. "
            "Move any clipping or preprocessing into flow and decode. If the policy cannot be "
            "seeded, set deterministic = false."
        )
