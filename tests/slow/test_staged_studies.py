"""Stages and metrics in Python at a freeze, in a replay and across amendments."""

import shutil

import pytest

import staged_study
from robotrial import InputError, Study
from toy_study import edit, entries, forge, last_trial

FRAGILE = """
def height(trace):
    if trace["observation"][0, 0] == 1007:
        raise ZeroDivisionError("no rung")
    return trace["info.rung"].max()
"""


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    return staged_study.finished(tmp_path_factory.mktemp("ladder") / "study")


@pytest.fixture
def staged(ladder, tmp_path):
    return Study(shutil.copytree(ladder, tmp_path / "study"))


@pytest.fixture
def draft(tmp_path):
    return Study(staged_study.write(tmp_path / "draft"))


def means(results, name):
    return [cell.mean for metric in results.metrics if metric.name == name for cell in metric.cells]


def faults(study):
    return " ".join(c.detail for c in study.verify(replay=True).checks if c.status == "fail")


@pytest.mark.parametrize(
    ("name", "old", "new", "fault"),
    [
        ("protocol.toml", "info.rung >= 3", "info.rnug >= 3", 'Did you mean "info.rung"'),
        ("metrics.py", ".max()", "", "Return one number"),
        ("metrics.py", ".max()", '.max() + __import__("os").getpid()', "two values of height"),
    ],
)
def test_freeze_refuses_what_would_measure_nothing(draft, name, old, new, fault):
    edit(draft.path / name, old, new)
    with pytest.raises(InputError, match=fault):
        draft.freeze()


def test_freeze_says_when_doing_nothing_makes_progress(draft):
    edit(draft.path / "protocol.toml", "info.rung >= 1", "info.rung >= 0")
    assert "first stage already holds at a reset" in " ".join(draft.freeze().notes)


def test_a_pilot_has_the_funnel(draft):
    edit(draft.path / "protocol.toml", "max_steps", 'pilot_resets = "0-4"\nmax_steps')
    counts = [[stage.count for stage in funnel.stages] for funnel in draft.pilot().funnel]
    assert counts == [[4, 3, 2, 1], [5, 5, 4, 3]]


def test_only_a_replay_finds_a_false_value_of_a_python_metric(staged):
    ledger = [entry for entry in entries(staged.path) if entry["kind"] != "results"]
    last_trial(ledger)["metrics"]["height"] = 9
    forge(staged.path, ledger)
    assert staged.verify().passed
    assert "but the ledger says 9" in faults(staged)


def test_amended_stages_and_code_stand_beside_the_original_results(staged):
    edit(staged.path / "protocol.toml", 'lift = "info.rung >= 3"\n', "")
    edit(staged.path / "metrics.py", ".max()", ".max() / 2")
    staged.amend("Lifting is no stage, and a rung is half a metre.")
    results = staged.verdict()
    assert means(results, "progress") == pytest.approx([0.5, 0.85])
    assert means(results, "height") == pytest.approx([2, 3.4])
    assert means(results.amended, "progress") == pytest.approx([32 / 60, 52 / 60])
    assert means(results.amended, "height") == pytest.approx([1, 1.7])
    assert [stage.name for stage in results.amended.funnel[0].stages] == ["reach", "grasp", "place"]
    trials = staged.trials()
    assert trials["amended_progress"].mean() == pytest.approx(0.7)
    assert (trials["amended_height"] * 2 == trials["height"]).all()
    assert not faults(staged)


def test_an_exception_in_a_metric_is_no_outcome_and_can_be_mended(draft):
    (draft.path / "metrics.py").write_text(FRAGILE)
    draft.freeze()
    draft.run(workers=1, progress=False)
    assert [e["status"] for e in entries(draft.path) if e.get("reset") == 1007] == ["error"] * 2
    (draft.path / "metrics.py").write_text(staged_study.METRICS.replace(".max()", ".min()"))
    with pytest.raises(InputError, match='another value of "height"'):
        draft.amend("This changes what the metric means.")
    (draft.path / "metrics.py").write_text(staged_study.METRICS)
    draft.amend("It raised on one start.")
    draft.run(workers=1, progress=False)
    assert means(draft.verdict(), "height") == pytest.approx([2, 3.4])
