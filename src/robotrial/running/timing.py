"""The columns that real time adds to a trace, or measures where a virtual clock counts steps."""

from collections.abc import Sequence

import numpy as np

from robotrial.evidence.traces import GIVEN, Array, Trace
from robotrial.latency import Chunk, Tick
from robotrial.latency.wall import Beat, Paced, WallClock
from robotrial.protocol.schema import Setup
from robotrial.running.environments import Env
from robotrial.running.motion import with_motion


def with_timing(
    trace: Trace,
    loop: WallClock | Paced,
    period_s: float,
    limit_s: float,
    env: Env,
    setup: Setup,
) -> Trace:
    """The trace with the times that the wall clock measured. Its completion time is that of a
    failure until `judged` says otherwise."""
    beats, ticks = loop.beats[: trace.steps], _ticks(loop)[: trace.steps]
    moved = with_motion(trace, ticks, period_s, env, setup, success=False)
    columns = {name: moved.table[name].copy() for name in moved.fields if name != "format"}
    times = [beat.commanded_s - beats[0].commanded_s for beat in beats]
    columns["latency.time_s"] = np.array([0.0, *times])
    columns["latency.lateness_ms"] = np.array([0.0, *(1000 * beat.lateness_s for beat in beats)])
    columns["latency.late"] = np.array([False, *(beat.late for beat in beats)])
    columns["motion.duration_s"] = np.array([0.0, *(time + period_s for time in times)])
    columns["motion.limit_s"] = np.full(len(moved.table), limit_s)
    if isinstance(loop, Paced):
        columns["latency.missed"] = columns["latency.late"]
    columns |= _staleness(beats, ticks, fresh=isinstance(loop, Paced))
    if "motion.jerk" in columns:
        columns[GIVEN + "motion.jerk"] &= _evenly_spaced(columns["latency.late"])
    return judged(Trace.from_columns(columns), success=False)


def judged(trace: Trace, success: bool) -> Trace:
    """The trace with its completion time. A failure counts as the whole time limit, or failing
    early would look quick."""
    table = trace.table.copy()
    took_s, limit_s = table["motion.duration_s"][-1], table["motion.limit_s"][-1]
    table["motion.completion_s"][-1] = took_s if success else max(took_s, limit_s)
    return Trace(table)


def _ticks(loop: WallClock | Paced) -> Sequence[Tick]:
    if isinstance(loop, WallClock):
        return loop.ticks
    no_plan = np.empty((0, 0))
    return [Tick(Chunk(step, no_plan, seconds)) for step, seconds in enumerate(loop.latencies_s)]


def _staleness(beats: Sequence[Beat], ticks: Sequence[Tick], *, fresh: bool) -> dict[str, Array]:
    """From the return of an observation to the command that rests on it."""
    ages, given = np.zeros(len(beats) + 1), np.zeros(len(beats) + 1, bool)
    steps, observed = np.arange(len(beats), dtype=float), np.array([b.observed_s for b in beats])
    for step, (beat, tick) in enumerate(zip(beats, ticks, strict=True)):
        source: float = step
        if command := tick.command:
            source = command.source if command.observed is None else command.observed
        if command or fresh:
            ages[step + 1] = 1000 * (beat.commanded_s - np.interp(source, steps, observed))
            given[step + 1] = True
    return {"latency.staleness_ms": ages, GIVEN + "latency.staleness_ms": given}


def _evenly_spaced(late: Array) -> Array:
    """The rows whose last three gaps were a period each. That after the reset is not."""
    uneven = late | (np.arange(len(late)) <= 1)
    even: Array = np.convolve(uneven, np.ones(3))[: len(late)] == 0
    return even
