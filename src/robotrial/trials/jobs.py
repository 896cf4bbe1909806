"""The jobs of a study for worker processes, and the check that their code is still as frozen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from robotrial.audit import AuditResult, audit
from robotrial.errors import EvidenceError
from robotrial.evidence.access import command
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.sources import locate, mismatches
from robotrial.parts import part_ids
from robotrial.protocol.conditions import Condition
from robotrial.protocol.schema import Audit, Protocol, Setup
from robotrial.running.bench import Bench
from robotrial.running.recipe import Recipe, trimmed
from robotrial.running.versions import changed_versions

AUDIT_FACTOR = 10  # An audit may take this many times the limit for a step.

Recipes = Mapping[tuple[int, str | None], Recipe]  # by condition and run


def recipe(
    folder: Folder,
    protocol: Protocol,
    condition: Condition,
    run: str | None,
    stand_ins: Mapping[str, str] | None = None,
) -> Recipe:
    """The recipe of a condition's run. `stand_ins` replace checkpoints that are not trained yet."""
    path = condition.checkpoints[run]
    setup, measured = trimmed(condition.setup, (stand_ins or {}).get(path or "", path)), None
    if setup.latency.file is not None:
        from robotrial.importers.latencies import read_latencies

        measured = read_latencies(folder.path / setup.latency.file, setup.latency.column)
    return Recipe(
        setup, protocol.seed, protocol.all_metrics, protocol.diagnostics, measured_ms=measured
    )


@dataclass(frozen=True)
class Inspect:
    """The job of one audit."""

    setup: Setup
    body: str | None

    @classmethod
    def of(cls, planned: Audit, protocol: Protocol) -> "Inspect":
        shared = protocol.setup
        inherited = shared.env_args if planned.env in (None, shared.env) else {}
        setup = Setup(
            env=planned.env or shared.env,
            env_args={**inherited, **planned.env_args},
            timeout_s=shared.timeout_s,
        )
        return cls(setup, planned.object)

    @property
    def isolation(self) -> str:
        return Recipe(self.setup, 0).isolation

    def __call__(self, bench: Bench) -> AuditResult:
        bench.expect_loading(AUDIT_FACTOR * self.setup.timeout_s)
        result = audit(self.setup.env, self.setup.env_args, object=self.body)
        bench.watch.update()
        return result


def require_unchanged(history: History, *, checkpoints: bool = True) -> dict[Path, str]:
    """Raise if a frozen file or version has changed. Gives the hashes by path, for workers to check
    again as they load each file. `checkpoints` is false where only recorded actions are played."""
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
        f"this robotrial has no {part}" for part in lock.parts if part not in part_ids().values()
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
    """Recipes that run as the study stands now, and score as it stood at the first outcome."""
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
                bounded=history.bounds_traces,
            )
    return recipes
