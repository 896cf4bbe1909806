"""The jobs of the worker that holds a robot. Only `Perform` moves it."""

import math
import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from filelock import BaseFileLock, Timeout

from robotrial.errors import InputError, RobotrialError
from robotrial.evidence.entries import Observed
from robotrial.evidence.folder import Folder
from robotrial.evidence.traces import Trace
from robotrial.latency.guidance import is_guidable
from robotrial.latency.wall import Paced, StoppedError, Timer, WallClock
from robotrial.protocol.schedule import policy_seed
from robotrial.running import worker
from robotrial.running.actions import NonFiniteActionError, conform
from robotrial.running.bench import Bench
from robotrial.running.environments import Env, control_period, instruction_of, outermost
from robotrial.running.episode import Episode
from robotrial.running.policies import Policy, reset_policy
from robotrial.running.recipe import Recipe
from robotrial.running.references import anchored
from robotrial.running.scheduled import Scheduled, require_one_policy
from robotrial.running.seeding import seed_globals
from robotrial.running.timing import with_timing
from robotrial.running.worker import CLOSING_S, interrupted

STOPPED = "ended by the operator"
OUT_OF_TIME = "reached time_limit_s"

_prepared: list[Policy] = []  # The bench does not keep a policy that has no reset.


@dataclass(frozen=True)
class UnjudgedEpisode:
    """An episode that has been played and not yet judged."""

    trace: bytes
    reason: str | None
    observed: Observed | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Prepare:
    """All that can be done before the robot moves, so that none of it delays the start."""

    recipe: Recipe
    reset: int

    def __call__(self, bench: Bench) -> None:
        bench.expect_loading(self.recipe.setup.timeout_s)
        _hold_robot()
        worker.closing_s = max(CLOSING_S, self.recipe.setup.timeout_s)
        _prepared.clear()
        env = bench.env(self.recipe)
        policy = bench.policy(self.recipe, env, self.reset)
        _period(env, self.recipe)
        if self.recipe.setup.scheduler:
            Scheduled(policy, self.recipe, env, self.reset)  # It refuses what does not fit.
            if self.recipe.setup.deterministic and is_guidable(policy):
                _require_one_policy(partial(bench.policy, self.recipe, env, self.reset), env)
                policy = bench.policy(self.recipe, env, self.reset)
        reset_policy(policy, policy_seed(self.reset, self.recipe.noise_seed), instruction_of(env))
        _check_files(bench)
        _prepared.append(policy)


@dataclass(frozen=True)
class Perform:
    """Play the episode that was prepared."""

    recipe: Recipe
    reset: int
    limit_s: float | None

    def __call__(self, bench: Bench) -> UnjudgedEpisode:
        def stop() -> bool:
            bench.expect(self.recipe.setup.timeout_s)
            return interrupted.is_set()

        stop()
        bench.phase = "acting"
        trace, reason, observed = self.play(bench.env(self.recipe), _prepared.pop(), stop, Timer())
        bench.end_episode()
        _check_files(bench)
        return UnjudgedEpisode(trace.encode(), reason, observed, bench.watch.new_warnings())

    def play(
        self, env: Env, policy: Policy, stop: Callable[[], bool], timer: Timer
    ) -> tuple[Trace, str | None, Observed]:
        """Step an episode on the wall clock, and halt the robot however it ends."""
        setup, period_s = self.recipe.setup, _period(env, self.recipe)
        timing: dict[str, Any] = {"timeout_s": setup.timeout_s, "stop": stop, "timer": timer}
        act: Any
        if setup.scheduler:
            act = Scheduled(policy, self.recipe, env, self.reset, partial(WallClock, **timing))
        else:
            act = Paced(policy, period_s, **timing)
        with act.clock if setup.scheduler else act as loop:
            try:
                episode = Episode(env, self.recipe, self.reset, on_robot=True)
                if setup.seed_hook is not None:  # Or the policy would repeat the scene's draws.
                    seed_globals(policy_seed(self.reset, self.recipe.noise_seed))
                while not episode.is_over:
                    action = act(episode.observation)
                    elapsed_s = loop.beats[-1].commanded_s - loop.beats[0].commanded_s
                    if elapsed_s < (self.limit_s or math.inf):
                        episode.step(action)
                    else:
                        conform(action, env.action_space)  # It still has to be a sound action.
                        episode.stop(OUT_OF_TIME)
            except NonFiniteActionError as error:
                episode.fail(error)
            except StoppedError:
                episode.stop(STOPPED)
            finally:
                if halt := outermost(env, "halt"):
                    halt()
        trace, reason = episode.trace, episode.reason
        limit_s = min((setup.max_steps or 0) * period_s, self.limit_s or math.inf)
        observed = episode.observer.observed(trace, reason, rule=None, follows=None)
        return with_timing(trace, loop, period_s, limit_s, env, setup), reason, observed


@dataclass(frozen=True)
class Release:
    """Close the environment. A robot may need longer for that than a worker has to exit."""

    patience_s: float

    def __call__(self, bench: Bench) -> None:
        bench.expect(self.patience_s)
        _prepared.clear()
        bench.clear()


@cache
def _hold_robot() -> BaseFileLock:
    """Lock the robot for this process's life. A killed run's worker may still be closing it."""
    mutex = Folder(anchored("")).mutex("robot")
    try:
        mutex.acquire(timeout=2 * CLOSING_S)
    except Timeout:
        raise InputError(
            "a process of an earlier run still holds the robot. Let it close, or end it."
        ) from None
    return mutex


def _require_one_policy(fresh: Callable[[], Policy], env: Env) -> None:
    """Compare the policy's flow with its call on made-up input: a reset may move the robot."""
    try:
        space = deepcopy(env.observation_space)
        space.seed(0)
        require_one_policy(fresh, space.sample(), instruction_of(env))
    except RobotrialError:
        raise
    except Exception as error:  # A rig's declared space need not be what its policy reads.
        print(f"The policy's flow could not be compared with its call: {error!r}", file=sys.stderr)


def _period(env: Env, recipe: Recipe) -> float:
    period_s = control_period(env, recipe.setup.control_hz)
    if period_s is None:
        raise InputError(
            "a wall clock needs a control rate, and the environment has no dt. Add, say, "
            "control_hz = 30."
        )
    return period_s


def _check_files(bench: Bench) -> None:
    for name in sorted(bench.watch.update()):
        print(f"{name} was read, and the freeze does not cover it.", file=sys.stderr)
