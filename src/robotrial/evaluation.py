"""`evaluate`: a quick look at live policies, in the caller's process and with no folder."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import gymnasium
from pydantic import ValidationError

from robotrial.analysis.results import Results
from robotrial.checks.measurement import Measurement
from robotrial.checks.registry import checked
from robotrial.errors import InputError, refusal, suggest
from robotrial.evidence.traces import Trace
from robotrial.protocol.conditions import Condition, conditions
from robotrial.protocol.resets import parse_resets
from robotrial.protocol.schedule import Trial, schedule
from robotrial.protocol.schema import Protocol
from robotrial.report.readable import readable
from robotrial.running.bench import Bench
from robotrial.running.environments import Env, make_env
from robotrial.running.lockstep import Broken, play_in_step
from robotrial.running.playing import ScoredEpisode, play, scored
from robotrial.running.policies import BUILD_SEED, Policy
from robotrial.running.recipe import Recipe
from robotrial.running.seeding import GlobalState, seed_globals
from robotrial.running.watching import Watch
from robotrial.trials.batches import members_of
from robotrial.trials.table import analysed, episode_rows, tabulate

# The keys of [setup] that mean something without a study.
SETUP_KEYS = (
    *("env_args", "max_steps", "success_when", "out_of_range", "blank_frames", "seed_hook"),
    *("start_ignores", "latency", "scheduler", "scheduler_args", "hold", "control_hz"),
)
LIVE = "live:"  # begins the name that a setup has for an object


def evaluate(
    policy: Policy | str | Mapping[str, Policy | str],
    env: Env | Sequence[Env] | Callable[..., Env] | str,
    resets: str | Iterable[int],
    *,
    success: str | Callable[[Trace], bool] = "info.is_success",
    batch: int | None = None,
    seed: int = 0,
    **setup: Any,
) -> Results:
    """Play a policy on these resets, here and now, and give results that are marked exploratory.

    The episodes are those that a study would play. An exception in them reaches the caller. The
    global random generators, and an environment's own, are put back as they were.

    Args:
        policy: A callable, a name as in a protocol, or several of those by name, to compare.
        env: An environment, a function that builds one, or a Gymnasium id. With `batch`, a list of
            environments stands in the place of a single one.
        resets: The seeds of the starts, as in `range(10)` or "1000-1089".
        success: A step rule, or a function of the trace.
        batch: Episodes that run in step. The policy gets their observations stacked.
        seed: Of the policies' seeds, as the protocol's.
        setup: Other keys of `[setup]`, such as `max_steps`, `success_when` or `scheduler`.
    """
    policies = dict(policy) if isinstance(policy, Mapping) else {"policy": policy}
    names = {level: _name_of(one, level, at) for at, (level, one) in enumerate(policies.items())}
    if not names:
        raise refusal("policy", policy, "Give at least one policy.")
    for key in setup.keys() - set(SETUP_KEYS):
        raise InputError(f'evaluate takes no "{key}". {suggest(key, SETUP_KEYS)}')
    shared = {
        "env": env if isinstance(env, str) else f"{LIVE}env",
        "resets": list(_resets(resets)),
        "success": f"{LIVE}success" if callable(success) else success,
        "batch": batch,
        **setup,
    }
    protocol, resolved = _design(shared, names, seed)
    own = {"success": success} if callable(success) else {}
    recipes = {
        (position, None): Recipe(c.setup.model_copy(update=own), seed, protocol.all_metrics)
        for position, c in enumerate(resolved)
    }
    with ExitStack() as stack:
        stack.enter_context(_own_generators())
        live = {names[level]: one for level, one in policies.items() if not isinstance(one, str)}
        bench = _LiveBench(live, env, stack)
        episodes = dict(_episodes(bench, schedule(resolved, seed), recipes))
    rows = episode_rows(resolved, episodes)
    table = tabulate(protocol, resolved, rows, {})
    found = analysed(protocol, table, mode="exploratory", first_minus_second=True)
    measured = Measurement(conditions=resolved, claims=(), rows=rows, checkpoints={})
    return readable(checked(found, measured))


def _name_of(policy: object, level: object, position: int) -> str:
    if not isinstance(level, str):
        raise refusal("a policy's name", level, "Give text.")
    if isinstance(policy, str):
        return policy
    if inspect.isclass(policy) or not callable(policy):
        raise refusal(
            level, policy, "Give a function or an object that maps an observation to an action."
        )
    return f"{LIVE}policy{position}"


def _resets(resets: object) -> tuple[int, ...]:
    if isinstance(resets, str):
        return parse_resets(resets)
    if isinstance(resets, range) and resets.step == 1 and resets and resets.start >= 0:
        return parse_resets(f"{resets[0]}-{resets[-1]}")
    if not isinstance(resets, Iterable):
        raise refusal("resets", resets, "Give the seeds of the starts, as in range(10).")
    return parse_resets(list(resets))


def _design(
    shared: Mapping[str, Any], policies: Mapping[str, str], seed: int
) -> tuple[Protocol, tuple[Condition, ...]]:
    """The protocol that a study of these policies would have, and its conditions."""
    tables = {
        "format": 1,
        "title": "Evaluation",
        "seed": seed,
        "setup": {key: value for key, value in shared.items() if value is not None},
        "factors": {"policy": {level: {"policy": name} for level, name in policies.items()}},
    }
    try:
        protocol = Protocol.model_validate(tables)
        return protocol, conditions(protocol)
    except ValidationError as error:
        fault = error.errors()[0]
        name = next(str(part) for part in fault["loc"] if part not in ("setup", "factors"))
        mend = fault["msg"].removeprefix("Value error, ").replace("Input", "It", 1).rstrip(".")
        raise refusal(name, fault["input"], f"{mend[0].upper()}{mend[1:]}.") from None


def _episodes(
    bench: Bench, trials: Sequence[Trial], recipes: Mapping[tuple[int, Any], Recipe]
) -> Iterator[tuple[Trial, ScoredEpisode]]:
    """Each trial with its episode, without the trace."""
    members = members_of(trials, recipes)
    by_reset = {(trial.condition, trial.reset): trial for trial in trials}
    for trial in trials:
        recipe, resets = recipes[trial.condition, None], members.get(trial.number, (trial.reset,))
        if trial.reset != resets[0]:
            continue
        played = (
            play_in_step(bench, recipe, resets, resets)
            if recipe.batch
            else {trial.reset: play(bench, recipe, trial.reset)}
        )
        for reset, found in played.items():
            if isinstance(found, Broken):
                raise found.error
            episode = scored(bench, recipe, found, None)
            yield by_reset[trial.condition, reset], replace(episode, trace=b"")


class _NoWatch(Watch):
    """A real watch installs hooks that can never be removed, and nothing here is frozen."""

    def __init__(self) -> None:
        self._interfaces, self._warnings = set(), []

    def update(self) -> set[str]:
        return set()


class _LiveBench(Bench):
    """A bench with the caller's policies and environments. `stack` undoes what is done to those,
    and closes the environments that are built here."""

    def __init__(self, policies: Mapping[str, Policy], env: Any, stack: ExitStack) -> None:
        super().__init__(_NoWatch(), lambda seconds: None)
        self._live, self._stack = policies, stack
        self._factory = None if isinstance(env, gymnasium.Env | list | tuple) else env
        self._given = iter(env if isinstance(env, list | tuple) else [env])
        stack.callback(self.end_episode)

    def policy(self, recipe: Recipe, env: Env, reset: int) -> Policy:
        if (policy := self._live.get(recipe.setup.policy)) is None:
            return super().policy(recipe, env, reset)
        self.check_interface(policy, recipe, env)
        seed_globals(BUILD_SEED)  # As a worker has them before a reset.
        return policy

    def clear(self) -> None:
        """The caller's environments are never closed, and an exception ends the evaluation."""

    def _make_env(self, recipe: Recipe) -> Env:
        setup = recipe.setup
        if self._factory is not None:
            seed_globals(BUILD_SEED)
            env = make_env(self._factory, setup.env_args, max_steps=setup.max_steps)
            self._stack.callback(env.close)
            return env
        given = next(self._given, None)
        if not isinstance(given, gymnasium.Env):
            raise InputError(
                "each episode of a batch needs an environment of its own. Give env as a function "
                "that builds one, an id, or a list with as many as batch."
                if setup.batch
                else "env must be a gymnasium.Env, a function that builds one, or an id."
            )
        self._stack.enter_context(_borrowed(given))
        return make_env(given, setup.env_args, max_steps=setup.max_steps)


@contextmanager
def _own_generators() -> Iterator[None]:
    """Put the global generators back. PyTorch seeds every kind of device at once, so Apple's GPU
    gets its state back too, and a device that has not started yet gets the caller's seed."""
    torch: Any = sys.modules.get("torch")
    state, seed = GlobalState(), torch and torch.initial_seed()
    apples = [torch.mps.get_rng_state()] if torch and torch.backends.mps.is_available() else []
    try:
        yield
    finally:
        if torch:
            torch.manual_seed(seed)
        state.restore()
        for apple in apples:
            torch.mps.set_rng_state(apple)


@contextmanager
def _borrowed(env: Env) -> Iterator[None]:
    """Put back the generator that seeded resets replace, and the time limits that `max_steps` does.
    Gymnasium has no public way to read or set either."""
    layers = [env]
    while isinstance(layers[-1], gymnasium.Wrapper):
        layers.append(layers[-1].env)
    inner = env.unwrapped
    limits = [layer for layer in layers if isinstance(layer, gymnasium.wrappers.TimeLimit)]
    generator = inner._np_random, inner._np_random_seed
    steps = [limit._max_episode_steps for limit in limits]
    try:
        yield
    finally:
        inner._np_random, inner._np_random_seed = generator
        for limit, most in zip(limits, steps, strict=True):
            limit._max_episode_steps = most
