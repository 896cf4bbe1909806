"""Play one episode and score it."""

from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from robotrial.errors import InputError
from robotrial.evidence import scoring
from robotrial.evidence.entries import Observed
from robotrial.evidence.models import find_mujoco
from robotrial.evidence.starts import Start
from robotrial.evidence.traces import Array, Trace
from robotrial.observations import LazyObservation
from robotrial.protocol.schedule import policy_seed
from robotrial.protocol.schema import Setup
from robotrial.protocol.steps import StepRule
from robotrial.running.actions import EndOfRecordError, NonFiniteActionError
from robotrial.running.bench import Bench
from robotrial.running.environments import Env, steps_allowed
from robotrial.running.observing import Observer
from robotrial.running.policies import Policy, reset_policy
from robotrial.running.recipe import OfRecipe, Recipe
from robotrial.running.recording import Recorder, start_state
from robotrial.running.references import load
from robotrial.running.seeding import seed_globals

if TYPE_CHECKING:
    from robotrial.running.scheduled import Scheduled

LONGEST_UNLIMITED = 100_000  # steps of an episode that has no time limit
TIME_LIMIT = "time limit"  # the usual ending of a failure
UNSCORED = "no trial"  # the ending of a tryout's episode, or of a replay


@dataclass(frozen=True)
class Episode:
    success: bool
    reason: str | None
    steps: int
    metrics: dict[str, float]
    start: Start
    solved_at_reset: bool
    trace: bytes
    unfrozen: tuple[str, ...]
    observed: Observed
    info_read: tuple[str, ...]
    """The columns of `info` that the success rule, the metrics and the diagnostics read."""
    warnings: tuple[str, ...]


class Rollout(NamedTuple):
    """An episode that has been played and not yet scored."""

    start: Start
    trace: Trace
    reason: str | None
    """Why it stopped early without terminating, if it did."""
    observer: Observer
    scheduled: "Scheduled | None" = None


@dataclass(frozen=True)
class Play(OfRecipe):
    """The job of one trial."""

    reset: int

    def __call__(self, bench: Bench) -> Episode:
        recipe, setup, follows = self.recipe, self.recipe.setup, bench.last_ending
        start, trace, reason, observer, scheduled = play(bench, recipe, self.reset)
        rule, read = setup.success, set(recipe.columns_read)
        success = reason != scoring.NON_FINITE_ACTION and judge(trace, setup, read)
        bench.last_ending = ending(trace, reason, success)
        if scheduled:
            from robotrial.running.motion import with_motion

            ticks, env = scheduled.clock.ticks, bench.env(recipe)
            trace = with_motion(trace, ticks, scheduled.period_s, env, setup, success)
        return Episode(
            success=success,
            reason=reason,
            steps=trace.steps,
            metrics=scoring.measure(trace, recipe.metrics),
            start=start,
            solved_at_reset=isinstance(rule, StepRule) and scoring.solved_at_reset(trace, rule),
            trace=trace.encode(),
            unfrozen=tuple(sorted(bench.watch.update())),
            observed=observer.observed(trace, reason, rule, follows),
            info_read=tuple(sorted(name for name in read if name.startswith("info."))),
            warnings=bench.watch.new_warnings(),
        )


def ending(trace: Trace, reason: str | None, success: bool) -> str:
    """How an episode ended, in the words of `Observed.follows`."""
    usual = "terminated" if trace.table["terminated"][-1] else TIME_LIMIT
    return reason or ("success" if success else usual)


def play(bench: Bench, recipe: Recipe, reset: int) -> Rollout:
    """One episode of the recipe's own environment and policy, behind its scheduler."""
    env = bench.env(recipe)
    policy = bench.policy(recipe, env, reset)
    if recipe.setup.scheduler:
        from robotrial.running.scheduled import Scheduled  # Only then is it one of a study's parts.

        scheduled = Scheduled(policy, recipe, env, reset)
        rollout = roll_out(bench, recipe, env, scheduled, reset)._replace(scheduled=scheduled)
    else:
        rollout = roll_out(bench, recipe, env, policy, reset)
    bench.end_episode()
    bench.check_interface(policy, recipe, env)  # Again, for one that loads on its first call.
    return rollout


def begin(
    env: Env, setup: Setup, reset: int, bounded: bool = True
) -> tuple[Any, dict[str, Any], Start]:
    """The only place that resets an environment."""
    if setup.seed_hook == "global":
        seed_globals(reset)
    elif setup.seed_hook is not None:
        load(setup.seed_hook)(env, reset)
    returned = env.reset(seed=reset)
    if not (isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], dict)):
        raise InputError("the environment's reset must return (observation, info).")
    return *returned, start_state(env, *returned, setup.start_ignores, bounded)


def roll_out(bench: Bench, recipe: Recipe, env: Env, policy: Policy, reset: int) -> Rollout:
    patience, bench.phase = recipe.setup.timeout_s, "resetting"
    bench.expect(patience)
    observation, info, start = begin(env, recipe.setup, reset, recipe.bounded)
    recorder, reason = Recorder(observation, info, recipe.bounded), None
    observer = Observer(recipe, env.action_space, observation)
    conform, look = observer.conform, observer.cameras.look if observer.cameras else None
    bench.phase, bench.last_ending = "acting", UNSCORED
    reset_policy(policy, policy_seed(reset, recipe.noise_seed))
    _blow_ups(env)
    horizon = recipe.horizon or steps_allowed(env)  # The frozen one is what `verify` goes by.
    for step in range(1, (horizon or LONGEST_UNLIMITED) + 1):
        try:
            action = conform(policy(private(observation)))
        except NonFiniteActionError as error:
            if not isinstance(error, EndOfRecordError):
                recorder.require_sound()
            reason = scoring.NON_FINITE_ACTION
            break
        if look:
            look(observation)
        recorder.act(action)
        observation, reward, terminated, truncated, info = env.step(action)
        recorder.observe(observation, reward, terminated, truncated, info)
        if terminated or truncated:
            reason = scoring.CUT_SHORT if not terminated and step < (horizon or 0) else None
            observer.truncated = not (terminated or horizon)
            break
        if step == recipe.stop_after:
            break
        bench.expect(patience)
    else:
        raise InputError("the episode does not end. Set max_steps in [setup].")
    if _blow_ups(env):
        raise InputError("the MuJoCo simulation became unstable, and MuJoCo reset it mid-episode.")
    trace = recorder.trace()
    scoring.require_finite_state(trace)
    return Rollout(start, trace, reason, observer)


class _Consulted(Trace):
    """A trace that notes which of its columns are read."""

    read: set[str]

    def __getitem__(self, name: str) -> Array:
        self.read.add(name)
        return super().__getitem__(name)


def judge(trace: Trace, setup: Setup, read: set[str] | None = None) -> bool:
    """The columns that a Python contract reads are added to `read`."""
    if isinstance(setup.success, StepRule):
        return scoring.succeeded(trace, setup.success, setup.success_when)
    shown = _Consulted(Trace.decode(trace.encode()).table)  # A copy that cannot be written to.
    shown.read = set() if read is None else read
    answer = load(setup.success)(shown)
    if not isinstance(answer, bool | np.bool_):
        raise InputError(
            f'success "{setup.success}" returned {answer!r:.80}. Return True or False.'
        )
    return bool(answer)


def private(observation: Any) -> Any:
    """Some environments return their own state array, which a policy could write to."""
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
