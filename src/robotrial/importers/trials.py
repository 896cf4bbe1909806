"""Step three, for one source: every row becomes trials, or is set aside in a note."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from robotrial.analysis.table import TrialStatus
from robotrial.errors import InputError, counted, listing
from robotrial.importers import limits
from robotrial.importers import vocabulary as words
from robotrial.importers.files import read_file, with_layout
from robotrial.importers.formats.frames import read_frame, read_outcomes
from robotrial.importers.grades import (
    GradeColumns,
    Grades,
    flagged_columns,
    read_grades,
    with_plain_columns,
)
from robotrial.importers.options import FILE_COLUMN, POLICY_FACTOR, Options
from robotrial.importers.outcomes import failure_values, read_counts, read_metric
from robotrial.importers.roles import OutcomeColumn, Roles, describe, find_roles, mirrors
from robotrial.importers.sheet import NO_SINGLE_VALUE, Columns, Indices, Mask, Sheet, sheet_of
from robotrial.importers.sources import Count, Source, is_frame
from robotrial.importers.spelling import label_key, name_key, number, quoted, split_unit, tidy
from robotrial.importers.totals import ask_about_labels, check_rates, check_totals, summary_rows

KEY_SEPARATOR = "\x1f"  # Between the parts of a reset key. No tidied text holds it.
STATUSES = [status.name for status in TrialStatus]
FACTOR, METRIC, SPARE, MARK = "factor:", "metric:", "spare:", "mark:"


@dataclass(frozen=True, eq=False, kw_only=True)
class Trials:
    source: Source
    sheet: Sheet
    """Its rows that are trials. It has none if --where left none."""
    roles: Roles
    frame: pl.DataFrame
    """A row's `number` in the file; its `run`, `reset`, `checkpoint` and `start`, blank where there
    is none; its count of each of STATUSES, all 0 for a run that has no trials; and its factors,
    metrics, marks and columns without a role, each under its prefix."""
    units: Mapping[str, str]
    grades: Sequence[Grades]
    """One for each column of outcomes."""
    notes: Sequence[str]
    failure_values: Sequence[str]
    """Those of the notes that list what --success-value makes a failure."""
    why_empty: str
    """Why no row is a trial. Blank if some are."""
    by_file: bool
    """Whether a flag gave the file's name another role, as `--run file` does."""

    @property
    def factors(self) -> list[str]:
        return named(self.frame, FACTOR)


def named(frame: pl.DataFrame, prefix: str) -> list[str]:
    return [name.removeprefix(prefix) for name in frame.columns if name.startswith(prefix)]


def read_trials(source: Source, options: Options, run: str | None) -> Trials:
    """`run` numbers a count among those of its name."""
    sheet = _sheet(source, options, run)
    if isinstance(source.content, Count):
        options = Options()
    if not len(sheet):
        raise InputError(f"{sheet.origin} has no rows of trials. Add them below the column names.")
    by_file = FILE_COLUMN in map(name_key, options.keys) and sheet.lookup(FILE_COLUMN) is None
    if by_file:
        frame = sheet.frame.with_columns(pl.lit(source.label).alias("the file"))
        sheet = replace(sheet, header=(*sheet.header, FILE_COLUMN), frame=frame)
    passed = _filters(sheet, options)
    fixed = tuple(c for c, rows in passed.items() if sheet.labels(c).filter(rows).n_unique() == 1)
    roles = find_roles(sheet, options, fixed)
    limits.ROWS.check(len(sheet) * len(roles.outcomes), f"{sheet.origin}, one row a trial")
    graded = {o: _grade_columns(sheet, roles, o, options, fixed) for o in roles.outcomes}
    apart = (*fixed, *(column for own in graded.values() for column in own.used))
    read, spare = describe(sheet, roles, options, apart)
    sheet = sheet if source.typed_in else sheet.noting(read)
    whole = sheet
    sheet, totals, emptied, left_out = _rows(whole, roles, options, passed)
    sheet = sheet.noting(*left_out)
    why_empty = ""
    if not len(sheet):
        why = _no_row_passes(whole, options, passed) if passed else " ".join(left_out)
        why_empty = f"{sheet.origin}: {why}"
    frames, failures, grades = [], [], []
    for outcome in roles.outcomes:
        counts, notes = read_counts(sheet, roles, outcome, options.success_value)
        if len(sheet):
            if options.success_value and not roles.summed:
                failures.append(failure_values(sheet, outcome, options.success_value))
                sheet = sheet.noting(failures[-1])
            ask_about_labels(sheet, roles, outcome, counts, tuple(passed))
            check_totals(totals, sheet, roles, outcome, counts)
            # A rate beside single trials may be that of rows which --where has removed.
            rates = roles.rates if roles.summed or not passed else ()
            sheet = sheet.noting(*notes, *(check_rates(sheet, roles, c, counts) for c in rates))
        metrics = {m: _own_column(sheet, roles, outcome, m, "--metric") for m in options.metrics}
        grades.append(read_grades(sheet, graded[outcome], options, counts))
        sheet = sheet.noting(*grades[-1].notes)
        values = {name: read_metric(sheet, column) for name, column in metrics.items()}
        frames.append(
            _frame(sheet, roles, outcome, counts).with_columns(
                **{METRIC + name: own for name, own in (values | grades[-1].metrics).items()},
                **_spare(sheet, roles, spare),
            )
        )
        nothing = np.zeros((len(emptied), len(TrialStatus)), dtype=np.int64)
        frames.append(
            _frame(replace(emptied, study=None), replace(roles, reset=()), outcome, nothing)
        )
    units = {name: split_unit(sheet.header[column])[1] for name, column in metrics.items()}
    path = str(source.content) if isinstance(source.content, Path) else source.short_path
    origin = sheet.origin.replace(path, source.short_path, 1)
    return Trials(
        source=source,
        sheet=sheet,
        roles=roles,
        frame=pl.concat(frames, how="diagonal"),
        units={name: unit for name, unit in units.items() if unit},
        grades=grades,
        notes=[f"{origin}: {remark}" for remark in sheet.remarks],
        failure_values=[f"{origin}: {remark}" for remark in failures],
        why_empty=why_empty,
        by_file=by_file,
    )


def _sheet(source: Source, options: Options, run: str | None) -> Sheet:
    content, name = source.content, quoted(source.name or source.label)
    if isinstance(content, Path):
        return with_layout(read_file(content, options), options)
    if is_frame(content):
        return with_layout(read_frame(f"Frame {name}", content), options)
    if isinstance(content, Count):
        row = {"training_run": run, "successes": content.successes, "trials": content.trials}
        return sheet_of(source.title, ((key, pl.Series([value])) for key, value in row.items()))
    return read_outcomes(f"Outcomes of {name}", content)


def _filters(sheet: Sheet, options: Options) -> dict[int, Mask]:
    """The rows that pass --where, by column. Several values of one column are alternatives."""

    def holding(column: int, wanted: str) -> Callable[[str], bool]:
        if wanted in sheet.values(column) or (amount := number(wanted)) is None:
            return wanted.__eq__
        return lambda label: number(label) == amount

    passed: dict[int, Mask] = {}
    for name, value in options.where:
        column = sheet.find(name, "--where")
        rows = sheet.matches(column, holding(column, label_key(tidy(value))))
        passed[column] = passed.get(column, False) | rows
    return passed


def _rows(
    sheet: Sheet, roles: Roles, options: Options, passed: Mapping[int, Mask]
) -> tuple[Sheet, Sheet, Sheet, list[str]]:
    """The rows that are trials, the totals, one row of each run that --where left empty, and
    remarks on what was left out."""
    totals, statistics = summary_rows(sheet, roles, tuple(passed))
    filled = sheet.any(~sheet.blank(c) for c in (*roles.keys, *roles.counts, *roles.marks))
    remarks = ~filled & ~totals & ~statistics & (bool(roles.keys) and filled.any())
    data = ~(totals | statistics | remarks)
    kept = ~sheet.any(~rows for rows in passed.values())
    notes, emptied = _filtered(sheet, roles, options, passed, data) if passed else ([], ~kept)
    reasons = {
        "neither a label nor an outcome": remarks,
        "a statistic of other rows, which is not checked": statistics,
        "a summary, which agrees with its rows": totals & kept,
        "a summary outside --where, which is not checked": totals & ~kept,
    }
    notes += [
        f"set aside {sheet.places(rows)}: {why}." for why, rows in reasons.items() if rows.any()
    ]
    return sheet.keep(data & kept), sheet.keep(totals & kept), sheet.keep(emptied), notes


def _filtered(
    sheet: Sheet, roles: Roles, options: Options, passed: Mapping[int, Mask], data: Mask
) -> tuple[list[str], Mask]:
    """What --where does, and one row of each run that it empties in a cell that stays.

    Such a run makes its cell incomplete, unless the filter names the run and so asks it to go.
    """

    def label(columns: Columns, row: int) -> str:
        return ", ".join(sheet.text(column)[row] for column in columns)

    def firsts(group: Indices, rows: Mask) -> list[int]:
        return sorted(np.flatnonzero(rows)[np.unique(group[rows], return_index=True)[1]].tolist())

    kept = data & ~sheet.any(~rows for rows in passed.values())
    if not kept.any():
        return [_no_row_passes(sheet, options, passed)], kept
    notes = [f"{_where(options)} keeps {kept.sum():,} of {counted(int(data.sum()), 'row')}."]
    cell, run = sheet.groups(roles.cell), sheet.groups((*roles.cell, *roles.run))
    stays = np.isin(cell, cell[kept])
    if gone := firsts(cell, data & ~stays):
        notes.append(f"--where leaves out {listing(quoted(label(roles.cell, r)) for r in gone)}.")
    unwanted = sheet.any(~rows for column, rows in passed.items() if column in roles.run)
    if lost := firsts(run, data & stays & ~unwanted & ~np.isin(run, run[kept])):
        cells = {row: f" of {quoted(label(roles.cell, row))}" if roles.cell else "" for row in lost}
        runs = listing(f"run {label(roles.run, row)}{cells[row]}" for row in lost)
        notes.append(f"--where leaves no row of {runs}, so that cell is incomplete.")
    return notes, np.isin(np.arange(len(sheet)), lost)


def _where(options: Options) -> str:
    return tidy(" ".join(f"--where {name}={value}" for name, value in options.where))


def _no_row_passes(sheet: Sheet, options: Options, columns: Iterable[int]) -> str:
    seen = (
        f"{sheet.name(c)} has {listing(sheet.text(c).unique(maintain_order=True))}" for c in columns
    )
    return f"no row passes {_where(options)}. Column {'; '.join(seen)}."


def _frame(sheet: Sheet, roles: Roles, outcome: OutcomeColumn, counts: Indices) -> pl.DataFrame:
    def key(columns: Sequence[int | None], separator: str = ", ", blank: bool = False) -> pl.Expr:
        given = [column for column in columns if column is not None]
        for column in () if blank else given:
            problem = f"column {sheet.name(column)} is blank. Fill it in, or delete the row."
            sheet.fault(sheet.blank(column), problem)
        for column in given:
            if (sheet.text(column) == NO_SINGLE_VALUE).any():
                raise sheet.column_fault(column, "holds lists. Give each row one word or number.")
        return pl.concat_str(
            [pl.lit(sheet.text(c)) for c in given] or [pl.lit("")], separator=separator
        )

    study = sheet.study
    columns = {FACTOR + name: key(own) for name, own in roles.factors.items()}
    if outcome.name is not None:
        taken = POLICY_FACTOR in map(str.casefold, roles.factors)
        columns[FACTOR + ("outcome column" if taken else POLICY_FACTOR)] = pl.lit(outcome.name)
    columns |= {
        # A run may be blank throughout a cell, as for a scripted policy that was never trained.
        "run": key(roles.run, blank=len(roles.run) == 1),
        "reset": key(roles.reset, KEY_SEPARATOR, blank=sheet.one_checkpoint),
        "checkpoint": key([study.checkpoint] if study else [], blank=True),
        "start": key([study.start] if study and roles.reset == (study.reset,) else [], blank=True),
        "summed": pl.lit(roles.summed),
    }
    if study:
        course = sheet.frame.select(sheet.frame.columns[column] for column in study.course)
        columns["course"] = pl.lit(course.hash_rows())
        marks = study.marks.items()
        columns |= {MARK + role: pl.lit(sheet.labels(c).is_in(["true", "1"])) for role, c in marks}
    numbers = {name: counts[:, status].astype(np.int32) for status, name in enumerate(STATUSES)}
    return pl.DataFrame({"number": sheet.numbers.astype(np.int64), **numbers}).with_columns(
        **columns
    )


def _spare(sheet: Sheet, roles: Roles, columns: Columns) -> dict[str, pl.Series]:
    """The columns without a role, less those that only restate a part of the reset's key."""
    texts = (c for c in columns if sheet.header.count(sheet.header[c]) == 1)
    found = {}
    for column in texts:
        cells = sheet.frame.to_series(column)
        if cells.n_unique() * 2 > len(sheet) > limits.RUNS.most:
            continue  # Too many values to be conditions or runs, and dear to tidy.
        if not any(mirrors(sheet, column, reset) for reset in roles.reset):
            found[SPARE + sheet.header[column]] = sheet.labels(column)
    return found


def _grade_columns(
    sheet: Sheet, roles: Roles, outcome: OutcomeColumn, options: Options, fixed: Columns
) -> GradeColumns:
    """A plain name counts only where a row is one trial of one policy."""
    flagged = flagged_columns(sheet, options, partial(_own_column, sheet, roles, outcome))
    if roles.summed or outcome.name is not None:
        return flagged
    taken = (*roles.keys, *roles.pooled, *roles.marks, *fixed)
    return with_plain_columns(sheet, options, flagged, taken)


def _own_column(sheet: Sheet, roles: Roles, outcome: OutcomeColumn, name: str, flag: str) -> int:
    """The column that a flag names for the trials of `outcome`.

    In wide rows each policy has a column of its own, such as `act_time` for `time`.
    """
    if roles.summed:
        raise InputError(
            f"{sheet.origin}: {flag} needs one row a trial, and these rows are counts or rates. "
            "Leave the flag out."
        )
    if outcome.name is None:
        return sheet.find(name, flag)
    for owner in filter(None, (words.wide_name(sheet.header[outcome.column]), outcome.name)):
        for candidate in (f"{owner}_{name}", f"{name}_{owner}"):
            if (column := sheet.lookup(candidate)) is not None:
                return column
    return sheet.find(f"{outcome.name}_{name}", f"{flag} {name}, in wide rows,")
