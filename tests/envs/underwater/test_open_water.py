"""What the -v1 ids add. No test here uses a reset of a published study."""

import math
import warnings

import gymnasium
import mujoco
import numpy as np
import pytest

from robotrial import audit
from robotrial.envs.contracts import CONTRACTS
from robotrial.envs.underwater import IDS, interfaces
from robotrial.envs.underwater.fixture import Fixture
from robotrial.envs.underwater.optics import Light, through_water
from robotrial.envs.underwater.steering import Goal
from robotrial.envs.underwater.turbulence import draw_eddies, stir
from robotrial.errors import InputError
from robotrial.evidence import starts
from robotrial.running.environments import make_env
from robotrial.running.recording import start_state

V1 = BUTTON, VALVE, HATCH, SHELL, SLIDER, LEVER = [name for name in IDS if name.endswith("-v1")]


def play(env, policy, reset):
    """Each step's observation and info, and the actions between them."""
    rows, actions, over = [env.reset(seed=reset)], [], False
    while not over:
        actions.append(policy(rows[-1][0]))
        observation, _, terminated, truncated, info = env.step(actions[-1])
        rows.append((observation, info))
        over = terminated or truncated
    return rows, actions


@pytest.mark.parametrize("name", V1)
def test_the_expert_succeeds_and_its_actions_fail_on_another_reset(name):
    env = gymnasium.make(name)
    rows, actions = play(env, env.unwrapped.make_expert(), 3)
    trace = {f"info.{key}": np.array([info[key] for _, info in rows]) for key in rows[-1][1]}
    assert CONTRACTS[name](trace).tolist() == [False] * (len(rows) - 1) + [True]
    env.reset(seed=4)
    assert not any(env.step(action)[1] for action in actions)


@pytest.mark.parametrize("name", [VALVE, HATCH, SLIDER, LEVER])
def test_a_turned_mechanism_does_not_move_by_itself(name):
    env = gymnasium.make(name, max_episode_steps=120)
    reset = max(
        range(10), key=lambda r: abs(env.reset(seed=r)[1]["start"]["fixture_turn_rad"]).max()
    )
    for sign in (1, -1):  # A rail may slope either way.
        env.reset(seed=reset)
        env.unwrapped.data.mocap_quat[0, 1:] *= sign
        info = [env.step(env.unwrapped.hold_action()) for _ in range(120)][-1][-1]
        assert abs(info.get("progress_m", 0)) < 0.03
        assert abs(info.get("progress_deg", 0)) < 1


def test_the_start_reports_the_fixtures_pose_and_the_experts_frame_undoes_it():
    for name, axis in ((LEVER, 0), (HATCH, 2)):
        env = gymnasium.make(name).unwrapped
        mujoco.mj_kinematics(env.model, env.data)
        drawn_at = env.data.site("handle").xpos.copy()
        start = env.reset(seed=1)[1]["start"]
        angle = start["fixture_turn_rad"].sum()
        assert env.data.mocap_quat[0, 1 + axis] == pytest.approx(math.sin(angle / 2))
        handle = env.data.site("handle").xpos
        assert math.dist(handle, drawn_at) > 0.05
        assert env.fixture.planned(handle) == pytest.approx(drawn_at, abs=1e-3)
        assert env.fixture.placed(Goal(drawn_at, 0))[0].position == pytest.approx(handle, abs=1e-3)


def test_a_goals_orientation_turns_with_the_fixture():
    fixture, expected = Fixture(np.zeros(3), np.zeros(3), np.array([0.4, -0.3])), np.empty(4)
    goal, yaw = fixture.placed(Goal(np.zeros(3), 0, pitch=-0.7, roll=1.2))
    turn, tool = np.empty(4), np.roll(interfaces.orientation(0, -0.7, 1.2), 1)
    mujoco.mju_euler2Quat(turn, np.array([0.4, 0, -0.3]), "XYZ")
    mujoco.mju_mulQuat(expected, turn, tool)
    assert np.roll(interfaces.orientation(yaw, goal.pitch, goal.roll), 1) == pytest.approx(expected)


def test_eddies_have_the_stated_speed_and_their_own_acceleration():
    eddies, times = draw_eddies(np.random.default_rng(0)), np.arange(0, 400, 0.05)
    flows = np.empty((len(times), 6))
    for time_s, flow in zip(times, flows, strict=True):
        stir(np.array([0.1, 0, -0.2]), eddies, 0.04, time_s, flow)
    assert flows[:, :3].mean(0) == pytest.approx([0.1, 0, -0.2], abs=1e-3)
    assert flows[:, :3].std(0) == pytest.approx(0.04, rel=0.05)
    slopes = np.gradient(flows[:, :3], times, axis=0)
    assert slopes[1:-1] == pytest.approx(flows[1:-1, 3:], abs=1e-3)


def test_eddies_keep_a_vehicle_on_station_moving_and_leave_the_start_alone():
    def held(**arguments):
        env = gymnasium.make(SLIDER, max_episode_steps=240, **arguments)
        start = start_state(env, *env.reset(seed=5), ())
        rows, _ = play(env, lambda _: env.unwrapped.hold_action(), 5)
        late = [observation["state"][:2] for observation, _ in rows[150:]]
        return starts.fingerprint(start, ()), np.ptp(late, axis=0).max()

    (start, stirred_m), (same, steady_m) = held(), held(turbulence_m_s=0)
    assert start == same
    assert stirred_m > 2 * steady_m


def test_the_valve_takes_and_reports_the_tools_pose():
    env = gymnasium.make(VALVE, turbulence_m_s=0, current=[0, 0, 0]).unwrapped
    state = env.reset(seed=0)[0]["state"]
    assert state[:3] == pytest.approx(env.data.site("tool").xpos)
    action = env.hold_action()
    for _ in range(150):
        state = env.step(action)[0]["state"]
    assert interfaces.to_ee(interfaces.Pose(state[:3], state[3:7]), 1) == pytest.approx(
        action, abs=0.02
    )


@pytest.mark.parametrize("name", [VALVE, LEVER])
def test_the_state_tells_nothing_of_the_fixture(name):
    env = gymnasium.make(name).unwrapped

    def states(shift_m):
        env.reset(seed=0)
        env.data.mocap_pos += shift_m
        return [env.step(env.hold_action())[0]["state"].tolist() for _ in range(5)]

    assert states(0) == states(0.05)


def test_a_study_of_version_0_is_not_told_to_upgrade():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert not make_env("robotrial/PullLever-v0").unwrapped.task.open_water


def test_the_audit_finds_no_fault():
    assert audit(VALVE, {"max_episode_steps": 3, "image_size": 0}).passed


def test_water_takes_red_first_and_leaves_haze_at_a_distance():
    light, ranges = Light(0.5, 1.0, np.zeros(3)), np.float32([[0, 1, 100]] * 2)
    pixels = np.stack([np.full((3, 3), 200), np.zeros((3, 3))]).astype(np.uint8)
    grey, black = through_water(pixels, ranges, light).astype(int)
    assert (grey[0].tolist(), black[0].tolist()) == ([200] * 3, [0] * 3)
    assert grey[1, 0] < grey[1, 1] < grey[1, 2] < 200
    assert grey[2].tolist() == black[2].tolist() != [0] * 3


@pytest.mark.usefixtures("renderer")
def test_each_pixel_is_dimmed_by_its_true_range(monkeypatch):
    monkeypatch.setattr("robotrial.envs.underwater.camera.through_water", lambda _, r, light: r)
    env = gymnasium.make(HATCH, image_size=[48, 64]).unwrapped
    ranges = env.reset(seed=0)[0]["image"]
    mujoco.mj_camlight(env.model, env.data)
    camera, focal_px = env.data.camera("wrist"), 24 / math.tan(math.radians(37.5))
    for row, column in ((44, 32), (22, 2)):  # Both see the seabed.
        ray = camera.xmat.reshape(3, 3) @ [column - 31.5, 23.5 - row, -focal_px]
        expected_m = camera.xpos[2] * np.linalg.norm(ray) / -ray[2]
        assert ranges[row, column] == pytest.approx(expected_m, rel=0.05)


@pytest.mark.parametrize("name", [BUTTON, VALVE, SLIDER, LEVER])
@pytest.mark.usefixtures("renderer")
def test_a_handle_on_the_wall_is_in_view_from_each_start(name):
    env = gymnasium.make(name)
    for reset in range(30):
        red, green, _ = env.reset(seed=reset)[0]["image"].astype(int).transpose(2, 0, 1)
        assert (red > 1.3 * green + 10).any(), reset


@pytest.mark.usefixtures("renderer")
def test_a_frame_keeps_the_light_and_the_fixture_of_its_own_reset():
    env = gymnasium.make(LEVER)
    at_once, unread = env.reset(seed=1)[0]["image"], env.reset(seed=1)[0]
    assert not np.array_equal(env.reset(seed=2)[0]["image"], at_once)
    assert np.array_equal(unread["image"], at_once)


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        (BUTTON, "turbulence_m_s", -1),
        (BUTTON, "version", 2),
        ("robotrial/PressButton-v0", "turbulence_m_s", 0.1),
    ],
)
def test_a_bad_argument_is_named(name, key, value):
    with pytest.raises(InputError, match=key):
        gymnasium.make(name, **{key: value})
