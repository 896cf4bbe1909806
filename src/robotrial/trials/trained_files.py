"""Are the demonstrations and trained checkpoints on disk those of the lock and the ledger?"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from robotrial.errors import EvidenceError, InputError, listing
from robotrial.evidence.access import command, is_absent
from robotrial.evidence.checks import EvidenceCheck, check_from
from robotrial.evidence.entries import TrainingEntry
from robotrial.evidence.hashing import path_digest
from robotrial.evidence.history import History
from robotrial.evidence.sources import is_inside
from robotrial.learn.checkpoint import Metadata, read_metadata
from robotrial.learn.dataset import Dataset, open_dataset

_STATED = ("data", "settings", "parameters", "training_loss", "validation_loss")


@dataclass
class _Found:
    sound: int = 0
    absent: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)


def frozen_dataset(history: History, name: str) -> Dataset:
    """Open a folder of demonstrations. Raises unless it is as it was frozen."""
    path = history.folder.path / name
    if is_absent(path):
        raise EvidenceError(
            f"{name} is missing. Restore it, or run `{command('demos', history.folder)}`, which "
            "records it again and keeps it if it has the frozen digest."
        )
    try:
        dataset = open_dataset(path.resolve())
    except InputError as error:
        raise EvidenceError(str(error)) from None
    if dataset.digest != history.current.lock.demonstrations[name].digest:
        raise EvidenceError(
            f"{name} holds other demonstrations than were frozen. Restore it, or delete it and "
            f"run `{command('demos', history.folder)}`."
        )
    return dataset


def stated(metadata: Metadata) -> dict[str, object]:
    """What a checkpoint says of itself, by the names of its ledger entry."""
    digests = {"data": metadata.data_digest, "settings": metadata.settings_digest}
    return digests | metadata.model_dump(include=set(_STATED[2:]))


def require_intact(history: History) -> list[str]:
    """Returns the trained checkpoints that are not there."""
    checkpoints = _checkpoints(history)
    if faults := [*_demonstrations(history).faults.values(), *checkpoints.faults.values()]:
        raise EvidenceError(check_from("", faults, "").detail)
    return checkpoints.absent


def learning_checks(history: History, *, outside: bool) -> Iterator[EvidenceCheck]:
    """What `verify` finds of the demonstrations and the trained checkpoints."""
    lock, found = history.current.lock, _demonstrations(history)
    if moved_on := [name for name in found.faults if not (outside or is_inside(name))]:
        detail = f"Outside the study folder, {listing(moved_on, 4)} is no longer as it was frozen."
        yield EvidenceCheck("outside", "not checked", detail)
    faults = [fault for name, fault in found.faults.items() if name not in moved_on]
    passed = f"Digests match the lock: {found.sound:,} of {len(lock.demonstrations):,}."
    yield from _checks("demonstrations", found, faults, passed)
    if lock.trainings:
        done = len(lock.trainings) - len(history.learning.untrained(lock))
        detail = f"{done:,} of {len(lock.trainings):,} are in the ledger, each before its trials."
        yield EvidenceCheck(
            "trainings", "pass" if done == len(lock.trainings) else "not checked", detail
        )
        found = _checkpoints(history)
        passed = f"Hashes match the ledger: {found.sound:,} of {done:,}."
        yield from _checks("checkpoints", found, list(found.faults.values()), passed)


def _checks(name: str, found: _Found, faults: list[str], passed: str) -> Iterator[EvidenceCheck]:
    if faults or found.sound:
        yield check_from(name, faults, passed)
    if found.absent:
        yield EvidenceCheck(
            name, "not checked", f"Not shipped with the folder: {listing(found.absent, 6)}."
        )


def _demonstrations(history: History) -> _Found:
    found = _Found()
    for name in history.current.lock.demonstrations:
        if is_absent(history.folder.path / name):
            found.absent.append(name)
            continue
        try:
            frozen_dataset(history, name)
            found.sound += 1
        except EvidenceError as error:
            found.faults[name] = str(error)
    return found


def _checkpoints(history: History) -> _Found:
    found = _Found()
    for name in history.current.lock.trainings:
        entry = history.learning.trained.get(name)
        if not (history.folder.path / name).exists():
            if entry is not None:
                found.absent.append(name)
        elif fault := _checkpoint_fault(history, name, entry):
            found.faults[name] = f"{name} {fault}"
        else:
            found.sound += 1
    return found


def _checkpoint_fault(history: History, name: str, entry: TrainingEntry | None) -> str | None:
    path, train = history.folder.path / name, command("train", history.folder)
    if entry is None:
        return (
            "has no training in the ledger: the file was put there, or the entry removed. Only a "
            f"checkpoint that `{train}` makes can be evaluated, so move it away."
        )
    if path_digest(path) != entry.sha256:
        return (
            "is not the checkpoint in the ledger, and no amendment can swap it. Restore it, or "
            f"delete it and run `{train}`."
        )
    try:
        said = stated(read_metadata(path))
    except InputError:
        return "is not a checkpoint that a training wrote."
    wrong = [
        key for key, value in entry.model_dump(include=set(_STATED)).items() if said[key] != value
    ]
    return f"states other {listing(wrong)} than its entry in the ledger." if wrong else None
