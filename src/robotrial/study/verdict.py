"""`verdict`: from checked evidence to results."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from robotrial.analysis.notes import Caveat, Note, Retried, Unfinished, WhatIf
from robotrial.analysis.results import ContrastResult, Results, Verdict
from robotrial.analysis.table import TrialStatus
from robotrial.checks.measurement import TrialRow
from robotrial.checks.prerequisites import failed_gates, learning_caveats, prerequisites
from robotrial.evidence.access import record_look
from robotrial.evidence.entries import JudgementEntry, LookEntry
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.report.caveats import caveats, operator_notes
from robotrial.report.readable import readable
from robotrial.report.second_judge import agreement_note
from robotrial.trials.choices import selection
from robotrial.trials.evidence import Evidence, sound_evidence
from robotrial.trials.results import as_amended, audit_claim, beside_record, decided, supposing
from robotrial.trials.reviews import second_judging
from robotrial.trials.rows import (
    amended_rows,
    as_judged,
    channels,
    diagnoses_more,
    is_reanalysed,
    recorded_rows,
    rescored_conditions,
)
from robotrial.trials.table import analysed, tabulate

E = TypeVar("E", bound=ContrastResult)


def verdict(folder: Folder, allow_incomplete: bool) -> Results:
    """The results for a user. An incomplete study shows no outcome unless that is allowed."""
    evidence = sound_evidence(folder)
    history = evidence.history
    if allow_incomplete:
        record_look(history, "verdict")
    elif not history.is_complete(history.primary):
        return readable(_withheld(history))
    return readable(results(evidence, allow_incomplete))


def results(evidence: Evidence, allow_incomplete: bool) -> Results:
    """The results as first frozen, with those of an amended analysis beside them."""
    history = evidence.history
    original = _results(evidence, history.primary, recorded_rows(history, history.primary))
    original = beside_record(original, history.results.get(history.primary_stage))
    if not is_reanalysed(history):
        return original
    if not (allow_incomplete or history.is_complete(history.current)):
        return _noted(original, Caveat("amendment incomplete"))
    if rescored_conditions(history) and not evidence.has_traces:
        return _noted(original, Caveat("amendment needs traces"))
    new = history.counted
    found = _results(evidence, new, list(amended_rows(history)), history.added(new.conditions))
    amended = beside_record(
        as_amended(history, found), history.results.get(len(history.stages) - 1)
    )
    return replace(original, amended=_marked(amended, original))


def _results(
    evidence: Evidence, frozen: Frozen, rows: list[TrialRow], post_hoc: Collection[int] = ()
) -> Results:
    history = evidence.history
    is_read = evidence.has_traces or (evidence.has_extracts and not diagnoses_more(history, frozen))
    declared = channels(history, frozen) if is_read and frozen.protocol.diagnostics else None
    found = decided(history, frozen, rows, post_hoc, channels=declared)
    notes: list[Note] = [
        *evidence.notes,
        *caveats(history, frozen),
        *learning_caveats(history, frozen),
    ]
    if frozen.protocol.diagnostics and not found.diagnostics:
        notes.append(
            Caveat("diagnostics need a comparison" if is_read else "diagnostics need traces")
        )

    def what_if(statuses: dict[int, TrialStatus], rows: list[TrialRow] = rows) -> WhatIf | None:
        """The verdict with these statuses for some trials. None if no claim was decided."""
        is_decided = found.mode == "confirmatory" and found.verdict is not Verdict.INVALID
        if not (is_decided and frozen.protocol.claims):
            return None
        other = supposing(history, frozen, rows, post_hoc, statuses).verdict
        return WhatIf(str(other), differs=other is not found.verdict)

    def if_judged(entries: dict[int, JudgementEntry]) -> WhatIf | None:
        """The same with these judgements, and so with their stages and counters."""
        other = (
            as_judged(r, e, frozen.protocol) if (e := entries.get(r.trial.number)) else r
            for r in rows
        )
        return what_if({}, list(other))

    if retried := history.errors.keys() & history.outcomes.keys() & frozen.trials.keys():
        notes.append(Retried(len(retried), what_if(dict.fromkeys(retried, TrialStatus.FAILURE))))
    if frozen.protocol.operator:
        notes += operator_notes(history, frozen, if_judged)
    if frozen is history.primary and (judging := second_judging(history, found, quick=True)):
        notes.append(agreement_note(judging, found))
    return _noted(_with_record(found, history, frozen), *notes)


def _with_record(found: Results, history: History, frozen: Frozen) -> Results:
    return replace(
        found,
        selection=selection(frozen.lock, history.current.lock),
        prerequisites=prerequisites(history, frozen),
        amendments=len(history.amendments),
        early_looks=sum(isinstance(event, LookEntry) for event, _ in history.events),
        rehearsal=history.is_rehearsal,
        warnings=tuple(history.warnings),
    )


def _marked(amended: Results, original: Results) -> Results:
    """The amended results, with each estimate that the original lacks marked as post hoc."""
    planned = {e.name for e in (*original.claims, *original.contrasts, *original.diagnostics)}

    def marked(estimates: tuple[E, ...]) -> tuple[E, ...]:
        return tuple(replace(e, post_hoc=e.post_hoc or e.name not in planned) for e in estimates)

    return replace(
        amended, contrasts=marked(amended.contrasts), diagnostics=marked(amended.diagnostics)
    )


def _withheld(history: History) -> Results:
    """What can be said of an incomplete study without showing an outcome."""
    frozen = history.primary
    rows = (TrialRow(trial, TrialStatus.PENDING, {}) for trial in frozen.trials.values())
    table = tabulate(
        frozen.protocol,
        frozen.conditions,
        rows,
        history.learning.run_keys(frozen.lock),
        lock=frozen.lock,
    )
    audits = tuple(audit_claim(audit.name, None) for audit in frozen.protocol.audits)
    blank = analysed(frozen.protocol, table, quick=True, mode="progress", audits=audits)
    waiting = history.completion.open_trials(frozen)
    note = Unfinished(
        open_trials=len(waiting),
        trials=len(frozen.trials),
        errors=sum(number in history.errors for number in waiting),
        open_audit=bool(history.completion.open_audits(frozen)),
        awaits_recheck=history.completion.awaits_recheck(frozen),
        untrained=len(history.learning.untrained(frozen.lock)),
        trainings=len(frozen.lock.trainings),
        failed_gates=tuple(failed_gates(history)),
    )
    return replace(
        _with_record(blank, history, frozen),
        verdict=Verdict.INCOMPLETE,
        bootstrap_draws=frozen.protocol.analysis.bootstrap_draws,
        claims=tuple(replace(claim, sides=()) for claim in blank.claims),
        cells=(),
        averages=(),
        contrasts=(),
        metrics=(),
        caveats=(note,),
    )


def _noted(found: Results, *notes: Note) -> Results:
    return replace(found, caveats=(*notes, *found.caveats))
