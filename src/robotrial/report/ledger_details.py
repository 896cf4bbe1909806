"""What a report shows of the ledger beside the results: the trainings, an operator's judgements,
and the trial whose requests it draws."""

from statistics import fmean

import numpy as np

from robotrial.evidence.entries import JudgementEntry
from robotrial.evidence.extracts import is_stored, stored_extract
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.tickets import Tickets
from robotrial.evidence.traces import read_trace
from robotrial.protocol.learning import trainings
from robotrial.report import JudgedAttempt, Operation
from robotrial.report.dossier import Inference, TrainingRecord, TrialTimeline


def training_records(history: History, frozen: Frozen) -> tuple[TrainingRecord, ...]:
    records = []
    for name, training in trainings(frozen.conditions).items():
        plan, entry = frozen.lock.trainings[name], history.learning.trained.get(name)
        left_out = {"kind", "time", "checkpoint", "data", "settings"}
        records.append(
            TrainingRecord(
                checkpoint=name,
                demonstrations=plan.demonstrations,
                family=training.family,
                windows=training.windows,
                seed=training.seed,
                settings=plan.settings,
                **(entry.model_dump(exclude=left_out) if entry else {}),
            )
        )
    return tuple(records)


def trial_timeline(history: History) -> TrialTimeline | None:
    """The first trial of the condition with the longest delays; of several, the last one."""
    frozen = history.primary
    if not frozen.protocol.studies_latency:  # A metric of the same name is then the study's own.
        return None
    delayed: dict[int, dict[int, float]] = {}
    for number, trial in frozen.trials.items():
        outcome = history.outcomes.get(number)
        if outcome and (delay := outcome.metrics.get("realised_latency")) is not None:
            delayed.setdefault(trial.condition, {})[number] = delay
    if not delayed:
        return None
    longest = max(fmean(delays.values()) for delays in delayed.values())
    position = max(p for p, delays in delayed.items() if fmean(delays.values()) >= 0.9 * longest)
    number, rate_hz = min(delayed[position]), frozen.lock.apparatus[position].rate_hz or 1
    if is_stored(history, [number]):
        trace = stored_extract(history, number).scored
    else:
        trace = read_trace(history.folder, number, history.outcomes[number].trace)
    switches: dict[float, float] = {}
    if "latency.source" in trace:
        for step in np.flatnonzero(trace.given("latency.source")[1:]).tolist():
            switches.setdefault(trace.table["latency.source"][step + 1], step / rate_hz)
    return TrialTimeline(
        name=f"trial {number} ({frozen.conditions[position].name})",
        inferences=tuple(
            Inference(
                step / rate_hz,
                trace.table["latency.realised_ms"][step + 1] / 1000,
                switches.get(step),
            )
            for step in np.flatnonzero(trace["latency.requested"]).tolist()
        ),
        missed_s=tuple((np.flatnonzero(trace["latency.missed"]) / rate_hz).tolist()),
    )


def operation(history: History) -> Operation | None:
    """The operator's record, in the blocks of the first outcome. None without an operator."""
    frozen = history.primary
    if (operator := frozen.protocol.operator) is None:
        return None
    tickets = Tickets(history, operator)
    # A judgement that is corrected days later still belongs to the time of its trial.
    first = {(e.trial, e.attempt): e.time for _, e in reversed(history.judgements.corrections)}

    def attempt(entry: JudgementEntry) -> JudgedAttempt:
        ticket = tickets.ticket(entry.trial, entry.attempt)
        return JudgedAttempt(
            code=ticket.code,
            condition=frozen.trials[entry.trial].condition,
            placement=ticket.placement,
            block=ticket.block,
            nuisances=ticket.nuisances,
            time=first.get((entry.trial, entry.attempt), entry.time),
            **entry.model_dump(include={"status", "reason", "note", "photo"}),
        )

    entries = sorted(
        (entry for entry in history.judgements.order if entry.trial in frozen.trials),
        key=lambda e: (first.get((e.trial, e.attempt), e.time), e.trial, e.attempt),
    )
    return Operation(operator, frozen.conditions, tuple(map(attempt, entries)))
