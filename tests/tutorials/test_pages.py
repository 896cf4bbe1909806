"""The manual's pages, followed as they are written."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import polars as pl
import pytest

from manual import PAGES, ROOT, blocks, command_lines
from robotrial import Study
from robotrial.cli import app


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Runs commands in an empty folder, and gives what each printed."""
    (tmp_path / "my work").mkdir()
    monkeypatch.chdir(tmp_path / "my work")

    def run(lines):
        printed = {}
        for arguments in lines:
            assert not app(arguments, standalone_mode=False), arguments
            printed[arguments[0]] = " ".join(capsys.readouterr().out.split())
        return printed

    return run


def test_the_commands_of_the_readme_do_what_it_says(follow):
    printed = follow(command_lines("README"))
    assert printed["verdict"].startswith("Supported")
    assert re.search(r"# (\d+ trials a side)", PAGES["README"])[1] in printed["plan"]
    (shown,) = tomllib.loads(*blocks("README", "toml"))["claims"]
    written = tomllib.loads(Path("my-study/protocol.toml").read_text("utf-8"))["claims"][0]
    assert shown.items() <= written.items()

    results = json.loads(follow([["verdict", "my-study", "--json"]])["verdict"])
    assert [claim["method"] for claim in results["claims"]] == ["tango", "clopper-pearson"]
    control = results["cells"][2]
    assert control["levels"] == {"policy": "nothing"}
    assert (control["successes"], control["trials"]) == (0, results["stopping"]["resets_used"])
    page = Path("my-study/report.html").read_text("utf-8")
    assert Study("my-study").status().digest in page
    assert not re.search(r'(src|href)="(?!#|data:)', page)


def test_the_first_study_gives_the_verdict_shown(follow):
    Path("puck").mkdir()
    for text in blocks("first-study", "python") + blocks("first-study", "toml"):
        Path(re.match(r"# (\S+)\n", text)[1]).write_text(text, "utf-8")
    printed = follow(command_lines("first-study"))
    (shown,) = blocks("first-study", "text")
    assert printed["verdict"].startswith(" ".join(shown.split()))


def test_the_python_example_runs_as_a_script(tmp_path):
    (tmp_path / "example.py").write_text(*blocks("python", "python"))
    output = subprocess.check_output([sys.executable, "example.py"], cwd=tmp_path, text=True)
    assert output.startswith("Supported: swing is better than doing nothing")


def test_training(follow):
    pytest.importorskip("torch")
    printed = follow(command_lines("training"))
    assert "Rehearsal" in printed["report"] + Path("my-study/report.html").read_text("utf-8")
    study = Study("my-study")
    assert (study.status().trained, study.status().complete) == (12, True)
    assert study.verify().passed
    experts = [cell for cell in study.verdict().cells if cell.levels["family"] == "expert"]
    assert [(cell.successes, cell.trials) for cell in experts] == [(6, 6)] * 2


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_clusters_then_evidence_and_videos(follow):
    pytest.importorskip("distributed")
    follow([["new", "my-study"], ["freeze", "my-study"]])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    # The page's port may be someone's real cluster.
    script = blocks("clusters", "sh")[0].replace("scheduler ", "scheduler --port 8786 ")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    shell = subprocess.Popen(
        ["sh", "-c", script.replace("8786", port)],
        env=os.environ | {"PATH": path},
        start_new_session=True,
    )
    try:
        assert shell.wait(timeout=180) == 0
    finally:
        os.killpg(shell.pid, signal.SIGKILL)
    study = Study("my-study")
    assert study.verdict().verdict == "supported"

    *checks, amend = command_lines("evidence")
    follow([word.replace("DIGEST", study.status().digest) for word in line] for line in checks)
    follow(command_lines("running"))
    assert Path("pair.mp4").stat().st_size
    with Path("my-study/policies.py").open("a") as file:
        file.write("# Mended.\n")
    follow([amend])
    assert study.verdict().amendments == 1


def test_real_robots(follow, monkeypatch):
    pytest.importorskip("fastapi")
    # The page gives way to paper. tests/operating drives the console in a browser.
    monkeypatch.setattr("robotrial.console.serving._run", lambda *_: None)
    *start, console, verdict, correct, sheet, enter = command_lines("real-robots")
    assert (
        "0 of at most 252 trials" in follow([*start, [*console, "--port", "0"], sheet])["console"]
    )
    key, blank = pl.read_excel("key.xlsx"), pl.read_excel("sheet.xlsx").drop_nulls("code")
    winners = key.filter(pl.col("condition") == "candidate")["code"].implode()
    won = pl.when(pl.col("code").is_in(winners)).then(pl.lit("success")).otherwise(pl.lit("✗"))
    blank.with_columns(outcome=won, **{"stage completed": pl.lit("place")}).write_excel(
        "sheet.xlsx"
    )
    assert follow([enter, verdict])["verdict"].startswith("Supported")
    results = Study("mugs").verdict()
    assert [cell.successes for cell in results.cells] == [0, results.stopping.resets_used]
    follow([[word.replace("T017-KPW", key["code"][0]) for word in correct]])
    assert Study("mugs").status().pending == 1


def test_the_latency_study(follow):
    shutil.copytree(ROOT / "studies/latency-bursts", "studies/latency-bursts")
    follow(command_lines("latency-study"))
    assert [cell.trials for cell in Study("again").verdict().cells] == [150] * 6


@pytest.mark.parametrize(
    ("page", "block", "outcome"),
    [
        ("arms", 0, "info['is_success']"),
        ("arms", 1, "info['is_success']"),
        ("checks", 0, "result.passed"),
        ("evaluating", 0, "results.cells[0].successes == 10"),
        ("latency", 0, "actions == [0] * 5 + [0, 1, 2, 3, 4, 10, 11]"),
        ("reports", 0, "Path('paper/report.tex').exists()"),
        ("scoring", 0, "[cell.successes for cell in results.cells] == [24, 33]"),
        ("statistics", 0, "lower < estimate < upper and low < high"),
        ("underwater", 0, "info['is_success'] and observation['image'].shape == (64, 64, 3)"),
    ],
)
def test_the_code_of_a_page(page, block, outcome, tmp_path, monkeypatch):
    (tmp_path / "docs/images").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks(page, "python")[block], names)
    assert eval(outcome, names)


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
@pytest.mark.parametrize(("direction", "code", "count"), [(1, 0, " 40/40"), (-1, 3, " 0/40")])
def test_the_gate_passes_only_a_controller_that_works(direction, code, count, tmp_path):
    checkout = shutil.copytree(ROOT / "examples/ci-gate", tmp_path / "my checkout")
    controller = checkout / "controller.py"
    controller.write_text(controller.read_text().replace("return ", f"return {direction} * "))
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", checkout / "gate.sh", tmp_path / "my study"],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stderr
    assert count in done.stdout
