"""Put what workers give into the traces, extracts and ledger, in an order that survives a crash."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from robotrial.audit import AuditResult
from robotrial.evidence import starts
from robotrial.evidence.entries import (
    AuditCheck,
    AuditEntry,
    Entry,
    ErrorEntry,
    OutcomeEntry,
)
from robotrial.evidence.extracts import append_extracts
from robotrial.evidence.folder import UNFINISHED, Folder, unfinished, write_all_durably
from robotrial.evidence.hashing import digest, has_digest
from robotrial.evidence.history import History
from robotrial.evidence.privacy import without_places
from robotrial.evidence.traces import Trace
from robotrial.evidence.warnings import new_warnings
from robotrial.protocol.schedule import Trial
from robotrial.running.messages import Fault
from robotrial.running.playing import ScoredEpisode
from robotrial.trials.rescore import Scorer


def enter(
    history: History, opening: Sequence[Entry], batch: Sequence[tuple[Trial | str, Any]]
) -> None:
    """Write the `opening` entries, then a batch of results by trial or by audit name."""
    entries, warned = list(opening), list(history.warnings)
    traces, extracts = dict[int, bytes](), dict[int, bytes]()
    scorer, stage = Scorer(history), len(history.stages) - 1
    for key, result in batch:
        if isinstance(key, str):
            entries.append(_audit_entry(history.folder, key, result))
            continue
        if isinstance(result, ScoredEpisode):
            traces[key.number] = result.trace
            if history.current.lock.format > 1:
                extracts[key.number] = scorer.extract(key.number, stage, Trace.decode(result.trace))
        entries.append(_trial_entry(history, key, result, extracts.get(key.number), warned))
    with staged(history.folder, traces):
        append_extracts(history.folder, extracts)  # One whose entry never comes is never read.
        history.append(entries)


@contextmanager
def staged(folder: Folder, traces: Mapping[int, bytes]) -> Iterator[None]:
    """A trace is on disk before its ledger entry, and gets its name after it. So a crash leaves
    neither an entry without a trace, nor a trace that looks as if its entry had been removed."""
    paths = list(map(folder.trace, traces))
    parts = list(map(unfinished, paths))
    write_all_durably(list(zip(parts, traces.values(), strict=True)))
    yield
    for part, path in zip(parts, paths, strict=True):
        part.replace(path)


def recover(history: History) -> None:
    """Finish or undo what an interrupted run left half done."""
    if history.ledger.torn:
        history.append([])
    for path in history.folder.traces.glob(f"*{UNFINISHED}"):
        number = path.name.partition(".")[0]
        outcome = history.outcomes.get(int(number)) if number.isdecimal() else None
        if outcome is not None and outcome.trace and has_digest(path, outcome.trace):
            path.replace(path.with_suffix(""))
        else:
            path.unlink()


def _trial_entry(
    history: History,
    trial: Trial,
    result: ScoredEpisode | Fault,
    extract: bytes | None,
    warned: list[str],
) -> Entry:
    """Warnings that are new are added to `warned`."""
    condition = history.current.conditions[trial.condition]
    which: dict[str, Any] = {
        "trial": trial.number,
        "levels": condition.levels,
        "run": trial.run,
        "reset": trial.reset,
    }
    if isinstance(result, Fault):
        reason = without_places(result.reason, history.folder.path)
        return ErrorEntry(**which, reason=reason, began=result.phase == "acting")
    warnings = new_warnings(history.folder, result.warnings, warned)
    warned += warnings
    return OutcomeEntry(
        **which,
        status="success" if result.success else "failure",
        reason=result.reason,
        steps=result.steps,
        metrics=result.metrics,
        trace=digest(result.trace),
        extract=digest(extract) if extract else None,
        start=starts.fingerprint(result.start, condition.setup.start_ignores),
        start_state=result.start,
        solved_at_reset=result.solved_at_reset or None,
        unfrozen=result.unfrozen or None,
        observed=result.observed,
        warnings=warnings or None,
    )


def _audit_entry(folder: Folder, name: str, result: AuditResult | Fault) -> AuditEntry:
    if isinstance(result, Fault):
        return AuditEntry(name=name, error=without_places(result.reason, folder.path))
    checks = (
        AuditCheck(name=c.name, status=c.status, detail=without_places(c.detail, folder.path))
        for c in result.checks
    )
    return AuditEntry(name=name, checks=tuple(checks))
