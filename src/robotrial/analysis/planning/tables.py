"""Power over other sizes, rates, effects and numbers of runs than the planned ones."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from robotrial.analysis.planning.engines import Enumeration
from robotrial.analysis.planning.question import PlanQuestion
from robotrial.analysis.planning.results import Plan, SizePower, VerdictChances
from robotrial.analysis.planning.truths import as_written
from robotrial.protocol.resets import MOST_RESETS

_USUAL_SIZE = 100  # scales the tables of a plan that has no size
_EVERY_SIZE_UP_TO = 700  # Sampling would give the teeth of an exact curve a false rhythm.
_EXACT_POINTS = 120
_SIMULATED_POINTS = 12
_LARGE_SIZE = 20_000  # Exact points grow costly, and teeth too small to see.
_BASELINE_OFFSETS = tuple(Fraction(points, 100) for points in (-20, -10, 0, 10, 20))
_RUN_COUNTS = (2, 3, 5, 8, 12)


def with_tables(plan: Plan, question: PlanQuestion) -> Plan:
    if question.source:
        plan = replace(
            plan,
            power_curve=_power_curve(plan, question),
            runs_by_resets=_runs_by_resets(plan, question.fixed),
        )
    if plan.trials_per_arm is None:
        return plan
    step = _effect_step(plan, question)
    return replace(
        plan,
        sensitivity=_sensitivity(question, plan.trials_per_arm, step) if question.source else (),
        effect_curve=_effect_curve(plan, question, plan.trials_per_arm, step),
    )


def _power_curve(plan: Plan, question: PlanQuestion) -> tuple[SizePower, ...]:
    if question.stopping:  # Each cap has boundaries of its own, so a curve would take minutes.
        return ()
    marked = [n for n in (plan.trials_per_arm, plan.trials_needed, plan.stable_from) if n]
    widest = max(marked or [plan.formula or 0, _USUAL_SIZE])
    if not marked:
        widest = min(widest, (plan.search_limit or MOST_RESETS) // 2)
    largest = min(max(2 * widest, 10), MOST_RESETS)
    fine = isinstance(question.engine, Enumeration) and largest <= _LARGE_SIZE
    points = _EXACT_POINTS if fine else _SIMULATED_POINTS
    every = fine and largest <= _EVERY_SIZE_UP_TO
    spaced = range(1, largest + 1) if every else np.linspace(0, largest, points + 1)[1:]
    sizes = sorted({*marked, *(math.ceil(size) for size in spaced)})
    if isinstance(question.engine, Enumeration):
        powers = question.engine.powers(question.supported_if, question.truth, sizes).tolist()
    else:
        powers = [question.power(size) for size in sizes]
    return tuple(
        SizePower(trials=size, runs=plan.runs, power=float(power))
        for size, power in zip(sizes, powers, strict=True)
    )


def _runs_by_resets(plan: Plan, question: PlanQuestion) -> tuple[SizePower, ...]:
    if plan.runs == 1:
        return ()
    size = plan.trials_per_arm or _USUAL_SIZE
    sizes = sorted({max(size // 3, 2), size, *(min(size * k, MOST_RESETS) for k in (3, 10))})
    questions = {
        runs: replace(question, design=question.design.with_runs(runs))
        for runs in sorted({*_RUN_COUNTS, plan.runs} - {plan.runs})
    } | {plan.runs: question}
    return tuple(
        SizePower(trials=size, runs=runs, power=questions[runs].power(size))
        for runs in sorted(questions)
        for size in sizes
    )


def _effect_step(plan: Plan, question: PlanQuestion) -> Fraction:
    """A round step of about a quarter of the way from the null effect to the effect sought."""
    sought = question.truth.effect if question.source else as_written(plan.detectable or 0.2)
    distance = abs(sought - as_written(plan.false_positive_at or 0)) or Fraction(1, 10)
    steps = [Fraction(digits, 10**places) for places in range(2, 6) for digits in (10, 5, 2)]
    return next((step for step in steps if step <= distance / 3), steps[-1])


def _sensitivity(question: PlanQuestion, trials: int, step: Fraction) -> tuple[VerdictChances, ...]:
    truth = question.truth
    offsets = _BASELINE_OFFSETS if len(truth.rates) > 1 else (Fraction(0),)
    if question.studies(trials):
        offsets = offsets[::2]
    truths = [
        truth.moving_first(truth.effect + steps * step).shifted(offset)
        for offset in offsets
        for steps in range(-2, 3)
    ]
    return question.outcomes([truth for truth in truths if truth.possible], trials)


def _effect_curve(
    plan: Plan, question: PlanQuestion, trials: int, step: Fraction
) -> tuple[VerdictChances, ...]:
    marks = (plan.effect, plan.false_positive_at, plan.detectable)
    known = [as_written(mark) for mark in marks if mark is not None] or [question.truth.effect]
    low, high = question.effect_span
    first = min(max((min(known) // step - 2) * step, low), high)
    last = max(min((max(known) // step + 3) * step, high), low)
    fine = question.studies(trials) is None and trials <= _LARGE_SIZE
    points = 48 if fine else _SIMULATED_POINTS
    effects = {first + (last - first) * Fraction(i, points) for i in range(points + 1)}
    if question.source:
        effects.add(question.truth.effect)
    return question.outcomes([question.at_effect(effect) for effect in sorted(effects)], trials)
