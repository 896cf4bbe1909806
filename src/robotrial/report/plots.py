"""Traces as small plots: a few channels of each, on axes that the trials of a task share."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from robotrial.evidence.history import History
from robotrial.evidence.lock import Frozen
from robotrial.evidence.traces import Trace, read_trace
from robotrial.protocol.conditions import Condition
from robotrial.protocol.expressions import Name
from robotrial.protocol.steps import StepRule
from robotrial.report.exhibits import Plot
from robotrial.report.rounding import MINUS

MOST_PLOTTED = 600  # trials
MOST_CHANNELS = 3
MOST_CANDIDATES = 24  # channels of one trace
MOST_POINTS = 60

Values = NDArray[np.float64]


def plots(history: History, numbers: Iterable[int]) -> dict[int, tuple[Plot, ...]]:
    """The plots of these trials, by number."""
    tasks: dict[str | None, list[int]] = {}
    for number in numbers:
        tasks.setdefault(_condition(history, number)[1].task, []).append(number)
    return {n: own for task in tasks.values() for n, own in _on_shared_axes(history, task).items()}


def _on_shared_axes(history: History, numbers: Iterable[int]) -> dict[int, tuple[Plot, ...]]:
    """A channel that changes in none of these trials is passed over."""
    samples: dict[int, dict[str, tuple[Values, Values]]] = {}
    for number in numbers:
        trace = read_trace(history.folder, number, history.outcomes[number].trace)
        samples[number] = dict(_channels(trace, _named(history, number)))
    ranges: dict[str, tuple[float, float]] = {}
    changing = Counter[str]()
    for channels in samples.values():
        for name, (_, values) in channels.items():
            low, high = ranges.get(name, (np.inf, -np.inf))
            ranges[name] = min(low, values.min()), max(high, values.max())
            changing[name] += bool(values.min() < values.max())
    longest = max((history.outcomes[number].steps for number in samples), default=0) or 1
    return {
        number: tuple(
            _plot(name, *channels[name], ranges[name], longest)
            for name in [name for name in channels if changing[name]][:MOST_CHANNELS]
        )
        for number, channels in samples.items()
    }


def _condition(history: History, number: int) -> tuple[Frozen, Condition]:
    frozen = history.primary if number in history.primary.trials else history.current
    return frozen, frozen.conditions[frozen.trials[number].condition]


def _named(history: History, number: int) -> Iterator[Name]:
    """What the protocol's success rule, stages, metrics and diagnostics read, in that order."""
    frozen, condition = _condition(history, number)
    measured = (*frozen.protocol.all_metrics.values(), *frozen.protocol.diagnostics.values())
    for rule in (condition.setup.success, *(rule for metric in measured for rule in metric.rules)):
        if isinstance(rule, StepRule):
            yield from rule.names


def _channels(trace: Trace, named: Iterable[Name]) -> Iterator[tuple[str, tuple[Values, Values]]]:
    """Each numeric channel's name, with some of its steps and their finite values."""
    info = (Name(key) for key in trace if key.startswith("info."))
    state = (Name("observation", (position,)) for position in range(MOST_CHANNELS))
    names = dict.fromkeys((*named, *info, Name("reward"), *state))
    columns = ((name, _column(trace, name)) for name in names)
    numeric = [(name, column) for name, column in columns if column is not None]
    for name, column in numeric[:MOST_CANDIDATES]:
        steps = np.flatnonzero(trace.given(name.key) & np.isfinite(column))
        steps = steps[steps > 0]  # The reset has no reward, and often another info.
        if len(steps):
            kept = steps[np.unique(np.linspace(0, len(steps) - 1, MOST_POINTS).round().astype(int))]
            yield str(name), (kept.astype(float), column[kept])


def _column(trace: Trace, name: Name) -> Values | None:
    """None unless it has one number a step. A scheduler's channels have their own figure."""
    if name.key not in trace.fields or name.key.startswith(("latency.", "motion.")):
        return None
    column = trace.table[name.key]
    sizes = column.shape[1:]
    if column.dtype.kind not in "biuf" or len(sizes) != len(name.index):
        return None
    if not all(-size <= index < size for index, size in zip(name.index, sizes, strict=True)):
        return None
    for index in name.index:
        column = column[:, index]
    return column.astype(np.float64)


def _plot(
    name: str, steps: Values, values: Values, ends: tuple[float, float], longest: int
) -> Plot:
    low, high = ends
    with np.errstate(all="ignore"):  # The span of a simulation that diverged can overflow.
        heights = np.nan_to_num(100 - 100 * ((values - low) / (high - low))).round()
    is_level = np.diff(heights) == 0
    is_corner = np.ones(len(heights), bool)
    is_corner[1:-1] = ~(is_level[:-1] & is_level[1:])
    points = zip(100 * steps[is_corner] / longest, heights[is_corner], strict=True)
    return Plot(
        channel=name,
        points=" ".join(f"{x:.3g},{y:.0f}" for x, y in points),
        steps=longest,
        last=_number(values[-1], ends),
        span=f"{_number(low, ends)} to {_number(high, ends)}",
    )


def _number(value: float, ends: tuple[float, float]) -> str:
    """To about four digits of the channel's range, so that what is left of a zero reads as one."""
    decimals = 3 - math.floor(math.log10(ends[1] / 2 - ends[0] / 2 or 1))
    return f"{round(float(value), decimals) + 0.0:.6g}".replace("-", MINUS)
