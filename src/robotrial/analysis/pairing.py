"""Which runs and resets the cells of one estimate share, and which trials still have a pair."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

import numpy as np

from robotrial.analysis.samples import RunKey, Sample

Extent = Literal["all", "some", "none"]


@dataclass(frozen=True, eq=False)
class Term:
    """One weighted mean in an estimate."""

    sample: Sample
    weight: Fraction = Fraction(1)
    stratum: Hashable = None
    """Terms that are compared with each other have equal strata; those that are averaged do not.
    A trial with no value takes its pairs with it only inside a stratum."""
    sampled_task: str | None = None
    """Its task, in an average over tasks that are a sample."""


@dataclass(frozen=True)
class Design:
    """What an estimate's terms are, and share, whatever their outcomes."""

    terms: int
    strata: int
    fewest_runs: int
    most_runs: int
    counts_only: bool
    shared_runs: Extent
    shared_resets: Extent
    """Between terms that are compared."""
    overlapping_runs: bool
    overlapping_resets: bool
    """Two sets have members in common without being the same, so they count as independent."""

    @property
    def compares(self) -> bool:
        return self.terms > self.strata


def describe(terms: Sequence[Term]) -> Design:
    samples = [term.sample for term in terms]
    counts_only = any(sample.values is None for sample in samples)
    strata = [[terms[i].sample for i in group] for group in _groups(t.stratum for t in terms)]
    run_sets = {sample.run_set for sample in samples}
    shared_resets = _extent([[sample.resets for sample in stratum] for stratum in strata])
    return Design(
        terms=len(terms),
        strata=len(strata),
        fewest_runs=min(map(len, run_sets)),
        most_runs=max(map(len, run_sets)),
        counts_only=counts_only,
        shared_runs=_extent([[sample.run_set for sample in stratum] for stratum in strata]),
        shared_resets="none" if counts_only else shared_resets,
        overlapping_runs=len(frozenset().union(*run_sets)) < sum(map(len, run_sets)),
        overlapping_resets=not counts_only and _resets_overlap(samples),
    )


def pair(terms: Sequence[Term]) -> list[Term]:
    """Put shared runs in one order, and leave out each trial whose pair has no value.

    On shared runs a trial has one pair. Between separate trainings it has none, and a reset is
    left out only when one side has no value for it in any run.
    """
    orders: dict[frozenset[RunKey], tuple[RunKey, ...]] = {}
    samples = [t.sample.in_order(orders.setdefault(t.sample.run_set, t.sample.runs)) for t in terms]
    for group in _groups((t.stratum, t.sample.resets, t.sample.run_set) for t in terms):
        _drop_together(samples, group, whole_resets=False)
    for group in _groups((t.stratum, t.sample.resets) for t in terms):
        _drop_together(samples, group, whole_resets=True)
    return [replace(term, sample=sample) for term, sample in zip(terms, samples, strict=True)]


def _drop_together(samples: list[Sample], group: Sequence[int], *, whole_resets: bool) -> None:
    gaps = [np.isnan(values) for i in group if (values := samples[i].values) is not None]
    if len(gaps) > 1 and any(gap.any() for gap in gaps):
        lacking = [gap.all(axis=0) if whole_resets else gap for gap in gaps]
        dropped = np.logical_or.reduce(np.array(lacking))
        for i in group:
            samples[i] = samples[i].without(dropped)


def _groups(keys: Iterable[Hashable]) -> Iterable[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for position, key in enumerate(keys):
        groups.setdefault(key, []).append(position)
    return groups.values()


def _extent(strata: Sequence[Sequence[Hashable]]) -> Extent:
    if all(len(set(sets)) == len(sets) for sets in strata):
        return "none"
    return "all" if all(len(set(sets)) == 1 for sets in strata) else "some"


def _resets_overlap(samples: Sequence[Sample]) -> bool:
    sets = list({sample.resets for sample in samples if sample.resets is not None})
    for group in _groups(resets.task for resets in sets):
        if len(group) > 1:
            keys = np.sort(np.concatenate([sets[i].keys for i in group]), kind="stable")
            if (keys[1:] == keys[:-1]).any():
                return True
    return False
