"""The crossed bootstrap, which resamples runs and resets independently (Owen 2007, AOAS 1).

With few runs it is too narrow, so it describes and never decides.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from robotrial.errors import InputError, refusal
from robotrial.stats import checks
from robotrial.stats.blocks import Block, Matrices, lay_out
from robotrial.stats.checks import Floats
from robotrial.stats.patterns import Multinomial, Normal, sampler

DRAWS = 20_000
MOST_DRAWS = 10_000_000
SEED = 20260929
MOST_RESETS_BY_INDEX = 2_000
"""An estimate with more resets than this, over all its sets, is resampled by pattern."""
MOST_PATTERNS = 256
"""Shared equally among an estimate's sets of resets. A set with more is drawn from a normal."""

_CHUNK = 2**19  # Numbers in a working array: small enough to stay in the processor's cache.
_LARGE_CHUNK = 2**22
_HELD = 2**22  # Statistics kept at once, over all estimates that share their draws.


def crossed_bootstrap(
    blocks: Sequence[Block], *, draws: int = DRAWS, seed: int = SEED, confidence: float = 0.95
) -> tuple[float, float]:
    """The percentile interval of the weighted sum of the blocks' means. Blocks are (R, N).

    A fresh `default_rng(seed)` draws `integers(0, N, (draws, N))` for each set of resets, then
    `integers(0, R, (draws, R))` for each set of runs, in the order that the blocks name them.
    """
    return crossed_bootstraps([blocks], draws=draws, seed=seed, confidence=confidence)[0]


def crossed_bootstraps(
    estimates: Sequence[Sequence[Block]],
    *,
    draws: int = DRAWS,
    seed: int = SEED,
    confidence: float = 0.95,
) -> list[tuple[float, float]]:
    """`crossed_bootstrap` of each estimate. Those of one shape share the work of drawing."""
    checks.sequence("estimates", estimates, object, "lists of Block")
    tail = checks.upper_tail(confidence)
    ends = {}
    for position, statistics in _resample(estimates, draws, seed):
        ends[position] = _quantiles(statistics, tail)
    return [ends[position] for position in range(len(estimates))]


def crossed_bootstrap_draws(
    blocks: Sequence[Block], *, draws: int = DRAWS, seed: int = SEED
) -> Floats:
    """(draws,): the statistics of which `crossed_bootstrap` takes quantiles."""
    return next(_resample([blocks], draws, seed))[1]


def _quantiles(statistics: Floats, tail: float) -> tuple[float, float]:
    """Linear interpolation, as `np.quantile`, whose selection is slower than one sort."""
    ordered = np.sort(statistics)
    places = np.array([1 - tail, tail]) * (len(ordered) - 1)
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    low, high = below + (above - below) * (places % 1)
    return float(low), float(high)


def _resample(
    estimates: Sequence[Sequence[Block]], draws: int, seed: int
) -> Iterator[tuple[int, Floats]]:
    checks.whole("draws", draws, MOST_DRAWS)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise refusal("seed", seed, "Give a whole number from 0.")
    waiting: dict[tuple[int, ...], dict[int, Matrices]] = {}
    for position, blocks in enumerate(estimates):
        layout = lay_out(blocks)
        if any(matrix.ndim != 2 for matrix in layout.matrices.values()):
            raise InputError("the bootstrap takes blocks of shape (runs, resets), with no batch.")
        if sum(layout.reset_sizes) > MOST_RESETS_BY_INDEX:
            yield position, _by_pattern(layout, draws, seed)
            continue
        alike = waiting.setdefault(layout.reset_sizes, {})
        alike[position] = layout
        if len(alike) * draws >= _HELD:
            yield from _by_index(waiting.pop(layout.reset_sizes), draws, seed)
    for alike in waiting.values():
        yield from _by_index(alike, draws, seed)


class _Stream:
    """The indices of consecutive sets, as if each set's were drawn whole, but served in chunks.

    Each set reads from its own copy of the generator, wound on to where its draws begin.
    """

    def __init__(self, rng: Generator, sizes: Sequence[int], draws: int) -> None:
        self._sets = []
        for size in sizes:
            self._sets.append((deepcopy(rng), size))
            for chunk in _chunks(draws, _CHUNK // size):
                rng.integers(0, size, (chunk.stop - chunk.start, size), dtype=np.uint32)

    def next_counts(self, draws: int) -> list[Floats]:
        return [_counts(rng, size, draws) for rng, size in self._sets]


@dataclass(frozen=True, eq=False)
class _Stack:
    """Estimates with the same sets in the same places, so that one product serves them all."""

    positions: list[int]
    runs: _Stream
    matrices: dict[tuple[int, int], Floats]
    """Each is (estimates, R, N)."""
    statistics: Floats

    def fill(self, chunk: slice, reset_counts: Sequence[Floats]) -> None:
        run_counts = self.runs.next_counts(chunk.stop - chunk.start)
        for (g, t), z in self.matrices.items():
            estimates, runs, resets = z.shape
            sums = (z.reshape(-1, resets) @ reset_counts[t]).reshape(estimates, runs, -1)
            totals = np.einsum("erd,rd->ed", sums, run_counts[g])
            self.statistics[:, chunk] += totals / (runs * resets)


def _by_index(layouts: dict[int, Matrices], draws: int, seed: int) -> Iterator[tuple[int, Floats]]:
    """Resample estimates whose sets of resets have the same sizes, in the stated draw order."""
    rng = np.random.default_rng(seed)
    sizes = next(iter(layouts.values())).reset_sizes
    resets = _Stream(rng, sizes, draws)
    stacks = list(_stacks(layouts, rng, draws))
    most_runs = max(sum(layout.run_sizes) for layout in layouts.values())
    most_rows = max(z.shape[0] * z.shape[1] for stack in stacks for z in stack.matrices.values())
    for chunk in _chunks(draws, _CHUNK // (sum(sizes) + most_runs + most_rows)):
        reset_counts = resets.next_counts(chunk.stop - chunk.start)
        for stack in stacks:
            stack.fill(chunk, reset_counts)
    for stack in stacks:
        yield from zip(stack.positions, stack.statistics, strict=True)


def _stacks(layouts: dict[int, Matrices], after_resets: Generator, draws: int) -> Iterator[_Stack]:
    shapes: dict[tuple[tuple[int, ...], tuple[tuple[int, int], ...]], list[int]] = {}
    for position, layout in layouts.items():
        shapes.setdefault((layout.run_sizes, tuple(layout.matrices)), []).append(position)
    for (run_sizes, places), positions in shapes.items():
        matrices = {at: np.stack([layouts[i].matrices[at] for i in positions]) for at in places}
        runs = _Stream(deepcopy(after_resets), run_sizes, draws)
        yield _Stack(positions, runs, matrices, np.zeros((len(positions), draws)))


def _by_pattern(layout: Matrices, draws: int, seed: int) -> Floats:
    """Resample a large estimate at a cost that does not grow as draws times resets."""
    rng = np.random.default_rng(seed)
    sets: dict[int, dict[int, Floats]] = {}
    for (g, t), matrix in layout.matrices.items():
        sets.setdefault(t, {})[g] = matrix
    most = MOST_PATTERNS // len(sets)
    samplers: list[tuple[list[int], Multinomial | Normal]] = []
    mean = variance = 0.0
    for by_g in sets.values():
        source = sampler(np.vstack(list(by_g.values())), most)
        if isinstance(source, Normal) and all(layout.run_sizes[g] == 1 for g in by_g):
            # Fixed checkpoints have fixed weights, so all their normals add up to one.
            mean += source.means.sum()
            variance += np.square(source.root.sum(axis=0)).sum()
        else:
            samplers.append((list(by_g), source))
    statistics = rng.normal(mean, variance**0.5, draws) if variance else np.full(draws, mean)
    trained_runs = sum(size for size in layout.run_sizes if size > 1)
    for chunk in _chunks(draws, _LARGE_CHUNK // (trained_runs + MOST_PATTERNS)):
        count = chunk.stop - chunk.start
        run_counts = [_counts(rng, size, count) for size in layout.run_sizes]
        for groups, run_means in samplers:
            weights = np.vstack([run_counts[g] / layout.run_sizes[g] for g in groups])
            statistics[chunk] += np.einsum("rd,rd->d", weights, run_means.draw(rng, count))
    return statistics


def _counts(rng: Generator, size: int, draws: int) -> Floats:
    """(size, draws): how often each draw picks each of `size` members."""
    if size == 1:  # NumPy takes nothing from the generator for a choice of one.
        return np.broadcast_to(1.0, (1, draws))
    picks = rng.integers(0, size, (draws, size))
    picks *= draws
    picks += np.arange(draws)[:, None]
    counts = np.bincount(picks.ravel(), minlength=size * draws)
    return counts.reshape(size, draws).astype(np.float64)


def _chunks(total: int, length: int) -> Iterator[slice]:
    length = max(length, 1)
    return (slice(start, min(start + length, total)) for start in range(0, total, length))
