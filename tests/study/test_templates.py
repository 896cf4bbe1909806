"""The bundled studies, on a few resets that are not their own."""

import json

from robotrial import Study
from robotrial.evidence.access import open_study
from robotrial.study import replay as replaying
from toy_study import edit, entries, forge, forge_trace, last_trial


def shortened(folder, template, resets):
    study = Study.new(folder, template)
    edit(folder / "protocol.toml", resets, "500-503")
    study.freeze()
    study.run(workers=1)
    return study


def test_the_drawer_study_is_supported_and_rescored_from_the_opening(tmp_path, monkeypatch):
    study = shortened(tmp_path, "drawer", "1000-1199")
    results = study.verdict()
    assert [claim.verdict for claim in results.claims] == ["supported"] * 7
    assert [(cell.successes, cell.method) for cell in results.cells] == [
        (successes, "wilson") for successes in (4, 0, 0, 0)
    ]

    def model_to_replay():
        return next(replaying._replays(open_study(study._folder)))[1].recipe.model_digest

    assert model_to_replay()
    monkeypatch.setattr("platform.system", lambda: "Another")
    assert model_to_replay() is None

    def raise_the_flag(table):
        table["info.is_success"][5] = True
        return table

    forged = entries(tmp_path)
    forge_trace(tmp_path, last_trial(forged), raise_the_flag)
    forge(tmp_path, forged)
    (fault,) = (check.detail for check in study.verify().checks if check.status == "fail")
    assert "info.is_success at step 5 that its physical quantities contradict" in fault


def test_a_failed_audit_refutes_the_study(tmp_path):
    study = Study.create(
        tmp_path,
        title="Its step returns its own state array",
        setup={"env": "MountainCarContinuous-v0", "policy": "constant", "resets": [1]}
        | {"success": "terminated", "max_steps": 2},
        audits=[{"name": "sound"}],
    )
    study.freeze()
    study.run(workers=1)
    results = study.verdict()
    assert results.verdict == "refuted"
    assert "Failed: observations_are_copies" in results.claims[0].detail


def test_the_latency_study_runs_in_shuffled_blocks_without_pytorch(tmp_path):
    study = shortened(tmp_path, "latency", "10000-10149")
    lock = json.loads((tmp_path / "lock.json").read_text())
    assert "torch" not in lock["versions"]
    assert [e["trial"] for e in entries(tmp_path) if "trial" in e] == list(range(1, 25))
    means = {m.name: [cell.mean for cell in m.cells] for m in study.verdict().metrics}
    assert [mean > 0 for mean in means["deadline_miss_rate"]] == [False, True, True] * 2
    assert all(jerk > 0 for jerk in means["rms_jerk"])
    assert study.verify().passed
