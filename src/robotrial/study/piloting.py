"""`pilot`: the whole study on its pilot resets, outside the ledger."""

from contextlib import closing

from robotrial.analysis.results import Results
from robotrial.analysis.table import Status
from robotrial.errors import InputError
from robotrial.evidence import starts
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.history import History
from robotrial.protocol.conditions import Condition, conditions
from robotrial.protocol.schedule import schedule
from robotrial.running.messages import Fault
from robotrial.running.pool import run_jobs
from robotrial.study.display import readable
from robotrial.study.inventory import checkpoint_digests
from robotrial.study.jobs import plays, recipe
from robotrial.study.opening import draft, is_frozen
from robotrial.study.pilots import Pilots, read_pilots, require_apart, setup_key
from robotrial.study.progress import progress
from robotrial.study.tabulating import Row, analysed, outcome_row, tabulate
from robotrial.study.tryout import PairedStarts


def pilot(folder: Folder, workers: int | None, show_progress: bool) -> Results:
    protocol, _ = draft(folder)
    resolved = conditions(protocol)
    checkpoints = checkpoint_digests(folder, resolved)
    trials = schedule(resolved, protocol.seed, pilot=True)
    resets = {trial.reset for trial in trials}
    for stage in History(folder).stages if is_frozen(folder) else ():
        require_apart(stage.conditions, resets, "are frozen")
    # Written first, since an interrupted pilot has shown its resets too.
    used = tuple(sorted(resets.union(read_pilots(folder).resets)))
    _save(folder, Pilots(resets=used))
    recipes = {
        (position, run): recipe(folder, protocol, condition, run)
        for position, condition in enumerate(resolved)
        for run in condition.checkpoints
    }
    rows, paired = [], PairedStarts(resolved)
    with (
        closing(run_jobs(plays(trials, recipes), folder.path, workers=workers)) as batches,
        progress("Pilot trials", len(trials), shown=show_progress) as advance,
    ):
        for batch in batches:
            for trial, episode in batch:
                condition = resolved[trial.condition]
                if isinstance(episode, Fault):
                    raise InputError(f'"{condition.name}", reset {trial.reset}: {episode.reason}')
                paired.add(trial.condition, trial.reset, episode.start)
                start = starts.fingerprint(episode.start, condition.setup.start_ignores)
                rows.append(
                    outcome_row(trial, episode.success, episode.steps, episode.metrics, start)
                )
            advance(len(batch), 0)
    _save(folder, Pilots(resets=used, outcomes=_outcomes(resolved, rows)))
    table = tabulate(protocol, resolved, rows, checkpoints)
    return readable(analysed(protocol, table, mode="pilot"))


def _outcomes(
    resolved: tuple[Condition, ...], rows: list[Row]
) -> dict[str, tuple[tuple[str | None, int, bool], ...]]:
    grouped: list[list[tuple[str | None, int, bool]]] = [[] for _ in resolved]
    for trial, status, *_ in sorted(rows, key=lambda row: row.trial.number):
        grouped[trial.condition].append((trial.run, trial.reset, status is Status.SUCCESS))
    return {setup_key(c): tuple(group) for c, group in zip(resolved, grouped, strict=True)}


def _save(folder: Folder, pilots: Pilots) -> None:
    write_whole(folder.pilot, pilots.model_dump_json().encode() + b"\n")
