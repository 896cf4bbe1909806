"""The looks of a study that may stop early, and the recursions behind them."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.special import ndtr

from robotrial import InputError, stats
from robotrial.analysis.planning.boundaries import looks
from robotrial.protocol.conditions import conditions
from robotrial.stats.sequential import counts
from robotrial.stats.sequential.counts import Bound, worst_level
from robotrial.stats.sequential.estimate import median_unbiased
from robotrial.stats.sequential.normal import Shape, Shapes, crossings

RUNS = {"runs": [0, 1, 2], "checkpoint": "{policy}/{run}.pt"}
ONE_RATE = {"compare": {}, "where": {"policy": "new"}}


@pytest.fixture
def make_looks(make_protocol):
    def make(claim=None, cap=60, setup=None, stopping=None, **tables):
        setup = {"resets": f"1-{cap}", **(setup or {})}
        protocol = make_protocol(claim, setup, stopping={"every": 5, **(stopping or {})}, **tables)
        return looks(protocol, conditions(protocol))

    return make


def crossing_chance(planned, holds, outcomes):
    """By carrying the chance of each pair of counts forward, at one set of true rates."""
    chances, at, total = {(0, 0): 1.0}, {look.resets: look for look in planned}, 0.0
    for n in range(1, planned[-1].resets + 1):
        grown = {}
        for ((k, j), chance), ((dk, dj), step) in product(chances.items(), outcomes.items()):
            grown[k + dk, j + dj] = grown.get((k + dk, j + dj), 0) + chance * step
        chances = {place: chance for place, chance in grown.items() if chance > 1e-14}
        if n in at:
            k, j = np.array(list(chances)).T
            crossed = holds(k, j, n, 2 * ndtr(at[n].support_z) - 1)
            total += np.array(list(chances.values())) @ crossed
            chances = dict(
                item for item, out in zip(chances.items(), crossed, strict=True) if not out
            )
    return total


@pytest.mark.parametrize(("margin", "rule"), [(0, "lower > 0"), (-0.2, "lower > -0.2")])
def test_pairs_hold_the_level_at_any_correlation_and_use_most_of_it(make_looks, margin, rule):
    planned = make_looks({"supported_if": rule, "refuted_if": "upper < -0.2"}, cap=25)

    def holds(k, j, n, confidence):
        return stats.tango(0, k, j, n - k - j, confidence=confidence)[0] > margin

    levels = [
        crossing_chance(planned, holds, {(1, 0): p, (0, 1): p - margin, (0, 0): 1 - 2 * p + margin})
        for p in np.linspace(0, (1 + margin) / 2, 6)
    ]
    assert 0.019 < max(levels) <= 0.025


def test_a_worse_unpaired_side_holds_the_level(make_looks):
    claim = {"supported_if": "upper < 0", "refuted_if": "lower > 0"}
    planned = make_looks(claim | {"interval": "miettinen-nurminen"}, cap=20)

    def holds(k, j, n, confidence):
        return stats.miettinen_nurminen(k, n, j, n, confidence=confidence)[1] < 0

    steps = [(0, 0), (0, 1), (1, 0), (1, 1)]
    levels = [
        crossing_chance(planned, holds, {s: p ** sum(s) * (1 - p) ** (2 - sum(s)) for s in steps})
        for p in (0.1, 0.2, 0.3, 0.4, 0.5)
    ]
    assert 0.019 < max(levels) <= 0.025


def test_one_rate_holds_the_level(make_looks):
    planned = make_looks(ONE_RATE | {"supported_if": "lower > 0.8", "refuted_if": "upper < 0.8"})

    def holds(k, _, n, confidence):
        return stats.clopper_pearson(k, n, confidence=confidence)[0] > 0.8

    assert 0.012 < crossing_chance(planned, holds, {(1, 0): 0.8, (0, 0): 0.2}) <= 0.025


def test_rare_outcomes_hold_the_level_in_a_study_too_large_to_sum(make_looks):
    claim = {"supported_if": "lower > 0.01", "refuted_if": "upper < 0"}
    planned = make_looks(claim, cap=500, stopping={"every": 50})

    def holds(k, j, n, confidence):
        return stats.tango(0, k, j, n - k, confidence=confidence)[0] > 0.01

    assert crossing_chance(planned, holds, {(1, 0): 0.01, (0, 0): 0.99}) <= 0.025


@pytest.mark.parametrize("method", ["tango", "miettinen-nurminen", "wilson"])
def test_the_sum_over_rare_outcomes_mirrors_a_bound_rightly(method):
    bound = Bound("lower", Fraction(9 if method == "wilson" else -1, 10))
    z = np.array([2.6, 2.1])  # At 12 resets, no outcome is more than rare.
    whole = worst_level(method, bound, (6, 12), z - 1.4)
    assert worst_level(method, bound, (6, 12), z - 1.4, rare=True) == pytest.approx(whole)
    assert whole > 0.1


@pytest.mark.parametrize("design", ["one rate", "paired", "unpaired"])
def test_every_study_stops_somewhere(design):
    found = counts.stops(
        design, (3, 7, 12), lambda k, count, against: (count > against + 1) | (k == 2)
    )
    rates = np.array([[0.0, 0.3, 1.0], [0.0, 0.5, 0.0]])
    assert found.means(np.ones((1, len(found.look))), rates) == pytest.approx(1)


def test_the_normal_recursion_gives_published_boundaries():
    """Jennison and Turnbull (2000), tables 2.1 and 2.3: five looks, 0.05 two-sided."""
    shares, fleming = np.arange(1, 6) / 5, Shape(1, 0, 1)
    above, below = crossings(shares, np.full(5, 2.413), np.full(5, -2.413))
    assert (above.sum(), below.sum()) == pytest.approx((0.025, 0.025), abs=1e-4)
    assert Shapes(fleming, fleming).scale(shares, 0.025) == pytest.approx(2.040, abs=0.003)


def test_looks_end_at_the_cap_and_ignore_what_is_assumed(make_looks):
    planned = make_looks(cap=62)
    assert [look.resets for look in planned] == [*range(5, 61, 5), 62]
    assert all(look.futility_z["better"] < look.support_z for look in planned[:-1])
    assert planned == make_looks({"assume": {"rates": {"new": 0.9, "old": 0.1}}}, cap=62)
    without = make_looks(cap=62, stopping={"futility": False})
    assert without == tuple(look.model_copy(update={"futility_z": {}}) for look in planned)


def test_the_most_demanding_claim_sets_the_level(make_protocol):
    claims = {
        "rate": ONE_RATE | {"supported_if": "lower > 0.8", "refuted_if": "upper < 0.8"},
        "pair": {},
    }
    alone = [make_protocol(c | {"name": n}, stopping={"every": 5}) for n, c in claims.items()]
    both = alone[0].model_copy(update={"claims": alone[0].claims + alone[1].claims})
    rate, pair, joint = (looks(p, conditions(p)) for p in (*alone, both))
    assert rate[-1].support_z < pair[-1].support_z == joint[-1].support_z
    assert set(joint[0].futility_z) == set(claims)


def test_a_metric_waits_for_enough_values_and_trainings_for_the_last_look(make_looks):
    assert make_looks({"metric": "steps"}, stopping={"every": 1})[0].resets == 10
    assert make_looks(ONE_RATE | {"metric": "steps"})[0].resets == 30
    assert make_looks(setup=RUNS)[-1].support_z < 2.1 < make_looks()[-1].support_z


def test_a_large_cap_has_few_enough_looks(make_looks):
    sizes = [look.resets for look in make_looks(cap=3001, stopping={"every": 7})]
    assert 100 < len(sizes) <= 150
    assert {size % 7 for size in sizes[:-1]} == {0}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"claims": []}, "this one has none"),
        ({"claim": {"supported_if": "estimate >= 0.1"}}, "however wide"),
        ({"claim": {"supported_if": "lower > 0 or estimate > 0.3"}}, "however wide"),
        ({"claim": {"supported_if": "upper > 0.2"}}, "however wide"),
        ({"claim": {"interval": "wald"}}, "too erratic"),
        ({"factors": {"task": {"a": {}, "b": {"resets": "1-9"}}}}, "equally many"),
    ],
)
def test_what_cannot_stop_soundly_is_refused(make_looks, changes, message):
    with pytest.raises(InputError, match=message):
        make_looks(**changes)


def test_the_adjusted_estimate_is_too_high_in_half_of_all_studies():
    rng, sizes, effect = np.random.default_rng(3), np.array([10, 20, 30]), 0.15
    above, below = [1.8, 1.8], [0.3, 1.0]
    z = (rng.normal(effect, 1, (300, 30)).cumsum(axis=1))[:, sizes - 1] / np.sqrt(sizes)
    ends = (z > [*above, 0]) | (z <= [*below, 0])
    plain, adjusted = [], []
    for path, k in zip(z, ends.argmax(axis=1), strict=True):
        error = sizes[k] ** -0.5
        boundaries = {"stops_above": above[:k], "stops_below": below[:k]}
        plain.append(path[k] * error)
        adjusted.append(median_unbiased(plain[-1], error, resets=sizes[: k + 1], **boundaries))
    assert np.mean(np.array(adjusted) > effect) == pytest.approx(0.5, abs=0.05)
    assert np.mean(np.array(plain) > effect) < 0.43


def test_an_estimate_with_no_earlier_chance_to_stop_is_unchanged():
    never = {"stops_above": [np.inf], "stops_below": [-np.inf]}
    assert median_unbiased(0.3, 0.1, resets=[5, 9], null=-0.1, **never) == pytest.approx(0.3, 1e-3)
