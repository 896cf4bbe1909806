"""A column of rates beside the outcomes, checked against them."""

import numpy as np

from robotrial.analysis.table import Status
from robotrial.importers.column import Indices, Mask, differs_within
from robotrial.importers.key_columns import Keys
from robotrial.importers.outcome_columns import rate_scales
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import quoted
from robotrial.importers.trials import Counts, finished
from robotrial.importers.values import read_rates
from robotrial.stats.checks import Floats


def check_stated_rates(sheet: Sheet, column: int, keys: Keys, counts: Counts, summed: bool) -> str:
    """Returns what to note. Beside single trials, a rate may be a run's, a cell's or a policy's."""
    scopes = [np.arange(len(sheet))] if summed else _scopes(sheet, keys)
    labels = sheet.labels(column)
    if differs_within(scopes[0][~labels.blank], labels.codes[~labels.blank]).any():
        return f"column {sheet.name(column)} changes from trial to trial, and is not used."
    sums = [(_sum(counts[:, Status.SUCCESS], s), _sum(finished(counts), s)) for s in scopes]
    wrong = [
        _disagree(read_rates(sheet, column, scale), *pair)
        for scale in rate_scales(sheet, column)
        for pair in sums
    ]
    successes, trials = sums[0]
    sheet.fault(
        wrong[0] & all(rows.any() for rows in wrong),
        lambda row: (
            f"column {sheet.name(column)} says {quoted(sheet.text(column)[row])}, but "
            f"{successes[row]:.0f} of {trials[row]:.0f} is {successes[row] / trials[row]:.4g}. "
            "Correct whichever is wrong."
        ),
    )
    return f"column {sheet.name(column)} agrees with the trials."


def _scopes(sheet: Sheet, keys: Keys) -> list[Indices]:
    policy = [c for name, cs in keys.factors.items() if name != keys.task_factor for c in cs]
    return [sheet.groups(columns) for columns in ((*keys.cell, *keys.run), keys.cell, policy)]


def _sum(values: Indices, scope: Indices) -> Floats:
    return np.bincount(scope, values).astype(np.float64)[scope]


def _disagree(stated: tuple[Floats, Floats], successes: Floats, trials: Floats) -> Mask:
    rates, rounding = stated
    wrong: Mask = np.abs(rates * trials - successes) > rounding * trials
    return wrong
