"""Where trials fail: the share that completed each stage, and the share with each failure mode.

Each share is a rate, and gets the interval that success would get in the same design.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from robotrial.analysis.answers import question_of
from robotrial.analysis.estimation import FoundEstimate, Question, deciding_findings
from robotrial.analysis.grid import Selection
from robotrial.analysis.notes import Caveat, Note
from robotrial.analysis.outcomes import Outcomes, metric_values
from robotrial.analysis.results import FunnelResult, Share, StageResult
from robotrial.analysis.samples import Sample
from robotrial.analysis.table import Cell, TrialStatus
from robotrial.protocol.metrics import PROGRESS, mode_metric
from robotrial.protocol.schema import Analysis
from robotrial.protocol.selection import label
from robotrial.stats.checks import Floats


def funnel(
    selections: Sequence[Selection], outcomes: Outcomes, settings: Analysis
) -> tuple[FunnelResult, ...]:
    """A result for each cell or average in `selections`, if the table has stages or failure modes.
    One whose trials are known only as counts has none."""
    stages, modes = outcomes.table.stages, outcomes.table.failure_modes
    readers = [partial(_reached, stages=len(stages), stage=n) for n in range(len(stages))]
    readers += [partial(metric_values, metric=mode_metric(mode)) for mode in modes]
    known = [s for s in selections if all(m.cell.status is not None for m in s.members)]
    if not readers:
        return ()
    questions = [
        _question(selection, read, outcomes, settings) for selection in known for read in readers
    ]
    found = zip(questions, deciding_findings(questions, settings.confidence), strict=True)
    return tuple(
        _result(selection, [_share(name, *next(found)) for name in (*stages, *modes)], outcomes)
        for selection in known
    )


def about_funnel(results: Sequence[FunnelResult]) -> Iterator[Note]:
    cells = (result for result in results if not result.averaged_over)
    if names := tuple(label(cell.levels) for cell in cells if cell.successes_short):
        yield Caveat("success without a stage", names)


def _completed(cell: Cell, stages: int) -> Floats:
    """(R, N): how many stages each trial completed. NaN where that is not known."""
    return np.rint(metric_values(cell, PROGRESS) * stages)


def _reached(cell: Cell, stages: int, stage: int) -> Floats:
    return np.clip(_completed(cell, stages) - stage, 0, 1)


def _question(
    selection: Selection, read: Callable[[Cell], Floats], outcomes: Outcomes, settings: Analysis
) -> Question:
    """The selection's question about success, asked of other values of 0 or 1."""
    asked = question_of(selection, outcomes, settings)
    terms = (
        replace(term, sample=Sample.of_values(member.cell, read(member.cell)))
        for term, member in zip(asked.terms, selection.members, strict=True)
    )
    return replace(asked, terms=tuple(terms), interval=None)


def _share(name: str, question: Question, finding: FoundEstimate) -> Share:
    samples = [term.sample for term in question.terms]
    return Share(
        **finding.fields,
        name=name,
        count=sum(int(sample.totals.sum()) for sample in samples),
        trials=sum(int(sample.trials.sum()) for sample in samples),
        mean=finding.value,
    )


def _result(selection: Selection, shares: Sequence[Share], outcomes: Outcomes) -> FunnelResult:
    cells, last = [member.cell for member in selection.members], len(outcomes.table.stages)
    stages, modes = shares[:last], shares[last:]
    status = np.concatenate([np.ravel(cell.status) for cell in cells if cell.status is not None])
    completed = np.concatenate([_completed(cell, last).ravel() for cell in cells])
    succeeded, failed = status == TrialStatus.SUCCESS, status == TrialStatus.FAILURE
    return FunnelResult(
        levels=selection.levels_of(()),
        averaged_over=selection.averaged_over,
        role=next((cell.role for cell in cells if cell.role != "primary"), "primary"),
        complete=selection.present and all(map(outcomes.complete, cells)),
        stages=tuple(
            StageResult(**vars(share), stopped=int((completed == n).sum()))
            for n, share in enumerate(stages)
        ),
        successes_short=int((succeeded & (completed < last)).sum()),
        failures_through=int((failed & (completed == last)).sum()) if last else 0,
        failure_modes=tuple(modes),
        failures_without_mode=int(failed.sum()) - sum(m.count for m in modes) if modes else 0,
    )
