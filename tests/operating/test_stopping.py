"""Looks in a study that an operator judges: exclusions, corrections and rows past the stop."""

import json
import shutil

import pytest

from robotrial import InputError, Study, score
from robotrial.analysis.notes import Corrections, Exclusions
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import digest
from robotrial.evidence.history import History
from robotrial.operator.desk import Judgement, open_desk
from toy_study import edit, entries, forge

PROTOCOL = """
format = 1
title = "Mugs"
[setup]
resets = "1-60"
[factors.policy.old]
[factors.policy.new]
[stopping]
every = 5
[operator]
rubric = "The mug stands on the coaster."
rubric_version = "1"
exclusions = ["harness crash"]
[[claims]]
name = "new is better"
compare = { policy = ["new", "old"] }
supported_if = "lower > 0"
refuted_if = "lower <= 0"
"""


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopping")
    (folder / "protocol.toml").write_text(PROTOCOL)
    Study(folder).freeze()
    return folder


@pytest.fixture
def study(frozen, tmp_path):
    return Study(shutil.copytree(frozen, tmp_path / "study"))


def as_expected(desk, ticket):
    """The new policy always succeeds, and the old one never."""
    is_new = desk.history.current.trials[ticket.trial].condition == 1
    return Judgement(ticket.code, "success" if is_new else "failure")


def by_position(**patterns):
    """Each policy's outcomes repeat its pattern of 1 and 0, placement by placement."""

    def outcome(desk, ticket):
        frozen = desk.history.current
        pattern = patterns[frozen.conditions[frozen.trials[ticket.trial].condition].name]
        is_won = pattern[(ticket.trial - 1) // 2 % len(pattern)] == "1"
        return Judgement(ticket.code, "success" if is_won else "failure")

    return outcome


def judge(study, outcome=as_expected, most=1000):
    """Judges trials one by one, as at the console. Gives their tickets."""
    done = []
    with open_desk(Folder(study.path)) as desk:
        desk.confirm("console")
        while len(done) < most and (waiting := desk.open_tickets()):
            desk.record([outcome(desk, waiting[0])])
            done.append(waiting[0])
    return done


def test_the_study_ends_by_itself_on_placements_from_all_over_the_list(study):
    done = judge(study)
    results = study.verdict()
    assert (results.verdict, len(done)) == ("supported", 2 * results.stopping.resets_used)
    assert len(done) <= 30
    assert max(ticket.placement for ticket in done) > 40
    assert results.early_looks == 0
    assert study.verify().passed


def test_a_sheet_filled_past_the_stop_gives_the_same_result(study, frozen, tmp_path):
    def late_failures(desk, ticket):
        return (
            as_expected(desk, ticket) if ticket.trial <= 40 else Judgement(ticket.code, "failure")
        )

    with open_desk(Folder(study.path)) as desk:
        desk.confirm("sheet")
        assert desk.record([late_failures(desk, ticket) for ticket in desk.open_tickets()]) == 120
    other = Study(shutil.copytree(frozen, tmp_path / "other"))
    judge(other)
    assert study.verdict().claims == other.verdict().claims
    assert study.verdict().stopping == other.verdict().stopping
    assert study.verify().passed


def test_a_look_waits_for_the_replacement_of_an_excluded_trial(study):
    first = History(Folder(study.path)).primary.lock.looks[0].resets
    judge(study, most=2 * first - 1)
    judge(study, lambda _, t: Judgement(t.code, "excluded", "harness crash", "It fell."), most=1)
    assert not History(Folder(study.path)).completion.looks
    judge(study, most=1)
    assert len(History(Folder(study.path)).completion.looks) == 1


def test_a_correction_withdraws_the_stop_and_the_look_is_taken_again(study):
    done = judge(study)
    used = study.verdict().stopping.resets_used
    for ticket in done[:6]:
        study.correct(ticket.code, "The mug was not on the coaster.")
    assert study.verdict().verdict == "incomplete"

    def otherwise(desk, ticket):
        was_won = as_expected(desk, ticket).status == "success"
        return Judgement(ticket.code, "failure" if was_won else "success")

    judge(study, otherwise, most=6)
    assert not study.status().complete
    judge(study)
    results = study.verdict()
    assert (results.verdict, results.stopping.resets_used > used) == ("supported", True)
    assert "A correction later withdrew it" in study.report().read_text("utf-8")
    assert study.verify().passed


def test_no_trial_can_be_excluded_once_a_look_has_ended_the_study(study):
    last = judge(study)[-1]
    study.correct(last.code, "On second thoughts.")
    with pytest.raises(InputError, match="made blind"):
        judge(study, lambda _, t: Judgement(t.code, "excluded", "harness crash", "It fell."))


def test_every_look_follows_all_the_nuisance_levels_alike(tmp_path):
    text = PROTOCOL.replace("[operator]", '[operator]\nblocked_by = { mug = ["white", "blue"] }')
    (tmp_path / "protocol.toml").write_text(text.replace("every = 5", "every = 8"))
    Study(tmp_path).freeze()
    with open_desk(Folder(tmp_path)) as desk:
        mugs = "".join(ticket.nuisances["mug"][0] for ticket in desk.open_tickets()[::2])
    assert mugs == "wwwwbbbbbbbbwwww" * 3 + "wwwwbbbb" + "bbww"


def test_the_adjusted_estimate_knows_that_a_rule_on_the_estimate_held_the_study_open(tmp_path):
    text = PROTOCOL.replace('"lower > 0"', '"lower > 0 and estimate >= 0.8"')
    (tmp_path / "protocol.toml").write_text(text)
    (study := Study(tmp_path)).freeze()
    judge(study, by_position(new="1", old="01"))
    stopping = study.verdict().stopping
    assert stopping.reason == "cap"
    assert stopping.claims[0].adjusted_estimate == pytest.approx(0.5, abs=0.01)


def test_an_early_stop_does_not_give_the_power_of_one_look_as_the_designs(study):
    judge(study, by_position(new="0", old="1110"))
    results = study.verdict()
    (claim,) = results.claims
    assert (results.stopping.reason, claim.lower < 0 < claim.upper) == ("futility", True)
    assert claim.detectable is None


def test_a_note_on_other_judgements_takes_the_looks_again(study):
    done = judge(study, by_position(new="0", old="11000"))
    assert (study.verdict().verdict, len(done)) == ("refuted", 10)
    for ticket in done[:2]:
        study.correct(ticket.code, "The sides were mixed up.")
    judge(study)
    results = study.verdict()
    (note,) = (note for note in results.caveats if isinstance(note, Corrections))
    assert (results.verdict, note.as_first_judged.verdict) == ("supported", "refuted")


def test_a_note_says_where_other_outcomes_would_have_left_the_study_open(study):
    def lost_once(desk, ticket):
        is_new = as_expected(desk, ticket).status == "success"
        if is_new and ticket.trial <= 6 and ticket.attempt == 1:
            return Judgement(ticket.code, "excluded", "harness crash", "It fell.")
        return as_expected(desk, ticket)

    judge(study, lost_once)
    results = study.verdict()
    (note,) = (note for note in results.caveats if isinstance(note, Exclusions))
    assert (results.verdict, note.as_failures.verdict) == ("supported", "incomplete")


def test_the_confidence_cannot_be_amended_under_the_frozen_boundaries(study):
    judge(study)
    edit(study.path / "protocol.toml", "[stopping]", "[analysis]\nconfidence = 0.999\n[stopping]")
    with pytest.raises(InputError, match="changes the confidence"):
        study.amend("A reviewer asks for it.")
    edit(study.path / "protocol.toml", "[stopping]\nevery = 5", "")
    assert study.amend("A reviewer asks for it.").pending


def test_stopping_that_is_added_before_any_outcome_orders_the_trials_for_its_looks(tmp_path):
    (tmp_path / "protocol.toml").write_text(PROTOCOL.replace("[stopping]\nevery = 5", ""))
    (study := Study(tmp_path)).freeze()
    (tmp_path / "protocol.toml").write_text(PROTOCOL)
    study.amend("The robot is needed elsewhere.")
    assert len(judge(study)) == 2 * study.verdict().stopping.resets_used


def test_score_of_an_export_says_that_its_intervals_ignore_the_stop(study, tmp_path):
    judge(study)
    notes = score(study.export(tmp_path / "trials.csv")).caveats
    assert any("stopped early" in str(note) for note in notes)


def laxer_under_another_version(lock):
    lock["context"]["robotrial"] = "0.0.1"
    for look in lock["looks"]:
        look["support_z"] = 1.96


def sooner_futile(lock):
    lock["looks"][0]["futility_z"]["new is better"] = 3.0


def another_interval(lock):
    lock["claim_methods"]["new is better"] = "wald"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (laxer_under_another_version, ("looks", "fail")),
        (sooner_futile, ("looks", "fail")),
        (another_interval, ("defaults", "not checked")),
    ],
)
def test_verify_finds_a_lock_that_stops_otherwise_than_its_protocol(study, change, expected):
    lock = json.loads((study.path / "lock.json").read_text())
    change(lock)
    (study.path / "lock.json").write_bytes(content := json.dumps(lock).encode())
    forge(study.path, [entries(study.path)[0] | {"lock": digest(content)}])
    assert expected in [(check.name, check.status) for check in study.verify().checks]
