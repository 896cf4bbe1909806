"""The words for conditions, estimates, methods and modes."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction

from robotrial.analysis.diagnostics import sampling
from robotrial.analysis.results import (
    ClaimResult,
    ContrastResult,
    DiagnosticResult,
    Results,
    Verdict,
)
from robotrial.protocol.rules import Rule
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.selection import Levels, label
from robotrial.report.rounding import Scale, metric_scale, points_scale, rate_scale, typical_scale

MARKS = {
    "progress": "Progress report, no verdict",
    "pilot": "Pilot, not evidence",
    "exploratory": "Exploratory, not preregistered",
}
REHEARSAL = "Rehearsal, not evidence"
# The openings of the notes that stand beside the verdict, and not among the caveats.
EXCLUSIONS = "Exclusions:"
IMBALANCE = "Exclusions are unbalanced:"
CORRECTIONS = "Judgements withdrawn and made again:"
SAME_VERDICT = "the verdict would be the same"
MOST_DIAGNOSTICS_TOGETHER = 12
METHODS = {
    "clopper-pearson": "Clopper-Pearson",
    "wilson": "Wilson",
    "miettinen-nurminen": "Miettinen-Nurminen",
    "newcombe": "Newcombe",
    "wald": "Wald",
    "tango": "Tango",
    "crossed-t": "crossed t",
}


def mode_of(results: Results) -> str:
    return "progress" if results.verdict is Verdict.INCOMPLETE else results.mode


def mark_of(results: Results) -> str:
    return ". ".join(filter(None, (REHEARSAL * results.rehearsal, MARKS.get(mode_of(results)))))


def decides(results: Results) -> bool:
    """Whether a reader may be shown what the rules make of these results."""
    return mode_of(results) == "confirmatory"


def measured_claims(results: Results) -> tuple[ClaimResult, ...]:
    return tuple(claim for claim in results.claims if claim.kind != "audit")


def method_name(method: str | None) -> str:
    return METHODS.get(method or "", method or "")


def with_role(name: str, role: str) -> str:
    return name if role == "primary" else f"{name} ({role})"


def title_of(estimate: ContrastResult, *details: str) -> str:
    """The name, with the labels that must go wherever it goes."""
    return _labelled(estimate.name, (*details, *labels_of(estimate)))


def labels_of(estimate: ContrastResult) -> tuple[str, ...]:
    sampled = [sampling(estimate.rate_hz)] if isinstance(estimate, DiagnosticResult) else []
    return tuple(dict.fromkeys((*estimate.labels, *sampled, *["post hoc"] * estimate.post_hoc)))


def by_diagnostic(estimates: Sequence[ContrastResult]) -> list[list[DiagnosticResult]]:
    """Each diagnostic's rows, where there are too many for one table or figure. Else nothing."""
    groups: dict[str, list[DiagnosticResult]] = {}
    for estimate in estimates:
        if isinstance(estimate, DiagnosticResult):
            groups.setdefault(estimate.metric, []).append(estimate)
    many = len(estimates) > max(len(groups), MOST_DIAGNOSTICS_TOGETHER)
    return list(groups.values()) if many else []


def diagnostic_title(rows: Sequence[ContrastResult]) -> str:
    """Of a table or figure of one diagnostic. It takes the labels that all the rows have."""
    unit = f", in {rows[0].unit}" if rows[0].unit else ""
    return _labelled(f"Diagnostic: {rows[0].metric}{unit}", _common_labels(rows))


def comparison_title(estimate: ContrastResult, rows: Sequence[ContrastResult]) -> str:
    """A row's title, without what `diagnostic_title` says of those rows."""
    common = _common_labels(rows)
    own = [words for words in labels_of(estimate) if words not in common]
    return _labelled(estimate.name.removesuffix(f" ({estimate.metric})"), own)


def _common_labels(rows: Sequence[ContrastResult]) -> list[str]:
    """What is said of a comparison, and not of a diagnostic, stays with its row."""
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


def verdict_words(verdict: Verdict) -> str:
    if verdict in (Verdict.REFUTED, Verdict.INCONCLUSIVE):
        return f"not supported ({verdict})"
    return str(verdict)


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


def scale_of(estimate: ContrastResult) -> Scale:
    thresholds = thresholds_of(estimate)
    if estimate.metric == SUCCESS:
        return rate_scale(thresholds) if estimate.kind == "level" else points_scale(thresholds)
    values = (estimate.estimate, estimate.lower, estimate.upper)
    signed = estimate.kind != "level"
    return metric_scale(values, estimate.unit, signed=signed, thresholds=thresholds)


def column_scale(estimates: Sequence[ContrastResult]) -> Scale:
    """For differences in one diagnostic, so that its table and its figure have the same digits."""
    return typical_scale(((e.estimate, e.lower, e.upper) for e in estimates), signed=True)


def thresholds_of(estimate: ContrastResult) -> tuple[Fraction, ...]:
    if not isinstance(estimate, ClaimResult):
        return ()
    rules = (Rule.parse(estimate.supported_if), Rule.parse(estimate.refuted_if))
    return tuple(number for rule in rules for _, _, number in rule.thresholds)


def interval_of(estimate: ContrastResult) -> str:
    strict = isinstance(estimate, ClaimResult)
    return scale_of(estimate).interval(estimate.lower, estimate.upper, strict=strict)


def counts_of(estimate: ContrastResult) -> str:
    """The successes behind an estimate, side by side: "68/90 vs 50/90"."""
    if estimate.estimate is None or any(side.successes is None for side in estimate.sides):
        return ""
    counts = [f"{side.successes}/{side.trials}" for side in estimate.sides]
    return (", " if len(counts) > 2 else " vs ").join(counts)


def joined(words: Iterable[str]) -> str:
    items: Sequence[str] = list(words)
    return " and ".join(items) if len(items) < 3 else f"{', '.join(items[:-1])} and {items[-1]}"


def clock(time: str) -> str:
    """A ledger's UTC time with a space, at which a narrow column can break."""
    return time.removesuffix("+00:00").replace("T", " ")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _apart(levels: Levels, other: Levels) -> str:
    own = {factor: level for factor, level in levels.items() if other.get(factor) != level}
    return label(own or levels)
