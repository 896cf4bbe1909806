import math
from fractions import Fraction
from itertools import combinations_with_replacement

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial import InputError
from robotrial.protocol.resets import parse_resets, reset_ranges
from robotrial.protocol.rules import Rule, example


def holds(text, estimate, lower=-1, upper=1):
    return Rule.parse(text).holds(estimate, lower, upper)


def test_a_tie_between_counts_and_a_decimal_is_exact():
    difference = Fraction(90, 90) - Fraction(81, 90)
    assert holds("estimate >= 0.10", difference)
    assert not holds("estimate > 0.10", difference)
    assert holds("estimate == 1e-1", difference)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("estimate > 0 or estimate > 1 and estimate > 2", True),
        ("(estimate > 0 or estimate > 1) and estimate > 2", False),
        ("not estimate > 1 and lower < 0", True),
        ("not (estimate > 0 and lower < 0)", False),
        ("0.4 < estimate <= .5", True),
        ("0.5 < estimate", False),
        ("lower >= -1 and\n upper != +2", True),
    ],
)
def test_connectives_bind_as_in_logic(text, expected):
    assert holds(text, Fraction(1, 2)) is expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "lower",
        "lower and upper > 0",
        "lower = 0",
        "lower > upper",
        "lower > 10%",
        "lower > 0,05",
        "lower + 1 > 0",
        "lower > 0 AND upper < 1",
        "lower > 'a'",
        "lower > 1e999",
        "lower in (1, 2)",
        "1 > 0",
        "__import__('os').getcwd() > 0",
        "lower > 0 and " * 50 + "upper > 0",
        "(" * 280 + "lower > 0" + ")" * 280,
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        Rule.parse(text)


def test_a_misspelt_quantity_gets_the_nearest():
    with pytest.raises(InputError, match='Did you mean "estimate"'):
        Rule.parse("estmate > 0")


comparison = st.builds(
    "{} {} {}".format,
    st.sampled_from(["estimate", "lower", "upper"]),
    st.sampled_from(["<", "<=", ">", ">=", "==", "!="]),
    st.sampled_from(["0", "0.5", "1"]),
)
rule = st.recursive(
    comparison,
    lambda part: (
        st.builds("not ({})".format, part)
        | st.builds("({}) {} ({})".format, part, st.sampled_from(["and", "or"]), part)
    ),
    max_leaves=4,
).map(Rule.parse)


@given(rule, rule)
def test_overlap_is_found_exactly_when_a_fine_grid_finds_it(one, other):
    grid = combinations_with_replacement([Fraction(i, 10) for i in range(11)], 3)
    overlap = any(one.holds(e, lo, up) and other.holds(e, lo, up) for lo, e, up in grid)
    found = example(one, other, span=(0, 1))
    assert (found is not None) == overlap
    if found:
        assert one.holds(**found)
        assert other.holds(**found)


def test_overlap_uses_the_order_of_the_interval():
    rules = Rule.parse("lower > 0"), Rule.parse("upper < 0")
    assert example(*rules, span=(-math.inf, math.inf)) is None


@pytest.mark.parametrize(
    "written", ["3-5", " 3 - 5 ", "3\u20135", "3,4,5", [3, "4-5"], range(3, 6)]
)
def test_a_range_of_resets_is_inclusive(written):
    assert parse_resets(written) == (3, 4, 5)


@pytest.mark.parametrize(
    "written", ["5-3", "", [], [1, 1], "1-3,2", [-1], [1.5], [True], 90, "0-99999999999", [[1]]]
)
def test_bad_resets_are_refused(written):
    with pytest.raises(InputError):
        parse_resets(written)


@given(st.lists(st.integers(0, 30), min_size=1, unique=True))
def test_resets_survive_being_written_out(ids):
    assert parse_resets(reset_ranges(ids)) == tuple(ids)
