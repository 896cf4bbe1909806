"""`plan` from rates: what each kind of rule gives, and what is refused."""

import json
import re

import numpy as np
import pytest

from robotrial import plan
from robotrial.errors import InputError
from robotrial.report.formats.terminal import document_text
from robotrial.report.planning.outline import plan_outline
from robotrial.report.planning.sentences import answer, chance, risks

RULE = "lower > 0 and estimate >= 0.10"


@pytest.mark.parametrize(
    ("rates", "rule", "null", "about"),
    [
        ((0.55, 0.75), RULE, 0, 0.025),
        ((0.55, 0.75), "lower > 0.10", 0.1, 0.025),
        ((0.55, 0.75), "not lower <= 0", 0, 0.025),
        ((0.55, 0.75), "lower > 0 or upper < 0", 0, 0.05),
        ((0.55, 0.75), "estimate > 0", 0, 0.48),
        ((0.75, 0.55), "upper < -0.05", -0.05, 0.025),
        ((0.7, 0.7), "lower > -0.10", -0.1, 0.025),
        ((0.7, 0.7), "lower > -0.10 and upper < 0.01", 0.01, 0.0),
    ],
)
def test_false_positives_are_counted_where_the_claim_is_just_false(rates, rule, null, about):
    found = plan(*rates, supported_if=rule, trials=200, tables=False)
    assert found.false_positive == pytest.approx(about, abs=0.006)
    assert about == 0 or found.false_positive_at == null
    assert any("far over" in note for note in found.notes) == (about > 0.1)


def test_equivalence_takes_the_worse_of_its_two_margins():
    found = plan(0.9, 0.9, supported_if="lower > -0.05 and upper < 0.15", tables=False)
    at_margins = {o.effect: o.supported for o in found.outcomes[1:]}
    assert {-0.05, 0.15} == set(at_margins)
    assert found.false_positive == max(at_margins.values())


def test_a_rule_that_excludes_nothing_has_no_false_positive_rate():
    found = plan(0.5, 0.5, supported_if="lower <= 0 <= upper", trials=30, tables=False)
    assert (found.false_positive, found.detectable) == (None, None)
    assert any("excludes no true value" in note for note in found.notes)


def test_one_rate():
    found = plan(rate=1, supported_if="lower > 0.95", tables=False)
    assert 0.025 ** (1 / found.trials_per_arm) > 0.95 > 0.025 ** (1 / (found.trials_per_arm - 1))
    assert found.false_positive == pytest.approx(0.95**found.trials_per_arm)
    assert (found.formula, found.interval) == (None, "clopper-pearson")


@pytest.mark.parametrize("design", [{}, {"correlation": 0.2}, {"interval": "newcombe"}])
def test_swapping_the_sides_mirrors_the_plan(design):
    up, down = plan(0.4, 0.7, tables=False, **design), plan(0.7, 0.4, tables=False, **design)
    assert (up.supported_if, down.supported_if) == ("lower > 0", "upper < 0")
    assert (up.trials_per_arm, up.stable_from) == (down.trials_per_arm, down.stable_from)
    assert (up.power, up.false_positive) == pytest.approx((down.power, down.false_positive))
    assert down.detectable < 0 < up.detectable


@pytest.mark.parametrize(
    ("rule", "outwards"), [(RULE, 1), ("lower > -0.1", 1), ("upper < 0", -1), ("upper < 0.3", -1)]
)
def test_the_detectable_effect_is_where_power_passes_the_target(rule, outwards):
    def at(effect):
        return plan(0.55, 0.55 + effect, supported_if=rule, trials=60, power=0.9, tables=False)

    effect = at(0.2).detectable
    assert at(effect).power >= 0.9 > at(effect - outwards * 0.002).power


def test_no_effect_is_detectable_with_two_trials():
    assert plan(0.5, 0.9, trials=2, tables=False).detectable is None


@pytest.mark.parametrize(("baseline", "candidate", "limit"), [(0.9, 0.99, 0), (0.55, 0.65, 0.5)])
def test_a_rule_that_the_truth_does_not_clear_never_reaches_the_target(baseline, candidate, limit):
    found = plan(baseline, candidate, supported_if=RULE)
    assert (found.trials_per_arm, found.stable_from, found.power) == (None, None, None)
    assert found.limit_power == limit
    assert "never reaches 80%" in answer(found)
    assert max(found.best.power, *(point.power for point in found.power_curve)) < 0.8


def test_a_size_beyond_the_search_is_not_called_impossible():
    said = answer(plan(0.5, 0.505, tables=False))
    assert "no size up to 10,000" in said
    assert "never" not in said


def test_power_that_only_a_small_study_has_is_called_luck():
    found = plan(0, 0.85, supported_if="estimate >= 0.9", tables=False)
    assert (found.trials_needed, found.stable_from) == (1, None)
    assert any("luck" in note for note in found.notes)


def test_says_what_support_would_not_show():
    assert any('"lower > 0.1"' in note for note in plan(0.55, 0.75, supported_if=RULE).notes)
    assert plan(0.55, 0.75, supported_if="lower > 0").notes == ()


def test_every_table_entry_is_the_power_of_its_own_plan():
    found = plan(0.75, 0.95, supported_if=RULE, trials=50)
    for outcome in (*found.sensitivity[::5], *found.effect_curve[::12]):
        alone = plan(*outcome.rates[::-1], supported_if=RULE, trials=50, tables=False)
        assert outcome.supported == pytest.approx(alone.power)
    on_curve = {point.trials: point.power for point in found.power_curve}
    assert on_curve[50] == pytest.approx(found.power)


@pytest.mark.parametrize(
    "settings",
    [
        {"baseline": 0, "candidate": 1},
        {"baseline": 1, "candidate": 1, "trials": 1},
        {"baseline": 0, "candidate": 1e-300, "trials": 5, "correlation": 0},
        {"baseline": 0.5, "candidate": 0.5, "trials": 9, "correlation": 1},
        {"baseline": np.float64(0), "candidate": 1, "trials": np.int64(1), "run_sd": 0.1},
        {"rate": 0, "supported_if": "upper < 0.5", "seconds_per_trial": 90, "budget_hours": 0.01},
    ],
)
def test_boundaries_give_finite_figures_and_sentences(settings):
    found = plan(**settings)
    data = json.loads(json.dumps(found.to_json(), allow_nan=False))
    assert 0 <= data["power"] <= 1
    assert all(sentence.endswith((".", '."')) for sentence in (answer(found), *risks(found)))


def test_a_near_miss_is_not_rounded_up_to_the_target():
    assert [chance(p, 0.8) for p in (0.79996, 0.8, 0.99999)] == ["79.996%", "80.0%", ">99.9%"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"baseline": 55}, "`baseline` cannot be 55. Write a percentage as a fraction: 0.55"),
        ({"candidate": float("nan")}, "`candidate` cannot be nan"),
        ({"candidate": "0.7"}, "`candidate` cannot be '0.7'"),
        ({"candidate": None}, "got `baseline`. Give"),
        ({"candidate": 0.55}, "both 0.55"),
        ({"rate": 0.5}, "`rate` alone"),
        ({"correlation": 0.9}, "0.9 is impossible .* -0.522 to 0.638"),
        ({"correlation": -0.2, "run_sd": 0.1}, "from 0 to 1"),
        ({"trials": 0}, "`trials` cannot be 0"),
        ({"trials": 10**12}, "1 to 1,000,000"),
        ({"trials": 9.5}, "whole number"),
        ({"power": 80}, "fraction: 0.8"),
        ({"confidence": 95}, "fraction: 0.95"),
        ({"supported_if": "lower > 10"}, "can never hold"),
        ({"supported_if": "lowr > 0"}, 'Did you mean "lower"'),
        ({"refuted_if": "estimate < 0.05"}, "both hold"),
        ({"interval": "wilson"}, "Use miettinen-nurminen, newcombe, wald"),
        ({"interval": "wald", "run_sd": 0.1}, "Use crossed-t"),
        ({"runs": 3}, "need `run_sd`"),
        ({"runs": 1, "run_sd": 0.1}, "2 or more `runs`"),
        ({"runs": 5000, "run_sd": 0.1}, "1 to 100"),
        ({"run_sd": 0.45}, "under 0.433"),
        ({"budget_hours": 9}, "needs `seconds_per_trial`"),
        ({"cells": 1, "seconds_per_trial": 90}, "from 2"),
        ({"seconds_per_trial": -1}, "cannot be -1"),
        ({"baseline": None, "candidate": None, "rate": 0.9}, "needs a rule"),
    ],
)
def test_bad_input_names_the_value_and_the_mend(settings, message):
    with pytest.raises(InputError, match=message):
        plan(**{"baseline": 0.55, "candidate": 0.75, **settings})


@pytest.mark.parametrize(
    ("arguments", "flaw"),
    [
        ({"rate": 0.9, "supported_if": "estimate >= 0.85"}, "estimate alone"),
        ({"rate": 0.9, "supported_if": "estimate >= 0.85", "trials": 50}, "estimate alone"),
        (
            {"baseline": 0.55, "candidate": 0.75, "supported_if": "estimate > 0.1"},
            "but the false-positive rate is",
        ),
        ({"baseline": 0.5, "candidate": 0.5, "supported_if": "upper >= 0"}, "excludes no value"),
        ({"rate": 0.9, "supported_if": "upper > 0.95"}, "excludes no value|by luck"),
    ],
)
def test_a_rule_that_a_tiny_study_meets_is_given_no_size(arguments, flaw):
    found = plan(**arguments, tables=False)
    assert re.search(flaw, answer(found))
    assert "takes" not in answer(found)
    assert "set resets" not in " ".join(document_text(plan_outline(found)).split())


def test_a_size_with_many_false_positives_is_never_given_without_them():
    found = plan(0.05, 0.95, interval="wald", tables=False)
    assert answer(found).endswith("but the false-positive rate is 25.0%.")
