"""The tables with a row for each claim, contrast or diagnostic."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.analysis.results import ContrastResult, DiagnosticResult, Results
from robotrial.errors import joined
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.selection import label
from robotrial.report.amounts import column_scale, counts_of, interval_of, scale_of
from robotrial.report.collapse import collapse_cell
from robotrial.report.columns import (
    NOT_APPLICABLE,
    bootstrap_column,
    bootstrap_note,
    interval_header,
    label_notes,
    method_column,
    method_note,
    missing_note,
    optional,
    reference_note,
    role_notes,
    zero_note,
)
from robotrial.report.document import Column, Table, table
from robotrial.report.findings import detectable, reading, subject
from robotrial.report.naming import capitalised
from robotrial.report.rivals import WholeClaim, as_one
from robotrial.report.rounding import Scale, metric_scale
from robotrial.report.rule_words import in_words
from robotrial.report.standing import decides
from robotrial.report.titles import (
    by_diagnostic,
    comparison_title,
    diagnostic_title,
    full_title_of,
    measured_claims,
    title_of,
)


def claim_tables(results: Results) -> Iterator[Table]:
    if decides(results) and results.claims:
        # The headline has said all there is to say about a single claim.
        yield replace(_verdicts(results), in_terminal=len(as_one(results.claims)) > 1)
    # An invalid claim's trials could detect nothing, whatever the design could.
    claims = [
        replace(c, detectable=None) if c.verdict == "invalid" else c
        for c in measured_claims(results)
    ]
    if claims:
        yield _estimates(results, claims, "claims", "Estimates behind the claims", "Claim")
        yield from _pairs(claims, "claim-pairs")


def contrast_tables(results: Results) -> Iterator[Table]:
    if rates := [contrast for contrast in results.contrasts if contrast.metric == SUCCESS]:
        yield _estimates(results, rates, "contrasts", "Contrasts of success rates", "Contrast")
        yield from _pairs(rates, "contrast-pairs")
    if means := [contrast for contrast in results.contrasts if contrast.metric != SUCCESS]:
        yield _estimates(results, means, "metric-contrasts", "Contrasts of metrics", "Contrast")


def diagnostic_tables(results: Results) -> Iterator[Table]:
    if by_diagnostic(results.diagnostics):
        yield from tables_by_diagnostic(results)
    elif results.diagnostics:
        title = "Diagnostics on jointly observed samples"
        yield _estimates(results, results.diagnostics, "diagnostics", title, "Diagnostic")
    if results.diagnostics:
        yield exposure_table(results.diagnostics)


def _verdicts(results: Results) -> Table:
    claims = [
        shown
        for claim in as_one(results.claims)
        for shown in (claim, *(claim.parts if isinstance(claim, WholeClaim) else ()))
    ]
    collapses = optional("Erased by collapse of", map(collapse_cell, claims))
    measured = [claim.kind != "audit" for claim in claims]
    unsupported = any(claim.verdict in ("refuted", "inconclusive") for claim in claims)
    return table(
        "verdicts",
        "Verdicts",
        Column("Claim", tuple(map(title_of, claims)), "name"),
        Column("Verdict", tuple(str(claim.verdict) for claim in claims), "status"),
        Column("What it shows", tuple(map(reading, claims)), "text"),
        collapses,
        notes=(
            "A claim would be erased if that share of the better side's trainings failed outright. "
            "In brackets is the share of studies of this size that would see none of them."
            if any(collapses.cells)
            else "",
            'Refuted and inconclusive both mean "not supported".' if unsupported else "",
            "" if all(measured) else "An audit passes when no check fails; it may skip checks.",
        ),
    )


def rule_table(results: Results) -> Iterator[Table]:
    if claims := measured_claims(results):
        yield table(
            "rules",
            "Rules",
            Column("Claim", tuple(map(title_of, claims)), "name"),
            Column("Quantity", tuple(capitalised(subject(claim)) for claim in claims), "text"),
            Column("Supported if", tuple(_rule(c.supported_if, c) for c in claims), "text"),
            Column("Refuted if", tuple(_rule(c.refuted_if, c) for c in claims), "text"),
            notes=("In brackets is the rule as frozen, which gives rates as fractions.",),
        )


def _rule(rule: str, claim: ContrastResult) -> str:
    return f"{capitalised(in_words(rule, scale_of(claim)))} ({rule})"


def _estimates(
    results: Results, estimates: Sequence[ContrastResult], name: str, title: str, header: str
) -> Table:
    scales = [scale_of(estimate) for estimate in estimates]
    bootstrap = bootstrap_column(estimates, scales)
    simultaneous = optional("Simultaneous", map(_simultaneous, estimates, scales))
    mixed = len({(scale.unit, scale.symbol) for scale in scales}) > 1
    unit = f" ({scales[0].unit})" if scales[0].unit and not mixed else ""
    values = map(Scale.amount if mixed else Scale.number, scales, (e.estimate for e in estimates))
    return table(
        name,
        title,
        Column(header, tuple(map(full_title_of, estimates)), "name"),
        optional("Successes", map(counts_of, estimates)),
        Column(f"Estimate{unit}", tuple(values)),
        Column(interval_header(results), tuple(map(interval_of, estimates))),
        simultaneous,
        optional(f"Detectable{unit}", (detectable(e, unit=mixed) for e in estimates)),
        bootstrap,
        method_column(estimates),
        notes=(
            method_note(results, estimates),
            "The simultaneous intervals of a metric all hold together. Read those to pick out a "
            "difference from among many."
            if any(simultaneous.cells)
            else "",
            *_weighting_notes(estimates),
            *label_notes(estimates),
            zero_note(estimates),
            bootstrap_note(bootstrap),
            missing_note(estimates),
            reference_note(results, estimates),
            *role_notes("post hoc" for estimate in estimates if estimate.post_hoc),
        ),
    )


def _simultaneous(estimate: ContrastResult, scale: Scale) -> str:
    return scale.interval(*estimate.simultaneous) if estimate.simultaneous else ""


def _weighting_notes(estimates: Sequence[ContrastResult]) -> Iterator[str]:
    if factors := dict.fromkeys(factor for e in estimates for factor in e.averaged_over):
        yield f"An average over {joined(factors)} weights the levels equally; counts are totals."
    for estimate in estimates:
        if estimate.kind == "difference of differences" and estimate.sides:
            terms = [
                f"{'plus' if s.sign > 0 else 'minus'} ({label(s.levels)})" for s in estimate.sides
            ]
            yield f'"{estimate.name}" is {" ".join(terms).removeprefix("plus ")}.'


def _pairs(estimates: Sequence[ContrastResult], name: str) -> Iterator[Table]:
    if not (paired := [estimate for estimate in estimates if estimate.pairs]):
        return
    headers = ("Both", "Only first", "Only second", "Neither")
    counts = zip(*(estimate.pairs or () for estimate in paired), strict=True)
    pairs = table(
        name,
        "Which side succeeded on each shared reset",
        Column("Comparison", tuple(map(full_title_of, paired)), "name"),
        *(Column(h, tuple(map(str, n))) for h, n in zip(headers, counts, strict=True)),
    )
    yield replace(pairs, in_terminal=len(paired) == 1)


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
            method_note(results, rows),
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
            "Each pair of episodes is compared on its first samples, while both are active. "
            "Between separate trainings, all the episodes of a reset count as one pair.",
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
