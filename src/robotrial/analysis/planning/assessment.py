"""Answer a planning question: the size needed, and what a study of the planned size would do."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from robotrial.analysis.planning.budget import budget
from robotrial.analysis.planning.criteria import limit, null_effects, supported_effects
from robotrial.analysis.planning.engines import Enumeration, Simulation
from robotrial.analysis.planning.notes import SimulationLimit
from robotrial.analysis.planning.question import PlanQuestion
from robotrial.analysis.planning.results import Plan, SizePower
from robotrial.analysis.planning.tables import with_tables
from robotrial.analysis.planning.truths import KINDS
from robotrial.stats.power.search import LARGEST_SEARCHED, textbook_size
from robotrial.stats.power.simulation import detectable_sds

_NUMERIC_STUDIES_FACTOR = 10  # Run means alone are drawn, so studies are cheap.


# Bisection stops at this share of the distance from the null effect.
_EXACT_RESOLUTION = Fraction(1, 4000)
_SIMULATED_RESOLUTION = Fraction(1, 50)
_MOST_HALVINGS = 30
_FINEST = Fraction(1, 10**9)

_FLAT_GAIN = 0.06


def assess(question: PlanQuestion, *, tables: bool) -> Plan:
    """The plan for a claim about success rates. `tables` adds the tables and curves."""
    plan = _described(question)
    if question.source:
        plan = _sized(plan, question)
    if plan.trials_per_arm is not None:
        plan = _rated(plan, question, plan.trials_per_arm)
    if question.cost:
        power = question.power if question.source else None
        plan = replace(plan, budget=budget(question.cost, plan.trials_per_arm, power))
    if tables:
        plan = with_tables(plan, question)
    if isinstance(question.engine, Simulation):
        limits = (*_plateau(plan, question), *_simulation(plan, question.engine))
        plan = replace(plan, caveats=(*plan.caveats, *limits))
    return plan


def assess_numeric(question: PlanQuestion, metric: str, trials: int) -> Plan:
    """The plan for a numeric metric. Its spread is unknown, so distances are in SDs."""
    simulation = Simulation(question.design, question.truth)
    studies = _NUMERIC_STUDIES_FACTOR * simulation.studies
    sds = detectable_sds(
        simulation.cells(trials),
        power=question.target_power,
        confidence=question.design.confidence,
        studies=studies,
        seed=question.design.seed,
    )
    return replace(
        _described(question),
        metric=metric,
        correlation=None,
        run_sd=None,
        simulations=studies,
        detectable_sds=sds if math.isfinite(sds) else None,
        budget=budget(question.cost, trials, None) if question.cost else None,
    )


def _described(question: PlanQuestion) -> Plan:
    design, truth, engine = question.design, question.truth, question.engine
    simulations = engine.studies if isinstance(engine, Simulation) else None
    return Plan(
        name=question.name,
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
    found = question.engine.search(rule, truth, question.target_power)
    best = SizePower(trials=found.best_size, runs=plan.runs, power=found.best_power)
    return replace(
        plan,
        trials_per_arm=question.trials or found.first,
        trials_needed=found.first,
        stable_from=found.stable_from,
        formula=_formula(question),
        search_limit=LARGEST_SEARCHED,
        best=None if found.first else best,
        limit_power=limit(rule, truth.effect, plan.confidence),
    )


def _formula(question: PlanQuestion) -> int | None:
    truth, confidence = question.truth, question.design.confidence
    if len(truth.rates) != 2 or truth.effect == 0:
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
    exact = isinstance(question.engine, Enumeration)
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
