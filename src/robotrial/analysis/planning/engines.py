"""The two ways to find how often a rule holds in a design: exact sums, and simulation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from robotrial.analysis.methods import design_of
from robotrial.analysis.planning.criteria import criterion
from robotrial.analysis.planning.design import PlannedDesign
from robotrial.analysis.planning.truths import KINDS, Truth
from robotrial.protocol.rules import Rule
from robotrial.stats.checks import Floats
from robotrial.stats.crossed import CROSSED_T
from robotrial.stats.power.exact import exact_probability
from robotrial.stats.power.model import reset_share
from robotrial.stats.power.outcomes import Interval, Rows, one_rate_rows, paired_rows, unpaired_rows
from robotrial.stats.power.search import SizeSearch, search_exact, search_simulated
from robotrial.stats.power.signs import Counts, Signs
from robotrial.stats.power.simulation import Simulator

STUDIES = 2_000
FEWEST_STUDIES = 400
MOST_RUNS_DRAWN = 200_000  # over all studies: a claim on hundreds of runs gets fewer studies


@dataclass(frozen=True)
class Enumeration:
    design: PlannedDesign

    def chances(self, rules: Sequence[Rule], truths: Sequence[Truth], trials: int) -> Floats:
        """(truths, rules) probabilities."""
        rows = self._rows(np.array([truth.floats for truth in truths]).T, np.array([trials]))
        return np.stack([self._probability(rule, rows) for rule in rules], axis=1)

    def powers(self, rule: Rule, truth: Truth, sizes: ArrayLike) -> Floats:
        return self._probability(rule, self._rows(np.array(truth.floats), np.asarray(sizes)))

    def search(self, rule: Rule, truth: Truth, target: float) -> SizeSearch:
        variances = [rate * (1 - rate) for rate in truth.floats]
        covariance = self.design.correlation * float(np.prod(variances)) ** 0.5
        variance = sum(variances) - 2 * covariance * self.design.paired
        smallest = min(cell.size for cell in self.design.cells)
        spread = float(max(variance, 0) * smallest) ** 0.5
        return search_exact(partial(self.powers, rule, truth), target, spread)

    def _probability(self, rule: Rule, rows: Rows) -> Floats:
        interval = Interval(self.design.interval, self.design.confidence)
        return exact_probability(rows, interval, criterion(rule))

    def _rows(self, rates: Floats, sizes: Counts) -> Rows:
        if len(rates) == 1:
            return one_rate_rows(rates[0], sizes)
        if design_of(self.design.interval) == "paired":
            return paired_rows(rates[0], rates[1], sizes, self.design.correlation)
        n1, n0 = ([cell.resets(int(size)) for size in sizes] for cell in self.design.cells)
        return unpaired_rows(rates[0], n1, rates[1], n0)


@dataclass(frozen=True)
class Simulation:
    design: PlannedDesign
    anchor: Truth
    """The rates at which the design's correlation holds."""

    @property
    def studies(self) -> int:
        runs = sum(cell.runs for cell in self.design.cells)
        return max(FEWEST_STUDIES, min(STUDIES, MOST_RUNS_DRAWN // runs))

    def chances(self, rules: Sequence[Rule], truths: Sequence[Truth], trials: int) -> Floats:
        """(truths, rules) probabilities."""
        simulator = self.simulator(trials)
        studies = (self.signs(simulator, truth) for truth in truths)
        return np.array([[criterion(r).holds(signs).mean() for r in rules] for signs in studies])

    def search(self, rule: Rule, truth: Truth, target: float) -> SizeSearch:
        return search_simulated(
            lambda size: float(self.chances([rule], [truth], size)[0, 0]), target
        )

    def simulator(self, trials: int) -> Simulator:
        return Simulator(
            cells=self.design.simulated_cells(trials),
            scale=KINDS[len(self.anchor.rates)],
            confidence=self.design.confidence,
            run_sd=self.design.run_sd,
            reset_share=reset_share(*self.anchor.compared, self.design.correlation),
            studies=self.studies,
            seed=self.design.seed,
        )

    def signs(self, simulator: Simulator, truth: Truth) -> Signs:
        studies = simulator.simulate(self.design.cell_rates(truth))
        if self.design.interval == CROSSED_T:
            return studies.signs
        trials = np.full(simulator.studies, simulator.cells[0].resets)
        first, second = (np.rint(mean * trials).astype(np.int64) for mean in studies.means)
        rows = Rows.observed(second, trials)
        return partial(Interval(self.design.interval, self.design.confidence).signs, rows, first)


def engine_for(design: PlannedDesign, truth: Truth) -> Enumeration | Simulation:
    """Exact sums where the design allows them, and otherwise simulation."""
    if design.interval == CROSSED_T or design.tangled:
        return Simulation(design, truth)
    return Enumeration(design)
