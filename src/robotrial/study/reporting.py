"""`report`: the results with the record behind them, sealed to the evidence."""

from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import cast

from robotrial.analysis.results import ContrastResult, Results
from robotrial.errors import IncompleteError, counted
from robotrial.evidence.entries import (
    AmendmentEntry,
    CorrectionEntry,
    FreezeEntry,
    GateEntry,
    LookEntry,
    TrainingEntry,
)
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.history import Event as LedgerEvent
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.pairing import reset_group
from robotrial.evidence.seal import Seal, sealed
from robotrial.report import (
    AuditRecord,
    Disagreement,
    Dossier,
    Event,
    Preregistration,
    render_html,
    write_paper,
)
from robotrial.report.naming import clock
from robotrial.study.attempts import correction_event, operation, sitting_event
from robotrial.study.checking import sound_evidence
from robotrial.study.deciding import record_look, results
from robotrial.study.opening import command
from robotrial.study.prerequisites import gate_text
from robotrial.study.timelines import trial_timeline
from robotrial.study.training_records import training_records


def report(folder: Folder, allow_incomplete: bool, paper: Path | None) -> Path:
    evidence = sound_evidence(folder)
    history = evidence.history
    if allow_incomplete:
        record_look(history, "report")
    elif history.has_begun and not history.is_complete(history.primary):
        step = "run" if history.primary.conditions[0].setup.env else "console"
        step = "train" if history.learning.untrained(history.primary.lock) else step
        raise IncompleteError(
            f"The study is incomplete, so there is no verdict. `{command(step, folder)}` is next. "
            "--allow-incomplete gives a progress report, and the ledger records the look."
        )
    found = results(evidence, allow_incomplete)
    record = dossier(history, found, evidence.has_traces)
    seal = Seal(lock=history.digest, ledger=history.ledger.end.head, verdict=found.verdict)
    write_whole(folder.report, sealed(render_html(found, record), seal))
    if paper is not None:
        write_paper(found, record, paper)
    return folder.report


def dossier(history: History, found: Results, has_traces: bool) -> Dossier:
    frozen = history.primary
    return Dossier(
        title=frozen.protocol.title,
        hypothesis=frozen.protocol.hypothesis,
        protocol=frozen.lock.protocol,
        digest=history.digest,
        ledger_digest=history.ledger.end.head,
        plan=frozen.lock.plan_text,
        timeline=tuple(_timeline(history)),
        audits=tuple(
            AuditRecord(name=name, checks=tuple((c.name, c.status, c.detail) for c in entry.checks))
            for name, entry in history.audits.items()
            if entry.checks
        ),
        disagreements=tuple(_disagreements(history, found)),
        trial=trial_timeline(history) if has_traces else None,
        operation=operation(history),
        demonstrations=frozen.lock.demonstrations | history.current.lock.demonstrations,
        trainings=training_records(history, history.current),
        preregistration=None if history.has_begun else _preregistration(history),
        hashes=_as_run(history, lambda stage: _hashes(history, stage)),
        versions=_as_run(history, lambda stage: stage.lock.versions) | frozen.lock.context,
    )


def _preregistration(history: History) -> Preregistration:
    frozen = history.current
    plans = cast(list[dict[str, str]], frozen.lock.plan["claims"])
    return Preregistration(
        protocol=frozen.protocol,
        time=history.stages[0].lock.frozen_at,
        notes=frozen.lock.notes,
        intervals={plan["name"]: plan["interval"] for plan in plans},
    )


def _as_run(history: History, values: Callable[[Frozen], dict[str, str]]) -> dict[str, str]:
    """The original study's values, then each that an amendment changed."""
    first = history.primary_stage
    found = dict(values(history.primary))
    for number, (old, new) in enumerate(pairwise(map(values, history.stages[first:])), first + 1):
        found |= {f"{k} (amendment {number})": v for k, v in new.items() if old.get(k) != v}
    return found


def _hashes(history: History, frozen: Frozen) -> dict[str, str]:
    apparatus = zip(frozen.conditions, frozen.lock.apparatus, strict=True)
    models = {f"MuJoCo model ({c.name})": a.model for c, a in apparatus if a.model}
    if len(set(models.values())) == 1:
        models = {"MuJoCo model": next(iter(models.values()))}
    lock = frozen.lock
    recorded = {name: folder.digest for name, folder in lock.demonstrations.items()}
    return lock.sources | recorded | history.learning.checkpoints(lock) | models


def _timeline(history: History) -> Iterator[Event]:
    """Trainings in a row are one event, as they have a table of their own."""
    for trained, row in groupby(history.events, lambda event: isinstance(event[0], TrainingEntry)):
        events = list(row)
        if not trained:
            yield from (_event(history, *event) for event in events)
            continue
        (first, outcomes), (last, _) = events[0], events[-1]
        text = (
            f"When {_existing(outcomes)}, {counted(len(events), 'checkpoint')} entered the ledger"
        )
        text += f", the last at {clock(last.time)}." if len(events) > 1 else "."
        yield Event(time=first.time, kind="training", text=text)


def _existing(outcomes: int) -> str:
    return f"{outcomes:,} trials had an outcome" if outcomes else "no trial had an outcome"


def _event(history: History, entry: LedgerEvent, outcomes: int) -> Event:
    existing = _existing(outcomes)
    if isinstance(entry, GateEntry):
        return Event(time=entry.time, kind="replay gate", text=gate_text(entry))
    if isinstance(entry, FreezeEntry):
        return Event(time=entry.time, kind="freeze", text="The study was frozen.")
    if isinstance(entry, LookEntry):
        text = f"`{entry.command}` showed outcomes when {existing}."
        return Event(time=entry.time, kind="early look", text=text)
    if isinstance(entry, AmendmentEntry):
        shown = "had been shown or could be read" if entry.results_shown else "had not been shown"
        stage = next(i for i, other in enumerate(history.amendments) if other is entry)
        if trained := sum(before <= stage for before in history.learning.stages.values()):
            existing += f", {counted(trained, 'checkpoint')} had been trained"
        text = f"When {existing} and results {shown}: {entry.reason}"
        return Event(time=entry.time, kind="amendment", text=text, diff=entry.diff)
    if isinstance(entry, CorrectionEntry):
        return correction_event(history, entry)
    assert not isinstance(entry, TrainingEntry)
    if history.primary.protocol.operator:
        return sitting_event(entry, existing)
    text = f"A run began when {existing}."
    if entry.unrecorded:
        text += f" It found {entry.unrecorded:,} traces with no ledger entry, and ran them again."
    return Event(time=entry.time, kind="run", text=text)


def _disagreements(history: History, found: Results) -> Iterator[Disagreement]:
    """Of the comparisons that the claims make, or else the contrasts."""
    frozen = history.primary
    trials: list[dict[tuple[str | None, int], int]] = [{} for _ in frozen.conditions]
    for number, position, run, reset in frozen.trials.values():
        if number in history.outcomes:
            trials[position][run, reset] = number
    for first, second in _compared(history, found):
        a, b = frozen.conditions[first], frozen.conditions[second]
        for (run, reset), one in sorted(trials[first].items(), key=lambda item: item[0][1]):
            other = trials[second].get((run if run in b.checkpoints else None, reset))
            if other and (won := history.outcomes[one].success) != history.outcomes[other].success:
                replay = f"robotrial replay . {one} --beside {other}"
                yield Disagreement(
                    reset=reset,
                    run=run,
                    succeeded=(a if won else b).levels,
                    failed=(b if won else a).levels,
                    command="" if frozen.protocol.operator else replay,
                )


def _compared(history: History, found: Results) -> list[tuple[int, int]]:
    frozen = history.primary
    pairs: dict[tuple[int, int], None] = {}
    claimed: list[ContrastResult] = [claim for claim in found.claims if claim.kind == "difference"]
    for estimate in claimed or [c for c in found.contrasts if c.kind == "difference"]:
        for position, condition in enumerate(frozen.conditions):
            if estimate.second and estimate.first.items() <= condition.levels.items():
                key = frozenset({**condition.levels, **estimate.second}.items())
                other = frozen.positions.get(key)  # The protocol may skip it.
                if other is not None and reset_group(condition) == reset_group(
                    frozen.conditions[other]
                ):
                    pairs[position, other] = None
    return list(pairs)
