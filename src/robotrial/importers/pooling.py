"""No silent pooling: whether a column without a role would change the result if it had one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl
from scipy import special

from robotrial.importers import vocabulary as words
from robotrial.importers.options import AmbiguousColumnError, Choice, Options
from robotrial.importers.sheet import distinct
from robotrial.importers.spelling import quoted
from robotrial.importers.trials import FACTOR, SPARE, named
from robotrial.stats.checks import Floats

ALPHA = 0.05
BEYOND_CHANCE = 0.01
"""The level of the tests that keep a column which has no bearing from raising a question."""
LEAST_SHIFT = 0.01
"""An estimate changes if it moves by more than this, and by half its standard error."""
MOST_CONDITIONS_IN_ALL_PAIRS = 12
MOST_BLANK = 0.25
_MOMENT = r"^\d{4}[-/.]\d\d[-/.]\d\d|^\d\d?[-/.]\d\d?[-/.]\d{4}|^\d\d?:\d\d"
_WHEN_SUCCEEDED = words.NOTHING | {"success", "ok", "true", "false", "yes", "no"}


def choices_for(column: str, level: str, options: Options) -> tuple[Choice, ...]:
    """The roles that a column could be given."""
    name = quoted(column)
    choices = (
        Choice(f"If each {name} is a task, to be weighted equally", "task", (column,)),
        Choice(f"If each {name} is a separate training", "run", (column,)),
        Choice(f"To compare the levels of {name}", "by", (column,)),
        Choice("To keep one level", "where", (f"{column}={level}",)),
        Choice(f"To pool over {name} on purpose", "pool", (column,)),
    )
    given = {"task": options.task, "run": options.run}
    return tuple(choice for choice in choices if not given.get(choice.flag))


def refuse_silent_pooling(
    frame: pl.DataFrame, task: str | None, origin: str, options: Options
) -> None:
    """`frame` holds the trials of all sources, each with its `cell`."""
    others = [FACTOR + name for name in named(frame, FACTOR) if name != task]
    for column in named(frame, SPARE):
        name = words.words_of(column)
        if name & words.RECORD_WORDS or words.plain_name(column) in (*words.RESET, "trial"):
            continue
        rows = frame.select(
            "cell",
            "run",
            "reset",
            level=pl.col(SPARE + column).fill_null(""),
            task=pl.col(FACTOR + task) if task else pl.lit(""),
            condition=pl.concat_str(others or [pl.lit("")], separator=", "),
            k=pl.col("SUCCESS").cast(pl.Int64),
            n=pl.sum_horizontal("SUCCESS", "FAILURE", "ERROR").cast(pl.Int64),
        ).filter(pl.col("n") > 0)
        if _groups_trials(rows, name) and (change := next(_changes(rows, name), None)):
            raise AmbiguousColumnError(
                f"{origin}: column {quoted(column)} has no role, and pooling over it matters: "
                f"{change}. Say what it is.",
                choices_for(column, rows["level"][-1], options),
            )


def _groups_trials(rows: pl.DataFrame, name: frozenset[str]) -> bool:
    """Whether the levels could have been chosen before the trials, as a note or a time is not."""
    if not rows["cell"].n_unique() < distinct(rows, "cell", "level") <= int(rows["n"].sum()) / 2:
        return False
    if name & (words.SCENE_WORDS | words.TRAINING_WORDS):
        return True
    levels = rows.group_by("level").agg(pl.col("k", "n").sum())
    k, n, level = levels["k"].to_numpy(), levels["n"].to_numpy(), levels["level"]
    sparse = n[(level == "").to_numpy()].sum() > MOST_BLANK * n.sum()
    won, lost = level.filter(k > 0), level.filter(k < n)
    tells_outcome = len(won) + len(lost) == len(levels) and 1 in (len(won), len(lost))
    is_reason = len(won) == 1 and won[0] in _WHEN_SUCCEEDED
    # Chosen numbers are few, or have about as many trials each. Measured ones have a thin tail,
    # and a number beside a count is one more statistic of its trials.
    thin = (len(n) > 2 and n.min() == 1) or (len(n) > 5 and n.max() > 4 * n.min())
    measured = (thin or (rows["n"] > 1).any()) and level.str.contains(r"^-?[\d.]*$").all()
    return not (
        sparse or tells_outcome or is_reason or measured or level.str.contains(_MOMENT).any()
    )


@dataclass(frozen=True, eq=False)
class _Side:
    """One condition's trials, and their successes `k` of `n` at each level."""

    name: str
    rows: pl.DataFrame
    levels: list[str]
    k: Floats
    n: Floats

    @classmethod
    def of(cls, rows: pl.DataFrame, task: str) -> "_Side":
        levels = rows.group_by("level", maintain_order=True).agg(pl.col("k", "n").sum())
        name = quoted(", ".join(filter(None, (task, rows["condition"][0]))))
        k, n = (levels[column].to_numpy().astype(float) for column in "kn")
        return cls(name, rows, levels["level"].to_list(), k, n)

    @property
    def rate(self) -> float:
        return float(self.k.sum() / self.n.sum())

    @property
    def variance(self) -> float:
        return float(_variance(self.k.sum(), self.n.sum()))

    @property
    def run_variance(self) -> float:
        """Of the mean over the levels, if each were a training."""
        spread = np.var(self.k / self.n, ddof=1) / len(self.n) if len(self.n) > 1 else 0
        return max(float(spread), self.variance)


def _variance(k: Floats, n: Floats) -> Floats:
    """Of a rate, with a success and a failure added (Agresti and Caffo, 2000)."""
    return (k + 1) * (n - k + 1) / (n + 2) ** 3


def _moves(before: float, after: float, variance: float) -> bool:
    return abs(after - before) > max(LEAST_SHIFT, math.sqrt(variance) / 2)


def _changes(rows: pl.DataFrame, name: frozenset[str]) -> Iterator[str]:
    """What would be otherwise if the column were the task, a factor or the run.

    Any two halves of the trials would change something. So the levels must differ beyond chance,
    in their rates or in how often each condition met them, or be named like scenes or trainings.
    """
    won = rows.with_columns(n="k", outcome=True)
    lost = rows.with_columns(n=pl.col("n") - pl.col("k"), outcome=False)
    differ = _goes_with_level(pl.concat([won, lost]), "outcome", within="cell")
    trainings, scenes = bool(name & words.TRAINING_WORDS), bool(name & words.SCENE_WORDS)
    if not (differ or trainings or scenes or _goes_with_level(rows, "condition", within="task")):
        return
    tasks = [
        [_Side.of(own, own["task"][0]) for own in task.partition_by("condition")]
        for task in rows.partition_by("task")
    ]
    yield from _shifts(tasks)
    may_be_run = (rows["run"] == "").all() and (trainings or not scenes)
    if len(tasks) > 1:
        tasks.append([_Side.of(own, "") for own in rows.partition_by("condition")])
    pairs = [pair for sides in tasks for pair in _pairs(sides) if differ or trainings]
    for first, second in pairs:
        contrast, sign = f"{second.name} minus {first.name}", _clear_sign(first, second)
        levels, gaps, scores = _by_level(first, second)
        clear = np.abs(scores) > special.ndtri(1 - ALPHA / 2 / len(pairs) / (len(gaps) or 1))
        for index in np.flatnonzero(clear & (np.sign(gaps) != sign) & differ):
            yield (
                f"{contrast} is {100 * (second.rate - first.rate):+.1f} points pooled, and "
                f"{100 * gaps[index]:+.1f} for {quoted(levels[index])}"
            )
        if sign and may_be_run and not _clear_over_runs(first, second):
            yield f"{contrast} is clear pooled, and would not be if its levels were trainings"
    if differ and may_be_run and (trainings or not pairs):
        yield "its levels differ, so they may be policies, or trainings that widen the intervals"


def _shifts(tasks: list[list[_Side]]) -> Iterator[str]:
    """The differences and rates that move when the levels have equal weights."""
    for first, second in (pair for sides in tasks for pair in _pairs(sides)):
        _, gaps, _ = _by_level(first, second)
        pooled = second.rate - first.rate
        if len(gaps) and _moves(pooled, gaps.mean(), first.variance + second.variance):
            yield (
                f"{second.name} minus {first.name} is {100 * pooled:+.1f} points pooled, and "
                f"{100 * gaps.mean():+.1f} within its levels"
            )
    for side in (side for sides in tasks for side in sides):
        if _moves(side.rate, mean := float(np.mean(side.k / side.n)), side.variance):
            yield f"{side.name} has {side.rate:.1%} pooled, and {mean:.1%} with equal weights"


def _goes_with_level(counts: pl.DataFrame, column: str, within: str) -> bool:
    """Pearson's chi-squared test of independence, with N - 1, summed over the groups `within`."""
    n = pl.col("n")
    table = counts.group_by(within, "level", column).agg(n.sum().cast(pl.Float64)).filter(n > 0)
    share = n**2 / n.sum().over(within, "level") / n.sum().over(within, column)
    tests = (
        table.with_columns(share=share)
        .group_by(within)
        .agg(
            statistic=(n.sum() - 1) * (pl.col("share").sum() - 1),
            freedom=(pl.col("level").n_unique() - 1) * (pl.col(column).n_unique() - 1),
        )
    )
    statistic, freedom = tests.select("statistic", "freedom").sum().row(0)
    return bool(freedom and special.chdtrc(freedom, statistic) < BEYOND_CHANCE)


def _pairs(sides: list[_Side]) -> Iterator[tuple[_Side, _Side]]:
    if len(sides) <= MOST_CONDITIONS_IN_ALL_PAIRS:
        return combinations(sides, 2)
    return ((sides[0], other) for other in sides[1:])


def _by_level(first: _Side, second: _Side) -> tuple[list[str], Floats, Floats]:
    """The levels that both met, and the difference at each with its z score."""
    levels, a, b = np.intersect1d(first.levels, second.levels, return_indices=True)
    gaps = second.k[b] / second.n[b] - first.k[a] / first.n[a]
    variances = _variance(first.k[a], first.n[a]) + _variance(second.k[b], second.n[b])
    centres = (second.k[b] + 1) / (second.n[b] + 2) - (first.k[a] + 1) / (first.n[a] + 2)
    return levels.tolist(), gaps, centres / np.sqrt(variances)


def _clear_sign(first: _Side, second: _Side) -> float:
    """The sign of the pooled difference, or 0 if its interval includes zero."""
    difference, variance = second.rate - first.rate, first.variance + second.variance
    a, b = (
        side.rows.group_by("task", "reset").agg(pl.col("k").sum() / pl.col("n").sum())
        for side in (first, second)
    )
    both = a.join(b, on=["task", "reset"]).filter(pl.col("reset") != "")
    if len(both) == len(a) == len(b):
        variance = float(np.sum((both["k"] - both["k_right"]).to_numpy() ** 2)) / len(both) ** 2
    clear = abs(difference) > special.ndtri(1 - ALPHA / 2) * math.sqrt(variance)
    return math.copysign(clear, difference)


def _clear_over_runs(first: _Side, second: _Side) -> bool:
    """Welch's test, with each level as one training."""
    variance = first.run_variance + second.run_variance
    scatter = sum(s.run_variance**2 / (len(s.n) - 1) for s in (first, second) if len(s.n) > 1)
    reach = special.stdtrit(variance**2 / scatter, 1 - ALPHA / 2) if scatter else 0
    return bool(abs(second.rate - first.rate) > reach * math.sqrt(variance))
