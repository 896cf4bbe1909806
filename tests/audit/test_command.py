import json

import pytest
import typer
from typer.testing import CliRunner

from robotrial.cli.audit import audit
from robotrial.errors import InputError

FACTORY = """
import gymnasium

def make(**arguments):
    print(sorted(arguments.items()))
    env = gymnasium.make("Pendulum-v1", max_episode_steps=5)
    env.observation_sources = arguments.get("sources")
    return env
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "audited_pendulum.py").write_text(FACTORY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    app = typer.Typer()
    app.command()(audit)
    return lambda *words: CliRunner().invoke(
        app, ["audited_pendulum.py:make", *words], catch_exceptions=False
    )


def test_json_is_alone_on_stdout_and_values_are_typed(run):
    pairs = ["a=false", "b=False", "c=2", "d=0.5", "e=torque", 'f="2"', "g=[1, 2]", "h=x=y"]
    done = run("--json", *(word for pair in pairs for word in ("--arg", pair)))
    result = json.loads(done.stdout)
    assert (done.exit_code, result["passed"], result["fingerprint"]) == (0, True, None)
    assert list(result["checks"][0]) == ["name", "status", "detail"]
    values = [False, False, 2, 0.5, "torque", "2", [1, 2], "x=y"]
    assert str(list(zip("abcdefgh", values, strict=True))) in done.stderr


def test_a_failed_check_exits_with_6_and_comes_first(run):
    done = run("--arg", "sources=simulator")
    assert done.exit_code == 6
    assert done.stdout.startswith(
        "audited_pendulum.py:make fails the audit: 1 failed, 5 passed, 3 skipped."
    )
    assert "Model fingerprint: none" in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--arg", "torque"], "not KEY=VALUE"),
        (["--arg", "a=1", "--arg", "a=2"], '"a" twice'),
        (["--arg", "a=" + "[" * 5000], "too large"),
        (["--arg", "a=" + "9" * 5000], "too large"),
    ],
)
def test_bad_arguments_are_refused(run, words, message):
    with pytest.raises(InputError, match=message):
        run(*words)
