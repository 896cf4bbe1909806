"""Which trials form a batch, and the way from trials to jobs and back."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from functools import lru_cache
from typing import Any, NamedTuple

from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.protocol.schedule import Trial
from robotrial.running.batches import PlayBatch
from robotrial.running.messages import Fault
from robotrial.running.playing import Play
from robotrial.trials.jobs import Recipes

Members = Mapping[int, tuple[int, ...]]
"""By the number of a trial, the resets of its batch, in the order of their slots."""


class Batch(NamedTuple):
    """The key of a batch's job. It has the number, condition and run of its first trial."""

    number: int
    condition: int
    run: str | None
    trials: tuple[Trial, ...]
    """Those whose results are wanted."""


def frozen_members(history: History) -> Members:
    """The batches of a frozen study: each condition's resets in order, so many at a time.

    An amendment after the first outcome leaves the batches that exist as they are, and the resets
    that it adds form new ones."""
    return _members(tuple(history.stages[history.primary_stage :]))


@lru_cache(maxsize=1)
def _members(stages: tuple[Frozen, ...]) -> Members:
    known: defaultdict[object, dict[int, tuple[int, ...]]] = defaultdict(dict)
    for stage in stages:
        for condition in stage.conditions:
            if size := condition.setup.batch:
                own = known[condition.key, size]
                own |= _cut([reset for reset in condition.setup.resets if reset not in own], size)
    batches = [known[c.key, c.setup.batch] for c in stages[-1].conditions]
    trials = stages[-1].trials.values()
    return {t.number: batches[t.condition][t.reset] for t in trials if batches[t.condition]}


def batchmates(history: History, number: int) -> list[int]:
    """The other trials of a trial's batch, by their numbers."""
    trials, resets = history.current.trials, frozen_members(history)[number]
    slot = trials[number][1:3]
    return [n for n, t in trials.items() if t.reset in resets and t[1:3] == slot and n != number]


def members_of(trials: Iterable[Trial], recipes: Recipes) -> Members:
    """The batches of trials that are in no lock, such as a pilot's, by their numbers."""
    runs: defaultdict[tuple[int, str | None], list[Trial]] = defaultdict(list)
    for trial in sorted(trials):
        runs[trial.condition, trial.run].append(trial)
    members: dict[int, tuple[int, ...]] = {}
    for slot, own in runs.items():
        if size := recipes[slot].batch:
            batches = _cut([trial.reset for trial in own], size)
            members |= {trial.number: batches[trial.reset] for trial in own}
    return members


def _cut(resets: list[int], size: int) -> dict[int, tuple[int, ...]]:
    batches = (tuple(resets[start : start + size]) for start in range(0, len(resets), size))
    return {reset: batch for batch in batches for reset in batch}


def as_jobs(
    trials: Iterable[Trial], recipes: Recipes, members: Members
) -> Iterator[tuple[Trial | Batch, Play | PlayBatch]]:
    """The jobs that play these trials, with their keys. A batch comes in the place of its first."""
    jobs: defaultdict[object, list[Trial]] = defaultdict(list)
    for trial in trials:
        is_batched = recipes[trial.condition, trial.run].batch
        jobs[(*trial[1:3], members[trial.number][0]) if is_batched else trial].append(trial)
    for own in jobs.values():
        first = own[0]
        recipe = recipes[first.condition, first.run]
        if recipe.batch:
            job = PlayBatch(recipe, members[first.number], tuple(trial.reset for trial in own))
            yield Batch(first.number, first.condition, first.run, tuple(own)), job
        else:
            yield first, Play(recipe, first.reset)


def unpacked(
    finished: Generator[list[tuple[Any, Any]], None, None],
) -> Generator[list[tuple[Any, Any]], None, None]:
    """What a runner gives, with a batch's trials and their results in the place of each batch. A
    worker that crashed or hung is the fault of all of them."""
    with closing(finished):
        for results in finished:
            yield [pair for key, result in results for pair in _unpacked(key, result)]


def _unpacked(key: object, result: Any) -> list[tuple[Any, Any]]:
    if not isinstance(key, Batch):
        return [(key, result)]
    if isinstance(result, Fault):
        return [(trial, result) for trial in key.trials]
    return [(trial, result[trial.reset]) for trial in key.trials if trial.reset in result]
