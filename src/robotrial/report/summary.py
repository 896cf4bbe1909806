"""The top of a report: the verdict in one sentence, and what has to stand beside it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from robotrial.analysis.results import CellResult, ClaimResult, ContrastResult, Results, Verdict
from robotrial.errors import MOST_NAMED, counted, joined, listing
from robotrial.protocol.schema import SUCCESS
from robotrial.protocol.selection import label
from robotrial.report import notes, stopping
from robotrial.report.amounts import count_of
from robotrial.report.checks import beside_verdict
from robotrial.report.collapse import collapse_paragraph
from robotrial.report.document import Paragraph, tone_of
from robotrial.report.findings import TASKS, description, finding, includes_zero, not_equivalence
from robotrial.report.naming import capitalised
from robotrial.report.ranking import ranking_clause
from robotrial.report.rivals import as_one
from robotrial.report.rounding import percent, rate_scale
from robotrial.report.rule_words import shortfall
from robotrial.report.standing import MARKS, REHEARSAL, decides, mode_of, verdict_words
from robotrial.report.titles import measured_claims, title_of

MOST_SHORTFALLS = 3


def summary(results: Results) -> tuple[Paragraph, ...]:
    """The headline, and then each paragraph that qualifies it."""
    beside = (*_without_errors(results), *_amended(results), *_history(results))
    line, featured = headline(results), featured_estimate(results)
    said = featured.detail if decides(results) and isinstance(featured, ClaimResult) else None
    if results.rehearsal:
        line = replace(line, lead=f"{REHEARSAL}. {line.lead}", tone="open")
    return (
        line,
        *_shortfalls(results),
        *beside_verdict(results, said),
        *stopping.beside_verdict(results),
        *notes.beside_verdict(results.caveats),
        *_caveats(results),
        *collapse_paragraph(results),
        *beside,
    )


def timestamps(sentences: Sequence[str]) -> tuple[Paragraph, ...]:
    """The paragraph on the study's signed times, if it has any."""
    return (Paragraph(" ".join(sentences), "Timestamps:"),) if sentences else ()


def _shortfalls(results: Results) -> Iterator[Paragraph]:
    """What the first few claims that are not supported lacked. The section on claims has all."""
    claims = deciding_claims(results) if decides(results) else ()
    short = [(claim, text) for claim in claims if (text := shortfall(claim))]
    for claim, text in short[:MOST_SHORTFALLS]:
        where = f' in "{title_of(claim)}"' if len(claims) > 1 else ""
        yield Paragraph(text, f"What fell short{where}:")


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
        f'for "{title_of(one)}" the {"simultaneous " * bool(one.simultaneous)}interval '
        f"{_stance(one)} with them, and {_stance(two)} without them"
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
    lower, upper = estimate.simultaneous or (estimate.lower, estimate.upper)
    if lower <= 0 <= upper:
        return "includes zero"
    return "lies above zero" if lower > 0 else "lies below zero"


def _amended(results: Results) -> Iterator[Paragraph]:
    if results.amended is None or mode_of(results) == "progress":
        return
    line = headline(results.amended)
    lead = f"As amended after outcomes existed, {line.lead[0].lower()}{line.lead[1:]}"
    added = [
        f'The post hoc claim "{claim.name}" is {verdict_words(claim.verdict)}.'
        for claim in as_one(results.amended.claims)
        if decides(results.amended) and claim not in deciding_claims(results.amended)
    ]
    closing = "The result above, as first frozen, stays the headline."
    yield Paragraph(" ".join([line.text, *added, closing]), lead)


def _history(results: Results) -> Iterator[Paragraph]:
    counts = ((results.amendments, "amendment"), (results.early_looks, "early look"))
    if events := [counted(number, noun) for number, noun in counts if number]:
        yield Paragraph(f"The study's timeline records {joined(events)}.")


def headline(results: Results) -> Paragraph:
    """The one sentence to read: the verdict, or why there is none, with the main estimate."""
    mode = mode_of(results)
    if mode == "progress":
        return Paragraph(_progress(results), f"{MARKS[mode]}:", "open")
    if mode in MARKS:
        return Paragraph(f"{described(results)}.", f"{MARKS[mode]}:")
    if results.verdict is None:
        return Paragraph(f"{described(results)}.", "No claims, so no verdict:")
    lead = f"{capitalised(verdict_words(results.verdict))}:"
    if results.verdict is Verdict.INVALID and not results.claims:
        return Paragraph("a check shows that the trials are no sound measurement.", lead, "bad")
    return Paragraph(f"{decided(results)}.", lead, tone_of(results.verdict))


def _progress(results: Results) -> str:
    if not results.cells:
        return "the study is incomplete, and its outcomes are not shown."
    done = sum(cell.trials for cell in results.cells)
    waiting = sum(c.pending + (0 if results.without_errors else c.errors) for c in results.cells)
    open_cells = sum(not cell.complete for cell in results.cells)
    if not waiting:
        return f"{counted(done, 'trial')} so far, and the study is not finished."
    return (
        f"{done:,} of {counted(done + waiting, 'trial')} have an outcome, which leaves "
        f"{open_cells:,} of {counted(len(results.cells), 'condition')} incomplete."
    )


def deciding_claims(results: Results) -> tuple[ClaimResult, ...]:
    """The planned claims, unless the verdict can only be explained with the post hoc ones."""
    claims = as_one(results.claims)
    planned = tuple(claim for claim in claims if not claim.post_hoc)
    explained = any(claim.verdict is results.verdict for claim in planned)
    return planned if explained else claims


def decided(results: Results) -> str:
    """What the claims' verdicts come to, as a clause for the headline."""
    claims = deciding_claims(results)
    if len(claims) == 1:
        return finding(claims[0], results.confidence) + _post_hoc(claims[0])
    if results.verdict is Verdict.SUPPORTED:
        everything = "both" if len(claims) == 2 else f"all {len(claims)}"
        planned = "" if claims == as_one(results.claims) else "planned "
        kind = "post hoc " if claims[0].post_hoc else planned
        met = f"{everything} {kind}claims meet their rules for support"
        if featured := _telling(results):
            return f"{met}, and {finding(featured, results.confidence)}"
        trials = counted(sum(cell.trials for cell in results.cells), "trial")
        audits = sum(claim.kind == "audit" for claim in claims)
        return (
            f"{met}, on {trials}"
            + (f" and {counted(audits, 'audit')}" if audits else "")
            + _tasks(claims)
        )
    tally = Counter(claim.verdict for claim in claims)
    names = [f'"{title_of(claim)}"' for claim in claims if claim.verdict is results.verdict]
    parts = [f"{len(names)} {_is(len(names))} {results.verdict} ({listing(names, MOST_NAMED)})"]
    parts += [f"{n} {_is(n)} {kind}" for kind, n in tally.items() if kind is not results.verdict]
    counts = f"of {len(claims)} claims, {joined(parts)}"
    if featured := _telling(results):
        return f"{counts}; in the {featured.verdict} one, {finding(featured, results.confidence)}"
    return counts + _tasks(claims)


def _tasks(claims: Sequence[ClaimResult]) -> str:
    """Which tasks the claims are about, where the headline spells out none of them."""
    scope = next((claim.tasks for claim in claims if claim.tasks), None)
    return f"; averages hold {TASKS[scope]}" if scope else ""


def _telling(results: Results) -> ClaimResult | None:
    """The claim that sums a study up: its only one, its one comparison or its one failure."""
    claims = deciding_claims(results)
    if len(claims) > 1 and results.verdict is Verdict.SUPPORTED:
        claims = tuple(claim for claim in claims if claim.second is not None)
    elif len(claims) > 1:
        claims = tuple(claim for claim in claims if claim.verdict is results.verdict)
    return claims[0] if len(claims) == 1 else None


def _post_hoc(estimate: ContrastResult) -> str:
    return ", in a post hoc analysis" if estimate.post_hoc else ""


def _is(number: int) -> str:
    return "is" if number == 1 else "are"


def featured_estimate(results: Results) -> ContrastResult | None:
    """The one estimate that the headline spells out, if there is only one."""
    if decides(results) and results.claims:
        return _telling(results)
    claims = measured_claims(results)
    contrasts = tuple(c for c in results.contrasts if c.metric == SUCCESS)
    estimates = claims or contrasts
    if not claims and len(estimates) > 1:
        overall = [c for c in estimates if results.task_factor in c.averaged_over]
        return overall[0] if len(overall) == 1 and overall[0].estimate is not None else None
    return estimates[0] if len(estimates) == 1 else None


def described(results: Results) -> str:
    """What results without a verdict show, as a clause for the headline."""
    if featured := featured_estimate(results):
        return description(featured, results.confidence) + _post_hoc(featured)
    if len(results.cells) == 1:
        return _one_rate(results.cells[0], results.confidence)
    trials = sum(cell.trials for cell in results.cells)
    size = f"{counted(trials, 'trial')} in {counted(len(results.cells), 'condition')}"
    if ranking := ranking_clause(results):
        return f"from {counted(trials, 'trial')}, {ranking}"
    if averages := _averages(results):
        return f"from {size}, {averages}"
    if adjusted := [c for c in results.contrasts if c.simultaneous and c.metric == SUCCESS]:
        clear = sum(_stance(contrast) != "includes zero" for contrast in adjusted)
        return (
            f"from {size}, the simultaneous {percent(results.confidence)} interval excludes zero "
            f"for {clear:,} of {counted(len(adjusted), 'contrast')} of success"
        )
    differences = [c for c in results.contrasts if c.kind != "level" and c.lower is not None]
    if len(differences) < 2:
        return f"the tables describe {size}"
    clear = sum(not includes_zero(contrast) for contrast in differences)
    return (
        f"from {size}, the {percent(results.confidence)} interval excludes zero for {clear:,} of "
        f"{len(differences):,} contrasts, with no adjustment for their number"
    )


def _averages(results: Results) -> str:
    """A benchmark's headline figures, in the order written: this is no ranking."""
    averages = [average for average in results.averages if average.role == "primary"]
    if results.mode != "confirmatory" or not 1 < len(averages) <= MOST_NAMED:
        return ""
    if any(average.lower is None for average in averages):
        return ""
    scale, interval = rate_scale(), f"{percent(results.confidence)} interval"
    rates = (
        f"{scale.amount(a.mean)} for {label(a.levels)} "
        f"({interval} {scale.interval(a.lower, a.upper)}; {count_of(a)})"
        for a in averages
    )
    return f"success averaged over tasks is estimated at {joined(rates)}"


def _one_rate(cell: CellResult, confidence: float) -> str:
    whose = f" of {label(cell.levels)}" if cell.levels else ""
    count = f"{cell.successes}/{cell.trials}"
    if cell.mean is None:
        return f"the success rate{whose} is missing, as {cell.why or 'the cell is incomplete'}"
    scale = rate_scale()
    interval = f"{percent(confidence)} interval {scale.interval(cell.lower, cell.upper)}"
    return (
        f"the success rate{whose} is estimated at {scale.amount(cell.mean)} ({interval}; {count})"
    )
