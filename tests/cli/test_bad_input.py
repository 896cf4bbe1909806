"""Every value of every command, spoilt in turn. A new command or option is covered as it comes."""

import inspect
import json
import socket
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

from robotrial import Study

# What each command needs to get as far as the spoilt value. The default is the finished study.
SOUND = {
    "demo": {"folder": "fresh"},
    "new": {"folder": "fresh"},
    "plan": {"baseline": 0.1, "candidate": 0.9, "seconds_per_trial": 60},
    "export": {"folder": "finished", "output": "out.csv"},
    "amend": {"folder": "operated", "reason": "Why."},
    "replay": {"folder": "finished", "trial": 1},
    "audit": {"env": "robotrial/Drawer-v0"},
    "score": {"sources": "trials.csv"},
    "sheet": {"folder": "operated", "output": "out.csv"},
    "import": {"folder": "operated", "file": "trials.csv"},
    "correct": {"folder": "operated", "code": "ABC", "reason": "Why."},
    "schema": {},
}
ENDINGS = {"plan": ".png", "replay": ".gif", "schema": ".json", "score": ".html"}
EMPTY = ("", " ")
SPOILT = {
    int: ("many", "1.5", "-1", "9" * 30, "9" * 5000),
    float: ("0,5", "nan", "-2", "1e999"),
    Path: ("trials.csv/out{}", "x" * 300 + "{}"),
    str: ("x" * 20_000, "\udcff"),
}
# Any text could name a host, so only empty ones are tried.
ADDRESSES = ("address", "authority", "cluster")


def kind_of(hint):
    """The type inside `list[str] | None` and its like."""
    return kind_of(get_args(hint)[0]) if get_args(hint) else hint


def line(name, command, values):
    given = [(p, values[p.name]) for p in command.params if p.name in values]
    options = [f"{p.opts[0]}={value}" for p, value in given if p.param_type_name == "option"]
    return [name, *options, "--", *(value for p, value in given if p.param_type_name != "option")]


def spoilt_lines(name, command, authority):
    sound = SOUND.get(name, {"folder": "finished"}) | {"authority": authority}
    hints = get_type_hints(inspect.unwrap(command.callback))
    yield [name, "--wokers"]
    for parameter in command.params:
        if parameter.required:
            yield line(name, command, {k: v for k, v in sound.items() if k != parameter.name})
        if (kind := kind_of(hints[parameter.name])) is not bool:
            for value in EMPTY + SPOILT[kind] * (parameter.name not in ADDRESSES):
                spoilt = {parameter.name: value.format(ENDINGS.get(name, ".csv"))}
                yield line(name, command, sound | spoilt)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def authority():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{own.getsockname()[1]}"


def test_a_spoilt_value_is_refused_and_nothing_is_written(
    cli, command_tree, finished, tmp_path, authority
):
    Study.new("operated", "real-robot").freeze()
    Path("trials.csv").write_text("policy,reset,success\na,1,1\nb,1,0\n")
    before, faults = contents(tmp_path), []
    lines = [[], ["verdikt"], [""], ["--verison"], ["--version=yes"]]
    for named in command_tree.commands.items():
        lines += spoilt_lines(*named, authority)
    for words in lines:
        done = cli(*words)
        if (done.returncode, done.stdout) != (2, "") or not done.stderr:
            faults.append(([str(word)[:30] for word in words], done.returncode))
    assert not faults
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("words", "name"),
    [(["new", ""], "DIR"), (["verify", "study", "--against", ""], "--against")],
)
def test_an_empty_value_is_named(cli, words, name):
    assert cli(*words).stderr.startswith(f"Error: {name} is empty.")


def test_a_refusal_is_json_too(cli):
    done = cli("status", "nowhere", "--json")
    assert json.loads(done.stdout) == {"error": done.stderr[7:-1], "exit_code": 2}


def test_running_out_of_memory_is_said_in_words(cli, monkeypatch):
    monkeypatch.setattr(Study, "status", lambda _: bytes(2**62))
    Study.new("study")
    done = cli("status", "study")
    assert (done.returncode, done.stderr[:34]) == (2, "Error: There is not enough memory.")
