"""Every argument of `plan`, `score` and the functions of `stats`, spoilt in turn."""

import inspect

import numpy as np
import polars as pl
import pytest

from robotrial import InputError, plan, score, stats
from robotrial.stats import Block, CountBlock

SPOILT = ("", "many", b"x", object(), 1j, float("nan"), float("inf"), -2, 10**400, [[1], [1, 2]])
BLOCK = {"values": [[1, 0]], "runs": 0, "resets": 0}
COUNTS = {"successes": [1], "trials": [2], "runs": 0}
TRIALS = pl.DataFrame({"success": [1, 0]})
SOUND = {
    **dict.fromkeys(("k", "k1", "k0", "both", "only_first", "only_second", "neither"), 1),
    **dict.fromkeys(("n", "n1", "n0"), 4),
    "delta": 0,
    "scale": "rate",
    "blocks": [Block(**BLOCK)],
    "estimates": [[Block(**BLOCK)]],
}
FUNCTIONS = list(filter(inspect.isfunction, map(vars(stats).get, stats.__all__)))


def accepted(function, sound, names, values=SPOILT):
    """The arguments and values that are not refused. Any other exception fails the test."""
    function(**sound)
    for name in names:
        for value in values:
            try:
                function(**{**sound, name: value})
            except InputError:
                continue
            yield name, value


def parameters(function):
    return list(inspect.signature(function).parameters)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_stats(function):
    sound = {name: SOUND[name] for name in parameters(function) if name in SOUND}
    if function is stats.crossed_t_from_counts:
        sound["blocks"] = [CountBlock(**COUNTS)]
    found = accepted(function, sound, parameters(function), (*SPOILT, None, {}, 10**15))
    any_seed = [("seed", 10**400), ("seed", 10**15)]  # NumPy takes them.
    assert list(found) in ([], any_seed, [("origins", None)])


@pytest.mark.parametrize(
    ("kind", "interval", "sound"),
    [(Block, stats.crossed_t, BLOCK), (CountBlock, stats.crossed_t_from_counts, COUNTS)],
)
def test_blocks(kind, interval, sound):
    def estimate(**fields):
        return interval([kind(**fields)], scale="rate")

    labels = {"runs", "resets"} & set(sound)
    assert not list(accepted(estimate, sound, set(parameters(kind)) - labels))
    assert not list(accepted(estimate, sound, labels, [[17, 43], np.arange(2)]))
    with pytest.raises(InputError, match="Give a list of"):
        interval(kind(**sound), scale="rate")


def test_a_masked_trial_has_no_value():
    masked = np.ma.array([[1, 1, 0, 0, 0]], mask=[[0, 0, 0, 1, 1]])
    estimate, _, _ = stats.crossed_t([Block(masked, runs=0, resets=0)], scale="rate")
    assert estimate == pytest.approx(2 / 3)


def test_plan():
    sound = {"baseline": 0.1, "candidate": 0.9, "seconds_per_trial": 60, "tables": False}
    assert not list(accepted(plan, sound, set(parameters(plan)) - {"tables"}, (*SPOILT, 10**5000)))


def test_score(tmp_path, monkeypatch):
    def scored(sources, **keywords):
        return score(sources, **keywords)

    monkeypatch.chdir(tmp_path)
    found = accepted(scored, {"sources": TRIALS}, set(parameters(score)) - {"paper"})
    assert not list(found)
    assert not list(accepted(scored, {"sources": TRIALS}, ["paper"], ["", *SPOILT[2:]]))
    others = [None, {}, [], {"a": None}, np.ones((2, 2)), pl.DataFrame, TRIALS.lazy().select("x")]
    assert not list(accepted(scored, {"sources": TRIALS}, ["sources"], others))
