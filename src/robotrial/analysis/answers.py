"""Selections of cells, each with its name and what was found."""

from collections.abc import Sequence
from dataclasses import dataclass

from robotrial.analysis.estimation import FoundEstimate, Question, estimate
from robotrial.analysis.grid import Selection
from robotrial.analysis.outcomes import Outcomes
from robotrial.analysis.pairing import Term
from robotrial.errors import InputError
from robotrial.protocol.schema import SUCCESS, Analysis
from robotrial.protocol.selection import AMONG_NEEDS_A_METRIC, Repetition, label, measure
from robotrial.stats.crossed import Scale

_SCALES: tuple[Scale, ...] = ("rate", "difference", "difference of differences")


@dataclass(frozen=True, eq=False)
class AnsweredContrast:
    selection: Selection
    question: Question
    finding: FoundEstimate
    complete: bool
    """Whether every selected cell is there, with an outcome for each of its trials."""

    @property
    def name(self) -> str:
        return self.question.name


def answer(
    selections: Sequence[Selection], outcomes: Outcomes, settings: Analysis
) -> dict[Selection, AnsweredContrast]:
    questions = [question_of(selection, outcomes, settings) for selection in selections]
    complete = {cell for cell in outcomes.table.cells if outcomes.complete(cell)}
    return {
        s: AnsweredContrast(
            s, question, finding, s.present and all(m.cell in complete for m in s.members)
        )
        for s, question, finding in zip(
            selections, questions, estimate(questions, settings), strict=True
        )
    }


def question_of(selection: Selection, outcomes: Outcomes, settings: Analysis) -> Question:
    contrast, members = selection.contrast, selection.members
    name = contrast.name or name_of(selection)
    if not members:
        raise InputError(f'"{name}" selects no cell. Choose levels that occur together.')
    withheld = selection.obstacle
    if not withheld and not all(outcomes.shown(member.cell) for member in members):
        withheld = "the cell is incomplete" if len(members) == 1 else "a cell is incomplete"
    metric, among = contrast.metric, contrast.among
    if among != "all" and metric == SUCCESS:
        raise InputError(f'"{name}": {AMONG_NEEDS_A_METRIC}')
    terms = (
        Term(outcomes.sample(m.cell, metric, among), m.weight, m.stratum, task)
        for m, task in zip(members, sampled_tasks(selection, settings), strict=True)
    )
    scale = _SCALES[contrast.order] if outcomes.binary(metric) else "numeric"
    interval = contrast.interval if selection.whole else None
    return Question(
        name,
        tuple(terms),
        scale,
        interval,
        withheld,
        outcomes.table.methods,
        metric != SUCCESS,
        bounded=_SCALES[contrast.order] if outcomes.table.is_fraction(metric) else None,
    )


def sampled_tasks(selection: Selection, settings: Analysis) -> list[str | None]:
    """Each member's `Term.sampled_task`."""
    factor = selection.task_factor
    if factor is None or settings.tasks != "sample" or not selection.averages_tasks:
        return [None] * len(selection.members)
    return [member.cell.levels[factor] for member in selection.members]


def short_name(selection: Selection) -> str:
    """A selection's name without the task that it is in, or the words "task average"."""
    contrast, task = selection.contrast, selection.task_factor
    if isinstance(contrast, Repetition) and contrast.name:
        return contrast.name_without(task)
    return contrast.name or name_of(selection, without=task)


def name_of(selection: Selection, without: str | None = None) -> str:
    """A selection's name, such as "ee minus native, PushSlider", less one factor if asked."""
    contrast = selection.contrast
    levels = selection.levels_of(selection.sides[0])
    compared = contrast.compared
    fixed = {factor: level for factor, level in levels.items() if factor not in compared}
    averaged = [f"{f} average" for f in selection.averaged_over if f not in (*fixed, without)]
    fixed = {factor: level for factor, level in fixed.items() if factor != without}
    differences = [" minus ".join(pair) for pair in compared.values()]
    if contrast.order > 1:
        differences = [" by ".join(f"({difference})" for difference in differences)]
    elif len(compared) > 1:
        differences = [" minus ".join(f"({', '.join(side)})" for side in contrast.sides)]
    name = ", ".join([*differences, *fixed.values(), *averaged]) or label({})
    return (
        name
        if contrast.metric == SUCCESS
        else f"{name} ({measure(contrast.metric, contrast.among)})"
    )
