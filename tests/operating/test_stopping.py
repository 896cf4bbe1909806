"""Looks in a study that an operator judges: exclusions, corrections and rows past the stop."""

import shutil

import pytest

from robotrial import InputError, Study
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.operator.desk import Judgement, open_desk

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
