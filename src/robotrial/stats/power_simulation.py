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
from robotrial.stats.checks import upper_tail
from robotrial.stats.crossed import Scale, _interval, _run_term, crossed_t
from robotrial.stats.power import Counts, Floats, float_signs, ratio_signs
from robotrial.stats.power_model import SimulatedCell, reset_loadings, run_share, threshold

_MOST_TRIALS_DRAWN = 1_200  # in one study; beyond this only each run's count is drawn
_FEW_RESETS = 60  # Below this the reset term is too noisy to be replaced by its mean,
_MOST_TRIALS_ON_FEW_RESETS = 6_000  # so larger studies are still drawn trial by trial.
_LARGEST_DENOMINATOR = 10**12  # Floats still tell the multiples of its inverse apart.
_LUCK, _RESET, _TRIAL = range(3)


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
    """Arrays are (resets, runs, studies), so a larger study extends a smaller one of its seed."""

    cells: tuple[SimulatedCell, ...]
    scale: Scale
    confidence: float
    run_sd: float
    reset_share: float
    studies: int
    seed: int

    @property
    def draws_trials(self) -> bool:
        trials = sum(cell.runs * cell.resets for cell in self.cells)
        few = sum(self._reset_sizes.values()) < _FEW_RESETS
        return trials <= (_MOST_TRIALS_ON_FEW_RESETS if few else _MOST_TRIALS_DRAWN)

    def simulate(self, rates: Sequence[float]) -> SimulatedStudies:
        """`rates` are the cells' true means over all trainings and starts."""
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
        ends = crossed_t(blocks, scale=self.scale, confidence=self.confidence)
        means = tuple(y.mean(axis=(1, 2)) for y in outcomes)
        return SimulatedStudies(*ends, self._denominator, means)

    def by_counts(self, rates: Sequence[float]) -> SimulatedStudies:
        """Draw each run's mean, and give the reset term the value it expects from those means."""
        true = [ndtr(limit) for limit in self._thresholds(rates)]
        observed: dict[int, Floats] = {}
        reset_variance = np.zeros(self.studies)
        for label in self._reset_sizes:
            members = [i for i, cell in enumerate(self.cells) if cell.reset_set == label]
            loadings = reset_loadings(np.array([rates[i] for i in members]), self.reset_share)
            shared = loadings @ self._normal(_RESET, members[0], loadings.shape[1])
            for i, loading, common in zip(members, loadings, shared, strict=True):
                observed[i] = self._run_means(i, true[i], float(loading @ loading), common)
            reset_variance += self._reset_variance({i: observed[i] for i in members}, loadings)
        totals: dict[Hashable, Floats] = {}
        for i, cell in enumerate(self.cells):
            totals[cell.run_set] = totals.get(cell.run_set, 0) + float(cell.weight) * observed[i].T
        tail, resets = upper_tail(self.confidence), sum(self._reset_sizes.values())
        t = stdtrit(max(resets - len(self._reset_sizes), 1), tail)
        squared = _run_term(list(totals.values()), tail) + t**2 * reset_variance
        estimate = np.sum([total.mean(axis=1) for total in totals.values()], axis=0)
        ends = _interval(estimate, squared, resets, self.scale, tail)
        means = tuple(observed[i].mean(axis=0) for i in range(len(self.cells)))
        return SimulatedStudies(*ends, self._denominator, means)

    def _run_means(self, index: int, true: Floats, correlation: float, common: Floats) -> Floats:
        resets = self.cells[index].resets
        own = self._generator(_TRIAL, index).binomial(resets, true) / resets - true
        mean = true + np.sqrt(max(1 - correlation, 0)) * own
        mean += np.sqrt(true * (1 - true) / resets) * common
        return np.asarray(np.clip(np.rint(mean * resets) / resets, 0, 1))

    def _reset_variance(self, observed: dict[int, Floats], loadings: Floats) -> Floats:
        """What the cells of one set of resets share, and the rest where no other run shows it."""
        resets = self.cells[next(iter(observed))].resets
        if resets == 1:
            return np.full(self.studies, np.inf)
        spreads = np.array(
            [
                float(self.cells[i].weight) * np.sqrt(mean * (1 - mean)).mean(axis=0)
                for i, mean in observed.items()
            ]
        )
        alone = np.array([self.cells[i].runs == 1 for i in observed])
        rest = (alone * np.maximum(1 - (loadings**2).sum(axis=1), 0)) @ spreads**2
        return np.asarray((((loadings.T @ spreads) ** 2).sum(axis=0) + rest) / (resets - 1))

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
    def _reset_sizes(self) -> dict[Hashable, int]:
        return {cell.reset_set: cell.resets for cell in self.cells}

    @property
    def _denominator(self) -> int:
        steps = ((cell.weight / (cell.runs * cell.resets)).denominator for cell in self.cells)
        return min(lcm(*steps), _LARGEST_DENOMINATOR)

    def _normal(self, stream: int, index: int, rows: int) -> Floats:
        return self._generator(stream, index).standard_normal((rows, self.studies))

    def _generator(self, stream: int, index: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream, index])


def detectable_sds(
    cells: Sequence[SimulatedCell], *, power: float, confidence: float, studies: int, seed: int
) -> float:
    """How far from the truth a value must lie for the interval to exclude it with this power.

    The unit is the SD of one trial, for independent normal trials and runs that do not differ.
    """
    rng, tail = np.random.default_rng(seed), upper_tail(confidence)
    totals: dict[Hashable, Floats] = {}
    alone = 0.0
    for cell in cells:
        error = float(cell.weight) / np.sqrt(cell.resets)
        means = error * rng.standard_normal((studies, cell.runs))
        totals[cell.run_set] = totals.get(cell.run_set, 0) + means
        alone += error**2 * (cell.runs == 1)
    sizes = {cell.reset_set: cell.resets for cell in cells}
    if min(sizes.values()) == 1:
        return np.inf
    df = sum(sizes.values()) - len(sizes)
    squared = stdtrit(df, tail) ** 2 * alone * rng.chisquare(df, studies) / df
    squared = squared + _run_term(list(totals.values()), tail)
    estimate = np.sum([total.mean(axis=1) for total in totals.values()], axis=0)
    return float(np.quantile(np.sqrt(squared) - estimate, power))
