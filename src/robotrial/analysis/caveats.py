"""Find the notes that apply to an analysis, from its cells and estimates."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from robotrial.analysis.answers import AnsweredContrast
from robotrial.analysis.grid import Selection
from robotrial.analysis.notes import (
    Caveat,
    Conclusion,
    ErrorsAsFailures,
    ExcludedTrials,
    MissingValues,
    NoEstimate,
    Note,
    Topic,
)
from robotrial.analysis.outcomes import Outcomes, metric_values
from robotrial.analysis.results import ClaimResult, ContrastResult, Results, Verdict
from robotrial.analysis.table import Cell, TrialStatus
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.selection import label
from robotrial.stats.bootstrap import MOST_RESETS_BY_INDEX

# For each topic, whether it applies to an estimate that was formed.
_ABOUT_ESTIMATES: dict[Topic, Callable[[AnsweredContrast], bool]] = {
    "one checkpoint a side": lambda a: (
        a.finding.design.compares and a.finding.design.most_runs == 1
    ),
    "fixed checkpoint": lambda a: a.finding.design.fewest_runs == 1 < a.finding.design.most_runs,
    "overlapping resets": lambda a: a.finding.design.overlapping_resets,
    "overlapping runs": lambda a: a.finding.design.overlapping_runs,
    "pairs lost": lambda a: a.finding.pairs_lost,
    "pairing ignored": lambda a: a.finding.design.shared_resets == "all" and not a.finding.paired,
    "counts only": lambda a: a.finding.design.counts_only and a.finding.design.most_runs > 1,
    "two runs": lambda a: any(len(term.sample.runs) == 2 for term in a.finding.terms),
    "zero width": lambda a: a.finding.lower == a.finding.upper,
    "zero-width bootstrap": lambda a: _zero_width(a.finding.bootstrap),
    "bootstrap of patterns": lambda a: (
        a.finding.design.most_runs > 1 and _resets(a) > MOST_RESETS_BY_INDEX
    ),
}


def about_design(
    outcomes: Outcomes,
    answers: Iterable[AnsweredContrast],
    asked: Sequence[AnsweredContrast],
    *,
    adjusted: bool,
) -> Iterator[Note]:
    """The notes on cells and estimates. `asked` are the claims and contrasts among `answers`, and
    `adjusted` says that there are simultaneous intervals or letters beside them."""
    formed = [answer for answer in answers if answer.finding.method is not None]
    yield from _about_trials(outcomes)
    yield from _about_gaps(outcomes, asked)
    for topic, applies in _ABOUT_ESTIMATES.items():
        if names := tuple(answer.name for answer in formed if applies(answer)):
            yield Caveat(topic, names)
    if any(answer.finding.paired for answer in formed):
        yield Caveat("paired by keys" if outcomes.table.pairing == "keys" else "paired by starts")
    if factors := dict.fromkeys(f for answer in formed for f in answer.selection.averaged_over):
        yield Caveat("equal weights", tuple(factors))
    if any("task" in answer.finding.clustering.by for answer in formed):
        yield Caveat("tasks sampled")
    if adjusted:
        yield Caveat("adjusted in part")
    elif sum(answer.finding.method is not None for answer in asked) > 1:
        yield Caveat("not adjusted")


def about_metrics(cells: Sequence[Cell], metrics: Iterable[str]) -> Iterator[Note]:
    finished = sum(
        int(cell.counts[:, [TrialStatus.SUCCESS, TrialStatus.FAILURE]].sum()) for cell in cells
    )
    for metric in metrics:
        valued = sum(int((~np.isnan(metric_values(cell, metric))).sum()) for cell in cells)
        if metric != SUCCESS and valued < finished:
            yield MissingValues(metric, finished - valued, finished)


def about_skips(averages: Sequence[Selection]) -> Iterator[Note]:
    if averages:
        yield Caveat("no task average", tuple(label(a.levels_of(())) for a in averages))


def about_errors(headline: Results, without: Results) -> Note:
    """Whether counting errors as failures, or leaving them out, changes a conclusion."""
    errors = sum(cell.errors for cell in headline.cells)
    contrasts = zip(headline.contrasts, without.contrasts, strict=True)
    # A long list is cut short, so the broadest conclusions go first.
    broadest_first = sorted(contrasts, key=lambda pair: not pair[0].averaged_over)
    both = [*zip(headline.claims, without.claims, strict=True), *broadest_first]
    conclusions = [(a.name, _conclusion(a), _conclusion(b)) for a, b in both]
    changes = tuple((name, old, new) for name, old, new in conclusions if old != new)
    return ErrorsAsFailures(errors, changes if conclusions else None)


def _conclusion(result: ContrastResult) -> Verdict | Conclusion:
    if isinstance(result, ClaimResult):
        return result.verdict
    if result.second is None or result.lower is None or result.upper is None:
        return "no comparison"
    lower, upper = result.simultaneous or (result.lower, result.upper)
    if lower > 0 or upper < 0:
        return "positive" if lower > 0 else "negative"
    return "no difference"


def _about_trials(outcomes: Outcomes) -> Iterator[Note]:
    about_cells: dict[Topic, Callable[[Cell], bool]] = {
        "cell not shown": lambda cell: not outcomes.shown(cell),
        "cell shown in part": lambda cell: outcomes.shown(cell) and not outcomes.complete(cell),
        "repeated checkpoint": lambda cell: len(set(cell.run_keys)) < len(cell.run_keys),
    }
    cells = outcomes.table.cells
    for topic, applies in about_cells.items():
        if names := tuple(label(cell.levels) for cell in cells if applies(cell)):
            yield Caveat(topic, names)
    if excluded := sum(int(cell.counts[:, TrialStatus.EXCLUDED].sum()) for cell in cells):
        yield ExcludedTrials(excluded)


def _about_gaps(outcomes: Outcomes, asked: Sequence[AnsweredContrast]) -> Iterator[Note]:
    reasons: dict[str, list[str]] = {}
    for answer in asked:
        shown = all(outcomes.shown(member.cell) for member in answer.selection.members)
        if answer.finding.method is None and shown:
            reasons.setdefault(answer.finding.why, []).append(answer.name)
    for reason, names in reasons.items():
        yield NoEstimate(tuple(names), reason)


def _resets(answer: AnsweredContrast) -> int:
    if answer.finding.bootstrap is None:
        return 0
    sets = {term.sample.resets for term in answer.finding.terms}
    return sum(len(resets.keys) for resets in sets if resets is not None)


def _zero_width(interval: tuple[float, float] | None) -> bool:
    return interval is not None and interval[0] == interval[1]
