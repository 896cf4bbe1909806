"""The caveats that apply to a set of results, as whole sentences."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from robotrial.analysis.answers import Answer
from robotrial.analysis.grid import Selection
from robotrial.analysis.outcomes import Outcomes, metric_values
from robotrial.analysis.results import ClaimResult, ContrastResult, Results
from robotrial.analysis.table import Cell, Status
from robotrial.errors import listing
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.selection import label
from robotrial.stats.bootstrap import MOST_RESETS_BY_INDEX

MOST_NAMED = 4

_PAIRING = {
    "keys": "Pairing rests on the declared keys: no start states were recorded to check it.",
    "starts": "Pairing rests on recorded start states, which match. State that the record does "
    "not show could still differ.",
}

# Each is a test of an estimate that was formed, and a sentence about those that pass it.
_ABOUT_ESTIMATES: tuple[tuple[Callable[[Answer], bool], str], ...] = (
    (
        lambda a: a.finding.design.compares and a.finding.design.most_runs == 1,
        "With one checkpoint a side, a difference holds for those checkpoints, not for the "
        "methods that trained them.",
    ),
    (
        lambda a: a.finding.design.fewest_runs == 1 < a.finding.design.most_runs,
        "A cell with one checkpoint is taken as fixed in {names}: the result holds for that "
        "checkpoint, not for the method that trained it.",
    ),
    (
        lambda a: a.finding.design.overlapping_resets,
        "The cells of {names} have only some resets in common, so they are analysed as unpaired, "
        "on all their trials.",
    ),
    (
        lambda a: a.finding.design.overlapping_runs,
        "The cells of {names} have only some checkpoints in common, so their runs are analysed "
        "as separate trainings.",
    ),
    (
        lambda a: a.finding.pairs_lost,
        "Trials are paired on the resets where every side has a value in {names}, so the means "
        "of the sides can differ from those of the cells.",
    ),
    (
        lambda a: a.finding.design.shared_resets == "all" and not a.finding.paired,
        "The interval chosen for {names} ignores that the sides share their resets.",
    ),
    (
        lambda a: a.finding.design.counts_only and a.finding.design.most_runs > 1,
        "With counts only, the variation between resets is unknown: intervals over several runs "
        "are at least as wide as one run's binomial interval, and there is no bootstrap.",
    ),
    (
        lambda a: any(len(term.sample.runs) == 2 for term in a.finding.terms),
        "Two runs say little about the variation between trainings: intervals that rest on them "
        "are very wide, or too narrow when the two agree by chance.",
    ),
    (
        lambda a: a.finding.lower == a.finding.upper,
        "The deciding interval has zero width for {names}, as the values do not vary. Unseen "
        "trials still could.",
    ),
    (
        lambda a: _zero_width(a.finding.bootstrap),
        "Where the values do not vary, the bootstrap has zero width. That is no sign of "
        "certainty: read the deciding interval.",
    ),
    (
        lambda a: a.finding.design.most_runs > 1 and _resets(a) > MOST_RESETS_BY_INDEX,
        f"Above {MOST_RESETS_BY_INDEX:,} resets, the bootstrap of {{names}} draws counts of "
        "reset patterns, or their normal limit, in place of single resets.",
    ),
)


def caveats(outcomes: Outcomes, answers: Iterable[Answer], asked: Sequence[Answer]) -> list[str]:
    """`asked` are the claims and contrasts among all the `answers`."""
    formed = [answer for answer in answers if answer.finding.method is not None]
    notes = [*_about_trials(outcomes), *_about_gaps(outcomes, asked)]
    for applies, sentence in _ABOUT_ESTIMATES:
        if names := [answer.name for answer in formed if applies(answer)]:
            notes.append(sentence.format(names=_quoted(names)))
    if any(answer.finding.paired for answer in formed):
        notes.append(_PAIRING[outcomes.table.pairing])
    if factors := dict.fromkeys(f for answer in formed for f in answer.selection.averaged_over):
        notes.append(f"Averages over {' and '.join(factors)} give each level an equal weight.")
    if sum(answer.finding.method is not None for answer in asked) > 1:
        notes.append("Each interval stands alone: none is adjusted for multiple comparisons.")
    return notes


def about_metrics(cells: Sequence[Cell], metrics: Iterable[str]) -> Iterator[str]:
    finished = sum(int(cell.counts[:, [Status.SUCCESS, Status.FAILURE]].sum()) for cell in cells)
    for metric in metrics:
        valued = sum(int((~np.isnan(metric_values(cell, metric))).sum()) for cell in cells)
        if metric != SUCCESS and valued < finished:
            yield (
                f"{metric} has no finite value in {finished - valued:,} of {finished:,} trials. "
                "Its means cover the rest, and are biased if those trials differ."
            )


def about_skips(averages: Sequence[Selection]) -> Iterator[str]:
    if averages:
        names = _quoted(label(average.levels_of(())) for average in averages)
        yield f"There is no average over tasks for {names}: the design skips some of its tasks."


def about_errors(headline: Results, without: Results) -> str:
    """Whether counting errors as failures, or leaving them out, changes a conclusion."""
    errors = sum(cell.errors for cell in headline.cells)
    counted = (
        "1 error counts as a failure." if errors == 1 else f"{errors:,} errors count as failures."
    )
    contrasts = zip(headline.contrasts, without.contrasts, strict=True)
    # A long list is cut short, so the broadest conclusions go first.
    broadest_first = sorted(contrasts, key=lambda pair: not pair[0].averaged_over)
    both = [*zip(headline.claims, without.claims, strict=True), *broadest_first]
    conclusions = [(a.name, _conclusion(a), _conclusion(b)) for a, b in both]
    changes = [f'"{name}" goes from {old} to {new}' for name, old, new in conclusions if old != new]
    if changes:
        changed = listing(changes, MOST_NAMED)
        return f"{counted} The conclusion depends on that: with errors left out, {changed}."
    return f"{counted} No conclusion changes with errors left out." if conclusions else counted


def _conclusion(result: ContrastResult) -> str:
    if isinstance(result, ClaimResult):
        return str(result.verdict)
    if result.second is None or result.lower is None or result.upper is None:
        return "no comparison"
    if result.lower > 0 or result.upper < 0:
        return f"a clear {'positive' if result.lower > 0 else 'negative'} difference"
    return "no difference shown"


def _about_trials(outcomes: Outcomes) -> Iterator[str]:
    about_cells: tuple[tuple[Callable[[Cell], bool], str], ...] = (
        (
            lambda cell: not outcomes.shown(cell),
            "Incomplete, and so without a mean, an average or a contrast: {names}.",
        ),
        (
            lambda cell: outcomes.shown(cell) and not outcomes.complete(cell),
            "Incomplete, and shown on the trials that have an outcome so far: {names}.",
        ),
        (
            lambda cell: len(set(cell.run_keys)) < len(cell.run_keys),
            "Two runs have the same checkpoint in {names}. They are not independent trainings, "
            "so intervals that count them as such are too narrow.",
        ),
    )
    cells = outcomes.table.cells
    for applies, sentence in about_cells:
        if names := [label(cell.levels) for cell in cells if applies(cell)]:
            yield sentence.format(names=_quoted(names))
    if excluded := sum(int(cell.counts[:, Status.EXCLUDED].sum()) for cell in cells):
        trials = "1 excluded trial is" if excluded == 1 else f"{excluded:,} excluded trials are"
        yield f"{trials} left out of every denominator and every pair."


def _about_gaps(outcomes: Outcomes, asked: Sequence[Answer]) -> Iterator[str]:
    reasons: dict[str, list[str]] = {}
    for answer in asked:
        shown = all(outcomes.shown(member.cell) for member in answer.selection.members)
        if answer.finding.method is None and shown:
            reasons.setdefault(answer.finding.why, []).append(answer.name)
    for reason, names in reasons.items():
        yield f"There is no estimate for {_quoted(names)}: {reason}."


def _resets(answer: Answer) -> int:
    if answer.finding.bootstrap is None:
        return 0
    sets = {term.sample.resets for term in answer.finding.terms}
    return sum(len(resets.keys) for resets in sets if resets is not None)


def _zero_width(interval: tuple[float, float] | None) -> bool:
    return interval is not None and interval[0] == interval[1]


def _quoted(names: Iterable[str]) -> str:
    return listing((f'"{name}"' for name in dict.fromkeys(names)), MOST_NAMED)
