"""What a tryout found beside the checks: uses that an environment's declaration rules out, which
stop a freeze, and what a reader should know, which does not."""

import math
from collections.abc import Iterator, Mapping

import gymnasium

from robotrial.checks.starts import start_keys
from robotrial.errors import InputError
from robotrial.evidence import scoring
from robotrial.evidence.lock import Apparatus
from robotrial.evidence.traces import Trace
from robotrial.extensions import ENVIRONMENTS, Declaration, declaration, installed, load
from robotrial.protocol.conditions import Condition
from robotrial.protocol.fields import is_reference
from robotrial.protocol.metrics import PROGRESS, Progress
from robotrial.protocol.schema import EXPERT, Setup
from robotrial.running.probe import Tryout
from robotrial.running.recipe import Recipe

SLOW_BUILD_S = 0.1
STARVED = 0.75  # of steps with no action ready
SAME_COMMAND = "Two conditions or runs launch the same command, so they may not differ at all."
REPEATS_LAST = (
    "While no action is ready, the last one is repeated for {}, and an episode starts when its "
    'first chunk arrives. That suits absolute targets; for deltas or torques, set hold = "zero".'
)


def require_sound_use(setup: Setup, tried: Tryout, *, fixed: bool = False) -> None:
    """Refuse a setup that goes against what its environment declares. A `fixed` condition is past
    mending, and is let be."""
    declared = None if fixed else _declaration(tried)
    if declared is None:
        return
    if declared.also_terminates and str(setup.success).strip("() ") == "terminated":
        raise InputError(
            f"an episode also terminates {declared.also_terminates}, so success = "
            '"terminated" would count that. Use "info.is_success".'
        )
    if declared.privileged_expert and setup.policy == EXPERT and not setup.reference:
        raise InputError(
            "this expert reads state that no policy sees, so it is evidence that the task is "
            "feasible, and not a baseline. Add reference = true."
        )
    by_id = None if is_reference(setup.env) else declaration(setup.env)
    for name, value in by_id.fixed_args.items() if by_id else ():
        if setup.env_args.get(name, value) != value:
            raise InputError(
                f'the id "{setup.env}" sets the {name}, and its contract scores it. Remove '
                f"env_args.{name}, and name the other {name}'s id."
            )


def _declaration(tried: Tryout) -> Declaration | None:
    """The declaration of the environment that was built. Where a factory built it without an id,
    the declaration of the first id whose class it has."""
    if declared := declaration(tried.apparatus.env_id or ""):
        return declared
    for name in installed(ENVIRONMENTS):
        by_id: Mapping[str, Declaration] = load(ENVIRONMENTS, name)
        for env_id, declared in by_id.items():
            if str(gymnasium.spec(env_id).entry_point).partition(":")[0] in tried.used.defining:
                return declared
    return None


def server_notes(condition: Condition, apparatus: Apparatus) -> Iterator[str]:
    if apparatus.server is not None:
        from robotrial.running.remote import caveats

        yield from caveats(condition.setup, apparatus.server)


def condition_notes(
    fresh: Tryout, later: Tryout, condition: Condition, apparatus: Apparatus
) -> Iterator[str]:
    """Sentences with a place for the conditions that they are about. They follow from the setup
    and the environment, so the episodes may be those of another policy."""
    for note in server_notes(condition, apparatus):
        yield note.replace("{", "{{").replace("}", "}}")
    if later.solved_at_reset:
        yield (
            "Success is already true at reset in {}, on a pilot reset. Doing nothing can then "
            "succeed: compare with a do-nothing control."
        )
    keys = list(filter(None, start_keys(later.starts, condition.setup.start_ignores).values()))
    if 1 < len(set(keys)) < len(keys):
        yield (
            "Different resets gave the same start in {}. The intervals allow for that, so the "
            "study may have less power than its plan says."
        )
    yield from _repeating_notes(fresh, later, condition.setup)
    if condition.setup.scheduler:
        yield from _latency_notes(fresh, condition.setup)


def episode_notes(fresh: Tryout, later: Tryout, setup: Setup) -> Iterator[str]:
    """Such sentences about what the condition's own policy did."""
    if setup.pilot_resets:  # Otherwise the episode was on a test start.
        yield from _ending_notes(fresh)
    if setup.scheduler and fresh.episode.metrics.get("deadline_miss_rate", 0) > STARVED:
        yield "An action was seldom ready in a pilot episode of {}. Does the delay outlast a chunk?"
    if later.rebuild_s > SLOW_BUILD_S:
        yield "The policy of {} has no reset(seed), so it is built anew for every episode."


def stage_notes(tried: Tryout, recipe: Recipe) -> Iterator[str]:
    progress = recipe.metrics.get(PROGRESS)
    traces = (Trace.decode(episode.trace) for episode in tried.episodes.values())
    if isinstance(progress, Progress) and any(
        scoring.solved_at_reset(trace, progress.rules[0]) for trace in traces
    ):
        yield (
            "The rule of the first stage already holds at a reset in {}. Doing nothing can then "
            "make progress."
        )


def _ending_notes(fresh: Tryout) -> Iterator[str]:
    if fresh.episode.reason == scoring.CUT_SHORT:
        yield "The environment truncated a pilot episode before its time limit in {}."
    if fresh.episode.reason == scoring.NON_FINITE_ACTION:
        yield "The policy gave a non-finite action on a pilot reset in {}. That is a failure."


def _repeating_notes(fresh: Tryout, later: Tryout, setup: Setup) -> Iterator[str]:
    if fresh.apparatus.model != later.apparatus.model:
        yield "The MuJoCo model of {} differs each time it is built, so it has no frozen hash."
    if not setup.deterministic:
        yield "Episodes of {} are declared not deterministic, so a rerun can give other outcomes."
    if not later.replays:
        yield (
            "An episode of {} does not repeat from its actions alone, so `verify --replay` will "
            "fail. If the environment draws from a global generator, give it self.np_random."
        )


def _latency_notes(fresh: Tryout, setup: Setup) -> Iterator[str]:
    if (
        setup.hold is None
        and not fresh.has_hold
        and (setup.latency.mean_ms or setup.latency.varies)
    ):
        yield REPEATS_LAST
    if (
        setup.control_hz
        and abs((fresh.own_period_s or 0) * setup.control_hz - 1) > 1e-3
        and fresh.own_period_s
    ):
        yield (
            f"control_hz is {setup.control_hz:g} in {{}}, but the environment itself gives "
            f"{1 / fresh.own_period_s:g} Hz. All times follow control_hz."
        )
    if setup.control_hz is None and fresh.own_period_s is None:
        yield (
            f"The control rate of {{}} is taken to be its render_fps, {fresh.apparatus.rate_hz:g}. "
            "If it is not, set control_hz."
        )
    steps_a_frame = (fresh.apparatus.rate_hz or 0) / (fresh.render_fps or math.inf)
    if setup.control_hz is None and steps_a_frame >= 2:
        yield (
            f"The control rate of {{}} is taken to be {fresh.apparatus.rate_hz:g} Hz, though its "
            f"render_fps is {fresh.render_fps:g}. If its dt is only a physics step, set control_hz."
        )
