"""The jobs with which freeze tries a study out, on pilot resets."""

import math
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium

from robotrial.errors import InputError
from robotrial.evidence import starts
from robotrial.evidence.lock import Apparatus
from robotrial.evidence.models import find_mujoco, model_fingerprint
from robotrial.evidence.scoring import solved_at_reset
from robotrial.evidence.traces import Trace
from robotrial.protocol.fields import is_reference, is_server
from robotrial.protocol.metrics import python_metrics
from robotrial.protocol.schema import Setup
from robotrial.protocol.steps import StepRule
from robotrial.running.actions import conform
from robotrial.running.bench import Bench
from robotrial.running.environments import (
    Env,
    control_period,
    declares,
    env_source,
    instruction_of,
    interface_of,
    outermost,
    own_period,
    steps_allowed,
)
from robotrial.running.episode import begin
from robotrial.running.lockstep import Broken, NeighbourError, Played, play_in_step
from robotrial.running.playing import Play, ScoredEpisode, scored
from robotrial.running.policies import is_reusable, kind_modules
from robotrial.running.recipe import OfRecipe, Recipe
from robotrial.running.recording import Recorder
from robotrial.running.references import load
from robotrial.running.replay import Replay, Rescore, recorded_policy
from robotrial.running.watching import is_users

TOLERANCE = 0.02  # A period that is no whole number of physics steps is rounded.
BATCHED_STEPS = 31  # A prime, so that some of a chunk of actions is left over to leak.


@dataclass(frozen=True)
class Tryout:
    """What a `Probe` found of one condition."""

    apparatus: Apparatus
    episodes: dict[int, ScoredEpisode]
    """By reset."""
    stop_after: int | None
    starts: dict[int, starts.Start]
    """By reset, of those that were only reset too."""
    solved_at_reset: int
    rebuild_s: float
    """What building the policy costs in each episode."""
    used: "Used"
    used_by_env: "Used"
    used_by_policy: "Used"
    """What building each of them brought in, the environment first."""
    spaces: str
    """Equal for environments whose observations have the same shapes, and whose actions the same
    bounds and meaning."""
    own_period_s: float | None
    """From the environment's `control_hz` or `dt`."""
    render_fps: float | None
    has_hold: bool
    replays: bool
    """Whether the episode repeats from its recorded actions alone, where that was tried."""

    @property
    def episode(self) -> ScoredEpisode:
        """The last that was played, which is on the first of the resets."""
        return next(reversed(self.episodes.values()))


@dataclass(frozen=True)
class TryEpisodes(OfRecipe):
    """Some episodes of a tryout, by reset, with the length at which they were to stop."""

    resets: tuple[int, ...]

    def __call__(self, bench: Bench) -> tuple[dict[int, ScoredEpisode], int | None]:
        try:
            return dict(self._play(bench, self.recipe)), self.recipe.stop_after
        except InputError:
            if self.recipe.stop_after is None:
                raise
        # The success rule may read something that only the end of an episode gives.
        return dict(self._play(bench, replace(self.recipe, stop_after=None))), None

    def _play(self, bench: Bench, recipe: Recipe) -> Iterator[tuple[int, ScoredEpisode]]:
        if not recipe.batch:
            yield from ((reset, Play(recipe, reset)(bench)) for reset in self.resets)
            return
        for first in range(0, len(self.resets), recipe.batch):
            members = self.resets[first : first + recipe.batch]
            found = play_in_step(bench, recipe, members, members)
            broken = [one for one in found.values() if isinstance(one, Broken)]
            for one in sorted(broken, key=lambda one: isinstance(one.error, NeighbourError)):
                bench.phase = one.phase
                raise one.error
            for reset in members:
                played = found[reset]
                assert isinstance(played, Played)
                yield reset, scored(bench, recipe, played, None)


@dataclass(frozen=True)
class Probe(OfRecipe):
    """Build the environment and the policy, and play the first reset at once or `after_others`.

    Each step of a batched policy costs as much as a whole batch's. So its first reset, which every
    sitting repeats too, is played only in part, and the others go to their end in one batch.
    """

    resets: tuple[int, ...]
    after_others: bool = False
    keeps_policy: bool = False
    """For a policy that is probed on another task too: it is not loaded again if it is there."""

    def __call__(self, bench: Bench) -> Tryout:
        recipe, reset = self.recipe, self.resets[0]
        if not self.keeps_policy:
            bench.forget_policies()
        bench.close_envs()
        env = bench.env(recipe)
        apparatus, by_env = _apparatus(env, recipe.setup.control_hz), used_by(bench, ())
        if not is_server(recipe.setup.policy):
            bench.policy(recipe, env, reset)
        by_policy = used_by(bench, ()) - by_env
        seen, solved = self._try_resets(bench, env) if self.after_others else ({}, 0)
        others = self.resets[1 : 1 + min(2, recipe.batch or 1)] if self.after_others else ()
        episodes, _ = TryEpisodes(recipe, others)(bench)
        first = replace(recipe, stop_after=BATCHED_STEPS) if recipe.batch else recipe
        last, stop_after = TryEpisodes(first, (reset,))(bench)
        episodes |= last
        replays = not self.after_others or self._replays(bench, episodes)
        if is_server(recipe.setup.policy) and not self.after_others:
            observation = begin(env, recipe.setup, reset)[0]
            sees = bench.server(recipe, env).sees(observation, instruction_of(env))
            apparatus = apparatus.model_copy(update={"server_sees": sees})
        interface, began = interface_of(env, recipe.setup.env_args), time.perf_counter()
        kept = is_reusable(bench.policy(recipe, env, reset))
        rebuild_s = 0.0 if kept else time.perf_counter() - began
        return Tryout(
            apparatus=apparatus.model_copy(update={"server": _metadata(bench, recipe)}),
            episodes=episodes,
            stop_after=stop_after,
            starts=seen,
            solved_at_reset=solved,
            rebuild_s=rebuild_s,
            used=used_by(bench, (*env_modules(env), *self._named_modules())),
            used_by_env=by_env,
            used_by_policy=by_policy,
            spaces=repr((_shapes(env.observation_space), env.action_space, interface)),
            own_period_s=checked_period(
                env, recipe.setup, Trace.decode(episodes[reset].trace), reset
            ),
            render_fps=env.metadata.get("render_fps"),
            has_hold=declares(env, "hold_action") is not None,
            replays=replays,
        )

    def _replays(self, bench: Bench, episodes: dict[int, ScoredEpisode]) -> bool:
        """Whether the last episode repeats from its actions, and one that had others beside it."""
        recipe, (*others, last) = self.recipe, episodes
        if replay_of(recipe, last, episodes[last])(bench) is not None:
            return False
        for reset in others[:1] if recipe.batch else ():
            if difference := replay_of(recipe, reset, episodes[reset])(bench):
                if recipe.setup.deterministic and len(others) > 1:
                    raise InputError(
                        f"played alone with the actions that it had in a batch, reset {reset} "
                        f"{difference}. So copies of the environment in one process share state. "
                        "Keep it in the instance and draw from self.np_random, or remove batch."
                    )
                return False
        return True

    def _try_resets(self, bench: Bench, env: Env) -> tuple[dict[int, starts.Start], int]:
        """Their starts, and on how many the success rule holds already."""
        setup, seen, solved = self.recipe.setup, dict[int, starts.Start](), set()
        for reset in (*self.resets, self.resets[0]):
            bench.expect(setup.timeout_s)
            bench.phase = "resetting"
            observation, info, start = begin(env, setup, reset)
            bench.phase = "loading"
            require_same_start(seen.setdefault(reset, start), start, self.recipe, reset)
            trace = Recorder(observation, info).trace()
            if isinstance(setup.success, StepRule) and solved_at_reset(trace, setup.success):
                solved.add(reset)
        if setup.scheduler and setup.deterministic and not self.recipe.batch:
            from robotrial.running.scheduled import require_one_policy

            fresh = partial(bench.policy, self.recipe, env, self.resets[0])
            require_one_policy(fresh, observation, instruction_of(env))
        return seen, len(solved)

    def _named_modules(self) -> Iterator[str]:
        setup = self.recipe.setup
        yield from kind_modules(setup.policy)
        for name in (*setup.code, *python_metrics(self.recipe.metrics).values()):
            if is_reference(name):
                place, _, attribute = name.rpartition(":")
                target = getattr(sys.modules.get(place), attribute, None)
                yield from (place, getattr(target, "__module__", place))


@dataclass(frozen=True)
class ProbeTwice(OfRecipe):
    """A probe at once and one after others, or only the first where the user's own code took part.

    That code may draw a number as it is imported, which only a second process shows. An installed
    package can take seconds to import, so it is left to `run`, which repeats the episode in a new
    process before any trial.
    """

    probe: Probe

    def __call__(self, bench: Bench) -> tuple[Tryout, Tryout | None]:
        fresh = self.probe(bench)
        if any(is_users(path) and path.is_file() for _, path in fresh.used.modules):
            return fresh, None
        return fresh, replace(self.probe, after_others=True)(bench)


def replay_of(recipe: Recipe, reset: int, episode: ScoredEpisode) -> Replay:
    """The job that plays an episode's recorded actions again."""
    whole = replace(recipe, stop_after=None)
    return Replay(whole, reset, episode.trace, episode.start, None, episode.info_read)


@dataclass(frozen=True)
class Starts(OfRecipe):
    """Reset the environment, and take no step. A reset that fails is left to its trial."""

    resets: tuple[int, ...]

    def __call__(self, bench: Bench) -> dict[int, starts.Start]:
        env, found = bench.env(self.recipe), {}
        for reset in self.resets:
            bench.expect(self.recipe.setup.timeout_s)
            with suppress(Exception):
                found[reset] = begin(env, self.recipe.setup, reset)[2]
        return found


@dataclass(frozen=True)
class Inventory(OfRecipe):
    """Build an environment, to find which files it needs."""

    def __call__(self, bench: Bench) -> "Used":
        return used_by(bench, env_modules(bench.env(self.recipe)))


@dataclass(frozen=True)
class Survey(OfRecipe):
    """Import a condition's code and greet its server, without building environment or policy."""

    def __call__(self, bench: Bench) -> tuple[Apparatus, "Used"]:
        setup = self.recipe.setup
        bench.expect_loading(setup.timeout_s)
        modules = [*env_source(setup.env), *kind_modules(setup.policy)]
        modules += [
            load(name).__module__
            for name in setup.code[1:]
            if is_reference(name) and hasattr(load(name), "__module__")
        ]
        if setup.scheduler:
            import_module("robotrial.latency.schedulers")
        apparatus = Apparatus(
            model=None,
            horizon=setup.max_steps,
            rate_hz=setup.control_hz,
            env_id=None,
            server=_metadata(bench, self.recipe),
        )
        return apparatus, used_by(bench, modules)


@dataclass(frozen=True)
class Consult:
    """Find what a success contract imports and reads. With an empty trace it is only loaded."""

    judge: Rescore

    @property
    def isolation(self) -> str:
        return self.judge.isolation

    def __call__(self, bench: Bench) -> "Used":
        bench.expect_loading(self.judge.setup.timeout_s)
        load(str(self.judge.setup.success))
        if self.judge.trace:
            self.judge(bench)
        return used_by(bench, ())


@dataclass(frozen=True)
class Used:
    """What a worker has imported and read."""

    modules: frozenset[tuple[str, Path]] = frozenset()
    read: frozenset[Path] = frozenset()
    defining: frozenset[str] = frozenset()
    """The modules that define the environment and the policy."""

    def __or__(self, other: "Used") -> "Used":
        return Used(
            self.modules | other.modules, self.read | other.read, self.defining | other.defining
        )

    def __sub__(self, other: "Used") -> "Used":
        return Used(self.modules - other.modules, self.read - other.read, self.defining)


def _metadata(bench: Bench, recipe: Recipe) -> str | None:
    if not is_server(recipe.setup.policy):
        return None
    bench.expect_loading(recipe.setup.timeout_s)
    return bench.server(recipe).metadata


def used_by(bench: Bench, defining: Iterable[str]) -> Used:
    """What this worker has imported and read so far."""
    bench.watch.update()
    always = {name: Path(sys.modules[name].__file__ or "") for name in ("numpy", "gymnasium")}
    modules = frozenset((always | bench.watch.modules).items())
    return Used(modules, frozenset(bench.watch.read), frozenset(defining))


def require_same_start(
    first: starts.Start, again: starts.Start, recipe: Recipe, reset: int
) -> None:
    if differences := starts.differences(first, again, recipe.setup.start_ignores):
        lines = "".join(f"\n  {line}" for line in differences)
        raise InputError(
            f"reset(seed={reset}) gave two different starts, so the seed does not choose the "
            f"scene:{lines}\nCall super().reset(seed=seed) and draw from self.np_random. "
            'If you cannot change it, set seed_hook = "global" (it seeds random, NumPy and '
            'PyTorch), or seed_hook = "file.py:function", which is called with (env, seed) before '
            "each reset. List a field that is no part of the start in start_ignores."
        )


def env_modules(env: Env) -> Iterator[str]:
    """The modules that define the environment's class and its bases."""
    return (
        kind.__module__ for kind in type(env.unwrapped).__mro__ if kind not in gymnasium.Env.__mro__
    )


def _shapes(space: gymnasium.Space[Any]) -> object:
    if isinstance(space, gymnasium.spaces.Dict):
        return {name: _shapes(part) for name, part in space.items()}
    if isinstance(space, gymnasium.spaces.Tuple):
        return [_shapes(part) for part in space]
    return (space.shape, space.dtype) if isinstance(space, gymnasium.spaces.Box) else space


def _apparatus(env: Env, control_hz: float | None) -> Apparatus:
    period = control_period(env, control_hz)
    spec = env.unwrapped.spec
    return Apparatus(
        model=model_fingerprint(env),
        horizon=steps_allowed(env),
        rate_hz=round(1 / period, 6) if period else None,
        env_id=spec.id if spec else None,
    )


def checked_period(env: Env, setup: Setup, trace: Trace, reset: int) -> float | None:
    """The environment's own period in seconds, or the one on MuJoCo's clock where that differs.
    `trace` is of an episode on this reset."""
    if not setup.scheduler:
        return own_period(env)
    stated_s, took_s = control_period(env, None), _on_mujocos_clock(env, setup, trace, reset)
    if took_s is not None and not _agree(took_s, stated_s):
        if setup.control_hz is None:
            raise InputError(
                f"a step moves MuJoCo's clock by {took_s:g} s, and not by the {stated_s:g} s that "
                f"the environment states, so every delay would be wrong. Set control_hz = "
                f"{1 / took_s:g}."
            )
        return took_s
    dt = outermost(env, "dt")
    is_a_wrappers = isinstance(dt, float) and dt != getattr(env.unwrapped, "dt", None)
    if is_a_wrappers and took_s is None and setup.control_hz is None and not _agree(dt, stated_s):
        raise InputError(
            f"a wrapper has a dt of {dt:g} s, and the environment's step takes {stated_s:g} s. Say "
            "which is the control period: set control_hz."
        )
    return own_period(env)


def _agree(one_s: float, other_s: float | None) -> bool:
    return math.isclose(one_s, other_s or 0, rel_tol=TOLERANCE)


def _on_mujocos_clock(env: Env, setup: Setup, trace: Trace, reset: int) -> float | None:
    """How far one step moves it, which no wrapper can hide."""
    if not (trace.steps and find_mujoco(env)):
        return None
    observation, _, _ = begin(env, setup, reset)
    _, data = find_mujoco(env) or (None, None)  # A reset may build a new one.
    before = getattr(data, "time", 0.0)
    env.step(conform(recorded_policy(trace, env.action_space)(observation), env.action_space))
    took_s = float(getattr(data, "time", 0.0) - before)
    return took_s if took_s > 0 else None
