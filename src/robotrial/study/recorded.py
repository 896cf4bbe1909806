"""The results as they entered the ledger, and how today's differ from them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from robotrial.analysis.results import Estimate, Recorded, RecordedClaim, Results, Verdict
from robotrial.evidence.entries import Figures, ResultsEntry
from robotrial.protocol.selection import label
from robotrial.running.versions import own_version

MOST_SHOWN = 5


def results_entry(results: Results, stage: int) -> ResultsEntry:
    estimates = {
        **{
            f"the rate of {label(cell.levels)}": _figures(cell, cell.mean) for cell in results.cells
        },
        **{f"the average of {label(a.levels)}": _figures(a, a.mean) for a in results.averages},
        **{f"{c.name} ({c.metric})": _figures(c, c.estimate) for c in results.contrasts},
    }
    return ResultsEntry(
        robotrial=own_version(),
        amendments=stage,
        verdict=_word(results.verdict),
        claims={c.name: _figures(c, c.estimate, c.verdict) for c in results.claims},
        estimates=estimates,
    )


def beside_record(results: Results, entry: ResultsEntry | None) -> Results:
    """With the ledger's results in `recorded`, if these are not the same."""
    if entry is None or results.mode != "confirmatory":
        return results
    found = list(_differences(entry, results_entry(results, entry.amendments)))
    if not found:
        return results
    more = [f"And {len(found) - MOST_SHOWN:,} more estimates differ."] * (len(found) > MOST_SHOWN)
    recorded = Recorded(
        robotrial=entry.robotrial,
        verdict=Verdict(entry.verdict) if entry.verdict else None,
        claims=tuple(
            RecordedClaim(name=name, **{**dict(figures), "verdict": Verdict(figures.verdict or "")})
            for name, figures in entry.claims.items()
            if figures.verdict
        ),
        differences=(*found[:MOST_SHOWN], *more, *_reasons(entry, results)),
    )
    return replace(results, recorded=recorded)


def _figures(found: Estimate, estimate: float | None, verdict: Verdict | None = None) -> Figures:
    estimate = estimate if estimate is not None and math.isfinite(estimate) else None
    return Figures(
        estimate=estimate,
        lower=found.lower,
        upper=found.upper,
        method=found.method,
        verdict=_word(verdict),
    )


def _word(verdict: Verdict | None) -> Any:
    return verdict and verdict.value


def _differences(then: ResultsEntry, now: ResultsEntry) -> Iterator[str]:
    """An estimate that only one release shows is no difference. A claim is."""
    if then.verdict != now.verdict:
        yield f"The verdict was {then.verdict or 'none'}, and is now {now.verdict or 'none'}."
    for name in then.claims | now.claims:
        old, new = then.claims.get(name), now.claims.get(name)
        if not (old and new and _is_same(old, new)):
            yield f'The claim "{name}" was {_told(old)}, and is now {_told(new)}.'
    for name, old in then.estimates.items():
        if (new := now.estimates.get(name)) and not _is_same(old, new):
            yield f"The estimate for {name} was {_told(old)}, and is now {_told(new)}."


def _is_same(one: Figures, other: Figures) -> bool:
    pairs = (one.estimate, other.estimate), (one.lower, other.lower), (one.upper, other.upper)
    return (one.verdict, one.method) == (other.verdict, other.method) and all(
        a == b if a is None or b is None else math.isclose(a, b, rel_tol=1e-7, abs_tol=1e-9)
        for a, b in pairs
    )


def _told(figures: Figures | None) -> str:
    if figures is None or figures.estimate is None:
        return (figures and figures.verdict) or "absent"
    lower, upper = (
        "unbounded" if x is None else f"{x:.4g}" for x in (figures.lower, figures.upper)
    )
    numbers = f"{figures.estimate:.4g} ({lower} to {upper}, {figures.method})"
    return f"{figures.verdict} at {numbers}" if figures.verdict else numbers


def _reasons(entry: ResultsEntry, results: Results) -> Iterator[str]:
    if entry.robotrial == own_version():
        yield (
            f"Both come from robotrial {entry.robotrial}, so its files or libraries differ here, "
            "or the ledger's entry is false."
        )
    else:
        yield (
            f"The trials are the same: robotrial {own_version()} analyses them otherwise than "
            f"{entry.robotrial} did, as its changelog explains."
        )
    if entry.verdict != "invalid":
        failed = (check.name for check in results.checks if check.status == "fail")
        yield from (f"The check {name} fails." for name in failed)
