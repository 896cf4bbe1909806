"""The columns, and their notes, that tables of conditions and of estimates have in common."""

from collections.abc import Iterable, Iterator, Sequence

from robotrial.analysis.results import (
    ContrastResult,
    DiagnosticResult,
    Estimate,
    MetricResult,
    Results,
    StoppingResult,
)
from robotrial.errors import joined, listing
from robotrial.protocol.selection import Levels, label
from robotrial.report.document import Column
from robotrial.report.findings import includes_zero
from robotrial.report.naming import method_name, with_role
from robotrial.report.rounding import MISSING, Scale, percent, rate_scale

NOT_APPLICABLE = "n/a"
ZERO_WIDTH = "(zero width)"
FORCE_UNITS = ("N", "kN", "mN", "N m", "Nm")
ROLES = {
    "reference": "Reference: a privileged condition, neither ranked nor averaged with others. Its "
    "successes are evidence that the task is feasible. It is neither a baseline nor an upper "
    "bound.",
    "post hoc": "Post hoc: added after the freeze, and never pooled with the primary data.",
}


def level_columns(
    factors: Sequence[str], conditions: Sequence[tuple[Levels, str]]
) -> tuple[Column, ...]:
    """One column a factor, for (levels, role) pairs. The last one carries the role."""
    headers = factors or ("Condition",)
    rows = [[levels[factor] for factor in factors] or ["all"] for levels, _ in conditions]
    for row, (_, role) in zip(rows, conditions, strict=True):
        row[-1] = with_role(row[-1], role)
    return tuple(
        Column(header, tuple(row[position] for row in rows), "name")
        for position, header in enumerate(headers)
    )


def metric_conditions(results: Results, metric: MetricResult) -> list[tuple[Levels, str]]:
    """The levels and role of each of the metric's cells."""
    roles = {frozenset(cell.levels.items()): cell.role for cell in results.cells}
    return [(c.levels, roles.get(frozenset(c.levels.items()), "primary")) for c in metric.cells]


def optional(header: str, cells: Iterable[str]) -> Column:
    """A column that says "n/a" where it has no value, or is empty if it has none at all."""
    texts = tuple(cells)
    return Column(header, tuple(text or NOT_APPLICABLE for text in texts) if any(texts) else texts)


def tally(header: str, numbers: Iterable[int]) -> Column:
    values = tuple(numbers)
    return Column(header, tuple(str(value) if any(values) else "" for value in values))


def interval_header(results: Results) -> str:
    return f"{percent(results.confidence)} interval"


def bootstrap_column(estimates: Sequence[Estimate], scales: Sequence[Scale]) -> Column:
    def text(estimate: Estimate, scale: Scale) -> str:
        if estimate.bootstrap is None:
            return MISSING if shown and estimate.lower is None else ""
        ends = scale.interval(*estimate.bootstrap)
        return f"{ends} {ZERO_WIDTH}" if scale.is_point(*estimate.bootstrap) else ends

    shown = any(estimate.bootstrap for estimate in estimates)
    return optional("Bootstrap (descriptive)", map(text, estimates, scales))


def bootstrap_note(column: Column) -> str:
    if not any(column.cells):
        return ""
    note = "The bootstrap is descriptive: it can be too narrow, and decides nothing."
    if any(ZERO_WIDTH in cell for cell in column.cells):
        return f"{note} Zero width means that the data do not vary, not that the value is certain."
    return note


def method_column(estimates: Sequence[Estimate]) -> Column:
    """Each row's interval method. It is empty where all share one, which a note then names."""
    names = [method_name(estimate.method) for estimate in estimates]
    several = len(set(filter(None, names))) > 1
    return Column("Method", tuple(name if several else "" for name in names), "text")


def method_note(results: Results, estimates: Iterable[Estimate]) -> str:
    reasons: dict[str, dict[str | None, None]] = {}
    for estimate in estimates:
        if estimate.method:
            reasons.setdefault(method_name(estimate.method), {})[estimate.why] = None
    methods = [
        f"{name} ({'; '.join(filter(None, whys))})" if any(whys) else name
        for name, whys in reasons.items()
    ]
    return f"Interval: {joined(methods)}{for_looks(results)}." if methods else ""


def for_looks(results: Results) -> str:
    """The clause without which a reader could not compute the intervals of a study with looks."""
    if results.stopping is None:
        return ""
    return f", at a nominal {nominal_level(results.stopping)} to allow for the planned looks"


def nominal_level(stopping: StoppingResult) -> str:
    return rate_scale().number(stopping.nominal_confidence, extra=1)


def missing_note(estimates: Iterable[Estimate]) -> str:
    reasons = dict.fromkeys(e.why for e in estimates if e.method is None and e.why)
    return f"Missing: {'; '.join(reasons)}." if reasons else ""


def role_notes(roles: Iterable[str]) -> tuple[str, ...]:
    present = set(roles)
    return tuple(note for role, note in ROLES.items() if role in present)


def reference_note(results: Results, estimates: Sequence[ContrastResult]) -> str:
    """A note that names the sides whose conditions are all references. Empty if none is."""
    if all(cell.role != "reference" for cell in results.cells):
        return ""
    names = dict.fromkeys(
        f'"{label(side.levels)}"'
        for estimate in estimates
        for side in estimate.sides
        if {cell.role for cell in results.cells if side.levels.items() <= cell.levels.items()}
        == {"reference"}
    )
    return f"Marked as a privileged reference: {listing(names)}." if names else ""


def zero_note(estimates: Sequence[ContrastResult]) -> str:
    if not any(map(includes_zero, estimates)):
        return ""
    note = "An interval that includes zero does not by itself show that there is no difference."
    if any(estimate.detectable is not None for estimate in estimates):
        return f"{note} Detectable is the difference that this design finds with about 80% power."
    return note


def label_notes(estimates: Sequence[ContrastResult]) -> Iterator[str]:
    """What the labels of these rows mean, and what a diagnostic cannot show."""
    for changes in dict.fromkeys(e.changes for e in estimates if e.confounded):
        yield f"Where {joined(changes)} change at once, no one of them explains the difference."
    diagnostics = [e for e in estimates if isinstance(e, DiagnosticResult)]
    for during in dict.fromkeys(d.during for d in diagnostics if d.during):
        yield (
            f"A value taken during {during} shows an association, not a cause: the condition also "
            "decides when that holds."
        )
    if any(d.lower is not None and d.lower == d.upper for d in diagnostics):
        yield "An interval has zero width where the pairs do not vary. Unseen pairs still could."
    if any(diagnostic.unit in FORCE_UNITS for diagnostic in diagnostics):
        yield "Forces are samples, one a control step: they show neither peaks nor energy."
