"""`run` on a wall clock: one sitting of an operator at a robot."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from robotrial.evidence.entries import EpisodeRecord
from robotrial.evidence.hashing import digest
from robotrial.evidence.history import History
from robotrial.evidence.scoring import measure
from robotrial.evidence.traces import Trace
from robotrial.evidence.warnings import new_warnings
from robotrial.running.live import Take
from robotrial.running.messages import Fault
from robotrial.running.recipe import Recipe
from robotrial.running.timing import judged
from robotrial.study.attendant import Answer, Attendant
from robotrial.study.entering import enter, staged
from robotrial.study.jobs import Recipes
from robotrial.study.operating.attending import Station, confirmed, open_station
from robotrial.study.operating.desk import Desk, Judgement
from robotrial.study.operating.takes import keep_take, kept_take
from robotrial.study.operating.tickets import Ticket


def attend(
    history: History, recipes: Recipes, frozen: dict[Path, str], attendant: Attendant | None
) -> None:
    desk = Desk(history)
    attendant = confirmed(attendant, desk.operator)
    desk.confirm("run")
    with open_station(history.folder, recipes.values(), frozen, attendant, desk.operator) as at:
        while tickets := desk.open_tickets():
            total = len(history.current.trials)
            attendant.tell(f"\n{total - len(tickets):,} of {total:,} trials are done.")
            trial = history.current.trials[tickets[0].trial]
            if not _attempt(desk, at, tickets[0], recipes[trial.condition, trial.run]):
                return


def _attempt(desk: Desk, station: Station, ticket: Ticket, recipe: Recipe) -> bool:
    """False when the operator leaves."""
    played: Take | Fault | None = kept_take(desk.history, ticket)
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
    if answer := station.ask(ticket, played, lambda given: desk.check(judgement(given)[0])):
        _record(desk, ticket, *judgement(answer))
    return True


def _keep(history: History, ticket: Ticket, played: Take | Fault) -> None:
    if isinstance(played, Take):
        keep_take(history, ticket, played)
    else:
        enter(history, (), [(history.current.trials[ticket.trial], played)])


def _judgement(
    history: History, ticket: Ticket, recipe: Recipe, played: Take | Fault, answer: Answer
) -> tuple[Judgement, bytes]:
    plain = Judgement(ticket.code, *answer)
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
