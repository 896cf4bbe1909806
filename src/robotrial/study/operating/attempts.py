"""An operated study's judgements and sittings, as a report needs them."""

from robotrial.evidence.entries import CorrectionEntry, JudgementEntry, SittingEntry
from robotrial.evidence.history import History
from robotrial.protocol.blocks import blocks
from robotrial.report import Attempt, Event, Operation
from robotrial.study.operating.desk import Desk


def operation(history: History) -> Operation | None:
    """Of the study as it stood at the first outcome, whose blocks no amendment can redraw."""
    frozen = history.primary
    if (operator := frozen.protocol.operator) is None:
        return None
    desk, plan = Desk(history), blocks(operator, frozen.conditions)
    # A judgement that is corrected days later still belongs to the time of its trial.
    first = {(e.trial, e.attempt): e.time for _, e in reversed(history.judgements.corrections)}

    def attempt(entry: JudgementEntry) -> Attempt:
        trial = frozen.trials[entry.trial]
        resets = frozen.conditions[trial.condition].setup.resets
        block = resets.index(trial.reset) // plan.placements
        return Attempt(
            code=desk.ticket(entry.trial, entry.attempt).code,
            condition=trial.condition,
            placement=trial.reset,
            block=block + 1,
            nuisances=plan.nuisances[block],
            time=first.get((entry.trial, entry.attempt), entry.time),
            **entry.model_dump(include={"status", "reason", "note", "photo"}),
        )

    entries = sorted(
        (entry for entry in history.judgements.order if entry.trial in frozen.trials),
        key=lambda e: (first.get((e.trial, e.attempt), e.time), e.trial, e.attempt),
    )
    return Operation(operator, frozen.conditions, tuple(map(attempt, entries)))


def correction_event(history: History, entry: CorrectionEntry) -> Event:
    desk = Desk(history)
    ticket = desk.ticket(entry.trial, entry.attempt)
    withdrawn = next(old for new, old in history.judgements.corrections if new is entry)
    standing = desk.standing(ticket)
    now = f"It now stands as {_words(standing)}." if standing else "It has no judgement now."
    text = f'{ticket.code}, judged {_words(withdrawn)}, was withdrawn: "{entry.reason}" {now}'
    return Event(time=entry.time, kind="correction", text=text)


def sitting_event(entry: SittingEntry, existing: str) -> Event:
    via = entry.context.get("via")
    text = "A sheet was imported" if via == "sheet" else f"A sitting ({via or 'run'}) began"
    confirmed = f" Confirmed: {' '.join(entry.confirmed)}" * bool(entry.confirmed)
    return Event(time=entry.time, kind="sitting", text=f"{text} when {existing}.{confirmed}")


def _words(entry: JudgementEntry) -> str:
    return f"{entry.status} ({entry.reason})" if entry.reason else entry.status
