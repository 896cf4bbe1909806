import csv
import json
import re
import shlex
import subprocess
import sys

import polars as pl
import pytest
from PIL import Image

from robotrial import Study
from toy_study import PROTOCOL, edit, entries, write


@pytest.mark.parametrize(
    ("rules", "verdict", "code"),
    [
        (("lower > 0.99", "upper < 0"), "inconclusive", 4),
        (("upper < 0", "lower > 0"), "refuted", 3),
    ],
)
@pytest.mark.usefixtures("same_tryout")
def test_the_exit_code_is_the_verdict(cli, frozen, rules, verdict, code):
    edit(frozen.path / "protocol.toml", '"lower > 0"', f'"{rules[0]}"')
    edit(frozen.path / "protocol.toml", '"estimate <= 0"', f'"{rules[1]}"')
    frozen.amend("Other rules.")
    assert cli("run", frozen.path, "--workers", 1).returncode == 0
    done = cli("verdict", frozen.path)
    assert done.returncode == code
    assert done.stdout.startswith(f"Not supported ({verdict})")


def test_an_incomplete_study_shows_no_outcome_unless_the_look_is_recorded(cli, frozen, monkeypatch):
    def looks():
        return [entry["command"] for entry in entries(frozen.path) if entry["kind"] == "look"]

    monkeypatch.setenv("TOY_TROUBLE", "1001=raise")
    stopped = cli("run", frozen.path, "--workers", 1)
    assert (stopped.returncode, "the cable came loose" in stopped.stdout) == (5, True)
    status = cli("status", frozen.path, "--json").stdout
    assert "success" not in status
    assert json.loads(status)["errors"] == 2
    blind = cli("verdict", frozen.path, "--json")
    results = json.loads(blind.stdout)
    assert (blind.returncode, results["verdict"], results["cells"]) == (5, "incomplete", [])
    assert results["claims"][0]["estimate"] is None
    assert cli("report", frozen.path).returncode == 5
    assert looks() == []

    assert frozen.verdict(allow_incomplete=True).verdict == "incomplete"
    assert "Progress report" in frozen.report(allow_incomplete=True).read_text()
    assert frozen.trials()["status"].to_list().count("error") == 2
    assert looks() == ["verdict", "report", "export"]


def test_corrupt_evidence_is_refused_with_exit_code_6(cli, finished, monkeypatch):
    monkeypatch.chdir(finished.path)
    edit(finished.path / "protocol.toml", "lower > 0", "lower > -1")
    for arguments in (["verdict"], ["report"], ["export", "-o", "t.csv"], ["verify"], ["run"]):
        done = cli(*arguments, ".")
        assert done.returncode == 6
        assert '+supported_if = "lower > -1"' in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["verdict", "nowhere"], "nowhere is not a folder"),
        (["new", "x", "--template", "drawr"], 'Did you mean "drawer"'),
        (["new", "."], "already has"),
        (["export", ".", "-o", "t.xlsx"], "must end in .csv or .parquet"),
        (["run", ".", "--workers", "0"], "Choose from 1"),
        (["replay", ".", "99"], "Trial 99 is not in the study"),
    ],
)
def test_bad_input_gets_a_message_and_exit_code_2(cli, frozen, monkeypatch, arguments, message):
    monkeypatch.chdir(frozen.path)
    done = cli(*arguments)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


@pytest.mark.usefixtures("same_tryout")
def test_an_export_keeps_text_as_text_and_scores_like_its_study(cli, tmp_path):
    protocol = PROTOCOL.replace("policy.slow]", 'policy."=1+1"]').replace('"slow"]', '"=1+1"]')
    study = Study(write(tmp_path, protocol_toml=protocol))
    study.freeze()
    study.run(workers=1)
    with study.export(tmp_path / "trials.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:6] == ["trial", "policy", "run", "reset", "status", "steps"]
    assert {row["policy"] for row in rows} == {"'=1+1", "fast"}
    assert pl.read_parquet(study.export(tmp_path / "trials.parquet")).equals(study.trials())
    scored = json.loads(cli("score", tmp_path / "trials.csv", "--json").stdout)
    assert {cell["levels"]["policy"]: cell["successes"] for cell in scored["cells"]} == {
        cell.levels["policy"]: cell.successes for cell in study.verdict().cells
    }
    assert abs(scored["contrasts"][0]["estimate"]) == study.verdict().claims[0].estimate


def test_the_reports_command_films_a_reset_on_which_the_policies_disagree(
    cli, finished, monkeypatch
):
    monkeypatch.chdir(finished.path)
    page = finished.report(film=True).read_text()
    line = re.search(r"robotrial replay \. (\d+) --beside (\d+)", page)
    first, second = (finished.trials().row(int(n) - 1, named=True) for n in line.groups())
    assert first["reset"] == second["reset"]
    assert first["status"] != second["status"]
    assert cli(*shlex.split(line[0])[1:]).returncode == 0
    with Image.open(finished.path / f"trial-{line[1]}-{line[2]}.gif") as video:
        assert (video.width, video.n_frames) == (640, max(first["steps"], second["steps"]) + 1)


def test_a_video_can_be_an_mp4(finished, tmp_path):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    path = finished.replay(1, output=tmp_path / "one.mp4")
    assert ffmpeg.count_frames_and_secs(str(path))[0] == finished.trials()["steps"][0] + 1


def test_help_imports_nothing_heavy():
    script = "import sys, robotrial.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pydantic", "rich", "gymnasium"} & set(loaded)
