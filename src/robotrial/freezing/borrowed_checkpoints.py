"""Checkpoints that another study trains, which are used only as its ledger has them."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from robotrial.errors import EvidenceError, InputError, listing
from robotrial.evidence.access import command, draft, is_frozen
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import path_digest
from robotrial.evidence.history import History
from robotrial.evidence.lock import Lock
from robotrial.evidence.sources import name_from
from robotrial.parts import part_id
from robotrial.protocol.conditions import Condition, conditions
from robotrial.protocol.learning import trainings


@dataclass(frozen=True)
class _Lender:
    """Another study, with the checkpoints that it is to train, by its own names for them."""

    folder: Folder
    history: History | None
    planned: Mapping[str, Path]


def borrowed(
    folder: Folder, resolved: Sequence[Condition], settled: Collection[str] = ()
) -> dict[str, Lock]:
    """For each checkpoint that another study trained, the lock under which it did.

    Args:
        settled: Checkpoints that are frozen already, and no longer need the other study.
    """
    found, lender_at = {}, cache(_lender)
    paths = {path for condition in resolved for path in condition.checkpoints.values() if path}
    for name in sorted(paths - trainings(resolved).keys()):
        try:
            for lender in filter(None, map(lender_at, _homes(folder, name))):
                for theirs, path in lender.planned.items():
                    if path.is_relative_to((folder.path / name).resolve()):
                        found[name] = _trained_under(folder, lender, theirs)
        except (InputError, EvidenceError):
            if name not in settled:
                raise
    return found


def code_notes(locks: Mapping[str, Lock], settled: Collection[str]) -> tuple[str, ...]:
    """Refuse a checkpoint that another version of the baselines trained, as the same weights may
    act otherwise under this one. One that is frozen already cannot be swapped, and gets a note."""
    baselines = part_id("baselines")
    outdated = [name for name, lock in locks.items() if baselines not in lock.parts]
    for name in outdated:
        if name not in settled:
            lock = locks[name]
            raise InputError(
                f'The checkpoint "{name}" was trained with another version of the baselines than '
                f"{baselines}, and may act otherwise under this one. Install the "
                f"robotrial that trained it ({lock.context.get('robotrial')}, frozen "
                f"{lock.frozen_at:.10}) or, to use it all the same, copy it into this study."
            )
    note = f"Checkpoints run under other code than trained them: {listing(outdated, 4)}."
    return (note,) if outdated else ()


def _homes(folder: Folder, name: str) -> Iterator[Path]:
    """The folders above a checkpoint, other than this study's, on either side of a link."""
    written, own = folder.path.resolve() / name, folder.path.resolve()
    parents = (*Path(os.path.normpath(written)).parents, *written.resolve().parents)
    return (home for home in dict.fromkeys(p.resolve() for p in parents) if home != own)


def _lender(home: Path) -> _Lender | None:
    folder = Folder(home)
    if not os.path.isfile(folder.protocol):  # noqa: PTH113 (never raises)
        return None
    try:
        history = History(folder) if is_frozen(folder) else None
        resolved = history.current.conditions if history else conditions(draft(folder)[0])
    except InputError:
        return None  # A draft that does not parse plans nothing.
    except EvidenceError as error:
        raise EvidenceError(f"A checkpoint lies in the study {home}. There, {error}") from None
    return _Lender(folder, history, {name: (home / name).resolve() for name in trainings(resolved)})


def _trained_under(folder: Folder, lender: _Lender, theirs: str) -> Lock:
    history, path = lender.history, lender.folder.path / theirs
    name, train = name_from(folder.path.resolve(), path), command("train", lender.folder)
    if history is None or theirs not in history.learning.trained:
        raise InputError(
            f'The checkpoint "{name}" is one that another study is to train, and no ledger has it '
            f"yet. Train that study first, with `{train}`."
        )
    if (found := path_digest(path)) != history.learning.trained[theirs].sha256:
        fault, mend = (
            ("is not the one", "delete it and run") if found else ("is missing, but", "run")
        )
        raise InputError(
            f'The checkpoint "{name}" {fault} in the ledger of the study that trained it. Restore '
            f"it, or {mend} `{train}`."
        )
    return history.stages[history.learning.stages[theirs]].lock
