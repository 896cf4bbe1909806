"""An estimate written as a weighted sum of means of runs-by-resets matrices."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robotrial.errors import InputError, refusal
from robotrial.stats import checks
from robotrial.stats.checks import Floats


@dataclass(frozen=True, eq=False)
class Block:
    """One cell's trials in an estimate. `values` is (..., R, N): runs by resets, with NaN where a
    trial has no value.

    Blocks with equal `runs` labels have the same checkpoints in the same row order. Blocks with
    equal `resets` labels have the same starts in the same column order. Different labels are
    independent. A block with one row is a fixed checkpoint, and adds no variance from training.
    """

    values: ArrayLike
    _: KW_ONLY
    runs: Hashable
    resets: Hashable
    weight: float = 1.0

    def __post_init__(self) -> None:
        _check_fields(self.weight, runs=self.runs, resets=self.resets)


@dataclass(frozen=True, eq=False)
class CountBlock:
    """A cell whose outcomes are known only as a count a run. `successes` and `trials` are (...,
    R)."""

    successes: ArrayLike
    trials: ArrayLike
    _: KW_ONLY
    runs: Hashable
    weight: float = 1.0

    def __post_init__(self) -> None:
        _check_fields(self.weight, runs=self.runs)


def _check_fields(weight: float, **labels: object) -> None:
    real = isinstance(weight, int | float | np.integer | np.floating)
    if not (real and math.isfinite(checks.numbers("a block's weight", weight))):
        raise refusal("a block's weight", weight, "Give a finite number, such as 1 or -1.")
    for name, label in labels.items():
        try:
            hash(label)
        except TypeError:
            raise refusal(
                name, label, "Give one label for the whole set, such as a name."
            ) from None


@dataclass(frozen=True, eq=False)
class Matrices:
    """Blocks weighted, filled in and summed. Sets are numbered in order of first appearance."""

    run_sizes: tuple[int, ...]
    reset_sizes: tuple[int, ...]
    matrices: dict[tuple[int, int], Floats]
    """By (set of runs, set of resets)."""
    columns: dict[Hashable, NDArray[np.bool_]]
    """By the label of each set of resets, in order: the columns that have a value, and are kept."""


def lay_out(blocks: Sequence[Block]) -> Matrices:
    checks.sequence("blocks", blocks, Block, "Block")
    if not blocks:
        raise InputError("an estimate needs at least one block.")
    values = [_matrix(block) for block in blocks]
    checks.broadcast(**{f"batch {i}": matrix[..., 0, 0] for i, matrix in enumerate(values)})
    runs, run_sizes = number_sets("runs", [b.runs for b in blocks], [v.shape[-2] for v in values])
    resets, widths = number_sets(
        "resets", [b.resets for b in blocks], [v.shape[-1] for v in values]
    )
    seen = [np.zeros(size, dtype=bool) for size in widths]
    for t, matrix in zip(resets, values, strict=True):
        seen[t] |= ~np.isnan(matrix).reshape(-1, matrix.shape[-1]).all(axis=0)
    matrices: dict[tuple[int, int], Floats] = {}
    for block, g, t, matrix in zip(blocks, runs, resets, values, strict=True):
        weighted = block.weight * _filled(matrix if seen[t].all() else matrix[..., seen[t]])
        matrices[g, t] = matrices[g, t] + weighted if (g, t) in matrices else weighted
    columns = dict(zip(dict.fromkeys(block.resets for block in blocks), seen, strict=True))
    return Matrices(run_sizes, tuple(int(kept.sum()) for kept in seen), matrices, columns)


def number_sets(
    what: str, labels: Sequence[Hashable], sizes: Sequence[int]
) -> tuple[list[int], tuple[int, ...]]:
    """The number of each block's set, and the size of each set."""
    found: dict[Hashable, tuple[int, int]] = {}
    for label, size in zip(labels, sizes, strict=True):
        _, expected = found.setdefault(label, (len(found), size))
        if size != expected:
            raise InputError(
                f"blocks with {what}={label!r} have {expected} and {size} {what}. Give different "
                f"labels to blocks that do not share their {what}."
            )
    return [found[label][0] for label in labels], tuple(size for _, size in found.values())


def _matrix(block: Block) -> Floats:
    matrix = checks.numbers("a block's values", block.values)
    if matrix.ndim < 2 or matrix.size == 0:
        raise InputError(f"a block has shape {matrix.shape}. Give (..., runs, resets), not empty.")
    if np.isinf(matrix).any():
        raise InputError("a block's values must be finite. Mark a missing value as NaN.")
    if np.isnan(matrix).all(axis=-1).any():
        raise InputError("a run of a block has no values, so the block has no mean.")
    return matrix


def _filled(matrix: Floats) -> Floats:
    """Linearise each run's mean over its observed resets, as for a ratio estimator.

    A gap takes the run's mean and the other deviations grow by N / observed. The mean stays as it
    was, and its variance is that of the observed trials: a gap adds no precision.
    """
    observed = ~np.isnan(matrix)
    if observed.all():
        return matrix
    mean = np.nanmean(matrix, axis=-1, keepdims=True)
    share = observed.mean(axis=-1, keepdims=True)
    filled: Floats = mean + np.where(observed, matrix - mean, 0) / share
    return filled
