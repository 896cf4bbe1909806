"""A whole study of a stranger's suite, which later changes and is then uninstalled."""

import pytest

import toy_suite
from robotrial import Study

PROTOCOL = """
format = 1
title = "Walking where one is told"
suite = "toy/walks"

[factors.policy.told]
policy = "told.py:Told"

[factors.policy.still]
policy = "constant"

[[claims]]
name = "walking helps"
compare = { policy = ["told", "still"] }
supported_if = "lower > 0"
refuted_if = "upper < 0"
"""
POLICY = """
class Told:
    def reset(self, instruction):
        self.way = {"walk right": 1.0, "walk left": -1.0}[instruction]

    def __call__(self, observation):
        return [self.way]
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    yield from toy_suite.installed(tmp_path, monkeypatch)


def defaults_of(study):
    found = study.verify()
    assert not [check for check in found.checks if check.status == "fail"]
    return next(check for check in found.checks if check.name == "defaults")


def test_a_study_keeps_its_suite_when_the_package_changes_or_goes(site, tmp_path):
    study = Study(tmp_path / "study")
    study.path.mkdir()
    (study.path / "protocol.toml").write_text(PROTOCOL)
    (study.path / "told.py").write_text(POLICY)
    study.freeze()
    assert "toy_line:Walk" in study.report().read_text("utf-8")  # the preregistration
    study.run(workers=1, progress=False)
    won = study.trials().filter(status="success").sort("task", "reset")
    assert won.select("policy", "task", "reset", "steps").rows() == [
        *(("told", "far", reset, 2 + reset) for reset in range(4)),
        *(("told", "near", reset, 5 - reset) for reset in range(4)),
    ]
    assert defaults_of(study).status == "pass"

    toy_suite.release(site, 'TASKS["far"]["max_steps"] = 3')
    assert "another max_steps today for far" in defaults_of(study).detail
    (study.path / "protocol.toml").write_text(PROTOCOL.replace("one is told", "told"))
    assert "max_steps" not in study.amend("A shorter title.").diff
    before = study.verdict().to_json()

    toy_suite.release(site, None)
    assert Study(study.path).verdict().to_json() == before
    assert "not installed" in defaults_of(study).detail
    assert study.status()
    assert "toy/walks" in study.report().read_text("utf-8")
