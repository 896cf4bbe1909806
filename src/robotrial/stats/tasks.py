"""The interval of an average over tasks, where the tasks are a sample of those that matter.

It is the t interval of the tasks' own estimates. Their spread cannot show luck that they all share,
from one checkpoint or one reset id, so the covariance between tasks is added.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from robotrial.stats.blocks import Block, CountBlock, lay_out
from robotrial.stats.checks import Floats, upper_tail
from robotrial.stats.clusters import Clusters, Origins
from robotrial.stats.crossed import Scale, crossed_ends


def task_t(
    blocks: Sequence[Block | CountBlock],
    tasks: Sequence[Hashable],
    *,
    scale: Scale,
    confidence: float = 0.95,
    origins: Mapping[Any, Origins] | None = None,
) -> tuple[Floats, Floats, Floats]:
    """`(estimate, lower, upper)` of the weighted sum of the blocks' means, as from `crossed_t`.

    `tasks` has each block's task, of which there are at least two with equal weights.
    """
    tail, count = upper_tail(confidence), len(set(tasks))
    by_runs: dict[Hashable, dict[Hashable, Floats]] = {}
    parts: dict[Hashable, Floats] = {}
    for block, task in zip(blocks, tasks, strict=True):
        means, own = block.weight * _run_means(block), by_runs.setdefault(block.runs, {})
        own[task] = own.get(task, 0) + means
        parts[task] = parts.get(task, 0) + means.mean(axis=-1)
    estimates = count * np.stack(np.broadcast_arrays(*parts.values()))
    shared = _through_runs([list(own.values()) for own in by_runs.values()], tail)
    if origins:
        shared = shared + _through_ids(blocks, tasks, origins, tail)
    between = stdtrit(count - 1, tail) ** 2 * estimates.var(axis=0, ddof=1) / count
    # T (T - 1) covariances with weights 1 / T^2 add up to (T - 1) / T of their mean.
    squared = between + shared * count / (count - 1)
    trials = sum(_resets(block) for block in blocks) * count / len(blocks)
    return crossed_ends(estimates.mean(axis=0), squared, np.asarray(trials), scale, tail)


def _run_means(block: Block | CountBlock) -> Floats:
    if isinstance(block, CountBlock):
        return np.asarray(np.divide(block.successes, block.trials), np.float64)
    return np.asarray(np.nanmean(np.asarray(block.values, np.float64), axis=-1))


def _resets(block: Block | CountBlock) -> float:
    if isinstance(block, CountBlock):
        return float(np.asarray(block.trials, np.float64).mean())
    return float(np.shape(block.values)[-1])


def _through_runs(sets: Sequence[Sequence[Floats]], tail: float) -> Floats:
    """t^2 times the covariance of tasks that the same trainings played.

    `sets` has, for each set of runs, the (..., R) run means of each of its tasks.
    """
    total, spread = np.zeros(()), np.zeros(())
    for own in sets:
        if len(own) > 1 and (runs := own[0].shape[-1]) > 1:
            means = np.stack(own)
            apart = means.var(axis=-1, ddof=1).sum(axis=0)
            part = np.maximum(means.sum(axis=0).var(axis=-1, ddof=1) - apart, 0) / runs
            total, spread = total + part, spread + part**2 / (runs - 1)
    df = np.where(spread > 0, total**2 / np.where(spread > 0, spread, 1), 1)
    return np.asarray(stdtrit(df, tail) ** 2 * total)


def _through_ids(
    blocks: Sequence[Block | CountBlock],
    tasks: Sequence[Hashable],
    origins: Mapping[Any, Origins],
    tail: float,
) -> Floats:
    """t^2 times the covariance of tasks that drew their starts from the same reset ids."""
    played = [block for block in blocks if isinstance(block, Block)]
    layout = lay_out(played)
    task_of = {block.resets: task for block, task in zip(played, tasks, strict=True)}
    labels = list(layout.columns)
    sets = [origins[label][kept] for label, kept in layout.columns.items()]
    clusters = Clusters(sets)
    if clusters.fewest_starts == 1:
        return np.zeros(())
    means = [(t, matrix.mean(axis=-2)) for (_, t), matrix in layout.matrices.items()]
    by_task: dict[Hashable, list[tuple[int, Floats]]] = {}
    for t, values in means:
        by_task.setdefault(task_of[labels[t]], []).append((t, values))
    apart = sum(clusters.variance(own) for own in by_task.values())
    covariance = np.maximum(clusters.variance(means) - apart, 0)
    return np.asarray(stdtrit(clusters.df(None), tail) ** 2 * covariance)
