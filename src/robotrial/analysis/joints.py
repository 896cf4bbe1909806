"""Reduce matched traces on their joint prefixes, reading each trace once and keeping few."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from robotrial.analysis.table import Cell, TrialStatus
from robotrial.evidence.scoring import value_of
from robotrial.evidence.traces import Trace
from robotrial.protocol.metrics import Metric
from robotrial.stats.checks import Floats

MOST_TRACES_HELD = 32

_Episode = tuple[Cell, str | None, int]
_Runs = list[tuple[int, str | None]]  # Each run, after its row in the frame.


@dataclass(frozen=True)
class Channels:
    """The diagnostics that a protocol declares, and the way to the traces."""

    diagnostics: Mapping[str, Metric]
    trace: Callable[[Cell, str | None, int], Trace]
    """By cell, run and reset."""
    rate_hz: Callable[[Cell], float | None]


@dataclass(frozen=True, eq=False)
class Joint:
    """Two cells, episode by episode. A *match* is a set of episodes that share one prefix."""

    frames: tuple[Cell, Cell]
    """For each side, the cell whose runs and resets its values have."""
    values: tuple[Floats, ...]
    """For each side (diagnostics, R, N), NaN throughout a match in which a side has no value."""
    exposures: list[Floats]
    """For each match (diagnostics,): the length of its prefix, or zero where it has no value."""


class _Place(NamedTuple):
    """One episode, and where its values go."""

    episode: _Episode
    row: int
    column: int


class _Match(NamedTuple):
    joint: Joint
    sides: list[list[_Place]]


def joints(
    pairs: Iterable[tuple[Cell, Cell]], channels: Channels, most: int | None
) -> dict[tuple[Cell, Cell], Joint]:
    """The diagnostics of each pair of cells, which must have the same resets.

    An episode is matched with that of its own checkpoint on the other side, and a fixed policy's
    with that of every run. Between separate trainings, all episodes of a reset are one match.
    """
    found = {}
    # Matches that have an episode in common, as all those with one baseline do, go together.
    batches: dict[Hashable, list[_Match]] = defaultdict(list)
    for pair in dict.fromkeys(pairs):
        frames, groups = _matched_runs(*pair)
        columns = [{reset: at for at, reset in enumerate(_resets(frame))} for frame in frames]
        values = tuple(
            np.full((len(channels.diagnostics), len(frame.runs), len(own)), np.nan)
            for frame, own in zip(frames, columns, strict=True)
        )
        found[pair] = joint = Joint(frames, values, [])
        excluded = {episode for cell in pair for episode in _excluded(cell)}
        for group, reset in product(groups, columns[0]):
            sides = [
                [
                    _Place((cell, run, reset), row, column[reset])
                    for row, run in runs
                    if (cell, run, reset) not in excluded
                ]
                for cell, runs, column in zip(pair, group, columns, strict=True)
            ]
            if all(sides):
                batches[frames[0].task, reset].append(_Match(joint, sides))
    for batch in batches.values():
        _fill(batch, channels, most)
    return found


def _matched_runs(*pair: Cell) -> tuple[tuple[Cell, Cell], list[list[_Runs]]]:
    """The frame of each side, and the groups of runs that are matched."""
    first, second = pair
    if min(len(first.runs), len(second.runs)) > 1 and (
        sorted(first.run_keys) != sorted(second.run_keys)
    ):
        return (first, second), [[list(enumerate(cell.runs)) for cell in pair]]
    frame = max(pair, key=lambda cell: len(cell.runs))
    rows = range(len(frame.runs))
    return (frame, frame), [[[(row, _same_run(c, frame, row))] for c in pair] for row in rows]


def _resets(cell: Cell) -> list[int]:
    return [] if cell.resets is None else cell.resets.tolist()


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


def _fill(matches: Sequence[_Match], channels: Channels, most: int | None) -> None:
    trace = lru_cache(MOST_TRACES_HELD)(channels.trace)

    @cache
    def reduced(episode: _Episode, steps: int) -> list[float | None]:
        return [value_of(trace(*episode), m, steps) for m in channels.diagnostics.values()]

    for joint, sides in sorted(matches, key=lambda match: match.sides[0][0].row):
        lengths = (trace(*place.episode).steps for side in sides for place in side)
        steps = int(min(most or np.inf, *lengths))
        found = [np.array([reduced(p.episode, steps) for p in side], float) for side in sides]
        known = np.all([np.isfinite(side).any(axis=0) for side in found], axis=0)
        joint.exposures.append(steps * known.astype(float))
        for values, places, side in zip(joint.values, sides, found, strict=True):
            for (_, row, column), own in zip(places, side, strict=True):
                values[known, row, column] = own[known]
