"""Reduce pairs of traces on their joint prefixes, reading each trace once and keeping few."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from robotrial.analysis.table import Cell
from robotrial.evidence.scoring import value_of
from robotrial.evidence.traces import Trace
from robotrial.protocol.metrics import Metric
from robotrial.stats.checks import Floats

MOST_TRACES_HELD = 32


@dataclass(frozen=True)
class Channels:
    """The diagnostics that a protocol declares, and the way to the traces."""

    diagnostics: Mapping[str, Metric]
    trace: Callable[[Cell, str | None, int], Trace]
    """By cell, run and reset."""
    rate_hz: Callable[[Cell], float | None]


@dataclass(frozen=True, eq=False)
class Joint:
    """Two cells, episode by episode. Arrays have the runs and resets of `frame`."""

    frame: Cell
    values: Floats
    """(diagnostics, 2, R, N), NaN on both sides where either has no value."""
    samples: Floats
    """(R, N): the length of each joint prefix."""


class _Place(NamedTuple):
    """One pair of episodes, and where its values go."""

    joint: Joint
    row: int
    column: int
    episodes: tuple[tuple[Cell, str | None, int], ...]


def joints(
    pairs: Iterable[tuple[Cell, Cell]], channels: Channels, most: int | None
) -> dict[tuple[Cell, Cell], Joint]:
    """A fixed policy's episode is paired with that of every run on the other side."""
    found = {}
    # Pairs that have an episode in common, as all those with one baseline do, go together.
    batches: dict[Hashable, list[_Place]] = defaultdict(list)
    for pair in dict.fromkeys(pairs):
        frame = max(pair, key=lambda cell: len(cell.runs))
        resets = [] if frame.resets is None else frame.resets.tolist()
        samples = np.zeros((len(frame.runs), len(resets)))
        values = np.full((len(channels.diagnostics), 2, *samples.shape), np.nan)
        found[pair] = joint = Joint(frame, values, samples)
        for row, key in enumerate(frame.run_keys):
            runs = [(c, c.runs[c.run_keys.index(key) if len(c.runs) > 1 else 0]) for c in pair]
            for column, reset in enumerate(resets):
                episodes = tuple((cell, run, reset) for cell, run in runs)
                batches[frame.task, reset].append(_Place(joint, row, column, episodes))
    for batch in batches.values():
        _fill(batch, channels, most)
    return found


def _fill(places: Sequence[_Place], channels: Channels, most: int | None) -> None:
    trace = lru_cache(MOST_TRACES_HELD)(channels.trace)

    @cache
    def reduced(episode: tuple[Cell, str | None, int], steps: int) -> list[float | None]:
        return [value_of(trace(*episode), m, steps) for m in channels.diagnostics.values()]

    for joint, row, column, episodes in sorted(places, key=lambda place: place.row):
        steps = int(min(most or np.inf, *(trace(*episode).steps for episode in episodes)))
        joint.samples[row, column] = steps
        sides = (reduced(episode, steps) for episode in episodes)
        for position, pair in enumerate(zip(*sides, strict=True)):
            if None not in pair:
                joint.values[position, :, row, column] = pair
