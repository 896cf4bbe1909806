"""Three or more conditions compared: intervals that hold together, and a ranking with letters.

Each metric has one family: every pair of primary conditions, overall and in each task, and any
other contrast of those conditions. A pair keeps the interval of its design, at a higher level.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from math import comb

import numpy as np

from robotrial.analysis.answers import question_of
from robotrial.analysis.defaults import identity
from robotrial.analysis.estimation import Question, deciding_findings
from robotrial.analysis.grid import Grid, Selection, selector
from robotrial.analysis.notes import Caveat
from robotrial.analysis.outcomes import Outcomes
from robotrial.analysis.pairing import describe
from robotrial.analysis.results import Rank, TaskRank
from robotrial.protocol.schema import Analysis, Contrast
from robotrial.protocol.selection import Levels
from robotrial.stats.letters import letters
from robotrial.stats.simultaneous import AllPairs, confidence_of_each

FEWEST_RANKED = 3
MOST_RANKED = 100
MOST_PAIRS_IN_TASKS = 20_000
MOST_PAIRS_AVERAGED = 50_000
"""Both count each pair of conditions once for each task."""

Ends = tuple[float, float]


@dataclass(frozen=True)
class Comparison:
    """One metric's ranking, and the simultaneous interval of each contrast that has one."""

    ranking: tuple[Rank, ...] = ()
    simultaneous: dict[Selection, Ends] = field(default_factory=dict)
    levels: tuple[float, ...] = ()
    """The level of each interval: overall, and then within single tasks."""
    notes: tuple[Caveat, ...] = ()


@dataclass(frozen=True)
class _Column:
    """The conditions that have a mean in one task, or else overall, from the highest down."""

    task: str | None
    means: dict[int, float]
    """By position among the conditions."""
    pairs: dict[tuple[int, int], Selection]
    """By the two conditions' places in this order."""


def compare_all(
    grid: Grid, outcomes: Outcomes, settings: Analysis, metric: str, contrasts: Sequence[Selection]
) -> Comparison:
    """Rank the conditions on a metric. `contrasts` are those that the results list."""
    conditions, tasks = _conditions(grid), _tasks(grid)
    if len(conditions) < FEWEST_RANKED:
        return Comparison()
    family = _Family(grid, outcomes, settings, metric)
    pairs = comb(len(conditions), 2) * len(tasks)
    is_ranked = len(conditions) <= MOST_RANKED and pairs <= MOST_PAIRS_AVERAGED
    in_tasks = pairs <= MOST_PAIRS_IN_TASKS
    columns = [
        family.column(conditions, task, with_pairs=task is None or in_tasks)
        for task in ((None, *tasks) if is_ranked else ())
    ]
    listed = [
        s
        for s in contrasts
        if s.contrast.metric == metric
        and s.contrast.order
        and all(member.cell.role == "primary" for member in s.members)
    ]
    ends, levels = family.intervals(columns, listed)
    notes = [] if in_tasks else [Caveat("no letters in tasks")]
    found = {identity(selection): own for selection, own in ends.items()}
    return Comparison(
        _ranking(conditions, columns, found),
        {selection: ends[selection] for selection in listed if selection in ends},
        levels,
        tuple(notes if is_ranked else [Caveat("too many to rank")]),
    )


def _conditions(grid: Grid) -> list[Levels]:
    """The levels of each primary condition, apart from its task."""
    factors = [factor for factor in grid.table.factors if factor != grid.table.task_factor]
    primary = (cell for cell in grid.table.cells if cell.role == "primary")
    distinct = dict.fromkeys(tuple(cell.levels[f] for f in factors) for cell in primary)
    return [dict(zip(factors, levels, strict=True)) for levels in distinct]


def _tasks(grid: Grid) -> tuple[str, ...]:
    tasks = grid.open_levels(grid.table.task_factor) if grid.table.task_factor else ()
    return tasks if len(tasks) > 1 else ()


@dataclass(frozen=True)
class _Family:
    grid: Grid
    outcomes: Outcomes
    settings: Analysis
    metric: str

    def column(
        self, conditions: Sequence[Levels], task: str | None, *, with_pairs: bool
    ) -> _Column:
        at = {} if task is None else {str(self.grid.table.task_factor): task}
        selections = (
            self.grid.select(selector({**c, **at}, metric=self.metric)) for c in conditions
        )
        asked = {
            position: self._question(s)
            for position, s in enumerate(selections)
            if s.members and all(member.cell.role == "primary" for member in s.members)
        }
        findings = deciding_findings(list(asked.values()), self.settings.confidence)
        known = {p: f.value for p, f in zip(asked, findings, strict=True) if f.value is not None}
        means = dict(sorted(known.items(), key=lambda item: -item[1]))
        order = [conditions[position] for position in means] if with_pairs else []
        where = {factor: (level,) for factor, level in at.items()}
        pairs = {
            (i, j): self.grid.select(
                Contrast.model_construct(
                    first=order[i], second=order[j], where=where, compare={}, metric=self.metric
                )
            )
            for i, j in combinations(range(len(order)), 2)
        }
        return _Column(task, means, pairs)

    def intervals(
        self, columns: Sequence[_Column], listed: Sequence[Selection]
    ) -> tuple[dict[Selection, Ends], tuple[float, ...]]:
        """The finite simultaneous intervals of the pairs and of the listed contrasts, and
        their levels.

        Comparisons within single tasks share half of the error rate, and the others the other half.
        So an average does not lose its power to the number of tasks.
        """
        parts = [part for part in self._parts(columns, listed) if part[0]]
        confidence = 1 - (1 - self.settings.confidence) / max(len(parts), 1)
        levels = tuple(confidence_of_each(sets, confidence) for sets, _ in parts)
        ends = {}
        for (_, questions), level in zip(parts, levels, strict=True):
            findings = deciding_findings(list(questions.values()), level)
            for selection, finding in zip(questions, findings, strict=True):
                if np.isfinite(own := (float(finding.lower), float(finding.upper))).all():
                    ends[selection] = own
        return ends, levels

    def _parts(
        self, columns: Sequence[_Column], listed: Sequence[Selection]
    ) -> Iterator[tuple[list[AllPairs], dict[Selection, Question]]]:
        """The comparisons over all tasks, and then those within one."""
        several = bool(_tasks(self.grid))
        for in_one in (False, True):
            own = [s for s in listed if (several and not s.averages_tasks) == in_one]
            questions = {s: q for s in own if (q := self._question(s)).withheld is None}
            by_identity = {identity(s): s for s in questions}
            others, sets = dict(by_identity), []
            for column in columns:
                if column.pairs and (column.task is not None) == in_one:
                    # A pair that is listed is that contrast, which may have chosen its interval.
                    pairs = [by_identity.get(identity(s), s) for s in column.pairs.values()]
                    questions |= {s: self._question(s) for s in pairs if s not in questions}
                    sets.append(_all_pairs(len(column.means), [questions[s] for s in pairs]))
                    for selection in pairs:
                        others.pop(identity(selection), None)
            yield [*sets, *[AllPairs()] * len(others)], questions

    def _question(self, selection: Selection) -> Question:
        return question_of(selection, self.outcomes, self.settings)


def _all_pairs(means: int, questions: Sequence[Question]) -> AllPairs:
    """What the design of these pairs says about the largest of their errors."""
    terms = [term for question in questions for term in question.terms]
    if questions[0].scale == "numeric" or any(
        len(term.sample.runs) > 1 or term.sampled_task is not None for term in terms
    ):
        return AllPairs(means, known_variance=False)
    sizes = {int(term.sample.trials[0]) for term in terms}
    are_rates = len(sizes) == 1 and len(terms) == 2 * len(questions)
    unpaired = are_rates and describe(questions[0].terms).shared_resets == "none"
    return AllPairs(means, trials=sizes.pop() if unpaired else None)


def _ranking(
    conditions: Sequence[Levels], columns: Sequence[_Column], ends: dict[Hashable, Ends]
) -> tuple[Rank, ...]:
    if all(len(column.means) < FEWEST_RANKED for column in columns):
        return ()
    (overall, own), *tasks = ((column, _letters(column, ends)) for column in columns)
    return tuple(
        Rank(
            levels=conditions[position],
            mean=overall.means.get(position),
            letters=own.get(position, ""),
            tasks=tuple(
                TaskRank(task=str(c.task), mean=c.means.get(position), letters=of.get(position, ""))
                for c, of in tasks
            ),
        )
        for position in dict.fromkeys((*overall.means, *range(len(conditions))))
    )


def _letters(column: _Column, ends: dict[Hashable, Ends]) -> dict[int, str]:
    """By position among the conditions. A pair without an interval is not told apart."""
    if not column.pairs:
        return {}
    apart = np.zeros((len(column.means),) * 2, dtype=bool)
    for (i, j), selection in column.pairs.items():
        lower, upper = ends.get(identity(selection), (0, 0))
        apart[i, j] = apart[j, i] = lower > 0 or upper < 0
    return dict(zip(column.means, letters(apart), strict=True))
