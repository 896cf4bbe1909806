"""The row-by-row sums against every outcome put through the real interval and `Rule.holds`."""

from fractions import Fraction
from functools import cache
from itertools import product
from math import comb, factorial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial import stats
from robotrial.analysis.planning.criteria import criterion
from robotrial.protocol.rules import Rule
from robotrial.stats.power.exact import exact_probability
from robotrial.stats.power.outcomes import (
    Interval,
    correlation_range,
    one_rate_rows,
    paired_rows,
    unpaired_rows,
)
from robotrial.stats.power.search import LARGEST_SEARCHED, search_exact

comparisons = st.builds(
    "{} {} {}".format,
    st.sampled_from(["estimate", "lower", "upper"]),
    st.sampled_from(["<", "<=", ">", ">=", "==", "!="]),
    st.sampled_from(
        ["-1.5", "-1", "-0.5", "-0.1", "-0.02", "0", "0.1", "0.25", "0.9", "1", f"0.{'3' * 25}"]
    ),
)
rules = st.recursive(
    comparisons,
    lambda parts: (
        st.builds("not ({})".format, parts)
        | st.builds("({}) {} ({})".format, parts, st.sampled_from(["and", "or"]), parts)
    ),
    max_leaves=3,
).map(Rule.parse)
rates = st.sampled_from([0, 0.02, 0.3, 0.5, 0.75, 0.97, 1])
confidences = st.sampled_from([0.6, 0.95, 0.9999])


def binomial(k, n, p):
    return comb(n, k) * p**k * (1 - p) ** (n - k)


def summed(rows, method, confidence, rule):
    return exact_probability(rows, Interval(method, confidence), criterion(rule))[0]


@cache
def ends(method, tables, confidence):
    """To 12 decimals, as a verdict compares them."""
    found = getattr(stats, method.replace("-", "_"))(*np.array(tables).T, confidence=confidence)
    return [[round(Fraction(end), 12) for end in pair] for pair in zip(*found, strict=True)]


@pytest.mark.parametrize("method", ["clopper-pearson", "wilson"])
@given(rules, rates, st.sampled_from([1, 10, 120]), confidences)
def test_one_rate(method, rule, p, n, confidence):
    tables = tuple((k, n) for k in range(n + 1))
    expected = sum(
        binomial(k, n, p) * rule.holds(Fraction(k, n), *interval)
        for k, interval in enumerate(ends(method, tables, confidence))
    )
    found = summed(one_rate_rows(p, n), method, confidence, rule)
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("method", ["miettinen-nurminen", "newcombe", "wald"])
@given(rules, rates, rates, st.sampled_from([(1, 1), (10, 10), (40, 4), (3, 20)]), confidences)
def test_unpaired(method, rule, p1, p0, sizes, confidence):
    n1, n0 = sizes
    tables = tuple((k1, n1, k0, n0) for k1, k0 in product(range(n1 + 1), range(n0 + 1)))
    expected = sum(
        binomial(k1, n1, p1) * binomial(k0, n0, p0)
        for (k1, _, k0, _), interval in zip(tables, ends(method, tables, confidence), strict=True)
        if rule.holds(Fraction(k1, n1) - Fraction(k0, n0), *interval)
    )
    found = summed(unpaired_rows(p1, n1, p0, n0), method, confidence, rule)
    assert found == pytest.approx(expected, abs=1e-9)


@given(rules, rates, rates, st.sampled_from([1, 4, 20]), st.floats(0, 1), confidences)
def test_paired(rule, p1, p0, n, position, confidence):
    least, most = correlation_range(p1, p0)
    correlation = least + position * (most - least)
    both = p1 * p0 + correlation * (p1 * (1 - p1) * p0 * (1 - p0)) ** 0.5
    chances = (1 - p1 - p0 + 2 * both, p1 - both, p0 - both)
    tables = tuple((n - b - c, b, c, 0) for b in range(n + 1) for c in range(n + 1 - b))
    expected = sum(
        factorial(n) * np.prod([p**k / factorial(k) for p, k in zip(chances, table, strict=False)])
        for table, interval in zip(tables, ends("tango", tables, confidence), strict=True)
        if rule.holds(Fraction(table[1] - table[2], n), *interval)
    )
    found = summed(paired_rows(p1, p0, n, correlation), "tango", confidence, rule)
    assert found == pytest.approx(expected, abs=1e-9)


def test_an_estimate_on_the_threshold_counts():
    """In floats, 90/90 - 81/90 is under 0.10."""
    rows = unpaired_rows(1, 90, 0.9, 90)
    rule = Rule.parse("lower > 0 and estimate >= 0.10")
    up_to_the_tie = sum(binomial(k, 90, 0.9) for k in range(82))
    assert summed(rows, "miettinen-nurminen", 0.95, rule) == pytest.approx(up_to_the_tie)


def test_a_million_trials_follow_the_normal_limit():
    rows = unpaired_rows(0.5, 10**6, 0.5, 10**6)
    found = summed(rows, "miettinen-nurminen", 0.95, Rule.parse("lower > 0 or upper < 0"))
    assert found == pytest.approx(0.05, abs=5e-4)


@pytest.mark.parametrize(
    ("method", "text", "truth"),
    [
        ("clopper-pearson", "lower > 0.9", (0.93,)),
        ("wilson", "upper < 0.01", (0.005,)),
        ("wilson", "estimate >= 0.9 and lower > 0.8", (0.905,)),
        ("clopper-pearson", "lower > 0.45 and upper < 0.55", (0.5,)),
        ("miettinen-nurminen", "lower > 0 and estimate >= 0.10", (0.995, 0.88)),
        ("wald", "lower > 0", (0.03, 0.005)),
    ],
)
def test_the_search_finds_what_trying_every_size_finds(method, text, truth):
    def power(sizes):
        one = len(truth) == 1
        rows = (
            one_rate_rows(*truth, sizes) if one else unpaired_rows(truth[0], sizes, truth[1], sizes)
        )
        return exact_probability(rows, Interval(method, 0.95), criterion(Rule.parse(text)))

    sizes = np.arange(1, (LARGEST_SEARCHED if len(truth) == 1 else 800) + 1)
    enough = power(sizes) >= 0.8
    found = search_exact(power, 0.8, sum(p * (1 - p) for p in truth) ** 0.5)
    assert (found.first, found.stable_from) == (sizes[enough][0], sizes[~enough][-1] + 1)
