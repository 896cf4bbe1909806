"""The checks of the evidence that need none of the study's code."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from robotrial.errors import EvidenceError, listing
from robotrial.evidence import scoring, starts
from robotrial.evidence.access import command, open_study
from robotrial.evidence.checks import EvidenceCheck, check_from
from robotrial.evidence.extracts import has_traces, is_stored
from robotrial.evidence.folder import Folder, trace_name
from robotrial.evidence.hashing import has_digest
from robotrial.evidence.history import History
from robotrial.evidence.pairing import pairing_of
from robotrial.evidence.sources import is_inside, mismatches
from robotrial.protocol.metrics import python_metrics
from robotrial.protocol.steps import StepRule
from robotrial.trials.rescore import Scorer, TraceFault, contract_of

TRACES_NOT_SHIPPED = "The traces were not shipped with the folder"


@dataclass(frozen=True)
class Evidence:
    """A study whose files agree with each other."""

    history: History
    has_traces: bool
    has_extracts: bool
    """Whether what rescoring and diagnostics read is there, in the traces or apart from them."""
    notes: tuple[str, ...]
    """What could not be checked, and what a reader of the results should know of the rest."""
    checks: tuple[EvidenceCheck, ...]
    """Those that were made to open it, none of which failed."""


def sound_evidence(folder: Folder) -> Evidence:
    """Open a study to read its results. Files outside the folder have lives of their own, so a
    change in those is told, and does not stop the reader."""
    from robotrial.trials.rows import needs_traces  # `run` loads this module, and no analysis.

    history = open_study(folder)
    checks = list(evidence_checks(history, outside=False))
    if history.is_complete(history.current):  # Otherwise `run` replaces a trace with no entry.
        checks.append(check_from("lock and ledger", stray_faults(history), ""))
    if failed := [check.detail for check in checks if check.status == "fail"]:
        lines = "\n".join(failed)
        raise EvidenceError(f"{lines}\n`{command('verify', folder)}` lists every check.")
    notes = [c.detail for c in checks if (c.name, c.status) == ("outside", "not checked")]
    traces = has_traces(history)
    extracts = traces or is_stored(history, history.outcomes)
    if not extracts and not history.current.protocol.operator:
        notes.append(_unscored(history))
    elif not extracts or (not traces and needs_traces(history)):
        notes.append(f"{TRACES_NOT_SHIPPED}.")
    return Evidence(history, traces, extracts, tuple(notes), tuple(checks))


def stray_faults(history: History) -> list[str]:
    """A sentence for each trace that has no entry in the ledger."""
    return [
        f"traces/{stray} has no entry in {history.folder.ledger.name}: the file was added, or the "
        "entry removed."
        for stray in history.stray_traces()
    ]


def evidence_checks(history: History, *, outside: bool = True) -> Iterator[EvidenceCheck]:
    """Each check in turn. `outside` is whether files outside the study folder must match too."""
    lock = history.current.lock
    yield from _files(history, "sources", lock.sources, outside)
    yield from _files(history, "checkpoints", lock.checkpoints, outside)
    yield from _files(history, "arguments", lock.arguments, outside)
    if lock.demonstrations:
        from robotrial.trials.trained_files import learning_checks

        yield from learning_checks(history, outside=outside)
    if history.current.protocol.operator:
        yield from _operated(history)
    else:
        yield from _traces(history)
        yield _pairing(history)


def _files(
    history: History, kind: str, digests: Mapping[str, str], outside: bool
) -> Iterator[EvidenceCheck]:
    faults, absent, moved_on = [], [], []
    for name, exists in mismatches(history.folder.path, digests):
        shipped = is_inside(name)
        if (
            not exists
            and shipped
            and kind == "sources"
            and name not in history.current.lock.unpublished
        ):
            faults.append(f"{name} is missing.")
        elif not exists:
            absent.append(name)
        elif shipped or outside:
            faults.append(f"{name} has changed since it was frozen.")
        else:
            moved_on.append(name)
    if matching := len(digests) - len(absent) - len(moved_on):
        yield check_from(kind, faults, f"Hashes match the lock: {matching:,} of {len(digests):,}.")
    if absent:
        yield EvidenceCheck(
            kind, "not checked", f"Not shipped with the folder: {listing(absent, 6)}."
        )
    if moved_on:
        yield EvidenceCheck(
            "outside",
            "not checked",
            f"Outside the study folder, this machine has another version of {listing(moved_on, 4)}"
            " than was frozen.",
        )


def _operated(history: History) -> Iterator[EvidenceCheck]:
    """Photos, recordings and traces, each of which may be left out as a whole."""
    folder, judged = history.folder, history.judgements
    entries = (*judged.order, *(withdrawn for _, withdrawn in judged.corrections))
    photos = {e.photo: PurePosixPath(e.photo).stem for e in entries if e.photo}
    recordings = {e.recording: PurePosixPath(e.recording).stem for e in entries if e.recording}
    traces = {
        trace_name(n): outcome.trace for n, outcome in history.outcomes.items() if outcome.trace
    }
    for kind, files in (("photos", photos), ("recordings", recordings), ("traces", traces)):
        if files and not any((folder.path / kind).glob("*")):
            yield EvidenceCheck(
                kind, "not checked", f"The {kind} were not shipped with the folder."
            )
        elif files:
            wrong = [name for name in files if not has_digest(folder.path / name, files[name])]
            faults = [f"{name} is missing, or does not match the ledger." for name in wrong]
            yield check_from(kind, faults, f"{len(files):,} match the ledger.")
    yield EvidenceCheck("rescoring", "not checked", "The outcomes are an operator's judgements.")
    yield EvidenceCheck("starts", "not checked", "Pairing rests on the placements' numbers alone.")


def _traces(history: History) -> Iterator[EvidenceCheck]:
    if not history.outcomes:
        return
    traces, stored = has_traces(history), history.folder.extracts
    extracted = [number for number, outcome in history.outcomes.items() if outcome.extract]
    found = list(Scorer(history).findings(traces=traces))
    if traces:
        yield _files_check(history, "traces", found, len(history.outcomes))
    else:
        yield EvidenceCheck("traces", "not checked", f"{TRACES_NOT_SHIPPED}.")
    if extracted and stored.is_file():
        yield _files_check(history, "extracts", found, len(extracted))
    elif extracted:
        yield EvidenceCheck(
            "extracts", "not checked", f"{stored.name} was not shipped with the folder."
        )
    read = list(history.outcomes) if traces else extracted if stored.is_file() else []
    current = history.current
    setups = [history.basis(condition)[1].setup for condition in current.conditions]
    by_rule = [isinstance(setup.success, StepRule) for setup in setups]
    scored = sum(by_rule[current.trials[number].condition] for number in read)
    faults = [finding.fault for finding in found if finding.check == "rescoring"]
    if faults or (scored and not found):
        source = "traces" if traces else "extracts"
        passed = f"{scored:,} outcomes follow from their {source} by the frozen rule."
        yield check_from("rescoring", faults, passed + _limits(history))
    if scored < len(read):
        yield EvidenceCheck(
            "rescoring",
            "not checked",
            f"{len(read) - scored:,} outcomes come from the study's own Python contract, which "
            "only --replay runs.",
        )
    protocols = (history.primary.protocol, current.protocol)
    if names := dict.fromkeys(name for p in protocols for name in python_metrics(p.metrics)):
        text = f"The study's own Python, which only --replay runs, gives {listing(names)}."
        yield EvidenceCheck("rescoring", "not checked", text)
    if len(read) < len(history.outcomes):
        yield EvidenceCheck("rescoring", "not checked", _unscored(history))


def _unscored(history: History) -> str:
    """For a folder that has no traces."""
    count = sum(not is_stored(history, [number]) for number in history.outcomes)
    which = "no outcome was" if count == len(history.outcomes) else f"{count:,} outcomes were not"
    return f"{TRACES_NOT_SHIPPED}, so {which} scored again."


def _files_check(
    history: History, name: str, found: Sequence[TraceFault], total: int
) -> EvidenceCheck:
    """Of the traces or the extracts, with the mend for those that are lost."""
    own = [finding for finding in found if finding.check == name]
    check = check_from(name, [finding.fault for finding in own], f"{total:,} match the ledger.")
    if not own:
        return check
    current, untraced = history.current, {f.trial for f in found if f.check == "traces"}
    traces = has_traces(history)
    can_restore = all(
        current.conditions[current.trials[trial].condition].setup.can_repeat
        or (trial not in untraced and traces)
        for _, trial, _ in own
    )
    mend = f"`{command('run', history.folder)}` restores what is lost."
    if not can_restore:
        mend = "Such trials do not repeat, so restore what is lost from a copy."
    return EvidenceCheck(name, "fail", f"{check.detail}\n{mend}")


def _limits(history: History) -> str:
    current, text = history.current, ""
    for condition, apparatus in zip(current.conditions, current.lock.apparatus, strict=True):
        rule = history.basis(condition)[1].setup.success
        if (
            isinstance(rule, StepRule)
            and rule.channel
            and not contract_of(condition.setup, apparatus)
        ):
            text = f" {rule} is the environment's own flag, so its physics was not rescored."
    if cut := sum(outcome.reason == scoring.CUT_SHORT for outcome in history.outcomes.values()):
        text += f" By the ledger, the environment itself truncated {cut:,} before the time limit."
    return text


def _pairing(history: History) -> EvidenceCheck:
    pairing = pairing_of(history)
    if not pairing.pairs and not pairing.faults:
        return EvidenceCheck(
            "starts", "not checked", "No two trials share a reset and a recorded state."
        )
    largest = sorted(pairing.warmup_gaps.items(), key=lambda item: -item[1])
    gaps = [f"{name} by up to {gap:.3g}" for name, gap in largest if gap]
    return check_from(
        "starts",
        list(dict.fromkeys(pairing.faults)),
        f"Paired trials start alike, within {starts.TOLERANCE:g}. This checks the recorded state, "
        "not all hidden state."
        + (f" After the warm-up they differ: {listing(gaps, 3)}." if gaps else ""),
    )
