"""What a reader must know about one plan, said only where it applies."""

import re
from collections.abc import Iterator

from robotrial.analysis.planning.engines import Simulation
from robotrial.analysis.planning.question import Question
from robotrial.analysis.planning.results import Plan
from robotrial.analysis.planning.truths import as_written
from robotrial.analysis.planning.wording import (
    by_luck,
    chance,
    effect_text,
    percent,
    size_text,
    too_lenient,
)

_FLAT_GAIN = 0.06


def caveats(plan: Plan, question: Question) -> Iterator[str]:
    yield from _teeth(plan)
    yield from _rule(plan, question)
    if isinstance(question.engine, Simulation):
        yield from _plateau(plan, question)
        yield from _simulation(plan, question.engine)


def _teeth(plan: Plan) -> Iterator[str]:
    if plan.best is not None and plan.trials_per_arm is None:
        size, power = size_text(plan, plan.best.trials), chance(plan.best.power, plan.target_power)
        yield f"The best of the sizes tried is {size}, with {power} power."
    if plan.trials_needed is None or plan.stable_from == plan.trials_needed:
        return
    target = percent(plan.target_power)
    if plan.stable_from is not None:
        yield (
            f"Counts are whole, so power is saw-toothed: it first reaches {target} at "
            f"{plan.trials_needed:,}, and stays there only from {plan.stable_from:,}."
        )
    elif by_luck(plan):
        yield (
            f"Power reaches {target} only by the luck of a small study: with more trials it tends "
            f"to {percent(plan.limit_power or 0)}, as the true value does not clear the rule."
        )
    elif plan.method == "exact":
        yield f"Power still dips under {target} at {plan.search_limit:,}, where the search ends."


def _rule(plan: Plan, question: Question) -> Iterator[str]:
    if plan.trials_per_arm is None:
        return
    if plan.false_positive is None or plan.false_positive_at is None:
        yield "The rule excludes no true value, so it has no false-positive rate and shows little."
        return
    if too_lenient(plan):
        yield (
            f"A false-positive rate of {chance(plan.false_positive)} is far over the "
            f"{percent((1 - plan.confidence) / 2)} that one end of the interval promises."
        )
    null = as_written(plan.false_positive_at)
    thresholds = question.supported_if.thresholds
    conjunction = re.search(r"\b(or|not)\b", plan.supported_if) is None
    for end, operators, word in (("lower", (">", ">="), "above"), ("upper", ("<", "<="), "below")):
        bounds = {n for quantity, op, n in thresholds if quantity == end and op in operators}
        demands = {
            n for quantity, op, n in thresholds if quantity == "estimate" and op in operators
        }
        further = [n for n in demands if n != null and (n > null) == (end == "lower")]
        if bounds == {null} and len(further) == 1 and conjunction:
            yield (
                f"Support would show a true value {word} {effect_text(plan, float(null))}, not "
                f"one {word} {effect_text(plan, float(further[0]))}. That takes "
                f'"{end} {operators[0]} {float(further[0]):g}".'
            )


def _plateau(plan: Plan, question: Question) -> Iterator[str]:
    """Where the curve is flat, a Monte Carlo error of one point moves the size a long way."""
    if plan.trials_needed is None or not plan.run_sd or plan.power_error is None:
        return
    doubled = question.power(2 * plan.trials_needed)
    if doubled < min(plan.target_power + _FLAT_GAIN, (plan.target_power + 1) / 2):
        yield (
            f"Power is nearly flat here ({chance(doubled, plan.target_power)} with twice the "
            "resets needed), so that size is only a rough figure. More runs are the surer way."
        )


def _simulation(plan: Plan, simulation: Simulation) -> Iterator[str]:
    if plan.trials_per_arm and not simulation.simulator(plan.trials_per_arm).draws_trials:
        yield (
            "At this size the simulation draws each run's count instead of each trial, a "
            "large-sample approximation."
        )
    cells = [cell for cell in simulation.design.cells if cell.runs > 1]
    trainings = {cell.run_set for cell in cells}
    if plan.run_sd and len({(cell.run_set, cell.side) for cell in cells}) > len(trainings):
        yield (
            "The sides share checkpoints, yet each side is simulated with its own variation "
            "between runs. If a good run is good on every side, power is higher."
        )
