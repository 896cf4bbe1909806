"""Turn a protocol's claim into a planning question, at the protocol's own design and size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from robotrial.analysis.planning import arguments
from robotrial.analysis.planning.design import Design
from robotrial.analysis.planning.layout import ClaimDesign
from robotrial.analysis.planning.question import Question
from robotrial.analysis.planning.truths import Truth
from robotrial.analysis.planning.wording import percent, points
from robotrial.analysis.table import Status, TrialTable
from robotrial.errors import listing
from robotrial.protocol.planning import Assumption
from robotrial.protocol.schema import SUCCESS, Claim
from robotrial.protocol.selection import Levels, label
from robotrial.stats import clopper_pearson
from robotrial.stats.intervals import UNPAIRED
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


def claim_question(
    claim: Claim, layout: ClaimDesign, pilot: TrialTable | None, target_power: float
) -> Question:
    question = Question(
        name=claim.name,
        design=layout.design,
        truth=Truth.of(*[0.5] * len(claim.sides)),
        source=None,
        supported_if=claim.supported_if,
        refuted_if=claim.refuted_if,
        target_power=target_power,
        trials=layout.resets,
        assumptions=tuple(_size_notes(layout)),
    )
    if claim.metric != SUCCESS:
        unused = f"The assume table is about success rates, so it is not used for {claim.metric}."
        return _noted(question, unused) if claim.assume else question
    piloted = pilot_cells(pilot, layout.levels)
    assumption = claim.assume or Assumption()
    named = {"side": ("first", "second")} if claim.first else claim.compare
    question = _with_rates(question, assumption.side_rates(named), piloted)
    return _with_run_sd(_with_correlation(question, assumption), assumption, piloted)


def _size_notes(layout: ClaimDesign) -> Iterator[str]:
    resets = sorted({cell.resets(layout.resets) for cell in layout.design.cells})
    if len(resets) > 1:
        yield (
            f"The cells have {resets[0]:,} to {resets[-1]:,} resets. Sizes are those of the "
            "largest cell, with the others in proportion."
        )
    if any(cell.id_set is not None for cell in layout.design.cells):
        yield (
            "The tasks share reset ids, so the interval is clustered by id. Power is for tasks "
            "that draw unrelated starts from an id, and is lower if they draw alike."
        )
    runs = sorted({cell.runs for cell in layout.design.cells})
    if len(runs) > 1:
        yield f"The cells have {runs[0]} to {runs[-1]} runs, and each is planned with its own."


def _with_rates(
    question: Question, assumed: tuple[float, ...] | None, piloted: Sequence[PilotCell]
) -> Question:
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
    return _noted(question, pilot_note(piloted))


def _with_correlation(question: Question, assumption: Assumption) -> Question:
    design, correlation = question.design, assumption.correlation
    starts = {cell.reset_set for cell in design.cells}
    if sum(cell.runs for cell in design.cells) == len(starts):
        unused = "No two trials of this claim share a reset, so its correlation is not used."
        return _noted(question, unused) if correlation else question
    if correlation is None:
        return _noted(question, _no_correlation_note(design))
    most = arguments.highest_correlation(question.truth)
    if question.source == "pilot" and correlation > most:
        question = _noted(question, f"The pilot's rates admit a correlation of {most:.2f} at most.")
        correlation = most
    arguments.admitted_correlation(correlation, question.truth)
    return replace(question, design=replace(design, correlation=correlation))


def _with_run_sd(
    question: Question, assumption: Assumption, piloted: Sequence[PilotCell]
) -> Question:
    design, run_sd = question.design, assumption.run_sd
    if design.runs == 1:
        unused = "Each cell has one checkpoint, so run_sd is not used."
        return _noted(question, unused) if run_sd else question
    if run_sd is None:
        run_sd = pilot_run_sd(piloted)
        question = _noted(question, _run_sd_note(run_sd))
    elif question.source == "assumed":
        rates = question.truth.floats
        arguments.admitted_run_sd(run_sd, tuple(rates[c.side] for c in design.cells if c.runs > 1))
    return replace(question, design=replace(design, run_sd=run_sd or 0.0))


def _no_correlation_note(design: Design) -> str:
    gains = design.paired and design.interval not in UNPAIRED
    return (
        "Outcomes from one reset are taken as uncorrelated. If some starts are harder than others, "
        f"power {'is usually higher' if gains else 'may be lower'}."
    )


def _run_sd_note(piloted: float | None) -> str:
    if piloted is None:
        return (
            "No run_sd is assumed, so these figures are the best case, in which every training "
            "has the same true rate."
        )
    return (
        f"The SD between runs, {points(round(piloted, 3)).lstrip('+')} points, comes from the "
        "pilot, whose few runs show it only roughly."
    )


def _noted(question: Question, note: str) -> Question:
    return replace(question, assumptions=(*question.assumptions, note))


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
