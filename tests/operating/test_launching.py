"""A launch command in Python, which every system can run."""

import sys
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from robotrial import InputError, Study
from robotrial.console import launching
from robotrial.evidence.access import open_study
from robotrial.evidence.folder import Folder
from robotrial.operator.desk import open_desk

ROBOT = """
import os, signal, subprocess, sys, time
from pathlib import Path

if sys.argv[1] == "driver":
    for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
        signal.signal(getattr(signal, name, signal.SIGINT), signal.SIG_IGN)
    Path("driver.part").write_text(str(os.getpid()))
    Path("driver.part").rename("driver")
    time.sleep(600)
try:
    subprocess.Popen([sys.executable, "-S", __file__, "driver"])
    for _ in range(60_000):
        time.sleep(0.01)
except KeyboardInterrupt:
    Path("parked").write_text(sys.argv[1])
"""
AWKWARD = 'a "b" & c\\'


@pytest.fixture
def launcher(tmp_path):
    (tmp_path / "robot.py").write_text(ROBOT)
    rubric = {"rubric": "It works.", "rubric_version": "1", "stop_wait_s": 1}
    study = Study.create(tmp_path, title="Launched", setup={"resets": "1"}, operator=rubric)
    study.freeze()
    return launching.Launcher(open_study(study._folder))


def test_ctrl_c_comes_first_and_a_deaf_orphan_is_killed(launcher, tmp_path, monkeypatch):
    monkeypatch.setattr(launching, "TERMINATE_WAIT_S", 0)
    assert launcher.start("T1", (sys.executable, "-S", "robot.py", AWKWARD))
    try:
        deadline = time.monotonic() + 60
        while not (tmp_path / "driver").exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        driver = psutil.Process(int((tmp_path / "driver").read_text()))
    finally:
        launcher.finish()
    assert ((tmp_path / "parked").read_text(), launcher.failed) == (AWKWARD, False)
    with suppress(psutil.NoSuchProcess):
        assert driver.status() == psutil.STATUS_ZOMBIE


def test_an_exit_code_is_a_failure(launcher):
    for code in (3, 0):
        assert launcher.start("T1", (sys.executable, "-S", "-c", f"raise SystemExit({code})"))
        while launcher.alive:
            time.sleep(0.01)
        assert launcher.failed == bool(code)


def test_windows_would_hand_a_scripts_arguments_to_a_shell(launcher, tmp_path, monkeypatch):
    monkeypatch.setattr(launching.shutil, "which", lambda name: name)
    monkeypatch.setattr(launching.sys, "platform", "win32")
    assert launcher.require_program("robot.EXE")
    with pytest.raises(InputError, match="cannot be found or run"):
        launcher.require_program("robot.bat")
    assert "is a script" in (tmp_path / ".robotrial/console.log").read_text()


def test_the_manuals_lerobot_command_has_what_lerobot_needs_and_keeps_its_braces(tmp_path):
    page = (Path(__file__).parents[2] / "docs/real-robots.md").read_text(encoding="utf-8")
    block = next(part for part in page.split("```") if '"lerobot-rollout"' in part)
    setup = tomllib.loads(block.removeprefix("toml"))["setup"] | {
        "resets": "1",
        "checkpoint": "act",
    }
    (tmp_path / "act").write_text("weights")
    rubric = {"rubric": "It works.", "rubric_version": "1"}
    Study.create(tmp_path, title="Launched", setup=setup, operator=rubric).freeze()
    with open_desk(Folder(tmp_path)) as desk:
        _, *arguments = desk.launch_command(desk.open_tickets()[0].code)
    flags = dict(argument.split("=", 1) for argument in arguments)
    assert {"--robot.id", "--task"} <= flags.keys()
    assert (flags["--policy.path"], flags["--robot.cameras"][:24]) == (
        "act",
        "{ front: {type: opencv, ",
    )
