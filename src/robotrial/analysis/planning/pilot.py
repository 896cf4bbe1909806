"""Read planning assumptions off a pilot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from robotrial.analysis.planning.wording import percent
from robotrial.analysis.table import Status, TrialTable
from robotrial.errors import listing
from robotrial.protocol.selection import Levels, label
from robotrial.stats import clopper_pearson
from robotrial.stats.power.signs import Counts

_MOST_CELLS_NAMED = 4


@dataclass(frozen=True, eq=False)
class PilotCell:
    """Each run's successes, out of its trials with an outcome."""

    levels: Levels
    successes: Counts
    trials: Counts

    @property
    def rate(self) -> Fraction:
        rates = map(Fraction, self.successes.tolist(), self.trials.tolist())
        return sum(rates, Fraction(0)) / len(self.trials)


def pilot_cells(pilot: TrialTable | None, wanted: Sequence[Levels]) -> tuple[PilotCell, ...]:
    """The wanted cells, or nothing unless every one has an outcome."""
    found = {}
    for cell in pilot.cells if pilot else ():
        successes = cell.counts[:, Status.SUCCESS]
        trials = successes + cell.counts[:, Status.FAILURE]
        if trials.any():
            tried = PilotCell(cell.levels, successes[trials > 0], trials[trials > 0])
            found[frozenset(cell.levels.items())] = tried
    keys = [frozenset(levels.items()) for levels in wanted]
    return tuple(found[key] for key in keys) if all(key in found for key in keys) else ()


def pilot_run_sd(cells: Sequence[PilotCell]) -> float | None:
    """The SD of runs' rates beyond their binomial noise, pooled over cells with several runs."""
    excess, weights = [], []
    for cell in cells:
        if len(cell.trials) > 1 and cell.trials.min() > 1:
            rates = cell.successes / cell.trials
            excess.append(rates.var(ddof=1) - np.mean(rates * (1 - rates) / (cell.trials - 1)))
            weights.append(len(rates) - 1)
    return math.sqrt(max(np.average(excess, weights=weights), 0)) if excess else None


def pilot_note(cells: Sequence[PilotCell]) -> str:
    counts = listing(map(_count, cells), most=_MOST_CELLS_NAMED)
    return (
        f"The rates come from the pilot: {counts}. A small pilot is noisy, and power at its rates "
        "is often too high."
    )


def _count(cell: PilotCell) -> str:
    successes, trials = int(cell.successes.sum()), int(cell.trials.sum())
    if len(cell.trials) > 1:
        return f"{label(cell.levels)} {successes}/{trials} over {len(cell.trials)} runs"
    lower, upper = (percent(round(float(end), 3)) for end in clopper_pearson(successes, trials))
    return f"{label(cell.levels)} {successes}/{trials} (95% interval {lower} to {upper})"
