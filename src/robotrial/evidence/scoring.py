"""Success and metrics from a trace. `run` and `verify` both score with these functions."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotrial.errors import InputError, suggest
from robotrial.evidence.outcomes import Outcome
from robotrial.evidence.traces import Array, Trace
from robotrial.protocol.expressions import OPERATORS, Comparison, Name, evaluate
from robotrial.protocol.metrics import AnyMetric, Metric, Progress
from robotrial.protocol.steps import StepRule

# The two reasons for which an episode can stop before its horizon without terminating.
NON_FINITE_ACTION = "non-finite action"
CUT_SHORT = "truncated early by the environment"

Rows = NDArray[np.bool_]


def by_rule(trace: Trace, rule: StepRule, when: str | None, reason: str | None) -> Outcome:
    """The outcome of an episode that ended for `reason`. A non-finite action is a failure."""
    success = reason != NON_FINITE_ACTION and succeeded(trace, rule, when)
    return Outcome(success=success, reason=reason)


def succeeded(trace: Trace, rule: StepRule, when: str | None) -> bool:
    """Whether the rule holds on a step that counts. The reset never counts, nor does a step that
    lacks what the rule reads."""
    counted = slice(-1, None) if when == "last_step" else slice(1, None)
    _require(trace, rule, counted)
    return bool(holds(trace, rule)[counted].any())


def readings(trace: Trace, rule: StepRule, reason: str | None) -> tuple[bool, bool]:
    """The outcome if any step counts, and if only the last does."""
    if reason == NON_FINITE_ACTION:
        return False, False
    solved = holds(trace, rule)[1:]
    return bool(solved.any()), bool(solved[-1:].any())


def solved_at_reset(trace: Trace, rule: StepRule) -> bool:
    """Whether the rule holds at the reset. False too where the reset's record cannot tell."""
    known = all(
        name.key.startswith(("info.", "observation")) and trace.given(name.key)[0]
        for name in rule.names
    )
    return known and bool(holds(trace, rule)[0])


def holds(trace: Trace, rule: StepRule) -> Rows:
    """Whether the rule holds in each row of the trace, the reset's included."""

    def test(comparison: Comparison) -> Any:
        left, right = _scalars(trace, comparison.name), comparison.value
        other: Any = _scalars(trace, right) if isinstance(right, Name) else right
        other = float(other) if isinstance(other, Fraction) else other
        if (left.dtype.kind == "U") != (np.asarray(other).dtype.kind == "U"):
            raise InputError(
                f'"{rule}" compares text with a number: {comparison.name} is '
                f"{left[-1].item()!r}. Write text in quotes and numbers without."
            )
        return OPERATORS[comparison.op](left, other)

    rows: Rows = evaluate(rule.expression, test) & _given(trace, rule)
    return rows


def stages_completed(trace: Trace, stages: Sequence[StepRule]) -> int:
    """A stage is completed on the first step on which its rule holds, at or after the step that
    completed the stage before it. The reset never counts.

    As with success, a whole episode in which no step gives what a rule reads is an error. One that
    broke off need not have got so far.
    """
    if trace.table["terminated"][-1] or trace.table["truncated"][-1]:
        for rule in stages:
            _require(trace, rule, slice(1, None))
    step = 1
    for completed, rule in enumerate(stages):
        if not _given(trace, rule)[step:].any() or not (later := holds(trace, rule)[step:]).any():
            return completed
        step += int(later.argmax())
    return len(stages)


def measure(trace: Trace, metrics: Mapping[str, AnyMetric]) -> dict[str, float]:
    """The episode's return and each metric that has a value. Those in Python are left to
    `running.measuring`, since no code of a study runs here."""
    values: dict[str, float | None] = {}
    for name, metric in metrics.items():
        if isinstance(metric, Metric):
            values[name] = value_of(trace, metric, trace.steps)
        elif isinstance(metric, Progress):
            values[name] = stages_completed(trace, metric.rules) / len(metric.rules)
    values["return"] = float(trace.table["reward"].sum())
    return {name: v for name, v in values.items() if v is not None and np.isfinite(v)}


def difference(name: str, found: float | None, recorded: float | None) -> str | None:
    """In words, how a metric that was measured again differs from its record. None if it agrees."""
    now, then = (math.nan if value is None else value for value in (found, recorded))
    if found == recorded or math.isclose(now, then, rel_tol=1e-9, abs_tol=1e-12):
        return None
    return f"gives {name} = {now:.9g}, but the ledger says {then:.9g}"


def value_of(trace: Trace, metric: Metric, steps: int) -> float | None:
    """A metric's value, or None if the episode lacks its channel, as a mean or an extreme then has
    none. Freeze refuses a channel that no pilot episode has."""
    rules = filter(None, (metric.channel, metric.during))
    if steps and metric.reduce in _TOTALS and not all(_given(trace, r)[1:].any() for r in rules):
        return 0.0
    try:
        return reduce(trace, metric, steps)
    except InputError:
        return None


def require_channels(trace: Trace, metric: AnyMetric) -> None:
    """Refuse a metric that reads what the episode never gave, or cannot be read as it asks."""
    if isinstance(metric, Metric):
        reduce(trace, metric, trace.steps)
    elif trace.steps:
        for rule in metric.rules:
            series(trace, rule, truth=True)


def reduce(trace: Trace, metric: Metric, steps: int) -> float | None:
    """The metric over the first `steps` steps, or None when they hold no sample of it."""
    if steps == 0:
        return None
    values = series(trace, metric.channel, truth=metric.reduce == "fraction")[: steps + 1]
    used = _given(trace, metric.channel)[: steps + 1]
    if metric.during is not None:
        used = used & (series(trace, metric.during, truth=True)[: steps + 1] > 0)
    if metric.against is not None:
        return _correlation(values[1:], series(trace, metric.against)[1 : steps + 1])
    if metric.reduce == "change":
        return float(np.diff(values, axis=0)[used[1:] & used[:-1]].sum())
    samples = values[1:][used[1:]]
    if metric.reduce in _TOTALS:
        return float(samples.sum()) / (steps if metric.reduce == "fraction" else 1)
    return float(_REDUCTIONS[metric.reduce](samples)) if len(samples) else None


def series(trace: Trace, channel: StepRule, *, truth: bool = False) -> NDArray[np.float64]:
    """A name's values, or 1 and 0 for a rule, in every row. NaN where it was not given."""
    _require(trace, channel, slice(1, None))
    name = None if truth else channel.channel
    column = holds(trace, channel) if name is None else _column(trace, name)
    if column.dtype.kind == "U":
        raise InputError(f'"{name}" is text. Compare it to get a number: {name} == "word".')
    values = column.astype(np.float64)
    values[~_given(trace, channel)] = np.nan
    return values


def _correlation(x: Array, y: Array) -> float | None:
    if x.ndim > 1 or y.ndim > 1:
        raise InputError("a correlation takes single values. Choose one, as in observation[0].")
    both = ~np.isnan(x + y)
    if both.sum() < 3 or not (np.ptp(x[both]) and np.ptp(y[both])):
        return None
    return float(np.corrcoef(x[both], y[both])[0, 1])


_TOTALS = ("sum", "fraction")  # A step that lacks the channel adds nothing to these.
_REDUCTIONS: dict[str, Any] = {
    "last": lambda samples: np.mean(samples[-1]),
    "min": np.min,
    "max": np.max,
    "mean": np.mean,
    "rms": lambda samples: np.sqrt(np.mean(samples**2)),
}


def require_finite_state(trace: Trace) -> None:
    for name in trace.fields:
        if name.startswith(("observation", "action")):
            require_finite(trace, name)


def require_finite(trace: Trace, name: str) -> None:
    column = trace.table[name]
    if column.dtype.kind != "f" or np.isfinite(column).all():
        return
    broken = ~np.isfinite(column).reshape(len(column), -1).all(axis=1) & trace.given(name)
    if broken.any():
        step = int(broken.argmax())
        raise InputError(f"{name} is not finite at {f'step {step}' if step else 'the reset'}.")


def _require(trace: Trace, rule: StepRule, rows: slice) -> None:
    for name in rule.names:
        if not trace.given(name.key)[rows].any():
            seen = [key for key in trace if trace.given(key)[rows].any()]
            where = "the last step" if rows.start < 0 else "any step"
            raise InputError(
                f'the rule "{rule}" reads {name.key}, which the environment did not give as a '
                f"single value on {where}. {suggest(name.key, seen)}"
            )


def _given(trace: Trace, rule: StepRule) -> Rows:
    first, *others = (trace.given(name.key) for name in rule.names)
    for other in others:
        first &= other
    return first


def _column(trace: Trace, name: Name) -> Array:
    require_finite(trace, name.key)
    column = trace.table[name.key]
    index: Any = (slice(None), *name.index)
    try:
        return np.asarray(column[index])
    except IndexError:
        raise InputError(f"{name} is outside {name.key}, of shape {column.shape[1:]}.") from None


def _scalars(trace: Trace, name: Name) -> Array:
    column = _column(trace, name)
    if column[0].size != 1:
        raise InputError(f"{name} has {column[0].size} values. Choose one, as in {name}[0].")
    return column.reshape(-1)
