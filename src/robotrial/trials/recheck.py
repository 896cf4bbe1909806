"""Episodes that `run` plays a second time: the tryout's before a sitting, and a sample of the
trials before the study counts as complete."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from operator import methodcaller
from typing import Any, Literal, NamedTuple

from robotrial.checks import leaking_state
from robotrial.checks.same_code import split_trials
from robotrial.errors import EvidenceError, IncompleteError
from robotrial.evidence import scoring
from robotrial.evidence.access import command
from robotrial.evidence.amendments import changes_policies, changes_tryouts, code_of
from robotrial.evidence.entries import RecheckEntry, Repeat
from robotrial.evidence.extracts import has_traces
from robotrial.evidence.history import History
from robotrial.evidence.privacy import without_places
from robotrial.evidence.traces import read_trace_bytes
from robotrial.extensions import declaration
from robotrial.protocol.fields import is_reference
from robotrial.running.messages import Fault, Prepare
from robotrial.running.pool import Runner, one_by_one
from robotrial.running.progress import progress
from robotrial.running.repeating import (
    Apart,
    PlayAgain,
    PlayOpening,
    PlayRows,
    Precedent,
    RepeatTryout,
)
from robotrial.running.replay import Replay
from robotrial.trials.batches import batchmates, frozen_members
from robotrial.trials.jobs import Recipes, frozen_recipes
from robotrial.trials.order import grouped

OPENING_STEPS = 24  # for which a batched policy plays a precedent


def precedents(
    history: History, recipes: Recipes
) -> dict[tuple[int, str | None], tuple[Precedent, ...]]:
    """By condition and run: what must come out as before, or no trial of theirs may run here.

    That is the frozen tryout episode. Where none has the policy in it, as with a checkpoint that
    was trained after the freeze, it is also the first of the trials so far."""
    current = history.current
    mend, first = _mend(history), _first_trials(history)
    found: dict[tuple[int, str | None], tuple[Precedent, ...]] = {}
    for (position, run), recipe in recipes.items():
        tryout, name = (
            current.lock.apparatus[position].tryouts.get(run or ""),
            current.conditions[position].name,
        )
        steps = []
        if tryout is not None:
            whose = f'"{name}", run {run},' if run and not tryout.random_actions else f'"{name}"'
            steps.append(
                Precedent(f"the frozen tryout of {whose}", RepeatTryout(recipe, tryout), mend)
            )
        number = first.get((position, run))
        if (tryout is None or tryout.random_actions) and recipe.setup.can_repeat and number:
            again = _opening(history, recipes, number)
            steps.append(Precedent(f"trial {number} ({name})", again, mend))
        found[position, run] = tuple(steps)
    return found


def repeat_finished(history: History, recipes: Recipes, runner: Runner) -> None:
    """A lock of format 1 has no tryouts, so a condition that has not begun has no precedent of its
    own. The first trial of each finished condition stands in, before any trial runs."""
    current = history.current
    waiting = {current.trials[number][1:3] for number in history.completion.open_trials(current)}
    finished = [
        number
        for slot, number in _first_trials(history).items()
        if slot not in waiting and recipes[slot].setup.can_repeat
    ]
    if current.lock.format > 1 or not (waiting and finished):
        return
    trials = grouped((current.trials[number] for number in finished), recipes)
    jobs = ((trial, play_again(history, recipes, trial.number)) for trial in trials)
    with one_by_one(runner(jobs)) as played:
        for trial, found in played:
            if found is not None:
                what = f"fails: {found.reason.rstrip('.')}" if isinstance(found, Fault) else found
                name = f"trial {trial.number} ({current.conditions[trial.condition].name})"
                raise EvidenceError(f"Played again here, {name} {what}. {_mend(history)}")


def _first_trials(history: History) -> dict[tuple[int, str | None], int]:
    """By condition and run, among the trials since the last amendment."""
    stage = len(history.stages) - 1
    own = [number for number, outcome in history.outcomes.items() if outcome.stage == stage]
    return {history.current.trials[number][1:3]: number for number in reversed(own)}


def _mend(history: History) -> str:
    return (
        "So robotrial, a library, an environment variable or this machine makes it act otherwise. "
        f"Restore what was there, or record the change with `{command('amend', history.folder)} "
        "--reason TEXT`. Where only the arithmetic varies, as on some GPUs, set deterministic = "
        "false."
    )


def play_again(history: History, recipes: Recipes, number: int) -> PlayAgain:
    """The job that plays a trial again with its policy."""
    trial, outcome = history.current.trials[number], history.outcomes[number]
    is_same_code = code_of(history.stages[outcome.stage]) == code_of(history.current)
    return PlayAgain(
        recipe=recipes[trial.condition, trial.run],
        reset=trial.reset,
        trace=read_trace_bytes(history.folder, number, outcome.trace),
        start=history.outcome_entry(outcome.offset).start_state,
        success=outcome.success if is_same_code else None,  # A contract may have been amended.
        members=frozen_members(history).get(number, ()),
    )


def _with_actions(history: History, recipes: Recipes, number: int) -> Replay:
    whole = play_again(history, recipes, number)
    is_scored = history.outcomes[number].reason != scoring.NON_FINITE_ACTION
    success = whole.success if is_scored else None
    return Replay(whole.recipe, whole.reset, whole.trace, whole.start, success)


def _opening(history: History, recipes: Recipes, number: int) -> PlayAgain | PlayOpening:
    """A trial as a precedent. Every sitting repeats it, so a batch is played only in part."""
    whole, length = play_again(history, recipes, number), history.outcomes[number].steps or 0
    replays = history.current.lock.apparatus[history.current.trials[number].condition].replays
    if not (whole.recipe.batch and replays and length > OPENING_STEPS):
        return whole
    rest = _with_actions(history, recipes, number)
    return PlayOpening(whole.recipe, whole.members, OPENING_STEPS, rest)


def _with_policy(
    history: History, recipes: Recipes, number: int, alone: bool
) -> PlayAgain | PlayRows:
    """A batched policy computes every row anyway. So the longest of the batch's other trials are
    played too, which show what happens only late in an episode."""
    own, outcomes = play_again(history, recipes, number), history.outcomes
    if not own.recipe.batch:
        return own
    others = [
        other
        for other in batchmates(history, number)
        if other in history.counted.trials
        and other in outcomes
        and outcomes[other].stage == outcomes[number].stage
    ]
    others.sort(key=lambda other: -(outcomes[other].steps or 0))
    beside = (play_again(history, recipes, other) for other in others[: leaking_state.FEWEST - 1])
    return PlayRows(own.recipe, (own, *beside), alone)


class Due(NamedTuple):
    """A trial to play again."""

    purpose: Literal["sample", "earlier"]
    process: str
    """Those for which this is equal share a fresh process."""
    trial: int
    played: Literal["policy", "actions"]


def due_rechecks(history: History, recipes: Recipes) -> list[Due]:
    """The trials to play again, in order. None is due while an original trial is open."""
    current = history.current
    if current.protocol.operator or history.completion.has_open_trials(history.primary):
        return []
    now, done = history.worlds[-1], {repeat.trial for repeat in history.sample}
    # Where the tryouts have changed, a trial that came out otherwise would show no leak.
    codes = {i: code_of(s) for i, s in enumerate(history.stages) if not changes_tryouts(s, current)}
    new_policies = [changes_policies(stage, current) for stage in history.stages]
    unchecked: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    for number in history.completion.to_recheck(current):
        if code := codes.get(history.outcomes[number].stage):
            unchecked[current.trials[number].condition, code].append(number)
    chosen = [
        pair for _, own in sorted(unchecked.items()) for pair in leaking_state.sample(history, own)
    ]
    wanted: list[tuple[Literal["sample", "earlier"], int, str | None]]
    wanted = [("sample", number, ending) for number, ending in chosen if number not in done]
    if now:
        played = (t for t in history.counted.trials.values() if t.number in history.outcomes)
        split = sorted(split_trials(history, current.conditions, played))
        old = (n for n in split if history.world(n) != now and (n, now) not in history.carried_over)
        wanted += [("earlier", number, None) for number in old]
    # What only one kind of ending leaves behind is absent only from a process's first episode.
    processes: defaultdict[str, dict[str | None, int]] = defaultdict(dict)
    found = []
    for purpose, number, ending in sorted(wanted, key=lambda item: item[2] is None):
        trial = current.trials[number]
        recipe = recipes[trial.condition, trial.run]
        kinds = processes[recipe.isolation]
        process = f"{recipe.isolation} {kinds.setdefault(ending, len(kinds) if ending else 0)}"
        if recipe.setup.can_repeat and not new_policies[history.outcomes[number].stage]:
            found.append(Due(purpose, process, number, "policy"))
        elif current.lock.apparatus[trial.condition].replays:
            found.append(Due(purpose, process, number, "actions"))
        elif recipe.setup.can_repeat and purpose == "earlier":
            found.append(Due(purpose, process, number, "policy"))
    return sorted(_thrifty(history, recipes, found), key=lambda due: due.process)


def _thrifty(history: History, recipes: Recipes, due: Iterable[Due]) -> Iterator[Due]:
    """A batch of N costs the policy as much as N trials. So of N trials that are due, one is played
    with the policy, and the others from their actions."""
    groups: defaultdict[tuple[int, str, str], list[Due]] = defaultdict(list)
    current = history.current
    for item in due:
        trial = current.trials[item.trial]
        if _is_batch(history, recipes, item) and current.lock.apparatus[trial.condition].replays:
            groups[trial.condition, item.purpose, item.process].append(item)
        else:
            yield item
    for (position, _, _), items in groups.items():
        size = current.conditions[position].setup.batch or 1
        for start in range(0, len(items), size):
            first, *others = items[start : start + size]
            yield first
            yield from (item._replace(played="actions") for item in others)


def can_mend_split(history: History) -> bool:
    """Whether trials from before an amendment can still be played under today's code, to show that
    they met the same world as their pairs. That takes the traces, which a complete study may lack,
    so it is no condition of being complete."""
    if not (history.worlds[-1] and has_traces(history)):
        return False
    return bool(due_rechecks(history, frozen_recipes(history)))


def recheck(history: History, recipes: Recipes, runner: Runner, show_progress: bool) -> None:
    """Play what is due, and put each finding into the ledger as it comes."""
    due, faults = due_rechecks(history, recipes), []
    if due:
        with (
            closing(_findings(history, recipes, runner, due)) as batches,
            progress("Rechecks", len(due), shown=show_progress) as advance,
        ):
            for batch in batches:
                faults += [(key, found) for key, found in batch if isinstance(found, Fault)]
                _enter(history, [pair for pair in batch if not isinstance(pair[1], Fault)])
                advance(len(batch), 0)
    if faults:
        key, fault = faults[0]
        raise IncompleteError(
            f"Every trial has its outcome, but trial {key.trial} could not be played again in a "
            f"fresh process: {fault.reason}\nMend the cause, and "
            f"`{command('run', history.folder)}` will complete the study."
        )
    if history.completion.unchecked and not history.completion.has_open_trials(history.primary):
        history.append([RecheckEntry(finished=True)])


def _findings(
    history: History, recipes: Recipes, runner: Runner, due: Iterable[Due]
) -> Generator[list[tuple[Due, Any]], None, None]:
    """A batch is first played with few of its episodes. If they differ, the policy may only be
    mixing its rows, and the whole batch decides. That takes another fresh process, since the first
    try may have left behind the very state that is looked for."""
    unsettled: list[Due] = []
    with closing(runner(_jobs(history, recipes, due, alone=True))) as batches:
        for batch in batches:
            doubted = [item for item, found in batch if found and _is_batch(history, recipes, item)]
            unsettled += (item._replace(process=f"{item.process} whole") for item in doubted)
            yield [(item, found) for item, found in batch if item not in doubted]
    if unsettled:
        yield from runner(_jobs(history, recipes, unsettled, alone=False))


def _is_batch(history: History, recipes: Recipes, item: Due) -> bool:
    return item.played == "policy" and bool(recipes[history.current.trials[item.trial][1:3]].batch)


def _jobs(
    history: History, recipes: Recipes, due: Iterable[Due], alone: bool
) -> Iterator[tuple[Due, Apart]]:
    for item in due:
        if item.played == "policy":
            yield item, Apart(item.process, _with_policy(history, recipes, item.trial, alone))
        else:
            yield item, Apart(item.process, _with_actions(history, recipes, item.trial))


def _enter(history: History, batch: Iterable[tuple[Due, str | None]]) -> None:
    repeats: defaultdict[str, list[Repeat]] = defaultdict(list)
    for due, difference in batch:
        said = difference and without_places(difference, history.folder.path)
        repeats[due.purpose].append(Repeat(trial=due.trial, played=due.played, difference=said))
    if repeats:
        history.append([RecheckEntry.model_validate(repeats)])


def preparation(history: History) -> Prepare | None:
    """What the recheck's process can do while the trials run: build their environment, if it is
    one that keeps no state outside its instances, and if no code of the study's needs a process."""
    first, *others = frozen_recipes(history).values()
    setup = first.setup
    declared = None if is_reference(setup.env) else declaration(setup.env)
    is_alone = all(other.isolation == first.isolation for other in others)
    if declared and declared.shares_process and is_alone and not any(map(is_reference, setup.code)):
        return Prepare(methodcaller("env", first))
    return None
