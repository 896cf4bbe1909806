import tracemalloc

import numpy as np
import pytest

from robotrial.errors import InputError
from robotrial.stats import Block, crossed_bootstrap, crossed_bootstrap_draws, crossed_bootstraps

DRAWS = 1_001


def picked(y, runs, resets):
    return y[runs[:, :, None], resets[:, None, :]].mean(axis=(1, 2))


@pytest.mark.parametrize(("r1", "r0", "n"), [(3, 3, 30), (2, 5, 7), (1, 3, 1), (3, 1, 1_999)])
def test_draws_are_resets_then_the_first_runs_then_the_second(r1, r0, n):
    y1, y0 = np.split(np.random.default_rng(0).normal(size=(r1 + r0, n)), [r1])
    rng = np.random.default_rng(5)
    resets, runs1, runs0 = (rng.integers(0, size, (DRAWS, size)) for size in (n, r1, r0))
    expected = picked(y1, runs1, resets) - picked(y0, runs0, resets)
    blocks = [Block(y1, runs=1, resets=0), Block(y0, runs=0, resets=0, weight=-1)]
    assert crossed_bootstrap_draws(blocks, draws=DRAWS, seed=5) == pytest.approx(expected)
    ends = crossed_bootstrap(blocks, draws=DRAWS, seed=5, confidence=0.8765)
    assert ends == pytest.approx(np.quantile(expected, [0.06175, 0.93825]))


def test_each_task_draws_its_own_resets_and_shared_runs_are_drawn_once():
    a, b = np.random.default_rng(0).normal(size=(2, 3, 9))
    rng = np.random.default_rng(5)
    resets_a, resets_b, runs = (rng.integers(0, size, (DRAWS, size)) for size in (9, 9, 3))
    blocks = [Block(y, runs=0, resets=task, weight=0.5) for task, y in enumerate((a, b))]
    expected = (picked(a, runs, resets_a) + picked(b, runs, resets_b)) / 2
    assert crossed_bootstrap_draws(blocks, draws=DRAWS, seed=5) == pytest.approx(expected)


def test_an_interval_does_not_depend_on_what_is_resampled_beside_it():
    rng = np.random.default_rng(0)
    shapes = [(3, 8), (2, 8), (1, 2_500), (3, 5), (3, 8)] * 3
    estimates = [[Block(rng.normal(size=shape), runs=0, resets=0)] for shape in shapes]
    alone = [crossed_bootstrap(blocks, draws=DRAWS) for blocks in estimates]
    assert np.array(crossed_bootstraps(estimates, draws=DRAWS)) == pytest.approx(np.array(alone))


@pytest.mark.parametrize("resets", [30, 5_000])
def test_an_all_success_cell_has_zero_width(resets):
    assert crossed_bootstrap([Block(np.ones((3, resets)), runs=0, resets=0)]) == pytest.approx(
        (1, 1)
    )


@pytest.mark.parametrize("binary", [True, False])
def test_a_large_cell_keeps_the_bootstraps_mean_and_variance(binary):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(3, 3_000)) + rng.normal(size=3_000)
    y = (y > 0).astype(float) if binary else y
    residuals = y - y.mean(0) - y.mean(1, keepdims=True) + y.mean()
    variance = y.mean(1).var() / 3 + y.mean(0).var() / 3_000 + np.mean(residuals**2) / y.size
    draws = crossed_bootstrap_draws([Block(y, runs=0, resets=0)])
    assert draws.std() == pytest.approx(variance**0.5, rel=0.02)
    assert draws.mean() == pytest.approx(y.mean(), abs=0.03 * variance**0.5)


def test_a_rare_outcome_keeps_its_skew_in_bounded_memory():
    y = np.zeros((1, 500_000))
    y[0, 17] = 1
    tracemalloc.start()
    ends = crossed_bootstrap([Block(y, runs=0, resets=0)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array(ends) * y.size == pytest.approx([0, 3])  # The quantiles of Poisson(1).
    assert peak < 100e6


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((2, 2, 2), {}, "no batch"),
        ((2, 2), {"draws": 0}, "draws"),
        ((2, 2), {"seed": None}, "seed"),
    ],
)
def test_bad_input_is_refused(shape, options, message):
    with pytest.raises(InputError, match=message):
        crossed_bootstrap([Block(np.ones(shape), runs=0, resets=0)], **options)


def test_many_sets_of_fixed_checkpoints_keep_the_bootstraps_mean_and_spread():
    first, second = np.random.default_rng(0).random((2, 150, 1, 20)) < 0.6
    blocks = [
        Block(y, runs=sign, resets=task, weight=sign / 150)
        for sign, side in ((1, first), (-1, second))
        for task, y in enumerate(side)
    ]
    drawn, paired = crossed_bootstrap_draws(blocks), first.astype(float) - second
    assert drawn.mean() == pytest.approx(paired.mean(), abs=4e-4)
    assert drawn.std() == pytest.approx((paired.var(axis=2).sum() / 20) ** 0.5 / 150, rel=0.02)
