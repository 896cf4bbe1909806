"""A study's results from its ledger alone: by the frozen rules and the checks, and as recorded."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from robotrial.analysis.contrasts import study_verdict
from robotrial.analysis.looks import confidence_at
from robotrial.analysis.results import (
    ClaimResult,
    ContrastResult,
    Estimate,
    Recorded,
    RecordedClaim,
    Results,
    Verdict,
)
from robotrial.analysis.table import TrialStatus
from robotrial.checks.measurement import TrialRow
from robotrial.checks.registry import checked
from robotrial.evidence.entries import AuditEntry, Figures, ResultsEntry
from robotrial.evidence.extracts import has_traces
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.protocol.selection import label
from robotrial.protocol.stopping import Look
from robotrial.running.versions import own_version
from robotrial.trials.looks import (
    is_stopped_early,
    last_look,
    measurement_of,
    rows_of,
    stopping_result,
    supposed_stop,
)
from robotrial.trials.rows import (
    amended_rows,
    is_reanalysed,
    recorded_rows,
    rescored_conditions,
)
from robotrial.trials.table import analysed, tabulate

MOST_SHOWN = 5

E = TypeVar("E", bound=ContrastResult)


def results_entry(results: Results, stage: int) -> ResultsEntry:
    """The ledger's record of a stage's verdict and estimates."""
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
    """The results, with those of the ledger's entry in `recorded` if the two differ."""
    if entry is None or results.mode != "confirmatory":
        return results
    found = list(_differences(entry, results_entry(results, entry.amendments)))
    if not found:
        return results
    if len(found) > MOST_SHOWN:
        found[MOST_SHOWN:] = [f"And {len(found) - MOST_SHOWN:,} more estimates differ."]
    recorded = Recorded(
        robotrial=entry.robotrial,
        verdict=Verdict(entry.verdict) if entry.verdict else None,
        claims=tuple(
            RecordedClaim(name=name, **{**dict(figures), "verdict": Verdict(figures.verdict or "")})
            for name, figures in entry.claims.items()
            if figures.verdict
        ),
        differences=(*found, *_reasons(entry, results)),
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


def headline(history: History) -> Results:
    """The original results from the ledger alone: no diagnostics, and few bootstrap draws."""
    found = decided(history, history.primary, recorded_rows(history, history.primary), quick=True)
    return beside_record(found, history.results.get(history.primary_stage))


def record_results(history: History) -> None:
    """Put into the ledger whatever results are complete and not yet there."""
    stage, new = len(history.stages) - 1, history.counted
    if history.is_complete(history.primary) and history.primary_stage not in history.results:
        history.append([results_entry(headline(history), history.primary_stage)])
    is_due = is_reanalysed(history) and history.is_complete(new) and stage not in history.results
    if is_due and (has_traces(history) or not rescored_conditions(history)):
        rows, added = list(amended_rows(history)), history.added(new.conditions)
        found = decided(history, new, rows, added, quick=True)
        history.append([results_entry(as_amended(history, found), stage)])


def by_rules(
    history: History,
    frozen: Frozen,
    rows: Iterable[TrialRow],
    post_hoc: Collection[int] = (),
    look: Look | None = None,
    **options: Any,
) -> Results:
    """What the frozen rules make of the rows, before the checks. `look` stands for the one that
    ended the study."""
    protocol, lock = frozen.protocol, frozen.lock
    checkpoints = history.learning.run_keys(lock)
    is_complete, confidence = history.is_complete(frozen), protocol.analysis.confidence
    if is_complete and protocol.stopping:  # At this level, the intervals allow for all the looks.
        nominal = {"confidence": confidence_at((look or last_look(history)).support_z)}
        analysis = protocol.analysis.model_copy(update=nominal)
        protocol = protocol.model_copy(update={"analysis": analysis})
    found = analysed(
        protocol,
        tabulate(protocol, frozen.conditions, rows, checkpoints, post_hoc=post_hoc, lock=lock),
        methods=lock.claim_methods,
        mode="confirmatory" if is_complete else "progress",
        audits=[audit_claim(a.name, history.audits.get(a.name)) for a in protocol.audits],
        **options,
    )
    found = replace(found, confidence=confidence)
    return _without_detectable(found) if is_stopped_early(history, frozen) else found


def _without_detectable(found: Results) -> Results:
    """The power of one early look is not that of the design, which could have gone on."""

    def cleared(estimates: tuple[E, ...]) -> tuple[E, ...]:
        return tuple(replace(estimate, detectable=None) for estimate in estimates)

    return replace(
        found,
        claims=cleared(found.claims),
        contrasts=cleared(found.contrasts),
        diagnostics=cleared(found.diagnostics),
    )


def supposing(
    history: History,
    frozen: Frozen,
    rows: Iterable[TrialRow],
    post_hoc: Collection[int],
    statuses: Mapping[int, TrialStatus],
) -> Results:
    """The results if the trials in `statuses` had come out as given there."""
    return had_they_been(history, frozen, _changed(rows, statuses), post_hoc, quick=True)


def had_they_been(
    history: History,
    frozen: Frozen,
    rows: Sequence[TrialRow],
    post_hoc: Collection[int] = (),
    *,
    quick: bool,
) -> Results:
    """What the frozen rules would have made of a complete study with these rows. Its looks are
    taken again: an earlier one might have ended it, and if none would have, it is incomplete."""
    if frozen.protocol.stopping is None or frozen is not history.primary:
        return by_rules(history, frozen, rows, post_hoc, quick=quick)
    if look := supposed_stop(history, rows):
        read = rows_of(frozen.up_to(look.resets), rows)
        return by_rules(history, frozen, read, post_hoc, look, quick=quick)
    found = by_rules(history, frozen, rows, post_hoc, quick=quick)
    claims = tuple(replace(claim, verdict=Verdict.INCOMPLETE) for claim in found.claims)
    return replace(found, verdict=Verdict.INCOMPLETE, claims=claims)


def _changed(rows: Iterable[TrialRow], statuses: Mapping[int, TrialStatus]) -> list[TrialRow]:
    return [row._replace(status=statuses.get(row.trial.number, row.status)) for row in rows]


def decided(
    history: History,
    frozen: Frozen,
    rows: list[TrialRow],
    post_hoc: Collection[int] = (),
    **options: Any,
) -> Results:
    """The results by the frozen rules and, in a complete study, by the checks too."""
    found = by_rules(history, frozen, rows, post_hoc, **options)
    if found.mode != "confirmatory":
        return found

    def verdicts_with(statuses: Mapping[int, TrialStatus]) -> dict[str, Verdict]:
        changed = _changed(rows, statuses)
        other = by_rules(history, frozen, changed, post_hoc, quick=True) if statuses else found
        return {claim.name: claim.verdict for claim in other.claims}

    found = checked(found, measurement_of(history, frozen, rows, verdicts_with))
    if frozen.protocol.stopping is None:
        return found
    with_paths = not options.get("quick")
    return replace(found, stopping=stopping_result(history, frozen, with_paths=with_paths))


def as_amended(history: History, found: Results) -> Results:
    """Amended results, whose verdict is that of the planned claims unless all are post hoc."""
    original = history.primary.protocol
    planned = {claim.name for claim in original.claims} | {audit.name for audit in original.audits}
    claims = tuple(replace(c, post_hoc=c.post_hoc or c.name not in planned) for c in found.claims)
    deciding = [claim for claim in claims if not claim.post_hoc] or claims
    verdict = study_verdict(deciding, found.mode, complete=history.is_complete(history.current))
    return replace(found, verdict=verdict if claims else found.verdict, claims=claims)


def audit_claim(name: str, entry: AuditEntry | None) -> ClaimResult:
    """An audit as a claim, which is refuted if one of its checks fails."""
    checks = entry.checks if entry else ()
    words = {"fail": "Failed", "warning": "Warned", "skipped": "Skipped"}
    named = {s: [c.name for c in checks if c.status == s] for s in words}
    decided = Verdict.REFUTED if named["fail"] else Verdict.SUPPORTED
    return ClaimResult(
        name=name,
        kind="audit",
        first={},
        second=None,
        estimate=None,
        method="audit",
        verdict=decided if checks else Verdict.INCOMPLETE,
        supported_if="no check fails",
        refuted_if="a check fails",
        detail=" ".join(f"{words[s]}: {', '.join(n)}." for s, n in named.items() if n) or None,
    )
