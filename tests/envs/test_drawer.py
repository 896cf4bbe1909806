import copy
import pickle
import subprocess
import sys

import gymnasium
import mujoco
import numpy as np
import pytest

from robotrial.envs.contracts import CONTRACTS, DRAWER_ID
from robotrial.envs.drawer import observation as layout
from robotrial.envs.drawer.control import WORKSPACE_M
from robotrial.errors import InputError, RobotrialError

MODES = {"ee_delta": 4, "joint_delta": 8, "torque": 8}
each_mode = pytest.mark.parametrize("mode", MODES)


def make(mode="ee_delta", **keywords):
    return gymnasium.make(DRAWER_ID, action_mode=mode, **keywords)


def rollout(env, policy, seed):
    """Yields (observation, terminated, truncated, info), starting with the reset."""
    observation, info = env.reset(seed=seed)
    terminated = truncated = False
    yield observation, terminated, truncated, info
    while not (terminated or truncated):
        observation, _, terminated, truncated, info = env.step(policy(observation))
        yield observation, terminated, truncated, info


def expert_rollout(env, seed):
    return rollout(env, env.unwrapped.make_expert(), seed)


def held(env, action, steps):
    return np.array([env.step(action)[0] for _ in range(steps)])


def test_registering_and_the_contracts_do_not_import_mujoco():
    code = (
        "import sys, gymnasium, robotrial.envs.contracts;"
        f"print(gymnasium.spec({DRAWER_ID!r}).max_episode_steps, 'mujoco' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "100 False\n"


def test_the_model_is_as_documented():
    drawer = make().unwrapped
    model, slide = drawer.model, drawer.model.joint("drawer")
    assert (model.opt.timestep, drawer.substeps, drawer.metadata["render_fps"]) == (0.002, 25, 20)
    assert int(slide.type[0]) == int(mujoco.mjtJoint.mjJNT_SLIDE)
    assert (*slide.range, *slide.damping, *slide.frictionloss) == (0, 0.2, 5, 0.5)
    assert int(model.geom("handle").type[0]) == int(mujoco.mjtGeom.mjGEOM_CYLINDER)
    assert slide.id not in model.actuator_trnid[:, 0]
    assert [model.equality(index).name for index in range(model.neq)] == ["jaw_gearing"]


@each_mode
def test_spaces(mode):
    env = make(mode)
    assert env.action_space == gymnasium.spaces.Box(-1, 1, (MODES[mode],), np.float32)
    assert env.observation_space.shape == (len(env.unwrapped.observation_sources),) == (23,)


def test_the_observation_shows_the_present_state_in_order():
    env = make()
    model, data = env.unwrapped.model, env.unwrapped.data
    fresh = mujoco.MjData(model)
    for observation, _, _, info in expert_rollout(env, 0):
        fresh.qpos = data.qpos
        mujoco.mj_forward(model, fresh)
        opening = data.joint("drawer").qpos
        parts = [data.qpos[:7], data.qvel[:7], fresh.site("tool").xpos, data.joint("finger_a").qpos]
        parts += [fresh.site("handle").xpos, opening, [0.10]]
        assert observation.dtype == np.float32
        assert np.array_equal(observation, np.concatenate(parts).astype(np.float32))
        assert info["opening"] == opening[0]


def test_starts_are_collision_free_and_fill_their_ranges():
    env = make()
    starts = []
    for seed in range(200):
        starts.append(env.reset(seed=seed)[0])
        assert env.unwrapped.data.ncon == 0
    starts = np.array(starts)
    noise = starts[:, layout.JOINT_POSITIONS] - env.unwrapped.model.key("start").qpos[:7]
    assert noise.min(axis=0) == pytest.approx(-0.0095, abs=0.00051)
    assert noise.max(axis=0) == pytest.approx(0.0095, abs=0.00051)
    assert 0 <= starts[:, layout.OPENING].min() < 0.001
    assert 0.014 < starts[:, layout.OPENING].max() <= 0.015
    to_handle = starts[:, layout.HANDLE] - starts[:, layout.TOOL]
    assert to_handle.mean(axis=0) == pytest.approx([0.12, 0, 0], abs=0.001)


def test_a_seed_gives_the_same_start_in_every_mode():
    (first, info), *others = (make(mode).reset(seed=5) for mode in MODES)
    assert all(np.array_equal(first, other) and info == same for other, same in others)


@each_mode
def test_an_episode_does_not_depend_on_earlier_ones(mode):
    env = make(mode)
    first = [(row[0].tobytes(), row[3]) for row in expert_rollout(env, 3)]
    env.action_space.seed(0)
    list(rollout(env, lambda _: env.action_space.sample(), 4))
    assert [(row[0].tobytes(), row[3]) for row in expert_rollout(env, 3)] == first


@each_mode
def test_the_expert_opens_the_drawer_through_gentle_contact(mode):
    env = make(mode)
    model, data, force = env.unwrapped.model, env.unwrapped.data, np.zeros(6)
    expert = env.unwrapped.make_expert()
    for seed in range(10):
        expert.reset(seed)
        touched, rows = set(), []
        for row in rollout(env, expert, seed):
            rows.append(row)
            for index in range(data.ncon):
                mujoco.mj_contactForce(model, data, index, force)
                assert force[0] < 30
                assert data.contact.dist[index] > -0.0005
                touched |= {model.geom(geom).name for geom in data.contact.geom[index]}
        assert touched == {"finger_a", "finger_b", "handle"}
        assert rows[-1][1:3] == (True, False)
        assert rows[-1][3]["opening"] >= 0.10 > rows[-2][3]["opening"]


def test_without_contact_the_expert_cannot_move_the_drawer():
    env = make()
    env.unwrapped.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    assert len({row[3]["opening"] for row in expert_rollout(env, 0)}) == 1


def test_the_expert_grasps_again_after_losing_the_handle():
    env = make()
    expert, interruptions = env.unwrapped.make_expert(), [[0, 0, 0, 1]] * 3 + [[-1, 0, 1, 1]] * 5

    def interrupted(observation):
        action = expert(observation)
        return interruptions.pop(0) if interruptions and observation[21] > 0.03 else action

    assert list(rollout(env, interrupted, 0))[-1][3]["is_success"]
    assert not interruptions


@pytest.mark.parametrize("action", [[-1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]])
def test_constant_actions_never_open_it_and_run_out_of_time(action):
    env = make()
    for seed in range(3):
        rows = list(rollout(env, lambda _: action, seed))
        assert (len(rows), *rows[-1][1:3]) == (101, False, True)
        assert max(row[3]["opening"] for row in rows) <= rows[0][3]["opening"] + 1e-4
        assert (env.unwrapped.data.contact.dist > -0.001).all()


def test_success_need_not_terminate_and_agrees_with_the_contract():
    rows = list(expert_rollout(make(terminate_on_success=False), 0))
    assert (len(rows), *rows[-1][1:3]) == (101, False, True)
    flags = [row[3]["is_success"] for row in rows]
    trace = {"info.opening": np.array([row[3]["opening"] for row in rows])}
    assert CONTRACTS[DRAWER_ID](trace).tolist() == flags
    assert (flags[0], flags[-1]) == (False, True)


def test_the_contract_at_its_edges():
    openings = np.array([np.nextafter(0.1, 0), 0.1, np.nan])
    assert CONTRACTS[DRAWER_ID]({"info.opening": openings}).tolist() == [False, True, False]
    with pytest.raises(InputError, match=r'no column "info\.opening", only action'):
        CONTRACTS[DRAWER_ID]({"action": openings})


@pytest.mark.parametrize("direction", [[-1, 0, 0], [0, 1, 0], [0, 0, 1]])
def test_ee_delta_moves_the_tool_15_mm_a_step_and_keeps_it_level(direction):
    env = make()
    env.reset(seed=0)
    tool = held(env, [*direction, 0], 8)[:, layout.TOOL]
    assert tool[-1] - tool[-2] == pytest.approx(0.015 * np.array(direction), abs=2e-4)
    assert env.unwrapped.data.site("tool").xmat[2] > 0.999


@pytest.mark.parametrize(("direction", "corner"), [([-1, -1, -1], 0), ([1, 1, 1], 1)])
def test_ee_delta_stops_at_the_workspace(direction, corner):
    env = make()
    env.reset(seed=0)
    held(env, [0, 0, direction[2], 0], 30)
    tool = held(env, [*direction, 0], 40)[-1, layout.TOOL]
    assert tool == pytest.approx(np.array(WORKSPACE_M)[:, corner], abs=0.003)


def test_a_blocked_arm_backs_off_at_once():
    env = make()
    env.reset(seed=0)
    blocked = held(env, [1, 0, 0, 1], 60)[-1, 14]
    assert held(env, [-1, 0, 0, 1], 3)[-1, 14] < blocked - 0.015


def test_joint_delta_turns_a_joint_50_mrad_a_step():
    env = make("joint_delta")
    env.reset(seed=0)
    angles = held(env, np.eye(8)[0], 10)[:, layout.JOINT_POSITIONS]
    assert angles[-1] - angles[-2] == pytest.approx(0.05 * np.eye(7)[0], abs=5e-4)


def test_torque_is_a_share_of_the_limits():
    env = make("torque")
    env.reset(seed=0)
    env.step(np.full(8, -0.1))
    assert env.unwrapped.data.qfrc_actuator[:7] == pytest.approx([-8.7] * 4 + [-1.2] * 3)


@each_mode
def test_a_zero_action_holds_the_tool_against_gravity(mode):
    env = make(mode)
    start, _ = env.reset(seed=0)
    end = held(env, np.zeros(MODES[mode]), 50)[-1]
    assert end[layout.TOOL] == pytest.approx(start[layout.TOOL], abs=1e-4)


@pytest.mark.parametrize(("stroke", "half_opening"), [(-1, 0), (0, 0.02), (1, 0.04), (9, 0.04)])
def test_the_last_action_is_the_stroke_and_is_clipped(stroke, half_opening):
    env = make()
    env.reset(seed=0)
    assert held(env, [0, 0, 0, stroke], 10)[-1, 17] == pytest.approx(half_opening, abs=1e-4)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_like_the_original(duplicate):
    env = make().unwrapped
    env.model.dof_damping[0] = 50
    env.reset(seed=0)
    held(env, [1, 1, 0, 0], 3)
    twin = duplicate(env)
    assert np.array_equal(held(twin, [0, -1, 1, 0], 5), held(env, [0, -1, 1, 0], 5))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (np.zeros(8), r"shape \(8,\).*takes \(4,\)"),
        (np.zeros((1, 4)), r"shape \(1, 4\)"),
        ([0, np.nan, 0, 0], "nan.*not finite"),
        ([0, 0, 0, np.inf], "inf.*not finite"),
        (None, "None is not numeric"),
        (["0", "0", "0", "0"], "not numeric"),
        ([0, 0, 0, [0]], "not numeric"),
    ],
)
def test_bad_actions_are_refused(action, message):
    env = make()
    env.reset(seed=0)
    with pytest.raises(InputError, match=message):
        env.step(action)
    assert env.unwrapped.data.time == 0


@pytest.mark.filterwarnings("ignore:.*render_mode")
@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: make("torqe"), 'Did you mean "torque"'),
        (lambda: make(terminate_on_success="false"), "without quotes"),
        (lambda: make(render_mode="rgb"), "rgb_array"),
        (lambda: make().step(np.zeros(4)), r"step\(\) came before reset"),
        (lambda: make().unwrapped.render(), "needs a mode"),
        (lambda: make().reset(options={"opening": 0.1}), "takes no options"),
        (lambda: make().unwrapped.make_expert()(np.zeros(22)), r"shape \(22,\)"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse()


def test_a_diverged_simulation_is_an_error_and_not_an_outcome(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log file.
    env = make()
    env.reset(seed=0)
    env.unwrapped.data.qvel[0] = 1e30
    with pytest.raises(RobotrialError, match="broke down"):
        env.step(np.zeros(4))
    assert list(expert_rollout(env, 0))[-1][3]["is_success"]
