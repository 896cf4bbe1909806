"""Sizes and powers that were computed independently of this package."""

import pytest
from scipy.special import ndtr

from robotrial import plan
from robotrial.stats.power.search import textbook_size

RULE = "lower > 0 and estimate >= 0.10"
INTERVALS = ("wald", "newcombe", "miettinen_nurminen")
POWERS = {  # (baseline, candidate, trials): power with each of INTERVALS
    (0.55, 0.75, 30): (0.3845721579, 0.362697532, 0.3627027371),
    (0.55, 0.75, 90): (0.8157041482, 0.8131553773, 0.8119950606),
    (0.55, 0.75, 150): (0.9575642095, 0.9554869697, 0.9554869691),
    (0.65, 0.65, 30): (0.0273516444, 0.0238435566, 0.0238449623),
    (0.65, 0.65, 90): (0.0262203347, 0.0256682587, 0.0253717749),
    (0.65, 0.65, 150): (0.0256903601, 0.0244300083, 0.0244300072),
    (0.9, 0.99, 30): (0.2774568673, 0.135859708, 0.277452022),
    (0.9, 0.99, 90): (0.4329334313, 0.4329334168, 0.4329334168),
    (0.9, 0.99, 150): (0.3880748135, 0.3880748135, 0.3880748135),
    (0.525, 0.675, 95): (0.562759507, 0.5573119245, 0.5531096024),
    (0.5, 0.65, 95): (0.5515102541, 0.5490001398, 0.547431177),
    (0.55, 0.65, 90): (0.2962142178, 0.2876849485, 0.2774467263),
}


@pytest.mark.parametrize("interval", INTERVALS)
@pytest.mark.parametrize(("baseline", "candidate", "trials"), POWERS)
def test_exact_power(baseline, candidate, trials, interval):
    found = plan(
        baseline, candidate, trials=trials, supported_if=RULE, interval=interval, tables=False
    )
    expected = POWERS[baseline, candidate, trials][INTERVALS.index(interval)]
    assert found.power == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("interval", "baseline", "candidate", "first", "stable"),
    [
        ("wald", 0.55, 0.75, 87, 87),
        ("newcombe", 0.55, 0.75, 88, 88),
        ("miettinen-nurminen", 0.55, 0.75, 89, 89),
        ("miettinen-nurminen", 0.85, 0.97, 230, 312),
    ],
)
def test_sizes(interval, baseline, candidate, first, stable):
    found = plan(baseline, candidate, supported_if=RULE, interval=interval, tables=False)
    assert (found.trials_per_arm, found.stable_from) == (first, stable)
    assert any("saw-toothed" in note for note in found.notes) == (first != stable)


@pytest.mark.parametrize(
    ("baseline", "candidate", "raw", "size", "raw_with_rounded_z"),
    [
        (0.5, 0.7, 94.1865568122, 95, 94.08),
        (0.4, 0.6, 98.1109966794, 99, 98.0),
        (0.525, 0.675, 167.4427676661, 168, 167.2533333333),
        (0.425, 0.575, 174.4195496522, 175, 174.2222222222),
        (0.55, 0.75, 89.2810069782, 90, 89.18),
    ],
)
def test_textbook_formula(baseline, candidate, raw, size, raw_with_rounded_z):
    mean, effect = (baseline + candidate) / 2, candidate - baseline
    assert textbook_size(mean, effect) == pytest.approx(raw, abs=1e-8)
    assert plan(baseline, candidate, tables=False).formula == size
    rounded_z = {"confidence": 2 * ndtr(1.96) - 1, "power": ndtr(0.84)}
    assert textbook_size(mean, effect, **rounded_z) == pytest.approx(raw_with_rounded_z, abs=1e-8)


def test_false_positive_rate_is_taken_at_the_mean_rate():
    found = plan(0.55, 0.75, trials=90, supported_if=RULE, tables=False)
    assert found.false_positive == pytest.approx(0.0253717749, abs=1e-8)
    assert (found.trials_per_arm, found.trials_needed, found.false_positive_at) == (90, 89, 0)


def test_at_least_ten_points_better_takes_four_times_the_trials():
    assert plan(0.55, 0.75, supported_if="lower > 0.10", tables=False).trials_per_arm == 349


def test_pairing_saves_trials():
    found = plan(0.55, 0.75, supported_if=RULE, correlation=0.3, tables=False)
    assert (found.trials_per_arm, found.interval) == (61, "tango")


def test_kill_rules():
    def outcomes(kill):
        return plan(0.55, 0.75, trials=90, supported_if=RULE, refuted_if=kill, tables=False)

    assert outcomes("lower <= 0 or estimate < 0.05").kill_rate == pytest.approx(0.19, abs=0.005)
    lenient = outcomes("lower <= 0 <= upper and estimate < 0.05")
    assert lenient.kill_rate == pytest.approx(0.016, abs=0.0005)
    worse = lenient.outcomes[-1]
    assert worse.effect == -0.2
    assert 1 - worse.refuted == pytest.approx(0.8, abs=0.06)


def test_four_cells_of_ninety_trials_of_ninety_seconds_are_nine_hours():
    settings = {"supported_if": RULE, "cells": 4, "seconds_per_trial": 90, "tables": False}
    budget = plan(0.55, 0.75, trials=90, budget_hours=9, **settings).budget
    assert (budget.hours, budget.fits, budget.total_trials) == (9, 90, 360)
    tight = plan(0.55, 0.75, budget_hours=3.09, **settings).budget
    assert tight.fits == 30
    assert tight.power == pytest.approx(0.3627027371, abs=1e-8)
