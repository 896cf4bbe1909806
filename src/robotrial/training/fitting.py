"""Run trainings in parallel, with one progress bar for all."""

from collections.abc import Generator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from robotrial.errors import counted
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import path_digest
from robotrial.evidence.history import History
from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.progress import progress
from robotrial.training.jobs import Fitted, TrainJob
from robotrial.trials.cluster import cluster_of

if TYPE_CHECKING:
    from robotrial.running.cluster.dispatching import Cluster
    from robotrial.running.cluster.link import SchedulerLink

# Roughly what a window costs. It decides only the order, so that the last training is a short one.
_COSTS = {"act": 3, "diffusion": 2, "bc": 1}


def fit_all(
    folder: Folder,
    jobs: Mapping[str, TrainJob],
    workers: int | None,
    show_progress: bool,
    frozen: Mapping[Path, str] | None = None,
    cluster: "Cluster | None" = None,
) -> Generator[tuple[str, Fitted | Fault], None, None]:
    """Run the trainings, longest first, and give each job's key and result as it finishes."""
    windows = {key: job.settings.windows for key, job in jobs.items()}
    costs = {key: windows[key] * _COSTS[job.settings.family] for key, job in jobs.items()}
    ordered = sorted(jobs.items(), key=lambda item: -costs[item[0]])
    done = dict.fromkeys(jobs, 0)
    what = f"Windows of {counted(len(jobs), 'training')}"
    with progress(what, sum(windows.values()), shown=show_progress) as advance:

        def advanced(key: str, so_far: int, failed: int = 0) -> None:
            before, done[key] = done[key], max(done[key], min(so_far, windows[key]))
            advance(done[key] - before, failed)

        batches = (
            cluster.run_jobs(ordered, advanced)
            if cluster
            else run_jobs(ordered, folder.path, workers=workers, frozen=frozen, advanced=advanced)
        )
        with one_by_one(batches) as finished:
            for key, result in finished:
                advanced(key, windows[key], isinstance(result, Fault))
                yield key, result


def for_trainings(history: History, link: "SchedulerLink", demonstrations: set[str]) -> "Cluster":
    """A cluster that runs trainings. The caller has checked `demonstrations` against the lock."""
    from robotrial.running.cluster.tasks import ClusterJob

    def with_files(job: TrainJob) -> ClusterJob:
        needs = (name for name in demonstrations if Path(name) == job.demonstrations)
        return ClusterJob(job, tuple(needs), makes=(job.checkpoint.as_posix(),))

    digests = {name: path_digest(history.folder.path / name) or "" for name in demonstrations}
    return cluster_of(history, link, digests, with_files)
