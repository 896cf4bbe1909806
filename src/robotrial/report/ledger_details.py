"""What a report shows of the ledger beside the results: the resets on which compared conditions
disagree, the trainings, an operator's judgements, and the trial whose requests it draws."""

from collections.abc import Iterator, Mapping
from itertools import cycle, islice, product
from statistics import fmean

import numpy as np

from robotrial.analysis.results import ContrastResult, Results
from robotrial.evidence.entries import JudgementEntry
from robotrial.evidence.extracts import is_stored, stored_extract
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.pairing import reset_group
from robotrial.evidence.tickets import Tickets
from robotrial.evidence.traces import read_trace
from robotrial.protocol.conditions import Condition
from robotrial.protocol.learning import trainings
from robotrial.report import Disagreement, JudgedAttempt, Operation
from robotrial.report.dossier import Inference, TrainingRecord, TrialTimeline

Runs = tuple[str | None, str | None]


def disagreements(history: History, found: Results) -> Iterator[Disagreement]:
    """The resets with one success and one failure, in the claims or else the contrasts."""
    frozen = history.primary
    numbers = {trial[1:]: n for n, trial in frozen.trials.items() if n in history.outcomes}
    digests = history.learning.checkpoints(frozen.lock)
    for first, second in _compared(history, found):
        a, b = frozen.conditions[first], frozen.conditions[second]
        for reset, runs in product(sorted(a.setup.resets), _side_by_side(a, b, digests)):
            one, other = numbers.get((first, runs[0], reset)), numbers.get((second, runs[1], reset))
            if one is None or other is None:
                continue
            if (won := history.outcomes[one].success) != history.outcomes[other].success:
                replay = f"robotrial replay . {one} --beside {other}"
                names = dict.fromkeys(filter(None, runs if won else reversed(runs)))
                yield Disagreement(
                    reset=reset,
                    run=" against ".join(names) or None,
                    succeeded=(a if won else b).levels,
                    failed=(b if won else a).levels,
                    command="" if frozen.protocol.operator else replay,
                )


def _side_by_side(a: Condition, b: Condition, digests: Mapping[str, str]) -> list[Runs]:
    """The pairs of runs whose outcomes are compared.

    A shared checkpoint meets itself. Separate trainings have no pairs, so they meet in the order
    listed, which shows every run of both sides.
    """
    ours, theirs = (
        {digests.get(path or "", path): run for run, path in c.checkpoints.items()} for c in (a, b)
    )
    if ours.keys() == theirs.keys():
        return [(run, theirs[key]) for key, run in ours.items()]
    in_order = zip(cycle(a.checkpoints), cycle(b.checkpoints))
    return list(islice(in_order, max(len(a.checkpoints), len(b.checkpoints))))


def _compared(history: History, found: Results) -> list[tuple[int, int]]:
    frozen = history.primary
    pairs: dict[tuple[int, int], None] = {}
    claimed: list[ContrastResult] = [claim for claim in found.claims if claim.kind == "difference"]
    for estimate in claimed or [c for c in found.contrasts if c.kind == "difference"]:
        for position, condition in enumerate(frozen.conditions):
            if estimate.second and estimate.first.items() <= condition.levels.items():
                key = frozenset({**condition.levels, **estimate.second}.items())
                other = frozen.positions.get(key)  # The protocol may skip it.
                if other is not None and reset_group(condition) == reset_group(
                    frozen.conditions[other]
                ):
                    pairs[position, other] = None
    return list(pairs)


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
