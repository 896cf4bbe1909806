"""Plans for studies that stop early, for metrics and sampled tasks, and for little power."""

import json
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from robotrial import InputError, Study, plan
from robotrial.analysis.looks import claims_at
from robotrial.analysis.planning import plan_protocol
from robotrial.analysis.planning.boundaries import looks
from robotrial.analysis.planning.claims import claim_question
from robotrial.analysis.planning.layout import blank_grid, lay_out
from robotrial.analysis.planning.sequential import Sequential, first_looks
from robotrial.cli import app
from robotrial.protocol.conditions import conditions
from robotrial.protocol.stopping import Look
from robotrial.report.planning.notes import lock_text, worded_study
from robotrial.report.planning.stopping import protocol_lines
from robotrial.stats import Block, crossed_t
from robotrial.stats.sequential.paths import count_reading

RULE = "lower > 0 and estimate >= 0.10"
RATES = {"rates": {"new": 0.75, "old": 0.55}}
EVERY_5 = {"every": 5}
RUNS = {"runs": [0, 1, 2], "checkpoint": "{policy}/{run}.pt"}
STAGES = {name: f"info.{name}" for name in ("reach", "grasp", "lift", "place")}


def first(protocol, pilot=None, **options):
    return worded_study(plan_protocol(protocol, pilot, tables=False, **options)).claims[0]


def engine_of(protocol):
    (claim,), resolved = protocol.claims, conditions(protocol)
    layout = lay_out(protocol, claim, blank_grid(protocol, resolved))
    question, planned = claim_question(claim, layout, None, 0.8), looks(protocol, resolved)
    return Sequential(claim.name, claim.supported_if, question.design, lambda _: planned), question


def test_the_command_comes_within_a_tenth_of_the_optimum():
    flags = "plan --baseline 0.55 --candidate 0.75 --correlation 0 --stop-early --json"
    found = json.loads(CliRunner().invoke(app, [*flags.split(), "--supported-if", RULE]).stdout)
    assert found["trials_per_arm"] <= 130
    assert found["power"] >= 0.8
    assert found["false_positive"] <= 0.025
    assert found["expected_trials"]["planned"] <= 66
    assert found["expected_trials"]["no_effect"] <= 39.6
    assert found["stopping"]["fixed_trials"] == 90


def test_the_lines_for_the_protocol_give_the_same_plan(make_protocol):
    options = {"supported_if": RULE, "correlation": 0, "power": 0.9, "confidence": 0.9}
    found = plan(0.3, 0.7, stop_early=True, every=4, seconds_per_trial=90, **options)
    assume = {"assume": {"rates": {"new": 0.7, "old": 0.3}}}
    own = first(make_protocol(assume, **tomllib.loads(protocol_lines(found))))
    assert (own.power, own.expected_trials) == pytest.approx((found.power, found.expected_trials))
    assert own.stopping.looks == found.stopping.looks
    assert found.budget.expected_hours.planned == pytest.approx(own.expected_trials.planned / 20)
    assert protocol_lines(found).splitlines()[1] in str(found)


def test_a_frozen_study_is_planned_with_its_own_looks(make_protocol):
    protocol = make_protocol({"assume": RATES}, stopping=EVERY_5)
    single = (Look(resets=90, support_z=1.959964, futility_z={}),)
    found = first(protocol, looks=single)
    assert found.power == pytest.approx(first(make_protocol({"assume": RATES})).power)
    assert found.expected_trials.planned == pytest.approx(90)


@pytest.mark.parametrize("rule", [RULE, "upper < 0.2", "lower > -0.5 and upper < 0.5"])
def test_a_plan_settles_a_claim_where_a_study_does(make_protocol, make_table, rule):
    claim = {"supported_if": rule, "refuted_if": "lower > 0.99"}
    protocol = make_protocol(claim, {"resets": "1-40"}, stopping=EVERY_5)
    (engine, _), rng, seen = engine_of(protocol), np.random.default_rng(0), set()
    for look in engine.looks_at(40)[:-1:2] * 4:
        outcomes = {name: rng.random(look.resets) < rng.random() for name in ("new", "old")}
        table = make_table(protocol, lambda c, o=outcomes: [o[c.levels["policy"]]])
        (real,) = claims_at(look, table, protocol.claims, protocol.analysis)
        new, old = outcomes.values()
        counts = np.array([[np.sum(new > old)], [np.sum(new < old)]])
        assert engine.settled(look, count_reading("tango", look.resets, *counts)) == real.is_settled
        seen.add(real.is_settled)
    assert seen == {True, False}


@pytest.mark.parametrize("interval", ["tango", "miettinen-nurminen"])
def test_the_exact_sum_agrees_with_simulated_studies(make_protocol, interval):
    assume = RATES | {"correlation": 0.3 * (interval == "tango")}
    protocol = make_protocol({"assume": assume, "interval": interval}, stopping=EVERY_5)
    engine, question = engine_of(protocol)
    settled, supported = engine.simulate([engine.supported_if], question.truth, 90, 10_000)
    stop = first_looks(settled)
    ((power, mean),) = engine.endings([engine.supported_if], [question.truth], 90)
    assert supported[stop, np.arange(len(stop))].mean() == pytest.approx(power, abs=0.015)
    assert np.mean(5 * (stop + 1)) == pytest.approx(mean, abs=0.8)


@pytest.mark.parametrize("resets", ["1-20", "21-40"], ids=["shared ids", "ids apart"])
@pytest.mark.parametrize("setup", [{}, RUNS], ids=["one run", "three runs"])
def test_the_normal_model_has_the_power_of_drawn_trials(make_protocol, setup, resets):
    tasks = {"task": {"a": {"resets": "1-20"}, "b": {"resets": resets}}}
    assume = RATES | {"correlation": 0.2} | ({"run_sd": 0.05} if setup else {})
    engine, question = engine_of(
        make_protocol({"assume": assume}, setup, tasks, stopping={"every": 20})
    )
    drawn = question.power(20)
    assert engine.chances([engine.supported_if], [question.truth], 20) == pytest.approx(
        drawn, abs=0.04
    )
    assert 0.3 < drawn < 0.8


def test_several_claims_stop_later_than_each_alone(make_protocol):
    assume = {"rates": {"new": 0.8, "old": 0.4, "other": 0.4}}
    claim = {"compare": {}, "against_all": {"policy": "new"}, "assume": assume}
    policies = {"policy": {"old": {}, "new": {}, "other": {}}}
    fixed, early = (
        plan_protocol(make_protocol(claim, {"resets": "1-30"}, policies, stopping=s), tables=False)
        for s in (None, EVERY_5)
    )
    assert fixed.power_of_all == pytest.approx(fixed.claims[0].power ** 2)
    assert early.power_of_all < early.claims[0].power
    assert early.claims[0].expected_trials.planned < early.expected_trials.planned < 30


def test_progress_is_sized_from_means_and_set_beside_success(make_protocol):
    assume = RATES | {"means": {"new": 0.65, "old": 0.5}, "sd": 0.25}
    claim = {"metric": "progress", "supported_if": "lower > 0", "assume": assume}
    found = first(make_protocol(claim | {"refuted_if": "upper < 0"}, stages=STAGES))
    new, old = np.random.default_rng(0).normal(0, 0.25, (2, 4000, 1, found.trials_needed))
    blocks = [Block(new + 0.15, runs=0, resets=0), Block(old, runs=1, resets=0, weight=-1)]
    assert np.mean(crossed_t(blocks, scale="numeric")[1] > 0) == pytest.approx(0.8, abs=0.03)
    assert found.success_alone.trials_needed == 90
    assert f"progress takes {1 - found.trials_needed / 90:.0%} fewer" in " ".join(found.notes)


def test_a_metric_takes_its_means_and_spread_from_the_pilot(make_protocol, make_table):
    claim = {"metric": "steps", "supported_if": "upper < 0", "refuted_if": "lower > 0"}
    protocol = make_protocol(claim)
    pilot = make_table(protocol, lambda _: [[1, 1, 1, 0]])
    steps = {"new": [[90.0, 100, 110, 300]], "old": [[100.0, 110, 120, 300]]}
    cells = (
        replace(c, metrics={"steps": np.array(steps[c.levels["policy"]])}) for c in pilot.cells
    )
    pilot = replace(pilot, cells=tuple(cells))
    found = first(protocol, pilot)
    assert (found.source, found.rates, found.sd) == (
        "pilot",
        (150, 157.5),
        pytest.approx(97.9, 1e-3),
    )
    among = first(make_protocol(claim | {"among": "successes"}), pilot)
    assert (among.rates, among.sd) == ((100, 110), pytest.approx(10 / 0.75))


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"assume": {"sd": 1.0}}, "for a numeric metric"),
        ({"metric": "steps", "assume": {"means": {"new": 1, "old": 2}}}, "Add the SD"),
        ({"metric": "steps", "assume": {"means": {"new": 1}, "sd": 1}}, "means = { new = ..., old"),
        ({"metric": "progress", "assume": {"means": {"new": 80, "old": 60}, "sd": 1}}, "0 and 1"),
    ],
)
def test_means_that_do_not_fit_are_refused(make_protocol, claim, message):
    with pytest.raises(InputError, match=message):
        first(make_protocol(claim, stages=STAGES))


def test_sampled_tasks_have_the_power_of_a_t_test_on_the_tasks(make_protocol):
    from scipy.stats import nct, t

    claim = {"supported_if": "lower > 0", "assume": RATES | {"task_sd": 0.2}}
    tasks = {"task": {f"t{i}": {} for i in range(8)}}
    found = first(
        make_protocol(
            claim | {"refuted_if": "upper < 0"}, None, tasks, analysis={"tasks": "sample"}
        )
    )
    shift = 0.2 / np.sqrt((0.2**2 + 0.435 / 90) / 8)
    assert found.power == pytest.approx(nct.sf(t.ppf(0.975, 7), 7, shift), abs=0.025)


def test_few_trainings_get_their_limits_and_the_runs_that_show_a_collapse(make_protocol):
    claim = {"assume": RATES | {"run_sd": 0.1}}
    protocol = make_protocol(claim, RUNS | {"resets": "1-30"}, stopping={"every": 5000})
    study = plan_protocol(protocol, tables=False)
    (found,) = study.claims
    assert (found.collapse.share, found.collapse.runs_needed) == (pytest.approx(0.2 / 0.75), 10)
    assert found.power < found.stopping.power_with_more_resets < 0.45
    assert found.shortfall.reason == "few runs"
    assert "More resets cannot average out" in lock_text(study)[0]


@pytest.mark.parametrize(
    ("new", "old", "resets", "reason", "words"),
    [
        (0.75, 0.55, 90, None, None),
        (0.75, 0.55, 20, "few trials", "80% takes 90 shared resets"),
        (0.6, 0.55, 90, "threshold", "does not itself meet it"),
        (0.99, 0.94, 90, "ceiling", "room to gain only 6 points"),
        (1.0, 0.85, 20, "ceiling", "room to gain only 15 points"),
        (None, None, 90, None, None),
        (None, None, 3, "few trials", "no true effect reaches 80%"),
    ],
)
def test_little_power_is_named_with_its_reason(make_protocol, new, old, resets, reason, words):
    claim = {"assume": {"rates": {"new": new, "old": old}}} if new else {}
    found = first(make_protocol(claim, {"resets": f"1-{resets}"}))
    assert (found.shortfall and found.shortfall.reason) == reason
    assert words in found.warning if reason else found.warning is None


def test_a_larger_cap_that_falls_short_is_explained_and_not_recommended():
    found = plan(0.55, 0.75, correlation=0, trials=120, stop_early=True, tables=False)
    assert found.power < 0.8
    assert "a cap of 119 reaches 80%" in " ".join(found.notes)
    assert '"1000-1118"' in protocol_lines(found)


def test_every_needs_stop_early():
    with pytest.raises(InputError, match="needs `stop_early`"):
        plan(0.5, 0.8, every=5)


def test_a_control_that_must_never_succeed_is_not_said_to_lack_power(tmp_path):
    plans = Study.new(tmp_path, "drawer").plan().claims
    assert any(plan.supported_if == "estimate == 0" for plan in plans)
    assert [plan.shortfall for plan in plans] == [None] * len(plans)
