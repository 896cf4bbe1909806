"""Bad arguments, values and files get a short message, and leave the study as it was."""

import json
import shutil

import numpy as np
import pytest

import toy_learning
from robotrial import InputError, RobotrialError, Study, policy_seed
from robotrial.evidence.pilots import setup_key
from robotrial.protocol.conditions import conditions
from robotrial.protocol.reading import parse_protocol
from robotrial.running.environments import make_env
from toy_study import PROTOCOL, write

OF_NO_USE = ([1], b"x", object(), np.ones(2), int, 10**5000, float("nan"))
PATHS = (*OF_NO_USE, "", " ", "a\0.csv", "x" * 9000 + ".csv", "protocol.toml/a.csv", 1)
TEXTS = (*OF_NO_USE, "", "x" * 20_000, 1)
NUMBERS = (*OF_NO_USE, "2", 0, -1, True)
FLAGS = (*OF_NO_USE, "no", 2)


def contents(folder):
    files = (path for path in folder.rglob("*") if ".robotrial" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in files}


def refused(call, *arguments, kind=InputError, **named):
    with pytest.raises(kind) as caught:
        call(*arguments, **named)
    assert len(str(caught.value)) < 2000
    return str(caught.value)


@pytest.mark.parametrize(
    ("method", "name", "values", "others"),
    [
        ("new", "path", (*PATHS, None), {}),
        ("new", "template", TEXTS, {"path": "new"}),
        ("new", "quick", FLAGS, {"path": "new"}),
        ("pilot", "workers", (*NUMBERS, 1.5, 513), {}),
        ("run", "workers", NUMBERS, {}),
        ("run", "timeout_s", NUMBERS, {}),
        ("run", "attendant", TEXTS, {}),
        ("run", "progress", FLAGS, {}),
        ("verdict", "allow_incomplete", FLAGS, {}),
        ("report", "paper", (*PATHS, "line.py"), {}),
        ("export", "output", (*PATHS, None, "no/t.csv", "t.xlsx", "folder.csv"), {}),
        ("verify", "against", TEXTS, {}),
        ("verify", "replay", FLAGS, {}),
        ("verify", "workers", NUMBERS, {}),
        ("amend", "reason", (*TEXTS, None), {}),
        ("replay", "trial", (*NUMBERS, None, 1.0), {}),
        ("replay", "beside", NUMBERS, {"trial": 1}),
        ("replay", "output", PATHS, {"trial": 1}),
    ],
)
def test_a_bad_argument_is_refused_first(finished, monkeypatch, method, name, values, others):
    monkeypatch.chdir(finished.path)
    (finished.path / "folder.csv").mkdir()
    before = contents(finished.path)
    for value in values:
        refused(getattr(finished, method), **{name: value}, **others)
    assert contents(finished.path) == before


def test_no_recording_begins_with_no_workers(tmp_path):
    study = Study(toy_learning.write(tmp_path, toy_learning.RECORDED))
    assert "Choose from 1" in refused(study.demos, workers=0)
    assert not list(tmp_path.glob("demos*"))


def test_values_that_no_protocol_holds_are_refused(tmp_path):
    endless = {}
    endless["a"] = endless
    for value in (endless, 10**5000, "\ud800", "x" * 2_000_000, b"x"):
        setup = {"env": "A-v0", "policy": "random", "resets": "1", "env_args": {"a": value}}
        refused(Study.create, tmp_path, title="T", setup=setup)
    assert not contents(tmp_path)


@pytest.mark.parametrize("env", [":", ".:x", "a:b:c", "a..b:Id", lambda size: None])
def test_an_environment_that_cannot_be_made_is_bad_input(env):
    refused(make_env, env, {"siz": 2})


def test_a_policys_seed_takes_whole_numbers_only():
    assert policy_seed(np.int64(5), np.int32(1)) == policy_seed(5, 1)
    for value in (*OF_NO_USE, 5.0, "5", -1):
        refused(policy_seed, value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("= 10", "= " + "9" * 5000, "limit of 100 digits"),
        ("= 10", "= 0x" + "f" * 5000, "line 7: setup.max_steps: a number has more than"),
        ("= 10", f"= 10\nhold = [{'9' * 400}]", "limit of 100 digits"),
        ("= 10", "=\N{NO-BREAK SPACE}10", "That is a no-break space"),
        ('"Toy"', "\u201cToy\u201d", "That is a left double quotation mark"),
        ("1000-1019", "x" * 9000, "Write an inclusive range"),
        ("speed.txt", "x" * 9000, "Give a shorter path"),
        ("speed.txt", "a\\u0000", "no path may have"),
        ("line.py", "a\\u0000.py", "no path may have"),
        ("speed.txt", "line.py/a", "A file stands where it needs a folder"),
    ],
    ids=lambda text: text[:16],
)
def test_a_value_past_all_reason_is_refused_before_any_tryout(tmp_path, old, new, message):
    study = Study(write(tmp_path, protocol_toml=PROTOCOL.replace(old, new)))
    assert message in refused(study.freeze)


@pytest.mark.parametrize("row", [["no such run", 1, True], [None, 10**30, True], []])
def test_a_damaged_pilot_is_named(tmp_path, row):
    outcomes = {setup_key(c): [row] for c in conditions(parse_protocol(PROTOCOL))}
    study = Study(write(tmp_path, pilot_json=json.dumps({"outcomes": outcomes})))
    assert "pilot.json is damaged" in refused(study.plan)


@pytest.mark.parametrize("name", ["protocol.toml", "lock.json", "trials.jsonl"])
def test_a_damaged_file_is_named_by_every_command(finished, name):
    study, path = finished, finished.path / name
    whole = path.read_bytes()
    for content in (None, b"", whole[:99], bytes(range(256)), b"[" * 99_999, "a folder"):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        if content is not None:
            path.mkdir() if isinstance(content, str) else path.write_bytes(content)
        for step in (study.status, study.plan, study.run, study.verdict, study.report):
            assert name in refused(step, kind=RobotrialError)
        assert not study.verify().passed
