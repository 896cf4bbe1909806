"""The top of a report: the headline, and what has to stand beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.analysis.results import ContrastResult, Results, Verdict
from robotrial.errors import counted, joined, listing
from robotrial.protocol.selection import label
from robotrial.report.checks import CUT_BACK, beside_verdict
from robotrial.report.document import Paragraph, Tone
from robotrial.report.findings import includes_zero, not_equivalence
from robotrial.report.headline import (
    MOST_NAMED,
    decided,
    deciding_claims,
    described,
    featured_estimate,
    headline,
)
from robotrial.report.naming import CORRECTIONS, EXCLUSIONS, IMBALANCE, SAME_VERDICT
from robotrial.report.standing import REHEARSAL, decides, mode_of, verdict_words
from robotrial.report.titles import title_of


def summary(results: Results) -> tuple[Paragraph, ...]:
    beside = (*_without_errors(results), *_amended(results), *_history(results))
    line = headline(results)
    if results.rehearsal:
        line = replace(line, lead=f"{REHEARSAL}. {line.lead}", tone="open")
    return (
        line,
        *beside_verdict(results, line.text),
        *_caveats(results),
        *_operator_notes(results),
        *beside,
    )


def timestamps(sentences: Sequence[str]) -> tuple[Paragraph, ...]:
    """Who vouches for which date."""
    return (Paragraph(" ".join(sentences), "Timestamps:"),) if sentences else ()


def opening_of(note: str) -> str:
    """The first words of a note that stands beside the verdict. Empty for any other."""
    return next(
        (lead for lead in (EXCLUSIONS, IMBALANCE, CORRECTIONS, CUT_BACK) if note.startswith(lead)),
        "",
    )


def _operator_notes(results: Results) -> Iterator[Paragraph]:
    for note in results.notes:
        if (lead := opening_of(note)) not in ("", CUT_BACK):
            changes = results.verdict is not None and decides(results) and SAME_VERDICT not in note
            tone: Tone = "open" if changes or lead == IMBALANCE else "plain"
            yield Paragraph(note.removeprefix(lead).strip(), lead, tone)


def _caveats(results: Results) -> Iterator[Paragraph]:
    if mode_of(results) == "progress":
        return
    if unfinished := [f'"{label(c.levels)}"' for c in results.cells if not c.complete]:
        yield Paragraph(
            f"some trials have no outcome in {listing(unfinished, MOST_NAMED)}.", "Incomplete:"
        )
    if (featured := featured_estimate(results)) and (warning := not_equivalence(featured)):
        yield Paragraph(warning)
    for claim in results.claims if decides(results) else ():
        if claim.kind == "audit" and claim is featured and claim.detail:
            yield Paragraph(claim.detail)


def _without_errors(results: Results) -> Iterator[Paragraph]:
    if (other := results.without_errors) is None:
        return
    errors = counted(sum(cell.errors for cell in results.cells), "error")
    lead = f"Leaving out the {errors} that the result above counts as failed:"
    if other.verdict is Verdict.INCOMPLETE:
        return
    if other.verdict is None:
        yield Paragraph(f"{described(other)}.", lead)
    else:
        yield Paragraph(f"{verdict_words(other.verdict)}; {decided(other)}.", lead)
    others = {(c.name, c.metric): c for c in (*other.claims, *other.contrasts)}
    changes = [
        f'for "{title_of(one)}" the interval {_stance(one)} with them, and '
        f"{_stance(two)} without them"
        for one in (*results.claims, *results.contrasts)
        if (two := others.get((one.name, one.metric))) and _stance(one) != _stance(two)
    ]
    if other.verdict is not results.verdict:
        changes.insert(0, "the verdict changes without them")
    if changes:
        rest = len(changes) - MOST_NAMED
        more = f"; it also changes for {counted(rest, 'other contrast')}" if rest > 0 else ""
        text = f"{'; '.join(changes[:MOST_NAMED])}{more}."
        yield Paragraph(text, "The conclusion depends on the errors:", "open")


def _stance(estimate: ContrastResult) -> str:
    if estimate.kind in ("level", "audit"):
        return ""
    if estimate.lower is None or estimate.upper is None:
        return "is missing"
    if includes_zero(estimate):
        return "includes zero"
    return "lies above zero" if estimate.lower > 0 else "lies below zero"


def _amended(results: Results) -> Iterator[Paragraph]:
    if results.amended is None or mode_of(results) == "progress":
        return
    line = headline(results.amended)
    lead = f"As amended after outcomes existed, {line.lead[0].lower()}{line.lead[1:]}"
    added = [
        f'The post hoc claim "{claim.name}" is {verdict_words(claim.verdict)}.'
        for claim in results.amended.claims
        if decides(results.amended) and claim not in deciding_claims(results.amended)
    ]
    closing = "The result above, as first frozen, stays the headline."
    yield Paragraph(" ".join([line.text, *added, closing]), lead)


def _history(results: Results) -> Iterator[Paragraph]:
    counts = ((results.amendments, "amendment"), (results.early_looks, "early look"))
    if events := [counted(number, noun) for number, noun in counts if number]:
        yield Paragraph(f"The study's timeline records {joined(events)}.")
