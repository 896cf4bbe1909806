"""One episode, played in this process."""

from collections import OrderedDict
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from robotrial import InputError, Trace
from robotrial.evidence import scoring
from robotrial.protocol.metrics import Metric
from robotrial.protocol.schema import Setup
from robotrial.running.actions import conform
from robotrial.running.environments import make_env, time_limit
from robotrial.running.episode import Episode, private
from robotrial.running.playing import judge, play_with
from robotrial.running.policies import require_same_interface, reset_policy
from robotrial.running.recipe import Recipe
from robotrial.running.replay import first_difference, recorded_policy

BENCH = SimpleNamespace(expect=lambda seconds: None)


class Scripted(gymnasium.Env):
    """Gives the listed infos, and reuses its buffers as careless environments do."""

    observation_space = spaces.Box(-9, 9, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, infos, at_reset=None):
        self.infos, self.at_reset, self.buffer, self.info = infos, at_reset or {}, np.zeros(1), {}

    def reset(self, *, seed=None, options=None):
        self.seed, self.given, self.buffer[:] = seed, [], 0
        return self.buffer, dict(self.at_reset)

    def step(self, action):
        self.given.append(action.copy())
        action[:] = 0
        self.buffer += 1
        self.info.clear()
        self.info.update(self.infos[len(self.given) - 1])
        return self.buffer, 1.0, len(self.given) == len(self.infos), False, self.info


def play(env, policy=lambda _: [0.5], reset=1000, **setup):
    episode = play_with(BENCH, Recipe(Setup(**setup), 0), env, policy, reset)
    trace = Trace.decode(episode.trace.encode())
    return SimpleNamespace(start=episode.start, trace=trace, reason=episode.reason)


def outcome(infos, at_reset=None, **setup):
    return judge(play(Scripted(infos, at_reset)).trace, Setup(**setup)).success


def test_the_trace_holds_what_was_given_and_seen_though_buffers_are_reused():
    env = Scripted([{"a": 1, "b": {"c": np.array([2.5])}, "pose": np.zeros(3)}, {"a": 2}])
    trace = play(env, reset=2**40).trace
    assert env.seed == 2**40
    assert trace["observation"].tolist() == [[1], [2]]
    assert trace.at_reset == {"observation": [0]}
    assert trace["action"].tolist() == [[0.5], [0.5]]
    assert trace["info.a"].tolist() == [1, 2]
    assert trace["info.b.c"].tolist() == [2.5, None]
    assert "info.pose" not in trace


def test_a_policy_cannot_write_to_the_environments_state():
    def vandal(observation):
        observation += 5
        return [0]

    assert play(Scripted([{}] * 2), vandal).trace["observation"].tolist() == [[1], [2]]


def test_the_protocol_says_whether_success_must_last():
    infos = [{"is_success": False}, {"is_success": True}, {"is_success": False}]
    assert outcome(infos)
    assert not outcome(infos, success_when="last_step")


def test_success_at_reset_is_no_success():
    assert not outcome([{"is_success": False}], at_reset={"is_success": True})


def test_a_step_without_the_key_never_counts():
    assert not outcome([{}, {"dropped": True}], success="not info.dropped")
    assert outcome([{}, {"result": "goal"}], success='info.result == "goal"')


@pytest.mark.parametrize(
    ("infos", "setup", "message"),
    [
        ([{"success": True}], {}, r'reads info.is_success.*Did you mean "info.success"'),
        ([{"is_success": True}, {}], {"success_when": "last_step"}, "on the last step"),
        ([{"is_success": float("nan")}], {}, "not finite at step 1"),
        ([{"is_success": "False"}], {}, "compares text with a number"),
        ([{"is_success": np.array([True, False])}], {}, "as a single value"),
        ([{}], {"success": "observation[3] > 0"}, "outside observation"),
    ],
)
def test_a_rule_that_cannot_be_read_is_an_error_not_a_failure(infos, setup, message):
    with pytest.raises(InputError, match=message):
        outcome(infos, **setup)


def test_a_non_finite_action_ends_the_episode_and_never_reaches_the_environment():
    env = Scripted([{}] * 3)
    played = play(env, lambda observation: [np.nan if observation[0] else 0.1])
    assert (played.reason, played.trace.steps, len(env.given)) == ("non-finite action", 1, 1)


def test_a_non_finite_observation_is_an_error():
    env = gymnasium.wrappers.TransformObservation(
        Scripted([{}] * 3), lambda o: o + (np.inf if o[0] == 2 else 0), None
    )
    with pytest.raises(InputError, match="observation is not finite at step 2"):
        play(env)


def test_replay_gives_each_action_its_own_precision():
    env = Scripted([{}] * 2)
    trace = play(env, lambda o: np.array([0.1], np.float64 if o[0] else np.float32)).trace
    original = env.given
    play(env, recorded_policy(trace, env.action_space))
    assert [(a.dtype, a[0]) for a in env.given] == [(a.dtype, a[0]) for a in original]
    assert original[0].dtype != original[1].dtype


class Nested(gymnasium.Env):
    action_space = spaces.Dict({"arm": spaces.Box(-1, 1, (2,)), "jaw": spaces.Discrete(2)})

    def reset(self, *, seed=None, options=None):
        return self.look(seed), {}

    def step(self, action):
        assert type(action["jaw"]) is int
        return self.look(action["jaw"]), 0, True, False, {}

    def look(self, value):
        camera = np.full((8, 8, 3), value % 256, np.uint8)
        return {"camera": camera, "robot": {"jaw": value % 2}, "prompt": "lift"}


def test_dict_spaces_are_recorded_without_their_images():
    played = play(Nested(), lambda _: {"arm": [0.25, 0], "jaw": np.int64(1)})
    assert {name: played.trace[name].tolist() for name in played.trace if "." in name} == {
        "action.arm": [[0.25, 0]],
        "action.jaw": [1],
        "observation.robot.jaw": [1],
        "observation.prompt": ["lift"],
    }
    again = play(Nested(), recorded_policy(played.trace, Nested.action_space), reset=1002)
    assert first_difference(played.trace, again.trace, set()) is None
    assert played.start != again.start  # Only the camera tells these two apart.


@pytest.mark.parametrize(
    ("action", "space"),
    [
        ([1, 2], spaces.Box(-1, 1, (3,))),
        (np.zeros((1, 3)), spaces.Box(-1, 1, (3,))),
        (None, spaces.Box(-1, 1, (1,))),
        ((np.zeros(2), None), spaces.Box(-1, 1, (2,))),
        (0.5, spaces.Discrete(2)),
        (2, spaces.Discrete(2)),
        ({"arm": [0, 0]}, Nested.action_space),
    ],
)
def test_an_action_that_does_not_fit_is_an_error(action, space):
    with pytest.raises(InputError, match="action"):
        conform(action, space)


@pytest.mark.parametrize("env", ["Pendulum-v1", lambda: gymnasium.make("Pendulum-v1")])
@pytest.mark.parametrize("steps", [3, 230])
def test_max_steps_shortens_or_lengthens_the_time_limit(env, steps):
    made = make_env(env, max_steps=steps)
    assert time_limit(made) == play(made).trace.steps == steps


def test_a_simulation_that_blows_up_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log to the working directory.
    import mujoco

    class Unstable(Scripted):
        model = mujoco.MjModel.from_xml_string(
            "<mujoco><worldbody><body><freejoint/><geom size='1'/></body></worldbody></mujoco>"
        )
        data = mujoco.MjData(model)

        def step(self, action):
            self.data.qvel[:] = 1e30
            mujoco.mj_step(self.model, self.data)
            return super().step(action)

    with pytest.raises(InputError, match="unstable"):
        play(Unstable([{}]))


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ({"reduce": "last"}, 4),
        ({"reduce": "min"}, -2),
        ({"reduce": "max"}, 4),
        ({"reduce": "mean"}, 1.5),
        ({"reduce": "rms"}, 7.5**0.5),
        ({"reduce": "sum"}, 6),
        ({"reduce": "change"}, -6),
        ({"reduce": "sum", "during": "info.held"}, 8),
        ({"reduce": "change", "during": "info.held"}, 2),
        ({"reduce": "fraction", "channel": "info.angle > 2"}, 0.5),
        ({"reduce": "fraction", "channel": "info.held"}, 0.75),
    ],
)
def test_reductions_leave_out_the_reset_and_count_a_change_only_while_both_ends_hold(
    metric, expected
):
    infos = [{"angle": a, "held": h} for a, h in [(1, True), (3, True), (-2, False), (4, True)]]
    trace = play(Scripted(infos, {"angle": 10, "held": False})).trace
    chosen = Metric(**{"channel": "info.angle", **metric})
    assert scoring.reduce(trace, chosen, trace.steps) == pytest.approx(expected)


def test_an_event_that_is_reported_only_when_it_happens_counts_over_all_steps():
    metrics = {"share": Metric(channel="info.collided", reduce="fraction")}
    for infos, share in (([{}, {"collided": True}, {}, {}], 0.25), ([{}], 0)):
        assert scoring.measure(play(Scripted(infos)).trace, metrics)["share"] == share


def test_a_start_covers_text_and_nested_values_in_the_resets_info():
    def start(**info):
        return play(Scripted([{}], info)).start

    assert start(objects=["cup", "bowl"]) != start(objects=["cup", "knife"])
    assert start(objects=[{"mass": 1}]) != start(objects=[{"mass": 2}])
    assert start(path=[[1], [2, 3]]) != start(path=[[1], [2, 4]])
    with pytest.raises(InputError, match='no "start"'):
        start(warmup_steps=1)


def test_a_policy_cannot_write_through_any_kind_of_dict():
    def vandal(observation):
        observation["x"][0] += 5
        return [0]

    def nest(observation):
        return OrderedDict(x=[observation])

    env = gymnasium.wrappers.TransformObservation(Scripted([{}] * 2), nest, None)
    assert play(env, vandal).trace["observation.x"].ravel().tolist() == [1, 2]


@pytest.mark.parametrize(
    "reset", ["seed", "seed, /", "*, seed", "**seed", "rng_seed", "s", "my_seed=0"]
)
def test_reset_gets_the_seed_however_it_is_declared(reset):
    seen = []
    name = reset.strip("*, /=0")
    policy = SimpleNamespace(reset=eval(f"lambda {reset}: seen.append({name})", {"seen": seen}))
    reset_policy(policy, 7)
    assert seen in ([7], [{"seed": 7}])


def test_an_optional_parameter_of_reset_is_not_taken_for_the_seed():
    with pytest.raises(InputError, match='optional "goal"'):
        reset_policy(SimpleNamespace(reset=lambda goal="go right": None), 7)


@pytest.mark.parametrize(("holes_from", "blamed"), [(2, True), (1, False), (0, False), (3, False)])
def test_a_new_hole_in_a_large_observation_is_no_failure_of_the_policy(holes_from, blamed):
    def with_cloud(state):
        return {
            "state": state,
            "cloud": np.full((512, 3), np.nan if state[0] >= holes_from else 0.0),
        }

    def policy(seen):
        return [np.nan if seen["state"][0] == 2 else 0]

    env = gymnasium.wrappers.TransformObservation(Scripted([{}] * 4), with_cloud, None)
    if blamed:
        with pytest.raises(InputError, match=r"observation\.cloud is not finite at step 2"):
            play(env, policy)
    else:
        assert play(env, policy).reason == scoring.NON_FINITE_ACTION
    two_steps = play(Scripted([{}] * 2)).trace
    assert play(env, recorded_policy(two_steps, env.action_space)).trace.steps == 2


def test_only_the_reward_and_info_may_differ_in_their_last_bits():
    def nudged(column, by=1e-15):
        trace = play(Scripted([{"a": 0.5}] * 2)).trace
        columns = {name: trace.table[name].copy() for name in trace}
        columns[column][1] += by
        return first_difference(trace, Trace.from_columns(columns), {"info.a"}, tolerance=0)

    assert (nudged("reward"), nudged("observation")) == (None, (1, "observation"))
    assert (nudged("info.a"), nudged("info.a", 1e-8)) == (None, (1, "info.a"))


def test_a_policy_is_held_to_the_interface_of_the_checkpoint_that_it_loaded():
    def check(mode, loaded, **attributes):
        setup = Setup(env_args={"action_mode": mode})
        require_same_interface(SimpleNamespace(**attributes), loaded, setup, Scripted([]))

    check("ee_target", {"ee_target"})
    check("ee_delta", set(), action_mode="another library's")
    check("ee_delta", {"ee_target"}, action_interface="ee_delta")
    with pytest.raises(InputError, match='trained on "ee_target" actions'):
        check("ee_delta", {"ee_target"})


def test_episodes_stepped_together_give_the_traces_of_episodes_played_alone():
    def swing(observations):
        return np.sign(observations[..., 1:])

    def make():
        return make_env("MountainCarContinuous-v0", {}, max_steps=107)

    recipe, resets = Recipe(Setup(), 0), range(6)
    together = [Episode(make(), recipe, reset) for reset in resets]
    while going := [episode for episode in together if not episode.is_over]:
        actions = swing(np.stack([private(episode.observation) for episode in going]))
        for episode, action in zip(going, actions, strict=True):
            episode.step(action)
    alone = [play_with(BENCH, recipe, make(), swing, reset) for reset in resets]
    assert len({episode.steps for episode in together}) > 1
    assert [e.trace.encode() for e in together] == [e.trace.encode() for e in alone]


def test_an_episode_has_no_trace_before_its_end_and_no_step_after_it():
    env = Scripted([{}] * 3)
    episode = Episode(env, Recipe(Setup(), 0), 0)
    episode.step([0.5])
    with pytest.raises(RuntimeError, match="no trace"):
        _ = episode.trace
    episode.step([np.nan])
    with pytest.raises(RuntimeError, match="is over"):
        episode.step([0.5])
    assert (episode.reason, episode.trace.steps, len(env.given)) == (
        scoring.NON_FINITE_ACTION,
        1,
        1,
    )
