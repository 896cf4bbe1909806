"""The ledger's events, as the report tells them."""

from collections.abc import Iterator
from itertools import groupby

from robotrial.checks.prerequisites import gate_text
from robotrial.errors import counted
from robotrial.evidence.entries import (
    AmendmentEntry,
    CorrectionEntry,
    FreezeEntry,
    GateEntry,
    InterimEntry,
    JudgementEntry,
    LookEntry,
    SittingEntry,
    TrainingEntry,
)
from robotrial.evidence.history import Event as LedgerEvent
from robotrial.evidence.history import History
from robotrial.evidence.tickets import Tickets
from robotrial.report import (
    Event,
)
from robotrial.report.naming import clock


def timeline(history: History) -> Iterator[Event]:
    """The ledger's events in order. Trainings in a row are one, as they have their own table."""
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
    if isinstance(entry, InterimEntry):
        return _stop_event(history, entry)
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


def _stop_event(history: History, entry: InterimEntry) -> Event:
    text = f"The planned look at {counted(entry.resets, 'reset')} ended the study."
    if not any(entry is look for look in history.completion.looks):
        text += " A correction later withdrew it."
    return Event(time=entry.time, kind="stop", text=text)


def correction_event(history: History, entry: CorrectionEntry) -> Event:
    assert history.current.protocol.operator is not None
    tickets = Tickets(history, history.current.protocol.operator)
    ticket = tickets.ticket(entry.trial, entry.attempt)
    withdrawn = next(old for new, old in history.judgements.corrections if new is entry)
    standing = tickets.standing(ticket)
    now = f"It now stands as {_words(standing)}." if standing else "It has no judgement now."
    text = f'{ticket.code}, judged {_words(withdrawn)}, was withdrawn: "{entry.reason}" {now}'
    return Event(time=entry.time, kind="correction", text=text)


def sitting_event(entry: SittingEntry, existing: str) -> Event:
    via = entry.context.get("via")
    text = "A sheet was imported" if via == "sheet" else f"A sitting ({via or 'run'}) began"
    confirmed = f" Confirmed: {' '.join(entry.confirmed)}" if entry.confirmed else ""
    return Event(time=entry.time, kind="sitting", text=f"{text} when {existing}.{confirmed}")


def _words(entry: JudgementEntry) -> str:
    return f"{entry.status} ({entry.reason})" if entry.reason else entry.status
