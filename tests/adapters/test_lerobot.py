"""What the LeRobot adapter does without LeRobot. tests/interop/with_lerobot/ has the rest."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from robotrial import InputError, Study, extensions
from robotrial.adapters import lerobot
from robotrial.adapters.lerobot.features import sources
from robotrial.adapters.lerobot.recognising import setup_of
from robotrial.evidence.folder import Folder
from robotrial.running.environments import make_env
from robotrial.training import exporting
from robotrial.trials.hub import fetch_checkpoints

CHECKPOINT = Path(__file__).parents[2] / "examples/lerobot/short"
COMMIT = "0123456789abcdef0123456789abcdef01234567"
IMAGE, VECTOR = np.zeros((8, 8, 3), np.uint8), np.zeros(3)


@pytest.mark.parametrize(
    ("observation", "names"),
    [
        ({"pixels": IMAGE, "agent_pos": VECTOR}, ["image", "state"]),
        (
            {"pixels": {"top": IMAGE}, "environment_state": VECTOR},
            ["images.top", "environment_state"],
        ),
        ({"image": IMAGE, "wrist": IMAGE, "state": VECTOR}, ["image", "images.wrist", "state"]),
        ({"observation.images.a": IMAGE, "goal": VECTOR, "text": "no"}, ["images.a", "goal"]),
        (VECTOR, ["state", "environment_state"]),
        (IMAGE, ["image"]),
    ],
)
def test_the_parts_of_an_observation_get_lerobots_names(observation, names):
    assert list(sources(observation)) == [f"observation.{name}" for name in names]


def test_a_mistake_is_named_before_lerobot_is_imported(tmp_path, monkeypatch):
    (tmp_path / "checkpoints/last/pretrained_model").mkdir(parents=True)
    (tmp_path / "checkpoints/last/pretrained_model/config.json").touch()
    monkeypatch.setattr(lerobot.metadata, "version", lambda _: "0.4.4")
    for arguments, message in (
        ({}, "needs a checkpoint"),
        ({"checkpoint": tmp_path}, "such as .checkpoints.last.pretrained_model"),
        ({"checkpoint": CHECKPOINT, "instructions": "x"}, 'Did you mean "instruction"'),
        ({"checkpoint": CHECKPOINT}, "0.4.4 is installed. On Python 3.12"),
    ):
        with pytest.raises(InputError, match=message):
            lerobot.policy(None, **arguments)


def test_compare_learns_the_setup_from_the_checkpoint(tmp_path):
    pusht = "gym_pusht:gym_pusht/PushT-v0"
    assert setup_of(str(tmp_path), pusht) is None
    assert setup_of("policies.py:Mine", pusht) is None
    assert "env_args" not in setup_of(str(CHECKPOINT), "robotrial/Drawer-v0")
    assert setup_of(str(CHECKPOINT), pusht)["env_args"] == {
        "obs_type": "environment_state_agent_pos"
    }
    config = {"type": "act", "input_features": {"observation.image": {}}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert setup_of(str(tmp_path), pusht)["env_args"] == {"obs_type": "pixels_agent_pos"}


def test_only_a_commit_is_fetched_from_the_hub_and_only_once(tmp_path, monkeypatch):
    asked = []
    hub = SimpleNamespace(
        __spec__=object(),
        model_info=lambda *_, **__: SimpleNamespace(sha=COMMIT),
        snapshot_download=lambda model, revision, **_: (
            asked.append((model, revision)) or CHECKPOINT
        ),
    )
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    (tmp_path / "runs/act@5000").mkdir(parents=True)
    (tmp_path / "runs/act@5000/config.json").touch()
    for _ in range(2):
        fetch_checkpoints(Folder(tmp_path), [f"lab/act@{COMMIT}", "runs/act@5000", "a/b", None])
    assert asked == [("lab/act", COMMIT)]
    assert (tmp_path / f"lab/act@{COMMIT}/model.safetensors").is_file()
    with pytest.raises(InputError, match=f'checkpoint = "lab/act@{COMMIT}"'):
        fetch_checkpoints(Folder(tmp_path), ["lab/act@main"])


def test_a_copy_from_the_hub_is_the_same_whatever_else_the_cache_holds(tmp_path, monkeypatch):
    for name in ("config.json", "checkpoints/5000/config.json", "encoder/checkpoints/weights"):
        (tmp_path / "cache" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "cache" / name).touch()
    hub = SimpleNamespace(
        __spec__=object(), model_info=None, snapshot_download=lambda *_, **__: tmp_path / "cache"
    )
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    fetch_checkpoints(Folder(tmp_path), [f"lab/act@{COMMIT}"])
    copy = tmp_path / f"lab/act@{COMMIT}"
    assert {path.name for path in copy.iterdir()} == {"config.json", "encoder"}
    assert (copy / "encoder/checkpoints/weights").is_file()


def test_compare_finds_a_checkpoint_at_home_and_names_the_one_inside_a_training(
    tmp_path, monkeypatch
):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (saved := tmp_path / "run/checkpoints/005000/pretrained_model").mkdir(parents=True)
    (saved / "config.json").write_bytes((CHECKPOINT / "config.json").read_bytes())
    assert setup_of("~/run/checkpoints/005000/pretrained_model", None)["policy"] == "lerobot"
    for given in (tmp_path / "run", saved.parent):
        with pytest.raises(InputError, match=r"such as .*005000.pretrained_model"):
            setup_of(str(given), None)


def test_demos_hands_a_format_the_training_episodes_and_overwrites_nothing(tmp_path, monkeypatch):
    written, load = [], extensions.load

    def write(folder, episodes, rate_hz):
        folder.mkdir()
        (folder / "data").touch()
        written.extend((episode, rate_hz) for episode in episodes)

    monkeypatch.setattr(
        extensions, "load", lambda *key: write if key[0] == exporting.FORMATS else load(*key)
    )
    demos = {"folder": "demos", "resets": "40000-40009", "episodes": 2, "validation": 1}
    setup = {"env": "robotrial/Drawer-v0", "resets": "1000-1009", "demos": demos}
    study = Study.create(
        tmp_path / "study", title="Demos", setup={**setup, "policy": "lerobot", "checkpoint": "act"}
    )
    asked = {"format": "lerobot", "output": tmp_path / "out", "instruction": "open it"}
    (recorded,) = study.demos(progress=False, **asked).folders
    ((episode, rate_hz),), env = written, make_env(setup["env"])
    assert (rate_hz, episode.instruction) == (pytest.approx(1 / env.unwrapped.dt), "open it")
    np.testing.assert_array_equal(episode.observations[0], env.reset(seed=40000)[0])
    np.testing.assert_array_equal(episode.observations[1], env.step(episode.actions[0])[0])
    assert Path(recorded.exported, "data").exists()
    for arguments, message in (
        (asked, "exists already"),
        ({"format": "lerobot"}, "Give both"),
        ({**asked, "format": "lerobo"}, "not a format"),
    ):
        with pytest.raises(InputError, match=message):
            study.demos(**arguments)
