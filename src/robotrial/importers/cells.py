"""Step three, for all sources: their trials as cells, once no two rows contradict each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from robotrial.analysis.table import (
    Cell,
    Role,
    TrialStatus,
    TrialTable,
    count_statuses,
    natural_key,
)
from robotrial.errors import InputError, counted, listing, suggest
from robotrial.importers import limits
from robotrial.importers import vocabulary as words
from robotrial.importers.options import FILE_COLUMN, POLICY_FACTOR, AmbiguousColumnError, Options
from robotrial.importers.pooling import choices_for, refuse_silent_pooling
from robotrial.importers.sheet import distinct, mapped
from robotrial.importers.spelling import label_key, name_key, number, quoted
from robotrial.importers.trials import (
    FACTOR,
    KEY_SEPARATOR,
    MARK,
    METRIC,
    SPARE,
    STATUSES,
    Trials,
    named,
)
from robotrial.protocol.metrics import PROGRESS, mode_metric
from robotrial.protocol.selection import label

FEWEST_TASKS_AS_UNITS = 5
SHARE_OF_SINGLE_EPISODES = 0.9  # A long list of tasks may name a few of them twice.
_REAL = pl.sum_horizontal(STATUSES) > 0
_KEYED = ~pl.col("summed") & (pl.col("reset") != "")

Row = dict[str, Any]


def build_table(parts: Sequence[Trials], options: Options) -> TrialTable:
    """A cell's `run_keys` are its checkpoints' hashes, or blank where the source has none."""
    notes = [note for part in parts for note in part.notes]
    _check_flags(parts, options)
    parts = _with_names([part for part in parts if len(part.sheet)])
    rows = _Rows(parts, _merged(parts, notes), parts[0].roles.task)
    rows, credit = _with_shared_grades(_with_tasks_as_units(rows, notes).numbered(), options, notes)
    limits.CELLS.check(rows.frame["cell"].n_unique(), rows.origin)
    limits.RUNS.check(distinct(rows.frame, "cell", "run"), rows.origin)
    _check_rows(rows, options)
    refuse_silent_pooling(rows.frame, rows.task, rows.origin, options)
    begun = pl.col("SUCCESS") + pl.col("FAILURE") > 0
    recorded = (rows.frame["start"] != "").any() and rows.frame.filter(begun, start="").is_empty()
    return TrialTable(
        factors=tuple(named(rows.frame, FACTOR)),
        cells=_cells(rows, notes),
        task_factor=rows.task,
        pairing="starts" if recorded else "keys",
        units=_units(parts),
        graded=credit.graded,
        stages=credit.stages,
        failure_modes=credit.failure_modes,
        notes=tuple(dict.fromkeys(notes)),
    )


@dataclass(frozen=True, eq=False)
class _Rows:
    parts: Sequence[Trials]
    frame: pl.DataFrame
    """As `Trials.frame`, with each row's `part`, and once `numbered` its `cell`."""
    task: str | None

    @property
    def origin(self) -> str:
        return listing(dict.fromkeys(part.sheet.origin for part in self.parts))

    @property
    def factors(self) -> list[str]:
        return [FACTOR + name for name in named(self.frame, FACTOR)]

    @property
    def tasks(self) -> list[str]:
        return [FACTOR + self.task] if self.task else []

    def numbered(self) -> "_Rows":
        cell = pl.col("cell").first().over(self.factors) if self.factors else pl.col("cell") * 0
        return replace(self, frame=self.frame.with_row_index("cell").with_columns(cell))

    def place(self, row: Row) -> str:
        sheet = self.parts[row["part"]].sheet
        return f"{sheet.origin}, {sheet.describe(row['number'])}"

    def condition(self, row: Row) -> str:
        name = quoted(", ".join(row[factor] for factor in self.factors) or "all")
        return f"{name}, run {row['run']}" if row["run"] else name

    def clash(self, key: list[str], value: pl.Expr, among: pl.Expr) -> tuple[Row, Row] | None:
        """Two rows with the same key whose values differ."""
        rows = self.frame.filter(among).with_columns(value=value)
        if distinct(rows, *key) == distinct(rows, *key, "value"):
            return None
        differing = rows.filter(pl.col("value") != pl.col("value").first().over(key))
        second = differing.row(0, named=True)
        return rows.filter(pl.col(c) == second[c] for c in key).row(0, named=True), second


def _check_flags(parts: Sequence[Trials], options: Options) -> None:
    for name in options.pool:
        if all(part.sheet.lookup(name) is None for part in parts):
            columns = (column for part in parts for column in part.sheet.header if column)
            raise InputError(
                f"--pool names {quoted(name)}, which is not a column. {suggest(name, columns)}"
            )
    kept = {label_key(part.source.title) for part in parts if len(part.sheet)}
    for part in (part for part in parts if not len(part.sheet)):
        # A policy may be absent, but not a file that is one of its runs.
        if not kept or part.by_file or label_key(part.source.title) in kept:
            raise InputError(part.why_empty)
    if options.success_value and not any(part.frame["SUCCESS"].sum() for part in parts):
        seen = " ".join(note for part in parts for note in part.failure_values)
        raise InputError(
            f"No outcome is {listing(map(quoted, options.success_value))}, so every trial would "
            f"fail. Check --success-value. {seen}".strip()
        )


def _with_names(parts: Sequence[Trials]) -> Sequence[Trials]:
    """Each source's name as a level, unless its own columns tell it from the others."""
    has_names = any(part.source.name for part in parts)
    if not has_names and (parts[0].by_file or _tell_themselves_apart(parts)):
        return parts
    own = [p.frame[FACTOR + n] for p in parts for n in p.factors if name_key(n) == POLICY_FACTOR]
    renames = has_names and all(mapped(levels, label_key).n_unique() == 1 for levels in own)
    factor = FILE_COLUMN if own and not renames else POLICY_FACTOR

    def with_level(part: Trials) -> Trials:
        same = [FACTOR + name for name in part.factors if name_key(name) == factor]
        name, dropped = ("source", []) if same and factor == FILE_COLUMN else (factor, same)
        level = pl.lit(part.source.name or part.source.label).alias(FACTOR + name)
        return replace(part, frame=part.frame.drop(dropped).with_columns(level))

    return [with_level(part) for part in parts]


def _tell_themselves_apart(parts: Sequence[Trials]) -> bool:
    if len(parts) == 1:
        return bool(set(parts[0].factors) - {parts[0].roles.task})
    if any(set(map(name_key, part.factors)).isdisjoint(words.POLICY) for part in parts):
        return False
    levels = (
        part.frame.select(FACTOR + n for n in sorted(part.factors)).unique() for part in parts
    )
    cells = [{tuple(map(label_key, row)) for row in frame.rows()} for frame in levels]
    return sum(map(len, cells)) == len(set().union(*cells))


def _merged(parts: Sequence[Trials], notes: list[str]) -> pl.DataFrame:
    """All rows, with one spelling for each label."""
    first, frames = parts[0], []
    seeds = {part.sheet.benchmark_seed for part in parts} - {None}
    spellings: dict[str, str] = {}
    for index, part in enumerate(parts):
        if (set(part.factors), part.roles.task) != (set(first.factors), first.roles.task):
            raise InputError(
                f"{first.sheet.origin} is split by {listing(first.factors)}, but "
                f"{part.sheet.origin} by {listing(part.factors)}. Give them the same columns, or "
                "score them apart."
            )
        # Episode 3 under one benchmark seed need not be the start of episode 3 under another.
        scope = f"{KEY_SEPARATOR}{part.sheet.benchmark_seed}" if len(seeds) > 1 else ""
        reset = pl.when(pl.col("reset") != "").then(pl.col("reset") + scope).otherwise("reset")
        spare = {name_key(name) or name: SPARE + name for name in named(part.frame, SPARE)}
        alike = {name: spellings.setdefault(key, name) for key, name in spare.items()}
        frames.append(part.frame.rename(alike).with_columns(reset, part=pl.lit(index)))
    if len(seeds) > 1:
        notes.append("The files have different benchmark seeds. Episodes pair only under one seed.")
    frame = pl.concat(frames, how="diagonal")
    resets = mapped(
        frame["reset"], lambda key: KEY_SEPARATOR.join(map(label_key, key.split(KEY_SEPARATOR)))
    )
    if all(part.sheet.study for part in parts):
        return frame.with_columns(reset=resets)
    labels = {FACTOR + n: _one_spelling(frame[FACTOR + n], n, notes) for n in first.factors}
    # A column with a gap turns to floats in pandas, and its run 17 to 17.0.
    runs = _one_spelling(frame["run"], "run", notes)
    runs = mapped(runs, lambda run: run if run.isdigit() or number(run) is None else label_key(run))
    return frame.with_columns(**labels, run=runs, reset=resets)


def _one_spelling(texts: pl.Series, name: str, notes: list[str]) -> pl.Series:
    """Each label in its most frequent spelling."""
    counts = texts.to_frame("text").group_by("text", maintain_order=True).len()
    usual: dict[str, str] = {}
    ranked = counts.sort("len", descending=True, maintain_order=True)["text"]
    spelt = {text: usual.setdefault(label_key(text), text) for text in ranked}
    if others := [f"{quoted(old)} as {quoted(new)}" for old, new in spelt.items() if old != new]:
        notes.append(f"In {name}, read {listing(others)}.")
        return texts.replace(spelt)
    return texts


def _units(parts: Sequence[Trials]) -> dict[str, str]:
    units: dict[str, str] = {}
    for part in parts:
        for name, unit in part.units.items():
            if units.setdefault(name, unit) != unit:
                raise InputError(
                    f"{part.sheet.origin}: {name} is in {unit} here and in {units[name]} "
                    "elsewhere. Convert it to one unit."
                )
    return units


def _with_tasks_as_units(rows: _Rows, notes: list[str]) -> _Rows:
    """One episode says nothing about its task, so such tasks take the place of the resets."""
    if not rows.task or any(part.sheet.study or part.roles.summed for part in rows.parts):
        return rows
    frame, task = rows.frame, FACTOR + rows.task
    single = frame.filter(_REAL).group_by(*rows.factors, "run").len()["len"].to_numpy() == 1
    tasks, keyed = frame[task].n_unique(), (frame["reset"] != "").all()
    if tasks < FEWEST_TASKS_AS_UNITS or single.mean() < (SHARE_OF_SINGLE_EPISODES if keyed else 1):
        return rows
    notes.append(
        f"The {tasks:,} tasks have one episode each{'' if single.all() else ', but for a few'}, so "
        "trials are paired on the task, and the intervals are about tasks like these."
    )
    reset = pl.col(task) if single.all() else pl.col(task) + KEY_SEPARATOR + pl.col("reset")
    return _Rows(rows.parts, frame.with_columns(reset=reset).drop(task), None)


class _Credit(NamedTuple):
    """The partial credit that all sources give."""

    graded: bool = False
    stages: tuple[str, ...] = ()
    failure_modes: tuple[str, ...] = ()


def _with_shared_grades(rows: _Rows, options: Options, notes: list[str]) -> tuple[_Rows, _Credit]:
    """The rows with one spelling for each failure mode, and without the progress that is not on
    one scale in all sources."""
    grades, frame = [own for part in rows.parts for own in part.grades], rows.frame
    derived = {METRIC + name for own in grades for name in own.metrics}
    derived -= {METRIC + name for name in options.metrics}
    if derived and not options.grades and _has_runs_apart(frame):
        notes.append("Partial credit and failure modes are not used, as runs share no resets.")
        return replace(rows, frame=frame.drop(derived)), _Credit()
    scales = {None if own.progress is None else tuple(map(label_key, own.stages)) for own in grades}
    if len(scales) > 1:
        notes.append(
            "Partial credit is not used, as the files do not have the same stages or score."
        )
        frame = frame.drop(derived & {METRIC + PROGRESS})
    spellings: dict[str, list[str]] = {}
    for mode in sorted({mode for own in grades for mode in own.failure_modes}):
        spellings.setdefault(label_key(mode), []).append(mode)
    modes = {
        alike[0]: [METRIC + mode_metric(m) for m in alike] for _, alike in sorted(spellings.items())
    }
    if modes and not all(own.has_modes for own in grades):
        notes.append("Failure modes are not used, as only some of the files give them.")
        frame, modes = frame.drop(name for alike in modes.values() for name in alike), {}
    for first, *others in modes.values():
        either = pl.max_horizontal(first, *others).fill_null(0).alias(first)
        frame = frame.with_columns(either).drop(others)
    graded = len(scales) == 1 and None not in scales
    credit = _Credit(graded, grades[0].stages if graded else (), tuple(modes))
    return replace(rows, frame=frame), credit


def _has_runs_apart(frame: pl.DataFrame) -> bool:
    """Whether a cell has several runs, no two of which are known to have met the same reset."""
    is_apart = ~_KEYED.all() | (pl.col("reset").n_unique() == pl.len())
    cells = (
        frame.filter(_REAL).group_by("cell").agg(apart=(pl.col("run").n_unique() > 1) & is_apart)
    )
    return bool(cells["apart"].any())


def _check_rows(rows: _Rows, options: Options) -> None:
    run = ["cell", "run"]
    unlabelled = _REAL & ((pl.col("run") == "") | ~_KEYED)
    if len(rows.parts) > 1 and (pair := rows.clash(run, pl.col("part"), unlabelled)):
        first, second = (rows.parts[row["part"]].sheet.origin for row in pair)
        raise InputError(
            f"{first} and {second} both hold trials of {rows.condition(pair[0])}. If each is "
            "a training run, pass --run file. Otherwise name them apart, or join them in one file."
        )
    if pair := rows.clash(["cell"], pl.col("run") == "", pl.lit(True)):
        empty, other = sorted(pair, key=lambda row: row["run"])
        raise InputError(
            f"{rows.place(empty)}: the run is blank, though this condition has runs such as "
            f"{quoted(other['run'])}. Fill it in on every row."
        )
    if pair := rows.clash([*run, "reset"], pl.int_range(pl.len()), pl.col("summed") | _KEYED):
        raise _repeated_key(rows, *pair, options)
    if pair := rows.clash(run, pl.col("checkpoint"), pl.col("checkpoint") != ""):
        raise InputError(
            f"{rows.place(pair[1])}: {rows.condition(pair[1])} has another checkpoint than in "
            f"{rows.place(pair[0])}. Give each checkpoint a run of its own."
        )
    if pair := rows.clash([*rows.tasks, "reset"], pl.col("start"), pl.col("start") != ""):
        raise InputError(
            f"{rows.place(pair[1])}: reset {pair[1]['reset']} began in another start state than in "
            f"{rows.place(pair[0])}, so the trials cannot be paired. Score them apart, or name "
            "the factor that changes the scene with --task."
        )


def _repeated_key(rows: _Rows, first: Row, second: Row, options: Options) -> InputError:
    part, key = rows.parts[second["part"]], ["cell", "run", "reset"]
    own, sheet = rows.frame.filter(part=second["part"]), part.sheet
    keys, spare = distinct(own, *key), named(own, SPARE)
    reset = first["reset"].replace(KEY_SEPARATOR, ", ")
    what = (
        f"reset {quoted(reset)} ({sheet.names(part.roles.reset)}) of " if reset else "the count of "
    )
    problem = (
        f"{rows.place(second)} repeats a key: {what}{rows.condition(first)} is already in "
        f"{rows.place(first).removeprefix(sheet.origin + ', ')}."
        + (f" There are {keys} distinct keys in {len(own)} rows." if 1 < keys < len(own) else "")
    )
    chosen = (name for name in spare if not words.words_of(name) & words.RECORD_WORDS)
    telling = [name for name in chosen if keys < distinct(own, *key, SPARE + name) == len(own)]
    if not telling:
        return InputError(
            f"{problem} Delete the duplicate rows, or tell them apart with --by, --run, --where "
            f"or --reset. Columns not used: {listing(spare) or 'none'}."
        )
    name = min(telling, key=lambda name: own[SPARE + name].n_unique())
    question = f"{problem} If these are no duplicates, say what {quoted(name)} is, which differs."
    return AmbiguousColumnError(question, choices_for(name, own[SPARE + name][-1], options))


def _ranks(texts: pl.Series, key: Callable[[str], Any]) -> pl.Series:
    """Numbers in sorted order, so that the order of the rows changes no result."""
    rank = {text: n for n, text in enumerate(sorted(texts.unique().to_list(), key=key))}
    return mapped(texts, rank.__getitem__, pl.Int64)


def _cells(rows: _Rows, notes: list[str]) -> tuple[Cell, ...]:
    """A matrix of runs by resets where rows have keys, and counts elsewhere."""
    frame = rows.frame.drop(SPARE + name for name in named(rows.frame, SPARE))
    resets = _ranks(frame["reset"], lambda key: (len(key), key))
    # Without keys, one checkpoint's trials get resets of their own, which pair with nothing.
    frame = frame.with_columns(
        real=_REAL,
        keyed=_KEYED,
        run_rank=_ranks(frame["run"], lambda run: natural_key(run.casefold())),
        key=resets,
        own_key=pl.int_range(pl.len()) + resets.n_unique(),
    )
    if (frame["start"] != "").any():
        frame = frame.with_columns(start_key=_ranks(frame["start"], str))
        known = pl.when(pl.col("start") != "").then("start_key")
        of_reset = known.max().over(*rows.tasks, "key")  # An error leaves no start, but others do.
        frame = frame.with_columns(start_key=of_reset.fill_null(len(frame) + pl.col("key")))
    cells, gaps, apart, all_gaps = [], [], [], 0
    for members in frame.select("cell").with_row_index().partition_by("cell"):
        own = frame[members["index"]]
        cell, real = _counted_cell(own, rows.task), own.filter("real")
        keyed, metrics = real["keyed"].all(), named(own, METRIC)
        real = real if keyed else real.with_columns(key="own_key")
        runs, width = real["run"].n_unique(), real["key"].n_unique()
        if runs > 1 and width == len(real):
            if metrics:
                raise InputError(
                    f"{rows.origin}: the runs of {quoted(label(cell.levels))} share no resets, "
                    "which a metric's interval needs. Name them with --reset, or omit --metric and "
                    "the flags of partial credit."
                )
            apart += [quoted(label(cell.levels))] if keyed else []
        elif keyed or metrics:
            all_gaps += len(cell.runs) * width - len(real)
            limits.GAPS.check(all_gaps, rows.origin)
            if missing := runs * width - len(real):
                gaps.append(f"{counted(missing, 'trial')} of {quoted(label(cell.levels))}")
            cell = _with_grid(cell, real, np.unique(own["run_rank"].to_numpy()))
        cells.append(cell)
    if gaps:
        notes.append(
            f"Where a run has no row for a reset that others met, it is pending: {listing(gaps)}."
        )
    if apart:
        notes.append(
            f"No two runs of {listing(apart)} met the same reset, so only their counts are used, "
            "and nothing is paired with them."
        )
    return tuple(cells)


def _counted_cell(own: pl.DataFrame, task: str | None) -> Cell:
    levels = {name: own[FACTOR + name][0] for name in named(own, FACTOR)}
    sums = pl.col(STATUSES).cast(pl.Int64).sum()
    runs = own.group_by("run_rank", "run").agg(sums, pl.col("checkpoint").max()).sort("run_rank")
    marks = (name for name in named(own, MARK) if own[MARK + name].any() and own[MARK + name].all())
    return Cell(
        levels=levels,
        runs=tuple(run or None for run in runs["run"]),
        run_keys=tuple(runs["checkpoint"]),
        counts=runs.select(STATUSES).to_numpy(writable=True),
        task=levels.get(task or ""),
        role=cast("Role", next(marks, "primary")),
    )


def _with_grid(cell: Cell, rows: pl.DataFrame, run_ranks: Any) -> Cell:
    resets, first, reset = np.unique(rows["key"].to_numpy(), return_index=True, return_inverse=True)
    places = np.searchsorted(run_ranks, rows["run_rank"].to_numpy()), reset
    status = np.full((len(cell.runs), len(resets)), TrialStatus.PENDING, dtype=np.int8)
    status[places] = rows.select(STATUSES).to_numpy().argmax(axis=1)
    metrics = {name: np.full(status.shape, np.nan) for name in named(rows, METRIC)}
    for name, values in metrics.items():
        values[places] = rows[METRIC + name].to_numpy()
    cell = replace(
        cell, counts=count_statuses(status), resets=resets, status=status, metrics=metrics
    )
    if (begun := rows.filter(pl.col("start") != "")).is_empty():
        return cell
    return replace(
        cell,
        distinct_starts=begun["start"].n_unique(),
        starts=rows["start_key"].to_numpy()[first],
        noisy=distinct(begun, "run", "start", "course") > distinct(begun, "run", "start"),
    )
