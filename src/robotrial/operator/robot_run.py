"""`run` on a wall clock: one sitting of an operator at a robot.

An episode is kept from the moment it ends, so none is played twice for want of a judgement, and an
excluded one is not lost to its replacement.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from robotrial.errors import EvidenceError
from robotrial.evidence.amendments import definition
from robotrial.evidence.entries import EpisodeRecord
from robotrial.evidence.folder import write_whole
from robotrial.evidence.hashing import digest, text_digest
from robotrial.evidence.history import History
from robotrial.evidence.scoring import measure
from robotrial.evidence.tickets import Ticket
from robotrial.evidence.traces import Trace
from robotrial.evidence.warnings import new_warnings
from robotrial.operator.attendant import Answer, Attendant
from robotrial.operator.desk import Desk, Judgement
from robotrial.operator.station import Station, confirmed, open_station
from robotrial.running.live import UnjudgedEpisode
from robotrial.running.messages import Fault
from robotrial.running.recipe import Recipe
from robotrial.running.timing import judged
from robotrial.trials.jobs import Recipes
from robotrial.trials.writing import enter, staged


def attend(
    history: History, recipes: Recipes, frozen: dict[Path, str], attendant: Attendant | None
) -> None:
    """Run the open trials with the operator, until none is left or the operator leaves."""
    desk = Desk(history)
    desk.take_looks()
    attendant = confirmed(attendant, desk.operator)
    desk.confirm("run")
    with open_station(history.folder, recipes.values(), frozen, attendant, desk.operator) as at:
        while tickets := desk.open_tickets():
            attendant.tell(f"\n{desk.progress}.")
            trial = history.current.trials[tickets[0].trial]
            if not _attempt(desk, at, tickets[0], recipes[trial.condition, trial.run]):
                return


def _attempt(desk: Desk, station: Station, ticket: Ticket, recipe: Recipe) -> bool:
    """False when the operator leaves."""
    played: UnjudgedEpisode | Fault | None = kept_episode(desk.history, ticket)
    if played:
        station.attendant.tell(
            f"{ticket.code} (placement {ticket.placement}) has been played, and is not run again. "
            "Judge that episode."
        )
    else:
        start, keep = partial(desk.start, ticket.code), partial(_keep, desk.history, ticket)
        played = station.play(ticket, recipe, start, keep)
    if played is None:
        return False
    judgement = partial(_judgement, desk.history, ticket, recipe, played)
    if answer := station.ask(ticket, played, desk.grading, lambda a: desk.check(judgement(a)[0])):
        _record(desk, ticket, *judgement(answer))
    return True


def _keep(history: History, ticket: Ticket, played: UnjudgedEpisode | Fault) -> None:
    if isinstance(played, UnjudgedEpisode):
        keep_episode(history, ticket, played)
    else:
        enter(history, (), [(history.current.trials[ticket.trial], played)])


def _judgement(
    history: History,
    ticket: Ticket,
    recipe: Recipe,
    played: UnjudgedEpisode | Fault,
    answer: Answer,
) -> tuple[Judgement, bytes]:
    plain = Judgement(ticket.code, **answer._asdict())
    if isinstance(played, Fault):
        return plain, b""
    trace = judged(Trace.decode(played.trace), answer.status == "success")
    content = trace.encode()
    episode = EpisodeRecord(
        steps=trace.steps,
        reason=played.reason,
        metrics=measure(trace, recipe.metrics),
        trace=digest(content),
        observed=played.observed,
        warnings=new_warnings(history.folder, played.warnings, history.warnings),
    )
    seconds = float(trace.table["motion.duration_s"][-1])
    return replace(plain, seconds=seconds, episode=episode), content


def _record(desk: Desk, ticket: Ticket, judgement: Judgement, trace: bytes) -> None:
    traces = {} if judgement.status == "excluded" else {ticket.trial: trace}
    with staged(desk.history.folder, traces):
        desk.record([judgement])


def keep_episode(history: History, ticket: Ticket, episode: UnjudgedEpisode) -> None:
    """Save an episode that is not yet judged, so that an interruption does not lose it."""
    path, steps = _path(history, ticket), Trace.decode(episode.trace).steps
    record = EpisodeRecord(
        steps=steps,
        reason=episode.reason,
        metrics={},
        trace=digest(episode.trace),
        observed=episode.observed,
        warnings=new_warnings(history.folder, episode.warnings, history.warnings),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, episode.trace)
    write_whole(path.with_suffix(".json"), record.model_dump_json().encode() + b"\n")


def kept_episode(history: History, ticket: Ticket) -> UnjudgedEpisode | None:
    """The episode of an open attempt, if it has been played."""
    path = _path(history, ticket)
    withdrawn = history.judgements.withdrawn(ticket.trial, ticket.attempt)
    record = (withdrawn and withdrawn.episode) or _unjudged(path.with_suffix(".json"))
    if record is None:
        return None
    for content in (*_versions(path), *_versions(history.folder.trace(ticket.trial))):
        if digest(content) == record.trace:
            return UnjudgedEpisode(content, record.reason, record.observed, record.warnings)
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
