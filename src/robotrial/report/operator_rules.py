"""The `[operator]` table in words."""

from collections.abc import Iterator, Sequence

from robotrial.errors import counted, joined
from robotrial.protocol.blocks import blocks
from robotrial.protocol.conditions import Condition
from robotrial.protocol.operator import Operator
from robotrial.report.document import Paragraph
from robotrial.report.rounding import percent


def rubric(operator: Operator) -> Iterator[Paragraph]:
    limit = f" The time limit is {operator.time_limit_s:g} s." if operator.time_limit_s else ""
    yield Paragraph(operator.rubric + limit, f"Version {operator.rubric_version}.")
    if operator.failure_modes:
        yield Paragraph(f"{'; '.join(operator.failure_modes)}.", "Failure modes:")
    if operator.counters:
        yield Paragraph(f"{joined(operator.counters)}.", "Counted in each trial:")
    if operator.review_share < 1:
        text = f"{percent(operator.review_share)} of each condition's trials, drawn at random."
        yield Paragraph(text, "For a second judge:")


def blocking(operator: Operator, conditions: Sequence[Condition]) -> str:
    plan = blocks(operator, conditions)
    size = plan.placements * sum(len(condition.checkpoints) for condition in conditions)
    nuisances = [f"{name} ({', '.join(levels)})" for name, levels in operator.blocked_by.items()]
    return (
        f"The schedule has {counted(len(plan.nuisances), 'balanced block')} of "
        f"{counted(size, 'trial')}, in a random order within each that was fixed at the freeze"
        + (f", and is blocked by {joined(nuisances)}" if nuisances else "")
        + ". The operator's view names trials by blind codes."
    )


def exclusion_rule(operator: Operator | None) -> str:
    if operator is None or not operator.exclusions:
        return "No trial may be excluded."
    after = (
        "is run again, with the same condition and placement"
        if operator.replace_excluded
        else "is not replaced, and leaves the denominator"
    )
    return (
        f"The only reasons for exclusion are: {'; '.join(operator.exclusions)}. An excluded trial "
        f"needs a note, and {after}."
    )
