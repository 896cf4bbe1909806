"""Many diagnostics: a table for each, and one for the exposure that they have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.analysis.results import DiagnosticResult, Results
from robotrial.report.amounts import column_scale
from robotrial.report.columns import (
    NOT_APPLICABLE,
    bootstrap_column,
    bootstrap_note,
    interval_header,
    label_notes,
    method_note,
    missing_note,
    optional,
    reference_note,
    role_notes,
    zero_note,
)
from robotrial.report.document import Column, Table, table
from robotrial.report.rounding import metric_scale
from robotrial.report.titles import by_diagnostic, comparison_title, diagnostic_title, full_title_of


def tables_by_diagnostic(results: Results) -> Iterator[Table]:
    for position, rows in enumerate(by_diagnostic(results.diagnostics), start=1):
        yield _diagnostic(results, rows, f"diagnostic-{position}")


def _diagnostic(results: Results, rows: Sequence[DiagnosticResult], name: str) -> Table:
    scale = column_scale(rows)
    plain = replace(scale, signed=False)
    means = ([side.mean for side in d.sides] or [None, None] for d in rows)
    sides = tuple(" vs ".join(map(plain.number, pair)) for pair in means)
    bootstrap = replace(bootstrap_column(rows, [scale] * len(rows)), in_terminal=False)
    return table(
        name,
        diagnostic_title(rows),
        Column("Contrast", tuple(comparison_title(d, rows) for d in rows), "name"),
        Column("Means", sides, in_terminal=False),
        Column("Difference", tuple(scale.number(d.estimate) for d in rows)),
        Column(interval_header(results), tuple(scale.interval(d.lower, d.upper) for d in rows)),
        optional("Detectable", (plain.number(d.detectable) if d.detectable else "" for d in rows)),
        bootstrap,
        optional("Joint time", map(_joint_time, rows)),
        notes=(
            method_note(rows),
            "Means are over the samples in which both episodes of a pair are active.",
            *label_notes(rows),
            zero_note(rows),
            bootstrap_note(bootstrap),
            missing_note(rows),
            reference_note(results, rows),
            *role_notes("post hoc" for d in rows if d.post_hoc),
        ),
    )


def exposure_table(diagnostics: Sequence[DiagnosticResult]) -> Table:
    """One row a comparison, unless a diagnostic lacks values that the others have."""
    groups = by_diagnostic(diagnostics)
    exposures = {tuple((d.pairs_observed, d.exposure_samples) for d in rows) for rows in groups}
    if len(exposures) == 1:
        rows = groups[0]
        names = [comparison_title(d, rows) for d in rows]
    else:
        rows, names = list(diagnostics), list(map(full_title_of, diagnostics))
    exposure = table(
        "exposure",
        "Exposure of the diagnostics",
        Column("Contrast" if len(exposures) == 1 else "Diagnostic", tuple(names), "name"),
        Column("Pairs observed", tuple(str(d.pairs_observed) for d in rows)),
        Column("Pairs missing", tuple(str(d.pairs_missing) for d in rows)),
        Column("Joint samples", tuple(_amount(d.exposure_samples) for d in rows)),
        optional("Joint time", map(_joint_time, rows)),
        Column("Sample limit", tuple(str(d.most_samples or NOT_APPLICABLE) for d in rows)),
        notes=(
            "Each pair of episodes is compared on its first samples, while both are active.",
            "Joint samples and time are means over the pairs; a pair with none is missing, "
            "and counts here as zero exposure.",
        ),
    )
    # Each diagnostic's own table has given its joint time.
    told = bool(groups) and all(d.rate_hz and not d.pairs_missing for d in diagnostics)
    return replace(exposure, in_terminal=not told)


def _joint_time(diagnostic: DiagnosticResult) -> str:
    rate_hz = diagnostic.rate_hz
    return _amount(diagnostic.exposure_samples / rate_hz, "s") if rate_hz else ""


def _amount(value: float, unit: str | None = None) -> str:
    return metric_scale([value], unit).amount(value)
