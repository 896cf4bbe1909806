"""Turn a protocol's claim into a planning question, at the protocol's own design and size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from robotrial.analysis.methods import design_of
from robotrial.analysis.planning import arguments
from robotrial.analysis.planning.design import PlannedDesign
from robotrial.analysis.planning.layout import ClaimDesign
from robotrial.analysis.planning.metrics import named_sides, pilot_run_spread, with_means
from robotrial.analysis.planning.notes import Assumed, PilotCount, RatesFromPilot
from robotrial.analysis.planning.question import PlanQuestion
from robotrial.analysis.planning.truths import Truth
from robotrial.analysis.table import TrialStatus, TrialTable
from robotrial.errors import InputError
from robotrial.protocol.planning import Assumption
from robotrial.protocol.schema import SUCCESS, Claim
from robotrial.protocol.selection import Levels
from robotrial.stats.power.signs import Counts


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


def claim_question(
    claim: Claim, layout: ClaimDesign, pilot: TrialTable | None, target_power: float
) -> PlanQuestion:
    question = PlanQuestion(
        name=claim.name,
        metric=claim.metric,
        design=layout.design,
        truth=Truth.of(*[0.5] * len(claim.sides)),
        source=None,
        supported_if=claim.supported_if,
        refuted_if=claim.refuted_if,
        target_power=target_power,
        trials=layout.resets,
        assumptions=tuple(_size_notes(layout)),
    )
    assumption = claim.assume or Assumption()
    if layout.design.numeric:
        question = with_means(question, claim, layout.levels, pilot)
        if question.source is None:
            return question
        run_sd = pilot_run_spread(pilot, claim, layout.levels, layout.design)
    else:
        if assumption.mean is not None or assumption.means or assumption.sd:
            raise InputError("mean, means and sd are for a numeric metric. Assume rates instead.")
        piloted = pilot_cells(pilot, layout.levels, claim.metric)
        question = _with_rates(question, assumption.side_rates(named_sides(claim)), piloted)
        run_sd = pilot_run_sd(piloted)
    question = _with_run_sd(_with_correlation(question, assumption), assumption, run_sd)
    return _with_task_sd(question, assumption)


def _size_notes(layout: ClaimDesign) -> Iterator[Assumed]:
    resets = sorted({cell.resets(layout.resets) for cell in layout.design.cells})
    if len(resets) > 1:
        yield Assumed("unequal resets", (resets[0], resets[-1]))
    if any(cell.id_set is not None for cell in layout.design.cells):
        yield Assumed("shared reset ids")
    runs = sorted({cell.runs for cell in layout.design.cells})
    if len(runs) > 1:
        yield Assumed("unequal runs", (runs[0], runs[-1]))


def _with_rates(
    question: PlanQuestion, assumed: tuple[float, ...] | None, piloted: Sequence[PilotCell]
) -> PlanQuestion:
    if assumed is not None:
        return replace(question, truth=Truth.of(*assumed), source="assumed")
    if not piloted:
        return question
    rates = [Fraction(0)] * len(question.truth.rates)
    cells = []
    for cell, tried in zip(question.design.cells, piloted, strict=True):
        rates[cell.side] += abs(cell.weight) * tried.rate
        cells.append(replace(cell, pilot_rate=float(tried.rate)))
    design = replace(question.design, cells=tuple(cells))
    question = replace(question, design=design, truth=Truth(tuple(rates)), source="pilot")
    return question.noting(RatesFromPilot(tuple(map(_count, piloted))))


def _with_correlation(question: PlanQuestion, assumption: Assumption) -> PlanQuestion:
    design, correlation = question.design, assumption.correlation
    starts = {cell.reset_set for cell in design.cells}
    if sum(cell.runs for cell in design.cells) == len(starts):
        unused = Assumed("correlation unused")
        return question.noting(unused) if correlation else question
    if correlation is None:
        return question.noting(_no_correlation_note(design))
    if design.numeric:
        return replace(question, design=replace(design, correlation=correlation))
    most = arguments.highest_correlation(question.truth)
    if question.source == "pilot" and correlation > most:
        question = question.noting(Assumed("correlation capped", (most,)))
        correlation = most
    arguments.admitted_correlation(correlation, question.truth)
    return replace(question, design=replace(design, correlation=correlation))


def _with_run_sd(
    question: PlanQuestion, assumption: Assumption, piloted: float | None
) -> PlanQuestion:
    design, run_sd = question.design, assumption.run_sd
    if design.runs == 1:
        unused = Assumed("run SD unused")
        return question.noting(unused) if run_sd else question
    if run_sd is None:
        run_sd = piloted
        question = question.noting(_run_sd_note(design, run_sd))
    elif design.bounded:
        rates = question.truth.floats if question.source == "assumed" else (0.5,) * 4
        arguments.admitted_run_sd(run_sd, tuple(rates[c.side] for c in design.cells if c.runs > 1))
    return replace(question, design=replace(design, run_sd=run_sd or 0.0))


def _no_correlation_note(design: PlannedDesign) -> Assumed:
    gains = design.paired and design_of(design.interval) != "unpaired"
    return Assumed("uncorrelated, paired" if gains else "uncorrelated, unpaired")


def _run_sd_note(design: PlannedDesign, piloted: float | None) -> Assumed:
    if piloted is None:
        return Assumed("no run SD")
    return Assumed("run spread from pilot" if design.numeric else "run SD from pilot", (piloted,))


def _with_task_sd(question: PlanQuestion, assumption: Assumption) -> PlanQuestion:
    if not question.design.samples_tasks:
        return question.noting(Assumed("task SD unused")) if assumption.task_sd else question
    if assumption.task_sd is None:
        return question.noting(Assumed("no task SD"))
    return replace(question, design=replace(question.design, task_sd=assumption.task_sd))


def pilot_cells(
    pilot: TrialTable | None, wanted: Sequence[Levels], metric: str = SUCCESS
) -> tuple[PilotCell, ...]:
    """The wanted cells, or nothing unless every one has an outcome."""
    found = {}
    for cell in pilot.cells if pilot else ():
        successes = cell.counts[:, TrialStatus.SUCCESS]
        trials = successes + cell.counts[:, TrialStatus.FAILURE]
        if metric != SUCCESS:
            values = cell.metrics.get(metric, np.empty((1, 0)))
            successes, trials = (values == 1).sum(axis=1), np.isfinite(values).sum(axis=1)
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


def _count(cell: PilotCell) -> PilotCount:
    runs = len(cell.trials)
    return PilotCount(cell.levels, int(cell.successes.sum()), int(cell.trials.sum()), runs)
