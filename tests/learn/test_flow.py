import pickle
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import robotrial
from robotrial.envs.contracts import PICK_PLACE_ID
from robotrial.envs.pick_place import observation as layout
from robotrial.envs.pick_place.control import ACTION_MODES
from robotrial.errors import InputError
from robotrial.latency import RTC, Async, Ensemble, VirtualClock, sample, uniform
from robotrial.learn.flow import FlowPolicy
from robotrial.learn.flow.__main__ import main
from robotrial.learn.flow.checkpoint import FlowSettings, read_checkpoint
from robotrial.learn.flow.demonstrations import demonstrate
from robotrial.learn.flow.network import Layer, random_layers
from robotrial.learn.flow.training import loss_and_gradients, train

BUNDLED = Path(robotrial.__file__).parent / "templates/latency/flow.npz"
TINY = ["--episodes", "2", "--updates", "3", "--width", "8"]
STEP = 1e-6


@pytest.fixture
def policy():
    return FlowPolicy(checkpoint=BUNDLED)


@pytest.fixture(scope="module")
def start():
    return gymnasium.make(PICK_PLACE_ID).reset(seed=0)[0]


@pytest.fixture(scope="module")
def shown():
    return demonstrate(FlowSettings(episodes=12))


def play(policy, scheduler, belt_speed, reset, latency=(0, 0)):
    env = gymnasium.make(PICK_PLACE_ID, action_mode=policy.action_mode, belt_speed=belt_speed)
    observation, _ = env.reset(seed=reset)
    policy.reset(robotrial.policy_seed(reset))
    delays = uniform(*latency, reset)
    clock = VirtualClock(policy, scheduler, delays, 0.05, env.unwrapped.hold_action)
    success = truncated = False
    while not (success or truncated):
        observation, _, success, truncated, _ = env.step(clock(observation))
    return success, clock.ticks


def test_the_bundled_weights_are_small_and_come_from_the_default_command():
    assert BUNDLED.stat().st_size < 1_000_000
    assert read_checkpoint(BUNDLED).settings == FlowSettings()


def test_running_the_policy_imports_neither_torch_nor_mujoco():
    code = "import sys, robotrial.learn.flow; print({'torch', 'mujoco'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_it_announces_its_action_mode_when_built_and_when_unpickled(announced, start):
    policy = FlowPolicy(BUNDLED)
    assert announced() == [["ee_target"]]
    copy = pickle.loads(pickle.dumps(policy))
    assert announced() == [["ee_target"]] * 2
    assert np.array_equal(copy(start), policy(start))


@pytest.mark.parametrize("tau", [0.0, 0.4, 0.8, 1.0])
def test_the_pullback_matches_finite_differences(policy, start, tau):
    velocity = partial(policy.flow(start).velocity, tau=tau)
    x, cotangent = np.random.default_rng(0).normal(size=(2, 16, 4))
    nudges = STEP * np.eye(64).reshape(64, 16, 4)
    slopes = [(velocity(x + dx)[0] - velocity(x - dx)[0]) / (2 * STEP) for dx in nudges]
    expected = [np.sum(cotangent * slope) for slope in slopes]
    assert velocity(x)[1](cotangent).ravel() == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_the_training_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    layers = [
        Layer(weight.astype(float), random.normal(size=bias.shape))
        for weight, bias in random_layers([9, 6, 5, 4], random)
    ]
    batch = random.normal(size=(7, 3)), *random.normal(size=(2, 7, 4)), random.random((7, 1))
    for layer, gradients in zip(layers, loss_and_gradients(layers, *batch)[1], strict=True):
        for array, gradient in zip(layer, gradients, strict=True):
            for index in np.ndindex(array.shape):
                array[index] += STEP
                above = loss_and_gradients(layers, *batch)[0]
                array[index] -= STEP
                below = loss_and_gradients(layers, *batch)[0]
                assert gradient[index] == pytest.approx((above - below) / STEP, abs=1e-5)


def test_a_seed_fixes_the_chunks_and_each_draws_fresh_noise(policy, start):
    policy.reset(1)
    first, second = policy(start), policy(start)
    assert (first.shape, first.dtype) == ((16, 4), np.float32)
    assert not np.array_equal(first, second)
    policy.reset(1)
    assert np.array_equal(sample(policy.flow(start)), first)


def test_decoding_undoes_encoding(policy, start):
    flow, actions = policy.flow(start), np.random.default_rng(0).uniform(-1, 1, (16, 4))
    assert flow.decode(flow.encode(actions)) == pytest.approx(actions, abs=1e-6)


@pytest.mark.parametrize("belt_speed", [0, 0.2])
@pytest.mark.parametrize("scheduler", [Async(execute=8), Ensemble(execute=1)], ids=["8", "blend"])
def test_it_succeeds_without_latency(policy, scheduler, belt_speed):
    assert sum(play(policy, scheduler, belt_speed, reset)[0] for reset in range(10)) >= 9


def test_rtc_loses_nothing_on_a_still_cube_and_its_prefix_is_what_the_robot_does(policy):
    class Watched(RTC):
        def request(self, step):
            if (request := super().request(step)) and request.guidance:
                prefixes[step] = request.guidance.target[:4]  # No delay is shorter than 4 steps.
            return request

    for reset in range(8):
        prefixes = {}
        success, ticks = play(policy, Watched(), 0, reset, (250, 80))
        assert success
        assert len(prefixes) > 3
        for step, prefix in prefixes.items():
            executed = [tick.action for tick in ticks[step : step + 4]]
            assert np.array_equal(executed, prefix[: len(executed)])


def test_demonstrations_show_recoveries_on_still_and_moving_cubes(shown):
    seen = shown.observations
    shut_on_nothing = seen[:, layout.HALF_OPENING] < 0.012
    assert shut_on_nothing.any()
    assert (shown.chunks[shut_on_nothing, :8, 3] == 1).all()
    belt_speeds = np.abs(seen[seen[:, layout.HALF_OPENING] > 0.03][:, 24])
    assert belt_speeds.min() < 0.001
    assert belt_speeds.max() > 0.05


def test_training_lowers_the_loss(shown):
    losses = []
    settings = replace(FlowSettings(), updates=400, width=32, batch=32)
    train(shown, settings, lambda _, loss: losses.append(loss))
    assert np.mean(losses[-20:]) < 0.5 * np.mean(losses[:20])


@pytest.mark.parametrize("mode", ACTION_MODES)
def test_the_command_repeats_with_its_seed(tmp_path, start, mode):
    def trained(seed):
        main([str(tmp_path / "flow.npz"), *TINY, "--action-mode", mode, "--seed", seed])
        policy = FlowPolicy(tmp_path / "flow.npz")
        assert policy.action_mode == mode
        return policy(start).tolist()

    assert trained("1") == trained("1") != trained("2")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["flow.npz", "--action-mode", "delta"], 'Did you mean "ee_delta"'),
        (["flow.npz", "--updates", "0"], "updates is 0"),
        (["flow.npz", "--seed", "-1"], "seed is -1"),
        (["absent/flow.npz"], "folder that exists"),
    ],
)
def test_the_command_explains_bad_input(tmp_path, capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        main([str(tmp_path / arguments[0]), *arguments[1:]])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: None,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(BUNDLED.read_bytes()[:1000]),
        lambda path: np.savez(path, format=2),
        lambda path: np.savez(path, format=1),
        lambda path: np.savez(path, format=np.array({})),
    ],
    ids=["absent", "empty", "cut short", "newer", "no weights", "pickled"],
)
def test_a_file_that_is_no_checkpoint_is_refused(tmp_path, spoil):
    spoil(tmp_path / "flow.npz")
    with pytest.raises(InputError, match=r"flow\.npz is no checkpoint"):
        FlowPolicy(tmp_path / "flow.npz")


def test_each_row_of_a_batch_gets_the_chunk_that_it_would_get_alone(policy):
    env, seeds = gymnasium.make(PICK_PLACE_ID), [5, 6, 7]
    rows = np.stack([env.reset(seed=seed)[0] for seed in seeds])
    policy.reset(seeds)
    for chunk, row, seed in zip(policy(rows), rows, seeds, strict=True):
        policy.reset(seed)
        assert chunk == pytest.approx(policy(row), abs=1e-5)
