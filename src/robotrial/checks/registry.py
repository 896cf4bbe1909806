"""The checks of a study's episodes, and what their findings do to a freeze and to a verdict."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from robotrial.analysis.results import CellResult, CheckResult, ClaimResult, Results, Verdict
from robotrial.checks import (
    action_range,
    blank_frames,
    blind_server,
    checkpoints_differ,
    leaking_state,
    like_with_like,
    one_start,
    pilot_starts,
    same_code,
    success_detectable,
    success_when,
)
from robotrial.checks.measurement import MOST_NAMED, Finding, Flaw, Measurement

# Each gives None where it does not apply.
CHECKS: Mapping[str, Callable[[Measurement], Finding | None]] = {
    "like_with_like": like_with_like.check,
    "one_start": one_start.check,
    "pilot_starts": pilot_starts.check,
    "same_code": same_code.check,
    "leaking_state": leaking_state.check,
    "blank_frames": blank_frames.check,
    "blind_server": blind_server.check,
    "action_range": action_range.check,
    "checkpoints_differ": checkpoints_differ.check,
    "success_detectable": success_detectable.check,
    "success_when": success_when.check,
}


def findings(measurement: Measurement) -> dict[str, Finding]:
    """What each check that applies found, by the check's name."""
    found = ((name, check(measurement)) for name, check in CHECKS.items())
    return {name: finding for name, finding in found if finding is not None}


def checked(results: Results, measurement: Measurement) -> Results:
    """The results with what the checks found. In a complete study, a flaw makes the claims that it
    spoils invalid; with no claims, it makes the study so."""
    found = findings(measurement)
    flaws = [flaw for finding in found.values() for flaw in finding.flaws]
    results = replace(
        results,
        checks=tuple(_result(name, finding) for name, finding in found.items()),
        cells=tuple(_with_observations(results, measurement)),
    )
    if results.mode != "confirmatory":
        return results
    claims = tuple(_judged(claim, flaws, measurement) for claim in results.claims)
    is_spoilt = any(c.verdict is Verdict.INVALID for c in claims) if claims else bool(flaws)
    is_invalid = is_spoilt and results.verdict is not Verdict.INCOMPLETE
    return replace(
        results, claims=claims, verdict=Verdict.INVALID if is_invalid else results.verdict
    )


def _result(name: str, finding: Finding) -> CheckResult:
    if finding.flaws:
        details = list(dict.fromkeys(flaw.detail for flaw in finding.flaws))
        detail = " ".join(details[:MOST_NAMED])
        if len(details) > MOST_NAMED:
            detail += f" And {len(details) - MOST_NAMED:,} more."
        return CheckResult(name=name, status="fail", detail=detail)
    return CheckResult(
        name=name, status="pass" if finding.checked else "not checked", detail=finding.summary
    )


def _judged(result: ClaimResult, flaws: list[Flaw], measurement: Measurement) -> ClaimResult:
    """A claim's result with the keys that its sides differ in, and invalid if a flaw spoils it."""
    claim = next((claim for claim in measurement.claims if claim.name == result.name), None)
    if claim is None:  # The result is an audit's, not a claim's.
        return result
    result = replace(result, differs_in=like_with_like.differs_in(measurement, claim))
    if result.verdict is Verdict.INCOMPLETE:
        return result
    members = set(measurement.members(claim))
    for flaw in flaws:
        if flaw.claim == claim.name or (flaw.claim is None and flaw.conditions & members):
            return replace(result, verdict=Verdict.INVALID, detail=flaw.detail)
    return result


def _with_observations(results: Results, measurement: Measurement) -> Iterator[CellResult]:
    """The cells, with their successes by either reading and their share of actions out of range."""
    for position, cell in enumerate(results.cells):
        rows = measurement.episodes.get(position, [])
        seen = [row.observed for row in rows if row.observed and row.observed.any_step is not None]
        is_whole = bool(rows) and len(seen) == len(rows)
        yield replace(
            cell,
            successes_any_step=sum(bool(o.any_step) for o in seen) if is_whole else None,
            successes_last_step=sum(bool(o.last_step) for o in seen) if is_whole else None,
            out_of_range=action_range.share_outside(rows),
        )
