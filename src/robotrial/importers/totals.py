"""A file's own summaries: rows that are labelled as totals or statistics, and columns of rates.

Only its label sets a row aside. Its numbers are then checked against the rows that it sums up.
"""

from collections.abc import Callable, Sequence

import numpy as np

from robotrial.analysis.table import TrialStatus
from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers import vocabulary as words
from robotrial.importers.options import AmbiguousColumnError, Choice
from robotrial.importers.outcomes import read_rates, whole
from robotrial.importers.roles import OutcomeColumn, Roles, rate_scales
from robotrial.importers.sheet import Columns, Indices, Mask, Sheet
from robotrial.importers.spelling import agrees, name_key, number, quoted, ratio

_SUBTOTAL = " total"  # Spreadsheets label a subtotal "ACT Total".
_MEANS = frozenset(("average", "avg", "mean"))
_SUMMED = frozenset(
    ("success", "successes", "rate", "percent", "sr")
)  # As in "Overall success rate".
_KINDS = frozenset(("macro", "micro", "weighted"))


def _name(label: str) -> str:
    return "" if label[:1].isdigit() else name_key(label.partition("(")[0])


def _says_total(label: str) -> bool:
    parts = _name(label).split("_")
    rest = "_".join(word for word in parts if word not in _SUMMED | _KINDS)
    only_summed = _SUMMED.issuperset(parts) and (len(parts) > 1 or parts == ["successes"])
    return rest in words.TOTAL_WORDS or only_summed or label.endswith(_SUBTOTAL)


def _alone(sheet: Sheet, columns: Columns) -> Mask:
    group = sheet.groups(columns)
    alone: Mask = np.bincount(group)[group] == 1
    return alone


def _among_numbers(sheet: Sheet, roles: Roles, column: int, test: Callable[[str], bool]) -> Mask:
    """The labels that pass the test, in a column that begins by numbering its rows.

    One that recurs within a run is a level, as in speed = 1, 2 or max.
    """
    cells, found = sheet.frame.to_series(column), np.zeros(len(sheet), dtype=bool)
    worded = ~cells.str.contains(r"^\s*[0-9]+(\.0*)?\s*$").fill_null(False).to_numpy()
    if worded.any() and not worded[0]:
        rows = sheet.keep(worded)
        found[worded] = rows.matches(column, test) & _alone(rows, (*roles.cell, *roles.run, column))
    return found


def summary_rows(sheet: Sheet, roles: Roles, chosen: Columns) -> tuple[Mask, Mask]:
    """The totals and means, and the other statistics. `chosen` columns have --where's levels."""
    if sheet.outcome is not None:
        return sheet.any(()), sheet.any(())
    margin = () if 0 in (*roles.keys, *roles.counts, *chosen) else (0,)
    totals = sheet.any(sheet.matches(c, _says_total) for c in roles.keys if c not in chosen)
    if totals.any() and not roles.summed:
        # Among single trials, a level that is called `mean` or `all` has many rows, and resets.
        unkeyed = sheet.any(sheet.blank(c) | sheet.matches(c, _says_total) for c in roles.reset)
        totals &= unkeyed | _alone(sheet, (*roles.cell, *roles.run))
    elif totals.any() and roles.trials is not None:
        # `all` is a level, as in distractors = all, if it has too few trials to be a total.
        trials = np.nan_to_num(sheet.parsed(roles.trials, whole))
        doubtful = sheet.any(sheet.matches(column, "all".__eq__) for column in roles.keys)
        totals &= ~doubtful | (trials > trials[~totals].max(initial=0))
    for column in margin:
        totals |= _among_numbers(sheet, roles, column, _says_total)
        keyless = sheet.any(map(sheet.blank, roles.keys)) if roles.keys else _alone(sheet, margin)
        totals[keyless] |= sheet.keep(keyless).matches(column, _says_total)
    limits.TOTALS.check(int(totals.sum()), sheet.origin)
    numbered = (c for c in (*margin, *roles.run, *roles.reset) if c not in chosen)
    statistics = sheet.any(_statistics(sheet, roles, column) for column in numbered)
    return totals & ~statistics & (not totals.all()), statistics


def _statistics(sheet: Sheet, roles: Roles, column: int) -> Mask:
    """Resets may be 1, 2 and `max`, so such a word needs a further sign that it is a statistic."""

    def among(names: frozenset[str]) -> Mask:
        return _among_numbers(sheet, roles, column, lambda label: _name(label) in names)

    plain, doubtful = among(words.STATISTICS), among(words.STATISTICS_OR_LEVELS)
    blank = sheet.blank(roles.outcomes[0].column)[doubtful].all()
    return plain | doubtful & (blank or plain.any() or column in roles.run or among(_MEANS).any())


def finished(counts: Indices) -> Indices:
    """Each row's denominator as other tools take it, in which errors count as failures."""
    trials: Indices = counts[:, : TrialStatus.EXCLUDED].sum(axis=1)
    return trials


def check_totals(
    totals: Sheet, data: Sheet, roles: Roles, outcome: OutcomeColumn, counts: Indices
) -> None:
    """Compare each total with the rows that share its other labels. `counts` are the data's."""
    for row in range(len(totals)):
        covered = counts[_covered(totals, row, data, roles)]
        if (column := _disagreeing(totals, row, roles, outcome, covered)) is not None:
            raise InputError(
                f"{totals.origin}, {totals.place(row)}: this summary row has "
                f"{totals.cell(column, row)}, but its rows give "
                f"{covered[:, TrialStatus.SUCCESS].sum()} "
                f"successes of {finished(covered).sum()} trials. Correct whichever is wrong, or "
                "rename the row if it is a condition of its own."
            )


def ask_about_labels(
    sheet: Sheet, roles: Roles, outcome: OutcomeColumn, counts: Indices, chosen: Columns
) -> None:
    """ "Task average" is a summary and "mean pooling" a policy. Ask if the numbers allow either."""
    for column in (c for c in roles.keys if roles.summed and c not in chosen):
        doubtful = sheet.matches(column, lambda label: words.words_of(label) & words.TOTAL_WORDS)
        others = sheet.keep(~doubtful)
        for row in np.flatnonzero(doubtful & ~sheet.blank(outcome.column))[
            : limits.TOTALS.most
        ].tolist():
            covered = counts[~doubtful][_covered(sheet, row, others, roles)]
            if len(covered) > 1 and _disagreeing(sheet, row, roles, outcome, covered) is None:
                texts, name = sheet.text(column), sheet.header[column]
                levels = {t: f"{name}={t}" for t in texts.unique(maintain_order=True)}
                rest = tuple(flag for text, flag in levels.items() if text != texts[row])
                raise AmbiguousColumnError(
                    f"{sheet.origin}, {sheet.place(row)}: {sheet.cell(column, row)} may sum up "
                    "the other rows. Label it Total or Mean if it does, or name the rows to keep.",
                    (
                        Choice("If it is a summary", "where", rest),
                        Choice("If it has trials of its own", "where", tuple(levels.values())),
                    ),
                )


def _covered(totals: Sheet, row: int, data: Sheet, roles: Roles) -> Mask:
    """The data that share the labels of a summary, but for those that no data have."""
    own = (data.labels(c) == totals.labels(c)[row].removesuffix(_SUBTOTAL) for c in roles.keys)
    return ~data.any(~same.to_numpy() for same in own if same.any())


def _disagreeing(
    totals: Sheet, row: int, roles: Roles, outcome: OutcomeColumn, covered: Indices
) -> int | None:
    """A column in which the row is neither the sum of the covered counts, nor their mean."""
    successes, trials = covered[:, TrialStatus.SUCCESS], finished(covered)
    k, n = int(successes.sum()), int(trials.sum())
    rates = [k / n, float(np.mean(successes[trials > 0] / trials[trials > 0]))] if n else []
    is_mean = any(_MEANS & words.words_of(totals.text(c)[row]) for c in (0, *roles.keys))
    divisors = (1, len(covered) or 1) if is_mean else (1,)
    allowed: dict[int | None, tuple[Sequence[float], Sequence[float]]] = {
        roles.trials: ([t / d for t in (n, covered.sum()) for d in divisors], ()),
        outcome.column: (
            [k / d for d in divisors],
            rates if outcome.form != "count" or is_mean else (),
        ),
        **dict.fromkeys(roles.rates, ((), rates)),
    }
    texts = {column: totals.text(column)[row] for column in allowed if column is not None}
    return next((c for c in texts if not _allows(texts[c], (k, n), *allowed[c])), None)


def _allows(
    text: str, count: tuple[int, int], amounts: Sequence[float], rates: Sequence[float]
) -> bool:
    if stated := ratio(text):
        return stated == count
    if (value := number(text)) is not None:
        decimals = min(max(-int(value.as_tuple().exponent), 1), 6)
        if any(abs(float(value) - amount) <= 0.501 / 10**decimals for amount in amounts):
            return True
    return not text or any(agrees(text, scale, rate) for rate in rates for scale in (1, 100))


def check_rates(sheet: Sheet, roles: Roles, column: int, counts: Indices) -> str:
    """Gives what to note. Beside single trials, a rate may be a run's, a cell's or a policy's."""
    scopes = [np.arange(len(sheet))]
    if not roles.summed:
        if sheet.keep(~sheet.blank(column)).splits(column, (*roles.cell, *roles.run)):
            return f"column {sheet.name(column)} changes from trial to trial, and is not used."
        scopes = [
            sheet.groups(cs) for cs in ((*roles.cell, *roles.run), roles.cell, roles.condition)
        ]
    sums = [
        [np.bincount(s, c)[s] for c in (counts[:, TrialStatus.SUCCESS], finished(counts))]
        for s in scopes
    ]
    stated = [read_rates(sheet, column, scale) for scale in rate_scales(sheet, column)]
    wrong = [np.abs(rates * n - k) > rounding * n for rates, rounding in stated for k, n in sums]
    k, n = sums[0]
    sheet.fault(
        wrong[0] & all(rows.any() for rows in wrong),
        lambda row: (
            f"column {sheet.name(column)} says {quoted(sheet.text(column)[row])}, but "
            f"{k[row]:.0f} of {n[row]:.0f} is {k[row] / n[row]:.4g}. Correct whichever is wrong."
        ),
    )
    return f"column {sheet.name(column)} agrees with the trials."
