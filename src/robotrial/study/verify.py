"""`verify`: every check of the evidence, with what each found."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial.checks.prerequisites import gate_text
from robotrial.checks.stamps import stamp_checks
from robotrial.errors import EvidenceError, InputError, counted, listing, require_extra, shortened
from robotrial.evidence.access import protocol_fault, require_frozen
from robotrial.evidence.checks import EvidenceCheck, check_from, first_lines
from robotrial.evidence.entries import SittingEntry
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.seal import seal_of
from robotrial.evidence.stamps import read_certificates
from robotrial.protocol import suites
from robotrial.protocol.defaults import by_todays_defaults, differences
from robotrial.protocol.places import dotted
from robotrial.protocol.schema import TASK
from robotrial.protocol.stopping import Look
from robotrial.running.versions import own_version
from robotrial.trials.choices import choice_checks
from robotrial.trials.evidence import evidence_checks, sound_evidence, stray_faults

if TYPE_CHECKING:
    from robotrial.analysis.results import Results

SHORTEST_DIGEST = 16  # hex digits; fewer could be forged by search
Z_TOLERANCE = 0.005  # A boundary's last digit may be rounded otherwise on another machine.
FUTILITY_TOLERANCE = 0.02  # It is derived from the other, and magnifies that.
# Left unsaid, these still run so. Today a check asks for them where they would matter.
_AS_FORMAT_1_RAN = (("success_when", "any_step"), ("out_of_range", "pass"))


@dataclass(frozen=True)
class Verification:
    """What `verify` found, check by check."""

    checks: tuple[EvidenceCheck, ...]
    complete: bool | None = None
    digest: str | None = None
    ledger_digest: str | None = None
    notes: tuple[str, ...] = ()
    """What a reader should know of the study, though its evidence may hold."""

    @property
    def passed(self) -> bool:
        """No check failed. What is not checked has not passed, so read those too."""
        return all(check.status != "fail" for check in self.checks)

    def to_json(self) -> dict[str, Any]:
        return {"passed": self.passed, **asdict(self)}


def verify(
    folder: Folder, against: str | None, trust: Sequence[Path], replay: bool, workers: int | None
) -> Verification:
    """Check a study's evidence. None of the study's code runs, unless `replay` is set."""
    published = None if against is None else _digest(against)
    if trust:
        require_extra("stamp", "Checking a stamp")
    trusted = [certificate for path in trust for certificate in read_certificates(path)]
    require_frozen(folder)
    try:
        history = History(folder)
    except EvidenceError as error:
        rest = EvidenceCheck(
            "the rest", "not checked", "All else rests on the lock and the ledger."
        )
        return Verification((EvidenceCheck("lock and ledger", "fail", str(error)), rest))
    fault = protocol_fault(history)
    checks = [
        check_from("protocol", [fault] if fault else [], "protocol.toml is the frozen text."),
        *_ledger(history),
        *evidence_checks(history),
        *choice_checks(history),
        *_gates(history),
    ]
    today, compared = (
        None,
        [EvidenceCheck("results", "not checked", "They rest on what failed above.")],
    )
    if not _has_failure(checks):
        from robotrial.trials.results import headline

        try:
            today = headline(history)
            compared = [*_looks(history), *_results(history, today)]
        except (EvidenceError, InputError) as error:
            compared = [EvidenceCheck("results", "fail", f"They cannot be computed: {error}")]
    checks += [_defaults(history), *compared, _report(history, today)]
    checks += [_against(history, published), *stamp_checks(history, trusted)]
    if replay and _has_failure(checks):
        checks.append(
            EvidenceCheck("replay", "fail", "No code is run unless the other checks pass.")
        )
    elif replay:
        from robotrial.study.replay import replay_checks

        replayed = list(replay_checks(history, workers))
        if replayed[0].status == "pass":  # It has scored every outcome.
            checks = [c for c in checks if (c.name, c.status) != ("rescoring", "not checked")]
        checks += replayed
    complete, notes = history.is_complete(history.current), tuple(_notes(history, today))
    return Verification(tuple(checks), complete, history.digest, history.ledger.end.head, notes)


def further_checks(history: History, results: "Results") -> Iterator[EvidenceCheck]:
    """For a report: what `verify` checks beyond all that opening the study has checked."""
    yield from choice_checks(history)
    yield from _gates(history)
    yield _defaults(history)
    yield from _looks(history)
    yield from _results(history, results)
    yield from stamp_checks(history, ())


def _has_failure(checks: Sequence[EvidenceCheck]) -> bool:
    return any(check.status == "fail" for check in checks)


def _notes(history: History, today: "Results | None") -> Iterator[str]:
    if today and today.verdict == "invalid":
        failed = listing(check.name for check in today.checks if check.status == "fail")
        yield (
            "The verdict is invalid: the trials do not measure the claim. Failed checks of the "
            f"measurement: {failed}. `robotrial verdict` says why."
        )
    if cut := sum(e.unrecorded for e, _ in history.events if isinstance(e, SittingEntry)):
        yield f"The ledger was cut back and continued. Trials that were run again: {cut:,}."


def _digest(text: str) -> str:
    digest = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch(f"[0-9a-f]{{{SHORTEST_DIGEST},64}}", digest):
        raise InputError(
            f'"{text:.80}" is not a digest. Give the 64 hex digits that freeze or run printed, '
            f"or at least the first {SHORTEST_DIGEST}."
        )
    return digest


def _ledger(history: History) -> Iterator[EvidenceCheck]:
    name, lines = history.folder.ledger.name, history.ledger.end.lines
    faults = stray_faults(history)
    if history.ledger.torn:
        faults.insert(0, f"{name} ends in a torn line {lines + 1}. `run` mends that.")
    yield check_from(
        "lock and ledger", faults, f"The chain of {lines:,} entries holds from the lock on."
    )
    planned = len(history.counted.trials)
    waiting = len(history.completion.open_trials(history.current))
    if history.is_complete(history.current):
        which = (
            "trials up to the stop" if planned < len(history.current.trials) else "planned trials"
        )
        detail = f"Each of the {planned:,} {which} has one outcome."
        if past := len(history.outcomes.keys() - history.counted.trials.keys()):
            detail += f" The ledger keeps {past:,} more, which decide nothing."
        yield EvidenceCheck("schedule", "pass", detail)
    else:
        detail = (
            f"The study is incomplete: {planned - waiting:,} of {planned:,} trials have an outcome."
        )
        yield EvidenceCheck("schedule", "not checked", detail)


def _gates(history: History) -> Iterator[EvidenceCheck]:
    """A failed gate is recorded evidence, and stops the study as a failed check does."""
    for name, entry in history.learning.gates(history.current.lock).items():
        if entry is None:
            yield EvidenceCheck("replay gate", "not checked", f"{name} has not been replayed yet.")
        else:
            yield EvidenceCheck("replay gate", "pass" if entry.passed else "fail", gate_text(entry))


def _defaults(history: History) -> EvidenceCheck:
    """The lock is what counts, and it is the protocol's text that people read."""
    stages = dict.fromkeys((history.primary, history.current))
    began_in = history.stages[0].lock.format
    try:
        found = list(dict.fromkeys(line for f in stages for line in _unexpected(f, began_in)))
    except ValueError:
        found = ["This release cannot read the text with its own defaults."]
    if not found:
        return EvidenceCheck(
            "defaults", "pass", "What the protocol leaves out has today's defaults."
        )
    lead = "The study follows the lock's values, which the protocol's text does not show:"
    return EvidenceCheck("defaults", "not checked", f"{lead}\n{first_lines(found)}")


def _unexpected(frozen: Frozen, began_in: int) -> Iterator[str]:
    from robotrial.analysis.methods import DEFAULT_METHODS

    lock = frozen.lock
    then = lock.resolved | {"default interval": lock.methods}
    if suite := frozen.protocol.suite:
        yield from suites.changes(suite, frozen.protocol.factors[TASK])
    for claim in frozen.protocol.claims:
        method = lock.claim_methods.get(claim.name, claim.interval)  # Format 1 has none.
        if method not in (claim.interval, *lock.methods.values(), *DEFAULT_METHODS.values()):
            yield f'The interval of "{claim.name}" is {method} in the lock, which is no default.'
    now = by_todays_defaults(lock.protocol, suite) | {"default interval": DEFAULT_METHODS}
    places: dict[tuple[str, str], list[str]] = {}
    for place, old, new in differences(then, now):
        if began_in == 1 and new is None and (place[-1], old) in _AS_FORMAT_1_RAN:
            continue
        is_setup = place[0] == "conditions" and len(place) > 2
        values = (shortened(json.dumps(value), 100) for value in (old, new))
        key = dotted(place[2:] if is_setup else place), "{} in the lock, and {}".format(*values)
        names = places.setdefault(key, [])
        names += [f'"{frozen.conditions[int(place[1])].name}"'] if is_setup else []
    for (name, said), names in places.items():
        whose = f" of {listing(names, 4)}" if 0 < len(names) < len(frozen.conditions) else ""
        yield f"{name}{whose} is {said} by default today."


def _looks(history: History) -> Iterator[EvidenceCheck]:
    """The boundaries of `[stopping]`, and each look at them."""
    primary = history.primary
    if primary.protocol.stopping is None:
        return
    from robotrial.analysis.planning.boundaries import looks
    from robotrial.trials.looks import wrong_looks

    faults = list(wrong_looks(history))
    frozen, planned = primary.lock.looks, looks(primary.protocol, primary.conditions)
    if len(frozen) != len(planned) or not all(map(_is_same_look, frozen, planned)):
        faults.insert(0, "The lock's looks or boundaries are not those that the protocol gives.")
    # The verdict rests on these, so a version, which anyone can write into a lock, excuses nothing.
    if faults and (version := primary.lock.context.get("robotrial")) != own_version():
        faults.insert(1, f"The lock names robotrial {version}. Verify with that release too.")
    taken = counted(len(history.completion.looks), "look")
    passed = f"The boundaries follow from the protocol, and the {taken} so far from the trials."
    yield check_from("looks", faults, passed)


def _is_same_look(one: Look, other: Look) -> bool:
    if (one.resets, one.futility_z.keys()) != (other.resets, other.futility_z.keys()):
        return False
    return abs(one.support_z - other.support_z) <= Z_TOLERANCE and all(
        abs(z - other.futility_z[name]) <= FUTILITY_TOLERANCE for name, z in one.futility_z.items()
    )


def _results(history: History, today: "Results") -> Iterator[EvidenceCheck]:
    """The original results, and those of the last amendment."""
    first, last = history.primary_stage, len(history.stages) - 1
    if first not in history.results:
        yield EvidenceCheck("results", "not checked", "The ledger records none to compare with.")
    else:
        yield _compared("results", history.results[first].robotrial, today)
    if last != first and last in history.results:
        from robotrial.study.verdict import results

        amended = today.amended or results(sound_evidence(history.folder), False).amended
        if amended is None:
            yield EvidenceCheck("results", "not checked", "The amended results need the traces.")
        else:
            yield _compared("amended results", history.results[last].robotrial, amended)


def _compared(which: str, version: str, today: "Results") -> EvidenceCheck:
    said = f"The {which} that robotrial {version} put into the ledger"
    if today.recorded is None:
        return EvidenceCheck("results", "pass", f"{said} follow from its trials.")
    detail = "\n".join([f"{said} differ from today's.", *today.recorded.differences])
    return EvidenceCheck("results", "fail" if version == own_version() else "not checked", detail)


def _report(history: History, today: "Results | None") -> EvidenceCheck:
    name = history.folder.report.name
    try:
        seal = seal_of(history.folder.report)
    except EvidenceError as error:
        return EvidenceCheck("report", "fail", str(error))
    if seal is None:
        return EvidenceCheck("report", "not checked", f"There is no {name} to check.")
    if seal.lock != history.digest:
        return EvidenceCheck("report", "fail", f"{name} was made from another lock.")
    if history.find(seal.ledger) is None:
        detail = f"{name} was made from entries that the ledger lacks: they were cut or changed."
        return EvidenceCheck("report", "fail", detail)
    if seal.ledger != history.ledger.end.head:
        return EvidenceCheck(
            "report", "not checked", f"{name} is older than the ledger. Make it again."
        )
    recorded = history.results.get(history.primary_stage)
    if (
        today is None
        or seal.verdict == today.verdict
        or (recorded and seal.verdict == recorded.verdict)
    ):
        detail = f"{name} matches its seal, which names this lock and ledger."
        return EvidenceCheck("report", "pass", detail)
    said = f"{name} states the verdict {seal.verdict}"
    if seal.format == history.stages[0].lock.format == 1 and not recorded:
        detail = (
            f"{said}, and this release gives {today.verdict}. The release that made the page put "
            "no results into the ledger, so the difference may be its analysis, or a false seal."
        )
        return EvidenceCheck("report", "not checked", detail)
    return EvidenceCheck("report", "fail", f"{said}, which the ledger does not give.")


def _against(history: History, published: str | None) -> EvidenceCheck:
    name = "published digest"
    if published is None:
        return EvidenceCheck(
            name,
            "not checked",
            "Someone who rewrites the whole folder is caught only by --against DIGEST.",
        )
    if history.digest.startswith(published):
        amended = f" Amendments since: {len(history.amendments)}." if history.amendments else ""
        return EvidenceCheck(
            name, "pass", f"It is the freeze's, which does not cover outcomes.{amended}"
        )
    if (found := history.find(published)) is None:
        return EvidenceCheck(
            name,
            "fail",
            f"{published} is the digest of neither lock.json nor any part of trials.jsonl.",
        )
    line, outcomes, lines = found.line, found.outcomes, history.ledger.end.lines
    if line == lines:
        return EvidenceCheck(
            name, "pass", "It is the ledger's, which covers the lock and every outcome."
        )
    return EvidenceCheck(
        name,
        "pass",
        f"It is the ledger's up to line {line:,} of {lines:,}, so it covers {outcomes:,} of "
        f"{len(history.outcomes):,} outcomes. The report's timeline shows what came later.",
    )
