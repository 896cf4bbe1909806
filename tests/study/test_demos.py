"""Recording demonstrations, and the replay gate."""

import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest

from robotrial import EvidenceError, InputError, Study
from robotrial.learn import open_dataset
from robotrial.training.datasets import settings_of
from robotrial.training.jobs import _require_plain_images
from toy_learning import RECORDED, failures, write
from toy_study import edit, entries, forge, robotrial


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    root = tmp_path_factory.mktemp("demos")
    found = Study(write(root / "recorded", RECORDED)).demos(workers=1, progress=False)
    Study(shutil.copytree(root / "recorded", root / "frozen")).freeze()
    return root, found


@pytest.fixture
def copy_of(stages, tmp_path):
    return lambda stage: Study(shutil.copytree(stages[0] / stage, tmp_path / stage))


def test_the_first_successes_are_kept_with_every_interface_and_split_by_episode(stages):
    root, found = stages
    dataset = open_dataset(root / "recorded/demos")
    assert [e.reset for e in dataset.episodes("training")] == [100, 102, 103, 104]
    assert [e.reset for e in dataset.episodes("validation")] == [106, 107]
    (recorded,) = found.folders
    assert (recorded.tried, recorded.kept, recorded.digest) == (8, 6, dataset.digest)
    episode = dataset.read(dataset.manifest.episodes[0])
    before, commands = episode.observations["state"], episode.commands
    np.testing.assert_allclose(before + commands["delta"], commands["target"], atol=1e-6)
    np.testing.assert_allclose(before[1:], commands["target"][:-1], atol=1e-6)
    assert episode.observations["image"].shape == (episode.steps, 16, 16, 3)
    assert found.prerequisites[0].successes == {"delta": 3, "target": 3}
    assert len(list(dataset.folder.iterdir())) == 7


def test_a_broken_recording_resumes_on_more_workers_to_the_same_digest(
    stages, tmp_path, monkeypatch
):
    study = Study(write(tmp_path, RECORDED))
    monkeypatch.setenv("TOY_RAISE", "104")
    with pytest.raises(InputError, match="demos, reset 104: RuntimeError: the cable"):
        study.demos(workers=1, progress=False)
    assert not (tmp_path / "demos").exists()
    monkeypatch.setenv("TOY_RAISE", "101")  # Tried already, so it is not tried again.
    assert study.demos(workers=2, progress=False).folders == stages[1].folders


def test_a_broken_recording_starts_again_once_its_code_has_changed(stages, tmp_path, monkeypatch):
    study = Study(write(tmp_path, RECORDED))
    edit(tmp_path / "slide.py", "seed % 4 == 1", "seed % 4 in (1, 2)")
    monkeypatch.setenv("TOY_RAISE", "104")
    with pytest.raises(InputError, match="reset 104"):
        study.demos(workers=1, progress=False)
    monkeypatch.delenv("TOY_RAISE")
    write(tmp_path, RECORDED)
    assert study.demos(workers=1, progress=False).folders == stages[1].folders


def test_too_few_successes_are_an_error(tmp_path):
    study = Study(write(tmp_path, RECORDED.replace("100-119", "100-106")))
    with pytest.raises(InputError, match="succeeded on 4 of the first 6 resets, so the 7 listed"):
        study.demos(workers=1, progress=False)
    with pytest.raises(InputError, match=r"No demonstrations are recorded in demos\. Run"):
        study.freeze()


def test_another_studys_folder_is_reused_only_if_it_was_recorded_alike(copy_of, tmp_path):
    theirs = open_dataset(copy_of("recorded").path / "demos")
    study = Study(write(tmp_path / "ours", RECORDED.replace('"demos"', '"../recorded/demos"')))
    (found,) = study.demos(workers=1).folders
    assert (found.reused, found.digest) == (True, theirs.digest)

    edit(study.path / "slide.py", "STRIDE = 0.125", "STRIDE = 0.12")
    with pytest.raises(InputError, match="is not what the code records now: on reset 100"):
        study.freeze()
    edit(study.path / "protocol.toml", "episodes = 6", "episodes = 5")
    with pytest.raises(InputError, match="another way: episodes is 6 there, and 5 in the protocol"):
        study.demos()
    assert open_dataset(theirs.folder).digest == theirs.digest


def test_the_drawer_is_recorded_in_its_one_interface(tmp_path):
    demos = {"folder": "demos", "resets": range(5), "episodes": 2, "replay_gate": 1}
    setup = {"env": "robotrial/Drawer-v0", "policy": "mine.py:act", "resets": [9], "demos": demos}
    found = Study.create(tmp_path, title="Drawer", setup=setup).demos(workers=1, progress=False)
    assert (found.folders[0].kept, found.prerequisites[0].successes) == (2, {"ee_delta": 1})


def test_the_gate_is_in_the_ledger_before_any_trial(copy_of):
    study = copy_of("frozen")
    assert study.status().prerequisites[0].status == "pending"
    study.run(workers=1, progress=False)
    ledger = entries(study.path)
    assert [entry["kind"] for entry in ledger[:5]] == [
        "freeze",
        "gate",
        "sitting",
        "trial",
        "trial",
    ]
    results = study.verdict()
    assert (results.prerequisites[0].status, len(results.cells)) == ("pass", 1)
    assert "Replay gate" in str(results)

    for forged, fault in (
        (ledger[:1] + ledger[2:], "line 3 comes before the replay gate of demos has passed"),
        (ledger[:2] + ledger[1:], "not planned or not open"),
        ([ledger[0], ledger[1] | {"failed": {"target": []}}], "through each of its interfaces"),
        ([ledger[0], ledger[1] | {"resets": [100]}], "replays other episodes"),
    ):
        forge(study.path, forged)
        assert fault in failures(study)


def test_a_failed_gate_stops_the_study_until_it_is_amended(copy_of, monkeypatch):
    study, why = copy_of("frozen"), "gate of demos failed: 0 of 3 through delta"
    monkeypatch.setenv("TOY_REVERSED", "1")
    shown = robotrial("demos", study.path, "--workers", 1, "--json")
    assert shown.returncode == 6
    assert json.loads(shown.stdout)["prerequisites"][0]["successes"] == {"delta": 0, "target": 3}
    monkeypatch.delenv("TOY_REVERSED")  # Trying again does not help.
    with pytest.raises(EvidenceError, match=why):
        study.run()
    results = study.verdict()
    assert (results.verdict, results.cells) == ("incomplete", ())
    assert why in results.notes[0]
    assert why in failures(study)
    assert study.status().prerequisites[0].status == "fail"
    assert "A replay gate failed" in study.report().read_text(encoding="utf-8")

    edit(study.path / "slide.py", "STRIDE = 0.125", "STRIDE = 0.125  # mended")
    study.amend("The delta interface was reversed.")
    assert study.run(workers=1, progress=False).complete
    assert any(why in note for note in study.verdict().notes)


def test_edited_demonstrations_are_refused_and_deleted_ones_are_recorded_again(copy_of):
    study = copy_of("frozen")
    shutil.copyfile(study.path / "demos/episode-102.npz", study.path / "demos/episode-100.npz")
    assert "episode-100.npz was changed" in failures(study)
    for step in (study.run, study.demos, study.verdict):
        with pytest.raises(EvidenceError, match="was changed"):
            step()
    shutil.rmtree(study.path / "demos")
    assert study.demos(workers=1, progress=False).passed
    assert study.verify().passed


def test_another_version_is_named_before_a_begun_study_is_recorded_again(
    copy_of, tmp_path, monkeypatch, capsys
):
    study = copy_of("frozen")
    study.run(workers=1, progress=False)
    upgrade = tmp_path / "site" / "gymnasium-99.0.dist-info"
    upgrade.mkdir(parents=True)
    (upgrade / "METADATA").write_text("Name: gymnasium\nVersion: 99.0\n")
    monkeypatch.syspath_prepend(upgrade.parent)
    study.demos(workers=1, progress=False)
    assert "99.0" not in capsys.readouterr().err
    shutil.rmtree(study.path / "demos")
    assert study.demos(workers=1, progress=False).passed
    assert "and is 99.0. A recording" in capsys.readouterr().err

    shutil.rmtree(study.path / "demos")
    edit(study.path / "slide.py", "= 255", "= 254")
    with pytest.raises(EvidenceError, match="does not have its frozen digest"):
        study.demos(workers=1, progress=False)
    assert not list(study.path.glob("demos*"))


@pytest.mark.parametrize(
    ("shape", "kind"), [((3, 8, 8), "u1"), ((64, 64), "u1"), ((64, 64, 3), "f4")]
)
def test_a_picture_that_would_be_trained_as_state_is_refused(shape, kind):
    plain = {"state": np.zeros(9), "wrist": np.zeros((8, 8, 3), np.uint8)}
    _require_plain_images(plain)
    with pytest.raises(InputError, match=r'"top" of the observation.*Convert it'):
        _require_plain_images(plain | {"top": np.zeros(shape, kind)})


def test_a_training_that_would_never_see_the_state_is_refused():
    training = Mock(family="bc", windows=32, seed=1, args={"state_dropout": 1.0})
    with pytest.raises(InputError, match="still gets it when it acts"):
        settings_of(training, None)
