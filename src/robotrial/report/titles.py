"""What an estimate is called, with the labels that must go wherever it goes."""

import re
from collections.abc import Sequence

from robotrial.analysis.results import (
    ClaimResult,
    ContrastResult,
    DiagnosticResult,
    Results,
)
from robotrial.errors import joined
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.selection import Levels, label

MOST_DIAGNOSTICS_TOGETHER = 12


def measured_claims(results: Results) -> tuple[ClaimResult, ...]:
    return tuple(claim for claim in results.claims if claim.kind != "audit")


def title_of(estimate: ContrastResult, *details: str) -> str:
    """The name, with the labels that must go wherever it goes."""
    return _labelled(estimate.name, (*details, *labels_of(estimate)))


def labels_of(estimate: ContrastResult) -> tuple[str, ...]:
    return (*estimate.labels, "post hoc") if estimate.post_hoc else estimate.labels


def by_diagnostic(estimates: Sequence[ContrastResult]) -> list[list[DiagnosticResult]]:
    """Each diagnostic's rows, where there are too many for one table or figure. Else nothing."""
    groups: dict[str, list[DiagnosticResult]] = {}
    for estimate in estimates:
        if isinstance(estimate, DiagnosticResult):
            groups.setdefault(estimate.metric, []).append(estimate)
    many = len(estimates) > max(len(groups), MOST_DIAGNOSTICS_TOGETHER)
    return list(groups.values()) if many else []


def diagnostic_title(rows: Sequence[ContrastResult]) -> str:
    """The title of one diagnostic's table or figure, with the labels that all its rows have."""
    unit = f", in {rows[0].unit}" if rows[0].unit else ""
    return _labelled(f"Diagnostic: {rows[0].metric}{unit}", _common_labels(rows))


def comparison_title(estimate: ContrastResult, rows: Sequence[ContrastResult]) -> str:
    """A row's title, without what `diagnostic_title` says of those rows."""
    common = _common_labels(rows)
    own = [words for words in labels_of(estimate) if words not in common]
    return _labelled(estimate.name.removesuffix(f" ({estimate.metric})"), own)


def _common_labels(rows: Sequence[ContrastResult]) -> list[str]:
    """The labels that all the rows have, but for those that describe a row's comparison."""
    of_a_row = {"post hoc", *(row.labels[0] for row in rows if row.confounded)}
    first = (words for words in labels_of(rows[0]) if words not in of_a_row)
    return [words for words in first if all(words in labels_of(row) for row in rows)]


def _labelled(name: str, labels: Sequence[str]) -> str:
    separator = "; " if any("," in words for words in labels) else ", "
    return f"{name} ({separator.join(labels)})" if labels else name


def full_title_of(estimate: ContrastResult) -> str:
    """A title that also tells which side is first and what was measured, if the name does not."""
    details = []
    if estimate.kind == "difference":
        first, second = sides_of(estimate)
        in_order = rf"(?<!\w){re.escape(first)}\)? .*(?<!\w){re.escape(second)}(?!\w)"
        if not re.search(in_order, estimate.name):
            details.append(f"{first} minus {second}")
    if estimate.metric != SUCCESS and estimate.metric not in estimate.name:
        details.append(estimate.metric)
    return title_of(estimate, *details)


def sides_of(estimate: ContrastResult) -> tuple[str, str]:
    """The two sides of a difference, each by the levels that set it apart."""
    second = estimate.second or {}
    return _apart(estimate.first, second), _apart(second, estimate.first)


def setting_of(estimate: ContrastResult) -> str:
    """Where an estimate applies: the levels its sides share, and what it is averaged over."""
    others = [estimate.second or {}, *(side.levels for side in estimate.sides)]
    shared = [
        f"{factor} = {level}"
        for factor, level in estimate.first.items()
        if all(other.get(factor) == level for other in others)
    ]
    where = f" at {joined(shared)}" if shared else ""
    if estimate.averaged_over:
        where += f" on average over {joined(estimate.averaged_over)}"
    return f"{where} (a contrast that {estimate.labels[0]})" if estimate.confounded else where


def _apart(levels: Levels, other: Levels) -> str:
    own = {factor: level for factor, level in levels.items() if other.get(factor) != level}
    return named(own or levels)


def named(levels: Levels) -> str:
    """The levels in a sentence, in which the bare name of `compare`'s control would mislead."""
    return "doing nothing" if levels == {"policy": "nothing"} else label(levels)
