"""Whether a claim has little chance of support as it is planned, and why."""

from dataclasses import replace

from robotrial.analysis.planning.criteria import limit, supported_effects
from robotrial.analysis.planning.question import PlanQuestion
from robotrial.analysis.planning.results import Plan, Shortfall

LITTLE = 0.75
"""Power is little under this share of its target: under 60%, for a target of 80%."""

_NEAR_CEILING = 0.2


def shortfall(plan: Plan, question: PlanQuestion) -> Shortfall | None:
    if plan.trials_per_arm is None or plan.false_positive is None:
        return None
    little = LITTLE * plan.target_power
    if plan.power is None:  # Without rates, only a size at which no effect has power is too small.
        # A rule such as `estimate == 0` holds on no stretch of effects, so none is "detectable".
        has_effects = bool(supported_effects(question.supported_if, question.truth.span))
        return Shortfall(reason="few trials") if has_effects and plan.detectable is None else None
    if plan.power >= little:
        return None
    if ceiling := _ceiling(question, plan.trials_per_arm, little):
        return ceiling
    if plan.limit_power is not None and plan.limit_power < plan.target_power:
        return Shortfall(reason="threshold")
    if plan.trials_needed is None and question.design.samples_tasks:
        return Shortfall(reason="few tasks")
    if plan.trials_needed is None and plan.runs > 1:
        return Shortfall(reason="few runs")
    return Shortfall(reason="few trials")


def _ceiling(question: PlanQuestion, trials: int, little: float) -> Shortfall | None:
    """Where the other side leaves so little room that a perfect policy would not do either."""
    truth, rule = question.truth, question.supported_if
    if len(truth.rates) != 2 or not question.design.bounded:
        return None
    low, high = truth.span
    confidence = question.design.confidence
    upward, downward = (limit(rule, end, confidence) == 1 for end in (high, low))
    if upward == downward:
        return None
    # The side that should win is the first if the rule wants more, and otherwise the second.
    loser = truth.rates[upward]
    room = 1 - loser
    best = replace(truth, rates=(loser + room, loser) if upward else (loser, loser + room))
    reachable = supported_effects(rule, (low, room) if upward else (-room, high))
    if reachable and room > _NEAR_CEILING:
        return None
    power = question.power(trials, best)
    return Shortfall(reason="ceiling", room=float(room), power=power) if power < little else None
