"""Seeded studies of runs by resets, each with its crossed t interval."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import lcm

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from robotrial.stats.blocks import Block
from robotrial.stats.checks import Floats, upper_tail
from robotrial.stats.clusters import Clusters, Origins
from robotrial.stats.crossed import (
    SPANS,
    Scale,
    binomial_df,
    crossed_ends,
    crossed_t,
    effective_resets,
    run_term_of,
)
from robotrial.stats.power.model import SimulatedCell, reset_loadings, run_share, threshold
from robotrial.stats.power.signs import Counts, float_signs, ratio_signs

_MOST_TRIALS_DRAWN = 1_200  # in one study; beyond this only each run's count is drawn
_FEW_RESETS = 25  # A rate observed on fewer gives too biased an SD to stand for the true one.
_LARGEST_DENOMINATOR = 10**12  # Floats still tell the multiples of its inverse apart.
_LUCK, _RESET, _TRIAL, _SPREAD = range(4)


@dataclass(frozen=True)
class SimulatedStudies:
    estimate: Floats
    lower: Floats
    upper: Floats
    denominator: int
    """Every estimate is a whole multiple of one over this."""
    means: tuple[Floats, ...]
    """Of each cell."""

    def signs(self, quantity: str, number: Fraction) -> Counts:
        if quantity == "estimate":
            numerator = np.rint(self.estimate * self.denominator).astype(np.int64)
            return ratio_signs(numerator, self.denominator, number)
        return float_signs(self.upper if quantity == "upper" else self.lower, number)


@dataclass(frozen=True, kw_only=True)
class Simulator:
    """Draws many studies of one design. Arrays are (resets, runs, studies), so a larger study
    extends a smaller one of its seed."""

    cells: tuple[SimulatedCell, ...]
    scale: Scale
    confidence: float
    run_sd: float
    reset_share: float
    studies: int
    seed: int

    @property
    def draws_trials(self) -> bool:
        return sum(cell.runs * cell.resets for cell in self.cells) <= _MOST_TRIALS_DRAWN

    def simulate(self, rates: Sequence[float]) -> SimulatedStudies:
        """Draw the studies. `rates` are the cells' true means over all trainings and starts."""
        return self.by_trials(rates) if self.draws_trials else self.by_counts(rates)

    def outcomes(self, rates: Sequence[float]) -> list[NDArray[np.bool_]]:
        """For each cell, (studies, runs, resets) successes."""
        pairs = zip(self._latent, self._thresholds(rates), strict=True)
        return [(latent < limit.astype(np.float32)).T for latent, limit in pairs]

    def by_trials(self, rates: Sequence[float]) -> SimulatedStudies:
        outcomes = self.outcomes(rates)
        blocks = [
            Block(y, runs=cell.run_set, resets=cell.reset_set, weight=float(cell.weight))
            for cell, y in zip(self.cells, outcomes, strict=True)
        ]
        ends = crossed_t(
            blocks, scale=self.scale, confidence=self.confidence, origins=_origins(self.cells)
        )
        means = tuple(y.mean(axis=(1, 2)) for y in outcomes)
        return SimulatedStudies(*ends, self._denominator, means)

    def by_counts(self, rates: Sequence[float]) -> SimulatedStudies:
        """Draw each run's mean, and the reset term from its large-sample distribution."""
        true = [ndtr(limit) for limit in self._thresholds(rates)]
        observed: dict[int, Floats] = {}
        reset_variance = np.zeros(self.studies)
        for members in self._sharing_resets:
            loadings = reset_loadings(tuple(rates[i] for i in members), self.reset_share)
            shared = loadings @ self._normal(_RESET, members[0], loadings.shape[1])
            for i, loading, common in zip(members, loadings, shared, strict=True):
                observed[i] = self._run_means(i, true[i], float(loading @ loading), common)
            spreads = np.array([self._spread(i, true[i], observed[i]) for i in members])
            reset_variance += self._reset_variance(members, spreads, loadings)
        means = [observed[i].T for i in range(len(self.cells))]
        totals = _run_totals(self.cells, means)
        tail = upper_tail(self.confidence)
        sizes = [self.cells[members[0]].resets for members in self._sharing_resets]
        origins = _origins(self.cells)
        df = (
            Clusters(list(origins.values())).df(None)
            if origins and min(sizes) > 1
            else binomial_df(sizes)
        )
        reset_term = stdtrit(df, tail) ** 2 * np.maximum(reset_variance, 0)
        squared = run_term_of(totals, tail) + reset_term
        estimate = np.clip(_estimate(totals), *SPANS[self.scale])
        ends = crossed_ends(estimate, squared, effective_resets(sizes), self.scale, tail)
        rates_seen = tuple(np.clip(mean.mean(axis=1), 0, 1) for mean in means)
        return SimulatedStudies(*ends, self._denominator, rates_seen)

    def _run_means(self, index: int, true: Floats, correlation: float, common: Floats) -> Floats:
        resets = self.cells[index].resets
        own = self._generator(_TRIAL, index).binomial(resets, true) / resets - true
        shared = np.sqrt(true * (1 - true) / resets) * common
        return np.asarray(true + np.sqrt(max(1 - correlation, 0)) * own + shared)

    def _spread(self, index: int, true: Floats, observed: Floats) -> Floats:
        """The weighted SD of one trial of a cell, as each study would see it."""
        cell = self.cells[index]
        rate = true if cell.resets < _FEW_RESETS else np.clip(observed, 0, 1)
        return np.asarray(float(cell.weight) * np.sqrt(rate * (1 - rate)).mean(axis=0))

    def _reset_variance(self, members: list[int], spreads: Floats, loadings: Floats) -> Floats:
        """B - E of one set of resets: what its cells share, and the rest of those with one run."""
        resets = self.cells[members[0]].resets
        if resets == 1:
            return np.full(self.studies, np.inf)
        runs = np.array([self.cells[i].runs for i in members])[:, None]
        own = np.maximum(1 - (loadings**2).sum(axis=1, keepdims=True), 0) * spreads**2 / runs
        shared = ((loadings.T @ spreads) ** 2).sum(axis=0)
        residual = (own * (runs > 1)).sum(axis=0)
        fixed = (own * (runs == 1)).sum(axis=0)
        # Tasks that share ids have one variance between them, and so one error in it.
        labels = [cell.ids for cell in self.cells]
        draws = self._generator(_SPREAD, labels.index(labels[members[0]]))
        noise = draws.chisquare(resets - 1, self.studies) / (resets - 1)
        if self.cells[members[0]].id_set is not None:
            fixed = fixed * noise
        between = (shared + residual) * noise + fixed
        return np.asarray((between - residual) / resets)

    def _thresholds(self, rates: Sequence[float]) -> list[Floats]:
        """(runs, studies) for each cell. A lone checkpoint is fixed, so its rate does not vary."""
        return [
            threshold(rate, run_share(rate, self.run_sd) if cell.runs > 1 else 0.0, luck)
            for cell, rate, luck in zip(self.cells, rates, self._luck, strict=True)
        ]

    @cached_property
    def _luck(self) -> list[Floats]:
        labels = [cell.luck for cell in self.cells]
        return [self._normal(_LUCK, labels.index(cell.luck), cell.runs) for cell in self.cells]

    @cached_property
    def _latent(self) -> list[NDArray[np.float32]]:
        labels = [cell.reset_set for cell in self.cells]
        latent = []
        for index, cell in enumerate(self.cells):
            shape = (cell.resets, cell.runs, self.studies)
            values = self._generator(_TRIAL, index).standard_normal(shape, dtype=np.float32)
            if self.reset_share:
                starts = self._normal(_RESET, labels.index(cell.reset_set), cell.resets)
                values *= np.float32(np.sqrt(1 - self.reset_share))
                values += (np.sqrt(self.reset_share) * starts).astype(np.float32)[:, None, :]
            latent.append(values)
        return latent

    @cached_property
    def _sharing_resets(self) -> list[list[int]]:
        groups: dict[Hashable, list[int]] = {}
        for index, cell in enumerate(self.cells):
            groups.setdefault(cell.reset_set, []).append(index)
        return list(groups.values())

    @property
    def _denominator(self) -> int:
        steps = ((cell.weight / (cell.runs * cell.resets)).denominator for cell in self.cells)
        return min(lcm(*steps), _LARGEST_DENOMINATOR)

    def _normal(self, stream: int, index: int, rows: int) -> Floats:
        return self._generator(stream, index).standard_normal((rows, self.studies))

    def _generator(self, stream: int, index: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, index])


def _origins(cells: Sequence[SimulatedCell]) -> dict[Hashable, Origins] | None:
    """The ids of each set of resets, or None unless tasks share ids. A smaller set of resets has
    the first ids of a larger one."""
    if all(cell.id_set is None for cell in cells):
        return None
    labels, most = [cell.ids for cell in cells], max(cell.resets for cell in cells)
    ids = {c.reset_set: labels.index(c.ids) * most + np.arange(c.resets) for c in cells}
    return {label: Origins(own, own) for label, own in ids.items()}


def _run_totals(cells: Sequence[SimulatedCell], means: Sequence[Floats]) -> list[Floats]:
    """For each set of trainings, the weighted sum of its cells' (studies, runs) means."""
    totals: dict[Hashable, Floats] = {}
    for cell, mean in zip(cells, means, strict=True):
        totals[cell.run_set] = totals.get(cell.run_set, 0) + float(cell.weight) * mean
    return list(totals.values())


def _estimate(totals: Sequence[Floats]) -> Floats:
    return np.asarray(np.sum([total.mean(axis=1) for total in totals], axis=0))
