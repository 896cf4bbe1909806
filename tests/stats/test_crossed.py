import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats as scipy_stats
from scipy.special import expit

from robotrial.errors import InputError
from robotrial.stats import Block, CountBlock, crossed_t, crossed_t_from_counts, wilson


def outcomes(resets):
    return arrays(
        np.int8, st.tuples(st.integers(1, 4), st.just(resets)), elements=st.integers(0, 1)
    )


two_sides = st.integers(1, 12).flatmap(lambda n: st.tuples(outcomes(n), outcomes(n)))


def cell(y, scale="rate"):
    return crossed_t([Block(y, runs=0, resets=0)], scale=scale)


def difference(y1, y0, scale="difference", resets=0):
    blocks = [Block(y1, runs=1, resets=0), Block(y0, runs=0, resets=resets, weight=-1)]
    return crossed_t(blocks, scale=scale)


@given(two_sides)
def test_a_rate_is_inside_its_interval_and_mirrors_the_failures(sides):
    estimate, lower, upper = cell(sides[0])
    assert 0 <= lower <= estimate <= upper <= 1
    assert lower < upper
    assert cell(1 - sides[0]) == pytest.approx((1 - estimate, 1 - upper, 1 - lower))


@given(two_sides)
def test_a_difference_flips_with_the_sides_and_ignores_order(sides):
    y1, y0 = sides
    estimate, lower, upper = difference(y1, y0)
    assert -1 <= lower <= estimate <= upper <= 1
    assert difference(y0, y1) == pytest.approx((-estimate, -upper, -lower))
    assert difference(y1[::-1, ::-1], y0[:, ::-1]) == pytest.approx((estimate, lower, upper))


def test_a_batch_equals_its_studies_one_by_one():
    rng = np.random.default_rng(0)
    y1, y0 = rng.random((2, 5, 3, 8)) < 0.7, rng.random((5, 2, 8)) < 0.4
    batch = np.array(difference(y1, y0))
    for i, j in np.ndindex(2, 5):
        assert batch[:, i, j] == pytest.approx(difference(y1[i, j], y0[j]))


def test_one_checkpoint_a_side_gives_the_paired_t_or_welchs():
    x, y = np.random.default_rng(0).normal(size=(2, 1, 15))
    paired = scipy_stats.ttest_rel(x[0], y[0]).confidence_interval()
    assert difference(x, y, "numeric")[1:] == pytest.approx(paired)
    welch = scipy_stats.ttest_ind(x[0, :4], y[0], equal_var=False).confidence_interval()
    assert difference(x[:, :4], y, "numeric", resets=1)[1:] == pytest.approx(welch)


def test_one_reset_bounds_nothing():
    assert cell([[1], [0], [1]])[1:] == (0, 1)
    assert difference([[1]], [[0]]) == (1, -1, 1)
    assert cell([[2.5]], "numeric") == (2.5, -np.inf, np.inf)


def test_a_gap_adds_no_precision():
    values = np.random.default_rng(0).normal(size=(3, 10))
    padded = np.hstack([values, np.full((3, 30), np.nan)])
    assert cell(padded, "numeric") == pytest.approx(cell(values, "numeric"))


def test_with_gaps_resets_are_averaged_before_runs():
    assert cell([[1, np.nan, np.nan, np.nan], [0, 0, 0, 1]])[0] == pytest.approx(0.625)


def test_a_large_task_does_not_hide_how_little_a_small_one_shows():
    blocks = [Block(np.ones((1, n)), runs=0, resets=n, weight=0.5) for n in (5, 1000)]
    assert crossed_t(blocks, scale="rate")[1] < 0.85


def test_at_three_runs_a_null_difference_rarely_fires():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(2, 10_000, 3, 1)) * 0.5 + rng.normal(size=(10_000, 1, 30))
    _, lower, _ = difference(*(rng.random(logits.shape) < expit(logits)))
    assert 0.005 < np.mean(lower > 0) < 0.025


def test_runs_with_equal_counts_are_no_surer_than_one_run():
    _, lower, upper = crossed_t_from_counts([CountBlock([15] * 10, 30, runs=0)], scale="rate")
    assert lower < wilson(15, 30)[0] < wilson(15, 30)[1] < upper
    assert (lower, upper) == pytest.approx(wilson(15, 30), abs=0.01)


def test_counts_that_differ_widely_give_welchs_interval_over_runs():
    k1, k0 = np.array([20, 35, 50, 30]), np.array([45, 60, 30])
    blocks = [CountBlock(k1, 100, runs=1), CountBlock(k0, 100, runs=0, weight=-1)]
    welch = scipy_stats.ttest_ind(k1 / 100, k0 / 100, equal_var=False).confidence_interval()
    assert crossed_t_from_counts(blocks, scale="difference")[1:] == pytest.approx(welch)


@given(st.integers(0, 9), st.integers(0, 4))
def test_one_runs_count_says_all_that_its_unpaired_outcomes_do(k1, k0):
    counts = [CountBlock([k1], 9, runs=1), CountBlock([k0], 4, runs=0, weight=-1)]
    expected = difference([np.arange(9) < k1], [np.arange(4) < k0], resets=1)
    assert crossed_t_from_counts(counts, scale="difference") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: crossed_t([], scale="rate"), "at least one block"),
        (lambda: cell([1, 0, 1]), r"shape \(3,\)"),
        (lambda: cell([[1, 0], [np.nan, np.nan]]), "has no values"),
        (lambda: cell([[1, np.inf]], "numeric"), "must be finite"),
        (lambda: cell([[3, 4]]), "outside"),
        (lambda: cell([[1, 0]], "rates"), 'Did you mean "rate"'),
        (lambda: difference([[1, 0]], [[1, 0, 1]]), "have 2 and 3 resets"),
        (lambda: crossed_t_from_counts([CountBlock(1, 2, runs=0)], scale="rate"), "shape"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
