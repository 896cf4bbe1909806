"""One episode, which its caller steps with the actions of any policy."""

import sys
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from robotrial.errors import InputError
from robotrial.evidence import scoring
from robotrial.evidence.models import find_mujoco
from robotrial.evidence.starts import Start
from robotrial.evidence.traces import Trace
from robotrial.observations import LazyObservation
from robotrial.protocol.schema import Setup
from robotrial.running.actions import EndOfRecordError, NonFiniteActionError
from robotrial.running.environments import OLD_API, Env, steps_allowed
from robotrial.running.observing import Observer
from robotrial.running.recipe import Recipe
from robotrial.running.recording import Recorder, start_state
from robotrial.running.references import load
from robotrial.running.seeding import seed_globals

LONGEST_UNLIMITED = 100_000  # steps of an episode that has no time limit


class Episode:
    """An environment from its reset to its end, with a record of every step. Making one resets
    the environment. It knows no policy, so a caller can step several episodes together:

        episode = Episode(env, recipe, reset)
        while not episode.is_over:
            episode.step(policy(private(episode.observation)))
        trace = episode.trace

    `on_robot` refuses each observation that is not finite as it comes, and puts no work between an
    action and its command.
    """

    def __init__(self, env: Env, recipe: Recipe, reset: int, *, on_robot: bool = False) -> None:
        self.observation, info, self.start = begin(env, recipe.setup, reset, recipe.bounded)
        self.steps = 0
        self.is_over = False
        self.reason: str | None = None
        """Why it stopped early without terminating, if it did."""
        self._env, self._on_robot = env, on_robot
        self._recorder = Recorder(self.observation, info, recipe.bounded)
        self.observer = Observer(recipe, env.action_space, self.observation)
        self._conform = self.observer.conform
        cameras = self.observer.cameras
        self._look = cameras.look if cameras and not on_robot else None
        if on_robot:
            self._horizon = self._stop_after = recipe.setup.max_steps
            self._recorder.require_finite()
        else:
            self._horizon = recipe.horizon or steps_allowed(env)  # `verify` goes by the frozen one.
            self._stop_after = recipe.stop_after
            _blow_ups(env)
        self._last_step = min(self._horizon or LONGEST_UNLIMITED, self._stop_after or sys.maxsize)

    def step(self, action: Any) -> None:
        """Carry out an action as the policy gave it. One that is not finite ends the episode."""
        if self.is_over:
            raise RuntimeError("An episode that is over cannot be stepped.")
        try:
            action = self._conform(action)
        except NonFiniteActionError as error:
            self.fail(error)
            return
        if self._look is not None:
            self._look(self.observation)
        recorder = self._recorder
        recorder.act(action)
        returned = self._env.step(action)
        try:
            observation, reward, terminated, truncated, info = returned
        except ValueError:
            raise InputError(OLD_API) from None
        recorder.observe(observation, reward, terminated, truncated, info)
        self.observation = observation
        self.steps += 1
        if terminated or truncated or self.steps == self._last_step:
            self._end(terminated, truncated)
        if self._on_robot:
            self.observer.cameras.look(observation)
            if not self.is_over:
                recorder.require_finite()

    def forget_blow_ups(self) -> None:
        """Call after the policy's reset, which may have tried things out in the simulator."""
        _blow_ups(self._env)

    def fail(self, error: NonFiniteActionError) -> None:
        """End it because the policy, or its scheduler, had no finite action."""
        if not isinstance(error, EndOfRecordError):
            self._recorder.require_sound()
        self.stop(scoring.NON_FINITE_ACTION)

    def stop(self, reason: str | None) -> None:
        """End it here."""
        self.is_over, self.reason = True, reason
        if not self._on_robot and _blow_ups(self._env):
            raise InputError(
                "the MuJoCo simulation became unstable, and MuJoCo reset it mid-episode."
            )

    @cached_property
    def trace(self) -> Trace:
        """The record of the whole episode."""
        if not self.is_over:
            raise RuntimeError("An episode has no trace until it is over.")
        trace = self._recorder.trace()
        scoring.require_finite_state(trace)
        return trace

    def _end(self, terminated: bool, truncated: bool) -> None:
        if not (terminated or truncated or self.steps == self._stop_after):
            raise InputError("the episode does not end. Set max_steps in [setup].")
        was_cut = bool(truncated and not terminated)
        self.observer.truncated = was_cut and not self._horizon
        self.stop(scoring.CUT_SHORT if was_cut and self.steps < (self._horizon or 0) else None)


def begin(
    env: Env, setup: Setup, reset: int, bounded: bool = True
) -> tuple[Any, dict[str, Any], Start]:
    """Seed and reset an environment, which nothing else does. Gives observation, info and start."""
    if setup.seed_hook == "global":
        seed_globals(reset)
    elif setup.seed_hook is not None:
        load(setup.seed_hook)(env, reset)
    returned = env.reset(seed=reset)
    if not (isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], dict)):
        raise InputError(OLD_API)
    return *returned, start_state(env, *returned, setup.start_ignores, bounded)


def private(observation: Any) -> Any:
    """A copy for the policy, which could otherwise write to the environment's own state array."""
    if isinstance(observation, np.ndarray):
        return observation.copy()
    if isinstance(observation, LazyObservation):
        return observation.mapped(private)
    if isinstance(observation, dict):
        twin = copy(observation)
        twin.update({key: private(part) for key, part in observation.items()})
        return twin
    if type(observation) in (tuple, list):
        return type(observation)(map(private, observation))
    return observation


def _blow_ups(env: Env) -> int:
    """Count and clear MuJoCo's warnings of a bad position, velocity or acceleration."""
    simulator = find_mujoco(env)
    if simulator is None:
        return 0
    counts = simulator[1].warning.number
    if not any(counts.tolist()):
        return 0
    import mujoco

    kinds = mujoco.mjtWarning
    bad = [int(kinds.mjWARN_BADQPOS), int(kinds.mjWARN_BADQVEL), int(kinds.mjWARN_BADQACC)]
    total = int(counts[bad].sum())
    counts[bad] = 0
    return total
