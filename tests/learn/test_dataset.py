import hashlib
import io
import json
import shutil

import numpy as np
import pytest

from robotrial.errors import InputError
from robotrial.learn.dataset import (
    Demonstration,
    open_dataset,
    write_episode,
    write_manifest,
)
from robotrial.learn.observing import observation_parts, part_named
from robotrial.observations import Later, LazyObservation


def test_a_moved_folder_gives_back_what_was_recorded(dataset, noise, tmp_path):
    opened = open_dataset(shutil.move(dataset.folder, tmp_path / "moved"))
    assert opened.digest == dataset.digest
    assert [episode.reset for episode in opened.episodes("training")] == [0, 1]
    (held_out,) = opened.episodes("validation")
    read, recorded = opened.read(held_out), noise(2)
    np.testing.assert_equal(read.observations, recorded.observations)
    np.testing.assert_equal(read.commands, recorded.commands)
    pixels = recorded.observations["image"].tobytes()
    assert held_out.image_digest == hashlib.sha256(pixels).hexdigest()


def test_the_digest_follows_the_data_and_the_split(dataset, record, noise, tmp_path):
    same, changed = ([noise(reset) for reset in range(3)] for _ in range(2))
    changed[1].observations["image"][5, 0, 0, 0] ^= 1
    assert record(tmp_path / "same", same).digest == dataset.digest
    assert record(tmp_path / "split", same, validation=2).digest != dataset.digest
    assert record(tmp_path / "pixel", changed).digest != dataset.digest


def edited(change):
    def edit(content):
        document = json.loads(content)
        change(document)
        return json.dumps(document).encode()

    return edit


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("episode-1.npz", None, "episode-1.npz is missing"),
        ("episode-1.npz", lambda content: content[:-1], "episode-1.npz was changed"),
        ("manifest.json", None, "has no manifest.json"),
        ("manifest.json", lambda content: content[:50], "not valid JSON"),
        ("manifest.json", lambda _: b"[]", "has format None"),
        ("manifest.json", edited(lambda d: d.update(format=2)), "has format 2"),
        ("manifest.json", edited(lambda d: d.pop("parts")), "parts: field required"),
        ("manifest.json", edited(lambda d: d["episodes"].pop(0)), "digest differs"),
        (
            "manifest.json",
            edited(lambda d: d["episodes"][2].update(split="training")),
            "digest differs",
        ),
    ],
)
def test_a_spoilt_folder_is_refused(dataset, file, spoil, message):
    path = dataset.folder / file
    if spoil is None:
        path.unlink()
    else:
        path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        open_dataset(dataset.folder)


def test_a_file_swapped_after_opening_is_refused(dataset):
    shutil.copy(dataset.folder / "episode-1.npz", dataset.folder / "episode-0.npz")
    with pytest.raises(InputError, match="was changed"):
        dataset.read(dataset.manifest.episodes[0])


def test_pickled_arrays_are_never_loaded(dataset):
    buffer = io.BytesIO()
    np.savez(buffer, **{"commands/native": np.array([{}], dtype=object)})
    (dataset.folder / "episode-0.npz").write_bytes(buffer.getvalue())
    digest = hashlib.sha256(buffer.getvalue()).hexdigest()
    with pytest.raises(InputError, match="is not an episode"):
        dataset.read(dataset.manifest.episodes[0].model_copy(update={"file_digest": digest}))


def test_episodes_must_have_the_same_arrays(record, noise, tmp_path):
    other = Demonstration(1, {"state": np.zeros((4, 3))}, noise(1, steps=4).commands)
    dataset = record(tmp_path, [noise(0), other])
    with pytest.raises(InputError, match="does not have the steps, observations and commands"):
        dataset.read(dataset.manifest.episodes[1])


def test_the_interface_that_drove_a_recording_must_have_commands(noise, tmp_path):
    episodes = [write_episode(tmp_path, noise(0))]
    with pytest.raises(InputError, match='Did you mean "native"'):
        write_manifest(tmp_path, episodes, validation=0, tried=[0], driven_by="nativ", recording={})


@pytest.mark.parametrize(
    ("observations", "commands", "message"),
    [
        ([], [], "for every step"),
        ([[0.0], [1.0]], [[0.0]], "for every step"),
        ([[0.0], [1.0, 2.0]], [[0.0], [0.0]], "at step 1"),
        ([[0.0], [np.nan]], [[0.0], [0.0]], "not finite in observations/observation, at step 1"),
        ([[0.0]], [3], "Box action space"),
        ([[0.0]], [{"arm": [0.0]}], "Box action space"),
        ([{"goal": "open it"}], [[0.0]], '"goal" of the observation'),
    ],
)
def test_what_cannot_be_learnt_from_is_refused(observations, commands, message):
    with pytest.raises(InputError, match=message):
        Demonstration.of_steps(
            0, [observation_parts(o) for o in observations], [{"native": c} for c in commands]
        )


def test_parts_are_copies_and_one_is_found_without_rendering_another():
    joints, renders = np.zeros(2), []
    observation = LazyObservation(
        arm={"joints": joints}, image=Later(lambda: renders.append(1) or np.zeros((2, 2, 3)))
    )
    assert part_named(observation, "arm/joints").shape == (2,)
    assert part_named(observation, "arm/jaw") is None
    assert not renders
    parts = observation_parts(observation)
    joints += 1
    assert list(parts) == ["arm/joints", "image"]
    assert not parts["arm/joints"].any()
