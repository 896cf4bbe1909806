"""Partial credit in a table of trials: stages, graded scores and failure modes.

What a flag names must be readable, or the file is refused. A column that only has a plain name is
left unused if it is not, and a note says why.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from robotrial.analysis.table import TrialStatus
from robotrial.errors import InputError, listing
from robotrial.importers import vocabulary as words
from robotrial.importers.options import Options
from robotrial.importers.sheet import Columns, Indices, Mask, Sheet
from robotrial.importers.spelling import (
    label_key,
    may_be_thousands,
    name_key,
    number,
    quoted,
    ratio,
    tidy,
)
from robotrial.protocol.metrics import (
    FAILURE_MODE,
    MOST_STAGES,
    PROGRESS,
    STAGE_COLUMN,
    mode_metric,
)
from robotrial.stats.checks import Floats

MOST_FAILURE_MODES = 50
_DONE = {w: float(s) for w, s in words.OUTCOME_WORDS.items() if s <= TrialStatus.SUCCESS}
_BEFORE_A_NAME = re.compile(r"(?i)^stage[ _.:-]+(?=[^\W\d_])")

Find = Callable[[str, str], int]
"""The column that a flag names, from that name and the flag."""


@dataclass(frozen=True, kw_only=True)
class GradeColumns:
    """Where a sheet has partial credit. It has at most one of the first three."""

    stages: Columns = ()
    last_stage: int | None = None
    progress: int | None = None
    failure_mode: int | None = None
    names: tuple[str, ...] = ()
    """Of the stages, in their order."""

    @property
    def of_progress(self) -> Columns:
        return (*self.stages, *(c for c in (self.last_stage, self.progress) if c is not None))

    @property
    def used(self) -> Columns:
        return (*self.of_progress, *([] if self.failure_mode is None else [self.failure_mode]))


@dataclass(frozen=True, kw_only=True)
class Grades:
    """What those columns say."""

    progress: Floats | None = None
    """For each row, from 0 to 1. NaN where it has none."""
    stages: tuple[str, ...] = ()
    failure_modes: Mapping[str, Floats] = field(default_factory=dict)
    """By mode: 1 in the rows that have it, and else 0."""
    has_modes: bool = False
    """Whether there is a column of failure modes, even one that names none."""
    notes: tuple[str, ...] = ()

    @property
    def metrics(self) -> dict[str, Floats]:
        values = {mode_metric(mode): rows for mode, rows in self.failure_modes.items()}
        return values if self.progress is None else values | {PROGRESS: self.progress}


def flagged_columns(sheet: Sheet, options: Options, find: Find) -> GradeColumns:
    """The columns that flags name."""

    def column(name: str | None, flag: str) -> int | None:
        return None if name is None else find(name, flag)

    named = () if options.last_stage else options.stages
    stages = tuple(find(name, "--stage") for name in named)
    if len(set(stages)) < len(stages):
        raise InputError(f"{sheet.origin}: --stage names a column twice. Give each stage once.")
    return GradeColumns(
        stages=stages,
        last_stage=column(options.last_stage, "--last-stage"),
        progress=column(options.progress, "--progress"),
        failure_mode=column(options.failure_mode, "--failure-mode"),
        names=_stage_names(options.stages),
    )


def with_plain_columns(
    sheet: Sheet, options: Options, flagged: GradeColumns, taken: Columns
) -> GradeColumns:
    """Those, and for what no flag names, the plainly named columns that are not `taken`."""
    plain = (
        _of_export(sheet)
        if sheet.study
        else _plainly_named(sheet, options, (*taken, *flagged.used))
    )
    mode = plain.failure_mode if flagged.failure_mode is None else flagged.failure_mode
    return replace(flagged if flagged.of_progress else plain, failure_mode=mode)


def _plainly_named(sheet: Sheet, options: Options, taken: Columns) -> GradeColumns:
    free = [column for column in range(len(sheet.header)) if column not in taken]

    def only(name: str) -> int | None:
        found = [column for column in free if sheet.plain_names[column] == name]
        return found[0] if len(found) == 1 else None

    columns = GradeColumns(failure_mode=only(FAILURE_MODE))
    if PROGRESS in map(name_key, options.metrics):  # It is then a number like any other.
        return columns
    stages = tuple(column for column in free if _is_plain_stage(sheet, column))
    if not (1 < len(stages) <= MOST_STAGES and any(map(sheet.values, stages))):
        progress = only(PROGRESS)
        return replace(
            columns, progress=progress if progress is not None and sheet.values(progress) else None
        )
    return replace(columns, stages=stages, names=_stage_names([sheet.header[c] for c in stages]))


def _of_export(sheet: Sheet) -> GradeColumns:
    """An export's factors, metrics and counters have the study's own names, which may be any. Its
    stages stand between `policy_seed` and the operator's `code`, and its failure mode last but for
    the counters."""
    header = sheet.header
    seed = max(c for c, name in enumerate(header) if name.casefold() == "policy_seed")
    code = header.index("code", seed) if "code" in header[seed:] else len(header)
    stages = tuple(c for c in range(seed, code) if header[c].startswith(STAGE_COLUMN))
    modes = (c for c in range(code, len(header)) if header[c - 1 : c + 1] == ("note", FAILURE_MODE))
    names = tuple(header[column].removeprefix(STAGE_COLUMN) for column in stages)
    return GradeColumns(stages=stages, names=names, failure_mode=next(modes, None))


def _is_plain_stage(sheet: Sheet, column: int) -> bool:
    first = sheet.plain_names[column].partition("_")[0]
    if first.rstrip("0123456789") != "stage" or sheet.plain_names[column] == "stage":
        return False
    labels = [label for label in sheet.values(column) if label not in words.NOTHING]
    return len([label for label in labels if label not in _DONE]) <= len(labels) // 3  # A total.


def _stage_names(written: Sequence[str]) -> tuple[str, ...]:
    """`stage_grasp` is the stage `grasp`, and `stage_2` stays as it is."""
    names = tuple(_BEFORE_A_NAME.sub("", tidy(text)) for text in written)
    return names if len(set(names)) == len(names) else tuple(map(tidy, written))


def read_grades(sheet: Sheet, columns: GradeColumns, options: Options, counts: Indices) -> Grades:
    """`counts` has each row's status, as `read_counts` gives it."""
    succeeded, failed = (counts[:, s] > 0 for s in (TrialStatus.SUCCESS, TrialStatus.FAILURE))
    judged = succeeded | failed
    progress, modes, notes = None, None, list[str]()
    try:
        if columns.of_progress:
            progress, note = _progress(sheet, columns, options, judged, succeeded)
            notes.append(note)
    except InputError as error:
        if options.stages or options.progress or sheet.study:
            raise
        notes.append(_unused(sheet, columns.of_progress, "partial credit", error))
    try:
        if (column := columns.failure_mode) is not None:
            modes = _failure_modes(sheet, column, failed, judged)
            notes.append(f"read {sheet.name(column)} as the failure mode.")
    except InputError as error:
        if options.failure_mode:
            raise
        notes.append(_unused(sheet, columns.used[-1:], "failure modes", error))
    stages = () if progress is None else columns.names
    return Grades(
        progress=progress,
        stages=stages,
        failure_modes=modes or {},
        has_modes=modes is not None,
        notes=tuple(notes),
    )


def _unused(sheet: Sheet, columns: Columns, role: str, error: InputError) -> str:
    return f"did not read {sheet.names(columns)} as {role}. {error}"


def _progress(
    sheet: Sheet, columns: GradeColumns, options: Options, judged: Mask, succeeded: Mask
) -> tuple[Floats, str]:
    """Each row's progress, and a note of how it was read."""
    if columns.progress is not None:
        most = _out_of(options)
        scores = _scores(sheet, columns.progress, most, judged)
        return scores, f"read {sheet.name(columns.progress)} as progress, out of {most or 1:g}."
    share = "Progress is the share of them that a trial completed."
    if columns.last_stage is not None:
        completed = _last_stages(sheet, columns.last_stage, columns.names, judged)
        said = f"{sheet.name(columns.last_stage)} as the last completed of {listing(columns.names)}"
        return completed / len(columns.names), f"read {said}. {share}"
    completed, blanks = _ticked_stages(sheet, columns.stages, judged, succeeded)
    note = f"read {sheet.names(columns.stages)} as stages, in that order. {share}{blanks}"
    return completed / len(columns.stages), note


def _out_of(options: Options) -> float | None:
    """The full score, if a flag gives it."""
    if options.out_of is None:
        return None
    if (most := number(options.out_of)) is None or not 0 < float(most) < math.inf:
        raise InputError(f"--out-of {quoted(options.out_of)} is no full score. Give one, like 5.")
    return float(most)


def _scores(sheet: Sheet, column: int, most: float | None, judged: Mask) -> Floats:
    """A percentage and a fraction such as 3/4 say themselves what they are out of."""

    def score(text: str) -> float:
        if part := ratio(text):
            return part[0] / part[1] if part[1] else math.nan
        value = number(text.removesuffix("%"))
        return math.nan if value is None else float(value) / (100 if "%" in text else most or 1)

    if most is not None and most >= 1000:
        problem = "could have decimals or thousands. Write it with no thousands separator."
        sheet.refuse(column, judged & (sheet.parsed(column, may_be_thousands) > 0), problem)
    scores = sheet.parsed(column, score)
    mend = "Correct it" if most else "Pass --progress with --out-of for another scale"
    sheet.refuse(
        column,
        judged & ~((scores >= 0) & (scores <= 1)) & ~_is_blank(sheet, column),
        f"is not a score from 0 to {most or 1:g}. {mend}, or leave the cell blank.",
    )
    return scores


def _last_stages(sheet: Sheet, column: int, names: Sequence[str], judged: Mask) -> Floats:
    """How many stages each row completed. A stage's name counts before a number."""
    known = {"none": 0} | {str(count): count for count in range(len(names) + 1)}
    known |= {label_key(name): position for position, name in enumerate(names, 1)}
    completed = sheet.parsed(column, lambda text: known.get(label_key(text), math.nan))
    sheet.refuse(
        column,
        judged & np.isnan(completed) & ~sheet.blank(column),
        f"is not a stage. Write one of {listing(names)}, none, or how many were completed.",
    )
    return completed


def _ticked_stages(
    sheet: Sheet, columns: Columns, judged: Mask, succeeded: Mask
) -> tuple[Floats, str]:
    """How many stages each row completed, and what to say about blanks.

    Stages after one that was missed may be blank. So may all missed stages in a sheet of ticks,
    where no cell says no. A success without a single tick was not graded.
    """
    said = np.stack([sheet.parsed(c, lambda t: _DONE.get(label_key(t), math.nan)) for c in columns])
    for column, own in zip(columns, said, strict=True):
        problem = "does not say whether the stage was completed. Write 1 or 0."
        sheet.refuse(column, judged & np.isnan(own) & ~_is_blank(sheet, column), problem)
    ticks = not sheet.study and (said[:, judged] == 1).any() and not (said[:, judged] == 0).any()
    note = (
        " A blank is a stage that it did not." if ticks and np.isnan(said[:, judged]).any() else ""
    )
    unknown = np.isnan(said).all(axis=0) & (succeeded | (not ticks))
    said = np.nan_to_num(said) if ticks else said
    completed = np.cumprod(said == 1, axis=0).sum(axis=0)
    for position, column in enumerate(columns):
        sheet.fault(
            judged & ~unknown & (completed == position) & np.isnan(said[position]),
            f"column {sheet.name(column)} is blank, and no earlier stage was missed. Write 1 or 0.",
        )
    sheet.fault(
        judged & ((said == 1).sum(axis=0) > completed),
        lambda row: (
            f"a later stage is completed, and {sheet.name(columns[completed[row]])} is not. Give "
            "--stage for each stage in its order, or --metric for goals that have no order."
        ),
    )
    return np.where(unknown, np.nan, completed), note


def _failure_modes(sheet: Sheet, column: int, failed: Mask, judged: Mask) -> dict[str, Floats]:
    """In the order of their names, so that the order of the rows changes nothing."""
    given = judged & ~(sheet.blank(column) if sheet.study else _is_blank(sheet, column))
    given &= failed | ~sheet.matches(column, lambda label: label == "ok" or label in _DONE)
    problem = "is a failure mode, and the trial succeeded. Clear it, or correct the outcome."
    sheet.refuse(column, given & ~failed, problem)
    labels = sheet.labels(column)
    modes = sorted(labels.filter(given).unique())
    if len(modes) > MOST_FAILURE_MODES:
        raise sheet.column_fault(
            column, f"has more than {MOST_FAILURE_MODES} failure modes. Join those that are alike."
        )
    rows = ((labels == mode).to_numpy() & given for mode in modes)
    return {min(sheet.text(column).filter(own).unique()): own.astype(float) for own in rows}


def _is_blank(sheet: Sheet, column: int) -> Mask:
    return sheet.matches(column, words.NOTHING.__contains__)
