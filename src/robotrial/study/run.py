"""`run`: play every open trial, and put each on disk before counting it as done."""

import math
from collections.abc import Container, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

from robotrial.errors import EvidenceError, IncompleteError, InputError, listing
from robotrial.evidence.access import command, exclusively, open_study, require_env, require_frozen
from robotrial.evidence.checks import check_from
from robotrial.evidence.entries import (
    Entry,
    SittingEntry,
)
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.records import FORMAT
from robotrial.operator.attendant import Attendant
from robotrial.protocol.schedule import Trial
from robotrial.running.gpus import visible_gpus
from robotrial.running.messages import Fault
from robotrial.running.pool import Runner, session
from robotrial.running.progress import progress
from robotrial.running.repeating import Checked
from robotrial.study.status import Status, summarise
from robotrial.trials.batches import as_jobs, frozen_members, unpacked
from robotrial.trials.cluster import for_trials, joined, require_portable
from robotrial.trials.hub import fetch_checkpoints
from robotrial.trials.inventory import machine
from robotrial.trials.jobs import Inspect, Recipes, frozen_recipes, require_unchanged
from robotrial.trials.order import ISOLATIONS_KEPT, in_turns
from robotrial.trials.recheck import (
    can_mend_split,
    precedents,
    preparation,
    recheck,
    repeat_finished,
)
from robotrial.trials.restore import lost, restore
from robotrial.trials.writing import enter, recover

if TYPE_CHECKING:
    from robotrial.running.cluster.link import SchedulerLink

MOST_RELOADS = 6  # of each policy in a study that may stop, if they cannot all stay loaded


def run(
    folder: Folder,
    workers: int | None,
    timeout_s: float | None,
    show_progress: bool,
    attendant: Attendant | None = None,
    cluster: object = None,
    wait_s: float | None = None,
) -> Status:
    """Restore what is lost, play what is open, and record a complete study's results."""
    require_frozen(folder)
    with exclusively(folder), ExitStack() as stack:
        history = open_study(folder)
        require_env(folder, history.current.conditions)
        if cluster is not None:
            require_portable(history)
        link = stack.enter_context(joined(cluster, workers, wait_s))
        unrestored = _restore(history, workers, timeout_s, link)
        _take_looks(history)
        if history.is_complete(history.current) and not can_mend_split(history):
            # Nothing is played, so a published copy needs no checkpoint.
            recover(history)
            _require_restored(unrestored)
            if history.current.lock.format == FORMAT:
                _record_results(history)
            return summarise(history, running=False)
        fetch_checkpoints(folder, history.current.lock.checkpoints)
        frozen = require_unchanged(history)
        if history.current.lock.demonstrations:
            frozen |= _learned(history, frozen, 1 if link else workers)
        try:
            if history.current.protocol.operator:
                _attend(history, frozen, timeout_s, attendant)
            else:
                kept = ISOLATIONS_KEPT if history.current.protocol.stopping else 1
                runner = stack.enter_context(_runner(history, frozen, workers, link, kept))
                _play_all(history, runner, timeout_s, show_progress, link is not None)
                _require_restored(unrestored)  # The other trials did not need them.
                recheck(history, _recipes(history, timeout_s), runner, show_progress)
            _record_results(history)
        except OSError as error:
            raise IncompleteError(
                f"The run stopped: {error}. Every trial in the ledger is safe. Mend the cause, "
                f"and `{command('run', folder)}` will resume."
            ) from None
    return summarise(history, running=False)


def _restore(
    history: History, workers: int | None, timeout_s: float | None, link: "SchedulerLink | None"
) -> list[str]:
    """Restore lost traces and extracts. Gives a sentence for each that could not be restored."""

    def run_jobs(jobs: Iterable[Any]) -> Generator[list[Any], None, None]:
        fetch_checkpoints(history.folder, history.current.lock.checkpoints)
        with _runner(history, require_unchanged(history), workers, link) as runner:
            yield from runner(jobs)

    try:
        return restore(history, _recipes(history, timeout_s), run_jobs) if lost(history) else []
    except OSError as error:
        raise IncompleteError(f"Lost traces could not be restored: {error}.") from None


def _require_restored(faults: list[str]) -> None:
    if faults:
        detail = check_from("traces", faults, "").detail
        raise EvidenceError(f"{detail}\nRestore them from a copy.")


def _take_looks(history: History) -> None:
    if history.completion.due_look(history.primary):
        from robotrial.trials.looks import take_looks  # It loads the analysis.

        take_looks(history)


def _record_results(history: History) -> None:
    is_recorded = {history.primary_stage, len(history.stages) - 1} <= history.results.keys()
    if history.is_complete(history.primary) and not is_recorded:
        from robotrial.trials.results import record_results

        record_results(history)


def _runner(
    history: History,
    frozen: dict[Path, str],
    workers: int | None,
    link: "SchedulerLink | None",
    isolations_kept: int = 1,
) -> AbstractContextManager[Runner]:
    if link is None:
        return session(history.folder.path, workers, frozen, isolations_kept, preparation(history))
    return for_trials(history, link).session()


def _learned(history: History, frozen: dict[Path, str], workers: int | None) -> dict[Path, str]:
    """Check what has to come before the trials. Returns the trained checkpoints' hashes."""
    from robotrial.training.replay_gate import pass_gates
    from robotrial.trials.trained_files import require_intact

    folder, current = history.folder, history.current
    needed = {current.checkpoint(trial) for trial in _ready(history)}
    if lost := [name for name in require_intact(history) if name in needed]:
        raise EvidenceError(
            f"Trained checkpoints are missing: {listing(lost, 4)}. Restore them, or run "
            f"`{command('train', folder)}`, which keeps a new one only if it has the ledger's hash."
        )
    pass_gates(history, frozen, workers)
    trained = history.learning.trained.items()
    return {(folder.path / name).resolve(): entry.sha256 for name, entry in trained}


def _ready(history: History) -> list[Trial]:
    """The open trials, but for those whose checkpoint is still to be trained."""
    current = history.current
    untrained = set(history.learning.untrained(current.lock))
    trials = (current.trials[number] for number in history.completion.open_trials(current))
    return [trial for trial in trials if current.checkpoint(trial) not in untrained]


def _attend(
    history: History, frozen: dict[Path, str], timeout_s: float | None, attendant: Attendant | None
) -> None:
    from robotrial.operator.robot_run import attend

    current = history.current
    robots = {condition.setup.env for condition in current.conditions}
    for audit in current.protocol.audits:
        if Inspect.of(audit, current.protocol).setup.env in robots:
            raise InputError(
                f'The audit "{audit.name}" would move the robot with no operator. Give it the env '
                f"of a simulation, or remove it, and run `{command('amend', history.folder)}`."
            )
    if history.completion.open_audits(current):
        with _runner(history, frozen, 1, None) as runner:
            _play_all(history, runner, timeout_s, show_progress=False)
    if _has_work(history) and history.completion.has_open_trials(current):
        attend(history, _recipes(history, timeout_s), frozen, attendant)


def _has_work(history: History) -> bool:
    """Whether a trial or an audit is open. If so, the folder is made ready for its traces."""
    folder = history.folder
    recover(history)
    if not history.completion.has_open_work(history.current):
        return False
    if history.outcomes and not folder.traces.is_dir():
        raise InputError(f"{folder.traces} is missing. Restore it before running more trials.")
    folder.traces.mkdir(exist_ok=True)
    return True


def _play_all(
    history: History,
    runner: Runner,
    timeout_s: float | None,
    show_progress: bool,
    on_cluster: bool = False,
) -> None:
    if not _has_work(history):
        return
    recipes = _recipes(history, timeout_s)
    repeat_finished(history, recipes, runner)
    context = machine() | ({"workers": "Dask cluster"} if on_cluster else {})
    opening: list[Entry] = [SittingEntry(context=context, unrecorded=len(history.stray_traces()))]
    proven: set[tuple[int, str | None]] = set()
    # For the looks and the results. It loads while this process waits for the workers to start.
    loading = Thread(target=import_module, args=("scipy.special",))
    loading.start()
    with (
        closing(unpacked(runner(_jobs(history, recipes, proven)))) as batches,
        progress("Trials", len(_ready(history)), shown=show_progress) as advance,
    ):
        for batch in batches:
            enter(history, opening, batch)
            opening = []
            loading.join()
            _take_looks(history)
            if trials := [(key, result) for key, result in batch if isinstance(key, Trial)]:
                played = [trial for trial, result in trials if not isinstance(result, Fault)]
                advance(len(trials), len(trials) - len(played))
                if not on_cluster:  # There the next trial may go to another machine.
                    proven.update((trial.condition, trial.run) for trial in played)


def _recipes(history: History, timeout_s: float | None) -> Recipes:
    recipes, patient = frozen_recipes(history), {"timeout_s": timeout_s}
    if timeout_s is None:
        return recipes
    return {k: replace(r, setup=r.setup.model_copy(update=patient)) for k, r in recipes.items()}


def _jobs(
    history: History,
    recipes: Recipes,
    proven: Container[tuple[int, str | None]],
) -> Iterator[tuple[Any, Any]]:
    """The open audits and trials as jobs. `proven` grows while these are drawn: it holds the
    conditions and runs that have repeated their precedents on this machine."""
    current = history.current
    waiting = history.completion.open_audits(current)
    for audit in current.protocol.audits:
        if audit.name in waiting:
            yield audit.name, Inspect.of(audit, current.protocol)
    if current.protocol.operator:  # A robot never moves unattended.
        return
    first = precedents(history, recipes)
    ordered = in_turns(_ready(history), recipes, current.conditions, _turn(current, recipes))
    for key, job in as_jobs(ordered, recipes, frozen_members(history)):
        if key.number not in history.counted.trials:  # A look has ended the study before it.
            continue
        slot = key.condition, key.run
        yield (
            key,
            job if slot in proven or not first[slot] else Checked(job.recipe, job, first[slot]),
        )


def _turn(frozen: Frozen, recipes: Recipes) -> int | None:
    """How many resets each condition gets before the others have theirs. None for all at once."""
    if (stopping := frozen.protocol.stopping) is None:
        return None
    kept = 1 if visible_gpus() else ISOLATIONS_KEPT  # A GPU holds one model at a time.
    if len({recipe.isolation for recipe in recipes.values()}) <= kept:
        return stopping.every
    return stopping.every * math.ceil(len(frozen.by_position) / stopping.every / MOST_RELOADS)
