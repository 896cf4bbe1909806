"""`report`: the results with the record behind them, sealed to the evidence."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import cast

from robotrial.analysis.results import Results
from robotrial.checks.stamps import stamp_sentences
from robotrial.errors import EvidenceError, IncompleteError, InputError
from robotrial.evidence.access import command, record_look, require_unfrozen
from robotrial.evidence.checks import EvidenceCheck
from robotrial.evidence.folder import Folder, write_whole
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.seal import Seal, seal_of, sealed
from robotrial.evidence.secrets import hider, stored_keys
from robotrial.report import (
    AuditRecord,
    Dossier,
    Preregistration,
    render_html,
    write_paper,
)
from robotrial.report.caveats import power_warnings, robotrial_versions
from robotrial.report.disagreements import disagreements
from robotrial.report.ledger_details import operation, training_records, trial_timeline
from robotrial.report.timeline import timeline
from robotrial.study.episodes import offers_films, with_trials
from robotrial.study.verdict import results
from robotrial.study.verify import further_checks
from robotrial.trials.evidence import Evidence, sound_evidence
from robotrial.trials.reviews import second_judging
from robotrial.trials.rows import needs_traces, rescored_conditions

WITHOUT_TRACES = "report-without-traces.html"
MOST_DISAGREEMENTS = 500
_OPENING_CHECKS = (
    EvidenceCheck("protocol", "pass", "protocol.toml is the frozen text."),
    EvidenceCheck("lock and ledger", "pass", "The chain of entries holds from the lock on."),
)
_PUBLISHED = EvidenceCheck(
    "published digest",
    "not checked",
    "Someone who rewrites the whole folder is caught only by verify --against DIGEST.",
)
_REPLAY = EvidenceCheck(
    "replay",
    "not checked",
    "Only verify --replay simulates every trace again, and plays the policies on a sample.",
)


def report(
    folder: Folder, allow_incomplete: bool, paper: Path | None, film: bool | None = None
) -> Path:
    """Write the page, and give its path. `film` is as `with_trials` takes it."""
    if paper is not None and paper.is_file():
        raise InputError(f"{paper} is a file. Name a folder for the paper's files.")
    evidence = sound_evidence(folder)
    history = evidence.history
    if paper is not None:
        require_unfrozen(history, [paper])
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
    record = dossier(evidence, found)
    if record.preregistration is None:
        record = with_trials(record, evidence, found, film)
    seal = Seal(
        lock=history.digest,
        ledger=history.ledger.end.head,
        verdict=found.verdict,
        lacked_traces=_lacks_traces(evidence),
        offers_films=offers_films(record),
    )
    page = folder.path / WITHOUT_TRACES if _has_fuller_report(evidence) else folder.report
    write_whole(page, sealed(render_html(found, record), seal))
    if paper is not None:
        write_paper(found, record, paper, check=partial(require_unfrozen, history))
    return page


def _lacks_traces(evidence: Evidence) -> bool:
    """Whether this copy has neither the traces nor extracts that can stand in for them."""
    return not evidence.has_traces and (not evidence.has_extracts or needs_traces(evidence.history))


def _has_fuller_report(evidence: Evidence) -> bool:
    """Whether report.html shows what was computed from traces that this copy lacks."""
    history, path = evidence.history, evidence.history.folder.report
    if evidence.has_traces:
        return False
    try:
        seal = seal_of(path)
    except EvidenceError:
        return False  # It was edited, and `verify` asks for a new one.
    if not (seal and (then := history.find(seal.ledger)) and then.outcomes):
        return False
    if b'<img class="film"' in path.read_bytes():
        return True
    if seal.lacked_traces or not _lacks_traces(evidence):
        return False
    protocols = history.primary.protocol, history.current.protocol
    is_from_traces = any(p.diagnostics or p.studies_latency for p in protocols)
    return bool(is_from_traces or rescored_conditions(history))


def _evidence(evidence: Evidence, found: Results) -> Iterator[EvidenceCheck]:
    """The checks of `verify`. Only the further ones can have failed: the rest allow no report."""
    history = evidence.history
    yield from _OPENING_CHECKS
    yield from (check for check in evidence.checks if check.detail)
    if history.has_begun:
        hidden = hider(history.stages)
        yield from (replace(c, detail=hidden(c.detail)) for c in further_checks(history, found))
    yield _PUBLISHED
    if history.current.protocol.operator is None:
        yield _REPLAY


def dossier(evidence: Evidence, found: Results) -> Dossier:
    history = evidence.history
    total, disagreeing = disagreements(history, found)
    frozen, hidden = history.primary, hider(history.stages)
    return Dossier(
        title=frozen.protocol.title,
        hypothesis=frozen.protocol.hypothesis,
        suite=frozen.protocol.suite.name if frozen.protocol.suite else None,
        protocol=hidden(frozen.lock.protocol),
        digest=history.digest,
        frozen_at=history.stages[0].lock.frozen_at,
        stamps=stamp_sentences(history),
        ledger_digest=history.ledger.end.head,
        plan=frozen.lock.plan_text,
        timeline=tuple(
            replace(e, text=hidden(e.text), diff=e.diff and hidden(e.diff))
            for e in timeline(history)
        ),
        audits=tuple(
            AuditRecord(
                name=name, checks=tuple((c.name, c.status, hidden(c.detail)) for c in entry.checks)
            )
            for name, entry in history.audits.items()
            if entry.checks
        ),
        evidence=tuple(_evidence(evidence, found)),
        disagreements=tuple(islice(disagreeing, MOST_DISAGREEMENTS)),
        disagreements_left_out=max(0, total - MOST_DISAGREEMENTS),
        trial=trial_timeline(history) if evidence.has_extracts else None,
        operation=operation(history),
        second_judging=second_judging(history, found, quick=False),
        demonstrations=frozen.lock.demonstrations | history.current.lock.demonstrations,
        trainings=training_records(history, history.current),
        preregistration=None if history.has_begun else _preregistration(history),
        hashes=_as_run(history, lambda stage: _hashes(history, stage)),
        versions=_as_run(history, lambda stage: stage.lock.versions)
        | frozen.lock.context
        | _robotrial(history),
    )


def _robotrial(history: History) -> dict[str, str]:
    lock = history.primary.lock
    named = {
        "robotrial that ran trials": ", ".join(robotrial_versions(history)),
        "bundled parts": ", ".join(lock.parts),
    }
    return {name: value for name, value in named.items() if value}


def _preregistration(history: History) -> Preregistration:
    frozen = history.current
    plans = cast(list[dict[str, str]], frozen.lock.plan["claims"])
    return Preregistration(
        protocol=frozen.protocol,
        time=history.stages[0].lock.frozen_at,
        notes=frozen.lock.notes,
        warnings=power_warnings(frozen),
        looks=frozen.lock.looks,
        intervals={plan["name"]: plan["interval"] for plan in plans},
        keys=frozenset(stored_keys([frozen])),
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
    return lock.sources | lock.arguments | recorded | history.learning.checkpoints(lock) | models
