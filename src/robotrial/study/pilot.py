"""`pilot`: the whole study on its pilot resets, outside the ledger."""

import math
from contextlib import closing
from dataclasses import replace

from robotrial.analysis.notes import Caveat, Note, PilotResetsSkipped
from robotrial.analysis.results import Results
from robotrial.analysis.table import TrialStatus
from robotrial.checks import pilot_starts
from robotrial.checks.measurement import Measurement, TrialRow
from robotrial.checks.registry import checked
from robotrial.errors import IncompleteError, InputError
from robotrial.evidence.access import command, draft, is_frozen, require_env
from robotrial.evidence.choices import Checkpoint
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.pilots import (
    metric_keys,
    read_pilots,
    require_apart,
    setup_key,
    write_pilots,
)
from robotrial.evidence.warnings import new_warnings
from robotrial.freezing.borrowed_checkpoints import borrowed
from robotrial.freezing.choosing import with_last_candidates
from robotrial.freezing.pilot_starts import without_test_starts
from robotrial.freezing.tryout import PairedStarts
from robotrial.operator.attendant import Attendant
from robotrial.protocol.candidates import choices
from robotrial.protocol.conditions import Condition, conditions
from robotrial.protocol.learning import trainings
from robotrial.protocol.schedule import Trial, schedule
from robotrial.protocol.schema import Protocol
from robotrial.report.readable import readable
from robotrial.running.messages import Fault
from robotrial.running.playing import ScoredEpisode
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.progress import progress
from robotrial.trials.batches import unpacked
from robotrial.trials.inventory import checkpoint_digests
from robotrial.trials.jobs import Recipes, recipe
from robotrial.trials.order import plays
from robotrial.trials.table import analysed, episode_rows, tabulate

LAST_CANDIDATE = "Where there are candidates, the pilot played the last one. `freeze` chooses."


def pilot(
    folder: Folder, workers: int | None, show_progress: bool, attendant: Attendant | None = None
) -> Results:
    """Run every condition on its pilot resets, and give results that decide nothing."""
    protocol, _ = draft(folder)
    resolved = conditions(protocol)
    require_env(folder, resolved)
    has_candidates = bool(choices(resolved))
    resolved = with_last_candidates(folder, resolved)
    borrowed(folder, resolved)
    checkpoints = checkpoint_digests(folder, resolved)
    for condition in (c for c in resolved if not c.setup.pilot_resets):
        raise InputError(
            f'"{condition.name}" has pilot_resets = [], so every start is a test start, and a '
            f"pilot would show its outcomes. Go on with `{command('freeze', folder)}`."
        )
    planned = {reset for condition in resolved for reset in condition.setup.pilot_resets}
    for stage in History(folder).stages if is_frozen(folder) else ():
        require_apart(stage.conditions, planned, "are frozen")
    if not protocol.operator:
        resolved = without_test_starts(folder, protocol, resolved, workers)
    trials = schedule(resolved, protocol.seed, pilot=True)
    resets = {trial.reset for trial in trials}
    if protocol.operator:  # Before the last pilot's outcomes are dropped.
        from robotrial.operator.station import confirmed

        attendant = confirmed(attendant, protocol.operator)
    stand_ins = {}
    if trainings(resolved):
        from robotrial.training.stand_ins import pilot_checkpoints

        stand_ins = pilot_checkpoints(folder, resolved, workers, show_progress)
    # Written first, since an interrupted pilot has shown its resets too.
    before = read_pilots(folder)
    loaded = (Checkpoint(path=path, sha256=sha256) for path, sha256 in checkpoints.items())
    _save(
        folder,
        resets=tuple(sorted(resets.union(before.resets))),
        checkpoints=tuple(dict.fromkeys((*before.checkpoints, *loaded))),
        outcomes={},
        metrics={},
    )
    recipes = {
        (position, run): recipe(folder, protocol, condition, run, stand_ins)
        for position, condition in enumerate(resolved)
        for run in condition.checkpoints
    }
    warnings: tuple[str, ...] = ()
    if protocol.operator:
        assert attendant is not None
        rows = _attended(folder, resolved, trials, recipes, attendant, protocol)
    else:
        episodes = _simulated(folder, resolved, trials, recipes, workers, show_progress)
        rows = episode_rows(resolved, episodes)
        warnings = new_warnings(folder, (w for e in episodes.values() for w in e.warnings), ())
    _save_outcomes(folder, protocol, resolved, rows)
    table = tabulate(protocol, resolved, rows, checkpoints | stand_ins)
    found = analysed(protocol, table, mode="pilot")
    if not protocol.operator:
        measured = Measurement(
            conditions=resolved, claims=protocol.claims, rows=rows, checkpoints=checkpoints
        )
        found = checked(found, measured)
    own: list[Note] = [LAST_CANDIDATE] if has_candidates else []
    if any(name != path for name, path in stand_ins.items()):
        own.append(Caveat("pilot trained its own checkpoints"))
    if skipped := sorted(planned - resets):
        own.append(PilotResetsSkipped(tuple(skipped)))
    notes = (*own, *found.caveats)
    return readable(
        replace(found, caveats=notes, warnings=warnings, rehearsal=protocol.is_rehearsal)
    )


def _attended(
    folder: Folder,
    resolved: tuple[Condition, ...],
    trials: list[Trial],
    recipes: Recipes,
    attendant: Attendant,
    protocol: Protocol,
) -> list[TrialRow]:
    """Saved block by block, since a robot's trials are too dear to lose to Ctrl-C."""
    from robotrial.operator.robot_pilot import piloted_blocks

    rows: list[TrialRow] = []
    with closing(piloted_blocks(folder, trials, recipes, attendant, protocol)) as blocks:
        for block in blocks:
            rows += block
            _save_outcomes(folder, protocol, resolved, rows)
    if not rows:
        raise IncompleteError("The pilot ended before every condition had a trial.")
    return rows


def _simulated(
    folder: Folder,
    resolved: tuple[Condition, ...],
    trials: list[Trial],
    recipes: Recipes,
    workers: int | None,
    show_progress: bool,
) -> dict[Trial, ScoredEpisode]:
    """Without their traces."""
    episodes, paired = {}, PairedStarts(resolved)
    results = unpacked(run_jobs(plays(trials, recipes), folder.path, workers=workers))
    with (
        one_by_one(results) as finished,
        progress("Pilot trials", len(trials), shown=show_progress) as advance,
    ):
        for trial, episode in finished:
            condition = resolved[trial.condition]
            if isinstance(episode, Fault):
                hint = f"\n{pilot_starts.MEND}" if episode.phase == "resetting" else ""
                raise InputError(f'"{condition.name}", reset {trial.reset}: {episode.reason}{hint}')
            paired.add(trial.condition, trial.reset, episode.start)
            episodes[trial] = replace(episode, trace=b"")
            advance(1, 0)
    return episodes


def _save_outcomes(
    folder: Folder, protocol: Protocol, resolved: tuple[Condition, ...], rows: list[TrialRow]
) -> None:
    """Keep the outcomes and the values of each metric, for `plan`."""
    keys, outcomes, metrics = metric_keys(protocol), {}, {}
    grouped: list[list[TrialRow]] = [[] for _ in resolved]
    for row in sorted(rows, key=lambda row: row.trial.number):
        grouped[row.trial.condition].append(row)
    for setup, own in zip(map(setup_key, resolved), grouped, strict=True):
        outcomes[setup] = tuple(
            (row.trial.run, row.trial.reset, row.status is TrialStatus.SUCCESS) for row in own
        )
        values = {key: [r.metrics.get(name, math.nan) for r in own] for name, key in keys.items()}
        metrics[setup] = {
            key: tuple(x if math.isfinite(x) else None for x in xs) for key, xs in values.items()
        }
    _save(folder, outcomes=outcomes, metrics=metrics)


def _save(folder: Folder, **changes: object) -> None:
    write_pilots(folder, read_pilots(folder).model_copy(update=changes))
