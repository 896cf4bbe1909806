"""The means and the spread that a plan takes for a numeric metric: assumed, or from a pilot."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robotrial.analysis.planning.design import PlannedDesign
from robotrial.analysis.planning.notes import Assumed, PlanNote
from robotrial.analysis.planning.question import PlanQuestion
from robotrial.analysis.planning.truths import Means, Truth, as_written
from robotrial.analysis.table import TrialStatus, TrialTable
from robotrial.errors import InputError
from robotrial.protocol.planning import Assumption
from robotrial.protocol.schema import Claim
from robotrial.protocol.selection import Levels
from robotrial.stats.checks import Floats

_REACH_SDS = 100  # No effect further than this from the rule's numbers is sought.

Runs = list[Floats]
"""The values that each run of a cell gave."""


def with_means(
    question: PlanQuestion, claim: Claim, levels: Sequence[Levels], pilot: TrialTable | None
) -> PlanQuestion:
    """The question with each side's mean and the SD of a trial, if both are known. What `assume`
    gives comes before what the pilot shows."""
    assumption = claim.assume or Assumption()
    assumed = assumption.side_means(named_sides(claim))
    cells, share = _pilot_values(pilot, claim, levels, question.design)
    sd = assumption.sd or _pooled_sd(cells)
    if assumed is None and assumption.sd and not cells:
        raise InputError("assume has an sd and no means. Give the means too, or run a pilot.")
    if assumed is not None and not sd:
        raise InputError(
            f"assume has means, but the spread of {claim.metric} is not known. Add the SD of one "
            "trial, as in sd = 0.3, or run a pilot."
        )
    if not sd:
        return question.noting(Assumed("assume table unused")) if claim.assume else question
    notes: list[PlanNote] = []
    trials = sum(len(run) for runs in cells for run in runs)
    if assumed is None:
        notes.append(Assumed("means from pilot", (trials,)))
    if not assumption.sd:
        notes.append(Assumed("SD from pilot", (sd, trials)))
    if share < 1:
        notes.append(Assumed("values missing", (share,)))
    means = _piloted_means(question.design, cells) if assumed is None else assumed
    numbers = (*means, *(float(number) for _, _, number in claim.supported_if.thresholds))
    spread = sd + (assumption.run_sd or 0) + (assumption.task_sd or 0)
    reach = as_written(_short(4 * max(map(abs, numbers)) + _REACH_SDS * spread))
    if question.design.bounded:
        reach = Truth.of(*means).span[1]
        if not all(0 <= mean <= 1 for mean in means) or (sd > 0.5 and assumption.sd):
            raise InputError(
                f"{claim.metric} lies between 0 and 1. Assume means in that range, and an sd of "
                "0.5 at most."
            )
    return replace(
        question.noting(*notes),
        truth=Means(tuple(map(as_written, means)), reach),
        source="pilot" if assumed is None else "assumed",
        design=replace(question.design, sd=sd / math.sqrt(share)),
    )


def named_sides(claim: Claim) -> dict[str, tuple[str, ...]]:
    """The names by which `assume` knows a claim's sides."""
    return {"side": ("first", "second")} if claim.first else claim.compare


def pilot_run_spread(
    pilot: TrialTable | None, claim: Claim, levels: Sequence[Levels], design: PlannedDesign
) -> float | None:
    """The SD of runs' means beyond the noise of their trials, pooled over cells."""
    excess = [
        np.var([run.mean() for run in runs], ddof=1)
        - np.mean([run.var(ddof=1) / len(run) for run in runs])
        for runs in _pilot_values(pilot, claim, levels, design)[0]
        if len(runs) > 1 and min(map(len, runs)) > 1
    ]
    return math.sqrt(max(np.mean(excess), 0)) if excess else None


def _pilot_values(
    pilot: TrialTable | None, claim: Claim, levels: Sequence[Levels], design: PlannedDesign
) -> tuple[list[Runs], float]:
    """Each cell's values, or nothing unless all have some; and the share of resets that count."""
    by_levels = {frozenset(cell.levels.items()): cell for cell in (pilot.cells if pilot else ())}
    cells, shares = [], []
    for wanted in levels:
        cell = by_levels.get(frozenset(wanted.items()))
        if cell is None or cell.status is None or claim.metric not in cell.metrics:
            return [], 1.0
        values = cell.metrics[claim.metric]
        played = np.isin(cell.status, [TrialStatus.SUCCESS, TrialStatus.FAILURE])
        counts = played if claim.among == "all" else cell.status == TrialStatus.SUCCESS
        counts = counts & np.isfinite(values)
        if not counts.any():
            return [], 1.0
        cells.append([run[kept] for run, kept in zip(values, counts, strict=True) if kept.any()])
        shares.append(counts.sum() / played.sum())
    sides = len({cell.side for cell in design.cells})  # A pair needs a value on each.
    return cells, float(np.mean(shares) ** (sides if design.paired else 1))


def _pooled_sd(cells: Sequence[Runs]) -> float | None:
    """Of one trial around its run's mean. None where the pilot shows no spread."""
    runs = [run for own in cells for run in own if len(run) > 1]
    if not any(np.ptp(run) for run in runs):
        return None
    with np.errstate(over="ignore"):  # A diverged simulation can give values of any size.
        variance = np.average([r.var(ddof=1) for r in runs], weights=[len(r) - 1 for r in runs])
    return _short(math.sqrt(variance)) if math.isfinite(variance) else None


def _piloted_means(design: PlannedDesign, cells: Sequence[Runs]) -> tuple[float, ...]:
    means = [0.0] * len({cell.side for cell in design.cells})
    for cell, runs in zip(design.cells, cells, strict=True):
        means[cell.side] += abs(float(cell.weight)) * float(np.mean([run.mean() for run in runs]))
    return tuple(float(f"{mean:.12g}") for mean in means)


def _short(number: float) -> float:
    return float(f"{number:.3g}")
