"""What each row says: one trial's status, or a count of trials, and its metrics."""

import math
import re
from collections.abc import Sequence

import numpy as np

from robotrial.analysis.table import TrialStatus
from robotrial.errors import counted, listing
from robotrial.importers import limits
from robotrial.importers import vocabulary as words
from robotrial.importers.roles import OutcomeColumn, Roles
from robotrial.importers.sheet import Indices, Sheet
from robotrial.importers.spelling import (
    FLOAT32_ERROR,
    label_key,
    may_be_thousands,
    number,
    quoted,
    rate,
    ratio,
    tidy,
)
from robotrial.stats.checks import Floats

LARGEST_METRIC = 1e100  # Sums of squares stay finite.
_UNKNOWN = -1
_UNMARKED = words.NOTHING | {"0", "false", "f", "no", "n", "ok", "no error", "[]", "{}"}
_MEASURE = re.compile(
    r"[<>~±]? ?[-+\u2212]?([.,]?[0-9][-+0-9.,e]*|inf|infinity)"
    r" ?(%|°|[cmnuμ]?m|in|px|n|deg|degrees?|m?rad|m?s)?"
)


def failure_values(sheet: Sheet, outcome: OutcomeColumn, success_values: Sequence[str]) -> str:
    """A note of the values that --success-value makes failures, where a typing slip would show."""
    column, successes = outcome.column, {label_key(tidy(value)) for value in success_values}
    found = sheet.parsed(column, lambda text: _status(label_key(text), successes))
    seen = sheet.text(column).filter(found == TrialStatus.FAILURE).value_counts(name="trials")
    ranked = sorted(seen.rows(), key=lambda pair: (-pair[1], pair[0]))
    values = listing(f"{quoted(text)} ({count})" for text, count in ranked)
    return f"values of {sheet.name(column)} that count as failures: {values}."


def read_counts(
    sheet: Sheet, roles: Roles, outcome: OutcomeColumn, success_values: Sequence[str]
) -> tuple[Indices, list[str]]:
    """The trials of each status in each row, as (rows, statuses), and what to tell the reader."""
    if roles.summed:
        return _sums(sheet, roles, outcome)
    column, successes = outcome.column, {label_key(tidy(value)) for value in success_values}
    found = sheet.parsed(column, lambda text: _status(label_key(text), successes))
    sheet.fault(found == _UNKNOWN, lambda row: _unknown(sheet, column, row, bool(successes)))
    notes = []
    for mark in roles.marks:
        # An exception is never an outcome, whatever flag the crashed episode left behind. But a
        # message beside an exclusion is its reason, and must not make it count as a failure.
        marks = _marks(sheet, mark)
        if (given := (marks != _UNKNOWN) & (found != TrialStatus.EXCLUDED)).any():
            found = np.where(given, marks, found)
            notes.append(
                f"column {sheet.name(mark)} marks {counted(int(given.sum()), 'row')} as an error, "
                f"excluded or pending, whatever the outcome says: {sheet.places(given)}."
            )
    if (blank := sheet.blank(column) & (found == TrialStatus.PENDING)).any():
        notes.append(
            f"{counted(int(blank.sum()), 'trial')} pending, as {sheet.name(column)} is blank in "
            f"{sheet.places(blank)}."
        )
    return np.eye(len(TrialStatus), dtype=np.int64)[found.astype(np.int8)], notes


def _status(label: str, successes: set[str]) -> int:
    plain = words.OUTCOME_WORDS.get(label, _UNKNOWN)
    if not successes:
        return plain
    if label in successes:
        return TrialStatus.SUCCESS
    if label in words.NO_VALUE or (plain == TrialStatus.SUCCESS and len(label) > 1):
        return _UNKNOWN
    return TrialStatus.FAILURE if plain in (_UNKNOWN, TrialStatus.SUCCESS) else plain


def _unknown(sheet: Sheet, column: int, row: int, overridden: bool) -> str:
    cell, label = sheet.cell(column, row), sheet.labels(column)[row]
    if label in words.NO_VALUE:
        return f"{cell} is not an outcome. Write failure, error or excluded, or a blank if pending."
    if overridden:
        return f"{cell} would count as a failure. Pass it as one more --success-value."
    mend = "Use success, failure, error or a blank, or pass --success-value."
    if number(label) is not None:
        mend = "Use 1 or 0, pass --trials if rows are counts or rates, or pass --success-value."
    return f"{cell} is not an outcome. {mend}"


def _marks(sheet: Sheet, column: int) -> Floats:
    """The status that a column beside the outcome gives each row, if it gives one."""
    name = sheet.plain_names[column]
    if name in words.STATUS:
        said = sheet.parsed(column, lambda text: _status(label_key(text), set()))
        return np.where((said > TrialStatus.SUCCESS) & ~sheet.blank(column), said, _UNKNOWN)
    marked = ~sheet.matches(column, _UNMARKED.__contains__)
    amounts = sheet.matches(column, _MEASURE.fullmatch)
    measured = amounts & ~sheet.matches(column, ("0", "1").__contains__)
    if name == "error" and measured.any():  # It may be a distance from the goal.
        text = sheet.text(column)
        sheet.fault(
            marked & ~amounts,
            lambda row: (
                f"column {sheet.name(column)} holds both messages, as {quoted(text[row])}, and "
                f"numbers, as {quoted(text[int(measured.argmax())])}. Name it exception if each "
                "marks a trial that broke, or position_error if it is a measurement."
            ),
        )
        marked[:] = False
    return np.where(
        marked, TrialStatus.ERROR if name in words.ERROR else TrialStatus.EXCLUDED, _UNKNOWN
    )


def _sums(sheet: Sheet, roles: Roles, outcome: OutcomeColumn) -> tuple[Indices, list[str]]:
    pending = sheet.blank(outcome.column)
    for mark in roles.marks:
        if roles.errors is None or sheet.plain_names[mark] not in words.ERROR:
            sheet.refuse(
                mark,
                (_marks(sheet, mark) != _UNKNOWN) & ~pending,
                "marks a whole row of counts. Delete the row, leave "
                "its count blank while it is pending, or clear the mark.",
            )
    trials = _trials(sheet, roles)
    notes: list[str] = []
    if outcome.form == "ratio":
        successes, trials = _ratios(sheet, outcome.column, trials)
    elif outcome.form == "count":
        successes = _whole_numbers(sheet, outcome.column)
    else:
        successes, notes = _from_rates(sheet, outcome, trials)
    failures = _whole_numbers(sheet, roles.failures)
    errors, ended = np.nan_to_num(_whole_numbers(sheet, roles.errors)), successes + failures
    sheet.fault(
        ~np.isnan(ended + trials) & (ended != trials) & (ended + errors != trials),
        lambda row: (
            f"{successes[row]:.0f} successes and {failures[row]:.0f} failures do not make "
            f"{trials[row]:.0f} trials. Correct them, or count the rest in a column named errors."
        ),
    )
    trials = np.where(np.isnan(trials), ended + errors, trials)
    sheet.fault(
        np.isnan(trials) & ~pending,
        "the number of trials is blank. Fill it in, or pass --trials N.",
    )
    sheet.fault(
        successes + errors > trials,
        lambda row: (
            f"{successes[row]:.0f} successes"
            + (f" and {errors[row]:.0f} errors" if errors[row] else "")
            + f" are more than the {trials[row]:.0f} trials. Correct the numbers; if they are "
            "percentages, name the column success_percent."
        ),
    )
    counts = np.zeros((len(sheet), len(TrialStatus)), dtype=np.int64)
    counts[:, TrialStatus.SUCCESS] = np.nan_to_num(successes)
    counts[:, TrialStatus.ERROR] = np.where(pending, 0, errors)
    counts[:, TrialStatus.FAILURE] = np.nan_to_num(trials - successes - errors)
    counts[:, TrialStatus.PENDING] = np.where(pending, np.nan_to_num(trials, nan=1), 0)
    if roles.reset:
        notes.append(
            f"counts are summed over {sheet.names(roles.reset)}, and nothing is paired. If the "
            "trials of one row repeat one start state, the intervals are too narrow."
        )
    return counts, notes


def _trials(sheet: Sheet, roles: Roles) -> Floats:
    """`--trials N` may fill the blanks of a column of trials, but not overrule it."""
    column, given = roles.trials, roles.fixed_trials
    if given is None:
        return _whole_numbers(sheet, column)
    if column is not None:
        sheet.fault(
            sheet.matches(column, lambda label: number(label) not in (None, given)),
            lambda row: (
                f"column {sheet.name(column)} says {quoted(sheet.text(column)[row])}, but --trials "
                f"says {given}. Leave out --trials, or rename the column if it counts otherwise."
            ),
        )
    return np.full(len(sheet), float(given))


def whole(text: str) -> float:
    """The count that the text spells, or NaN."""
    value = number(text)
    if value is None or may_be_thousands(text) or value != value.to_integral_value():
        return math.nan
    return float(value) if 0 <= value <= limits.TRIALS.most else math.nan


def _whole_numbers(sheet: Sheet, column: int | None) -> Floats:
    """Each row's count; NaN where the cell is blank, or there is no such column."""
    if column is None:
        return np.full(len(sheet), np.nan)
    counts = sheet.parsed(column, whole)
    sheet.refuse(
        column,
        ~sheet.blank(column) & np.isnan(counts),
        f"is not a count. Write a whole number from 0 to "
        f"{limits.TRIALS.most} without separators, or a percentage with its % sign.",
    )
    return counts


def _ratios(sheet: Sheet, column: int, stated: Floats) -> tuple[Floats, Floats]:
    def part(index: int) -> Floats:
        return sheet.parsed(column, lambda text: (ratio(text) or (math.nan, math.nan))[index])

    trials = part(1)
    problem = "is not successes of trials. Write it like 17/20 or 17/20 (85%)."
    sheet.refuse(column, ~sheet.blank(column) & np.isnan(trials), problem)
    sheet.fault(
        np.abs(trials - stated) > 0,
        lambda row: f"{sheet.cell(column, row)} is not of {stated[row]:.0f} trials. Correct one.",
    )
    return part(0), np.where(sheet.blank(column), stated, trials)


def read_rates(sheet: Sheet, column: int, scale: int) -> tuple[Floats, Floats]:
    """Each row's rate and rounding. Both are NaN where the cell is blank."""
    rates = sheet.parsed(column, lambda text: rate(text, scale)[0])
    sheet.refuse(
        column,
        ~sheet.blank(column) & ~((rates >= 0) & (rates <= 1)),
        f"is not a rate. Write a number from 0 to {scale}, "
        "or leave the cell blank while its trials are pending.",
    )
    return rates, sheet.parsed(column, lambda text: rate(text, scale)[1])


def _from_rates(sheet: Sheet, outcome: OutcomeColumn, trials: Floats) -> tuple[Floats, list[str]]:
    """A rounded rate is taken only where exactly one count rounds to it."""
    rates, rounding = read_rates(sheet, outcome.column, 100 if outcome.form == "percent" else 1)
    product, reach = rates * trials, rounding * trials
    off = np.abs(product - np.round(product))
    sheet.fault(
        (off > FLOAT32_ERROR * trials) & ((off > reach) | (1 - off <= reach)),
        lambda row: (
            f"a rate of {quoted(sheet.text(outcome.column)[row])} in {trials[row]:.0f} trials is "
            f"{product[row]:.6g} successes, which is no whole count. Check the number of trials, "
            "and give the rate with more digits or the count itself."
        ),
    )
    note = (
        f"the rates in {sheet.places(reach >= 1)} are taken as exact. If they were rounded, the "
        "true counts may differ a little."
    )
    return np.round(product), [note] if (reach >= 1).any() else []


def read_metric(sheet: Sheet, column: int) -> Floats:
    """Each row's number; NaN where it has none."""
    # 1,250 is clear only beside a plain decimal comma, and 1.250 only where there is none.
    text = sheet.text(column)
    if commas := text.filter(text.str.contains(",", literal=True)).unique().to_list():
        doubtful = "," if all(map(may_be_thousands, commas)) else "."
        sheet.refuse(
            column,
            sheet.parsed(column, lambda value: doubtful in value and may_be_thousands(value)) > 0,
            "could have decimals or thousands. "
            "Write the column with decimal points and no thousands separators.",
        )
    values = sheet.parsed(column, lambda t: math.nan if (n := number(t)) is None else float(n))
    sheet.refuse(
        column,
        ~(np.abs(values) <= LARGEST_METRIC)
        & ~text.str.to_lowercase().is_in([*words.NOTHING]).to_numpy(),
        "is not a finite number. "
        "Write it without a unit or thousands separators, or leave the cell blank.",
    )
    return values
