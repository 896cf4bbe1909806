"""The crossed t interval, in which both training runs and resets are samples.

It is an assembly of standard parts with no coverage theorem: docs/statistics.md has its formula
and its measured coverage.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from robotrial.errors import InputError, refusal, suggest
from robotrial.extensions import IntervalMethod
from robotrial.stats import checks
from robotrial.stats.blocks import Block, CountBlock, Matrices, lay_out, number_sets
from robotrial.stats.checks import Floats
from robotrial.stats.clusters import Clusters, Origins

Scale = Literal["rate", "difference", "difference of differences", "numeric"]

CROSSED_T = "crossed-t"
SPANS: dict[str, tuple[float, float]] = {
    "rate": (0.0, 1.0),
    "difference": (-1.0, 1.0),
    "difference of differences": (-2.0, 2.0),
    "numeric": (-np.inf, np.inf),
}
_ROUNDING = 1e-9


def crossed_t(
    blocks: Sequence[Block],
    *,
    scale: Scale,
    confidence: float = 0.95,
    origins: Mapping[Any, Origins] | None = None,
) -> tuple[Floats, Floats, Floats]:
    """`(estimate, lower, upper)` of the weighted sum of the blocks' means.

    Each result has the blocks' leading shape, so one call can analyse many simulated studies.
    `scale` says what the estimate is: all but "numeric" are for values from 0 to 1. Where a set has
    one reset nothing is known of its variance, and the interval is the scale's whole range.
    `origins`, by the label of each set of resets, says which resets repeat a start or share an id.

        first = Block(y1, runs="DP", resets="drawer")
        second = Block(y0, runs="ACT", resets="drawer", weight=-1)
        crossed_t([first, second], scale="difference")
    """
    _check_scale(scale)
    tail, layout = checks.upper_tail(confidence), lay_out(blocks)
    run_means = _totals((g, z.mean(axis=-1)) for (g, _), z in layout.matrices.items())
    estimate = _sum(means.mean(axis=-1) for means in run_means)
    resets, welch = effective_resets(layout.reset_sizes), scale == "numeric"
    if origins is not None:
        sets = _kept(origins, layout)
        reset_term = _clustered_term(layout, sets, tail, welch=welch)
        if not welch:
            resets = resets / Clusters(sets).design_effect(_reset_means(layout))
    else:
        reset_term = _reset_term(layout, tail, welch=welch)
    return crossed_ends(estimate, run_term_of(run_means, tail) + reset_term, resets, scale, tail)


def crossed_design_effect(blocks: Sequence[Block], origins: Mapping[Any, Origins]) -> float:
    """How many resets of one estimate of 0/1 outcomes are worth one independent reset."""
    layout = lay_out(blocks)
    return float(Clusters(_kept(origins, layout)).design_effect(_reset_means(layout)))


def _kept(origins: Mapping[Hashable, Origins], layout: Matrices) -> list[Origins]:
    for label, kept in layout.columns.items():
        given = origins.get(label) if isinstance(origins, Mapping) else None
        if not isinstance(given, Origins) or len(given.ids) != len(kept):
            raise InputError(f"origins must map {label!r} to the Origins of {len(kept)} resets.")
    return [origins[label][kept] for label, kept in layout.columns.items()]


def crossed_t_from_counts(
    blocks: Sequence[CountBlock], *, scale: Scale, confidence: float = 0.95
) -> tuple[Floats, Floats, Floats]:
    """`crossed_t` where only each run's count is known.

    The runs may all have met the same starts, so the run term is floored at the binomial term of
    one run's trials. A block with one run has no run term, and adds its binomial term.
    """
    _check_scale(scale)
    tail = checks.upper_tail(confidence)
    tallies = _tallies(blocks)
    rates = [k / n for k, n in tallies]
    sizes = [1 / np.mean(1 / n, axis=-1) for _, n in tallies]
    runs, _ = number_sets("runs", [b.runs for b in blocks], [rate.shape[-1] for rate in rates])
    run_means = _totals(
        (g, b.weight * rate) for g, b, rate in zip(runs, blocks, rates, strict=True)
    )
    fixed, floor = np.zeros(()), np.zeros(())
    for block, rate, size in zip(blocks, rates, sizes, strict=True):
        p = rate.mean(axis=-1)
        variance = block.weight**2 * p * (1 - p) / np.maximum(size - 1, _ROUNDING)
        variance = np.where(size > 1, variance, np.inf)
        fixed, floor = (
            (fixed + variance, floor) if rate.shape[-1] == 1 else (fixed, floor + variance)
        )
    t = stdtrit(binomial_df(sizes), tail)
    squared = np.maximum(run_term_of(run_means, tail), t**2 * floor) + t**2 * fixed
    estimate = _sum(means.mean(axis=-1) for means in run_means)
    return crossed_ends(estimate, squared, effective_resets(sizes), scale, tail)


def _check_scale(scale: object) -> None:
    if not (isinstance(scale, str) and scale in SPANS):
        raise refusal("scale", scale, suggest(scale if isinstance(scale, str) else "", SPANS))


def _tallies(blocks: Sequence[CountBlock]) -> list[tuple[Floats, Floats]]:
    checks.sequence("blocks", blocks, CountBlock, "CountBlock")
    tallies = [checks.proportion(block.successes, block.trials) for block in blocks]
    if not tallies or any(k.ndim == 0 or k.size == 0 for k, _ in tallies):
        raise InputError("give at least one block, each with counts of shape (..., runs).")
    checks.broadcast(**{f"batch {i}": k[..., 0] for i, (k, _) in enumerate(tallies)})
    return tallies


def run_term_of(run_means: Sequence[Floats], tail: float) -> Floats:
    """The training runs' part of the squared half-width: t^2 A."""
    variance, df = _variance_of_sum([means for means in run_means if means.shape[-1] > 1])
    term: Floats = stdtrit(df, tail) ** 2 * variance
    return term


def _reset_term(layout: Matrices, tail: float, *, welch: bool) -> Floats:
    """The resets' part of the squared half-width: t^2 max(0, B - E). Both A and B hold the residual
    variance E, which must count once.

    A numeric metric has no bound on its variance, so one small, noisy set of resets can carry all
    of B. It takes Welch's degrees of freedom. Those of 0/1 outcomes follow from the sizes.
    """
    if min(layout.reset_sizes) == 1:
        return np.array(np.inf)
    between, welch_df = _variance_of_sum(_reset_means(layout))
    residual = _sum(_residual(z) for z in layout.matrices.values() if z.shape[-2] > 1)
    df = welch_df if welch else binomial_df(layout.reset_sizes)
    return np.asarray(stdtrit(df, tail) ** 2 * np.maximum(between - residual, 0), np.float64)


def _clustered_term(
    layout: Matrices, sets: Sequence[Origins], tail: float, *, welch: bool
) -> Floats:
    """`_reset_term` over clusters. It is never less than if no start had been repeated."""
    clusters = Clusters(sets)
    if clusters.fewest_starts == 1:
        return np.array(np.inf)
    means = _reset_means(layout)
    residuals: dict[int, list[tuple[int, Floats]]] = {}
    for (g, t), z in layout.matrices.items():
        if z.shape[-2] > 1:
            residuals.setdefault(g, []).append((t, z - z.mean(axis=-2, keepdims=True)))
    residual = _sum(
        clusters.variance(own).mean(axis=-1) / (layout.run_sizes[g] - 1)
        for g, own in residuals.items()
    )
    variance = np.maximum(clusters.variance(list(enumerate(means))) - residual, 0)
    quantile = stdtrit(clusters.df(means if welch else None), tail)
    term = np.asarray(quantile**2 * variance, np.float64)
    if all(len(np.unique(own.starts)) == len(own.starts) for own in sets):
        return term
    unrepeated = [Origins(own.ids, own.ids) for own in sets]
    return np.maximum(term, _clustered_term(layout, unrepeated, tail, welch=welch))


def _reset_means(layout: Matrices) -> list[Floats]:
    return _totals((t, z.mean(axis=-2)) for (_, t), z in layout.matrices.items())


def binomial_df(sizes: Sequence[Floats | int]) -> Floats:
    """Satterthwaite's degrees of freedom, were each set's outcomes equally variable: sum(N - 1) at
    equal sizes."""
    shares = [np.divide(1, n) for n in sizes]
    spread = _sum(share**2 / np.maximum(n - 1, 1) for share, n in zip(shares, sizes, strict=True))
    return _sum(shares) ** 2 / spread


def effective_resets(sizes: Sequence[Floats | int]) -> Floats:
    """How many resets the sets are worth together. Sets weigh the same whatever their size, so
    small ones count most: sum(N) at equal sizes."""
    return len(sizes) ** 2 / _sum(np.divide(1, n) for n in sizes)


def _variance_of_sum(samples: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The variance of a sum of independent means, with its degrees of freedom (Satterthwaite 1946,
    Biometrics Bull 2)."""
    parts = [(x.var(axis=-1, ddof=1) / x.shape[-1], x.shape[-1] - 1) for x in samples]
    total = _sum(part for part, _ in parts)
    spread = _sum((part / np.where(total > 0, total, 1)) ** 2 / df for part, df in parts)
    return total, 1 / np.where(spread > 0, spread, 1)


def _residual(z: Floats) -> Floats:
    runs, resets = z.shape[-2:]
    centred: Floats = np.subtract(z, z.mean(axis=-1, keepdims=True))
    centred -= centred.mean(axis=-2, keepdims=True)
    squares = np.einsum("...rn,...rn->...", centred, centred)
    variance: Floats = squares / float((runs - 1) * (resets - 1) * runs * resets)
    return variance


def crossed_ends(
    estimate: Floats, squared: Floats, resets: Floats, scale: Scale, tail: float
) -> tuple[Floats, Floats, Floats]:
    """`(estimate, lower, upper)`, from an estimate and its squared half-width."""
    estimate = _within_span(estimate, scale)
    if scale == "rate":
        lower, upper = _rate_ends(estimate, squared)
    else:
        lower, upper = estimate - np.sqrt(squared), estimate + np.sqrt(squared)
    if scale != "numeric":
        # Outcomes that all agree show no variance: keep the width of Wilson's interval for 0 of n.
        least = ndtri(tail) ** 2 / (resets + ndtri(tail) ** 2)
        lower, upper = np.minimum(lower, estimate - least), np.maximum(upper, estimate + least)
    return estimate, np.clip(lower, *SPANS[scale]), np.clip(upper, *SPANS[scale])


def _within_span(estimate: Floats, scale: Scale) -> Floats:
    low, high = SPANS[scale]
    if np.any((estimate < low - _ROUNDING) | (estimate > high + _ROUNDING)):
        raise InputError(
            f'the estimate is outside [{low:g}, {high:g}], the range of scale="{scale}". Check '
            'the weights, or use scale="numeric" for values other than 0 and 1.'
        )
    return np.clip(estimate, low, high)


def _rate_ends(rate: Floats, squared: Floats) -> tuple[Floats, Floats]:
    """Wilson's interval at the number of trials that would give this half-width."""
    known = np.isfinite(squared)
    squared, binomial = np.where(known, squared, 0), rate * (1 - rate)
    k = squared / np.where(binomial > 0, binomial, np.inf)
    centre, half = (rate + k / 2) / (1 + k), np.sqrt(squared + k**2 / 4) / (1 + k)
    return np.where(known, centre - half, 0.0), np.where(known, centre + half, 1.0)


def _totals(parts: Iterable[tuple[int, Floats]]) -> list[Floats]:
    totals: dict[int, Floats] = {}
    for key, part in parts:
        totals[key] = totals[key] + part if key in totals else part
    return list(totals.values())


def _sum(arrays: Iterable[Floats]) -> Floats:
    return sum(arrays, np.zeros(()))


METHOD = IntervalMethod(
    name="crossed t", citation="the crossed t interval", design="other", function=crossed_t
)
