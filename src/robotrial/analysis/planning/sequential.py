"""How a study ends that is decided at its looks: by which rule, and after how many resets."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from scipy.special import ndtri

from robotrial.analysis.methods import design_of
from robotrial.analysis.planning.boundaries import EXACT_UP_TO
from robotrial.analysis.planning.criteria import criterion
from robotrial.analysis.planning.design import PlannedDesign
from robotrial.analysis.planning.truths import KINDS, Truth
from robotrial.protocol.rules import Rule
from robotrial.protocol.stopping import Look
from robotrial.stats.checks import Floats
from robotrial.stats.crossed import CROSSED_T
from robotrial.stats.power.outcomes import pair_chances
from robotrial.stats.power.search import LARGEST_SEARCHED, SizeSearch
from robotrial.stats.power.signs import Counts, Flags
from robotrial.stats.sequential.counts import Stops, stops
from robotrial.stats.sequential.paths import NormalStudies, Reading, count_paths, count_reading

STUDIES = 5_000
FEWEST_STUDIES = 500
MOST_RUNS_DRAWN = 100_000  # at each look, over all studies

_SIMULATED_RESOLUTION = 1.02  # Monte Carlo error blurs caps that are closer than this ratio.
_LONGEST_STRIDE = 4


@dataclass(frozen=True, eq=False)
class Sequential:
    """One claim at the looks of any cap, as if the study had no other claim."""

    name: str
    supported_if: Rule
    design: PlannedDesign
    looks_at: Callable[[int], tuple[Look, ...]]
    _summed: dict[int, Stops] = field(default_factory=dict)

    @property
    def studies(self) -> int:
        runs = sum({cell.run_set: cell.runs for cell in self.design.cells}.values())
        return max(FEWEST_STUDIES, min(STUDIES, MOST_RUNS_DRAWN // runs))

    def is_exact(self, cap: int) -> bool:
        kind = design_of(self.design.interval) or ""
        return not self.design.tangled and cap <= EXACT_UP_TO.get(kind, 0)

    def chances(self, rules: Sequence[Rule], truths: Sequence[Truth], trials: int) -> Floats:
        """(truths, rules) chances that each rule holds at the stop, with a cap of `trials`."""
        return self.endings(rules, truths, trials)[:, :-1]

    def endings(self, rules: Sequence[Rule], truths: Sequence[Truth], cap: int) -> Floats:
        """`chances`, with the mean resets at the stop as one more column."""
        if self.is_exact(cap):
            return self._summed_endings(rules, truths, cap)
        sizes = np.array([look.resets for look in self.looks_at(cap)])
        found = []
        for truth in truths:
            settled, *holds = self.simulate(rules, truth, cap, self.studies)
            stop = first_looks(settled)
            at_stop = (flags[stop, np.arange(len(stop))] for flags in holds)
            found.append([*map(np.mean, at_stop), sizes[stop].mean()])
        return np.array(found)

    def simulate(
        self, rules: Sequence[Rule], truth: Truth, cap: int, studies: int, stream: int = 0
    ) -> Flags:
        """(1 + rules, looks, studies): whether the claim is settled, and whether each rule holds.
        Studies of different streams are independent."""
        looks = self.looks_at(cap)
        rng = np.random.default_rng([self.design.seed, stream])
        readings = self._paths(truth, [look.resets for look in looks], studies, rng)
        found = []
        for look, reading in zip(looks, readings, strict=True):
            signs = reading(look.support_z)
            found.append([self.settled(look, reading), *(criterion(r).holds(signs) for r in rules)])
        return np.array(found).swapaxes(0, 1)

    def search(self, truth: Truth, target: float, guess: int) -> SizeSearch:
        """A cap with the power, where one reset less falls short. Each cap has boundaries of its
        own, so few are tried: the probit of power rises about as the root of the cap."""
        powers: dict[int, float] = {}
        short, enough, cap = 0, LARGEST_SEARCHED + 1, guess
        while enough > short + 1:
            cap = min(max(cap, short + 1), enough - 1)
            powers[cap] = float(self.chances([self.supported_if], [truth], cap)[0, 0])
            short, enough = (short, cap) if powers[cap] >= target else (cap, enough)
            bracketed = short > 0 and enough <= LARGEST_SEARCHED
            if bracketed and not self.is_exact(cap) and enough <= short * _SIMULATED_RESOLUTION:
                break
            if len(powers) < 4:
                cap = round(cap * self._stride(powers[cap], target))
            elif bracketed:
                cap = math.isqrt(short * enough)
            else:
                growth = 1 + 0.02 * 3 ** (len(powers) - 4)
                cap = round(cap * growth if short else cap / growth)
        best = max(powers, key=powers.__getitem__)
        return SizeSearch(enough if enough in powers else None, None, best, powers[best])

    def _stride(self, power: float, target: float) -> float:
        z = ndtri((1 + self.design.confidence) / 2)
        reached = max(z + ndtri(min(power, 0.9999)), 1e-3)
        return float(min(((z + ndtri(target)) / reached) ** 2, _LONGEST_STRIDE))

    def settled(self, look: Look, reading: Reading) -> Flags:
        """Whether each study's claim is supported or futile, as `analysis.looks` decides it."""
        rule = criterion(self.supported_if)
        supported = rule.holds(reading(look.support_z))
        if (z := look.futility_z.get(self.name)) is None:
            return supported
        signs = reading(abs(z) or 1)
        ends = ("lower", "upper") if z > 0 else ("upper", "lower") if z else ("estimate",) * 2
        meant = dict(zip(("lower", "upper"), ends, strict=True))

        def holds_for(estimate: Fraction | float) -> Flags:
            def with_estimate(quantity: str, number: Fraction) -> Counts:
                if quantity == "estimate":
                    return np.full(len(supported), (estimate > number) - (estimate < number))
                return signs(meant[quantity], number)

            return rule.holds(with_estimate)

        named = [number for quantity, _, number in rule.thresholds if quantity == "estimate"]
        estimates: set[Fraction | float] = {
            math.inf,
            -math.inf,
            *((a + b) / 2 for a in named for b in named),
        }
        return np.asarray(supported | ~np.any([holds_for(x) for x in estimates], axis=0))

    def _summed_endings(self, rules: Sequence[Rule], truths: Sequence[Truth], cap: int) -> Floats:
        looks, method = self.looks_at(cap), self.design.interval

        def ends(k: int, count: Counts, against: Counts) -> Flags:
            if k == len(looks) - 1:
                return np.ones(len(count), dtype=np.bool_)
            return self.settled(looks[k], count_reading(method, looks[k].resets, count, against))

        if cap not in self._summed:
            self._summed[cap] = stops(design_of(method) or "", [x.resets for x in looks], ends)
        found = self._summed[cap]
        values = np.vstack([np.zeros((len(rules), len(found.look))), found.resets])
        for k, look in enumerate(looks):
            own = slice(*np.searchsorted(found.look, [k, k + 1]))
            reading = count_reading(method, look.resets, found.count[own], found.against[own])
            values[:-1, own] = [criterion(rule).holds(reading(look.support_z)) for rule in rules]
        both, *alone, _ = np.array([self._pair_chances(truth) for truth in truths]).T
        means = found.means(values, np.array(alone) + both * (found.design != "paired"))
        return np.clip(means, 0, [*[1] * len(rules), cap])

    def _pair_chances(self, truth: Truth) -> Floats:
        first, second = (*truth.floats, 0.0)[:2]
        return pair_chances(first, second, self.design.correlation * self.design.paired)

    def _paths(
        self, truth: Truth, sizes: list[int], studies: int, rng: np.random.Generator
    ) -> Iterator[Reading]:
        design = self.design
        if design.interval != CROSSED_T:
            return count_paths(design.interval, self._pair_chances(truth), sizes, studies, rng)
        return NormalStudies(
            cells=design.simulated_cells(sizes[-1]),
            scale=KINDS[len(truth.rates)] if design.bounded else "numeric",
            means=tuple(design.cell_rates(truth)),
            sd=design.sd,
            run_sd=design.run_sd,
            correlation=design.correlation,
            sampled_tasks=design.tasks * design.samples_tasks,
            task_sd=design.task_sd,
            studies=studies,
        ).paths(sizes, rng)


def first_looks(settled: Flags) -> Counts:
    """Where each study stops, from (looks, studies) flags: when it is settled, or at the last."""
    return np.where(settled.any(axis=0), settled.argmax(axis=0), len(settled) - 1)


def together(claims: Sequence[tuple[Sequential, Truth]], cap: int) -> tuple[float, float]:
    """For a study of several claims, taken as independent: the chance that it supports them all,
    and its mean resets."""
    studies = min(engine.studies for engine, _ in claims)
    settled, supported = np.logical_and.reduce(
        [
            engine.simulate([engine.supported_if], truth, cap, studies, stream)
            for stream, (engine, truth) in enumerate(claims)
        ]
    )
    stop = first_looks(settled)
    sizes = np.array([look.resets for look in claims[0][0].looks_at(cap)])
    return float(supported[stop, np.arange(studies)].mean()), float(sizes[stop].mean())
