"""The check that running out of time gives `truncated`, never `terminated`."""

from dataclasses import dataclass

from robotrial.checks.environment.result import StatusAndDetail
from robotrial.checks.environment.subject import SEEDS, Subject, idle_actions, play, random_actions
from robotrial.running.environments import Env, time_limit

EPISODES = 8  # Idle and random ones in turn.
MOST_STEPS = 10_000
SHORTEST_HIDDEN_LIMIT = 20  # Shorter episodes often have the same length by chance.
MEND = "When time runs out, return terminated=False and truncated=True."


@dataclass(frozen=True)
class Ending:
    steps: int
    terminated: bool
    truncated: bool


def check_truncation(subject: Subject) -> StatusAndDetail:
    endings = []
    with subject.built() as env:
        limit = time_limit(env) or (env.spec.max_episode_steps if env.spec else None)
        for seed in SEEDS[:EPISODES]:
            ending = _ending(env, seed, min(limit or MOST_STEPS, MOST_STEPS))
            if ending.truncated and not ending.terminated:
                return "pass", f"Step {ending.steps} gave truncated=True, terminated=False."
            if not ending.terminated:
                return _endless(ending.steps, limit)
            endings.append(ending)
    return _always_terminated(endings, limit)


def _ending(env: Env, seed: int, steps: int) -> Ending:
    """How an episode of at most `steps` ends. Odd seeds act at random, and even ones idle."""
    actions = random_actions(env, seed, steps) if seed % 2 else idle_actions(env, steps)
    for index, row in enumerate(play(env, seed, actions)):
        ending = Ending(index, bool(row.terminated), bool(row.truncated))
    return ending


def _endless(steps: int, limit: int | None) -> StatusAndDetail:
    """The result for an episode that was still going after `steps`."""
    if steps == limit:
        return "fail", f"The episode went on past its limit of {limit} steps. {MEND}"
    return "skipped", (
        f"No time limit was met in {steps} steps. Give the environment a shorter one, with "
        "max_episode_steps or a TimeLimit wrapper."
    )


def _always_terminated(endings: list[Ending], limit: int | None) -> StatusAndDetail:
    """The result where every episode terminated: a failure if a clock seems to have ended them.

    A task may also end by itself, as a pole falls.
    """
    longest = max(ending.steps for ending in endings)
    last = [index for index, ending in enumerate(endings) if ending.steps == longest]
    truncated = sum(ending.truncated for ending in endings)
    at_limit = truncated > 1 or (longest == limit and len(last) > 1)
    whatever_happens = len(last) == len(endings) and longest > 1
    idle_and_random = len({index % 2 for index in last}) == 2 and len(last) > 2
    if at_limit or whatever_happens or (idle_and_random and longest >= SHORTEST_HIDDEN_LIMIT):
        return "fail", (
            f"{len(last)} of {len(endings)} episodes stopped at step {longest} with "
            f"terminated=True, and none lasted longer. {MEND}"
        )
    return "skipped", (
        f"All {len(endings)} idle and random episodes terminated by step {longest}, before any "
        "time limit. Audit it with a limit they reach, such as --arg max_episode_steps=2."
    )
