"""Metrics in Python, across an amendment. `verdict` runs no code of a study, so what the amended
functions give for the trials so far is computed here, and goes into the ledger."""

from collections.abc import Iterator, Mapping, Sequence

from robotrial.errors import InputError
from robotrial.evidence import scoring
from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.sources import mismatches
from robotrial.evidence.traces import read_trace_bytes
from robotrial.protocol.conditions import Condition
from robotrial.protocol.metrics import python_metrics
from robotrial.running.measuring import Remeasure
from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.trials.inventory import sources_of

Changes = dict[int, dict[str, float | None]]  # by trial and metric


def remeasured(history: History, amended: Frozen) -> Changes:
    """The values of the amended Python metrics that differ from the recorded ones."""
    functions = python_metrics(amended.protocol.metrics)
    return _changes(history, amended, [functions] * len(amended.conditions))


def objection(history: History, amended: Frozen) -> str | None:
    """Why the amendment must be refused, or None. Open trials are measured by the original
    functions. Those may be mended, as long as every recorded value stays as it is."""
    if not history.has_begun:
        return None
    originals = [
        _originals(history, c) if c.key in history.current.positions else None
        for c in amended.conditions
    ]
    waiting = {amended.trials[n].condition for n in history.completion.open_trials(amended)}
    for name, function in python_metrics(amended.protocol.metrics).items():
        if any(
            own is not None and own.get(name) != function
            for own in map(originals.__getitem__, waiting)
        ):
            return (
                f'trials are open, which would lack the metric "{name}" by "{function}" (run '
                "them first, and then add it)"
            )
    is_edited = any(mismatches(history.folder.path, history.current.lock.sources))
    if is_edited and history.completion.has_open_trials(history.primary):
        for number, values in _changes(history, amended, [own or {} for own in originals]).items():
            return (
                f'the edited code gives trial {number} another value of "{min(values)}", while '
                "trials are open that must be measured as it was"
            )
    return None


def still_needed(history: History) -> set[str]:
    """The frozen files behind the original functions, which go on measuring the ledger's trials."""
    functions = {f for c in history.current.conditions for f in _originals(history, c).values()}
    sources = history.current.lock.sources
    return {name for f in functions for name in sources_of(history.folder, f, sources)}


def _originals(history: History, condition: Condition) -> dict[str, str]:
    return python_metrics(history.basis(condition)[0].protocol.metrics)


def _changes(history: History, frozen: Frozen, functions: Sequence[Mapping[str, str]]) -> Changes:
    """Where the functions, as they are now, differ from the ledger. Each condition has its own."""

    def jobs() -> Iterator[tuple[int, Remeasure]]:
        for number in sorted(history.outcomes, key=lambda n: frozen.trials[n].condition):
            outcome, position = history.outcomes[number], frozen.trials[number].condition
            if functions[position] and outcome.reason != scoring.NON_FINITE_ACTION:
                trace = read_trace_bytes(history.folder, number, outcome.trace)
                patience = frozen.conditions[position].setup.timeout_s
                yield number, Remeasure(functions[position], patience, trace)

    found: dict[int, dict[str, float]] = {}
    with one_by_one(run_jobs(jobs(), history.folder.path)) as finished:
        for number, values in finished:
            if isinstance(values, Fault):
                raise InputError(f"Trial {number} cannot be measured as amended: {values.reason}")
            found[number] = values
    changes: Changes = {}
    for number, outcome in sorted(history.outcomes.items()):
        for name in functions[frozen.trials[number].condition]:
            value = found.get(number, {}).get(name)
            if scoring.difference(name, value, outcome.metrics.get(name)):
                changes.setdefault(number, {})[name] = value
    return changes
