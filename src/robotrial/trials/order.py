"""The order in which a study's trials go to the workers. No outcome depends on it.

Trials share a process only if their recipes have the same isolation, and starting a process means
loading its policy. So the order trades processes started against how evenly conditions advance.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from robotrial.protocol.conditions import Condition
from robotrial.protocol.schedule import Trial
from robotrial.running.pool import Job
from robotrial.trials.batches import Members, as_jobs, members_of
from robotrial.trials.jobs import Recipes

ISOLATIONS_KEPT = 4  # for each worker, while conditions take turns: as many policies stay loaded


def plays(
    trials: Iterable[Trial], recipes: Recipes, members: Members | None = None
) -> Iterator[tuple[Any, Job[Any]]]:
    """The jobs of these trials, in the order of `grouped`. Without `members`, the trials form
    batches among themselves. `unpacked` gives each trial its own result again."""
    ordered = grouped(trials, recipes)
    return as_jobs(ordered, recipes, members_of(ordered, recipes) if members is None else members)


def grouped(trials: Iterable[Trial], recipes: Recipes) -> list[Trial]:
    """Each isolation to its end, and each environment within it. Every policy loads once."""
    ranks = _ranks(recipes)
    return sorted(trials, key=lambda trial: (ranks[trial.condition, trial.run], trial.number))


def in_turns(
    trials: Iterable[Trial],
    recipes: Recipes,
    conditions: Sequence[Condition],
    blocks_a_turn: int | None,
) -> list[Trial]:
    """Every condition gets so many blocks before any gets more. A block is one position in the
    conditions' lists of resets. With None the whole study is one turn, as in `grouped`.

    Every second turn takes the isolations backwards, to begin with the processes that ran last."""
    if blocks_a_turn is None:
        return grouped(trials, recipes)
    blocks = [{reset: block for block, reset in enumerate(c.setup.resets)} for c in conditions]
    turns: defaultdict[int, list[Trial]] = defaultdict(list)
    for trial in trials:
        turns[blocks[trial.condition][trial.reset] // blocks_a_turn].append(trial)
    ranks, ordered = _ranks(recipes), []
    for count, turn in enumerate(sorted(turns)):
        sign = -1 if count % 2 else 1
        ordered += sorted(turns[turn], key=lambda t: (sign * ranks[t.condition, t.run], t.number))
    return ordered


def _ranks(recipes: Recipes) -> dict[tuple[int, str | None], int]:
    """By condition and run, a number that is equal for those that can share a process and its
    environment. Those that can share only the process have neighbouring numbers."""
    envs: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for recipe in recipes.values():
        envs[recipe.isolation][recipe.env_key] = None
    kinds = ((isolation, env) for isolation, own in envs.items() for env in own)
    numbers = {kind: number for number, kind in enumerate(kinds)}
    return {slot: numbers[r.isolation, r.env_key] for slot, r in recipes.items()}
