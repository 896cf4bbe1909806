"""Stages and metrics in Python, from the protocol to the export."""

import shutil

import numpy as np
import pytest

import staged_study
from robotrial import InputError, Study, score
from robotrial.evidence.scoring import stages_completed
from robotrial.evidence.traces import Trace
from robotrial.protocol.reading import parse_protocol
from robotrial.protocol.steps import StepRule
from toy_study import entries, forge, last_trial

RULES = [StepRule.parse(f"info.{name}") for name in "ab"]


def episode(a, b, *, whole=True):
    ended = np.arange(len(a)) == (len(a) - 1 if whole else -1)
    columns = {"reward": np.zeros(len(a)), "terminated": ended, "truncated": ended}
    return Trace.from_columns(columns | {"info.a": np.array(a), "info.b": np.array(b)})


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    return staged_study.finished(tmp_path_factory.mktemp("ladder") / "study")


@pytest.fixture
def staged(ladder, tmp_path):
    return Study(shutil.copytree(ladder, tmp_path / "study"))


@pytest.mark.parametrize(
    ("a", "b", "completed"),
    [
        ([0, 1, 0], [0, 0, 1], 2),
        ([0, 1, 0], [0, 1, 0], 2),  # Both on one step.
        ([0, 0, 1], [0, 1, 0], 1),  # The second came too early.
        ([0, 0, 0], [0, 1, 1], 0),
        ([1, 0, 0], [1, 1, 1], 0),  # The reset never counts.
        ([0, 1, 1], [0, 1, 0], 2),  # The first step that completes a stage counts.
    ],
)
def test_a_stage_counts_at_or_after_the_one_before_it(a, b, completed):
    assert stages_completed(episode(a, b), RULES) == completed


def test_a_channel_that_is_never_given_is_an_error_unless_the_episode_broke_off():
    rules = [*RULES, StepRule.parse("info.c")]
    with pytest.raises(InputError, match=r"reads info\.c"):
        stages_completed(episode([0, 0], [0, 0]), rules)
    assert stages_completed(episode([0, 1], [0, 1], whole=False), rules) == 2
    assert stages_completed(episode([1], [1], whole=False), rules) == 0


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('"info.rung >= 2"', '"The gripper holds it."', "stages.grasp.* a stage is a step rule"),
        ("lift =", "height =", 'stages.height.* "height" is taken'),
        ("lift =", "success =", '"success" is taken'),
        ("height =", "progress =", r'\[stages\] gives the name "progress" too'),
        ("lower > 0.8", "lower > 80", "can never hold.* fractions"),
        ('metric = "grasp"', 'metric = "grsp"', 'Did you mean "grasp"'),
        ('"metrics.py:height"', '"info.rung"', 'Write "file.py:function", or a table'),
        ('"metrics.py:height"', '{ function = "m.py:f", units = "m" }', 'Did you mean "unit"'),
        ('"metrics.py:height"', '{ function = "m.py:f", reduce = "max" }', "Remove it"),
    ],
)
def test_a_mistake_in_the_protocol_is_named(old, new, fault):
    with pytest.raises(InputError, match=fault):
        parse_protocol(staged_study.PROTOCOL.replace(old, new), "protocol.toml")


def test_claims_use_progress_and_a_stages_rate(staged):
    results = staged.verdict()
    further, grasps = results.claims
    assert (further.estimate, further.verdict) == (pytest.approx(0.35), "supported")
    assert (grasps.method, grasps.lower) == ("wilson", pytest.approx(0.8389, abs=1e-4))
    counts = [[s["count"] for s in f["stages"]] for f in results.to_json()["funnel"]]
    assert counts == [[16, 12, 8, 4], [20, 20, 16, 12]]
    heights = next(metric for metric in results.metrics if metric.name == "height")
    assert [cell.mean for cell in heights.cells] == pytest.approx([2, 3.4])
    printed = " ".join(str(results).split())
    assert "the grasp rate of strong is above 80%" in printed
    assert "Trials that completed the stage" in printed


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_an_export_scores_as_its_study_does(staged, tmp_path, suffix):
    own, scored = staged.verdict(), score(staged.export(tmp_path / f"trials{suffix}"))
    assert scored.funnel == own.funnel
    assert scored.metrics == own.metrics[:1]
    (contrast,) = (c for c in scored.contrasts if c.metric == "progress")
    claim = own.claims[0]
    assert (contrast.lower, contrast.upper) == (claim.lower, claim.upper)


def test_a_verdict_needs_neither_the_traces_nor_the_metrics_code(staged, monkeypatch):
    before = staged.verdict()
    shutil.rmtree(staged.path / "traces")
    monkeypatch.setenv("LADDER_UNTRUSTED", "1")
    assert staged.verify().passed
    assert staged.verdict().metrics == before.metrics


def test_verify_scores_progress_again(staged):
    ledger = entries(staged.path)
    last_trial(ledger)["metrics"]["progress"] = 0.3
    forge(staged.path, ledger)
    faults = [check.detail for check in staged.verify().checks if check.status == "fail"]
    assert any("gives progress = " in fault for fault in faults)
