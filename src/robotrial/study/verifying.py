"""`verify`: every check of the evidence, with what each found."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from robotrial.errors import EvidenceError, InputError
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.seal import LARGEST_REPORT, read_seal
from robotrial.study.checking import Check, evidence_checks, has_traces, stray_faults, verdict_of
from robotrial.study.opening import protocol_fault, require_frozen
from robotrial.study.prerequisites import gate_text

SHORTEST_DIGEST = 16  # hex digits; fewer could be forged by search


@dataclass(frozen=True)
class Verification:
    checks: tuple[Check, ...]
    complete: bool | None = None
    digest: str | None = None
    ledger_digest: str | None = None

    @property
    def passed(self) -> bool:
        """No check failed. What is not checked has not passed, so read those too."""
        return all(check.status != "fail" for check in self.checks)

    def to_json(self) -> dict[str, Any]:
        return {"passed": self.passed, **asdict(self)}


def verify(folder: Folder, against: str | None, replay: bool, workers: int | None) -> Verification:
    published = None if against is None else _digest(against)
    require_frozen(folder)
    try:
        history = History(folder, find=published)
    except EvidenceError as error:
        rest = Check("the rest", "not checked", "All else rests on the lock and the ledger.")
        return Verification((Check("lock and ledger", "fail", str(error)), rest))
    fault = protocol_fault(history)
    checks = [
        verdict_of("protocol", [fault] if fault else [], "protocol.toml is the frozen text."),
        *_ledger(history),
        *evidence_checks(history),
        *_gates(history),
    ]
    sound = all(check.status != "fail" for check in checks)
    checks += [_report(history, sound), _against(history, published)]
    if replay:
        from robotrial.study.replaying import replay_check

        if history.current.protocol.operator:
            checks.append(
                Check("replay", "not checked", "A real robot's trials cannot be replayed.")
            )
        elif sound and has_traces(history):
            checks = [c for c in checks if (c.name, c.status) != ("rescoring", "not checked")]
            checks.append(replay_check(history, workers))
        else:
            why = "No code is run unless the traces are there and the other checks pass."
            checks.append(Check("replay", "not checked", why))
    complete = history.is_complete(history.current)
    return Verification(tuple(checks), complete, history.digest, history.ledger.end.head)


def _digest(text: str) -> str:
    digest = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch(f"[0-9a-f]{{{SHORTEST_DIGEST},64}}", digest):
        raise InputError(
            f'"{text:.80}" is not a digest. Give the 64 hex digits that freeze or run printed, '
            f"or at least the first {SHORTEST_DIGEST}."
        )
    return digest


def _ledger(history: History) -> Iterator[Check]:
    name, lines = history.folder.ledger.name, history.ledger.end.lines
    faults = [f"{name} ends in a torn line {lines + 1}. `run` mends that."] * history.ledger.torn
    faults += stray_faults(history)
    yield verdict_of(
        "lock and ledger", faults, f"The chain of {lines:,} entries holds from the lock on."
    )
    planned, waiting = len(history.current.trials), len(history.open_trials(history.current))
    if history.is_complete(history.current):
        yield Check("schedule", "pass", f"Each of the {planned:,} planned trials has one outcome.")
    else:
        detail = (
            f"The study is incomplete: {planned - waiting:,} of {planned:,} trials have an outcome."
        )
        yield Check("schedule", "not checked", detail)


def _gates(history: History) -> Iterator[Check]:
    """A failed gate is recorded evidence, and stops the study as a failed check does."""
    for name, entry in history.learning.gates(history.current.lock).items():
        if entry is None:
            yield Check("replay gate", "not checked", f"{name} has not been replayed yet.")
        else:
            yield Check("replay gate", "pass" if entry.passed else "fail", gate_text(entry))


def _report(history: History, sound: bool) -> Check:
    path = history.folder.report
    if not path.is_file() or path.stat().st_size > LARGEST_REPORT:
        return Check("report", "not checked", f"There is no {path.name} to check.")
    try:
        seal = read_seal(path.read_bytes(), path.name)
        then = (
            history
            if seal.ledger == history.ledger.end.head
            else History(history.folder, find=seal.ledger)
        )
    except EvidenceError as error:
        return Check("report", "fail", str(error))
    if seal.lock != history.digest or (then is not history and then.found is None):
        detail = f"{path.name} was made from another lock, or from entries that the ledger lacks."
        return Check("report", "fail", detail)
    if then is not history:
        return Check(
            "report", "not checked", f"{path.name} is older than the ledger. Make it again."
        )
    if sound:
        from robotrial.study.deciding import headline

        if seal.verdict != headline(history).verdict:
            detail = (
                f"{path.name} states the verdict {seal.verdict}, which the ledger does not give."
            )
            return Check("report", "fail", detail)
    return Check(
        "report", "pass", f"{path.name} matches its seal, which names this lock and ledger."
    )


def _against(history: History, published: str | None) -> Check:
    name = "published digest"
    if published is None:
        return Check(
            name,
            "not checked",
            "Someone who rewrites the whole folder is caught only by --against DIGEST.",
        )
    if history.digest.startswith(published):
        amended = f" Amendments since: {len(history.amendments)}." if history.amendments else ""
        return Check(name, "pass", f"It is the freeze's, which does not cover outcomes.{amended}")
    if history.found is None:
        return Check(
            name,
            "fail",
            f"{published} is the digest of neither lock.json nor any part of trials.jsonl.",
        )
    (line, outcomes), lines = history.found, history.ledger.end.lines
    if line == lines:
        return Check(name, "pass", "It is the ledger's, which covers the lock and every outcome.")
    return Check(
        name,
        "pass",
        f"It is the ledger's up to line {line:,} of {lines:,}, so it covers {outcomes:,} of "
        f"{len(history.outcomes):,} outcomes. The report's timeline shows what came later.",
    )
