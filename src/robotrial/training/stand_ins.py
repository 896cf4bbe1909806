"""Checkpoints that are never evidence: throw-away ones for a freeze, and those of a pilot."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from robotrial import learn
from robotrial.errors import InputError, listing, require_extra
from robotrial.evidence.access import exclusively, is_frozen
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import path_digest, text_digest
from robotrial.evidence.history import History
from robotrial.evidence.plans import Demonstrations, TrainingPlan
from robotrial.evidence.sources import is_inside
from robotrial.learn.dataset import Dataset, write_manifest
from robotrial.protocol.conditions import Condition
from robotrial.protocol.learning import recordings
from robotrial.protocol.learning_checks import LARGEST_SEED
from robotrial.protocol.schedule import stream_seed
from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.probe import Used
from robotrial.training.datasets import (
    described,
    home_of,
    open_all,
    plans_of,
    repeats,
    settings_in,
    staleness,
)
from robotrial.training.fitting import fit_all
from robotrial.training.jobs import TrainJob

TRYOUT_WINDOWS = 16
TRYOUT_EPISODES = 2


@dataclass(frozen=True)
class Prepared:
    """What a lock needs of a study with demonstrations."""

    demonstrations: dict[str, Demonstrations]
    trainings: dict[str, TrainingPlan]
    stand_ins: dict[str, str]
    """For each planned checkpoint, a throw-away one with which to try its conditions."""
    used: Used
    notes: tuple[str, ...]


def prepare(
    folder: Folder, conditions: Sequence[Condition], scratch: Path, history: History | None
) -> Prepared:
    """Check a study's demonstrations and try each training briefly, before a freeze.

    `history` is that of a study which is being amended.
    """
    wanted, datasets = recordings(conditions), open_all(folder, conditions)
    plans = plans_of(conditions, datasets)
    _require_untrained(folder, plans, history)
    used, notes = _repeated(folder, conditions, datasets, history)
    stand_ins, jobs = _throwaways(plans, datasets, scratch)
    with closing(fit_all(folder, jobs, 1, show_progress=False)) as results:
        for name, result in results:
            if isinstance(result, Fault):
                raise InputError(f"{name}, in a short training: {result.reason}")
            used |= result.used
    recorded = {name: described(wanted[name], dataset) for name, dataset in datasets.items()}
    return Prepared(recorded, plans, stand_ins, used, notes)


def _require_untrained(
    folder: Folder, plans: Mapping[str, TrainingPlan], history: History | None
) -> None:
    """Refuse planned checkpoints outside the study, and any that exist without a ledger entry."""
    if plans:
        require_extra("learn", "Training")
    for name in plans:
        if not is_inside(name):
            raise InputError(
                f'The checkpoint "{name}" is outside the study folder, where the study cannot '
                'train it. Write, say, "checkpoints/{run}.safetensors", or remove `train` to use '
                "one that another study trained."
            )
    ours = history.learning.trained if history else {}
    if early := [name for name in plans if name not in ours and (folder.path / name).exists()]:
        raise InputError(
            f"Checkpoints exist that the study is to train: {listing(early, 4)}. One from before "
            "the freeze could have been picked. Move them away, or remove `train` to freeze them "
            "as they are."
        )


def _repeated(
    folder: Folder,
    conditions: Sequence[Condition],
    datasets: Mapping[str, Dataset],
    history: History | None,
) -> tuple[Used, tuple[str, ...]]:
    """Record a few episodes again. Gives the code that this used, and a note on any that differ.

    A difference is an error until the study has begun. After that its demonstrations stay, even if
    its code is amended.
    """
    fixed = history.current.lock.demonstrations if history and history.has_begun else {}
    jobs = [
        ((name, job), job)
        for name, recording in recordings(conditions).items()
        for job in repeats(recording, datasets[name])
    ]
    used, outdated = Used(), set()
    with one_by_one(run_jobs(jobs, folder.path, workers=1)) as finished:
        for (name, job), result in finished:
            if stale := staleness(folder, name, job, result):
                if name not in fixed:
                    raise InputError(stale)
                outdated.add(name)
            assert not isinstance(result, Fault)  # `staleness` has raised for one.
            used |= result[1]
    if not outdated:
        return used, ()
    note = f"The amended code would not record {listing(sorted(outdated), 4)} as it was recorded."
    return used, (note,)


def _throwaways(
    plans: Mapping[str, TrainingPlan], datasets: Mapping[str, Dataset], scratch: Path
) -> tuple[dict[str, str], dict[str, TrainJob]]:
    """The path of each plan's throw-away checkpoint, and the jobs that train them.

    All the runs of a recipe share one, trained on a few windows of a few episodes.
    """
    excerpts: dict[str, Path] = {}
    paths: dict[str, Path] = {}
    stand_ins, jobs = {}, {}
    for name, plan in plans.items():
        if plan.data not in excerpts:
            excerpts[plan.data] = _excerpt(datasets[plan.demonstrations], scratch / plan.data)
        settings = settings_in(plan).model_copy(update={"seed": 0, "windows": TRYOUT_WINDOWS})
        key = plan.data + settings.digest
        if key not in paths:
            paths[key] = scratch / f"{len(paths)}.safetensors"
            jobs[name] = TrainJob(
                excerpts[plan.data], settings, paths[key], datasets[plan.demonstrations]
            )
        stand_ins[name] = str(paths[key])
    return stand_ins, jobs


def _excerpt(dataset: Dataset, path: Path) -> Path:
    """Copy the shortest few episodes into a new folder of demonstrations at `path`."""
    manifest = dataset.manifest
    episodes = sorted(manifest.episodes, key=lambda episode: episode.steps)[:TRYOUT_EPISODES]
    path.mkdir()
    for episode in episodes:
        shutil.copyfile(dataset.folder / episode.file, path / episode.file)
    write_manifest(
        path,
        episodes,
        validation=min(1, len(dataset.episodes("validation"))),
        tried=[episode.reset for episode in episodes],
        driven_by=manifest.driven_by,
        recording=manifest.recording,
    )
    return path


def pilot_checkpoints(
    folder: Folder, conditions: Sequence[Condition], workers: int | None, show_progress: bool
) -> dict[str, str]:
    """For each planned checkpoint, the one that a pilot uses: the ledger's if there is one, and
    otherwise its own. That has another seed, or a pilot would show which seeds to list."""
    trained = History(folder).learning.trained if is_frozen(folder) else {}
    plans = plans_of(conditions, open_all(folder, conditions))
    require_extra("learn", "Training")
    code = f"{path_digest(Path(learn.__file__).parent)} {metadata.version('torch')}"
    found, jobs = {}, {}
    for name, plan in plans.items():
        entry = trained.get(name)
        same = entry and (entry.data, entry.settings) == (plan.data, plan.settings_digest)
        if entry and same and path_digest(folder.path / name) == entry.sha256:
            found[name] = name
            continue
        settings = settings_in(plan)
        seed = LARGEST_SEED + 1 + stream_seed("pilot", settings.seed)  # No run can have it.
        settings = settings.model_copy(update={"seed": seed})
        key = text_digest(f"{plan.data} {settings.digest} {code}")
        path = folder.scratch.resolve() / "pilot" / f"{key[:32]}.safetensors"
        if not path.exists() and str(path) not in found.values():
            jobs[name] = TrainJob(home_of(folder, plan), settings, path)
        found[name] = str(path)
    if jobs:
        with exclusively(folder), closing(fit_all(folder, jobs, workers, show_progress)) as results:
            (folder.scratch / "pilot").mkdir(exist_ok=True)
            for name, result in results:
                if isinstance(result, Fault):
                    raise InputError(f"{name}, in its pilot training: {result.reason}")
    return found
