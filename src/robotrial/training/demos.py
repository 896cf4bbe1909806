"""`demos`: record the demonstrations that a study lacks, check them, and replay the gate."""

import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from robotrial.analysis.results import Prerequisite
from robotrial.checks.prerequisites import prerequisite
from robotrial.errors import EvidenceError, InputError, joined
from robotrial.evidence.access import draft, exclusively, is_absent, is_frozen, protocol_fault
from robotrial.evidence.entries import GateEntry
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.learn.dataset import Dataset
from robotrial.protocol.conditions import conditions
from robotrial.protocol.learning import Recording, recordings, trainings
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.versions import changed_versions
from robotrial.training.datasets import (
    described,
    open_recorded,
    repeats,
    settings_of,
    staleness,
)
from robotrial.training.exporting import Export
from robotrial.training.jobs import RepeatJob
from robotrial.training.recording import record
from robotrial.training.replay_gate import gate_entry, replays
from robotrial.trials.jobs import require_unchanged
from robotrial.trials.trained_files import frozen_dataset


@dataclass(frozen=True, kw_only=True)
class RecordedFolder:
    """The counts of one folder of demonstrations: resets tried, episodes kept, and their steps."""

    folder: str
    reused: bool
    """Whether it was there already."""
    tried: int
    kept: int
    training: int
    validation: int
    steps: int
    interfaces: tuple[str, ...]
    digest: str
    exported: str | None = None
    """The folder into which its training episodes were written in another format."""


@dataclass(frozen=True)
class Recordings:
    """The result of `demos`: each folder, and each replay gate."""

    folders: tuple[RecordedFolder, ...]
    prerequisites: tuple[Prerequisite, ...]
    next_step: str
    """The command that follows: `freeze`, `amend`, `train` or `run`."""

    @property
    def passed(self) -> bool:
        return all(gate.status == "pass" for gate in self.prerequisites)

    def to_json(self) -> dict[str, Any]:
        return {"passed": self.passed, **asdict(self)}


def demos(
    folder: Folder, workers: int | None, show_progress: bool, export: Export | None = None
) -> Recordings:
    """Record the missing folders, check that the others still repeat, and replay the open gates."""
    with exclusively(folder):
        resolved = conditions(draft(folder)[0])
        wanted = recordings(resolved)
        if not wanted:
            raise InputError(
                f"{folder.protocol} asks for no demonstrations. Add, say, demos = {{ folder = "
                '"demos", resets = "40000-40199", episodes = 80 } under [setup].'
            )
        for training in trainings(resolved).values():  # A misspelling should not wait for these.
            settings_of(training, training.interface)
        history = History(folder) if is_frozen(folder) else None
        standing = history if history and _is_as_frozen(history) else None
        digests = _binding_digests(history, standing is not None)
        absent = [name for name in wanted if is_absent(folder.path / name)]
        datasets = {
            name: frozen_dataset(standing, name) if standing else open_recorded(folder, recording)
            for name, recording in wanted.items()
            if name not in absent
        }
        if history and digests.keys() & absent:
            _tell_of_other_versions(history)
        record(folder, [wanted[name] for name in absent], digests, workers, show_progress)
        datasets |= {name: open_recorded(folder, wanted[name]) for name in absent}
        known = standing.learning.gates(standing.current.lock) if standing else {}
        settled = {name: entry for name, entry in known.items() if entry}
        unproven = {name for name, data in datasets.items() if digests.get(name) != data.digest}
        replayed = _repeat_and_replay(folder, wanted, datasets, unproven, set(settled), workers)
        if standing and replayed:
            standing.append(replayed.values())
        rates = {c.setup.demos.folder: c.setup.control_hz for c in resolved if c.setup.demos}
        recorded = {name: (recording, datasets[name]) for name, recording in wanted.items()}
        exported = export.write(folder, recorded, rates) if export else {}
    gates = settled | replayed
    return Recordings(
        folders=tuple(
            _recorded(*recorded[name], name not in absent, exported.get(name)) for name in wanted
        ),
        prerequisites=tuple(prerequisite(gates[name]) for name in wanted if name in gates),
        next_step=_next_step(history, standing is not None),
    )


def _is_as_frozen(history: History) -> bool:
    """Whether the protocol and the code are those of the lock.

    If not, an amendment is being prepared, which may need new demonstrations first.
    """
    try:
        require_unchanged(history, checkpoints=False)
    except EvidenceError:
        return False
    return protocol_fault(history) is None


def _binding_digests(history: History | None, as_frozen: bool) -> dict[str, str]:
    """The digests that folders must have. An amendment may change them until the study begins."""
    if history is None or not (as_frozen or history.has_begun):
        return {}
    return {name: recorded.digest for name, recorded in history.current.lock.demonstrations.items()}


def _tell_of_other_versions(history: History) -> None:
    """Say it before a long recording. It is no refusal, as most upgrades change no episode."""
    if changes := list(changed_versions(history.current.lock.versions)):
        print(
            f"Since the freeze, {joined(changes)}. A recording that then comes out otherwise is "
            "discarded. To avoid that, stop and install the frozen versions.",
            file=sys.stderr,
        )


def _repeat_and_replay(
    folder: Folder,
    wanted: Mapping[str, Recording],
    datasets: Mapping[str, Dataset],
    unproven: set[str],
    settled: set[str],
    workers: int | None,
) -> dict[str, GateEntry]:
    """Repeat episodes of the unproven folders, and replay each gate that is not settled."""
    jobs: list[tuple[tuple[str, Any], Any]] = []
    for name, recording in wanted.items():
        if name in unproven:
            jobs += [((name, job), job) for job in repeats(recording, datasets[name])]
        if name not in settled:
            jobs += [((name, job), job) for job in replays(recording, datasets[name])]
    results: dict[str, list[Any]] = {}
    with one_by_one(run_jobs(jobs, folder.path, workers=workers)) as finished:
        for (name, job), result in finished:
            if not isinstance(job, RepeatJob):
                results.setdefault(name, []).append((job, result))
            elif stale := staleness(folder, name, job, result):
                raise InputError(stale)
    return {name: gate_entry(name, results[name]) for name in wanted if name in results}


def _recorded(
    recording: Recording, dataset: Dataset, reused: bool, exported: str | None
) -> RecordedFolder:
    counts = described(recording, dataset)
    return RecordedFolder(
        folder=recording.folder,
        reused=reused,
        tried=counts.tried,
        kept=counts.episodes,
        training=counts.episodes - counts.validation,
        validation=counts.validation,
        steps=counts.steps,
        interfaces=counts.interfaces,
        digest=counts.digest,
        exported=exported,
    )


def _next_step(history: History | None, as_frozen: bool) -> str:
    if history is None:
        return "freeze"
    if not as_frozen:
        return "amend"
    return "train" if history.current.lock.trainings else "run"
