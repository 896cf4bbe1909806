"""Check each trace and extract against its ledger entry, and score the trial again from them."""

import math
from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np

from robotrial.errors import EvidenceError, InputError
from robotrial.evidence import scoring, starts
from robotrial.evidence.entries import OutcomeEntry
from robotrial.evidence.extracts import FLAG, Contract, Extract, Reading, stored_extract
from robotrial.evidence.folder import trace_name
from robotrial.evidence.history import History
from robotrial.evidence.ledger import Ledger
from robotrial.evidence.lock import Apparatus
from robotrial.evidence.traces import LeftOutError, Trace, read_trace
from robotrial.extensions import Declaration, declaration
from robotrial.protocol.fields import is_reference
from robotrial.protocol.metrics import AnyMetric, python_metrics
from robotrial.protocol.schema import Setup
from robotrial.protocol.steps import StepRule


class TraceFault(NamedTuple):
    """What is wrong with one trial's trace or extract, and which check it fails."""

    check: Literal["traces", "extracts", "rescoring"]
    """The first two are for the files, and the last for what they hold."""
    trial: int
    fault: str


class _Rules(NamedTuple):
    """What scores the trials of one condition."""

    setup: Setup
    metrics: Mapping[str, AnyMetric]
    horizon: int | None
    contract: Contract | None
    reading: Reading
    may_truncate: bool


class Scorer:
    """Makes and checks the extracts of a study's trials, by the rules that score each."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._by_condition = cache(partial(_rules, history))

    def extract(self, trial: int, stage: int, trace: Trace) -> bytes:
        """`stage` is the one in which the trial was run."""
        rules = self._rules(trial, stage)
        return Extract.of(trace, rules.reading, rules.contract).encode()

    def findings(self, *, traces: bool) -> Iterator[TraceFault]:
        """Each trial is scored from its trace if `traces` are there, and else from its extract."""
        history = self._history
        extracts = history.folder.extracts.is_file()
        for _, entry in Ledger(history.folder).read():
            if isinstance(entry, OutcomeEntry) and entry.trial in history.outcomes:
                yield from self._findings(entry, traces, extracts)

    def _findings(self, entry: OutcomeEntry, traces: bool, extracts: bool) -> Iterator[TraceFault]:
        history, trial = self._history, entry.trial
        stage, trace, extract = history.outcomes[trial].stage, None, None
        try:
            trace = read_trace(history.folder, trial, entry.trace) if traces else None
        except EvidenceError as error:
            yield TraceFault("traces", trial, str(error))
        try:
            extract = stored_extract(history, trial) if extracts and entry.extract else None
        except EvidenceError as error:
            yield TraceFault("extracts", trial, str(error))
        if not entry.extract and history.stages[stage].lock.format > 1:
            lack = f"{history.folder.ledger.name} gives trial {trial} no extract to be scored from."
            yield TraceFault("rescoring", trial, lack)
        rules, stored = self._rules(trial, stage), history.folder.extracts.name
        if trace is not None:
            name, fault = trace_name(trial), _fault(trace, trace, entry, rules)
            if not fault and extract is not None and not extract.is_of(trace, rules.reading):
                name, fault = stored, f"has other values than {name}"
        elif extract is not None:
            name, fault = stored, _fault(extract.start, extract.scored, entry, rules)
        else:
            return
        if fault:
            yield TraceFault("rescoring", trial, f"{name} (trial {trial}) {fault}.")

    def _rules(self, trial: int, stage: int) -> _Rules:
        now, then = self._history.current, self._history.stages[stage]
        return self._by_condition(now.trials[trial].condition, stage, then.trials[trial].condition)


def _rules(history: History, position: int, stage: int, position_then: int) -> _Rules:
    basis, condition = history.basis(history.current.conditions[position])
    apparatus = history.stages[stage].lock.apparatus[position_then]
    declared = _declared(condition.setup, apparatus)
    return _Rules(
        setup=condition.setup,
        metrics=basis.protocol.all_metrics,
        horizon=apparatus.horizon,
        contract=contract_of(condition.setup, apparatus),
        reading=Reading.of(history, position),
        may_truncate=declared is None or declared.may_truncate,
    )


def contract_of(setup: Setup, apparatus: Apparatus) -> Contract | None:
    """The contract that the environment declares."""
    declared = _declared(setup, apparatus)
    return declared.contract if declared else None


def _declared(setup: Setup, apparatus: Apparatus) -> Declaration | None:
    """A factory may wrap a bundled environment into another task, so only the id itself counts."""
    return None if is_reference(setup.env) else declaration(apparatus.env_id or "")


def _fault(start: Trace, trace: Trace, entry: OutcomeEntry, rules: _Rules) -> str | None:
    """The first. `start` has every column of the reset's row."""
    try:
        return next(_faults(start, trace, entry, rules), None)
    except (InputError, LeftOutError, TypeError, ValueError) as error:
        return f"cannot be scored: {str(error).rstrip('.')}"


def _faults(start: Trace, trace: Trace, entry: OutcomeEntry, rules: _Rules) -> Iterator[str]:
    setup, metrics, horizon, contract, _, may_truncate = rules
    scoring.require_finite_state(trace)
    yield from _length_faults(trace, entry, horizon, may_truncate=may_truncate)
    yield from _start_faults(start, entry)
    if contract:
        for name in trace:
            scoring.require_finite(trace, name)
        physical = contract({name: trace.table[name] for name in trace})
        if len(wrong := np.flatnonzero(physical != trace.table[FLAG])):
            yield f"has an {FLAG} at step {wrong[0]} that its physical quantities contradict"
    recorded, rule = entry.status == "success", setup.success
    if recorded and entry.reason == scoring.NON_FINITE_ACTION:
        yield "ended in a non-finite action, but the ledger says success"
    if isinstance(rule, StepRule):
        found = scoring.by_rule(trace, rule, setup.success_when, entry.reason)
        if found.success != recorded:
            word = "success" if found.success else "failure"
            yield f'is a {word} by "{rule}", but the ledger says {entry.status}'
    yield from _reading_faults(trace, entry, rule)
    measured, in_python = scoring.measure(trace, metrics), python_metrics(metrics)
    for name in measured | entry.metrics:
        fault = scoring.difference(name, measured.get(name), entry.metrics.get(name))
        if fault and name not in in_python:
            yield fault


def _reading_faults(trace: Trace, entry: OutcomeEntry, rule: object) -> Iterator[str]:
    if entry.observed is None:
        return
    found = (
        scoring.readings(trace, rule, entry.reason) if isinstance(rule, StepRule) else (None, None)
    )
    said = entry.observed.any_step, entry.observed.last_step
    for when, truth, told in zip(("any_step", "last_step"), found, said, strict=True):
        if truth != told:
            yield f"gives {when} = {truth}, but the ledger says {told}"


def _length_faults(
    trace: Trace, entry: OutcomeEntry, horizon: int | None, may_truncate: bool
) -> Iterator[str]:
    terminated, truncated = trace.table["terminated"], trace.table["truncated"]
    ended = terminated | truncated
    if trace.steps != entry.steps:
        yield f"has {trace.steps} steps, but the ledger says {entry.steps}"
    if ended[:-1].any() or trace.steps > (horizon or math.inf):
        yield "goes on after the episode's end"
    if entry.reason == scoring.NON_FINITE_ACTION:
        if ended[-1]:
            yield "is whole, but the ledger says that a non-finite action stopped it"
    elif not terminated[-1]:
        excused = entry.reason == scoring.CUT_SHORT and may_truncate
        if not truncated[-1] or (trace.steps < (horizon or 0) and not excused):
            yield f"stops after {trace.steps} steps, before its horizon and without terminating"


def _start_faults(trace: Trace, entry: OutcomeEntry) -> Iterator[str]:
    for key, value in entry.start_state.items():
        name = starts.field_name(key).removeprefix(starts.AFTER_WARMUP)
        if isinstance(value, list) and name in trace.fields and trace.given(name)[0]:
            first = trace.table[name][0]
            if first.dtype.kind != "U" and (row := np.ravel(first).astype(float).tolist()) != value:
                for line in starts.differences({name: row}, {name: value}, ()):
                    yield f"does not begin at the start that the ledger records ({line})"
