"""The check of how often one episode of the expert, replayed blind, solves other resets."""

from copy import deepcopy
from typing import Any

from robotrial.checks.environment.result import StatusAndDetail
from robotrial.checks.environment.subject import SEEDS, Subject, play, start, step, watchdog
from robotrial.checks.environment.success import flag
from robotrial.running.environments import Env, outermost
from robotrial.running.policies import reset_policy

RECORDED, REPLAYED = SEEDS[:4], SEEDS[4:]
MOST_SOLVED = (
    5  # Of the 20. A task that is solved blind one time in ten exceeds it in 1% of audits.
)
MOST_STEPS = 2_000
HELD_STEPS = 30  # The last action is repeated, since another start may take a little longer.
BY_HAND = 'To measure it, give a study the policy "open-loop", with a demonstrator of your own.'


def check_feedback(subject: Subject) -> StatusAndDetail:
    """A task that needs no feedback is sound for some uses, so that is a warning and no failure."""
    with subject.built() as env:
        if not (make_expert := outermost(env, "make_expert")):
            return "skipped", f"There is no make_expert() to record an episode from. {BY_HAND}"
        try:
            found = _first_success(env, make_expert)
        except Exception as error:  # A wrapper may have changed the spaces that the expert knows.
            return "skipped", f"The expert's episode raised {error!r:.100}. {BY_HAND}"
        if found is None:
            return "skipped", (
                f"info reported no success of the expert, on seeds {RECORDED[0]} to "
                f"{RECORDED[-1]}. {BY_HAND}"
            )
        seed, actions = found
        held = [*actions, *[actions[-1]] * HELD_STEPS]
        solved = sum(any(flag(row.info) for row in play(env, other, held)) for other in REPLAYED)
    seen = (
        f"The expert's {len(actions)} actions on seed {seed}, replayed blind, solve {solved} of "
        f"{len(REPLAYED)} other seeds."
    )
    if solved <= MOST_SOLVED:
        return "pass", seen
    return "warning", (
        f"{seen} So success here does not show that a policy uses what it sees. If it should, vary "
        "the starts more."
    )


def _first_success(env: Env, make_expert: Any) -> tuple[int, list[Any]] | None:
    """The first seed that the expert solves, with its actions until then."""
    for seed in RECORDED:
        with watchdog():
            expert = make_expert()
        row, actions = start(env, seed), list[Any]()
        reset_policy(expert, seed)
        while not row.over and len(actions) < MOST_STEPS:
            with watchdog():
                actions.append(deepcopy(expert(row.observation)))
            row = step(env, actions[-1])
            if flag(row.info):
                return seed, actions
    return None
