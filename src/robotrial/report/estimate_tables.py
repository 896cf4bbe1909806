"""The tables with a row for each claim, contrast or diagnostic."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.analysis.results import ContrastResult, DiagnosticResult, Results
from robotrial.errors import listing
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.selection import label
from robotrial.report.columns import (
    NOT_APPLICABLE,
    bootstrap_column,
    bootstrap_note,
    interval_header,
    method_column,
    method_note,
    missing_note,
    optional,
    role_notes,
)
from robotrial.report.document import Column, Table, table
from robotrial.report.findings import detectable, includes_zero, reading, subject
from robotrial.report.naming import (
    capitalised,
    counts_of,
    decides,
    full_title_of,
    interval_of,
    joined,
    measured_claims,
    scale_of,
    title_of,
)
from robotrial.report.rounding import Scale, metric_scale


def claim_tables(results: Results) -> Iterator[Table]:
    if decides(results) and results.claims:
        # The headline has said all there is to say about a single claim.
        yield replace(_verdicts(results), in_terminal=len(results.claims) > 1)
    if claims := measured_claims(results):
        yield _estimates(results, claims, "claims", "Estimates behind the claims", "Claim")
        yield from _pairs(claims, "claim-pairs")


def contrast_tables(results: Results) -> Iterator[Table]:
    if rates := [contrast for contrast in results.contrasts if contrast.metric == SUCCESS]:
        yield _estimates(results, rates, "contrasts", "Contrasts of success rates", "Contrast")
        yield from _pairs(rates, "contrast-pairs")
    if means := [contrast for contrast in results.contrasts if contrast.metric != SUCCESS]:
        yield _estimates(results, means, "metric-contrasts", "Contrasts of metrics", "Contrast")


def diagnostic_tables(results: Results) -> Iterator[Table]:
    if results.diagnostics:
        title = "Diagnostics on jointly observed samples"
        yield _estimates(results, results.diagnostics, "diagnostics", title, "Diagnostic")
        yield _exposure(results.diagnostics)


def _verdicts(results: Results) -> Table:
    claims = results.claims
    measured = [claim.kind != "audit" for claim in claims]
    unsupported = any(claim.verdict != "supported" for claim in claims)
    return table(
        "verdicts",
        "Verdicts",
        Column("Claim", tuple(map(title_of, claims)), "name"),
        Column("Verdict", tuple(str(claim.verdict) for claim in claims), "status"),
        Column("What it shows", tuple(map(reading, claims)), "text"),
        notes=(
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
            Column("Supported if", tuple(claim.supported_if for claim in claims), "code"),
            Column("Refuted if", tuple(claim.refuted_if for claim in claims), "code"),
            notes=("Rules give rates as fractions; lower and upper are the interval's ends.",),
        )


def _estimates(
    results: Results, estimates: Sequence[ContrastResult], name: str, title: str, header: str
) -> Table:
    scales = [scale_of(estimate) for estimate in estimates]
    bootstrap = bootstrap_column(estimates, scales)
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
        optional(f"Detectable{unit}", (detectable(e, unit=mixed) for e in estimates)),
        bootstrap,
        method_column(estimates),
        notes=(
            method_note(estimates),
            *_weighting_notes(estimates),
            _zero_note(estimates),
            bootstrap_note(bootstrap),
            missing_note(estimates),
            _reference_note(results, estimates),
            *role_notes("post hoc" for estimate in estimates if estimate.post_hoc),
        ),
    )


def _weighting_notes(estimates: Sequence[ContrastResult]) -> Iterator[str]:
    if factors := dict.fromkeys(factor for e in estimates for factor in e.averaged_over):
        yield f"An average over {joined(factors)} weights the levels equally; counts are totals."
    for estimate in estimates:
        if estimate.kind == "difference of differences" and estimate.sides:
            terms = [
                f"{'plus' if s.sign > 0 else 'minus'} ({label(s.levels)})" for s in estimate.sides
            ]
            yield f'"{estimate.name}" is {" ".join(terms).removeprefix("plus ")}.'


def _reference_note(results: Results, estimates: Sequence[ContrastResult]) -> str:
    """A side is a reference when all the conditions that it selects are."""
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


def _zero_note(estimates: Sequence[ContrastResult]) -> str:
    if not any(map(includes_zero, estimates)):
        return ""
    note = "An interval that includes zero does not by itself show that there is no difference."
    if any(estimate.detectable is not None for estimate in estimates):
        return f"{note} Detectable is the difference that this design finds with about 80% power."
    return note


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


def _exposure(diagnostics: Sequence[DiagnosticResult]) -> Table:
    def amount(value: float | None, unit: str | None = None) -> str:
        return metric_scale([value], unit).amount(value)

    seconds = [
        amount(d.exposure_samples / d.rate_hz, "s") if d.rate_hz else "" for d in diagnostics
    ]
    return table(
        "exposure",
        "Exposure of the diagnostics",
        Column("Diagnostic", tuple(map(full_title_of, diagnostics)), "name"),
        Column("Pairs observed", tuple(str(d.pairs_observed) for d in diagnostics)),
        Column("Pairs missing", tuple(str(d.pairs_missing) for d in diagnostics)),
        Column("Joint samples", tuple(amount(d.exposure_samples) for d in diagnostics)),
        optional("Joint time", seconds),
        Column("Sample limit", tuple(str(d.most_samples or NOT_APPLICABLE) for d in diagnostics)),
        notes=(
            "Each pair of episodes is compared on its first samples, while both are active.",
            "Joint samples and time are means over the pairs; a pair with none is missing, "
            "and counts here as zero exposure.",
        ),
    )
