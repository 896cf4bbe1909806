"""A study's trials as the original protocol scores them, and as the amended one does."""

from collections.abc import Iterator
from dataclasses import replace

from robotrial.analysis.joints import Channels
from robotrial.analysis.table import Cell, TrialStatus
from robotrial.checks.measurement import TrialRow
from robotrial.checks.starts import with_starts
from robotrial.evidence import scoring
from robotrial.evidence.entries import JudgementEntry
from robotrial.evidence.extracts import Diagnosed, read_extract
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.outcomes import RecordedOutcome, noted
from robotrial.evidence.traces import Trace, read_trace
from robotrial.protocol.metrics import python_metrics
from robotrial.protocol.schedule import Trial
from robotrial.protocol.schema import Protocol, Setup
from robotrial.protocol.steps import StepRule
from robotrial.trials.table import outcome_row

_ANALYSIS = ("claims", "contrasts", "audits", "metrics", "diagnostics", "analysis")
_FLAGS = ("reference", "blank_frames", "acts_alike")
_CHOICES = ("success_when", "out_of_range")


def recorded_rows(history: History, frozen: Frozen) -> list[TrialRow]:
    """A row for each trial of `frozen`, with the outcome that the ledger has for it."""
    rows = [_row(history, trial) for trial in frozen.trials.values()]
    if frozen.protocol.operator:
        return rows
    offsets = {number: outcome.offset for number, outcome in history.outcomes.items()}
    return with_starts(
        rows,
        frozen.conditions,
        lambda row: history.outcome_entry(offsets[row.trial.number]).start_state,
    )


def _row(history: History, trial: Trial) -> TrialRow:
    if outcome := history.outcomes.get(trial.number):
        could_differ = trial.number in history.broken_off and not all(
            stage.conditions[stage.trials[trial.number].condition].setup.can_repeat
            for stage in history.stages[history.primary_stage : outcome.stage + 1]
            if trial.number in stage.trials
        )
        row = outcome_row(trial, outcome, outcome.scene)._replace(retried=could_differ)
        entry = history.judgements.settled(trial.number)
        return as_judged(row, entry, history.current.protocol) if entry else row
    if history.judgements.settled(trial.number):
        return TrialRow(trial, TrialStatus.EXCLUDED, {})
    return TrialRow(
        trial, TrialStatus.ERROR if trial.number in history.errors else TrialStatus.PENDING, {}
    )


def as_judged(row: TrialRow, entry: JudgementEntry, protocol: Protocol) -> TrialRow:
    """The row with the outcome, stages, failure mode, counters and time of a judgement."""
    if entry.status == "excluded":
        return TrialRow(row.trial, TrialStatus.EXCLUDED, {})
    values = noted(
        protocol,
        stages=entry.stages,
        failure_mode=entry.failure_mode,
        counters=entry.counters,
        seconds=entry.seconds,
    )
    status = TrialStatus(entry.status == "success")
    replaced = protocol.noted_metrics
    traced = {name: value for name, value in row.metrics.items() if name not in replaced}
    return row._replace(status=status, metrics=traced | values)


def channels(history: History, frozen: Frozen) -> Channels:
    """What the diagnostics need to read each trial's extract."""
    numbers = {trial[1:]: number for number, trial in frozen.trials.items()}

    def position(cell: Cell) -> int:
        return frozen.positions[frozenset(cell.levels.items())]

    wanted = Diagnosed.by(frozen.protocol) if diagnoses_more(history, frozen) else None

    def trace(cell: Cell, run: str | None, reset: int) -> Trace:
        return read_extract(history, numbers[position(cell), run, reset], wanted)

    apparatus = frozen.lock.apparatus
    return Channels(frozen.protocol.diagnostics, trace, lambda c: apparatus[position(c)].rate_hz)


def diagnoses_more(history: History, frozen: Frozen) -> bool:
    """Whether amended diagnostics read what the extracts, which were cut earlier, do not hold."""
    wanted = Diagnosed.by(frozen.protocol)
    stored = (Diagnosed.by(history.basis(c)[0].protocol) for c in frozen.conditions)
    return bool(frozen.protocol.diagnostics) and not all(each.covers(wanted) for each in stored)


def needs_traces(history: History) -> bool:
    """Whether the amended results need more than the extracts."""
    return bool(rescored_conditions(history)) or diagnoses_more(history, history.current)


def is_reanalysed(history: History) -> bool:
    """Whether an amendment changed a rule, the analysis or the trials after an outcome existed."""
    old, new = history.primary, history.counted
    return old is not new and (
        any(getattr(old.protocol, key) != getattr(new.protocol, key) for key in _ANALYSIS)
        or list(old.protocol.stages) != list(new.protocol.stages)
        or old.trials.keys() != new.trials.keys()
        or is_rescored(history)
        or any(_is_declared_anew(history.basis(c)[1].setup, c.setup) for c in new.conditions)
    )


def is_rescored(history: History) -> bool:
    """Whether the last amendment's rules or code may give a trial another outcome or metric."""
    last = history.amendments[-1]
    return bool(last.rescored or last.remeasured or rescored_conditions(history))


def _is_declared_anew(old: Setup, new: Setup) -> bool:
    """Whether a key has changed that only the checks and the analysis read."""
    settled = any(getattr(old, key) is None and getattr(new, key) for key in _CHOICES)
    return settled or any(getattr(old, key) != getattr(new, key) for key in _FLAGS)


def rescored_conditions(history: History) -> set[int]:
    """The positions of the conditions whose amended rule or metrics need the traces."""
    current, found = history.current, set()
    for position, condition in enumerate(current.conditions):
        basis, original = history.basis(condition)
        new, old = condition.setup, original.setup
        by_last_step = {setup.success_when == "last_step" for setup in (new, old)}
        same_rule = new.success == old.success and len(by_last_step) == 1
        if not (same_rule and current.protocol.all_metrics == basis.protocol.all_metrics):
            found.add(position)
    return found


def amended_rows(history: History) -> Iterator[TrialRow]:
    """Every trial as the last amendment's rules and metrics score it."""
    rescored, by_contract = rescored_conditions(history), history.amendments[-1].rescored
    for row in recorded_rows(history, history.counted):
        outcome = history.outcomes.get(row.trial.number)
        if outcome is None:
            yield row
            continue
        outcome = replace(outcome, success=by_contract.get(row.trial.number, outcome.success))
        if row.trial.condition in rescored and outcome.trace:
            outcome = _scored_again(history, row.trial, outcome)
        outcome = replace(outcome, metrics=_with_python(history, row.trial.number, outcome.metrics))
        again = outcome_row(row.trial, outcome, row.start)._replace(retried=row.retried)
        entry = history.judgements.settled(row.trial.number)
        yield as_judged(again, entry, history.current.protocol) if entry else again


def _with_python(history: History, trial: int, others: dict[str, float]) -> dict[str, float]:
    """`others`, with the current Python metrics as the ledger has them. None of them is run."""
    values: dict[str, float | None] = {**others, **_amended_values(history, trial)}
    return {name: value for name, value in values.items() if value is not None}


def _amended_values(history: History, trial: int) -> dict[str, float | None]:
    changed = history.amendments[-1].remeasured.get(trial, {}) if history.amendments else {}
    recorded, names = (
        history.outcomes[trial].metrics,
        python_metrics(history.current.protocol.metrics),
    )
    return {name: changed.get(name, recorded.get(name)) for name in names}


def python_values(history: History, trial: Trial) -> dict[tuple[str, str], float | None]:
    """What the ledger says that each Python metric gives for a trial, by its name and function.
    Where a function's own code was amended, that is what the amendment lists."""
    outcome, current = history.outcomes[trial.number], history.current
    if outcome.reason == scoring.NON_FINITE_ACTION:
        return {}
    original = history.basis(current.conditions[trial.condition])[0].protocol
    recorded, amended = (python_metrics(p.metrics).items() for p in (original, current.protocol))
    now = _amended_values(history, trial.number)
    return {key: outcome.metrics.get(key[0]) for key in recorded} | {k: now[k[0]] for k in amended}


def _scored_again(history: History, trial: Trial, outcome: RecordedOutcome) -> RecordedOutcome:
    """From its trace, by the current metrics and step rule."""
    protocol, setup = history.current.protocol, history.current.conditions[trial.condition].setup
    trace = read_trace(history.folder, trial.number, outcome.trace)
    any_step = last_step = None
    if isinstance(setup.success, StepRule) and not protocol.operator:
        any_step, last_step = scoring.readings(trace, setup.success, outcome.reason)
        judged = scoring.by_rule(trace, setup.success, setup.success_when, outcome.reason)
        outcome = replace(outcome, **vars(judged))
    observed = outcome.observed and replace(
        outcome.observed, any_step=any_step, last_step=last_step
    )
    return replace(outcome, metrics=scoring.measure(trace, protocol.all_metrics), observed=observed)
