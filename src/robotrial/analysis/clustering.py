"""What counts as one observation in an estimate: a start, a shared reset id, a sampled task."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from robotrial.analysis.results import ONE_START, ONE_START_IN_PART, Cluster
from robotrial.analysis.samples import ResetSet, Sample
from robotrial.errors import counted
from robotrial.stats.clusters import Keys, Origins


@dataclass(frozen=True, eq=False)
class Clustering:
    origins: Mapping[ResetSet, Origins] = field(default_factory=dict)
    """Of every set of resets. Empty where each trial is an observation of its own."""
    reasons: tuple[str, ...] = ()
    """What to add to the reason for the interval."""
    label: str | None = None
    by: tuple[Cluster, ...] = ()


def cluster(samples: Sequence[Sample]) -> Clustering:
    """Find which trials of an estimate count together.

    A single start is no sample of starts. If anything in the estimate draws noise after it, its
    trials are independent, and the result holds for that start alone.
    """
    sets: dict[ResetSet, list[Sample]] = {}
    for sample in samples:
        if sample.resets is None:
            return Clustering()
        sets.setdefault(sample.resets, []).append(sample)
    noisy = {resets.task for resets, own in sets.items() if any(sample.noisy for sample in own)}
    fixed = {s for resets, own in sets.items() for s in own if resets.task in noisy and s.one_start}
    repeats = {
        resets: _joined(repeating)
        for resets, own in sets.items()
        if (repeating := [s.starts for s in own if s.starts is not None and s not in fixed])
    }
    shared = tasks_share_ids(sets)
    apart, taken = {}, 0
    for resets in sets:
        apart[resets] = np.arange(taken, taken := taken + len(resets.keys))
    ids = {resets: resets.keys for resets in sets} if shared else apart
    copied = _with_copied_starts(ids, {r: own for r, own in sets.items() if own[0] not in fixed})
    origins = {
        resets: Origins(copied.get(resets, ids[resets]), repeats.get(resets, apart[resets]))
        for resets in (sets if repeats or shared or copied else ())
    }
    reasons: dict[Cluster, str] = {}
    if repeats:
        starts = sum(len(np.unique(o.starts[_used(sets[r])])) for r, o in origins.items())
        reasons["start"] = f"clustered by start, with {counted(starts, 'start')}"
    elif copied:
        reasons["start"] = "clustered by the starts that tasks share"
    if shared:
        reasons["reset id"] = "clustered by the reset ids that tasks share"
    words, label = tuple(reasons.values()), ONE_START_IN_PART if fixed else None
    if fixed == set(samples):
        words, label = (*words, "from one start, with noise after it"), ONE_START
    return Clustering(origins, words, label, tuple(reasons))


def with_tasks_as_units(clustering: Clustering, tasks: int) -> Clustering:
    reason = f"with {tasks:,} tasks as a sample"
    return replace(clustering, reasons=(*clustering.reasons, reason), by=(*clustering.by, "task"))


def tasks_share_ids(sets: Iterable[ResetSet]) -> bool:
    tasks: dict[str | None, list[Keys]] = {}
    for resets in sets:
        tasks.setdefault(resets.task, []).append(resets.keys)
    if len(tasks) < 2:
        return False
    ids = np.concatenate([np.unique(np.concatenate(own)) for own in tasks.values()])
    return len(np.unique(ids)) < len(ids)


def _with_copied_starts(
    ids: Mapping[ResetSet, Keys], sets: Mapping[ResetSet, Sequence[Sample]]
) -> dict[ResetSet, Keys]:
    """New ids for the sets in which a reset gave the same start as one of an earlier task. It takes
    that reset's id, unless its own id ties it to another task already."""
    if len({resets.task for resets in sets}) < 2:
        return {}
    owners = Counter(chain.from_iterable(own.tolist() for own in ids.values()))
    first: dict[int, tuple[str | None, int]] = {}
    changed = {}
    for resets, (sample, *_) in sets.items():
        own = ids[resets].tolist()
        taken = set(own)
        for column, key in enumerate(
            () if sample.start_keys is None else sample.start_keys.tolist()
        ):
            task, id_ = first.setdefault(key, (resets.task, own[column]))
            if key >= 0 and task != resets.task and id_ not in taken and owners[own[column]] == 1:
                own[column] = id_
                taken.add(id_)
        if len(taken) > len(own):
            changed[resets] = np.array(own, np.int64)
    return changed


def _used(samples: Sequence[Sample]) -> Keys:
    """The columns in which some trial has a value."""
    values = np.vstack([sample.values for sample in samples if sample.values is not None])
    return np.flatnonzero(~np.isnan(values).all(axis=0))


def _joined(starts: Sequence[Keys]) -> Keys:
    """A cluster for each reset. Two share one if they gave the same start in any cell."""
    if all(np.array_equal(own, starts[0]) for own in starts[1:]):
        return starts[0]
    from scipy.sparse import coo_array, csgraph

    resets = len(starts[0])
    links = np.tile(np.arange(resets), len(starts)), np.concatenate(starts)
    graph = coo_array((np.ones(len(links[0])), links), shape=(resets, resets))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.int64)
