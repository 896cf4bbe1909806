"""`--cluster`: which studies can run on one, and which of their files each job needs there."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial.errors import InputError
from robotrial.evidence.access import command
from robotrial.evidence.history import History
from robotrial.evidence.secrets import line_with_key, searchable
from robotrial.evidence.sources import MODULE, locate
from robotrial.protocol.arguments import SERVER_KEY, variables_in
from robotrial.protocol.fields import is_server
from robotrial.protocol.keys import SHORTEST_SOUGHT_KEY
from robotrial.running.recipe import OfRecipe
from robotrial.running.repeating import Apart

if TYPE_CHECKING:
    from robotrial.running.cluster.dispatching import Cluster
    from robotrial.running.cluster.link import SchedulerLink
    from robotrial.running.cluster.tasks import ClusterJob

# The scanner cannot tell a bare token from an id, or read a binary key store.
# Not any name with "key" in it, as robots turn keys and models have keyframes.
_SECRET_FILE = re.compile(
    r"\..*|.*\.(pem|key|env|p12)|id_(rsa|ecdsa|ed25519)|key(\.txt)?"
    r"|(.*[_.-])?(secrets?|credentials?|passwords?|token|(api|access)[_-]?key)(\.\w+)?",
    re.IGNORECASE,
)


@contextmanager
def joined(
    cluster: object, workers: int | None, wait_s: float | None
) -> Iterator[SchedulerLink | None]:
    """Connect to what the user gave as `cluster`. Gives None if that is None."""
    if cluster is None:
        if wait_s is not None:
            raise InputError("--wait is for a cluster's workers. Add --cluster, or leave it out.")
        yield None
        return
    if workers is not None:
        raise InputError(
            "--workers and --cluster exclude each other: a cluster runs one worker process for "
            "each of its threads. Leave out --workers, and size the cluster in Dask."
        )
    if wait_s is not None and not (isinstance(wait_s, int | float) and wait_s >= 0):
        raise InputError(f"A wait of {wait_s!r:.80} s will not do. Give a number from 0, or inf.")
    from robotrial.running.cluster.connecting import connected
    from robotrial.running.cluster.link import SchedulerLink

    with connected(cluster) as client:
        yield SchedulerLink(client, wait_s)


def require_portable(history: History) -> None:
    """Refuse a study whose trials cannot run on several machines at once."""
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


def for_trials(history: History, link: SchedulerLink) -> Cluster:
    """The cluster that runs a study's trials, each with its own checkpoint."""
    from robotrial.running.cluster.tasks import ClusterJob

    def with_files(job: object) -> ClusterJob:
        inner = job.job if isinstance(job, Apart) else job
        checkpoint = inner.recipe.setup.checkpoint if isinstance(inner, OfRecipe) else None
        return ClusterJob(job, (checkpoint,) if checkpoint else ())

    checkpoints = history.learning.checkpoints(history.current.lock)
    return cluster_of(history, link, checkpoints, with_files, _key_variables(history))


def cluster_of(
    history: History,
    link: SchedulerLink,
    digests: dict[str, str],
    with_files: Callable[[Any], ClusterJob],
    key_variables: Sequence[str] = (),
) -> Cluster:
    """A cluster for jobs of this study. `digests` are those of the files that only some jobs need,
    and `with_files` says which."""
    from robotrial.running.cluster.dispatching import Cluster
    from robotrial.running.cluster.manifest import FileManifest

    lock, folder = history.current.lock, history.folder.path
    shared = lock.sources | lock.arguments
    manifest = FileManifest.of(folder, shared | digests, shared, lock.versions, list(key_variables))
    _require_no_secret(history, [name for name in shared if manifest.files[name].place])
    return Cluster(link, manifest, with_files)


def _key_variables(history: History) -> list[str]:
    """The environment variables that hold the secrets which trials and audits need."""
    setups = [condition.setup for condition in history.current.conditions]
    tables = [table for s in setups for table in (s.env_args, s.policy_args, s.scheduler_args)]
    tables += [audit.env_args for audit in history.current.protocol.audits]
    served = (s.policy_args.get(SERVER_KEY) for s in setups if is_server(s.policy))
    return sorted({*map(str, filter(None, served)), *(n for t in tables for n in variables_in(t))})


def _require_no_secret(history: History, names: list[str]) -> None:
    """Refuse to send a file that may hold a secret, unless the protocol's `files` lists it."""
    folder, current = history.folder.path, history.current
    listed = [(folder / name).resolve() for name in current.protocol.files]
    values = (os.environ.get(name, "").strip() for name in _key_variables(history))
    keys = [value for value in values if len(value) >= SHORTEST_SOUGHT_KEY]
    for name in names:
        path = locate(folder, name)
        if path is None or any(path.resolve().is_relative_to(other) for other in listed):
            continue
        # Code that the lock holds is public already, and a library's is not the study's.
        is_private = name in current.lock.unpublished or not name.endswith(".py")
        text = searchable(path)
        holds_key = any(key in text for key in keys) or (
            is_private and line_with_key(text, guess=name.endswith(".py"))
        )
        if holds_key or _looks_secret(name.removeprefix(MODULE)):
            raise InputError(
                f"Nothing was sent to the cluster. The study's code reads {name}, which "
                + (
                    "holds a server's key or another secret"
                    if holds_key
                    else "by its name may hold a secret"
                )
                + ". Have the code take secrets from the environment or, to send the file, add "
                f'files = ["{name}"] to the top of the protocol. Then run '
                f"`{command('amend', history.folder)} --reason TEXT`."
            )


def _looks_secret(name: str) -> bool:
    *folders, file = Path(name).parts
    hidden = any(part.startswith(".") and part != ".." for part in folders)
    return bool(_SECRET_FILE.fullmatch(file)) or (hidden and not file.endswith(".py"))
