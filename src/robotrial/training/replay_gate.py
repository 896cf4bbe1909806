"""The paired replay gate: recorded commands must succeed, open loop, through every interface."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from robotrial.checks.prerequisites import failure_of
from robotrial.errors import EvidenceError, InputError
from robotrial.evidence.entries import GateEntry
from robotrial.evidence.history import History
from robotrial.learn.dataset import Dataset
from robotrial.protocol.learning import Recording, recordings
from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.training.jobs import ReplayJob, recording_recipe
from robotrial.trials.trained_files import frozen_dataset


def replays(recording: Recording, dataset: Dataset) -> Iterator[ReplayJob]:
    """A job for each of the gate's episodes, through each interface."""
    manifest = dataset.manifest
    for interface in manifest.interfaces:
        recipe = recording_recipe(recording, None if interface == manifest.driven_by else interface)
        for episode in manifest.episodes[: recording.demos.replay_gate]:
            yield ReplayJob(recipe, dataset, episode, interface)


def gate_entry(name: str, results: list[tuple[ReplayJob, bool | Fault]]) -> GateEntry:
    """The ledger's entry for a gate's results. A fault raises, and leaves the gate open."""
    dataset, succeeded = results[0][0].dataset, {}
    for job, result in results:
        if isinstance(result, Fault):
            raise InputError(
                f'{name}, replaying reset {job.episode.reset} through "{job.interface}": '
                + result.reason
            )
        succeeded[job.interface, job.episode.reset] = result
    replayed = {reset for _, reset in succeeded}
    resets = tuple(e.reset for e in dataset.manifest.episodes if e.reset in replayed)
    failed = {
        interface: tuple(reset for reset in resets if not succeeded[interface, reset])
        for interface in dataset.manifest.interfaces
    }
    return GateEntry(demonstrations=name, data=dataset.digest, resets=resets, failed=failed)


def pass_gates(history: History, frozen: Mapping[Path, str], workers: int | None) -> None:
    """Put the result of each open gate into the ledger, and stop unless all have passed."""
    current = history.current
    wanted = recordings(current.conditions)
    waiting = [name for name, entry in history.learning.gates(current.lock).items() if not entry]
    results: dict[str, list[tuple[ReplayJob, bool | Fault]]] = {name: [] for name in waiting}
    jobs = [
        ((name, job), job)
        for name in waiting
        for job in replays(wanted[name], frozen_dataset(history, name))
    ]
    with one_by_one(
        run_jobs(jobs, history.folder.path, workers=workers, frozen=frozen)
    ) as finished:
        for (name, job), result in finished:
            results[name].append((job, result))
    if waiting:
        history.append([gate_entry(name, results[name]) for name in waiting])
    if failure := failure_of(history):
        raise EvidenceError(failure)
