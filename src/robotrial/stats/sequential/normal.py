"""Boundaries for a normal estimate that is looked at as its trials come in.

At the share t of all trials, the z statistic times sqrt(t) is Brownian motion. Its `drift` is the
mean of z at the last look. The chance of crossing a boundary comes from carrying its density from
look to look (Armitage, McPherson and Rowe 1969, JRSS A 132).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from robotrial.errors import InputError
from robotrial.stats.checks import Floats
from robotrial.stats.power.signs import Counts

HIGHEST_Z = 7.5  # Beyond it, a double cannot tell the confidence from 1.

_STEPS = 500  # A scale is a whole number of these parts of 1, and so the same on any platform.
_REACH = 6.0  # SDs of the motion and of its steps that are followed
_CELLS_PER_SD = 10
_PATHS = 100_000
_MOST_DF = 8  # More cost time and change little. Taking fewer is on the safe side.


@dataclass(frozen=True)
class Shape:
    """The course of a boundary, as a multiple of its last z: (t + (1 - t)^bend (start + rise t))
    over sqrt(t)."""

    start: float
    rise: float
    bend: float

    def __call__(self, shares: Floats) -> Floats:
        above = (1 - shares) ** self.bend * (self.start + self.rise * shares)
        return np.asarray((shares + above) / np.sqrt(shares))


@dataclass(frozen=True)
class Shapes:
    """The support boundary lies above no effect, and the futility boundary below the effect that
    the study has power for. They meet at the last look (Pampallona and Tsiatis 1994, J Stat Plan
    Inference 42)."""

    support: Shape
    futility: Shape

    def support_z(self, shares: Floats, scale: float) -> Floats:
        """The support boundary that ends at `scale`."""
        return np.minimum(np.round(scale * self.support(shares), 3), HIGHEST_Z)

    def futility_z(self, shares: Floats, scale: float, drift: float) -> Floats:
        below = drift * np.sqrt(shares) - (drift - scale) * self.futility(shares)
        return np.clip(np.round(below, 3), -HIGHEST_Z, self.support_z(shares, scale))

    def scale(self, shares: Floats, level: float) -> float:
        """The last z of the support boundary that has this one-sided level, without futility."""
        never = np.full(len(shares), -np.inf)

        def false_positives(scale: float) -> float:
            return float(crossings(shares, self.support_z(shares, scale), never)[0].sum())

        return least_scale(false_positives, level)

    def drift(self, shares: Floats, scale: float, power: float) -> float:
        """The drift that has this power, when the futility boundary is laid out for it."""
        support = self.support_z(shares, scale)

        def misses(drift: float) -> float:
            futility = self.futility_z(shares, scale, drift)
            return 1 - float(crossings(shares, support, futility, drift)[0].sum())

        return _least(misses, 1 - power, scale, scale + float(ndtri(power)), 3 * HIGHEST_Z)

    def scale_with_t(self, values: Counts, level: float, seed: int) -> float:
        """`scale` for a t interval on so many normal values at each look. Its estimated spread
        wanders from look to look, which gives it more chances to cross."""
        rng = np.random.default_rng(seed)

        def statistics() -> Iterator[tuple[Floats, int]]:
            total, squares = np.zeros(_PATHS), np.zeros(_PATHS)
            for n, step in zip(values.tolist(), np.diff(values, prepend=0), strict=True):
                added = math.sqrt(step) * rng.standard_normal(_PATHS)
                total = total + added
                squares = squares + added**2 / step + rng.gamma((step - 1) / 2, 2, _PATHS)
                yield total / np.sqrt(n * (squares - total**2 / n) / (n - 1)), n - 1

        shares = values / values[-1]
        return self._simulated_scale(shares, level, statistics())

    def scale_with_few(self, shares: Floats, level: float, df: int, seed: int) -> float:
        """`scale_with_t` where the degrees of freedom do not grow, as those of training runs do
        not. The worst case is taken, in which the runs do not differ."""
        rng, df = np.random.default_rng(seed), min(df, _MOST_DF)

        def statistics() -> Iterator[tuple[Floats, int]]:
            paths = np.zeros((df + 1, _PATHS))
            for step in np.diff(shares, prepend=0):
                paths += math.sqrt(step) * rng.standard_normal(paths.shape, dtype=np.float32)
                yield paths[0] / np.sqrt((paths[1:] ** 2).mean(axis=0)), df

        return self._simulated_scale(shares, level, statistics())

    def _simulated_scale(
        self, shares: Floats, level: float, statistics: Iterator[tuple[Floats, int]]
    ) -> float:
        """From many studies' t statistic at each look, with its degrees of freedom."""
        normal, highest = self.scale(shares, level), np.zeros(_PATHS)
        if len(shares) == 1:
            return normal
        for (t, df), course in zip(statistics, self.support(shares), strict=True):
            far = np.flatnonzero(np.abs(t) > normal * course)
            highest[far] = np.maximum(highest[far], -ndtri(stdtr(df, -np.abs(t[far]))) / course)
        # Either end is crossed as often as the other, and hardly ever are both.
        return least_scale(lambda scale: float(np.mean(highest > scale)) / 2, level, normal, normal)


EARLY = Shapes(Shape(0.41, 0.23, 0.46), Shape(0.43, 0.75, 0.29))
"""For the fewest trials on average. `benchmarks/stopping_shapes.py` finds these numbers."""

LATE = Shapes(Shape(1, 0, 0.3), Shape(1, 0, 0.3))
"""Leaves nearly all the level to the last look. It is for studies in which more resets cannot buy
back the power that early looks cost, or whose early intervals cannot be trusted."""


def crossings(
    shares: Floats, upper: Floats, lower: Floats, drift: float = 0.0
) -> tuple[Floats, Floats]:
    """The chance that z first leaves the boundaries at each look: above, and below."""
    steps = np.sqrt(np.diff(shares, prepend=0))
    width = float(np.median(steps)) / _CELLS_PER_SD
    half = math.ceil(_REACH / width)
    places = np.arange(-half, half + 1) * width
    mass = (places == 0).astype(np.float64)
    above, below = np.zeros(len(shares)), np.zeros(len(shares))
    for look, (share, step) in enumerate(zip(shares, steps, strict=True)):
        reach = min(math.ceil(_REACH * step / width), half)
        kernel = np.exp(-((places[half - reach : half + reach + 1] / step) ** 2) / 2)
        mass = np.convolve(mass, kernel / kernel.sum(), "same")
        top, bottom = (z[look] * math.sqrt(share) - drift * share for z in (upper, lower))
        over = np.clip((places - top) / width + 0.5, 0, 1)
        under = np.clip((bottom - places) / width + 0.5, 0, 1 - over)
        above[look], below[look] = mass @ over, mass @ under
        mass = mass * (1 - over - under)
    return above, below


def least_scale(
    false_positives: Callable[[float], float], level: float, guess: float = 0, lowest: float = 0
) -> float:
    """The least last z at which the level holds. It is never under `lowest`, nor under that of a
    single look."""
    single = -float(ndtri(level))
    return _least(false_positives, level, max(single, lowest), guess or 1.15 * single, HIGHEST_Z)


def _least(
    chance: Callable[[float], float], most: float, lowest: float, guess: float, highest: float
) -> float:
    """The least multiple of 1 / _STEPS at which a falling chance is at most `most`. The chance is
    a normal tail, roughly, so its probit says how far to go."""
    short, enough = math.ceil(lowest * _STEPS - 1e-6) - 1, math.floor(highest * _STEPS) + 1
    at, beyond, tries = round(guess * _STEPS), enough, 0
    while enough - short > 1:
        at = min(max(at, short + 1), enough - 1)
        found = chance(at / _STEPS)
        short, enough = (short, at) if found <= most else (at, enough)
        gap = float(ndtri(np.clip(found, ndtr(-8), ndtr(8))) - ndtri(most)) * _STEPS
        tries += 1
        at = (
            (short + enough) // 2
            if tries > 3 and tries % 2 and enough < beyond
            else at + round(gap)
        )
    if enough == beyond:
        raise InputError("no boundary holds the false positives of its interval at these looks.")
    return enough / _STEPS
