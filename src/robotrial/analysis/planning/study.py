"""Plan every claim of a protocol."""

import math
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from typing import Any

from robotrial.analysis.grid import Grid
from robotrial.analysis.planning.arguments import highest_correlation
from robotrial.analysis.planning.assessment import assess, assess_in_sds, in_sds
from robotrial.analysis.planning.boundaries import cap_of, stopping_rule
from robotrial.analysis.planning.budget import Cost, budget
from robotrial.analysis.planning.claims import claim_question
from robotrial.analysis.planning.layout import ClaimDesign, blank_grid, lay_out
from robotrial.analysis.planning.question import PlanQuestion
from robotrial.analysis.planning.results import Budget, Expected, Plan, SuccessAlone
from robotrial.analysis.planning.sequential import together
from robotrial.analysis.planning.truths import as_written
from robotrial.analysis.table import TrialTable
from robotrial.errors import InputError
from robotrial.protocol.conditions import Condition, conditions
from robotrial.protocol.planning import Assumption
from robotrial.protocol.rules import Rule
from robotrial.protocol.schema import SUCCESS, Claim, Protocol
from robotrial.protocol.stopping import Look

HEADLINE_FIELDS = ("trials_per_arm", "stable_from", "formula", "power", "false_positive")


@dataclass(frozen=True, kw_only=True)
class StudyPlan:
    claims: tuple[Plan, ...]
    budget: Budget | None = None
    """Of the whole study. Each claim's own `budget` has its power at the size that fits."""
    expected_trials: Expected | None = None
    """With `[stopping]`: the mean resets until all claims are settled."""
    power_of_all: float | None = None
    """With several claims that all have a power: the chance of support for all of them, if they
    are independent."""

    def to_json(self) -> dict[str, Any]:
        """The headline fields are those of the first claim with rates, or else of the first."""
        first = min(self.claims, key=lambda claim: claim.source is None, default=None)
        return {
            **{field: getattr(first, field) if first else None for field in HEADLINE_FIELDS},
            "expected_trials": asdict(self.expected_trials) if self.expected_trials else None,
            "power_of_all": self.power_of_all,
            "claim": first.name if first else None,
            "claims": [claim.to_json() for claim in self.claims],
            "budget": asdict(self.budget) if self.budget else None,
        }


def plan_protocol(
    protocol: Protocol,
    pilot: TrialTable | None = None,
    *,
    tables: bool = True,
    post_hoc: Collection[int] = (),
    looks: tuple[Look, ...] = (),
) -> StudyPlan:
    """Each claim at the protocol's size, from its assumed rates or else the pilot's.

    `tables=False` leaves out the sensitivity tables and the curves, and changes no other figure.
    `post_hoc` has the positions of conditions that were added after an outcome. `looks` are those
    of a frozen study.
    """
    resolved = conditions(protocol)
    grid = blank_grid(protocol, resolved, post_hoc)
    stopping = stopping_rule(protocol, resolved, post_hoc)
    cap = cap_of(resolved, post_hoc) if stopping else None
    questions, claims = [], []
    for claim in protocol.claims:
        layout = lay_out(protocol, claim, grid)
        question = replace(
            _question(claim, layout, pilot, protocol.plan.power),
            cost=_cost(protocol, resolved, layout.resets),
            stopping=stopping,
            frozen_looks=looks,
        )
        if not layout.design.numeric or question.source:
            alone = _success_alone(protocol, claim, grid, pilot) if question.source else None
            claims.append(replace(assess(question, tables=tables), success_alone=alone))
            questions.append(question)
        else:
            claims.append(assess_in_sds(question))
            questions.append(in_sds(question))
    power_of_all, expected = _together(questions, claims, cap)
    largest = max(len(condition.setup.resets) for condition in resolved)
    cost = _cost(protocol, resolved, largest)
    sizes = [plan.stopping.fixed_trials or 0 if plan.stopping else 0 for plan in claims]
    fixed = max(sizes) if sizes and all(sizes) else None
    return StudyPlan(
        claims=tuple(claims),
        budget=budget(cost, largest, None, expected, fixed) if cost else None,
        expected_trials=expected,
        power_of_all=power_of_all,
    )


def _together(
    questions: Sequence[PlanQuestion], plans: Sequence[Plan], cap: int | None
) -> tuple[float | None, Expected | None]:
    """A study's `power_of_all` and `expected_trials`."""
    if len(plans) < 2:
        return None, plans[0].expected_trials if plans else None
    powers = [plan.power for plan in plans if plan.power is not None]
    if cap is None:
        return math.prod(powers) if len(powers) == len(plans) else None, None
    power, planned = None, None
    if len(powers) == len(plans):
        power, planned = together([(q.sequential, q.truth) for q in questions], cap)
    nulls = [
        (question.sequential, question.truth.moving_all(as_written(plan.false_positive_at or 0)))
        for question, plan in zip(questions, plans, strict=True)
    ]
    other = any(plan.expected_trials and plan.expected_trials.at_threshold for plan in plans)
    return power, Expected(planned=planned, no_effect=together(nulls, cap)[1], at_threshold=other)


def _success_alone(
    protocol: Protocol, claim: Claim, grid: Grid, pilot: TrialTable | None
) -> SuccessAlone | None:
    """What it takes to tell a metric's two sides apart by success, where their rates are known."""
    if claim.metric in protocol.rates or len(claim.sides) != 2:
        return None
    assumption = claim.assume or Assumption()
    kept = Assumption(rates=assumption.rates)
    changes = {"metric": SUCCESS, "among": "all", "interval": None, "assume": kept}
    plain = claim.model_copy(update=changes)
    question = _question(plain, lay_out(protocol, plain, grid), pilot, protocol.plan.power)
    if question.source is None:
        return None
    # Success gains from pairing as the metric does, as far as its rates admit.
    correlation = min(assumption.correlation or 0, highest_correlation(question.truth))
    design = replace(question.design, correlation=correlation)
    rule = Rule.parse("upper < 0" if question.truth.effect < 0 else "lower > 0")
    question = replace(question, supported_if=rule, design=design)
    needed = question.needed.first if question.truth.effect else None
    return SuccessAlone(rates=question.truth.floats, supported_if=str(rule), trials_needed=needed)


def _question(
    claim: Claim, layout: ClaimDesign, pilot: TrialTable | None, power: float
) -> PlanQuestion:
    try:
        return claim_question(claim, layout, pilot, power)
    except InputError as error:
        raise InputError(f'claim "{claim.name}": {error}') from None


def _cost(protocol: Protocol, resolved: Sequence[Condition], resets: int) -> Cost | None:
    """The study's robot time, with every cell in proportion to `resets`. None if untimed."""
    if protocol.plan.seconds_per_trial is None:
        return None
    total = sum(len(condition.checkpoints) * len(condition.setup.resets) for condition in resolved)
    return Cost(
        cells=len(resolved),
        trials_per_reset=Fraction(total, resets),
        seconds_per_trial=protocol.plan.seconds_per_trial,
        budget_hours=protocol.plan.budget_hours,
    )
