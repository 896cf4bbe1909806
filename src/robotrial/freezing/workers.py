"""How a freeze shares its jobs among workers, so that no result depends on their number."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from robotrial.checks import pilot_starts
from robotrial.errors import InputError
from robotrial.evidence.folder import Folder
from robotrial.running import pool
from robotrial.running.bench import Bench
from robotrial.running.messages import Fault
from robotrial.running.progress import progress

MOST_IN_A_PROCESS = 20  # jobs


class Key(NamedTuple):
    """What tells a job from the others."""

    name: str
    """For a message about it."""
    detail: Any = None


@dataclass(frozen=True)
class InOrder:
    """Jobs that get a new process to themselves, and run in it in order. What a process has
    imported, read and warned of is then the same however many workers there are."""

    isolation: str
    jobs: tuple[Callable[[Bench], Any], ...]

    def __call__(self, bench: Bench) -> list[Any]:
        results = []
        for job in self.jobs:
            bench.phase = "loading"
            results.append(job(bench))
        return results


@dataclass(frozen=True)
class Workers:
    """How many processes a freeze may use at once, and whether it shows its progress."""

    count: int | None = None
    """None for the default of `run`."""
    shows_progress: bool = False

    def results(self, folder: Folder, what: str, jobs: Mapping[Key, Any]) -> dict[Key, Any]:
        """The result of each job, in the order given. Each job has a `recipe`. A fault is raised
        under its job's name.

        A fault beside other workers may be theirs, as when two models do not fit in memory or two
        simulators want one port. So from the first fault on, the jobs run one at a time.
        """
        found: dict[Key, Any] = {}
        groups = list(_groups(jobs))
        is_shared = len(groups) > 1 and (self.count or pool.available_cores()) > 1
        with progress(what, len(jobs), shown=self.shows_progress and bool(jobs)) as advance:
            for count in (self.count, 1) if is_shared else (1,):
                for keys, results in _run(folder, jobs, groups, count):
                    if isinstance(results, Fault):
                        failed = keys, results
                        groups.insert(0, groups.pop(groups.index(keys)))
                    else:
                        groups.remove(keys)
                        found |= zip(keys, results, strict=True)
                        advance(len(keys), 0)
                if not groups:
                    return {key: found[key] for key in jobs}
        raise _refusal(folder, jobs, *failed)


Group = tuple[Key, ...]  # of the jobs that share a process


def _groups(jobs: Mapping[Key, Any]) -> Iterator[Group]:
    sharing: dict[str, list[Key]] = {}
    for key, job in jobs.items():
        sharing.setdefault(job.recipe.isolation, []).append(key)
    for keys in sharing.values():
        for first in range(0, len(keys), MOST_IN_A_PROCESS):
            yield tuple(keys[first : first + MOST_IN_A_PROCESS])


def _run(
    folder: Folder, jobs: Mapping[Key, Any], groups: Sequence[Group], count: int | None
) -> Iterator[tuple[Group, list[Any] | Fault]]:
    """Each group with its results, up to the first that has a fault."""
    apart = [(g, InOrder(str(n), tuple(jobs[key] for key in g))) for n, g in enumerate(groups)]
    with pool.one_by_one(pool.run_jobs(apart, folder.path, workers=count)) as finished:
        for keys, results in finished:
            yield keys, results
            if isinstance(results, Fault):
                return


def _refusal(folder: Folder, jobs: Mapping[Key, Any], keys: Group, fault: Fault) -> InputError:
    """Where several jobs shared the process, they run again one by one to find which failed."""
    name = keys[0].name
    if len({key.name for key in keys}) > 1:
        singly = [(key.name, InOrder("", (jobs[key],))) for key in keys]
        with pool.one_by_one(pool.run_jobs(singly, folder.path, workers=1)) as finished:
            faults = ((name, found) for name, found in finished if isinstance(found, Fault))
            name, fault = next(faults, (f"{name} or a condition after it", fault))
    is_unknown = fault.phase == "resetting" and "pilot reset" in name
    return InputError(f"{name}: {fault.reason}" + f"\n{pilot_starts.MEND}" * is_unknown)
