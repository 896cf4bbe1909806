"""Seeded studies that are followed from look to look, where no exact sum is to be had."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np
from scipy.special import ndtr, stdtrit

from robotrial.extensions import interval_method
from robotrial.stats.checks import Floats
from robotrial.stats.crossed import SPANS, Scale, crossed_ends, effective_resets, run_term_of
from robotrial.stats.power.model import SimulatedCell, run_share, threshold
from robotrial.stats.power.signs import Counts, Signs, float_signs
from robotrial.stats.sequential.counts import interval_at, rows_at

Reading = Callable[[float], Signs]
"""Many studies at one look: their signs, with intervals at the level of a positive quantile."""


def count_paths(
    method: str, chances: Floats, sizes: Sequence[int], studies: int, rng: np.random.Generator
) -> Iterator[Reading]:
    """Successes with one checkpoint a side. `chances` are those that both sides succeed on a
    reset, only the first, only the second, and neither. One rate is a first side alone."""
    paired = interval_method(method).design == "paired"
    tallies = np.zeros((4, studies), dtype=np.int64)
    for size, step in zip(sizes, np.diff(sizes, prepend=0), strict=True):
        tallies = tallies + rng.multinomial(step, chances, studies).T
        count, against = tallies[1:3] + (0 if paired else tallies[0])
        yield count_reading(method, size, count, against)


def count_reading(method: str, resets: int, count: Counts, against: Counts) -> Reading:
    """The reading of studies with these counts. Each distinct pair of them is computed once."""
    places, own = np.unique(against * (resets + 1) + count, return_inverse=True)
    rows, counts = rows_at(resets, places // (resets + 1)), places % (resets + 1)

    def signs(z: float, quantity: str, number: Fraction) -> Counts:
        return interval_at(method, z).signs(rows, counts, quantity, number)[own]

    return lambda z: partial(signs, z)


@dataclass(frozen=True, kw_only=True)
class NormalStudies:
    """Studies under the crossed t interval, in which the mean of a run's trials is normal.

    Only each run's mean and each sample variance are drawn, so the cost does not grow with the
    resets. A cell's `resets` are those of the last look.
    """

    cells: tuple[SimulatedCell, ...]
    scale: Scale
    means: tuple[float, ...]
    sd: float | None
    """Of one trial of a run. None for successes, where it follows from the rate."""
    run_sd: float
    correlation: float
    """Of two trials from the same reset."""
    sampled_tasks: int
    """How many tasks stand for others like them. 0 where the tasks are fixed."""
    task_sd: float
    studies: int

    def paths(self, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[Reading]:
        true, (of_resets, of_runs) = self._true_totals(rng), self._variances()
        residual = sum(of_runs[group] / len(true[group]) for group in of_runs)
        tasks = self.task_sd * rng.standard_normal((self.sampled_tasks, self.studies))
        task_variance = self.sampled_tasks * (of_resets + residual)
        sums = {group: np.zeros(totals.shape) for group, totals in true.items()}
        shared, squares, task_sums = np.zeros(self.studies), np.zeros(self.studies), 0 * tasks
        df = 0
        for size, step in zip(sizes, np.diff(sizes, prepend=0), strict=True):
            resets = {cell: -(-cell.resets * size // sizes[-1]) for cell in self.cells}
            sets = {cell.ids: n for cell, n in resets.items()}.values()
            added, df = sum(n - 1 for n in sets) - df, sum(n - 1 for n in sets)
            squares = squares + rng.gamma(added / 2, 2, self.studies)
            shared = shared + np.sqrt(of_resets * step) * rng.standard_normal(self.studies)
            task_sums = task_sums + np.sqrt(task_variance * step) * rng.standard_normal(tasks.shape)
            for group, variance in of_runs.items():
                sums[group] += np.sqrt(variance * step) * rng.standard_normal(sums[group].shape)
            runs = [(true[group] + sums[group] / size).T for group in true]
            estimate = sum(run.mean(axis=1) for run in runs) + shared / size
            between = (of_resets + residual) * squares / max(df, 1) - residual
            yield partial(
                self._signs,
                _Seen(
                    estimate=estimate + tasks.sum(axis=0) / max(self.sampled_tasks, 1),
                    runs=runs,
                    reset_variance=np.where(min(sets) > 1, np.maximum(between, 0) / size, np.inf),
                    df=max(df, 1),
                    resets=effective_resets(
                        [*{c.reset_set: n for c, n in resets.items()}.values()]
                    ),
                    tasks=(tasks + task_sums / size).T,
                ),
            )

    def _signs(self, seen: "_Seen", z: float) -> Signs:
        tail = float(ndtr(z))
        squared = run_term_of(seen.runs, tail) + stdtrit(seen.df, tail) ** 2 * seen.reset_variance
        if self.sampled_tasks:
            spread = seen.tasks.var(axis=1, ddof=1) / self.sampled_tasks
            squared = np.maximum(squared, stdtrit(self.sampled_tasks - 1, tail) ** 2 * spread)
        estimate = np.clip(seen.estimate, *SPANS[self.scale])
        ends = crossed_ends(estimate, squared, seen.resets, self.scale, tail)
        values = dict(zip(("estimate", "lower", "upper"), ends, strict=True))
        return lambda quantity, number: float_signs(values[quantity], number)

    def _true_totals(self, rng: np.random.Generator) -> dict[Hashable, Floats]:
        """For each set of trainings, the (runs, studies) weighted sum of its cells' true means."""
        shapes = {cell.luck: (cell.runs, self.studies) for cell in self.cells}
        lucks = {luck: rng.standard_normal(shape) for luck, shape in shapes.items()}
        totals: dict[Hashable, Floats] = {}
        for cell, mean in zip(self.cells, self.means, strict=True):
            luck, sd = lucks[cell.luck], self.run_sd * (cell.runs > 1)
            if self.sd is None:
                true = ndtr(threshold(mean, run_share(mean, sd), luck))
            else:
                true = mean + sd * luck
            totals[cell.run_set] = totals.get(cell.run_set, 0) + float(cell.weight) * true
        return totals

    def _variances(self) -> tuple[float, dict[Hashable, float]]:
        """What one more reset adds to the variance of the sum over resets: the part that no spread
        of runs shows, and the part of one run in each set of several trainings."""
        most = max(cell.resets for cell in self.cells)
        common: dict[Hashable, float] = defaultdict(float)
        of_runs: dict[Hashable, float] = defaultdict(float)
        alone = 0.0
        for cell, mean in zip(self.cells, self.means, strict=True):
            within = max(mean * (1 - mean) - self.run_sd**2 * (cell.runs > 1), 0)
            sd = within**0.5 if self.sd is None else self.sd
            spread = float(cell.weight) * sd * (most / cell.resets) ** 0.5
            common[cell.reset_set] += spread
            if cell.runs > 1:
                of_runs[cell.run_set] += (1 - self.correlation) * spread**2
            else:
                alone += (1 - self.correlation) * spread**2
        return alone + self.correlation * sum(part**2 for part in common.values()), of_runs


@dataclass(frozen=True, kw_only=True)
class _Seen:
    """What the intervals of many studies are made from at one look."""

    estimate: Floats
    runs: list[Floats]
    reset_variance: Floats
    df: int
    resets: Floats
    tasks: Floats
