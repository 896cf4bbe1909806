"""Rows that contradict each other: the same trial twice, or one label for two things."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robotrial.errors import InputError, listing
from robotrial.importers.column import Column, Indices, Mask, differs_within, groups
from robotrial.importers.spelling import quoted
from robotrial.importers.trials import KEY_SEPARATOR, Trials


@dataclass(frozen=True, eq=False)
class Index:
    """What each row of the merged trials belongs to."""

    part: Indices
    cell: Indices
    run: Indices
    """Numbered across cells."""
    real: Mask
    """False for a row that only stands for a run without trials."""
    summed: Mask
    keyed: Mask
    """One trial with a reset."""


def index_rows(trials: Trials, parts: Sequence[Trials]) -> Index:
    part = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    cell = groups((column.codes for column in trials.factors.values()), len(trials))
    summed = np.array([p.summed for p in parts])[part]
    return Index(
        part=part,
        cell=cell,
        run=groups((cell, trials.run.codes), len(trials)),
        real=trials.counts.sum(axis=1) > 0,
        summed=summed,
        keyed=~summed & ~trials.reset.blank,
    )


def check_rows(trials: Trials, index: Index, parts: Sequence[Trials]) -> None:
    _check_files(trials, index, parts)
    _check_blank_runs(trials, index)
    _check_duplicates(trials, index, parts)
    _check_checkpoints(trials, index)
    _check_starts(trials)


def _clash(group: Indices, codes: Indices, among: Mask) -> tuple[int, int] | None:
    """Two rows of one group whose codes differ."""
    rows = np.flatnonzero(among)
    differing = rows[differs_within(group[rows], codes[rows])]
    if not len(differing):
        return None
    return int(rows[(group[rows] == group[differing[0]]).argmax()]), int(differing[0])


def _condition(trials: Trials, row: int) -> str:
    name = quoted(", ".join(column[row] for column in trials.factors.values()) or "all")
    return f"{name}, run {trials.run[row]}" if trials.run[row] else name


def _check_files(trials: Trials, index: Index, parts: Sequence[Trials]) -> None:
    origin = Column.of(part.origin for part in parts).codes[index.part]
    unlabelled = index.real & (trials.run.blank | ~index.keyed)
    if len(parts) > 1 and (rows := _clash(index.run, origin, unlabelled)):
        first, second = (parts[index.part[row]].origin for row in rows)
        raise InputError(
            f"{first} and {second} both hold trials of {_condition(trials, rows[0])}. If each is "
            "a training run, pass --run file. Otherwise name them apart, or join them in one file."
        )


def _check_blank_runs(trials: Trials, index: Index) -> None:
    blank = trials.run.blank
    if rows := _clash(index.cell, blank.astype(np.int64), np.ones_like(blank)):
        empty, named = rows if blank[rows[0]] else rows[::-1]
        raise InputError(
            f"{trials.place(empty)}: the run is blank, though this condition has runs such as "
            f"{quoted(trials.run[named])}. Fill it in on every row."
        )


def _check_duplicates(trials: Trials, index: Index, parts: Sequence[Trials]) -> None:
    key = groups((index.run, trials.reset.codes), len(trials))
    rows = _clash(key, np.arange(len(trials)), index.summed | index.keyed)
    if rows is None:
        return
    part = parts[index.part[rows[1]]]
    same_part = key[index.part == index.part[rows[1]]]
    distinct = len(np.unique(same_part))
    extent = f" There are {distinct} distinct keys in {len(same_part)} rows."
    reset = trials.reset[rows[0]].replace(KEY_SEPARATOR, ", ")
    what = f"reset {quoted(reset)} ({part.reset_name}) of " if reset else "the count of "
    others = f" Columns not used: {listing(part.unused)}." if part.unused else ""
    raise InputError(
        f"{trials.place(rows[1])} repeats a key: {what}{_condition(trials, rows[0])} is already "
        f"in {trials.place(rows[0]).removeprefix(part.origin + ', ')}."
        f"{extent if distinct < len(same_part) else ''} Delete the duplicate rows, or tell them "
        f"apart with --by, --run, --where or, if they are different starts, --reset.{others}"
    )


def _check_checkpoints(trials: Trials, index: Index) -> None:
    hashes, given = trials.checkpoint.codes, ~trials.checkpoint.blank
    if rows := _clash(index.run, hashes, given):
        raise InputError(
            f"{trials.place(rows[1])}: {_condition(trials, rows[1])} has another checkpoint than "
            f"in {trials.place(rows[0])}. Give each checkpoint a run of its own."
        )


def _check_starts(trials: Trials) -> None:
    task = trials.factors[trials.task_factor].codes if trials.task_factor else 0
    reset = task * len(trials.reset.values) + trials.reset.codes
    if rows := _clash(reset, trials.start.codes, ~trials.start.blank):
        raise InputError(
            f"{trials.place(rows[1])}: reset {trials.reset[rows[1]]} began in another start state "
            f"than in {trials.place(rows[0])}, so the trials cannot be paired. Score them apart, "
            "or name the factor that changes the scene with --task."
        )
