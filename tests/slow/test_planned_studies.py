"""From a pilot to a plan for a metric, and from a plan to the first words of a freeze."""

import pytest
from typer.testing import CliRunner

import faulty
from robotrial import InputError
from robotrial.cli import app
from toy_study import edit


def test_a_pilot_sizes_a_claim_on_a_metric_until_the_metric_changes(tmp_path):
    claim = {"metric": "moved", "supported_if": "lower > 0", "refuted_if": "upper < 0"}
    metrics = {"moved": {"channel": "observation[0]", "reduce": "mean"}}
    study = faulty.study(tmp_path, claim=claim, top={"metrics": metrics})
    piloted = study.pilot(workers=1, progress=False).claims[0]
    (plan,) = study.plan().claims
    assert (plan.source, plan.effect) == ("pilot", pytest.approx(piloted.estimate))
    assert plan.sd > 0
    assert plan.success_alone is not None
    edit(study.path / "protocol.toml", '"mean"', '"max"')
    assert study.plan().claims[0].source is None


def test_a_freeze_says_first_that_a_claim_is_out_of_reach(tmp_path):
    assume = {"rates": {"candidate": 0.99, "baseline": 0.95}}
    study = faulty.study(tmp_path, claim={"assume": assume})
    command = ["plan", str(study.path), "--stop-early"]
    assert "With at most 100 shared resets" in CliRunner().invoke(app, command).stdout
    frozen = CliRunner().invoke(app, ["freeze", str(study.path)]).stdout
    assert frozen.startswith('Warning: Claim "better" is out of reach')
    with pytest.raises(InputError, match="was frozen without"):
        CliRunner().invoke(app, command, catch_exceptions=False)
