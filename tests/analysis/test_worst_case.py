"""No claim wins by dropping out, by being retried, or by an interval of no width."""

import numpy as np
import pytest

from robotrial import stats
from robotrial.errors import InputError
from robotrial.protocol.schema import Contrast
from robotrial.protocol.selection import estimand

A_MINUS_B = {"compare": {"policy": ["a", "b"]}}
LOW = np.linspace(1, 2, 40)
HIGH = np.linspace(9, 7, 40)
LOWER = {"supported_if": "upper < 0", "refuted_if": "upper >= 0", "metric": "peak", **A_MINUS_B}


def first(count):
    return (np.arange(40) < count)[None]


@pytest.fixture
def cell(build):
    def measured(name, values, rows="1" * 40, *, gaps=0, gap=np.nan, **fields):
        peak = np.where(first(gaps), gap, values)
        return build.cell(name, rows, metrics={"peak": peak}, **fields)

    return measured


@pytest.fixture
def decide(build):
    def claim(*cells, span=None, **keys):
        ranges = {"peak": span} if span else {}
        claims = [build.claim(**keys)]
        return build.results(*cells, mode="confirmatory", claims=claims, ranges=ranges).claims[0]

    return claim


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"gaps": 2}, "had no finite value"),
        ({"gaps": 2, "gap": np.inf}, "had no finite value"),
        ({"cut_short": first(2)}, "broke off early"),
        ({"retried": first(2)}, "came after a failed attempt"),
    ],
)
def test_support_must_survive_the_worst_that_the_range_allows(cell, decide, fields, words):
    cells = cell("a", LOW, **fields), cell("b", HIGH)
    unbounded = decide(*cells, **LOWER)
    assert unbounded.verdict == "inconclusive"
    assert f'2 of 40 trials of "a" {words}.' in unbounded.detail
    assert "range = [least, most]" in unbounded.detail
    assert decide(*cells, span=(0, 200), **LOWER).verdict == "inconclusive"
    bounded = decide(*cells, span=(0, 10), **LOWER)
    assert (bounded.verdict, bounded.detail) == ("supported", None)
    assert (bounded.estimate, bounded.upper) == (unbounded.estimate, unbounded.upper)


def test_the_other_side_is_at_its_worst_too_and_needs_only_that_end(cell, decide):
    a = cell("a", LOW)
    assert decide(a, cell("b", HIGH, gaps=2), **LOWER).verdict == "inconclusive"
    assert decide(a, cell("b", HIGH, gaps=2), span=(0, np.inf), **LOWER).verdict == "supported"
    assert decide(a, cell("b", HIGH, gaps=32), span=(0, np.inf), **LOWER).verdict == "inconclusive"


def test_a_rule_that_holds_at_both_extremes_must_hold_between_them(cell, decide):
    rules = LOWER | {"supported_if": "lower > 0 or upper < 0", "refuted_if": "estimate == 0"}
    cells = cell("a", LOW, gaps=30), cell("b", HIGH)
    assert decide(*cells, span=(0, 100), **rules).verdict == "inconclusive"


def test_a_refutation_stands_and_an_exclusion_is_no_gap(cell, decide):
    assert decide(cell("a", HIGH, gaps=2), cell("b", LOW), **LOWER).verdict == "refuted"
    excluded = cell("a", LOW, "xx" + "1" * 38, gaps=2, retried=first(2))
    assert decide(excluded, cell("b", HIGH), **LOWER).verdict == "supported"


@pytest.mark.parametrize(("retried", "verdict"), [(2, "supported"), (14, "inconclusive")])
def test_retried_outcomes_count_against_a_claim_of_success(build, decide, retried, verdict):
    a, b = "1" * 40, "0" * 20 + "1" * 20
    for fields in (({"retried": first(retried)}, {}), ({}, {"retried": first(retried)})):
        cells = build.cell("a", a, **fields[0]), build.cell("b", b, **fields[1])
        claim = decide(*cells, supported_if="lower > 0.1", **A_MINUS_B)
        assert (claim.verdict, claim.estimate) == (verdict, 0.5)


def test_among_successes_pairs_the_resets_on_which_both_succeeded(build, cell, decide):
    a = cell("a", LOW, "0" * 10 + "1" * 30, gaps=10, cut_short=first(10))
    b = cell("b", HIGH, "1" * 35 + "0" * 5)
    assert 'among = "successes"' in decide(a, b, **LOWER).detail
    claim = decide(a, b, among="successes", **LOWER)
    assert claim.estimate == pytest.approx((LOW - HIGH)[10:35].mean())
    assert (claim.verdict, claim.labels) == ("supported", ("successes only: 25 trials a side",))
    asked = Contrast(metric="peak", among="successes", **A_MINUS_B)
    names = [c.name for c in build.results(a, b, contrasts=[asked], metrics=["peak"]).contrasts]
    assert {"a minus b (peak among successes)", "a minus b (peak)"} <= set(names)
    assert estimand(asked, ["policy"]) == "the mean peak among successes of a minus b"


def test_a_success_without_a_value_is_still_a_gap(cell, decide):
    cells = cell("a", LOW, gaps=1), cell("b", HIGH)
    assert decide(*cells, among="successes", **LOWER).verdict == "inconclusive"


def test_success_among_successes_is_refused(build, decide):
    with pytest.raises(InputError, match="needs a metric"):
        decide(build.cell("a", "10"), among="successes")


def test_a_metric_of_0_or_1_gets_the_intervals_of_success(cell, decide):
    ones, mixed = cell("a", np.ones(40)), cell("b", 1.0 - first(10))
    level = decide(ones, metric="peak", supported_if="lower > 0.95")
    assert level.lower == pytest.approx(stats.clopper_pearson(40, 40)[0])
    assert level.verdict == "inconclusive"
    difference = decide(ones, mixed, metric="peak", **A_MINUS_B)
    assert (difference.lower, difference.upper) == pytest.approx(stats.tango(30, 10, 0, 0))


@pytest.mark.parametrize("value", [3.0, -3.0])
def test_an_interval_of_zero_width_decides_nothing(cell, decide, value):
    claim = decide(cell("a", np.full(40, value)), metric="peak")
    assert claim.verdict == "inconclusive"
    assert "zero width" in claim.detail
