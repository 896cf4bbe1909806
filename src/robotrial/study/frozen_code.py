"""Before the study's code runs again: is it still what was frozen?"""

from dataclasses import replace
from pathlib import Path

from robotrial.errors import EvidenceError
from robotrial.evidence.history import History
from robotrial.evidence.sources import locate, mismatches
from robotrial.parts import PARTS
from robotrial.running.recipe import Recipe
from robotrial.running.versions import changed_versions
from robotrial.study.jobs import recipe
from robotrial.study.opening import command


def require_unchanged(history: History, *, checkpoints: bool = True) -> dict[Path, str]:
    """Returns the frozen hashes by path, for workers to check again as they load each file.
    `checkpoints` is false where only recorded actions are to be played."""
    folder, lock = history.folder, history.current.lock
    files = lock.sources | lock.arguments | (lock.checkpoints if checkpoints else {})
    changes = [
        f"{name} {'has changed' if exists else 'is missing'}"
        + (
            f' (if the study writes it, add outputs = ["{name}"])'
            if exists and name in lock.arguments
            else ""
        )
        for name, exists in mismatches(folder.path, files)
        if checkpoints or exists or name in lock.sources
    ]
    versions = {k: v for k, v in lock.versions.items() if checkpoints or k != "robotrial"}
    changes += changed_versions(versions)
    changes += [
        f"this robotrial has no {part}" for part in lock.parts if part not in PARTS.values()
    ]
    if changes:
        lines = "".join(f"\n  {change}" for change in changes)
        raise EvidenceError(
            f"Since the freeze:{lines}\nRestore what was frozen, or record the change with "
            f"`{command('amend', folder)} --reason TEXT`."
        )
    paths = {name: locate(folder.path, name) for name in files}
    return {path.resolve(): files[name] for name, path in paths.items() if path}


def frozen_recipes(history: History) -> dict[tuple[int, str | None], Recipe]:
    """Trials run as the study stands now, and are scored as it stood at the first outcome."""
    current, recipes = history.current, {}
    digests = history.learning.checkpoints(current.lock)
    for position, condition in enumerate(current.conditions):
        basis, scored = history.basis(condition)
        rule = {"success": scored.setup.success, "success_when": scored.setup.success_when}
        for run, path in condition.checkpoints.items():
            plain = recipe(history.folder, current.protocol, condition, run)
            recipes[position, run] = replace(
                plain,
                setup=plain.setup.model_copy(update=rule),
                metrics=basis.protocol.all_metrics,
                checkpoint_digest=digests.get(path or ""),
                server=current.lock.apparatus[position].server,
                model_digest=current.lock.apparatus[position].model,
                rate_hz=current.lock.apparatus[position].rate_hz,
                horizon=current.lock.apparatus[position].horizon,
                bounded=current.lock.format > 1,
            )
    return recipes
