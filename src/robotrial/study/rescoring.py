"""Check each trace against its ledger entry, and score it again from what it recorded."""

import math
from collections.abc import Iterator

import numpy as np

from robotrial.envs.contracts import CONTRACTS
from robotrial.errors import EvidenceError, InputError
from robotrial.evidence import scoring, starts
from robotrial.evidence.entries import OutcomeEntry
from robotrial.evidence.folder import trace_name
from robotrial.evidence.history import History
from robotrial.evidence.ledger import Ledger
from robotrial.evidence.lock import Apparatus
from robotrial.evidence.traces import Trace, read_trace
from robotrial.protocol.fields import is_reference
from robotrial.protocol.metrics import Metric
from robotrial.protocol.schema import Setup
from robotrial.protocol.steps import StepRule

FLAG = "info.is_success"


def trace_faults(history: History) -> Iterator[tuple[str, str]]:
    """Each fault with its kind: "traces" for the file, "rescoring" for what it holds."""
    bases = [history.basis(condition) for condition in history.current.conditions]
    for _, entry in Ledger(history.folder).read():
        if not isinstance(entry, OutcomeEntry) or entry.trial not in history.outcomes:
            continue
        try:
            trace = read_trace(history.folder, entry.trial, entry.trace)
        except EvidenceError as error:
            yield "traces", str(error)
            continue
        basis, condition = bases[history.current.trials[entry.trial].condition]
        stage = history.stages[history.outcomes[entry.trial].stage]
        apparatus = stage.lock.apparatus[stage.trials[entry.trial].condition]
        try:
            fault = next(
                _faults(trace, entry, condition.setup, apparatus, basis.protocol.all_metrics), None
            )
        except (InputError, TypeError, ValueError) as error:
            fault = f"cannot be scored: {str(error).rstrip('.')}"
        if fault:
            yield "rescoring", f"{trace_name(entry.trial)} (trial {entry.trial}) {fault}."


def has_contract(setup: Setup, apparatus: Apparatus) -> bool:
    """A factory may wrap a bundled environment into another task, so only the id itself counts."""
    return apparatus.env_id in CONTRACTS and not is_reference(setup.env)


def _faults(
    trace: Trace,
    entry: OutcomeEntry,
    setup: Setup,
    apparatus: Apparatus,
    metrics: dict[str, Metric],
) -> Iterator[str]:
    scoring.require_finite_state(trace)
    bundled = has_contract(setup, apparatus)
    yield from _length_faults(trace, entry, apparatus.horizon, bundled)
    yield from _start_faults(trace, entry)
    if bundled:
        for name in trace:
            scoring.require_finite(trace, name)
        physical = CONTRACTS[apparatus.env_id or ""]({name: trace.table[name] for name in trace})
        if len(wrong := np.flatnonzero(physical != trace.table[FLAG])):
            yield f"has an {FLAG} at step {wrong[0]} that its physical quantities contradict"
    recorded, rule = entry.status == "success", setup.success
    if entry.reason == scoring.NON_FINITE_ACTION:
        yield from ["ended in a non-finite action, but the ledger says success"] * recorded
    elif isinstance(rule, StepRule):
        found = scoring.succeeded(trace, rule, setup.success_when)
        if found != recorded:
            word = "success" if found else "failure"
            yield f'is a {word} by "{rule}", but the ledger says {entry.status}'
    measured = scoring.measure(trace, metrics)
    for name in measured | entry.metrics:
        a, b = measured.get(name, math.nan), entry.metrics.get(name, math.nan)
        if not math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-12):
            yield f"gives {name} = {a:.9g}, but the ledger says {b:.9g}"


def _length_faults(
    trace: Trace, entry: OutcomeEntry, horizon: int | None, bundled: bool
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
        # A bundled environment never truncates an episode itself.
        excused = entry.reason == scoring.CUT_SHORT and not bundled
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
