"""Jobs that work from a recorded trace: score it, or simulate its actions again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from robotrial.evidence import starts
from robotrial.evidence.traces import ACTION_TYPE, Trace
from robotrial.protocol.schema import Setup
from robotrial.running.actions import EndOfRecordError, Space
from robotrial.running.bench import Bench
from robotrial.running.measuring import disagreement
from robotrial.running.playing import judge, play_with
from robotrial.running.recipe import OfRecipe
from robotrial.running.recording import column_name

# The reward and info feed nothing back, and may be summed over a set in any order, as in Push-T.
REPORTED_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Rescore:
    """Gives whether a recorded trace is a success by the setup's contract."""

    setup: Setup
    trace: bytes

    @property
    def isolation(self) -> str:
        return str(self.setup.success)

    def __call__(self, bench: Bench) -> bool:
        bench.expect_loading(self.setup.timeout_s)
        return judge(Trace.decode(self.trace), self.setup).success


@dataclass(frozen=True)
class Replay(OfRecipe):
    """Gives what differs between the record and a new simulation, or None."""

    reset: int
    trace: bytes
    start: starts.Start
    success: bool | None
    """None where the outcome does not come from the trace."""
    info_columns: tuple[str, ...] = ()
    """Those that must repeat besides what the recipe reads. Other info may hold clock times."""
    python_values: Mapping[tuple[str, str], float | None] = field(default_factory=dict)
    """What the ledger has for each Python metric, by its name and function."""

    def __call__(self, bench: Bench) -> str | None:
        env, setup, recorded = bench.env(self.recipe), self.recipe.setup, Trace.decode(self.trace)
        policy = recorded_policy(recorded, env.action_space)
        episode = play_with(bench, self.recipe, env, policy, self.reset)
        again = episode.trace
        bench.watch.update()
        if lines := starts.differences(self.start, episode.start, setup.start_ignores):
            return f"starts differently: {'; '.join(lines)}"
        read = {*self.info_columns, *self.recipe.columns_read}
        scored = self.success is None or judge(recorded, setup, read=read).success == self.success
        mismeasured = disagreement(recorded, self.python_values, read)
        if parting := first_difference(recorded, again, read):
            return "parts from its trace in {1} at step {0}".format(*parting)
        if not scored or (self.success is not None and judge(again, setup).success != self.success):
            return f'is scored otherwise by "{setup.success}" than the ledger says'
        return mismeasured


def recorded_policy(
    trace: Trace, space: Space, before_each: Callable[[], None] = lambda: None
) -> Callable[[Any], Any]:
    """Gives the recorded actions, each as the environment was given it."""
    rows = iter(range(1, trace.steps + 1))

    def policy(_: Any) -> Any:
        before_each()
        row = next(rows, None)
        if row is None:
            raise EndOfRecordError
        return _action(trace, row, space, "action")

    return policy


def first_difference(
    one: Trace, other: Trace, info: set[str], tolerance: float = starts.TOLERANCE
) -> tuple[int, str] | None:
    """The first step and column in which two traces differ, among the state and `info`."""
    rows = min(len(one.table), len(other.table))
    read = {column for column in info if column.startswith("info.")}
    columns = (c for c in dict.fromkeys((*one, *other)) if is_state(c) or c in read)
    found = [(s, c) for c in columns for s in _first_step(one, other, c, rows, tolerance)]
    return min(found, default=None if one.steps == other.steps else (rows, "action"))


def is_state(column: str) -> bool:
    """Whether the actions alone decide a column. They do not decide info or a scheduler's."""
    return column.partition(".")[0] not in ("info", "latency", "motion")


def _first_step(one: Trace, other: Trace, name: str, rows: int, tolerance: float) -> Iterator[int]:
    if one.leaves_out(name) or other.leaves_out(name):  # Format 1 kept what is now too wide.
        return
    if name not in one.fields or name not in other.fields:
        yield 0
        return
    if name == "reward" or name.startswith("info."):
        tolerance = max(tolerance, REPORTED_TOLERANCE)
    a, b = one.table[name][:rows], other.table[name][:rows]
    if a.shape != b.shape:
        yield 0
        return
    numeric = {a.dtype.kind, b.dtype.kind} <= set("fiu")
    same = np.isclose(a, b, rtol=0, atol=tolerance, equal_nan=True) if numeric else a == b
    yield from np.flatnonzero(~same.reshape(rows, -1).all(axis=1))[:1].tolist()


def _action(trace: Trace, row: int, space: Space, name: str) -> Any:
    if isinstance(space, spaces.Dict):
        return {k: _action(trace, row, part, f"{name}.{k}") for k, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(
            _action(trace, row, part, f"{name}.{i}") for i, part in enumerate(space.spaces)
        )
    column = column_name(name)
    varies = ACTION_TYPE + column in trace.fields
    dtype = str(trace.table[ACTION_TYPE + column][row]) if varies else None
    return np.array(trace.table[column][row], dtype=dtype)
