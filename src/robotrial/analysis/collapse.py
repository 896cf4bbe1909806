"""How far a claim across trainings rests on no training having collapsed."""

from robotrial.analysis.answers import AnsweredContrast
from robotrial.analysis.results import Collapse, ContrastResult
from robotrial.analysis.table import TrialTable
from robotrial.protocol.metrics import PROGRESS
from robotrial.protocol.rules import bounds
from robotrial.protocol.schema import SUCCESS, Claim
from robotrial.stats.collapse import chance_missed, erasing_share, runs_to_rule_out


def collapse_of(
    claim: Claim, answer: AnsweredContrast, result: ContrastResult, table: TrialTable
) -> Collapse | None:
    """The share of the better side's trainings that would take the estimate to the rule's bound.

    None where that side is one fixed checkpoint, or the estimate is not beyond the bound. None too
    where both sides are the same trainings, since a collapse then leaves the sign as it is,
    and for a metric that a failed training need not bring to zero.
    """
    design, estimate = answer.finding.design, result.estimate
    is_graded = claim.metric in (SUCCESS, *table.stages, *[PROGRESS] * table.graded)
    if estimate is None or not is_graded or claim.among != "all":
        return None
    if claim.order > 1 or (claim.order and design.shared_runs == "all"):
        return None
    floor, ceiling = bounds(claim.supported_if, estimate)
    found = []
    for side, bound in zip(result.sides, (floor, ceiling), strict=False):
        terms = [term for term in answer.finding.terms if term.weight * side.sign > 0]
        margin = 0.0 if bound is None else side.sign * (estimate - float(bound.value))
        if margin > 0 and side.mean and all(len(term.sample.runs) > 1 for term in terms):
            share = erasing_share(margin, side.mean)
            runs = len({run for term in terms for run in term.sample.runs})
            found.append(
                Collapse(
                    levels=side.levels,
                    runs=runs,
                    share=share,
                    chance_missed=chance_missed(share, runs),
                    runs_needed=runs_to_rule_out(share),
                )
            )
    return max(found, key=lambda collapse: collapse.chance_missed, default=None)
