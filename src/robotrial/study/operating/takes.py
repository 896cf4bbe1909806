"""Episodes on a robot, kept from the moment they end: none is played twice for want of a
judgement, and an excluded one is not lost to its replacement."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from robotrial.errors import EvidenceError
from robotrial.evidence.amendments import definition
from robotrial.evidence.entries import EpisodeRecord
from robotrial.evidence.folder import write_whole
from robotrial.evidence.hashing import digest, text_digest
from robotrial.evidence.history import History
from robotrial.evidence.traces import Trace
from robotrial.evidence.warnings import new_warnings
from robotrial.running.live import Take
from robotrial.running.timing import judged
from robotrial.study.operating.tickets import Ticket


def keep_take(history: History, ticket: Ticket, take: Take) -> None:
    path, steps = _path(history, ticket), Trace.decode(take.trace).steps
    record = EpisodeRecord(
        steps=steps,
        reason=take.reason,
        metrics={},
        trace=digest(take.trace),
        observed=take.observed,
        warnings=new_warnings(history.folder, take.warnings, history.warnings),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, take.trace)
    write_whole(path.with_suffix(".json"), record.model_dump_json().encode() + b"\n")


def kept_take(history: History, ticket: Ticket) -> Take | None:
    """The episode of an open attempt, if it has been played."""
    path = _path(history, ticket)
    withdrawn = history.judgements.withdrawn(ticket.trial, ticket.attempt)
    record = (withdrawn and withdrawn.episode) or _unjudged(path.with_suffix(".json"))
    if record is None:
        return None
    for content in (*_versions(path), *_versions(history.folder.trace(ticket.trial))):
        if digest(content) == record.trace:
            return Take(content, record.reason, record.observed, record.warnings)
    raise EvidenceError(
        f"{ticket.code} has been played, and {path} is missing or has changed. Restore it from a "
        "copy."
    )


def _unjudged(path: Path) -> EpisodeRecord | None:
    try:
        return EpisodeRecord.model_validate_json(path.read_bytes()) if path.is_file() else None
    except ValidationError:
        raise EvidenceError(f"{path} is damaged. Restore it from a copy.") from None


def _versions(path: Path) -> Iterator[bytes]:
    """As a failure and as a success, which differ in the completion time alone."""
    with suppress(FileNotFoundError, ValueError):
        trace = Trace.decode(path.read_bytes())
        yield from (judged(trace, success).encode() for success in (False, True))


def _path(history: History, ticket: Ticket) -> Path:
    which = text_digest(definition(history.current, history.current.trials[ticket.trial]))[:8]
    return history.folder.traces / "attempts" / f"{ticket.code}-{which}.npy"
