"""`robotrial compare`, from its arguments to a verdict."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

import robotrial
from robotrial import InputError, Study
from robotrial.cli import app
from robotrial.study.compare import Benchmark, write_comparison
from toy_study import edit

TUNED = """
class Tuned(Integrating):
    def __init__(self):
        self.gain = 0.05
"""
POLICIES = {"ours": "policies.py:Tuned", "base": "policies.py:proportional"}
REACH = Benchmark("environment.py:Reach", None, (), None)
SET = ["--set", "max_steps=60", "--set", "success_when=last_step"]


@pytest.fixture(autouse=True)
def beside_the_code(tmp_path, monkeypatch):
    for file in (Path(robotrial.__file__).parent / "templates/compare").glob("*.py"):
        shutil.copy(file, tmp_path)
    with (tmp_path / "policies.py").open("a") as file:
        file.write(TUNED)
    monkeypatch.chdir(tmp_path)


def compare(*policies, more=SET):
    return app(["compare", "out", "--env", REACH.env, *policies, *more], standalone_mode=False)


def written():
    return tomllib.loads(Path("out/protocol.toml").read_text())


def test_it_stops_early_with_a_verdict_and_a_second_call_runs_nothing(capsys):
    assert not compare(*map("=".join, POLICIES.items()))
    printed = capsys.readouterr()
    assert "supported if lower > 0" in " ".join(printed.err.split())
    assert printed.out.startswith("Supported")
    ledger = Path("out/trials.jsonl").read_bytes()
    assert not compare(*map("=".join, POLICIES.items()), more=[*SET, "--json"])
    results = json.loads(capsys.readouterr().out)
    assert [cell["levels"]["policy"] for cell in results["cells"]] == ["ours", "base", "nothing"]
    assert results["stopping"]["resets_used"] < 60
    assert Path("out/trials.jsonl").read_bytes() == ledger
    assert Study("out").verify().passed
    with pytest.raises(InputError, match="holds another study"):
        compare("base=policies.py:proportional", "ours=policies.py:Tuned")


def test_a_first_policy_that_is_worse_gives_a_failing_exit_code():
    assert compare("base=policies.py:proportional", "ours=policies.py:Tuned") in (3, 4)
    assert Study("out").verdict().stopping.reason == "futility"


def test_before_the_freeze_it_takes_new_arguments_and_keeps_edits_by_hand():
    write_comparison(Path("out"), POLICIES, REACH, {})
    write_comparison(Path("out"), POLICIES, REACH, {"max_steps": 60})
    assert written()["setup"]["max_steps"] == 60
    edit(Path("out/protocol.toml"), "every = 5", "every = 10")
    write_comparison(Path("out"), POLICIES, REACH, {"max_steps": 60})
    assert written()["stopping"] == {"every": 10}
    with pytest.raises(InputError, match="holds another study"):
        write_comparison(Path("out"), POLICIES, REACH, {"max_steps": 70})
    assert written()["stopping"] == {"every": 10}


def test_a_refused_freeze_says_how_to_set_a_key():
    with pytest.raises(InputError, match=r"Set max_steps.*\n.*add --set KEY=VALUE"):
        compare("a=random", "b=constant", more=[])


def test_a_suite_keeps_its_own_starts():
    write_comparison(
        Path("out"), POLICIES, Benchmark(None, "metaworld/MT10", ("reach-v3",), 20), {}
    )
    protocol = written()
    assert (protocol["suite"], protocol["tasks"]) == ("metaworld/MT10", ["reach-v3"])
    assert Study("out").status().trials == 3 * 20


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a=random"], "at least two"),
        (["a=random", "a=constant"], "given twice"),
        (["a=random", "ckpt/b"], "not of the form NAME=POLICY"),
        (["a=random", "b=randon"], 'Did you mean "random"'),
        (["a=random", "b=."], "no checkpoint of a known kind"),
        (["a=random", "nothing=constant"], "do-nothing control"),
        (["a=random", "b=constant", "--set", "max_step=3"], 'Did you mean "max_steps"'),
        (["a=random", "b=constant", "--suite", "metaworld/MT10"], "either --env ENV or --suite"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(words, message):
    with pytest.raises(InputError, match=message):
        compare(*words, more=[])
    assert not Path("out").exists()
