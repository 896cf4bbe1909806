"""The interval of `progress`, which is the crossed t on the scale of a rate."""

import numpy as np
import pytest

from robotrial import stats

PROGRESS = np.linspace(0, 1, 5)
CHANCES = {
    "even": [0.2, 0.2, 0.2, 0.2, 0.2],
    "mostly done": [0.08, 0, 0, 0.12, 0.8],
    "a rare collapse": [0.05, 0, 0, 0.95, 0],
    "all or nothing": [0.4, 0.05, 0.05, 0.05, 0.45],
    "mostly stuck": [0.8, 0.12, 0, 0, 0.08],
}
STUDIES = 4000  # A coverage of 95% then has a standard error of 0.35 points.


def coverage(chances, resets, scale):
    values = np.random.default_rng(0).choice(PROGRESS, (STUDIES, 1, resets), p=chances)
    _, lower, upper = stats.crossed_t([stats.Block(values, runs="a", resets="r")], scale=scale)
    return np.mean((lower <= PROGRESS @ chances) & (PROGRESS @ chances <= upper))


@pytest.mark.parametrize("resets", [10, 20, 50, 100])
def test_the_interval_covers_the_mean_however_skewed_progress_is(resets):
    assert min(coverage(chances, resets, "rate") for chances in CHANCES.values()) > 0.94


def test_an_interval_that_ignores_the_range_misses_a_rare_collapse():
    assert coverage(CHANCES["a rare collapse"], 20, "numeric") < 0.7
