"""Choosing a checkpoint among candidates: the rule, the evidence, and what a forger can change."""

import hashlib
import json
import shutil

import pytest

from robotrial import EvidenceError, InputError, Study
from robotrial.evidence.choices import Candidate, Choice, ValidationEpisode
from robotrial.protocol.candidates import choices
from robotrial.protocol.choosing import ChoiceRule
from robotrial.protocol.conditions import conditions
from robotrial.protocol.reading import parse_protocol
from toy_study import edit, entries, forge, write_candidates

HASH = "0" * 64
HEAD = """
format = 1
title = "Choices"
[setup]
env = "line.py:Line"
policy = "policies.py:Noisy"
resets = "1000-1019"
"""
CHOOSING = HEAD + 'checkpoint = "w/{candidate}.txt"\nchoose.resets = "50-59"\n'


def rule(candidates=("*",), metric="success", prefer="higher", ties="last"):
    return ChoiceRule("w/{candidate}.txt", candidates, metric, prefer, ties, ())


def choice(how, **values):
    """Each candidate with the values of its episodes."""

    def episode(reset, value):
        facts = {"levels": {}, "reason": None, "start": HASH, "trace": HASH}
        return ValidationEpisode(reset=reset, success=value == 1, value=value, **facts)

    candidates = tuple(
        Candidate(path=name, sha256=HASH, episodes=tuple(episode(*p) for p in enumerate(own)))
        for name, own in values.items()
    )
    return Choice(rule=how, candidates=candidates, piloted_resets=(), earlier_rules=())


@pytest.mark.parametrize(
    ("how", "values", "winner"),
    [
        (rule(), {"a": [1, 1], "b": [1, 0], "c": [1, 1], "d": [0, 0]}, "c"),
        (rule(ties="first"), {"a": [0, 1], "b": [1, 1], "c": [1, 1]}, "b"),
        (rule(metric="steps", prefer="lower"), {"a": [5, 9], "b": [6, 7], "c": [9, 9]}, "b"),
        (rule(metric="steps", prefer="lower"), {"a": [9, 9], "b": [2, None]}, "a"),
        (rule(metric="return"), {"a": [0.1, 0.2, 0.3], "b": [0.3, 0.2, 0.1]}, "b"),
        (rule(metric="return", ties="first"), {"a": [0.3, 0.2, 0.1], "b": [0.1, 0.2, 0.3]}, "a"),
    ],
)
def test_the_winner_follows_from_the_rule(how, values, winner):
    assert choice(how, **values).winner.path == winner


def test_a_pattern_orders_its_matches_by_number():
    paths = ["w/last.txt", "w/100.txt", "w/20.txt", "w/a/3.txt", "w/3.bin", "w/3.txt"]
    assert rule().fitting("*", paths) == ["w/3.txt", "w/20.txt", "w/100.txt", "w/last.txt"]
    assert rule().fitting("*0", paths) == ["w/20.txt", "w/100.txt"]


@pytest.mark.parametrize(
    ("line", "members"), [("", [[0, 1]]), ('choose.each = "task"\n', [[0], [1]])]
)
def test_conditions_with_the_same_candidates_share_a_choice(line, members):
    text = CHOOSING + line + "[factors.task.a]\n[factors.task.b]\n"
    assert list(choices(conditions(parse_protocol(text))).values()) == members


def test_each_run_has_its_own_choice_and_a_fixed_checkpoint_has_none():
    text = CHOOSING.replace("w/", "w/{run}/") + (
        'runs = [1, 2]\n[factors.policy.new]\n[factors.policy.old]\ncheckpoint = "{run}.txt"\n'
    )
    asked = choices(conditions(parse_protocol(text)))
    assert {r.checkpoint: members for r, members in asked.items()} == {
        "w/1/{candidate}.txt": [0],
        "w/2/{candidate}.txt": [0],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CHOOSING.replace("50-59", "995-1002"), "line 9.*overlap the test resets at 1000-1002"),
        (HEAD + 'checkpoint = "{candidate}"', "Add, say, choose.resets"),
        (CHOOSING.replace("{candidate}", "1"), "no checkpoint here has"),
        (CHOOSING.replace('resets = "50-59"', 'ties = "first"'), 'no "resets"'),
        (CHOOSING + 'choose.metric = "retrun"', 'Did you mean "return"'),
        (CHOOSING + 'choose.metric = "steps"', "choose.prefer"),
        (CHOOSING + 'choose.each = "task"', "not a factor"),
        (CHOOSING + "choose.candidates = [1, 1]", "listed twice"),
        (CHOOSING + 'choose.candidates = "*a*"', "more than one"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_choice_that_cannot_be_made_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_protocol(text)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    study = Study(write_candidates(tmp_path_factory.mktemp("choosing")))
    frozen = study.freeze(progress=False)
    study.run(progress=False)
    return study, frozen


@pytest.fixture
def chosen(original, tmp_path):
    return Study(shutil.copytree(original[0].path, tmp_path / "study"))


def found(study):
    return [(c.status, c.detail) for c in study.verify().checks if c.name == "choice"]


def test_the_winner_alone_is_tested_and_every_candidate_is_listed(original):
    study, frozen = original
    results = study.verdict()
    [made] = results.selection.choices
    assert [(c.checkpoint, c.episodes, c.chosen) for c in made.candidates] == [
        ("step-5.txt", 8, False),
        ("step-20.txt", 8, True),
        ("step-100.txt", 8, False),
    ]
    worst, best, middle = (candidate.successes for candidate in made.candidates)
    assert 0 == worst < middle < best
    assert frozen.choices == (
        f"Chose step-20.txt among 3 candidates, with {best}/8 validation successes.",
    )
    assert not frozen.notes
    assert [cell.trials for cell in results.cells] == [20]
    assert set(study.trials()["checkpoint_sha256"]) == {hashlib.sha256(b"1.0").hexdigest()}
    assert f"step-100.txt {middle}/8" in " ".join(str(results).split())
    assert json.loads(json.dumps(results.to_json()))["selection"]["choices"][0]["tied"] == 1
    assert [status for status, _ in found(study)] == ["pass", "pass"]


def test_the_losers_and_the_validation_traces_need_not_be_shipped(chosen):
    (chosen.path / "step-5.txt").rename(chosen.path / "step-6.txt")
    shutil.rmtree(chosen.path / "traces" / "validation")
    assert chosen.verify().passed
    unchecked = " ".join(detail for status, detail in found(chosen) if status == "not checked")
    assert all(word in unchecked for word in ("traces were not", "step-5.txt", "step-6.txt"))


def forge_lock(study, change):
    """Rewrite the choice in the lock, and the ledger's chain to match."""
    path = study.path / "lock.json"
    lock = json.loads(path.read_text())
    change(lock["choices"][0])
    path.write_text(json.dumps(lock))
    first, *rest = entries(study.path)
    forge(study.path, [first | {"lock": hashlib.sha256(path.read_bytes()).hexdigest()}, *rest])


def all_succeed(made):
    for episode in made["candidates"][2]["episodes"]:
        episode.update(success=True, value=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (all_succeed, "the list of checkpoints"),
        (lambda made: made["rule"].update(ties="first"), "do not follow from the protocol"),
        (lambda made: made["candidates"].reverse(), "other candidates or validation resets"),
        (lambda made: made["candidates"][2]["episodes"].pop(), "other candidates or validation"),
    ],
)
def test_a_lock_whose_winner_does_not_follow_cannot_be_opened(chosen, change, message):
    forge_lock(chosen, change)
    with pytest.raises(EvidenceError, match=message):
        chosen.verdict()


@pytest.mark.parametrize(
    ("candidate", "false", "message"),
    [
        (0, {"success": True, "value": 1}, "its trace gives another outcome"),
        (0, {"trace": HASH}, "is missing"),
        (1, {"start": None}, "gave a test start"),
    ],
)
def test_verify_finds_a_false_validation_episode(chosen, candidate, false, message):
    tested = next(entry["start"] for entry in entries(chosen.path) if entry["kind"] == "trial")
    false = {key: value or tested for key, value in false.items()}
    forge_lock(chosen, lambda made: made["candidates"][candidate]["episodes"][0].update(false))
    [detail] = [detail for status, detail in found(chosen) if status == "fail"]
    assert message in detail


def test_validation_resets_can_never_be_tested(chosen):
    edit(chosen.path / "protocol.toml", '"1000-1019"', '"1000-1019, 50"')
    edit(chosen.path / "protocol.toml", '"50-57"', '"60-67"')
    with pytest.raises(InputError, match="Test resets 50 were frozen as validation resets"):
        chosen.amend("More resets.")
