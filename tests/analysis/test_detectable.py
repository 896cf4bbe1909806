"""The effect that stands beside an interval that includes zero has the power that it claims."""

import pytest
from scipy.stats import binom

from robotrial.analysis.planning import plan


def detectable(build, first, second):
    return build.results(build.cell("a", first), build.cell("b", second)).contrasts[0].detectable


def power(mean, effect, trials, **design):
    baseline = min(max(mean - effect / 2, 0), 1 - effect)
    return plan(baseline, baseline + effect, trials=trials, tables=False, **design).power


@pytest.mark.parametrize(
    ("first", "second", "trials"),
    [(59, 58, 90), (5, 4, 10), (20, 20, 20), (0, 1, 500), (5000, 5010, 10_000)],
)
def test_one_checkpoint_a_side_agrees_with_plan(build, first, second, trials):
    effect = detectable(build, [(first, trials)], [(second, trials)])
    assert power((first + second) / 2 / trials, effect, trials) == pytest.approx(0.8, abs=0.003)


def test_pairs_agree_with_plan_at_their_observed_correlation(build):
    effect = detectable(build, "1" * 50 + "0" * 50, "1" * 35 + "0" * 15 + "1" * 15 + "0" * 35)
    assert power(0.5, effect, 100, correlation=0.4) == pytest.approx(0.8, abs=0.003)


def test_against_a_perfect_policy_it_takes_four_lost_pairs(build):
    """Tango's statistic is then the square root of the number of failures."""
    effect = detectable(build, "1" * 50, "1" * 50)
    assert binom.sf(3, 50, effect) == pytest.approx(0.8, abs=0.003)


def test_a_design_that_can_detect_nothing_has_none(build):
    assert detectable(build, "11", "10") is None


def test_it_does_not_depend_on_which_side_is_first(build):
    few, many = [(9, 10)], [(80, 100)]
    assert detectable(build, few, many) == detectable(build, many, few)


def test_runs_that_never_fail_allow_for_the_variance_of_a_worse_policy(build):
    perfect = ["1" * 30] * 3
    assert 0.8 < power(1, detectable(build, perfect, perfect), 30, run_sd=0) < 0.9
