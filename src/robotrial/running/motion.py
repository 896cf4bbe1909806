"""The columns that a scheduled episode adds to its trace. Row t + 1 describes control step t."""

from collections.abc import Iterator, Sequence

import numpy as np

from robotrial.evidence import scoring
from robotrial.evidence.traces import GIVEN, Array, Trace
from robotrial.latency import Tick
from robotrial.protocol.schema import Setup
from robotrial.protocol.steps import StepRule
from robotrial.running.environments import Env, declares, steps_allowed

Sample = tuple[str, int, float]  # column, row and value


def with_motion(
    trace: Trace, ticks: Sequence[Tick], period_s: float, env: Env, setup: Setup, success: bool
) -> Trace:
    """The trace with the columns of its scheduler's latency and of the robot's motion."""
    ticks = ticks[: trace.steps]  # A non-finite action had a tick, and no step.
    columns = {name: trace.table[name] for name in trace.fields if name != "format"}
    columns["latency.requested"] = np.array([False, *(bool(t.requested) for t in ticks)])
    columns["latency.missed"] = np.array([False, *(t.command is None for t in ticks)])
    if setup.latency.timeout_ms:
        columns["latency.lost"] = np.array([False, *(t.is_lost for t in ticks)])
    samples = (
        *_timing(ticks, period_s),
        *_switches(ticks),
        *_jerk(trace, period_s, env, setup),
        *_retries(trace, env, setup),
        ("motion.completion_s", trace.steps, period_s * _completion(trace, env, setup, success)),
    )
    for name, row, value in samples:
        if name not in columns:
            columns[name] = np.zeros(len(trace.table))
            columns[GIVEN + name] = np.zeros(len(trace.table), bool)
        if np.isfinite(value):
            columns[name][row], columns[GIVEN + name][row] = value, True
    return Trace.from_columns(columns)


def _timing(ticks: Sequence[Tick], period_s: float) -> Iterator[Sample]:
    for step, tick in enumerate(ticks):
        if tick.requested:
            yield "latency.realised_ms", step + 1, 1000 * tick.requested.latency_s
        if tick.requested and tick.predicted_s is not None:
            surprise_s = tick.requested.latency_s - tick.predicted_s
            yield "latency.surprise_ms", step + 1, round(1000 * surprise_s, 6)
        if command := tick.command:
            observed = command.source if command.observed is None else command.observed
            yield "latency.source", step + 1, command.source
            yield "latency.staleness_ms", step + 1, 1000 * period_s * (step - observed)


def _switches(ticks: Sequence[Tick]) -> Iterator[Sample]:
    chunks = {chunk.step: chunk.actions for tick in ticks for chunk in tick.arrived}
    source = observed = None
    planned: Array = np.empty((0, 0))
    for step, tick in enumerate(ticks):
        if (command := tick.command) is None:
            continue
        row = step - command.source if command.row is None else command.row
        proposed = chunks.get(command.source, planned[:0])[row:]
        # An average also jumps when a chunk leaves it, which moves its mean step.
        if (
            source is not None
            and (source, observed) != (command.source, command.observed)
            and step >= 2
        ):
            a, b, c = (ticks[i].action.astype(float) for i in (step - 2, step - 1, step))
            yield "latency.discontinuity", step + 1, float(np.linalg.norm(c - 2 * b + a))
            if source != command.source:
                yield "latency.disagreement", step + 1, _disagreement(planned, proposed)
        source, observed, planned = command.source, command.observed, proposed[1:]


def _disagreement(planned: Array, proposed: Array) -> float:
    """The RMS distance between what two chunks would have the robot do next."""
    shared = min(len(planned), len(proposed))
    if not shared:
        return np.nan
    return float(np.sqrt(np.square(planned[:shared] - proposed[:shared]).sum() / shared))


def _jerk(trace: Trace, period_s: float, env: Env, setup: Setup) -> Iterator[Sample]:
    channels = setup.tool or tuple(map(StepRule.parse, declares(env, "tool_channels") or ()))
    if channels and trace.steps:
        path: Array = np.column_stack([scoring.series(trace, channel) for channel in channels])
        jerk = np.linalg.norm(np.diff(path, n=3, axis=0), axis=1) / period_s**3
        yield from (("motion.jerk", row, value) for row, value in enumerate(jerk.tolist(), 3))


def _retries(trace: Trace, env: Env, setup: Setup) -> Iterator[Sample]:
    declared = declares(env, "grasp_rule")
    rule = setup.grasping or (StepRule.parse(declared) if declared else None)
    if rule is not None and trace.steps:
        grasping = np.concatenate([[False], scoring.series(trace, rule, truth=True)[1:] > 0])
        attempts = int((grasping[1:] & ~grasping[:-1]).sum())
        yield "motion.retries", trace.steps, max(0, attempts - 1)


def _completion(trace: Trace, env: Env, setup: Setup, success: bool) -> float:
    """In steps. A failure counts as the whole time limit, or failing early would look quick.

    Without a known limit, or with a contract that does not say when it held, no episode has one.
    """
    limit = steps_allowed(env) or setup.max_steps
    if limit is None or not isinstance(setup.success, StepRule):
        return np.nan
    if not success:
        return limit
    solved = scoring.holds(trace, setup.success)[1:]
    if setup.success_when != "last_step":
        return int(solved.argmax()) + 1
    return int(np.flatnonzero(~solved).max(initial=-1)) + 2
