"""A study's trials as the original protocol scores them, and as the amended one does."""

from collections.abc import Iterator

from robotrial.analysis.joints import Channels
from robotrial.analysis.table import Cell, Status
from robotrial.evidence import scoring
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.traces import Trace, read_trace
from robotrial.protocol.steps import StepRule
from robotrial.study.tabulating import Row, outcome_row

_ANALYSIS = ("claims", "contrasts", "audits", "metrics", "diagnostics", "analysis")


def recorded_rows(history: History, frozen: Frozen) -> Iterator[Row]:
    for number, trial in frozen.trials.items():
        if outcome := history.outcomes.get(number):
            yield outcome_row(trial, outcome.success, outcome.steps, outcome.metrics, outcome.start)
        elif history.judgements.settled(number):
            yield Row(trial, Status.EXCLUDED, {})
        else:
            yield Row(trial, Status.ERROR if number in history.errors else Status.PENDING, {})


def channels(history: History, frozen: Frozen) -> Channels:
    numbers = {trial[1:]: number for number, trial in frozen.trials.items()}

    def position(cell: Cell) -> int:
        return frozen.positions[frozenset(cell.levels.items())]

    def trace(cell: Cell, run: str | None, reset: int) -> Trace:
        number = numbers[position(cell), run, reset]
        return read_trace(history.folder, number, history.outcomes[number].trace)

    apparatus = frozen.lock.apparatus
    return Channels(frozen.protocol.diagnostics, trace, lambda c: apparatus[position(c)].rate_hz)


def is_reanalysed(history: History) -> bool:
    """Whether an amendment changed a rule, the analysis or the trials after an outcome existed."""
    old, new = history.primary, history.current
    return old is not new and (
        any(getattr(old.protocol, key) != getattr(new.protocol, key) for key in _ANALYSIS)
        or old.trials.keys() != new.trials.keys()
        or bool(history.amendments[-1].rescored or rescored_conditions(history))
        or any(c.setup.reference != history.basis(c)[1].setup.reference for c in new.conditions)
    )


def rescored_conditions(history: History) -> set[int]:
    """Those whose amended rule or metrics need the traces."""
    current, found = history.current, set()
    for position, condition in enumerate(current.conditions):
        basis, original = history.basis(condition)
        new, old = condition.setup, original.setup
        same_rule = (new.success, new.success_when) == (old.success, old.success_when)
        if not (same_rule and current.protocol.all_metrics == basis.protocol.all_metrics):
            found.add(position)
    return found


def amended_rows(history: History) -> Iterator[Row]:
    current, rescored = history.current, rescored_conditions(history)
    by_contract = history.amendments[-1].rescored
    for row in recorded_rows(history, current):
        outcome = history.outcomes.get(row.trial.number)
        if outcome is None:
            yield row
            continue
        success, metrics = by_contract.get(row.trial.number, outcome.success), outcome.metrics
        if row.trial.condition in rescored and outcome.trace:
            trace = read_trace(history.folder, row.trial.number, outcome.trace)
            setup = current.conditions[row.trial.condition].setup
            metrics = scoring.measure(trace, current.protocol.all_metrics)
            by_rule = not current.protocol.operator and outcome.reason != scoring.NON_FINITE_ACTION
            if by_rule and isinstance(setup.success, StepRule):
                success = scoring.succeeded(trace, setup.success, setup.success_when)
        yield outcome_row(row.trial, success, outcome.steps, metrics, outcome.start)
