"""`--cluster`: which studies can run on one, and which of their files each job needs there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial.errors import InputError
from robotrial.evidence.hashing import path_digest
from robotrial.evidence.history import History
from robotrial.protocol.fields import is_server
from robotrial.running.episode import Play
from robotrial.study.opening import command

if TYPE_CHECKING:
    from robotrial.running.cluster.dispatching import Cluster


@contextmanager
def joined(cluster: object, workers: int | None) -> Iterator[Any]:
    """The Dask client for what the user gave as `cluster`, or None for None."""
    if cluster is None:
        yield None
        return
    if workers is not None:
        raise InputError(
            "--workers and --cluster exclude each other: a cluster runs one worker process for "
            "each of its threads. Leave out --workers, and size the cluster in Dask."
        )
    from robotrial.running.cluster.connecting import connected

    with connected(cluster) as client:
        yield client


def require_portable(history: History) -> None:
    """Whether the trials may run on several machines at once."""
    current = history.current
    if current.protocol.operator:
        raise InputError(
            "This study has an operator, so its trials take place at the robot and not on a "
            f"cluster. Run `{command('run', history.folder)}` there, without --cluster."
        )
    for setup in (condition.setup for condition in current.conditions):
        if is_server(setup.policy) and not setup.policy_args.get("concurrent"):
            raise InputError(
                f"{setup.policy} is given one episode at a time, and the machines of a cluster "
                "cannot take turns. Run without --cluster. Or, if the server keeps no state across "
                f"connections, set policy_args.concurrent = true and run "
                f"`{command('amend', history.folder)} --reason TEXT`."
            )


def for_trials(history: History, client: Any) -> Cluster:
    return _cluster(history, client, history.learning.checkpoints(history.current.lock))


def for_trainings(history: History, client: Any, demonstrations: set[str]) -> Cluster:
    """The demonstrations have just been checked against the lock."""
    digests = {name: path_digest(history.folder.path / name) or "" for name in demonstrations}
    return _cluster(history, client, digests)


def _cluster(history: History, client: Any, digests: dict[str, str]) -> Cluster:
    from robotrial.running.cluster.cargo import Cargo
    from robotrial.running.cluster.dispatching import Cluster
    from robotrial.running.cluster.orders import Errand
    from robotrial.study.learning.jobs import Fit

    def errand(job: object) -> Errand:
        if isinstance(job, Fit):
            needs = (name for name in digests if Path(name) == job.demonstrations)
            return Errand(job, tuple(needs), makes=(job.checkpoint.as_posix(),))
        checkpoint = job.recipe.setup.checkpoint if isinstance(job, Play) else None
        return Errand(job, (checkpoint,) if checkpoint else ())

    lock = history.current.lock
    cargo = Cargo.of(history.folder.path, lock.sources | digests, lock.sources, lock.versions)
    return Cluster(client, cargo, errand)
