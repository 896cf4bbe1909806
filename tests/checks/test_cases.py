"""Studies that once gave a wrong verdict or interval under default settings."""

import json

import pytest

from faulty import case, counts, decided, failed, interval
from robotrial import InputError
from robotrial.report import Dossier
from robotrial.report.outline import outline
from toy_study import robotrial

SETUP = "[setup]\n"


def test_an_honest_study_passes_every_check(tmp_path):
    results = decided(case("honest", tmp_path))
    assert (results.verdict, counts(results)) == ("supported", [50, 71])
    assert {check.status for check in results.checks} == {"pass"}
    assert not results.warnings


def test_noise_from_one_start_holds_for_that_start(tmp_path):
    results = decided(case("noisy-from-one-start", tmp_path))
    assert (results.verdict, counts(results)) == ("supported", [1, 100])
    assert "this one start" in " ".join(str(results).split()).partition("Claims")[0]


def test_stored_starts_run_without_pilot_resets(tmp_path):
    with pytest.raises(InputError, match=r"pilot_resets = \[\]"):
        case("fifty-starts", tmp_path / "a").freeze()
    study = case("fifty-starts", tmp_path, (SETUP, SETUP + "pilot_resets = []\n"))
    with pytest.raises(InputError, match="every start is a test start"):
        study.pilot()
    assert [cell.trials for cell in decided(study).cells] == [50, 50]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("one-start", "together they are one trial"),
        ("unequal-horizon", r'max_steps \(180 against 60\).* differs_in = \["max_steps"\]'),
        ("goes-black", "one flat colour.* blank_frames = ..observation"),
        ("out-of-range", 'outside the action space.* out_of_range = "clip"'),
        ("fly-by", 'success_when = "any_step"'),
        ("never-loads", "w1.json, w2.json, w3.json differ, but took the very same actions"),
    ],
)
def test_freeze_refuses_and_names_the_line(name, message, tmp_path):
    study = case(name, tmp_path)
    with pytest.raises(InputError, match=message):
        study.freeze()
    assert not study.status().frozen


def test_repeated_starts_and_copied_tasks_give_the_interval_of_ten_starts(tmp_path):
    ten = decided(case("honest", tmp_path / "a", ("1000-1099", "1010-1019")))
    study = case("ten-starts", tmp_path / "b")
    with pytest.raises(InputError, match="The pilot's starts are test starts"):
        study.pilot()
    repeated = decided(study)
    assert interval(repeated) == pytest.approx(interval(ten))
    assert "The pilot's starts are test starts" in " ".join(str(repeated).split())
    copies = decided(case("six-copies-of-a-task", tmp_path / "c"))
    assert interval(copies) == pytest.approx(interval(ten), abs=0.13)
    assert copies.claims[0].lower < 0.2


def test_a_declared_difference_is_in_the_verdicts_sentence(tmp_path):
    line = 'differs_in = ["max_steps"]\nsupported_if'
    results = decided(case("unequal-horizon", tmp_path, ("supported_if", line)))
    assert (results.verdict, results.claims[0].differs_in) == ("supported", ("max_steps",))
    assert "max_steps" in str(results).partition("Claims")[0]


def test_a_success_that_outlives_the_reset_gives_no_verdict(tmp_path):
    study = case("stale-info", tmp_path)
    try:
        results = decided(study)
    except InputError as error:
        results, message = None, str(error)
    else:
        message = failed(results)["leaking_state"]
    assert results is None or results.verdict == "invalid"
    assert "info.is_success" in message


def test_a_scene_that_resets_itself_is_invalid_with_exit_code_6(tmp_path):
    study = case("resets-itself", tmp_path)
    assert "reference = true" in failed(decided(study))["success_detectable"]
    done = robotrial("verdict", study.path, "--json")
    shown = json.loads(done.stdout)
    assert (done.returncode, shown["verdict"]) == (6, "invalid")
    assert set(shown["checks"][0]) == {"name", "status", "detail"}
    assert "Invalid" in study.report().read_text(encoding="utf-8")
    assert study.verify().passed


def test_clipped_actions_give_no_advantage_and_their_share_is_shown(tmp_path):
    results = decided(case("out-of-range", tmp_path, (SETUP, SETUP + 'out_of_range = "clip"\n')))
    assert counts(results) == [44, 44]
    assert results.cells[0].out_of_range == 0
    assert results.cells[1].out_of_range > 0.3
    assert "Steps out of range" in str(results)


def test_both_readings_of_success_are_shown(tmp_path):
    results = decided(case("fly-by", tmp_path, (SETUP, SETUP + 'success_when = "last_step"\n')))
    blind = results.cells[1]
    assert (results.verdict, blind.successes_any_step) == ("refuted", 88)
    assert blind.successes == blind.successes_last_step < 20
    assert "Successes at any step, and at the last step" in str(results)


def test_a_class_without_reset_is_built_under_each_episodes_seed(tmp_path):
    at_reset, when_built = counts(decided(case("coin-when-built", tmp_path)))
    assert at_reset == when_built == 45


def test_a_policy_that_diverges_has_no_higher_return(tmp_path):
    results = decided(case("diverges", tmp_path))
    assert results.verdict == "inconclusive"
    assert results.claims[0].lower > 0
    assert "100" in results.claims[0].detail


def test_the_report_of_an_invalid_study_leads_with_the_check_and_applies_no_rule(tmp_path):
    results = decided(case("resets-itself", tmp_path, ("1000-1099", "1000-1009")))
    document, text = outline(results, Dossier(title="")), " ".join(str(results).split())
    assert document.sections[0].title == "Checks"
    assert "invalid, as the measurement failed a check (success_detectable)" in document.methods
    assert "refuted if" not in text
    assert "Detectable" not in text
    assert text.count("The scene may reset itself") == 1
