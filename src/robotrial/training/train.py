"""`train`: make a frozen study's checkpoints, and put each one's hash into the ledger."""

import shutil
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial.errors import EvidenceError, IncompleteError, InputError, require_extra
from robotrial.evidence.access import command, exclusively, is_frozen, open_study
from robotrial.evidence.entries import TrainingEntry
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.hashing import path_digest, text_digest
from robotrial.evidence.history import History
from robotrial.learn import read_metadata
from robotrial.report.dossier import TrainingRecord
from robotrial.report.ledger_details import training_records
from robotrial.running.messages import Fault
from robotrial.training.datasets import settings_in
from robotrial.training.fitting import fit_all, for_trainings
from robotrial.training.jobs import Fitted, TrainJob
from robotrial.training.replay_gate import pass_gates
from robotrial.trials.cluster import joined
from robotrial.trials.jobs import require_unchanged
from robotrial.trials.trained_files import frozen_dataset, require_intact, stated

if TYPE_CHECKING:
    from robotrial.running.cluster.link import SchedulerLink


@dataclass(frozen=True)
class Trainings:
    """The result of `train`."""

    trainings: tuple[TrainingRecord, ...]
    """Every planned one. Those that are not in the ledger have no hash."""
    made: int
    """By this call, for the first time."""
    restored: int
    """Missing checkpoints that were trained again, to the hash in the ledger."""
    errors: Mapping[str, str]
    """By checkpoint. The next `train` goes on with these."""
    ledger_digest: str

    @property
    def complete(self) -> bool:
        return not self.errors

    def to_json(self) -> dict[str, Any]:
        return {"complete": self.complete, **asdict(self)}


def train(
    folder: Folder,
    workers: int | None,
    show_progress: bool,
    cluster: object = None,
    wait_s: float | None = None,
) -> Trainings:
    """Pass the replay gates, then train each planned checkpoint that is new or has gone missing."""
    if not is_frozen(folder):
        raise InputError(
            "The study is not frozen, and a checkpoint from before the freeze could have been "
            f"picked. Run `{command('freeze', folder)}` first, or tune with "
            f"`{command('pilot', folder)}`."
        )
    with exclusively(folder), joined(cluster, workers, wait_s) as link:
        history = open_study(folder)
        lock = history.current.lock
        if not lock.trainings:
            raise InputError(
                f"{folder.protocol} has no `train`, so there is nothing to train. Run "
                f"`{command('run', folder)}`."
            )
        require_extra("learn", "Training")
        frozen = require_unchanged(history, checkpoints=False)
        absent = require_intact(history)
        pass_gates(history, frozen, 1 if link else workers)
        new = history.learning.untrained(lock)
        try:
            lost = [name for name in absent if not _place(history, name)]
            errors = _train_all(history, [*new, *lost], frozen, workers, show_progress, link)
        except OSError as error:
            raise IncompleteError(
                f"The training stopped: {error}. Every checkpoint in the ledger is safe. Mend the "
                f"cause, and `{command('train', folder)}` will resume."
            ) from None
    return Trainings(
        trainings=training_records(history, history.current),
        made=len(set(new) - errors.keys()),
        restored=len(set(lost) - errors.keys()),
        errors=errors,
        ledger_digest=history.ledger.end.head,
    )


def _train_all(
    history: History,
    names: list[str],
    frozen: Mapping[Path, str],
    workers: int | None,
    show_progress: bool,
    link: "SchedulerLink | None",
) -> dict[str, str]:
    """Train the named checkpoints and keep each as it finishes. Gives the errors, by checkpoint."""
    folder, plans, jobs = history.folder, history.current.lock.trainings, {}
    needed = {plans[name].demonstrations for name in names}
    for demonstrations in needed:
        frozen_dataset(history, demonstrations)
    for name in names:
        staged = _staged(history, name)
        staged.parent.mkdir(exist_ok=True)
        staged.unlink(missing_ok=True)  # Only what a worker hands over is taken as trained.
        target = Path(folder.scratch.name, staged.parent.name, staged.name)
        jobs[name] = TrainJob(Path(plans[name].demonstrations), settings_in(plans[name]), target)
    errors, cluster = {}, for_trainings(history, link, needed) if link else None
    with closing(fit_all(folder, jobs, workers, show_progress, frozen, cluster)) as results:
        for name, result in results:
            if isinstance(result, Fault):
                errors[name] = result.reason
            else:
                _keep(history, name, result)
    if not errors:
        shutil.rmtree(_staging_folder(folder), ignore_errors=True)
    return errors


def _keep(history: History, name: str, fitted: Fitted) -> None:
    """Put a finished checkpoint into the ledger, then move it to its path.

    The entry comes first, so that a checkpoint in its place with no entry is never the study's own.
    """
    staged = _staged(history, name)
    if name not in history.learning.trained:
        entry = TrainingEntry.model_validate(
            {"checkpoint": name, "sha256": path_digest(staged), **stated(read_metadata(staged))}
            | {"cpu_seconds": round(fitted.cpu_seconds, 2), "device": fitted.device}
        )
        if why := history.learning.objection(entry, history.current.lock):
            raise EvidenceError(f"Nothing was recorded for a worker that {why}.")
        history.append([entry])
    if not _place(history, name):
        staged.unlink()
        raise EvidenceError(
            f"Trained again, {name} does not have the hash in the ledger, so it was discarded. "
            "Only the same code on the same kind of processor gives the same bytes. Restore the "
            "file from a copy, or copy the protocol into a new study."
        )


def _place(history: History, name: str) -> bool:
    """Move a finished checkpoint to its path if it has the ledger's hash. Says whether it did."""
    staged, path = _staged(history, name), history.folder.path / name
    if path_digest(staged) != history.learning.trained[name].sha256:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, staged.read_bytes())
    staged.unlink()
    return True


def _staging_folder(folder: Folder) -> Path:
    return folder.scratch.resolve() / "training"


def _staged(history: History, name: str) -> Path:
    """The scratch path at which a checkpoint is trained.

    It is named by all that makes the training, so that amended code never resumes an old one.
    """
    lock = history.current.lock
    key = text_digest(repr((name, lock.trainings[name].identity, lock.sources, lock.versions)))
    return _staging_folder(history.folder) / f"{key[:32]}.safetensors"
