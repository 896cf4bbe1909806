"""Simulated power against its own assumptions, and against the analysis that will decide."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from robotrial.analysis import analyse
from robotrial.analysis.planning import plan, plan_protocol
from robotrial.analysis.planning.claims import claim_question
from robotrial.analysis.planning.criteria import criterion
from robotrial.analysis.planning.layout import blank_grid, lay_out
from robotrial.protocol.conditions import conditions
from robotrial.protocol.schema import Analysis
from robotrial.stats import Block, crossed_t
from robotrial.stats.power.model import SimulatedCell, reset_share
from robotrial.stats.power.simulation import Simulator

RUNS = {"runs": [1, 2, 3], "checkpoint": "{policy}-{run}.pt", "resets": "1-20"}
TASKS = {"task": {"door": {}, "valve": {"resets": "1-10"}}}
ASSUME = {"rates": {"new": 0.8, "old": 0.5}, "correlation": 0.3, "run_sd": 0.05}
QUICK = Analysis(bootstrap_draws=100)


def two_sides(runs, resets, tasks=1, id_set=None):
    return tuple(
        SimulatedCell(
            weight=Fraction(sign, tasks),
            runs=runs,
            resets=resets,
            run_set=(sign, task),
            reset_set=task,
            luck=(sign, task),
            id_set=id_set,
        )
        for task in range(tasks)
        for sign in (1, -1)
    )


def simulator(cells, run_sd, share, studies):
    settings = {"scale": "difference", "confidence": 0.95, "seed": 1}
    return Simulator(cells=cells, run_sd=run_sd, reset_share=share, studies=studies, **settings)


def test_trials_have_the_assumed_rates_and_correlation():
    share = reset_share(0.9, 0.6, 0.3)
    first, second = simulator(two_sides(1, 100), 0, share, 2000).outcomes([0.9, 0.6])
    assert (first.mean(), second.mean()) == pytest.approx((0.9, 0.6), abs=0.004)
    assert np.corrcoef(first.ravel(), second.ravel())[0, 1] == pytest.approx(0.3, abs=0.01)


def test_runs_have_the_assumed_mean_and_sd():
    rates = simulator(two_sides(4, 200), 0.12, 0, 1500).outcomes([0.85, 0.5])[0].mean(axis=2)
    binomial = np.mean(rates * (1 - rates)) / 199
    assert (rates.mean(), np.sqrt(rates.var() - binomial)) == pytest.approx((0.85, 0.12), abs=0.005)


@pytest.mark.parametrize(
    ("shape", "run_sd", "rates"),
    [
        ((3, 201, 1), 0.05, (0.7, 0.55)),
        ((1, 101, 6), 0, (0.6, 0.55)),
        ((3, 201, 1), 0, (0.99, 0.96)),
        ((1, 10, 20, "shared"), 0, (0.6, 0.5)),
    ],
)
def test_drawing_counts_agrees_with_drawing_trials(shape, run_sd, rates):
    tasks = shape[2]
    both = simulator(two_sides(*shape), run_sd, reset_share(*rates, 0.2), 4000)
    trials, counts = both.by_trials(rates * tasks), both.by_counts(rates * tasks)
    assert np.mean(counts.lower > 0) == pytest.approx(np.mean(trials.lower > 0), abs=0.03)
    widths = [np.mean(studies.upper - studies.lower) for studies in (trials, counts)]
    assert widths[1] == pytest.approx(widths[0], rel=0.03)


@pytest.mark.parametrize(
    "settings",
    [
        {"setup": RUNS, "claim": {"assume": ASSUME}},
        {"setup": {**RUNS, "checkpoint": "{run}.pt"}, "claim": {"assume": ASSUME}},
        {"setup": RUNS, "factors": TASKS, "claim": {"assume": ASSUME}},
        {"setup": {"resets": "1-20"}, "factors": TASKS, "claim": {"assume": ASSUME}},
        {"setup": {"resets": "1-30"}, "claim": {"assume": ASSUME, "interval": "wald"}},
        {
            "setup": RUNS,
            "claim": {
                "compare": {},
                "where": {"policy": "new"},
                "supported_if": "lower > 0.4 and estimate >= 0.8",
                "refuted_if": "estimate < 0.8",
                "assume": {"rate": 0.8, "run_sd": 0.05},
            },
        },
        {
            "setup": {"resets": "1-30"},
            "factors": {"lag": {"high": {}, "low": {}}},
            "claim": {
                "compare": {"policy": ["new", "old"], "lag": ["high", "low"]},
                "assume": {
                    "rates": {"new": {"high": 0.8, "low": 0.9}, "old": {"high": 0.5, "low": 0.9}}
                },
            },
        },
    ],
    ids=["runs", "same runs", "runs and tasks", "tasks", "unpaired interval", "rate", "2 x 2"],
)
def test_each_simulated_study_gets_the_verdict_of_the_analysis(settings, make_protocol, make_table):
    protocol = make_protocol(**settings)
    claim = protocol.claims[0]
    layout = lay_out(protocol, claim, blank_grid(protocol, conditions(protocol)))
    question = claim_question(claim, layout, None, 0.8)
    drawn = replace(question.engine.simulator(layout.resets), studies=30)
    outcomes = drawn.outcomes(layout.design.cell_rates(question.truth))

    def verdict(study):
        def statuses(condition):
            known = condition.levels in layout.levels
            return outcomes[layout.levels.index(condition.levels) if known else 0][study]

        table = make_table(protocol, statuses)
        return analyse(table, mode="confirmatory", claims=[claim], settings=QUICK).claims[0]

    results = [verdict(study) for study in range(drawn.studies)]
    planned = criterion(claim.supported_if).holds(question.engine.signs(drawn, question.truth))
    assert 0 < planned.sum() < drawn.studies
    assert [result.verdict == "supported" for result in results] == planned.tolist()
    assert results[0].method == layout.design.interval


def test_power_matches_the_analysis_of_studies_drawn_another_way(make_protocol, make_table):
    """Here runs' rates are beta distributed, with the same means and SD."""
    assume = {"rates": {"new": 0.8, "old": 0.5}, "run_sd": 0.08}
    protocol = make_protocol({"assume": assume}, RUNS)
    rng = np.random.default_rng(0)

    def statuses(condition):
        p = assume["rates"][condition.levels["policy"]]
        size = p * (1 - p) / 0.08**2 - 1
        return rng.random((3, 20)) < rng.beta(p * size, (1 - p) * size, (3, 1))

    tables = (make_table(protocol, statuses) for _ in range(250))
    found = (
        analyse(t, mode="confirmatory", claims=protocol.claims, settings=QUICK) for t in tables
    )
    share = np.mean([results.verdict == "supported" for results in found])
    assert plan_protocol(protocol, tables=False).claims[0].power == pytest.approx(share, abs=0.07)


def test_more_runs_help_where_more_resets_do_not():
    found = plan(0.55, 0.75, run_sd=0.1, trials=30)
    power = {(point.runs, point.trials): point.power for point in found.runs_by_resets}
    assert power[3, 30] == found.power
    assert power[3, 300] < 0.5 < 0.8 < power[12, 30]
    assert (found.trials_needed, found.stable_from) == (None, None)
    assert found.power_error == pytest.approx((found.power * (1 - found.power) / 2000) ** 0.5, 0.01)


def test_the_seed_fixes_a_simulated_plan():
    first, again, other = (plan(0.3, 0.8, run_sd=0.05, seed=s, tables=False) for s in (1, 1, 2))
    assert first == again != other
    assert first.power >= 0.8


@pytest.mark.parametrize("runs", [1, 3])
def test_detectable_sds_have_the_target_power_on_normal_trials(make_protocol, runs):
    trained = {"runs": list(range(runs)), "checkpoint": "{policy}/{run}.pt"} if runs > 1 else {}
    protocol = make_protocol({"metric": "steps"}, {"resets": "1-30", **trained})
    sds = plan_protocol(protocol).claims[0].detectable_sds
    first, second = np.random.default_rng(0).standard_normal((2, 4000, runs, 30))
    blocks = [Block(first + sds, runs=1, resets=0), Block(second, runs=0, resets=0, weight=-1)]
    assert np.mean(crossed_t(blocks, scale="numeric")[1] > 0) == pytest.approx(0.8, abs=0.025)
