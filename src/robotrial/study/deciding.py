"""`verdict`: from checked evidence to results."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from robotrial.analysis.contrasts import study_verdict
from robotrial.analysis.results import ClaimResult, ContrastResult, Results, Verdict
from robotrial.analysis.table import Status
from robotrial.checks.measurement import Measurement, Row
from robotrial.checks.registry import checked
from robotrial.errors import InputError
from robotrial.evidence.entries import AuditEntry, LookEntry
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.report.naming import SAME_VERDICT
from robotrial.study.caveats import caveats
from robotrial.study.checking import Evidence, has_traces, sound_evidence
from robotrial.study.display import readable
from robotrial.study.operating.exclusions import operator_notes
from robotrial.study.prerequisites import failed_gates, learning_caveats, prerequisites
from robotrial.study.recorded import beside_record, results_entry
from robotrial.study.tabulating import analysed, tabulate
from robotrial.study.views import (
    amended_rows,
    channels,
    diagnoses_more,
    is_reanalysed,
    recorded_rows,
    rescored_conditions,
)

E = TypeVar("E", bound=ContrastResult)

NO_COMPARISON = "No diagnostics are shown: they need two levels to compare."
NO_TRACES = (
    "No diagnostics are shown: they are computed from the traces, which this copy of the study "
    "does not have. The other results do not need them."
)


def verdict(folder: Folder, allow_incomplete: bool) -> Results:
    evidence = sound_evidence(folder)
    history = evidence.history
    if allow_incomplete:
        record_look(history, "verdict")
    elif not history.is_complete(history.primary):
        return readable(_withheld(history))
    return readable(results(evidence, allow_incomplete))


def record_look(history: History, command: str) -> None:
    """Before anything is shown, so that a look that cannot be recorded does not happen."""
    unblinds = command == "export" and history.current.protocol.operator is not None
    shown = history.outcomes or history.judgements.order or unblinds
    if shown and not history.is_complete(history.current):
        try:
            history.append([LookEntry(command=command, outcomes=len(history.outcomes))])
        except OSError as error:
            raise InputError(
                f"The study is incomplete, and the early look cannot be recorded: {error}. Make "
                "the folder writable."
            ) from None


def results(evidence: Evidence, allow_incomplete: bool) -> Results:
    history = evidence.history
    original = _results(evidence, history.primary, recorded_rows(history, history.primary))
    original = beside_record(original, history.results.get(history.primary_stage))
    if not is_reanalysed(history):
        return original
    if not (allow_incomplete or history.is_complete(history.current)):
        return _noted(original, "The amended study is incomplete, so its results are not shown.")
    if rescored_conditions(history) and not evidence.has_traces:
        return _noted(original, "The amended rules need the traces, so they were not applied.")
    new = history.current
    found = _results(evidence, new, list(amended_rows(history)), history.added(new.conditions))
    amended = beside_record(
        _as_amended(history, found), history.results.get(len(history.stages) - 1)
    )
    return replace(original, amended=_marked(amended, original))


def headline(history: History) -> Results:
    """The original results from the ledger alone: no diagnostics, and few bootstrap draws."""
    found = _decided(history, history.primary, recorded_rows(history, history.primary), quick=True)
    return beside_record(found, history.results.get(history.primary_stage))


def record_results(history: History) -> None:
    """Put into the ledger whatever results are complete and not yet there."""
    stage, new = len(history.stages) - 1, history.current
    if history.is_complete(history.primary) and history.primary_stage not in history.results:
        history.append([results_entry(headline(history), history.primary_stage)])
    is_due = is_reanalysed(history) and history.is_complete(new) and stage not in history.results
    if is_due and (has_traces(history) or not rescored_conditions(history)):
        rows, added = list(amended_rows(history)), history.added(new.conditions)
        found = _decided(history, new, rows, added, quick=True)
        history.append([results_entry(_as_amended(history, found), stage)])


def _by_rules(
    history: History,
    frozen: Frozen,
    rows: Iterable[Row],
    post_hoc: Collection[int] = (),
    **options: Any,
) -> Results:
    """What the frozen rules make of the rows, before the checks."""
    protocol, lock = frozen.protocol, frozen.lock
    checkpoints = history.learning.run_keys(lock)
    return analysed(
        protocol,
        tabulate(protocol, frozen.conditions, rows, checkpoints, post_hoc=post_hoc, lock=lock),
        methods=lock.claim_methods,
        mode="confirmatory" if history.is_complete(frozen) else "progress",
        audits=[_audit_claim(a.name, history.audits.get(a.name)) for a in protocol.audits],
        **options,
    )


def _supposing(
    history: History,
    frozen: Frozen,
    rows: Iterable[Row],
    post_hoc: Collection[int],
    statuses: Mapping[int, Status],
) -> Results:
    changed = (row._replace(status=statuses.get(row.trial.number, row.status)) for row in rows)
    return _by_rules(history, frozen, changed, post_hoc, quick=True)


def _decided(
    history: History,
    frozen: Frozen,
    rows: list[Row],
    post_hoc: Collection[int] = (),
    **options: Any,
) -> Results:
    found = _by_rules(history, frozen, rows, post_hoc, **options)
    if found.mode != "confirmatory":
        return found

    def verdicts_with(statuses: Mapping[int, Status]) -> dict[str, Verdict]:
        other = _supposing(history, frozen, rows, post_hoc, statuses) if statuses else found
        return {claim.name: claim.verdict for claim in other.claims}

    measurement = Measurement(
        conditions=frozen.conditions,
        claims=frozen.protocol.claims,
        rows=rows,
        checkpoints=history.learning.checkpoints(frozen.lock),
        apparatus=frozen.lock.apparatus,
        history=history,
        verdicts_with=verdicts_with,
    )
    return checked(found, measurement)


def _results(
    evidence: Evidence, frozen: Frozen, rows: list[Row], post_hoc: Collection[int] = ()
) -> Results:
    history = evidence.history
    is_read = evidence.has_traces or (evidence.has_extracts and not diagnoses_more(history, frozen))
    declared = channels(history, frozen) if is_read and frozen.protocol.diagnostics else None
    found = _decided(history, frozen, rows, post_hoc, channels=declared)
    notes = [*evidence.notes, *caveats(history, frozen), *learning_caveats(history, frozen)]
    if frozen.protocol.diagnostics and not found.diagnostics:
        notes.append(NO_COMPARISON if is_read else NO_TRACES)

    def otherwise(statuses: dict[int, Status]) -> str:
        """A sentence on the verdict under these statuses, with {} for words that describe them."""
        is_decided = found.mode == "confirmatory" and found.verdict is not Verdict.INVALID
        if not (is_decided and frozen.protocol.claims):
            return ""
        other = _supposing(history, frozen, rows, post_hoc, statuses).verdict
        result = SAME_VERDICT if other is found.verdict else f"the verdict would be {other}"
        return f" With {{}}, {result}."

    if retried := history.errors.keys() & history.outcomes.keys() & frozen.trials.keys():
        notes.append(
            f"Trials that gave an error and had an outcome when retried: {len(retried):,}."
            + otherwise(dict.fromkeys(retried, Status.FAILURE)).format("those counted as failures")
        )
    if frozen.protocol.operator:
        notes += operator_notes(history, frozen, otherwise)
    return _noted(_with_record(found, history, frozen), *notes)


def _with_record(found: Results, history: History, frozen: Frozen) -> Results:
    return replace(
        found,
        prerequisites=prerequisites(history, frozen),
        amendments=len(history.amendments),
        early_looks=sum(isinstance(event, LookEntry) for event, _ in history.events),
        rehearsal=history.is_rehearsal,
        warnings=tuple(history.warnings),
    )


def _as_amended(history: History, found: Results) -> Results:
    """With the verdict of the claims that were planned, unless there are only post hoc ones."""
    original = history.primary.protocol
    planned = {claim.name for claim in original.claims} | {audit.name for audit in original.audits}
    claims = tuple(replace(c, post_hoc=c.post_hoc or c.name not in planned) for c in found.claims)
    deciding = [claim for claim in claims if not claim.post_hoc] or claims
    verdict = study_verdict(deciding, found.mode, complete=history.is_complete(history.current))
    return replace(found, verdict=verdict if claims else found.verdict, claims=claims)


def _marked(amended: Results, original: Results) -> Results:
    planned = {e.name for e in (*original.claims, *original.contrasts, *original.diagnostics)}

    def marked(estimates: tuple[E, ...]) -> tuple[E, ...]:
        return tuple(replace(e, post_hoc=e.post_hoc or e.name not in planned) for e in estimates)

    return replace(
        amended, contrasts=marked(amended.contrasts), diagnostics=marked(amended.diagnostics)
    )


def _withheld(history: History) -> Results:
    """What can be said of an incomplete study without showing an outcome."""
    frozen = history.primary
    rows = (Row(trial, Status.PENDING, {}) for trial in frozen.trials.values())
    table = tabulate(
        frozen.protocol,
        frozen.conditions,
        rows,
        history.learning.run_keys(frozen.lock),
        lock=frozen.lock,
    )
    audits = tuple(_audit_claim(audit.name, None) for audit in frozen.protocol.audits)
    blank = analysed(frozen.protocol, table, quick=True, mode="progress", audits=audits)
    waiting = history.open_trials(frozen)
    errors = sum(number in history.errors for number in waiting)
    note = f"{len(waiting):,} of {len(frozen.trials):,} planned trials have no outcome"
    note += f" ({errors:,} with errors)" if errors else ""
    note += ", and an audit is still open." if history.open_audits(frozen) else "."
    if not waiting and history.awaits_recheck(frozen):
        note = "Every trial has its outcome, and `run` has still to play a sample of them again."
    if untrained := len(history.learning.untrained(frozen.lock)):
        note += f" {untrained:,} of {len(frozen.lock.trainings):,} checkpoints are not trained."
    note = " ".join([note, *failed_gates(history)])
    return replace(
        _with_record(blank, history, frozen),
        verdict=Verdict.INCOMPLETE,
        bootstrap_draws=frozen.protocol.analysis.bootstrap_draws,
        claims=tuple(replace(claim, sides=()) for claim in blank.claims),
        cells=(),
        averages=(),
        contrasts=(),
        metrics=(),
        notes=(note,),
    )


def _audit_claim(name: str, entry: AuditEntry | None) -> ClaimResult:
    checks = entry.checks if entry else ()
    named = {s: [c.name for c in checks if c.status == s] for s in ("fail", "skipped")}
    decided = Verdict.REFUTED if named["fail"] else Verdict.SUPPORTED
    words = {"fail": "Failed", "skipped": "Skipped"}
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


def _noted(found: Results, *notes: str) -> Results:
    return replace(found, notes=(*notes, *found.notes))
