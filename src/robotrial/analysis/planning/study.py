"""Plan every claim of a protocol."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from typing import Any

from robotrial.analysis.planning.assessment import assess, assess_numeric
from robotrial.analysis.planning.budget import Cost, budget
from robotrial.analysis.planning.claims import claim_question
from robotrial.analysis.planning.layout import ClaimDesign, blank_grid, lay_out
from robotrial.analysis.planning.question import PlanQuestion
from robotrial.analysis.planning.results import Budget, Plan
from robotrial.analysis.table import TrialTable
from robotrial.errors import InputError
from robotrial.protocol.conditions import Condition, conditions
from robotrial.protocol.schema import SUCCESS, Claim, Protocol

HEADLINE_FIELDS = ("trials_per_arm", "stable_from", "formula", "power", "false_positive")


@dataclass(frozen=True, kw_only=True)
class StudyPlan:
    claims: tuple[Plan, ...]
    budget: Budget | None = None
    """Of the whole study. Each claim's own `budget` has its power at the size that fits."""

    def to_json(self) -> dict[str, Any]:
        """The headline fields are those of the first claim with rates, or else of the first."""
        first = min(self.claims, key=lambda claim: claim.source is None, default=None)
        return {
            **{field: getattr(first, field) if first else None for field in HEADLINE_FIELDS},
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
) -> StudyPlan:
    """Each claim at the protocol's size, from its assumed rates or else the pilot's.

    `tables=False` leaves out the sensitivity tables and the curves, and changes no other figure.
    `post_hoc` has the positions of conditions that were added after an outcome.
    """
    resolved = conditions(protocol)
    grid = blank_grid(protocol, resolved, post_hoc)
    claims = []
    for claim in protocol.claims:
        layout = lay_out(protocol, claim, grid)
        question = _question(claim, layout, pilot, protocol.plan.power)
        priced = replace(question, cost=_cost(protocol, resolved, layout.resets))
        if claim.metric == SUCCESS:
            claims.append(assess(priced, tables=tables))
        else:
            claims.append(assess_numeric(priced, claim.metric, layout.resets))
    largest = max(len(condition.setup.resets) for condition in resolved)
    cost = _cost(protocol, resolved, largest)
    return StudyPlan(claims=tuple(claims), budget=budget(cost, largest, None) if cost else None)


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
