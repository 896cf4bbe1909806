"""Reduce pairs of traces on their joint prefixes, reading each trace once and keeping few."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from robotrial.analysis.table import Cell, TrialStatus
from robotrial.evidence.scoring import value_of
from robotrial.evidence.traces import Trace
from robotrial.protocol.metrics import Metric
from robotrial.stats.checks import Floats

MOST_TRACES_HELD = 32

_Episode = tuple[Cell, str | None, int]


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
    """(R, N): the length of each joint prefix, NaN where either trial is excluded."""


class _Place(NamedTuple):
    """One pair of episodes, and where its values go."""

    joint: Joint
    row: int
    column: int
    episodes: tuple[_Episode, ...]


def joints(
    pairs: Iterable[tuple[Cell, Cell]], channels: Channels, most: int | None
) -> dict[tuple[Cell, Cell], Joint]:
    """The diagnostics of each pair of cells, episode by episode.

    A fixed policy's episode is paired with that of every run on the other side.
    """
    found = {}
    # Pairs that have an episode in common, as all those with one baseline do, go together.
    batches: dict[Hashable, list[_Place]] = defaultdict(list)
    for pair in dict.fromkeys(pairs):
        frame = max(pair, key=lambda cell: len(cell.runs))
        resets = [] if frame.resets is None else frame.resets.tolist()
        samples = np.full((len(frame.runs), len(resets)), np.nan)
        values = np.full((len(channels.diagnostics), 2, *samples.shape), np.nan)
        found[pair] = joint = Joint(frame, values, samples)
        excluded = {episode for cell in pair for episode in _excluded(cell)}
        for row in range(len(frame.runs)):
            runs = [(cell, _same_run(cell, frame, row)) for cell in pair]
            for column, reset in enumerate(resets):
                episodes = tuple((cell, run, reset) for cell, run in runs)
                if excluded.isdisjoint(episodes):
                    batches[frame.task, reset].append(_Place(joint, row, column, episodes))
    for batch in batches.values():
        _fill(batch, channels, most)
    return found


def _excluded(cell: Cell) -> list[_Episode]:
    if cell.status is None or cell.resets is None:
        return []
    places = np.argwhere(cell.status == TrialStatus.EXCLUDED)
    return [(cell, cell.runs[row], int(cell.resets[column])) for row, column in places]


def _same_run(cell: Cell, frame: Cell, row: int) -> str | None:
    """The cell's run with that row's checkpoint. Runs that repeat one are paired in order."""
    if len(cell.runs) == 1:
        return cell.runs[0]
    key = frame.run_keys[row]
    alike = [run for run, own in zip(cell.runs, cell.run_keys, strict=True) if own == key]
    return alike[frame.run_keys[:row].count(key)]


def _fill(places: Sequence[_Place], channels: Channels, most: int | None) -> None:
    trace = lru_cache(MOST_TRACES_HELD)(channels.trace)

    @cache
    def reduced(episode: _Episode, steps: int) -> list[float | None]:
        return [value_of(trace(*episode), m, steps) for m in channels.diagnostics.values()]

    for joint, row, column, episodes in sorted(places, key=lambda place: place.row):
        steps = int(min(most or np.inf, *(trace(*episode).steps for episode in episodes)))
        joint.samples[row, column] = steps
        sides = (reduced(episode, steps) for episode in episodes)
        for position, pair in enumerate(zip(*sides, strict=True)):
            if all(value is not None and math.isfinite(value) for value in pair):
                joint.values[position, :, row, column] = pair
