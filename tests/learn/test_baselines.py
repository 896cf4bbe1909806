"""One file, so that only one test process imports PyTorch."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from robotrial.errors import InputError
from robotrial.learn import Policy, Settings, read_metadata, train
from robotrial.learn.dataset import Demonstration
from robotrial.observations import Later, LazyObservation

torch = pytest.importorskip("torch")

from safetensors.torch import load_file  # noqa: E402

from robotrial.learn.networks import runtime  # noqa: E402
from robotrial.learn.networks.scales import SHARE, anchor_slopes  # noqa: E402
from robotrial.learn.networks.storage import read_model  # noqa: E402
from robotrial.learn.networks.trainer import Trainer  # noqa: E402
from robotrial.learn.networks.windows import Batch, Windows  # noqa: E402

FAMILIES = ("act", "diffusion", "bc")
SMALL = {"image_size": 16, "channels": 8, "features": 32, "width": 16, "batch": 32}
LOADING = (0, 0, 0)  # the progress while three episodes load
BLIND = np.zeros(1, np.float32)


def small(family, windows=70, seed=0, interface=None, **args):
    return Settings.of(family, windows=windows, seed=seed, interface=interface, args=SMALL | args)


def first_observation(demonstration):
    return {name: array[0] for name, array in demonstration.observations.items()}


@pytest.fixture(scope="module", autouse=True)
def on_the_cpu():
    """Only there is a training promised to repeat bit for bit."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime, "best_device", lambda: torch.device("cpu"))
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        yield


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory, record, noise):
    folder = tmp_path_factory.mktemp("brief")
    record(folder, [noise(reset) for reset in range(3)])
    for family in FAMILIES:
        train(folder, small(family), folder / family)
    return {family: folder / family for family in FAMILIES}


def test_a_policy_announces_its_interface_when_built_and_when_unpickled(checkpoints, announced):
    policy = Policy(checkpoints["bc"])
    assert announced() == [["native"]]
    pickle.loads(pickle.dumps(policy))
    assert announced() == [["native"]] * 2


class StopError(Exception):
    pass


def interrupted(folder, settings, path, after):
    def stop(done):
        if done >= after:
            raise StopError

    with pytest.raises(StopError):
        train(folder, settings, path, stop, save_every_s=0)


TRAIN_UNTIL_KILLED = """
import sys
from robotrial.learn import Settings, train

def wait(done):
    if done >= 920:
        print("waiting", flush=True)
        sys.stdin.read()

train(sys.argv[1], Settings.model_validate_json(sys.argv[2]), sys.argv[3], wait, save_every_s=0)
"""


def test_a_killed_training_resumes_to_the_bytes_of_an_unbroken_one(dataset, tmp_path):
    settings, path = small("diffusion", windows=1000), tmp_path / "killed"
    arguments = [dataset.folder, settings.model_dump_json(), path]
    command = [sys.executable, "-c", TRAIN_UNTIL_KILLED, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"waiting"
        process.kill()
    assert not path.exists()
    spent = float(load_file(tmp_path / "killed.resume")["cpu_seconds"])
    seen = []
    resumed = train(dataset.folder, settings, path, seen.append)
    train(dataset.folder, settings, tmp_path / "unbroken")
    assert seen == [*LOADING, 960, 992, 1000]
    assert path.read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert resumed.cpu_seconds > spent > 0
    assert sorted(file.name for file in tmp_path.iterdir()) == ["demos", "killed", "unbroken"]


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_resumes_exactly(checkpoints, dataset, tmp_path, family):
    interrupted(dataset.folder, small(family), tmp_path / "policy", after=64)
    seen = []
    train(dataset.folder, small(family), tmp_path / "policy", seen.append)
    assert seen == [*LOADING, 70]
    assert (tmp_path / "policy").read_bytes() == checkpoints[family].read_bytes()


@pytest.mark.parametrize("left_by", ["seed", "data", "damage"])
def test_another_resume_state_is_not_used(checkpoints, dataset, record, noise, tmp_path, left_by):
    path, folder = tmp_path / "policy", dataset.folder
    if left_by == "data":
        folder = record(tmp_path / "other", [noise(reset) for reset in (7, 8, 9)]).folder
    interrupted(folder, small("bc", seed=int(left_by == "seed")), path, after=64)
    if left_by == "damage":
        resume = tmp_path / "policy.resume"
        resume.write_bytes(resume.read_bytes()[:-9])
    seen = []
    train(dataset.folder, small("bc"), path, seen.append)
    assert seen == [*LOADING, 32, 64, 70]
    assert path.read_bytes() == checkpoints["bc"].read_bytes()


def test_the_families_get_the_same_windows_and_exactly_the_budget(dataset, tmp_path, monkeypatch):
    drawn, batch = [], Windows.batch

    def watched(windows, rows):
        if len(windows) == 40:  # The two training episodes.
            drawn.extend(rows.tolist())
        return batch(windows, rows)

    monkeypatch.setattr(Windows, "batch", watched)
    for family, size in zip(FAMILIES, (32, 16, 50), strict=True):
        train(dataset.folder, small(family, windows=90, batch=size), tmp_path / family)
    assert drawn == drawn[:90] * 3
    assert sorted(drawn[:40]) == sorted(drawn[40:80]) == list(range(40))


def test_held_out_episodes_change_no_weight_or_statistic(checkpoints, record, noise, tmp_path):
    wild = noise(99)
    wild.commands["native"][:] *= 50
    record(tmp_path, [noise(0), noise(1), wild])
    trained = train(tmp_path, small("bc"), tmp_path / "policy")
    expected = load_file(checkpoints["bc"])
    torch.testing.assert_close(load_file(tmp_path / "policy"), expected, rtol=0, atol=0)
    assert trained.metadata.validation_loss > 10 * read_metadata(checkpoints["bc"]).validation_loss


@pytest.mark.parametrize("family", ["act", "bc"])
def test_a_chunk_stops_at_its_episodes_end_and_padding_is_not_learnt(checkpoints, dataset, family):
    model = read_model(checkpoints[family], read_metadata(checkpoints[family]))
    windows = Windows(dataset, dataset.episodes("training"), model.layout, "native", 16)
    batch = windows.batch(torch.tensor([17]))
    assert batch.real.flatten().tolist() == [1] * 3 + [0] * 13
    assert batch.chunks[0].equal(windows.commands[[17, 18] + [19] * 14])
    other = Batch(batch.state, batch.patches, batch.chunks + 9 * (1 - batch.real), batch.real)
    assert model.loss(batch, np.random.default_rng(0)) == model.loss(
        other, np.random.default_rng(0)
    )


def test_a_checkpoint_says_what_it_was_trained_on_and_is_never_replaced(dataset, noise, tmp_path):
    settings, path = small("bc", interface="ee"), tmp_path / "new" / "policy"
    metadata = train(dataset.folder, settings, path).metadata
    assert read_metadata(path) == metadata
    assert (metadata.data_digest, metadata.settings_digest) == (dataset.digest, settings.digest)
    chunk = Policy(path)(first_observation(noise(5)))
    assert chunk.shape == (16, 3)
    assert ((chunk >= 5) & (chunk <= 6)).all()
    with pytest.raises(InputError, match="never replaced"):
        train(dataset.folder, settings, path)
    with pytest.raises(InputError, match='no commands for the interface "joints"'):
        train(dataset.folder, small("bc", interface="joints"), tmp_path / "other")


@pytest.mark.parametrize("family", FAMILIES)
def test_chunks_depend_on_the_seed_and_observations_alone(checkpoints, noise, family):
    used, fresh = Policy(checkpoints[family]), Policy(checkpoints[family])
    observation = first_observation(noise(5))

    def episode(policy, seed):
        policy.reset(seed)
        return np.stack([policy(observation) for _ in range(2)])

    other = episode(used, 2)
    np.testing.assert_array_equal(episode(used, 1), episode(fresh, 1))
    assert np.array_equal(other, episode(used, 1)) == (family != "diffusion")


def test_pytorchs_switches_are_left_as_they_were(dataset, noise, tmp_path):
    threads, generator = torch.get_num_threads(), torch.get_rng_state()
    train(dataset.folder, small("act"), tmp_path / "policy")
    Policy(tmp_path / "policy")(first_observation(noise(5)))
    assert torch.get_num_threads() == threads
    assert torch.get_rng_state().equal(generator)
    assert np.float32(1e-38) / np.float32(100) > 0


def test_one_seed_gives_unrelated_starts_across_data_interfaces_and_families(
    dataset, record, noise
):
    def start(data=dataset, family="bc", interface=None):
        trainer = Trainer(data, small(family, interface=interface), torch.device("cpu"), list)
        return trainer.result.encoder.mix.weight.flatten()[:4].tolist()

    other = record(dataset.folder.parent / "other", [noise(reset) for reset in (7, 8, 9)])
    starts = [start(), start(), start(other), start(family="act"), start(interface="ee")]
    assert [starts.count(weights) for weights in starts] == [2, 2, 1, 1, 1]


def test_a_slow_target_is_anchored_on_the_state_that_follows_it_and_a_gripper_is_not():
    time = torch.arange(2000.0).double()
    state = torch.stack([(time / 90).sin(), (time / 90 + 0.4).sin(), (time / 70).cos()], 1)
    gripper = (state[:, 2] > 0).double()
    actions = torch.stack([3 * state[:, 0], state[:, 0] - state[:, 2], gripper], 1)
    chunks = actions.unfold(0, 16, 1).transpose(1, 2)
    slopes = anchor_slopes(state[: len(chunks), [0, 2]], chunks)
    np.testing.assert_allclose(slopes.T / SHARE, [[3, 0], [1, -1], [0, 0]], atol=1e-3)
    with_a_lookalike = anchor_slopes(state[: len(chunks)], chunks)
    np.testing.assert_allclose(with_a_lookalike[:, 0] / SHARE, [3, 0, 0], atol=1e-3)


@pytest.fixture(scope="module")
def two_modes(tmp_path_factory, record):
    """From one and the same observation, half of the demonstrations go left and half go right."""
    folder = tmp_path_factory.mktemp("modes")
    sides = [np.full((16, 1), (-1.0) ** reset) for reset in range(8)]
    states = {"observation": np.zeros((16, 1))}
    record(folder, [Demonstration(r, states, {"native": s}) for r, s in enumerate(sides)], 0)
    return folder


def test_diffusion_keeps_two_modes_where_bc_gives_one_answer(two_modes):
    answers = {}
    for family in ("diffusion", "bc"):
        train(two_modes, small(family, windows=6400), two_modes / family)
        policy = Policy(two_modes / family)
        answers[family] = np.array([policy(BLIND)[:8, 0] for _ in range(100)])
    left = (answers["diffusion"] < -0.7).all(axis=1).sum()
    right = (answers["diffusion"] > 0.7).all(axis=1).sum()
    assert min(left, right) >= 30
    assert left + right >= 90
    assert (answers["bc"] == answers["bc"][0]).all()


def test_acts_latent_carries_the_mode_in_training_and_is_zero_at_test_time(two_modes):
    path = two_modes / "act"
    model = read_model(path, train(two_modes, small("act", 4800, kl_weight=0.01), path).metadata)
    chunks = torch.tensor([-1.0, 1.0]).view(2, 1, 1).expand(2, 16, 1)
    with torch.no_grad():
        seen = model.encoder(torch.zeros(2, 1), torch.zeros(2, 0), model.scales)
        latent, _ = model.head.posterior(seen, chunks)
        torch.testing.assert_close(model.head.decode(seen, latent), chunks, atol=0.3, rtol=0)
        at_zero = model.head.decode(seen, torch.zeros_like(latent))
        expected = model.scales.chunks(at_zero, torch.zeros(2, 1))[0]
    np.testing.assert_allclose(Policy(path)(BLIND), expected, atol=1e-5)


def spot(column):
    """A grey image, not square, with a bright stripe."""
    image = np.full((20, 40, 1), 30, np.uint8)
    image[:, column : column + 4] = 220
    return image


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_learns_to_look_and_a_blank_image_blinds_it(record, tmp_path, family):
    columns, targets = (2, 18, 34), (-0.8, 0.0, 0.8)
    demonstrations = [
        Demonstration(c, {"wrist": np.stack([spot(c)] * 16)}, {"native": np.full((16, 1), t)})
        for c, t in zip(columns, targets, strict=True)
    ]
    record(tmp_path, demonstrations, validation=0)
    trained = train(tmp_path, small(family, windows=3200), tmp_path / "policy")
    assert trained.metadata.validation_loss is None

    def aims(policy, observations):
        return [policy.reset(0) or policy(observation)[:8].mean() for observation in observations]

    seen = aims(Policy(tmp_path / "policy"), [{"wrist": spot(column)} for column in columns])
    np.testing.assert_allclose(seen, targets, atol=0.2)
    unread = LazyObservation(wrist=Later(pytest.fail, "The image was rendered."))
    blind = aims(Policy(tmp_path / "policy", blank_image=True), [{"wrist": spot(2)}, unread])
    assert blind[0] == blind[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda o: o | {"state": np.zeros(4)}, r'"state" is numbers of shape \(3,\).*\(4,\)'),
        (lambda o: o | {"image": np.zeros((32, 32, 3), np.uint8)}, r"\(32, 32, 3\)"),
        (lambda o: o | {"image": o["image"] / 255}, "is a uint8 image.*has numbers"),
        (lambda o: {"state": o["state"]}, '"image".*has only state'),
        (lambda o: o["state"], "has no named parts"),
    ],
)
def test_an_observation_that_does_not_fit_is_refused(checkpoints, noise, change, message):
    with pytest.raises(InputError, match=message):
        Policy(checkpoints["bc"])(change(first_observation(noise(5))))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (None, "cannot be read"),
        (lambda _: b"", "is no checkpoint"),
        (lambda _: b"some text that is no checkpoint", "is no checkpoint"),
        (lambda content: content[:-100], "is damaged"),
        (lambda content: content.replace(b'format\\":1', b'format\\":7'), "has format 7"),
        (lambda content: content.replace(b'width\\":16', b'width\\":32'), "is damaged"),
    ],
)
def test_a_bad_checkpoint_is_refused(checkpoints, tmp_path, spoil, message):
    if spoil is not None:
        (tmp_path / "policy").write_bytes(spoil(checkpoints["bc"].read_bytes()))
    with pytest.raises(InputError, match=message):
        Policy(tmp_path / "policy")


def test_data_beyond_the_memory_limit_is_refused(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("robotrial.learn.networks.windows.MOST_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        train(dataset.folder, small("bc"), tmp_path / "policy")


@pytest.mark.parametrize("blank_image", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_row_of_a_batch_gets_the_chunk_that_it_would_get_alone(
    checkpoints, noise, family, blank_image
):
    policy, seeds = Policy(checkpoints[family], blank_image), [5, 6, 7]
    rows = {name: array[:3] for name, array in noise(0).observations.items()}
    policy.reset(seeds)
    together = policy(rows)
    with pytest.raises(InputError, match="3 seeds"):
        policy({name: array[:2] for name, array in rows.items()})
    for row, seed in enumerate(seeds):
        policy.reset(seed)
        alone = policy({name: array[row] for name, array in rows.items()})
        assert together[row] == pytest.approx(alone, abs=1e-5)
