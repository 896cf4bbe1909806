from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import binom, ttest_1samp

from robotrial import stats
from robotrial.stats.collapse import chance_missed, erasing_share, runs_to_rule_out
from robotrial.stats.intervals import critical_z
from robotrial.stats.letters import letters
from robotrial.stats.simultaneous import AllPairs, confidence_of_each
from robotrial.stats.tasks import task_t


@pytest.mark.parametrize(
    ("means", "confidence", "quantile"),
    [(2, 0.95, 2.772), (3, 0.95, 3.314), (5, 0.95, 3.858), (20, 0.95, 5.012), (10, 0.99, 5.157)],
)
def test_the_level_is_that_of_the_published_studentized_range(means, confidence, quantile):
    z = critical_z(confidence_of_each([AllPairs(means)], confidence))
    assert z * 2**0.5 == pytest.approx(quantile, abs=1e-3)


def test_estimated_variances_and_separate_contrasts_get_bonferronis_level():
    assert confidence_of_each([AllPairs(5, known_variance=False)], 0.95) == pytest.approx(0.995)
    assert confidence_of_each([AllPairs()] * 4, 0.9) == pytest.approx(0.975)


def test_far_in_the_tail_the_range_comes_to_bonferronis_bound():
    level = confidence_of_each([AllPairs(5)], 1 - 1e-9)
    assert 1 < (1 - level) / 1e-10 < 1.01


@pytest.mark.parametrize("trials", [13, 20, 25, 50])
def test_equal_counts_are_told_apart_no_more_often_than_the_level_allows(trials):
    counts = np.array(list(product(range(trials + 1), repeat=3)))
    scores = [
        stats.miettinen_nurminen_score(counts[:, i], trials, counts[:, j], trials, 0)
        for i, j in combinations(range(3), 2)
    ]
    z = critical_z(confidence_of_each([AllPairs(3, trials=trials)], 0.95))
    apart = counts[np.abs(scores).max(axis=0) > z]
    chances = binom.pmf(np.arange(trials + 1), trials, np.arange(1, 11)[:, None] / 20)
    assert 0.03 < chances[:, apart].prod(axis=2).sum(axis=1).max() <= 0.05


def test_two_share_a_letter_exactly_when_they_are_not_apart():
    rng = np.random.default_rng(0)
    for size, share in product((1, 3, 8, 40), (0, 0.2, 0.6, 1)):
        apart = np.triu(rng.random((size, size)) < share, 1)
        found = letters(apart | apart.T)
        assert all(found)
        assert found[0][0] == "a"
        for i, j in combinations(range(size), 2):
            assert set(found[i]).isdisjoint(found[j]) == apart[i, j]


def test_a_ladder_gets_the_usual_letters():
    steps = np.arange(5)
    assert letters(abs(steps[:, None] - steps) > 2) == ["a", "ab", "abc", "bc", "c"]


def test_unrelated_tasks_get_the_t_interval_of_their_means():
    values = np.random.default_rng(0).normal(size=(6, 1, 9))
    blocks = [stats.Block(y, runs=t, resets=t, weight=1 / 6) for t, y in enumerate(values)]
    _, *ends = task_t(blocks, range(6), scale="numeric")
    assert ends == pytest.approx(ttest_1samp(values.mean(axis=(1, 2)), 0).confidence_interval())


def test_tasks_that_copy_each_other_are_worth_one():
    runs = np.array([[0.0, 0.0], [1.0, 1.0], [5.0, 5.0]])
    blocks = [stats.Block(runs, runs="same", resets=t, weight=1 / 4) for t in range(4)]
    _, *ends = task_t(blocks, range(4), scale="numeric")
    assert ends == pytest.approx(ttest_1samp(runs[:, 0], 0).confidence_interval())
    resets, ids = runs.T[:1], np.arange(3)
    blocks = [stats.Block(resets, runs=t, resets=t, weight=1 / 4) for t in range(4)]
    origins = dict.fromkeys(range(4), stats.Origins(ids, ids))
    assert task_t(blocks, range(4), scale="numeric", origins=origins)[1:] == pytest.approx(ends)


def test_three_runs_miss_a_fifth_half_of_the_time():
    share = erasing_share(0.15, 0.75)
    assert chance_missed(share, 3) == pytest.approx(0.512)
    assert runs_to_rule_out(share) == 14
    assert runs_to_rule_out(1) == 1
