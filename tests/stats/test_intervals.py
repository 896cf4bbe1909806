import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import ndtri, xlogy
from scipy.stats import binom

from robotrial import stats
from robotrial.errors import InputError

Z = ndtri(0.975)
UNPAIRED = [stats.wald, stats.newcombe, stats.miettinen_nurminen]

sizes = st.integers(1, 60) | st.integers(1, 10**6)
counts = sizes.flatmap(lambda n: st.tuples(st.sampled_from([0, n]) | st.integers(0, n), st.just(n)))
pairs = st.tuples(*[st.integers(0, 30)] * 4).filter(sum)


@pytest.mark.parametrize("interval", [stats.clopper_pearson, stats.wilson])
@given(counts)
def test_a_rate_interval_holds_its_estimate_and_mirrors_the_failures(interval, count):
    k, n = count
    lower, upper = interval(k, n)
    assert 0 <= lower <= k / n <= upper <= 1
    assert (lower == 0, upper == 1) == (k == 0, k == n)
    assert interval(n - k, n) == pytest.approx((1 - upper, 1 - lower), abs=1e-12)


@pytest.mark.parametrize("interval", UNPAIRED)
@given(counts, counts)
def test_an_unpaired_interval_holds_its_estimate_and_flips_with_the_sides(interval, first, second):
    lower, upper = interval(*first, *second)
    assert -1 <= lower <= first[0] / first[1] - second[0] / second[1] <= upper <= 1
    assert interval(*second, *first) == pytest.approx((-upper, -lower), abs=1e-6)


@given(pairs)
def test_tango_holds_its_estimate_and_flips_with_the_sides(table):
    a, b, c, d = table
    lower, upper = stats.tango(a, b, c, d)
    assert -1 <= lower <= (b - c) / sum(table) <= upper <= 1
    assert stats.tango(d, c, b, a) == pytest.approx((-upper, -lower), abs=1e-12)


@pytest.mark.parametrize("n", [1, 2, 7, 90, 10**6])
def test_ends_are_exact_at_the_boundaries(n):
    for interval in UNPAIRED:
        assert interval(n, n, 0, 3)[1] == 1
        assert interval(0, n, 3, 3)[0] == -1
    assert stats.tango(0, n, 0, 0)[1] == 1
    assert stats.tango(0, 0, n, 0)[0] == -1


@pytest.mark.parametrize("n", [1, 30, 10**6])
def test_identical_policies_keep_an_interval_of_some_width(n):
    half = Z**2 / (n + Z**2)
    assert stats.tango(n, 0, 0, 0) == pytest.approx((-half, half), rel=1e-8)
    inflated = Z**2 * 2 * n / (2 * n - 1)
    half = inflated / (n + inflated)
    for k in (0, n):
        assert stats.miettinen_nurminen(k, n, k, n) == pytest.approx((-half, half), rel=1e-4)


@given(counts.filter(lambda count: 0 < count[0] < count[1] < 100), st.floats(0.5, 0.9999))
def test_clopper_pearson_ends_leave_the_stated_tails(count, confidence):
    k, n = count
    lower, upper = stats.clopper_pearson(k, n, confidence=confidence)
    tails = binom.sf(k - 1, n, lower), binom.cdf(k, n, upper)
    assert tails == pytest.approx([(1 - confidence) / 2] * 2)


@given(st.integers(0, 12), st.integers(0, 17), st.floats(-0.95, 0.95))
def test_the_unpaired_score_uses_the_likeliest_rates(k1, k0, delta):
    def loss(q):
        return -xlogy([k1, 12 - k1, k0, 17 - k0], [q, 1 - q, q - delta, 1 - q + delta]).sum()

    bounds = max(delta, 0), min(1 + delta, 1)
    q = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 1e-12}).x
    variance = (q * (1 - q) / 12 + (q - delta) * (1 - q + delta) / 17) * 29 / 28
    score = stats.miettinen_nurminen_score(k1, 12, k0, 17, delta)
    assert score == pytest.approx((k1 / 12 - k0 / 17 - delta) / variance**0.5, abs=2e-3)


@pytest.mark.parametrize("delta", [-1, -0.3, 0, 0.1, 1])
def test_scores_decide_as_the_ends_do(delta):
    k1, k0 = np.arange(26)[:, None], np.arange(19)
    b, c = np.nonzero(np.add.outer(np.arange(21), np.arange(21)) <= 20)
    for (lower, upper), score in (
        (
            stats.miettinen_nurminen(k1, 25, k0, 18),
            stats.miettinen_nurminen_score(k1, 25, k0, 18, delta),
        ),
        (stats.tango(20 - b - c, b, c, 0), stats.tango_score(b, c, 20, delta)),
    ):
        assert np.array_equal(lower > delta, score > Z)
        assert np.array_equal(upper < delta, score < -Z)


@pytest.mark.parametrize("interval", [*UNPAIRED, stats.tango])
def test_more_confidence_widens_an_interval(interval):
    narrow, wide = interval(7, 20, 3, 20, confidence=0.8), interval(7, 20, 3, 20, confidence=0.99)
    assert wide[0] < narrow[0] < narrow[1] < wide[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.wilson(20, 17), "20 successes cannot come from 17"),
        (lambda: stats.wilson(0, 0), "n is 0"),
        (lambda: stats.clopper_pearson(0.85, 20), "k is 0.85"),
        (lambda: stats.clopper_pearson([1, np.nan], 20), "k is nan"),
        (lambda: stats.clopper_pearson("many", 20), "must be a number"),
        (lambda: stats.wald(1, 2, -1, 2), "k0 is -1"),
        (lambda: stats.newcombe([1, 2], 5, [1, 2, 3], 5), "do not broadcast"),
        (lambda: stats.wilson(1, 2, confidence=95), "between 0 and 1"),
        (lambda: stats.tango(0, 0, 0, 0), "number of pairs is 0"),
        (lambda: stats.tango_score(3, 3, 5, 0), "more than n"),
        (lambda: stats.miettinen_nurminen_score(1, 2, 1, 2, 10), "delta is 10"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
