"""Answer a planning question: the size needed, and what a study of the planned size would do."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from robotrial.analysis.planning.budget import budget
from robotrial.analysis.planning.criteria import limit, null_effects, supported_effects
from robotrial.analysis.planning.engines import Simulation
from robotrial.analysis.planning.notes import SimulationLimit
from robotrial.analysis.planning.question import PlanQuestion
from robotrial.analysis.planning.results import (
    Collapse,
    Expected,
    Plan,
    PlannedLook,
    SizePower,
    StoppingPlan,
)
from robotrial.analysis.planning.sequential import Sequential
from robotrial.analysis.planning.shortfall import shortfall
from robotrial.analysis.planning.tables import with_tables
from robotrial.analysis.planning.truths import KINDS, Means, as_written
from robotrial.protocol.rules import Rule
from robotrial.stats.collapse import chance_missed, erasing_share, runs_to_rule_out
from robotrial.stats.crossed import CROSSED_T
from robotrial.stats.power.search import LARGEST_SEARCHED, textbook_size

# Bisection stops at this share of the distance from the null effect.
_EXACT_RESOLUTION = Fraction(1, 4000)
_SIMULATED_RESOLUTION = Fraction(1, 50)
_MOST_HALVINGS = 30
_FINEST = Fraction(1, 10**9)

_FLAT_GAIN = 0.06
_MORE_RESETS = 10


def assess(question: PlanQuestion, *, tables: bool) -> Plan:
    """The plan for a claim about rates or known means. `tables` adds the tables and curves."""
    plan = _described(question)
    if question.source:
        plan = _sized(plan, question)
    if plan.trials_per_arm is not None:
        plan = _rated(plan, question, plan.trials_per_arm)
    if question.stopping and plan.trials_per_arm is not None:
        plan = _with_stopping(plan, question, plan.trials_per_arm)
    plan = replace(plan, shortfall=shortfall(plan, question), collapse=_collapse(plan, question))
    if question.cost:
        power = question.power if question.source else None
        fixed = plan.stopping.fixed_trials if plan.stopping else None
        priced = budget(question.cost, plan.trials_per_arm, power, plan.expected_trials, fixed)
        plan = replace(plan, budget=priced)
    if tables and not plan.numeric:
        plan = with_tables(plan, question)
    if isinstance(question.engine, Sequential) and plan.interval == CROSSED_T:
        plan = replace(plan, caveats=(*plan.caveats, SimulationLimit("normal model")))
    if isinstance(question.engine, Simulation):
        limits = (*_plateau(plan, question), *_simulation(plan, question.engine))
        plan = replace(plan, caveats=(*plan.caveats, *limits))
    return plan


def in_sds(question: PlanQuestion) -> PlanQuestion:
    """For a metric whose spread is unknown: whether it is above zero, in units of its SD."""
    return replace(
        question,
        design=replace(question.design, sd=1.0, bounded=False),
        truth=Means((Fraction(0),) * len(question.truth.rates)),
        supported_if=Rule.parse("lower > 0"),
        refuted_if=None,
    )


def assess_in_sds(question: PlanQuestion) -> Plan:
    """The plan for a numeric metric whose spread is unknown."""
    plan = assess(in_sds(question), tables=False)
    return replace(
        _described(question),
        correlation=None,
        run_sd=None,
        detectable_sds=plan.detectable,
        expected_trials=plan.expected_trials,
        stopping=plan.stopping,
        budget=plan.budget,
    )


def _described(question: PlanQuestion) -> Plan:
    design, truth = question.design, question.truth
    simulations = question.studies(question.trials)
    return Plan(
        name=question.name,
        metric=question.metric,
        numeric=design.numeric,
        sd=design.sd,
        task_sd=design.task_sd if design.samples_tasks else None,
        trials_per_arm=question.trials,
        kind=KINDS[len(truth.rates)],
        source=question.source,
        rates=truth.floats if question.source else None,
        effect=float(truth.effect) if question.source else None,
        supported_if=str(question.supported_if),
        refuted_if=str(question.refuted_if) if question.refuted_if else None,
        interval=design.interval,
        confidence=design.confidence,
        target_power=question.target_power,
        paired=design.paired,
        correlation=design.correlation if design.paired or design.correlation else None,
        tasks=design.tasks,
        runs=design.runs,
        run_sd=design.run_sd if design.runs > 1 else None,
        method="simulation" if simulations else "exact",
        simulations=simulations,
        caveats=question.assumptions,
    )


def _sized(plan: Plan, question: PlanQuestion) -> Plan:
    rule, truth = question.supported_if, question.truth
    found = question.needed
    simulations = question.studies(question.trials or found.first or found.best_size)
    best = SizePower(trials=found.best_size, runs=plan.runs, power=found.best_power)
    return replace(
        plan,
        trials_per_arm=question.trials or found.first,
        method="simulation" if simulations else "exact",
        simulations=simulations,
        trials_needed=found.first,
        stable_from=found.stable_from,
        formula=_formula(question),
        search_limit=LARGEST_SEARCHED,
        best=None if found.first else best,
        limit_power=limit(rule, truth.effect, plan.confidence),
    )


def _with_stopping(plan: Plan, question: PlanQuestion, cap: int) -> Plan:
    """Add the looks, the mean sizes, and the study without looks."""
    assert question.stopping is not None
    fixed, known = question.fixed, question.source is not None
    size = fixed.needed.first if known else None
    null = next((o for o in plan.outcomes if o.effect == plan.false_positive_at), None)
    nothing = question.truth.moving_all(as_written(null.effect)) if null else None
    stubborn = known and (plan.runs > 1 or question.design.samples_tasks)
    stopping = StoppingPlan(
        every=question.stopping.every,
        looks=tuple(
            PlannedLook(
                resets=x.resets, support_z=x.support_z, futility_z=x.futility_z.get(plan.name or "")
            )
            for x in question.looks_at(cap)
        ),
        fixed_trials=size,
        fixed_power=fixed.power(size) if size else None,
        fixed_false_positive=fixed.power(size, nothing) if size and nothing else None,
        power_without_looks=fixed.power(cap) if known else None,
        power_with_more_resets=fixed.power(_MORE_RESETS * cap) if stubborn else None,
    )
    expected = Expected(
        planned=plan.outcomes[0].mean_trials if known else None,
        no_effect=null.mean_trials if null else None,
        at_threshold=plan.kind == "rate" or bool(plan.false_positive_at),
    )
    return replace(plan, stopping=stopping, expected_trials=expected)


def _collapse(plan: Plan, question: PlanQuestion) -> Collapse | None:
    """For a gain in a rate across trainings: the runs that would show collapsed ones."""
    truth, design = question.truth, question.design
    margin = float(truth.effect) - (plan.false_positive_at or 0)
    if not (plan.limit_power == 1 and design.bounded and len(truth.rates) == 2 and margin):
        return None
    better = int(margin < 0)
    runs = min(cell.runs for cell in design.cells if cell.side == better)
    if runs == 1 or not truth.rates[better]:
        return None
    share = erasing_share(abs(margin), truth.floats[better])
    return Collapse(
        share=share, missed=chance_missed(share, runs), runs_needed=runs_to_rule_out(share)
    )


def _formula(question: PlanQuestion) -> int | None:
    truth, confidence = question.truth, question.design.confidence
    if len(truth.rates) != 2 or truth.effect == 0 or question.design.numeric:
        return None
    mean, effect = float(sum(truth.rates) / 2), float(truth.effect)
    size = textbook_size(mean, effect, power=question.target_power, confidence=confidence)
    return math.ceil(size) if math.isfinite(size) else None


def _rated(plan: Plan, question: PlanQuestion, trials: int) -> Plan:
    """Add how often each verdict comes at this size, when the claim is true and when it is not."""
    truth = question.truth
    nulls = null_effects(question.supported_if, truth, plan.confidence)
    assumed = [truth] if question.source else []
    reversible = question.source and len(truth.rates) > 1 and -truth.effect not in (0, *nulls)
    reverse = [truth.moving_all(-truth.effect)] if reversible else []
    outcomes = question.outcomes([*assumed, *map(truth.moving_all, nulls), *reverse], trials)
    at_nulls = outcomes[len(assumed) : len(assumed) + len(nulls)]
    worst = max(at_nulls, key=lambda outcome: outcome.supported, default=None)
    power = outcomes[0].supported if assumed else None
    false_positive = worst.supported if worst else None
    return replace(
        plan,
        power=power,
        kill_rate=outcomes[0].refuted if assumed else None,
        false_positive=false_positive,
        false_positive_at=worst.effect if worst else None,
        detectable=detectable(question, trials, nulls),
        power_error=_standard_error(power, plan.simulations),
        false_positive_error=_standard_error(false_positive, plan.simulations),
        outcomes=outcomes,
    )


def _standard_error(chance: float | None, studies: int | None) -> float | None:
    """The Monte Carlo standard error of a simulated chance.

    One study is added to each side, so that none or all of them is not called certain.
    """
    if chance is None or studies is None:
        return None
    padded = (chance * studies + 1) / (studies + 2)
    return math.sqrt(padded * (1 - padded) / studies)


def detectable(question: PlanQuestion, trials: int, nulls: tuple[Fraction, ...]) -> float | None:
    """Walk from the nearest null effect to those that the rule supports; None if none has power."""
    if not nulls:
        return None
    low, high = question.effect_span
    null = min(nulls, key=lambda null: (abs(null - question.truth.effect), null))
    short = min(max(null, low), high)
    for effect in _landings(question, null):
        if _enough(question, trials, effect):
            return float(_rounded(_bisect(question, trials, null, short, effect), null, effect))
        short = effect
    return None


def _landings(question: PlanQuestion, null: Fraction) -> list[Fraction]:
    """Effects worth trying, outwards from the null on the side where the rule is supported."""
    span, assumed = question.effect_span, question.truth.effect
    middles = supported_effects(question.supported_if, span)
    sides = {math.copysign(1, middle - null) for middle in middles}
    side = math.copysign(1, assumed - null)
    if sides and side not in sides:
        side = -side
    effects = {effect for effect in (assumed, *middles, *span) if (effect - null) * side > 0}
    return sorted(effects, key=lambda effect: abs(effect - null))


def _bisect(
    question: PlanQuestion, trials: int, null: Fraction, short: Fraction, enough: Fraction
) -> Fraction:
    exact = question.studies(trials) is None
    resolution = _EXACT_RESOLUTION if exact else _SIMULATED_RESOLUTION
    for _ in range(_MOST_HALVINGS):
        if abs(enough - short) <= resolution * abs(enough - null):
            break
        middle = (short + enough) / 2
        short, enough = (short, middle) if _enough(question, trials, middle) else (middle, enough)
    return enough


def _rounded(found: Fraction, null: Fraction, furthest: Fraction) -> Fraction:
    """The effect, rounded away from the null to three digits of its distance from it."""
    distance = max(abs(found - null), _FINEST)
    unit = Fraction(10) ** (math.floor(math.log10(distance)) - 2)
    if furthest > null:
        return min(math.ceil(found / unit) * unit, furthest)
    return max(math.floor(found / unit) * unit, furthest)


def _enough(question: PlanQuestion, trials: int, effect: Fraction) -> bool:
    return question.power(trials, question.at_effect(effect)) >= question.target_power


def _plateau(plan: Plan, question: PlanQuestion) -> Iterator[SimulationLimit]:
    """A note if power is so flat that Monte Carlo error moves the needed size a long way."""
    if plan.trials_needed is None or not plan.run_sd or plan.power_error is None:
        return
    doubled = question.power(2 * plan.trials_needed)
    if doubled < min(plan.target_power + _FLAT_GAIN, (plan.target_power + 1) / 2):
        yield SimulationLimit("flat power", (doubled,))


def _simulation(plan: Plan, simulation: Simulation) -> Iterator[SimulationLimit]:
    if plan.trials_per_arm and not simulation.simulator(plan.trials_per_arm).draws_trials:
        yield SimulationLimit("counts drawn")
    cells = [cell for cell in simulation.design.cells if cell.runs > 1]
    trainings = {cell.run_set for cell in cells}
    if plan.run_sd and len({(cell.run_set, cell.side) for cell in cells}) > len(trainings):
        yield SimulationLimit("shared checkpoints")
