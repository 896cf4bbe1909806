"""`plan_protocol`: where each claim's rates, design and size come from."""

import json

import numpy as np
import pytest
from pydantic import ValidationError

from robotrial.analysis.planning import plan, plan_protocol
from robotrial.analysis.table import TrialStatus
from robotrial.errors import InputError
from robotrial.protocol.checks import check
from robotrial.protocol.schema import Protocol
from robotrial.report.planning.notes import assumptions, caveats, lock_text

RULE = "lower > 0 and estimate >= 0.10"
RATES = {"rates": {"old": 0.55, "new": 0.75}}
APART = {"policy": {"old": {}, "new": {"resets": "101-190"}}}
RUNS = {"runs": [1, 2, 3], "checkpoint": "{policy}-{run}.pt", "resets": "1-20"}


def first(protocol, pilot=None):
    return plan_protocol(protocol, pilot, tables=False).claims[0]


def notes(claim):
    return " ".join((*assumptions(claim), *caveats(claim)))


def successes(*counts):
    return [np.arange(20) < count for count in counts]


def test_separate_resets_are_planned_unpaired_at_the_protocols_size(make_protocol):
    data = plan_protocol(make_protocol({"assume": RATES}, factors=APART), None).to_json()
    assert (data["trials_per_arm"], data["stable_from"], data["formula"]) == (90, 89, 90)
    assert (data["power"], data["false_positive"]) == pytest.approx((0.8119950606, 0.0253717749))
    assert data["claims"][0]["interval"] == "miettinen-nurminen"


def test_shared_resets_are_planned_as_pairs(make_protocol):
    claim = first(make_protocol({"assume": {**RATES, "correlation": 0.3}}))
    assert (claim.interval, claim.trials_needed) == ("tango", 61)
    assert "uncorrelated" not in notes(claim)
    assert "uncorrelated" in notes(first(make_protocol({"assume": RATES})))


def test_the_protocols_confidence_interval_and_target_are_used(make_protocol):
    tables = {"analysis": {"confidence": 0.9}, "plan": {"power": 0.9}}
    claim = first(make_protocol({"assume": RATES, "interval": "wald"}, **tables))
    alone = plan(
        0.55, 0.75, trials=90, supported_if=RULE, interval="wald", confidence=0.9, power=0.9
    )
    assert (claim.power, claim.trials_needed) == (alone.power, alone.trials_needed)


def test_tasks_that_share_ids_are_planned_with_fewer_degrees_of_freedom(make_protocol):
    def planned(*resets):
        tasks = {"task": {f"t{i}": {"resets": own} for i, own in enumerate(resets)}}
        return first(make_protocol({"assume": RATES}, factors=tasks))

    shared, apart = planned("1-8", "1-8", "1-8"), planned("1-8", "11-18", "21-28")
    assert shared.power < apart.power
    assert "clustered by id" in notes(shared)
    assert "clustered" not in notes(apart)


def test_success_among_successes_is_refused(make_protocol):
    with pytest.raises(InputError, match="needs a metric"):
        check(make_protocol({"among": "successes"}))


def test_unequal_cells_are_planned_at_their_own_sizes(make_protocol):
    def power(resets):
        factors = {"policy": {"old": {}, "new": {"resets": resets}}}
        return first(make_protocol({"assume": RATES}, factors=factors))

    assert power("101-130").power < power("101-190").power < power("101-400").power
    assert "30 to 90 resets" in notes(power("101-130"))


def test_a_reference_condition_stays_out_of_an_average(make_protocol):
    factors = {"scene": {"real": {}, "control": {"reference": True}}}
    assert first(make_protocol({"assume": RATES}, factors=factors)).interval == "tango"


def test_so_does_a_condition_that_was_added_after_outcomes(make_protocol):
    def power(levels, **options):
        protocol = make_protocol(
            {"assume": RATES}, factors={"light": {name: {} for name in levels}}
        )
        return plan_protocol(protocol, tables=False, **options).claims[0].power

    assert power("ab", post_hoc={1, 3}) == power("a") != power("ab")


def test_a_pilot_gives_the_rates_unless_they_are_assumed(make_protocol, make_table):
    protocol = make_protocol(factors=APART)
    pilot = make_table(protocol, lambda c: successes(15 if c.name == "new" else 11))
    claim = first(protocol, pilot)
    assert (claim.source, claim.power) == ("pilot", pytest.approx(0.8119950606))
    assert "15/20" in notes(claim)
    assert "noisy" in notes(claim)
    assumed = first(make_protocol({"assume": {"rates": {"old": 0.1, "new": 0.9}}}), pilot)
    assert (assumed.source, assumed.rates) == ("assumed", (0.9, 0.1))


def test_pilot_errors_are_not_failures(make_protocol, make_table):
    protocol = make_protocol()
    some = [[TrialStatus.SUCCESS, TrialStatus.ERROR, TrialStatus.PENDING, TrialStatus.FAILURE]]
    assert first(protocol, make_table(protocol, lambda _: some)).rates == (0.5, 0.5)
    crashed = make_table(protocol, lambda c: some if c.name == "old" else [[TrialStatus.ERROR]])
    assert first(protocol, crashed).source is None


def test_a_pilot_at_the_ends_caps_an_assumed_correlation(make_protocol, make_table):
    protocol = make_protocol({"assume": {"correlation": 0.5}})
    claim = first(protocol, make_table(protocol, lambda c: successes(20 * (c.name == "new"))))
    assert (claim.correlation, claim.power) == (0, 1)


def test_a_pilots_runs_give_their_sd_beyond_binomial_noise(make_protocol, make_table):
    protocol = make_protocol(setup=RUNS)
    claim = first(protocol, make_table(protocol, lambda _: successes(4, 10, 16)))
    assert claim.run_sd == pytest.approx((0.09 - 0.19 / 19) ** 0.5)


def test_a_pilots_easy_and_hard_tasks_keep_their_own_rates(make_protocol, make_table):
    tasks = {"factors": {"task": {"easy": {}, "hard": {}}}, "setup": {"resets": "1-20"}}
    counts = {"old, easy": 17, "new, easy": 20, "old, hard": 0, "new, hard": 3}
    protocol = make_protocol(**tasks)
    piloted = first(protocol, make_table(protocol, lambda c: successes(counts[c.name])))
    flat = first(make_protocol({"assume": {"rates": {"old": 0.425, "new": 0.575}}}, **tasks))
    assert piloted.rates == flat.rates
    assert piloted.power > flat.power + 0.2


def test_without_rates_there_is_a_detectable_effect_and_no_power(make_protocol):
    study = plan_protocol(make_protocol(factors=APART), None)
    claim = study.claims[0]
    assert (claim.power, claim.trials_needed, claim.formula, claim.rates) == (None,) * 4
    half = claim.detectable / 2
    at_half = plan(0.5 - half, 0.5 + half, trials=90, supported_if=RULE, tables=False)
    assert at_half.power == pytest.approx(0.8, abs=0.005)
    assert "power is unknown" in lock_text(study)[0]


def test_runs_without_an_sd_are_called_the_best_case(make_protocol):
    assert "best case" in notes(first(make_protocol({"assume": RATES}, RUNS)))


@pytest.mark.parametrize("resets", ["1-90", "1"])
def test_a_numeric_claim_gets_only_an_effect_in_sds(make_protocol, resets):
    study = plan_protocol(make_protocol({"metric": "steps"}, {"resets": resets}), None)
    claim = json.loads(json.dumps(study.to_json(), allow_nan=False))["claims"][0]
    assert (claim["power"], claim["false_positive"], claim["detectable"]) == (None,) * 3
    expected = None if resets == "1" else pytest.approx(2.83 * (2 / 90) ** 0.5, rel=0.02)
    assert claim["detectable_sds"] == expected
    assert "spread of steps is not known" in lock_text(study)[0]


def test_the_headline_is_the_first_claim_with_rates(make_protocol):
    blank, known = make_protocol(), make_protocol({"name": "known", "assume": RATES})
    protocol = blank.model_copy(update={"claims": blank.claims + known.claims})
    data = plan_protocol(protocol, None, tables=False).to_json()
    assert (data["claim"], data["power"]) == ("known", data["claims"][1]["power"])


def test_a_study_without_claims_still_has_its_robot_time(make_protocol):
    lag = {"lag": {"low": {}, "high": {}}}
    study = plan_protocol(make_protocol(factors=lag, claims=[], plan={"seconds_per_trial": 90}))
    assert study.to_json()["power"] is None
    assert lock_text(study)[-1] == "4 cells x 90 trials x 90 s is 9 robot-hours."


def test_the_budget_counts_cells_that_no_claim_uses(make_protocol):
    claim = {"assume": RATES, "where": {"lag": "high"}}
    factors = {**APART, "lag": {"low": {}, "high": {}}}
    time = {"seconds_per_trial": 90, "budget_hours": 3}
    budget = first(make_protocol(claim, factors=factors, plan=time)).budget
    assert (budget.fits, budget.power) == (30, pytest.approx(0.3627027371))


def test_leaving_out_the_tables_changes_no_sentence(make_protocol):
    protocol = make_protocol({"assume": RATES})
    assert lock_text(plan_protocol(protocol, tables=False)) == lock_text(plan_protocol(protocol))


def test_a_hundred_thousand_resets_do_not_average_out_three_runs(make_protocol):
    setup = {**RUNS, "resets": "1-100000"}
    claim = first(make_protocol({"assume": {**RATES, "run_sd": 0.1}}, setup))
    assert 0.3 < claim.power < 0.5
    assert "approximation" in notes(claim)


def test_assumptions_survive_the_lock(make_protocol):
    protocol = make_protocol({"assume": {"rates": {"new": {"a": 1}, "old": 0.5}, "run_sd": 0}})
    stored = protocol.model_dump_json(exclude_unset=True)
    assert Protocol.model_validate_json(stored).claims[0].assume == protocol.claims[0].assume


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"assume": {"rate": 0.5}}, r"Write assume = \{ rates = \{ new = ..., old = ... \} \}"),
        ({"assume": {"rates": {"nwe": 0.7, "old": 0.5}}}, "nwe"),
        ({"assume": {**RATES, "correlation": 0.9}}, "impossible"),
        ({"interval": "wilson"}, "does not fit"),
    ],
)
def test_a_claim_that_contradicts_itself_is_named(make_protocol, claim, message):
    with pytest.raises(InputError, match=f'"better".*{message}'):
        plan_protocol(make_protocol(claim), None)


def test_the_tables_check_their_values(make_protocol):
    with pytest.raises(ValidationError, match="55 is not a rate"):
        make_protocol({"assume": {"rates": {"old": 55, "new": 0.75}}})
    with pytest.raises(ValidationError, match="needs seconds_per_trial"):
        make_protocol(plan={"budget_hours": 9})
