"""Whole studies that choose their checkpoints, and what their record says of earlier looks."""

import json

import pytest

from robotrial import InputError, Study
from toy_study import ENVIRONMENT, POLICIES, edit, write_candidates


def refreeze(study):
    for name in ("lock.json", "trials.jsonl"):
        (study.path / name).unlink()
    return study.freeze(progress=False)


def test_validation_resets_that_give_test_starts_are_refused_before_any_is_played(tmp_path):
    pool = ENVIRONMENT.replace("super().reset(seed=seed)", "super().reset(seed=seed % 945)")
    study = Study(write_candidates(tmp_path, line_py=pool))
    with pytest.raises(InputError, match=r'resets 55-57 give starts.*choose.resets = "50-54"'):
        study.freeze()
    assert not (tmp_path / "traces").exists()


def test_candidates_that_are_never_loaded_are_refused(tmp_path):
    deaf = POLICIES.replace("float(open(checkpoint).read())", "0.9")
    with pytest.raises(InputError, match="very same actions in all 8 validation episodes"):
        Study(write_candidates(tmp_path, policies_py=deaf)).freeze()


def test_the_record_shows_a_rule_that_came_after_outcomes_and_each_dropped_checkpoint(tmp_path):
    study, protocol = Study(write_candidates(tmp_path, early_txt="0.5")), tmp_path / "protocol.toml"
    text = protocol.read_text()
    protocol.write_text(text[: text.index("checkpoint")] + 'checkpoint = "early.txt"\n')
    edit(protocol, "max_steps", 'pilot_resets = "56-59"\nmax_steps')
    study.pilot(progress=False)
    protocol.write_text(text)
    piloted, dropped = study.freeze(progress=False).notes
    assert "A pilot had played validation resets 56-57" in piloted
    assert "early.txt" in dropped
    protocol.write_text(text + "choose.candidates = [5, 100]\n")
    frozen = refreeze(study)
    assert frozen.choices[0].startswith("Chose step-100.txt among 2 candidates")
    page = study.report().read_text(encoding="utf-8")  # The preregistration.
    assert all(words in page for words in ("had been validated before", "early.txt", "step-20.txt"))


def test_an_amendment_keeps_the_winner_once_there_are_outcomes(tmp_path):
    study, protocol = Study(write_candidates(tmp_path)), tmp_path / "protocol.toml"
    study.freeze(progress=False)
    study.run(progress=False)
    (tmp_path / "step-5.txt").unlink()
    (tmp_path / "step-200.txt").write_text("1.5")
    edit(protocol, "Toy", "A better title")
    assert not study.amend("Name it.").notes
    assert study.verify().passed
    edit(protocol, "50-57", "50-58")
    with pytest.raises(InputError, match="it changes the checkpoint"):
        study.amend("Choose again.")


def test_runs_choose_apart_by_a_metric_and_tasks_choose_together(tmp_path):
    speeds = {"a-1_txt": "0.8", "a-2_txt": "1.2", "b-1_txt": "1.3", "b-2_txt": "0.9"}
    study = Study(write_candidates(tmp_path, **speeds))
    edit(tmp_path / "protocol.toml", "step-{candidate}", "{run}-{candidate}")
    with (tmp_path / "protocol.toml").open("a") as protocol:
        protocol.write(
            'runs = ["a", "b"]\nchoose.metric = "steps"\nchoose.prefer = "lower"\n'
            '[factors.task.near]\n[factors.task.far]\nchoose.resets = "60-61"\n'
        )
    study.pilot(progress=False)
    assert not study.freeze(progress=False).notes
    lock = json.loads((tmp_path / "lock.json").read_text())
    assert list(lock["checkpoints"]) == ["a-2.txt", "b-1.txt"]
    assert [len(c["episodes"]) for made in lock["choices"] for c in made["candidates"]] == [10] * 4
    study.run(progress=False)
    assert {c.status for c in study.verify().checks if c.name == "choice"} == {"pass"}
