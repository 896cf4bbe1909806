"""A ranking with letters: its tables, its headline and its sentences for a methods paragraph."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from robotrial.analysis.results import AverageResult, CellResult, Rank, Results
from robotrial.errors import MOST_NAMED, joined
from robotrial.protocol.selection import Levels, label
from robotrial.report.amounts import count_of
from robotrial.report.columns import interval_header, level_columns, method_note
from robotrial.report.document import Column, Table, table
from robotrial.report.rounding import MISSING, Scale, percent, rate_scale, typical_scale

RATE = rate_scale()
MOST_TASKS_ACROSS = 6
MOST_METRICS_IN_TERMINAL = 2
AVERAGE = "Average"

_Key = frozenset[tuple[str, str]]


def ranking_tables(results: Results) -> Iterator[Table]:
    """The ranking by success and by each metric. With several tasks, conditions by tasks."""
    if results.ranking and results.ranking[0].tasks:
        title, counts = "Success by condition and task", _counts(results)
        yield _by_tasks(results, results.ranking, "ranking", title, RATE, counts)
    elif results.ranking:
        yield _rates(results)
    for position, metric in enumerate(results.metrics, 1):
        if ranking := metric.ranking:
            scale = typical_scale((cell.mean, cell.lower, cell.upper) for cell in metric.cells)
            title = f"Mean {metric.name}" + (f" ({metric.unit})" if metric.unit else "")
            found = _by_tasks(results, ranking, f"ranking-{position}", title, scale, {})
            few = len(results.metrics) <= MOST_METRICS_IN_TERMINAL
            yield replace(found, in_terminal=few)


def _rates(results: Results) -> Table:
    ranking = results.ranking
    rates = [_rate_of(results, rank) for rank in ranking]
    return table(
        "ranking",
        "Success, ranked",
        *_names(ranking),
        Column("Letters", tuple(rank.letters for rank in ranking), "text"),
        Column("Successes", tuple(map(count_of, rates))),
        Column("Rate", tuple(RATE.number(rank.mean) for rank in ranking)),
        Column(interval_header(results), tuple(RATE.interval(r.lower, r.upper) for r in rates)),
        notes=(_key(results, "Conditions"), method_note(results, rates), *_left_out(results)),
    )


def _by_tasks(
    results: Results,
    ranking: Sequence[Rank],
    name: str,
    title: str,
    scale: Scale,
    counts: Mapping[_Key, str],
) -> Table:
    """A column for each task, or a row for each where they would not fit across a page."""

    def entry(levels: Levels, mean: float | None, letters: str) -> str:
        if mean is None:
            return MISSING
        count = counts.get(frozenset(levels.items()))
        return f"{scale.number(mean)} {letters}".rstrip() + (f" ({count})" if count else "")

    factor, tasks = str(results.task_factor), [own.task for own in ranking[0].tasks]
    headers = (*tasks, AVERAGE) if tasks else ("Mean",)
    rows = [
        (
            *(entry({**rank.levels, factor: t.task}, t.mean, t.letters) for t in rank.tasks),
            entry(rank.levels, rank.mean, rank.letters),
        )
        for rank in ranking
    ]
    across = len(tasks) <= max(MOST_TASKS_ACROSS, len(ranking))
    if across:
        names, lines = _names(ranking), zip(headers, zip(*rows, strict=True), strict=True)
    else:
        names = (Column(factor, headers, "name"),)
        lines = zip((label(rank.levels) for rank in ranking), rows, strict=True)
    within = f"Within a {'column' if across else 'row'}, conditions" if tasks else "Conditions"
    return table(
        name,
        f"{title}, ranked",
        *names,
        *(Column(header, cells) for header, cells in lines),
        notes=(
            _key(results, within),
            "The average gives each task equal weight." if tasks else "",
            "The tables by condition have the interval of each.",
            *_left_out(results),
        ),
    )


def _names(ranking: Sequence[Rank]) -> tuple[Column, ...]:
    return level_columns(list(ranking[0].levels), [(rank.levels, "primary") for rank in ranking])


def _key(results: Results, subject: str) -> str:
    return (
        f"{subject} that share no letter differ, by simultaneous {percent(results.confidence)} "
        "intervals over the whole table. A shared letter does not show that two are equal."
    )


def _left_out(results: Results) -> Iterator[str]:
    if roles := dict.fromkeys(cell.role for cell in results.cells if cell.role != "primary"):
        yield f"The ranking leaves out {joined(roles)} conditions."
    if any(claim.kind == "difference" for claim in results.claims):
        yield "A claim was fixed in advance, so it can tell apart two that share a letter here."


def _counts(results: Results) -> dict[_Key, str]:
    rates: Sequence[CellResult | AverageResult] = (*results.cells, *results.averages)
    return {frozenset(rate.levels.items()): count_of(rate) for rate in rates}


def _rate_of(results: Results, rank: Rank) -> CellResult | AverageResult:
    rates: Sequence[CellResult | AverageResult] = results.averages if rank.tasks else results.cells
    return next(r for r in rates if r.role == "primary" and rank.levels.items() <= r.levels.items())


def ranking_clause(results: Results) -> str:
    """What the letters show about the highest rate, for a headline.

    Empty where the conditions differ in several factors, as their order is then not the question.
    """
    ranked = [rank for rank in results.ranking if rank.mean is not None]
    if len(ranked) < 2 or len(ranked[0].levels) > 1:
        return ""
    top, *others = ranked
    rate, intervals = _rate_of(results, top), f"simultaneous {interval_header(results)}s"
    (factor,) = top.levels
    what, levels = "success rate", "policies" if factor == "policy" else f"levels of {factor}"
    if top.tasks:
        what = "average success on " + (
            "tasks like these" if "task" in rate.clustered_by else "these tasks"
        )
    if len(ranked) < len(results.ranking):
        what += f" among the {len(ranked):,} of {len(results.ranking):,} that have one"
    if all(rank.letters == top.letters for rank in others):
        in_tasks = any(own.letters not in ("", "a") for r in ranked for own in r.tasks)
        caveat = "though they do in some tasks" if in_tasks else "which does not show them equal"
        ends = dict.fromkeys(RATE.number(rank.mean) for rank in (ranked[-1], top))
        return (
            f"{intervals} tell no two {levels} apart in {what} (estimated at {' to '.join(ends)}), "
            f"{caveat}"
        )
    close = [rank for rank in others if set(rank.letters) & set(top.letters)]
    apart = [rank for rank in others if rank not in close]
    if close and apart:
        told = f"tell it apart from {_listed(apart, 'and')}, but not from {_listed(close, 'or')}"
    else:
        told = "tell it apart from every other" if apart else "tell it apart from no other"
    return (
        f"{label(top.levels)} {'shares' if others[0].mean == top.mean else 'has'} the highest "
        f"{what}, estimated at {RATE.amount(top.mean)} "
        f"({interval_header(results)} {RATE.interval(rate.lower, rate.upper)}; {count_of(rate)}); "
        f"{intervals} {told}"
    )


def _listed(ranks: Sequence[Rank], last: str) -> str:
    names = [label(rank.levels) for rank in ranks]
    if len(names) > MOST_NAMED:
        names[MOST_NAMED - 1 :] = [f"{len(names) - MOST_NAMED + 1:,} others"]
    return joined(names, last)


def is_adjusted(results: Results) -> bool:
    """Whether the results hold any letter or simultaneous interval."""
    rankings = (results.ranking, *(metric.ranking for metric in results.metrics))
    return any(rankings) or any(contrast.simultaneous for contrast in results.contrasts)


def ranking_methods(results: Results) -> Iterator[str]:
    yield (
        f"Simultaneous intervals have a family-wise level of {percent(results.confidence)} within "
        "each metric: each comparison's own interval was computed at the max-T level of the "
        "studentized range (Tukey 1953), or at Bonferroni's level where a variance was estimated "
        "from a numeric metric, training runs or sampled tasks."
    )
    if results.averages:
        yield "Averages over tasks got half of the significance level, and single tasks the rest."
    if results.ranking:
        yield (
            "Conditions share a letter unless their simultaneous interval excludes zero "
            "(Piepho 2004)."
        )
    yield "No other interval is adjusted for multiple comparisons."
