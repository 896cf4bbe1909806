"""Play an episode of a simulation with a policy, and judge it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from robotrial.errors import InputError
from robotrial.evidence import scoring
from robotrial.evidence.entries import Observed
from robotrial.evidence.outcomes import Outcome
from robotrial.evidence.starts import Start
from robotrial.evidence.traces import Trace
from robotrial.protocol.schedule import policy_seed
from robotrial.protocol.schema import Setup
from robotrial.protocol.steps import StepRule
from robotrial.running.actions import NonFiniteActionError
from robotrial.running.bench import Bench
from robotrial.running.environments import Env, instruction_of
from robotrial.running.episode import Episode, private
from robotrial.running.lockstep import Broken, Played, play_in_step
from robotrial.running.measuring import Consulted, measure
from robotrial.running.policies import Policy, reset_policy
from robotrial.running.recipe import OfRecipe, Recipe
from robotrial.running.references import load

TIME_LIMIT = "time limit"  # the usual ending of a failure
UNSCORED = "no trial"  # the ending of a tryout's episode, or of a replay


@dataclass(frozen=True, kw_only=True)
class ScoredEpisode(Outcome):
    """What a worker sends back of a trial: its outcome, and all else that the ledger needs."""

    steps: int
    metrics: dict[str, float]
    start: Start
    solved_at_reset: bool
    trace: bytes
    unfrozen: tuple[str, ...]
    """The files that it read and the freeze does not cover."""
    observed: Observed
    info_read: tuple[str, ...]
    """The columns of `info` that the success rule, the metrics and the diagnostics read."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Play(OfRecipe):
    """The job of one trial."""

    reset: int
    members: tuple[int, ...] = field(default=(), kw_only=True)
    """The resets of its batch. Without them, a batched policy gets this one in a padded batch."""

    def __call__(self, bench: Bench) -> ScoredEpisode:
        follows = bench.last_ending
        return scored(
            bench, self.recipe, play(bench, self.recipe, self.reset, self.members), follows
        )


def scored(bench: Bench, recipe: Recipe, played: Played, follows: str | None) -> ScoredEpisode:
    """Judge and measure an episode. `follows` is how the one before it ended."""
    (episode, env, scheduled), setup = played, recipe.setup
    trace, rule, read = episode.trace, setup.success, set(recipe.columns_read)
    outcome = judge(trace, setup, episode.reason, read)
    bench.last_ending = ending(trace, outcome)
    if scheduled:
        from robotrial.running.motion import with_motion

        ticks = scheduled.clock.ticks
        trace = with_motion(trace, ticks, scheduled.period_s, env, setup, outcome.success)
    return ScoredEpisode(
        **vars(outcome),
        steps=trace.steps,
        metrics=measure(trace, recipe.metrics, outcome.reason, read),
        start=episode.start,
        solved_at_reset=isinstance(rule, StepRule) and scoring.solved_at_reset(trace, rule),
        trace=trace.encode(),
        unfrozen=tuple(sorted(bench.watch.update())),
        observed=episode.observer.observed(trace, outcome.reason, rule, follows),
        info_read=tuple(sorted(name for name in read if name.startswith("info."))),
        warnings=bench.watch.new_warnings(),
    )


def ending(trace: Trace, outcome: Outcome) -> str:
    """How an episode ended, in the words of `Observed.follows`."""
    usual = "terminated" if trace.table["terminated"][-1] else TIME_LIMIT
    return outcome.reason or ("success" if outcome.success else usual)


def play(bench: Bench, recipe: Recipe, reset: int, members: Sequence[int] = ()) -> Played:
    """An episode of the recipe's own environment and policy, in a batch of `members` if it has
    batches."""
    if recipe.batch:
        found = play_in_step(bench, recipe, members or (reset,), (reset,))[reset]
        bench.last_ending = UNSCORED
        if isinstance(found, Broken):
            bench.phase = found.phase
            raise found.error
        return found
    env = bench.env(recipe)
    policy, scheduled = bench.policy(recipe, env, reset), None
    if recipe.setup.scheduler:
        from robotrial.running.scheduled import Scheduled  # Only then is it one of a study's parts.

        scheduled = Scheduled(policy, recipe, env, reset)
    episode = play_with(bench, recipe, env, scheduled or policy, reset)
    bench.end_episode()
    bench.check_interface(policy, recipe, env)  # Again, for one that loads on its first call.
    return Played(episode, env, scheduled)


def play_with(bench: Bench, recipe: Recipe, env: Env, policy: Policy, reset: int) -> Episode:
    """Step an episode to its end with this policy, showing at each step that it does not hang."""
    patience, bench.phase = recipe.setup.timeout_s, "resetting"
    bench.expect(patience)
    episode = Episode(env, recipe, reset)
    bench.phase, bench.last_ending = "acting", UNSCORED
    reset_policy(policy, policy_seed(reset, recipe.noise_seed), instruction_of(env))
    episode.forget_blow_ups()
    try:
        while not episode.is_over:
            seen = episode.observation  # An array is the usual case, and saves a call.
            episode.step(policy(seen.copy() if type(seen) is np.ndarray else private(seen)))
            bench.expect(patience)
    except NonFiniteActionError as error:
        episode.fail(error)
    return episode


def judge(
    trace: Trace, setup: Setup, reason: str | None = None, read: set[str] | None = None
) -> Outcome:
    """The outcome by the setup's step rule or Python contract. `reason` is the episode's. The
    columns that a contract reads are added to `read`."""
    if isinstance(setup.success, StepRule):
        return scoring.by_rule(trace, setup.success, setup.success_when, reason)
    if reason == scoring.NON_FINITE_ACTION:
        return Outcome(success=False, reason=reason)
    contract = setup.success if callable(setup.success) else load(setup.success)  # `evaluate`'s is.
    answer = contract(Consulted.of(trace, read))
    if not isinstance(answer, bool | np.bool_):
        raise InputError(
            f'success "{setup.success}" returned {answer!r:.80}. Return True or False.'
        )
    return Outcome(success=bool(answer), reason=reason)
