"""Find the size at which power reaches a target."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from robotrial.stats.checks import Floats
from robotrial.stats.intervals import critical_z
from robotrial.stats.power.signs import Counts

LARGEST_SEARCHED = 10_000

_ALWAYS_TRIED = 64
_LADDER_RATIO = 1.2
_TOOTH_MARGIN = 1.5
_BATCH = 400  # sizes evaluated at once, which bounds memory
_SIMULATED_LADDER = (2, 8, 32, 128, 512, 2048, LARGEST_SEARCHED)
_SIMULATED_RESOLUTION = 1.03  # Monte Carlo error blurs sizes that are closer than this ratio.


@dataclass(frozen=True)
class SizeSearch:
    first: int | None
    """The smallest size that reaches the target."""
    stable_from: int | None
    """From here up to LARGEST_SEARCHED, no size falls short again."""
    best_size: int
    best_power: float
    """The highest power among the sizes tried."""


def search_exact(power: Callable[[Counts], Floats], target: float, spread: float) -> SizeSearch:
    """Try every size up to LARGEST_SEARCHED at which power is near the target.

    Exact power is saw-toothed because counts are whole. A tooth is one count high: on the probit
    scale, 1 / (spread sqrt(n)), where `spread` is the SD of one trial's share of the count. A gap
    between two sizes is skipped only if both lie well over a tooth to one side of the target.
    """
    steps = int(np.log(LARGEST_SEARCHED / _ALWAYS_TRIED) / np.log(_LADDER_RATIO)) + 2
    ladder = np.geomspace(_ALWAYS_TRIED, LARGEST_SEARCHED, steps).round().astype(np.int64)
    untried = np.concatenate([np.arange(1, _ALWAYS_TRIED), ladder])
    sizes, powers = untried[:0], np.empty(0)
    while len(untried):
        found = [power(untried[at : at + _BATCH]) for at in range(0, len(untried), _BATCH)]
        sizes, order = np.unique(np.concatenate([sizes, untried]), return_index=True)
        powers = np.concatenate([powers, *found])[order]
        untried = _doubtful_midpoints(sizes, powers, target, spread)
    enough = powers >= target
    stays = np.logical_and.accumulate(enough[::-1])[::-1]
    best = int(np.argmax(powers))
    return SizeSearch(
        int(sizes[enough][0]) if enough.any() else None,
        int(sizes[stays][0]) if stays.any() else None,
        int(sizes[best]),
        float(powers[best]),
    )


def _doubtful_midpoints(sizes: Counts, powers: Floats, target: float, spread: float) -> Counts:
    probits = ndtri(np.clip(powers, 1e-9, 1 - 1e-9))
    teeth = (probits - ndtri(target)) * spread * np.sqrt(sizes)
    side = np.sign(teeth) * (np.abs(teeth) > _TOOTH_MARGIN)
    doubtful = (side[:-1] * side[1:] <= 0) & (np.diff(sizes) > 1)
    return np.asarray((sizes[:-1] + sizes[1:])[doubtful] // 2)


def search_simulated(power: Callable[[int], float], target: float) -> SizeSearch:
    """Climb until the target is passed, then bisect. Noise hides teeth, so none is sought."""
    powers: dict[int, float] = {}
    short, enough = _SIMULATED_LADDER[0] - 1, None
    for size in _SIMULATED_LADDER:
        powers[size] = power(size)
        if powers[size] >= target:
            enough = size
            break
        short = size
    while enough is not None and enough > max(short + 1, short * _SIMULATED_RESOLUTION):
        size = min(max(round((short * enough) ** 0.5), short + 1), enough - 1)
        powers[size] = power(size)
        short, enough = (short, size) if powers[size] >= target else (size, enough)
    best = max(powers, key=powers.__getitem__)
    return SizeSearch(enough, None, best, powers[best])


def textbook_size(
    mean_rate: float, effect: float, *, power: float = 0.8, confidence: float = 0.95
) -> float:
    """Independent trials a side for a two-sided z test against zero, before rounding up."""
    z = critical_z(confidence) + float(ndtri(power))
    return 2 * mean_rate * (1 - mean_rate) * (z / effect) * (z / effect)
