import copy
import math

import gymnasium
import mujoco
import numpy as np
import pytest

from robotrial import audit
from robotrial.envs.contracts import CONTRACTS, PICK_PLACE_ID
from robotrial.envs.pick_place import observation as layout
from robotrial.envs.pick_place.belt import FASTEST_M_S, TRAVEL_M, BeltSchedule
from robotrial.envs.pick_place.control import ACTION_MODES, WORKSPACE_HIGH_M, WORKSPACE_LOW_M
from robotrial.errors import InputError

each_mode = pytest.mark.parametrize("mode", ACTION_MODES)


def make(mode="ee_target", belt_speed=0.2, **keywords):
    return gymnasium.make(PICK_PLACE_ID, action_mode=mode, belt_speed=belt_speed, **keywords)


def episode(env, policy, seed):
    """Yields (observation, info), starting with the reset."""
    observation, info = env.reset(seed=seed)
    yield observation, info
    ended = False
    while not ended:
        observation, _, *flags, info = env.step(policy(observation))
        ended = any(flags)
        yield observation, info


def infos(env, policy, seed):
    return [info for _, info in episode(env, policy, seed)]


def idle(env):
    return lambda _: env.unwrapped.hold_action(None)


def attempts(rows):
    return int((np.diff([int(info["grasp_attempt"]) for info in rows]) > 0).sum())


def test_the_arm_has_the_dimensions_of_a_widowx_250_s():
    model = make().unwrapped.model
    expected = {
        "waist": (0, 0, 0.072, -3.142, 3.142, 0.481),
        "shoulder": (0, 0, 0.03865, -1.885, 1.990, 0.431),
        "elbow": (0.04975, 0, 0.25, -2.147, 1.606, 0.235),
        "forearm_roll": (0.175, 0, 0, -3.142, 3.142, 0.221),
        "wrist_angle": (0.075, 0, 0, -1.745, 2.147, 0.085),
        "wrist_rotate": (0.065, 0, 0, -3.142, 3.142, 0.110),
        "finger_a": (0.066, 0, 0, 0.015, 0.037, 0.016),
    }
    for name, values in expected.items():
        body = model.body(model.joint(name).bodyid.item())
        assert (*body.pos, *model.joint(name).range, *body.mass) == pytest.approx(values)
    assert [model.equality(index).name for index in range(model.neq)] == ["jaw_gearing"]
    assert model.joint("cube").id not in model.actuator_trnid[:, 0]


@each_mode
@pytest.mark.parametrize("belt_speed", [0, 0.2])
def test_it_passes_every_check_of_the_audit(mode, belt_speed):
    result = audit(PICK_PLACE_ID, {"action_mode": mode, "belt_speed": belt_speed})
    assert {check.status for check in result.checks} == {"pass"}


def test_the_observation_shows_the_present_state():
    env = make()
    model, data, last = env.unwrapped.model, env.unwrapped.data, None
    fresh = mujoco.MjData(model)
    for seen, _ in episode(env, env.unwrapped.make_expert(), 0):
        fresh.qpos = data.qpos
        mujoco.mj_kinematics(model, fresh)
        cube = fresh.body("cube").xpos.copy()
        velocity = (cube - (cube if last is None else last)) / 0.05
        last = cube
        assert seen[:12] == pytest.approx([*data.qpos[:6], *data.qvel[:6]], abs=1e-6)
        assert seen[layout.TOOL] == pytest.approx(fresh.site("tool").xpos, abs=1e-6)
        assert seen[20:] == pytest.approx([*cube, *velocity, *data.mocap_pos[0, :2]], abs=1e-6)


@pytest.mark.parametrize("bound", [0.0, 0.1, FASTEST_M_S])
def test_the_belt_keeps_to_its_bound_and_its_travel(bound):
    for seed in range(5):
        schedule = BeltSchedule(seed, bound, 0.05)
        speeds = np.array([schedule.next_speed() for _ in range(2000)])
        assert 0.8 * bound <= np.abs(speeds).max() <= bound
        assert np.abs(np.cumsum(speeds) * 0.05).max() < TRAVEL_M + 0.015


def test_the_belt_follows_the_reported_seed_whatever_the_robot_does():
    env = make(terminate_on_success=False)
    belt = env.unwrapped.data.joint("belt")
    for policy in (idle(env), env.unwrapped.make_expert()):
        rows = [(belt.qvel.item(), info) for _, info in episode(env, policy, 1)]
        schedule = BeltSchedule(rows[0][1]["belt_seed"], rows[0][1]["belt_speed"], 0.05)
        planned = [schedule.next_speed() for _ in rows[1:]]
        assert [speed for speed, _ in rows[1:]] == pytest.approx(planned, abs=0.005)
    assert env.reset(seed=2)[1]["belt_seed"] != rows[0][1]["belt_seed"]


def test_the_first_observation_says_nothing_of_the_belt():
    assert np.array_equal(make(belt_speed=0).reset(seed=3)[0], make().reset(seed=3)[0])


def test_friction_alone_carries_the_cube_and_it_stays_in_reach():
    env = make(belt_speed=FASTEST_M_S)
    belt = env.unwrapped.data.joint("belt")
    path = np.array([(seen[21], belt.qpos.item()) for seen, _ in episode(env, idle(env), 4)])
    assert np.ptp(path[:, 1]) > 0.1
    assert np.ptp(path[:, 0] - path[:, 1]) < 0.005
    assert np.abs(path[:, 0]).max() < WORKSPACE_HIGH_M[1]
    env.unwrapped.model.geom("cube").condim = 1  # Frictionless.
    assert np.ptp([seen[21] for seen, _ in episode(env, idle(env), 4)]) < 0.001


def test_the_tool_reaches_every_corner_of_the_workspace_pointing_down():
    env = make(belt_speed=0).unwrapped
    env.reset(seed=0)
    for corner in ([-1, -1, 1], [1, -1, 1], [1, 1, 1], [-1, 1, 1], [-1, 1, -1], [-1, -1, -1]):
        seen = [env.step([*corner, 1])[0] for _ in range(35)][-1]
        bounds = np.where(np.array(corner) > 0, WORKSPACE_HIGH_M, WORKSPACE_LOW_M)
        assert seen[layout.TOOL] == pytest.approx(bounds, abs=0.001)
        assert env.data.site("tool").xmat[6] == pytest.approx(-1, abs=0.001)


@each_mode
@pytest.mark.parametrize("belt_speed", [0, 0.2])
def test_the_expert_places_the_cube_through_gentle_contact(mode, belt_speed):
    env = make(mode, belt_speed)
    model, data, force = env.unwrapped.model, env.unwrapped.data, np.zeros(6)
    for seed in range(5):
        rows = []
        for _, info in episode(env, env.unwrapped.make_expert(), seed):
            rows.append(info)
            for index in range(data.ncon):
                mujoco.mj_contactForce(model, data, index, force)
                assert force[0] < 10
                assert data.contact.dist[index] > -0.0015
        assert rows[-1]["is_success"]
        assert attempts(rows) == 1


@each_mode
def test_the_expert_recovers_from_a_missed_grasp(mode):
    env = make(mode, max_episode_steps=160)
    expert = env.unwrapped.make_expert()

    def misled(observation):
        nonlocal missed
        missed = missed or observation[layout.HALF_OPENING] < 0.012  # Shut on nothing.
        return expert(observation + (not missed) * 0.05 * np.eye(28)[21])

    for seed in range(5):
        missed = False
        rows = infos(env, misled, seed)
        assert missed
        assert attempts(rows) >= 2
        assert rows[-1]["is_success"]


def test_the_contract_gives_the_flag_in_every_row():
    env, random = make(terminate_on_success=False), np.random.default_rng(0)
    expert, outcomes = env.unwrapped.make_expert(), set()

    def clumsy(observation):
        return env.action_space.sample() if random.random() < 0.1 else expert(observation)

    env.action_space.seed(0)
    for seed in range(6):
        rows = infos(env, clumsy, seed)
        trace = {f"info.{key}": np.array([info[key] for info in rows]) for key in rows[0]}
        flags = trace.pop("info.is_success")
        assert np.array_equal(CONTRACTS[PICK_PLACE_ID](trace), flags)
        outcomes.add(flags.any())
    assert outcomes == {True, False}


def test_a_cube_that_appears_in_the_target_was_not_placed():
    env = make().unwrapped
    seen, _ = env.reset(seed=0)
    env.data.joint("cube").qpos[:3] = *seen[layout.TARGET], 0.015
    rows = [env.step(env.hold_action(None))[-1] for _ in range(15)]
    assert rows[-1]["target_distance"] < 0.001
    assert not any(info["is_success"] for info in rows)


def test_a_twitch_of_the_jaws_is_no_new_attempt():
    env = make("ee_delta").unwrapped
    rows = [env.reset(seed=0)[1]]
    for commands, total in (([-1, 1, 1], 0), ([-1] * 4 + [1, -1] * 3, 1), ([1] * 4 + [-1] * 3, 2)):
        rows += [env.step([0, 0, 0, command])[-1] for command in commands]
        assert attempts(rows) == total


def test_a_copy_goes_on_as_the_original_does():
    env = make().unwrapped
    expert, (seen, _) = env.make_expert(), env.reset(seed=0)
    for _ in range(20):
        seen = env.step(expert(seen))[0]
    twin = copy.deepcopy(env)
    for _ in range(35):
        action = expert(seen)
        seen, *rest = env.step(action)
        other, *others = twin.step(action)
        assert (seen.tolist(), rest) == (other.tolist(), others)


@pytest.mark.parametrize("value", [-0.1, 0.31, math.nan, "0.1", True, None])
def test_a_bad_belt_speed_is_refused(value):
    with pytest.raises(InputError, match=r"belt_speed is .*m/s from 0"):
        make(belt_speed=value)


def test_misuse_is_explained():
    with pytest.raises(InputError, match='Did you mean "ee_target"'):
        make("target")
    with pytest.raises(InputError, match=r"hold_action\(\) came before reset"):
        make().unwrapped.hold_action(None)
    with pytest.raises(InputError, match=r"shape \(23,\)"):
        make().unwrapped.make_expert()(np.zeros(23))
