import re
from collections import Counter
from contextlib import contextmanager

import pytest

from robotrial import EvidenceError, InputError, Study
from robotrial.evidence.folder import Folder
from robotrial.operator.desk import ConflictError, Judgement, open_desk
from toy_study import edit, entries, forge

PNG = b"\x89PNG and the rest of a picture"


@contextmanager
def sitting(study):
    with open_desk(Folder(study.path)) as desk:
        desk.confirm("test")
        yield desk


def policy(desk, ticket):
    frozen = desk.history.current
    return frozen.conditions[frozen.trials[ticket.trial].condition].levels["policy"]


def judge_the_rest(desk):
    words = {"zebra": "success", "aardvark": "failure"}
    desk.record([Judgement(t.code, words[policy(desk, t)]) for t in desk.open_tickets()])


def exclusion(ticket, **more):
    return Judgement(ticket.code, "excluded", "Harness  Crash", "The laptop froze.", **more)


def test_blocks_are_balanced_and_keep_a_placement_within_one_day(tmp_path):
    study = Study.new(tmp_path, "real-robot")
    text = re.sub(r"\[stopping\].*\nevery.*", "", (tmp_path / "protocol.toml").read_text())
    (tmp_path / "protocol.toml").write_text(text.replace("{ mug", '{ day = ["1", "2", "3"], mug'))
    study.freeze()
    trials = study.trials()
    assert trials["block"].to_list() == [str(n // 6 + 1) for n in range(252)]
    assert set(Counter(trials.select("block", "policy").rows()).values()) == {3}
    assert set(Counter(trials.select("day", "mug", "policy").rows()).values()) == {21}
    assert trials.select("reset", "day", "mug").n_unique() == 126
    assert trials["day"].to_list() == sorted(trials["day"])
    assert len({tuple(block["policy"]) for _, block in trials.group_by("block")}) > 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "[operator]",
            "[operator]\nblock_size = 6",
            "cannot fill blocks of 6 evenly. Use one of 4, 8",
        ),
        ("[operator]", "[operator]\nblock_size = 16", "cannot fill blocks of 16"),
        ('"1-4"', '"1-5"', "cannot be shared evenly"),
        ("[setup]", '[setup]\nenv = "Robot-v0"\npolicy = "a.py:b"', 'add clock = "wall"'),
        ("[setup]", '[setup]\nsuccess = "terminated"', "has no use for this"),
        ("zebra]", 'zebra]\nlaunch = ["run"]', "every condition or to none"),
        ("[setup]", '[setup]\nlaunch = ["{polcy}"]', 'Did you mean "policy"'),
        ("[setup]", '[setup]\nlaunch = ["{checkpoint}"]', "Set checkpoint"),
        ("[operator]", '[operator]\ncounters = ["a b", "A  b"]', "listed twice"),
        ("[operator]", "[stopping]\nevery = 3\n[operator]", "Use a multiple of 2"),
        (
            "aardvark]\n[factors.policy.zebra]",
            'aardvark]\nlaunch = ["a"]\n[factors.policy.zebra]\nlaunch = ["z", "{recording}"]',
            "into every condition's",
        ),
        ("day =", "light =", "a name of its own"),
    ],
)
def test_a_design_that_cannot_be_run_as_written_is_refused(
    operated_study, tmp_path, old, new, message
):
    with pytest.raises(InputError, match=message):
        operated_study(tmp_path / "study", (old, new))


def test_an_exclusion_is_replaced_under_a_new_code_and_counted_against_the_verdict(operated):
    with sitting(operated) as desk:
        for ticket in [t for t in desk.open_tickets() if policy(desk, t) == "zebra"][:5]:
            desk.record([exclusion(ticket)])
            again = next(t for t in desk.open_tickets() if t.trial == ticket.trial)
            assert (again.code != ticket.code, again.placement) == (True, ticket.placement)
        judge_the_rest(desk)
    results = operated.verdict()
    assert (results.verdict, [cell.trials for cell in results.cells]) == ("supported", [4] * 4)
    notes = " ".join(results.notes)
    assert "With those counted as failures, the verdict would be refuted." in notes
    assert 'Exclusions are unbalanced: "zebra' in notes
    assert operated.verify().passed


def test_an_exclusion_that_is_not_replaced_leaves_the_denominator(operated_study, tmp_path):
    study = operated_study(tmp_path / "s", ("[operator]", "[operator]\nreplace_excluded = false"))
    with sitting(study) as desk:
        desk.record([exclusion(desk.open_tickets()[0])])
        judge_the_rest(desk)
    cells = study.verdict().cells
    assert (sum(c.trials for c in cells), sum(c.excluded for c in cells)) == (15, 1)
    assert study.trials()["status"][0] == "excluded"
    assert study.status().complete


def test_a_batch_is_recorded_whole_or_not_at_all_and_only_once(operated):
    with sitting(operated) as desk:
        first, second, *_ = desk.open_tickets()
        good = Judgement(first.code.lower(), "success")
        for bad, message in [
            (Judgement(second.code, "excluded", "policy did something weird", "x"), "not a reason"),
            (Judgement(second.code, "excluded", "harness crash"), "needs a note"),
            (Judgement(first.code, "failure"), "not open"),
            (Judgement("T002-AAA", "failure"), "not a code of this study"),
        ]:
            with pytest.raises(InputError, match=message):
                desk.record([good, bad])
        assert [desk.record([good]), desk.record([good])] == [1, 0]
        with pytest.raises(ConflictError, match="recorded as success"):
            desk.record([Judgement(first.code, "failure")])
    assert operated.status().done == 1


def test_nothing_is_recorded_before_the_statements_are_confirmed(operated):
    with open_desk(Folder(operated.path)) as desk, pytest.raises(InputError, match="Confirm"):
        judge_the_rest(desk)


def test_a_correction_is_a_new_entry_and_cannot_become_an_exclusion_once_results_are_out(operated):
    with sitting(operated) as desk:
        ticket = next(t for t in desk.open_tickets() if policy(desk, t) == "zebra")
        desk.record([Judgement(ticket.code, "failure")])
        judge_the_rest(desk)
    before = entries(operated.path)
    operated.correct(ticket.code, "The video shows a success.")
    assert operated.verdict().verdict == "incomplete"
    with sitting(operated) as desk:
        with pytest.raises(InputError, match="exclusions are made blind"):
            desk.record([exclusion(ticket)])
        judge_the_rest(desk)
    assert entries(operated.path)[: len(before)] == before
    results = operated.verdict()
    assert results.verdict == "supported"
    assert (
        "Judgements withdrawn and made again: 1 (1 after results could be read). With the first "
        "judgements, the verdict would be refuted."
    ) in results.notes


def test_photos_and_reasons_are_evidence(operated):
    with sitting(operated) as desk:
        desk.record([exclusion(desk.open_tickets()[0], photo=PNG)])
    assert operated.verify().passed
    (photo,) = (operated.path / "photos").iterdir()
    photo.write_bytes(PNG + b"retouched")
    assert photo.name in next(c.detail for c in operated.verify().checks if c.status == "fail")
    forged = entries(operated.path)
    forged[-1]["reason"] = "policy did something weird"
    forge(operated.path, forged)
    with pytest.raises(EvidenceError, match="unlisted reason"):
        operated.status()


def test_an_amendment_that_redraws_the_schedule_voids_old_codes_and_starts(operated):
    with sitting(operated) as desk:
        sheet = [Judgement(ticket.code, "success") for ticket in desk.open_tickets()]
        for judgement in sheet:
            desk.start(judgement.code)
    edit(operated.path / "protocol.toml", '"1-4"', '"5-8"')
    assert any("are void" in note for note in operated.amend("Other placements.").notes)
    with sitting(operated) as desk:
        assert not desk.history.judgements.starts
        with pytest.raises(InputError, match="may have voided the sheet"):
            desk.record(sheet)


def test_the_last_trial_cannot_be_excluded_in_a_later_sitting_either(operated):
    with sitting(operated) as desk:
        last = desk.open_tickets()[-1]
        judge_the_rest(desk)
    operated.correct(last.code, "On second thoughts.")
    with sitting(operated) as desk, pytest.raises(InputError, match="made blind"):
        desk.record([exclusion(last)])


def test_an_amendment_after_a_correction_is_not_recorded_as_blind(operated):
    with sitting(operated) as desk:
        last = desk.open_tickets()[-1]
        judge_the_rest(desk)
    operated.correct(last.code, "On second thoughts.")
    edit(operated.path / "protocol.toml", 'title = "', 'title = "Better: ')
    assert operated.amend("Another title.").results_shown


def test_launch_files_are_frozen_and_an_export_of_the_order_is_on_the_record(tmp_path):
    for name, text in {"go.py": "import gains", "gains.py": "", "a.yaml": "", "b.yaml": ""}.items():
        (tmp_path / name).write_text(text)
    study = Study.create(
        tmp_path,
        title="Launched",
        setup={"resets": "1-2", "launch": ["python", "go.py", "--config={policy}.yaml"]},
        factors={"policy": {"a": {}, "b": {}}},
        operator={"rubric": "It works.", "rubric_version": "1"},
    )
    assert set(study.freeze().files) == {"go.py", "gains.py", "a.yaml", "b.yaml"}
    study.trials()
    assert entries(tmp_path)[-1]["kind"] == "look"


def test_added_placements_leave_the_blocks_of_the_original_ones_alone(operated):
    with sitting(operated) as desk:
        judge_the_rest(desk)
    before = operated.trials().select("block", "day")
    edit(operated.path / "protocol.toml", '"1-4"', '"1-8"')
    operated.amend("More placements.")
    after = operated.trials().select("block", "day")
    assert after[:16].equals(before)
    assert set(after[16:].rows()) == {("5", "any")}


def test_the_rubric_cannot_be_amended_once_a_trial_is_judged(operated):
    with sitting(operated) as desk:
        desk.record([Judgement(desk.open_tickets()[0].code, "success")])
    edit(operated.path / "protocol.toml", "on the coaster", "near the coaster")
    with pytest.raises(InputError, match="changes the rubric"):
        operated.amend("Too strict.")
