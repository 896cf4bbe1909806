"""Simulate recorded trials again: to check the traces and the policies, or to watch one."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from random import SystemRandom

from robotrial.arguments import require_output
from robotrial.errors import EvidenceError, InputError, counted, listing, require_extra
from robotrial.evidence import scoring
from robotrial.evidence.access import open_study, record_look, require_unfrozen
from robotrial.evidence.amendments import code_of
from robotrial.evidence.checks import EvidenceCheck, check_from
from robotrial.evidence.extracts import has_traces
from robotrial.evidence.folder import Folder, unfinished
from robotrial.evidence.history import History
from robotrial.evidence.sources import locate, mismatches
from robotrial.evidence.traces import read_trace_bytes
from robotrial.running.filming import Film, Shot
from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.progress import progress
from robotrial.running.replay import Replay
from robotrial.trials.batches import frozen_members, unpacked
from robotrial.trials.inventory import machine
from robotrial.trials.jobs import Recipes, frozen_recipes, require_unchanged
from robotrial.trials.order import grouped, plays
from robotrial.trials.recheck import play_again
from robotrial.trials.rows import python_values

SHARE = 0.02  # of the trials of each condition and run are played again with their policy,
FEWEST = 3  # and at least this many.


def replay_checks(history: History, workers: int | None) -> Iterator[EvidenceCheck]:
    """The checks of `verify --replay`. They were asked for, so one that cannot run fails."""
    if history.current.protocol.operator:
        yield EvidenceCheck("replay", "fail", "A real robot's trials cannot be replayed.")
    elif not history.outcomes:
        yield EvidenceCheck("replay", "fail", "No trial has an outcome to replay.")
    elif not has_traces(history):
        yield EvidenceCheck("replay", "fail", "Nothing can be replayed without the folder traces/.")
    else:
        try:
            frozen, total = require_unchanged(history, checkpoints=False), len(history.outcomes)
            found = run_jobs(_replays(history), history.folder.path, workers=workers, frozen=frozen)
            faults = _faults(history, "Replays", found, total)
        except EvidenceError as error:
            yield EvidenceCheck("replay", "fail", f"The traces cannot be replayed here. {error}")
            return
        passed = f"The recorded actions of {total:,} trials give their states and outcomes."
        yield check_from("replay", faults, passed)
        yield from _policy_checks(history, workers, frozen)


def _policy_checks(
    history: History, workers: int | None, frozen: dict[Path, str]
) -> Iterator[EvidenceCheck]:
    """Whether the frozen policies give the recorded actions."""
    current, name = history.current, "policies"
    groups: defaultdict[object, list[int]] = defaultdict(list)
    left_out: set[int] = set()
    codes = list(map(code_of, history.stages))
    for number, outcome in history.outcomes.items():
        trial, then = current.trials[number], history.stages[outcome.stage]
        # As the study stood when it ran, so that no later amendment can excuse a trial.
        if then.conditions[then.trials[number].condition].setup.can_repeat:
            groups[trial.condition, trial.run, codes[outcome.stage]].append(number)
        else:
            left_out.add(trial.condition)
    if sample := [number for numbers in groups.values() for number in _drawn(numbers)]:
        try:
            frozen = frozen | _checkpoints(history, sample)
            found = _played_again(history, sample, workers, frozen)
            faults = _faults(history, "Policies", found, len(sample))
        except EvidenceError as error:
            faults = [f"The policies cannot be run here. {error}"]
        passed = (
            f"The frozen policies give the recorded actions in {len(sample):,} of "
            f"{counted(len(history.outcomes), 'trial')}, drawn at random from each "
            "condition and run."
        )
        yield check_from(name, faults, passed)
    if left_out:
        names = listing((f'"{current.conditions[p].name}"' for p in sorted(left_out)), 4)
        detail = (
            f"By the protocol, the episodes of {names} cannot repeat: they have a policy server, "
            "the wall clock or deterministic = false."
        )
        yield EvidenceCheck(name, "not checked", detail)


def _drawn(numbers: list[int]) -> list[int]:
    """By the system's randomness: a forger who knew the sample would spare it."""
    size = min(len(numbers), max(FEWEST, math.ceil(SHARE * len(numbers))))
    return SystemRandom().sample(numbers, size)


def _checkpoints(history: History, numbers: Iterable[int]) -> dict[Path, str]:
    """The hashes of those that these trials need, by path."""
    current, root = history.current, history.folder.path
    needed = {current.checkpoint(current.trials[number]) for number in numbers}
    digests = {n: d for n, d in history.learning.checkpoints(current.lock).items() if n in needed}
    if lacking := [name for name, _ in mismatches(root, digests)]:
        raise EvidenceError(f"Checkpoints are missing or changed: {listing(lacking, 4)}.")
    return {path.resolve(): digests[name] for name in digests if (path := locate(root, name))}


def _played_again(
    history: History, numbers: Iterable[int], workers: int | None, frozen: dict[Path, str]
) -> Generator[list[tuple[int, str | Fault | None]], None, None]:
    """What differs in each of these trials. Those of one batch share one playing of it."""
    recipes, trials = _recipes(history), (history.current.trials[number] for number in numbers)
    jobs = plays(trials, recipes, frozen_members(history))
    results = unpacked(run_jobs(jobs, history.folder.path, workers=workers, frozen=frozen))
    with one_by_one(results) as finished:
        for trial, again in finished:
            recorded = play_again(history, recipes, trial.number)
            yield [
                (trial.number, again if isinstance(again, Fault) else recorded.difference(again))
            ]


def _faults(
    history: History,
    label: str,
    batches: Generator[list[tuple[int, str | Fault | None]], None, None],
    total: int,
) -> list[str]:
    faults: dict[int, str] = {}
    with one_by_one(batches) as finished, progress(label, total, shown=True) as advance:
        for number, found in finished:
            if found is not None:
                faults[number] = _fault(history, number, found)
            advance(1, 0)
    return [faults[number] for number in sorted(faults)]


def _fault(history: History, number: int, found: str | Fault) -> str:
    what = f"cannot be replayed: {found.reason}" if isinstance(found, Fault) else found
    outcome = history.outcomes[number]
    if code_of(history.stages[outcome.stage]) != code_of(history.current):
        return f"Trial {number} {what} (it ran before an amendment changed the code)"
    if outcome.observed is None and " action " in what:
        what += " (it ran under robotrial 0.1.0, which built a class without `reset` under seed 0)"
    return f"Trial {number} {what}"


def _recipes(history: History) -> Recipes:
    recipes = frozen_recipes(history)
    if history.current.lock.context.get("platform") == machine()["platform"]:
        return recipes
    # The compiled model differs in its last bits here. The states still have to repeat.
    return {slot: replace(recipe, model_digest=None) for slot, recipe in recipes.items()}


def _replays(history: History) -> Iterator[tuple[int, Replay]]:
    current, recipes = history.current, _recipes(history)
    rescored = history.amendments[-1].rescored if history.amendments else {}
    measured = (*current.protocol.all_metrics.values(), *current.protocol.diagnostics.values())
    rules = (rule for m in measured for rule in m.rules)
    columns = tuple(name.key for rule in rules for name in rule.names)
    for trial in grouped((current.trials[number] for number in history.outcomes), recipes):
        number, outcome = trial.number, history.outcomes[trial.number]
        recipe = recipes[trial.condition, trial.run]
        rule = recipe.setup.success
        # Where the contract's own code was amended, the amendment lists what it gives now.
        edited = isinstance(rule, str) and rule == current.conditions[trial.condition].setup.success
        success = rescored.get(number, outcome.success) if edited else outcome.success
        yield (
            number,
            Replay(
                recipe=recipe,
                reset=trial.reset,
                trace=read_trace_bytes(history.folder, number, outcome.trace),
                start=history.outcome_entry(outcome.offset).start_state,
                success=None if outcome.reason == scoring.NON_FINITE_ACTION else success,
                info_columns=columns,
                python_values=python_values(history, trial),
            ),
        )


def film(folder: Folder, numbers: tuple[int, ...], output: Path | None) -> Path:
    """Write a video of these trials, side by side, from their recorded actions. Gives its path."""
    target = output or Path(f"trial-{'-'.join(map(str, numbers))}.gif")
    kind = require_output(target, (".gif", ".mp4"))
    if kind == ".mp4":
        require_extra("video", "MP4, unlike GIF,")
    history = _filmable(folder)
    require_unfrozen(history, [target])
    _write_videos(history, {target: numbers}, kind, workers=1)
    return target


def film_failures(folder: Folder, output: Path | None, workers: int | None) -> tuple[Path, ...]:
    """Write a GIF of each failed trial into the folder `output`. Gives their paths."""
    history, target = _filmable(folder), output or Path("failures")
    if target.is_file() or target.suffix.lower() in (".gif", ".mp4"):
        raise InputError(f"{target} names a file. Name a folder for the videos of the failures.")
    outcomes = {n: history.outcomes.get(n) for n in sorted(history.counted.trials)}
    videos = {target / f"trial-{n}.gif": (n,) for n, o in outcomes.items() if o and not o.success}
    require_unfrozen(history, [target, *videos])
    _write_videos(history, videos, ".gif", workers)
    return tuple(videos)


def _filmable(folder: Folder) -> History:
    history = open_study(folder)
    if history.current.protocol.operator:
        raise InputError("A real robot's trials cannot be replayed: that would move the robot.")
    if history.outcomes and not has_traces(history):
        raise InputError(
            "Nothing can be replayed without the folder traces/, which this copy lacks."
        )
    return history


def _write_videos(
    history: History, videos: Mapping[Path, tuple[int, ...]], kind: str, workers: int | None
) -> None:
    """Each video is whole or absent. The first that cannot be made stops the rest."""
    for numbers in videos.values():
        for number in numbers:
            _require_outcome(history, number)
    frozen, recipes = require_unchanged(history, checkpoints=False), frozen_recipes(history)
    record_look(history, "replay")
    drafts = {target: unfinished(target.resolve()) for target in videos}
    for parent in {draft.parent for draft in drafts.values()}:
        parent.mkdir(parents=True, exist_ok=True)
    jobs = (
        (target, Film(tuple(shot(history, recipes, n) for n in numbers), drafts[target], kind))
        for target, numbers in videos.items()
    )
    try:
        with (
            one_by_one(run_jobs(jobs, history.folder.path, workers=workers, frozen=frozen)) as made,
            progress("Videos", len(videos), shown=len(videos) > 1) as advance,
        ):
            for target, result in made:
                if isinstance(result, Fault):
                    raise InputError(
                        f"No video was made of trial {videos[target][0]}: {result.reason}"
                    )
                drafts[target].replace(target)
                advance(1, 0)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _require_outcome(history: History, number: int) -> None:
    if number not in history.outcomes:
        if number in history.counted.trials:
            why = "has no outcome yet"
        elif number in history.current.trials:
            why = "was not run, as the study stopped early"
        else:
            why = "is not in the study"
        raise InputError(f"Trial {number} {why}. The first column of `export` has the numbers.")


def shot(history: History, recipes: Recipes, number: int) -> Shot:
    """What a worker needs to film a trial that has an outcome."""
    trial, outcome = history.current.trials[number], history.outcomes[number]
    name = history.current.conditions[trial.condition].name + (
        f", run {trial.run}" if trial.run else ""
    )
    return Shot(
        recipe=recipes[trial.condition, trial.run],
        reset=trial.reset,
        trace=read_trace_bytes(history.folder, number, outcome.trace),
        caption=f"{name}, reset {trial.reset}: {'success' if outcome.success else 'failure'}",
    )
