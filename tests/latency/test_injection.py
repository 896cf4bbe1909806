"""Latency in the runner, on environments and policies that know nothing of robotrial."""

import shutil
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from robotrial import EvidenceError, InputError, Study, Trace
from robotrial.importers.latencies import read_latencies
from robotrial.protocol.conditions import conditions
from robotrial.protocol.metrics import latency_metrics
from robotrial.protocol.reading import parse_protocol
from robotrial.protocol.schema import Setup
from robotrial.running.chunks import as_action, as_chunk
from robotrial.running.environments import make_env
from robotrial.running.playing import Play
from robotrial.running.probe import checked_period
from robotrial.running.recipe import Recipe
from robotrial.running.scheduled import Scheduled, require_one_policy
from toy_study import ENVIRONMENT, POLICIES, PROTOCOL, write


class Follower(gymnasium.Env):
    """The tool is wherever the action's first component says. It succeeds on reaching 500."""

    dt = 0.1
    observation_space = action_space = spaces.Box(-1e4, 1e4, (2,), np.float64)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(2), {}

    def step(self, action):
        self.steps += 1
        info = {"is_success": action[0] >= 500}
        return np.array([self.steps, action[0]]), 0, False, self.steps == 10, info


def stamped(observation):
    return np.c_[100 * observation[0] + np.arange(6), np.ones(6)]


def played(policy=stamped, reset=0, env=None, **keys):
    env = env or Follower()
    bench = SimpleNamespace(
        env=lambda _: env,
        policy=lambda *_: policy,
        expect=lambda _: None,
        end_episode=lambda: None,
        check_interface=lambda *_: None,
        last_ending=None,
        watch=SimpleNamespace(update=set, new_warnings=tuple),
    )
    keys = {"latency": {"mean_ms": 200}, "hold": "zero", "scheduler_args": {"execute": 3}} | keys
    keys = {"max_steps": 10} | keys
    episode = Play(Recipe(Setup(**keys), 0, latency_metrics()), reset)(bench)
    return episode, Trace.decode(episode.trace)


def test_the_metrics_of_an_episode_are_those_worked_out_by_hand():
    episode, trace = played(scheduler="sync", tool=["observation[1]"], grasping="action[1] > 0")
    tool = [0, 0, 0, 1, 2, 0, 0, 500, 501, 502]
    assert trace["action"][:, 0].tolist() == tool
    assert episode.metrics == pytest.approx(
        {
            "return": 0,
            "realised_latency": 200,
            "request_rate": 2 / 10,
            "deadline_miss_rate": 4 / 10,
            "staleness": 300,  # 2, 3 and 4 steps, in each of two chunks
            "chunk_disagreement": 497,  # 3, 4, 5 were left, against 500, 501, 502
            "switch_discontinuity": np.hypot(500, 1),
            "rms_jerk": np.sqrt(np.mean(np.diff([0, *tool], 3) ** 2)) / 0.1**3,
            "recovery_count": 1,
            "completion_time": 0.8,
        }
    )


def test_a_switch_is_measured_beyond_the_motion_that_was_under_way():
    episode, trace = played(scheduler="adaptive", scheduler_args={"staleness": 5})
    assert trace["action"][:, 0].tolist() == [0, 0, 0, 1, 2, 302, 303, 304, 602, 603]
    for name in ("switch_discontinuity", "chunk_disagreement"):
        assert episode.metrics[name] == (299 + 297) / 2
    assert (episode.metrics["prediction_error"], episode.metrics["prediction_coverage"]) == (0, 1)


def test_plans_that_agree_have_no_disagreement_under_sync_either():
    def onwards(observation):
        return np.c_[observation[1] + np.arange(1, 7), np.ones(6)]

    episode, _ = played(onwards, scheduler="sync", hold=["last", "last"])
    assert episode.metrics["chunk_disagreement"] == 0


def test_paired_trials_meet_the_same_bursts_tails_and_losses():
    latency = {"burst_ms": 100, "burst_share": 0.5, "burst_length": 2, "tail_ms": 20}
    latency |= {"loss": 0.3, "timeout_ms": 250}

    def met(reset, scheduler):
        _, trace = played(reset=reset, scheduler=scheduler, latency=latency)
        asked = trace["latency.requested"]
        assert (trace["latency.lost"] == (trace["latency.realised_ms"] == 250)).all()
        return tuple(trace["latency.realised_ms"][asked][:2])

    by_reset = [met(reset, "sync") for reset in range(8)]
    assert by_reset == [met(reset, "async") for reset in range(8)]
    assert len(set(by_reset)) > 4
    assert 250 in np.ravel(by_reset)


def test_a_failure_takes_the_whole_episode():
    episode, _ = played(scheduler="sync", success="observation[1] > 900")
    assert (episode.success, episode.metrics["completion_time"]) == (False, 1)


def test_no_completion_time_is_made_up_without_a_time_limit():
    assert "completion_time" not in played(scheduler="sync", max_steps=None)[0].metrics


def test_an_average_also_switches_when_a_chunk_leaves_it():
    _, trace = played(scheduler="ensemble", scheduler_args={"execute": 3, "catch_up": True})
    assert np.flatnonzero(trace.given("latency.discontinuity")[1:]).tolist() == [5, 6, 8, 9]


def test_a_policy_whose_call_differs_from_its_flow_is_refused():
    class Clipped:
        limit = 1

        def flow(self, observation):
            return SimpleNamespace(noise=np.ones((6, 2)), steps=0, decode=lambda x: x)

        def __call__(self, observation):
            return np.full((6, 2), self.limit)

    require_one_policy(Clipped, None)
    Clipped.limit = 0.5
    with pytest.raises(InputError, match="would run different policies"):
        require_one_policy(Clipped, None)


def test_paired_conditions_meet_the_same_delays_whatever_the_policy_draws():
    def noisy(observation):
        return stamped(observation) + np.random.normal()

    def delays(policy, **keys):
        trace = played(policy, latency={"mean_ms": 100, "jitter_ms": 90}, **keys)[1]
        return trace["latency.realised_ms"].compressed().tolist()[:2]

    expected = delays(stamped, scheduler="sync")
    assert delays(noisy, scheduler="ensemble", noise_seed=5) == expected
    assert delays(stamped, scheduler="sync", reset=1) != expected


def test_a_hold_can_keep_the_gripper_and_stop_the_arm():
    _, trace = played(scheduler="sync", hold=[-7, "last"])
    assert trace["action"][[0, 5]].tolist() == [[-7, 0], [-7, 1]]


def test_a_non_finite_action_fails_only_when_it_is_executed():
    def spoilt(row):
        return lambda o: np.where(np.arange(6)[:, None] == row, np.nan, stamped(o))

    assert played(spoilt(5), scheduler="sync")[0].success
    assert played(spoilt(3), scheduler="async")[0].reason == "non-finite action"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"scheduler": "rtc"}, "has no flow"),
        ({"scheduler": "async", "scheduler_args": {"exeute": 3}}, r"takes \(execute, catch_up\)"),
        ({"scheduler": "async", "hold": [0]}, "hold has 1 values, and an action has 2"),
        ({"scheduler": "async", "policy": lambda o: np.zeros((6, 3))}, r"each of shape \(2,\)"),
        ({}, 'add scheduler = "sync"'),
    ],
)
def test_what_does_not_fit_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        played(**keys)


def test_a_stated_control_rate_goes_before_a_dt_that_is_only_the_physics_step(monkeypatch):
    _, expected = played(scheduler="sync")
    monkeypatch.setattr(Follower, "dt", 0.01)
    monkeypatch.setattr(Follower, "control_hz", 10, raising=False)
    assert played(scheduler="sync")[1].encode() == expected.encode()


def test_a_wrapper_that_repeats_steps_lengthens_the_period_and_not_the_time_limit():
    env = gymnasium.wrappers.TimeLimit(Follower(), 8)
    twice = gymnasium.wrappers.MaxAndSkipObservation(env, skip=2)
    episode, trace = played(lambda _: np.ones((6, 2)), env=twice, scheduler="sync", max_steps=8)
    assert trace["action"][:, 0].tolist() == [0, 1, 1, 1]  # 200 ms is one step, and not two.
    assert episode.metrics["completion_time"] == pytest.approx(0.8)
    assert episode.reason is None
    twice.dt = 0.5
    with pytest.raises(InputError, match=r"a wrapper has a dt of 0\.5 s.*takes 0\.2 s"):
        checked_period(twice, Setup(scheduler="sync"), trace, 0)
    twice.control_hz = 2
    assert checked_period(twice, Setup(scheduler="sync"), trace, 0) == 0.5


def test_a_rate_that_is_not_the_frozen_one_stops_the_run():
    setup = Setup(scheduler="sync")
    Scheduled(stamped, Recipe(setup, 0, rate_hz=10), Follower(), 0)
    with pytest.raises(EvidenceError, match="was 40 Hz at the freeze, and is 10 Hz"):
        Scheduled(stamped, Recipe(setup, 0, rate_hz=40), Follower(), 0)


def test_a_repeat_of_the_users_own_shows_on_mujocos_clock():
    class Twice(gymnasium.Wrapper):
        def step(self, action):
            self.env.step(action)
            return self.env.step(action)

    def period(env, **keys):
        _, trace = played(lambda _: np.zeros((6, 4)), env=env, scheduler="sync", **keys)
        return checked_period(env, Setup(scheduler="sync", **keys), trace, 0)

    drawer = make_env("robotrial/Drawer-v0", max_steps=4)
    assert period(drawer) == 0.05
    with pytest.raises(InputError, match=r"by 0\.1 s, and not by the 0\.05 s.*control_hz = 10"):
        period(Twice(drawer))
    assert period(Twice(drawer), control_hz=10) == pytest.approx(0.1)


def test_freeze_doubts_a_dt_that_is_far_shorter_than_a_frame(tmp_path):
    protocol = """format = 1
        title = "Toy"
        [setup]
        env = "line.py:Line"
        policy = "policies.py:slow"
        resets = "1-2"
        max_steps = 3
        latency.mean_ms = 20
    """
    line = ENVIRONMENT.replace("dt = 0.1", "dt = 0.01")
    notes = Study(write(tmp_path / "study", protocol_toml=protocol, line_py=line)).freeze().notes
    assert any("100 Hz, though its render_fps is 10." in note for note in notes)


def test_discrete_and_dict_actions_come_in_chunks_too():
    space = spaces.Dict({"arm": spaces.Box(-1, 1, (2,)), "jaw": spaces.Discrete(3)})
    rows = [{"arm": [0.5, 0], "jaw": 2}, {"arm": [0, 1], "jaw": 0}]
    chunk = as_chunk(rows, space)
    assert (chunk == as_chunk({"arm": [[0.5, 0], [0, 1]], "jaw": [2, 0]}, space)).all()
    assert {key: part.tolist() for key, part in as_action(chunk[0], space).items()} == rows[0]
    assert as_chunk(1, spaces.Discrete(2)).shape == (1, 1)


def timing(extra):
    protocol = PROTOCOL.replace("max_steps", "latency.mean_ms = 100\nmax_steps") + extra
    return [condition.setup for condition in conditions(parse_protocol(protocol))]


def test_latency_tables_merge_and_the_default_scheduler_is_sync():
    setup = timing("[factors.link.wifi]\nlatency.jitter_ms = 40")[0]
    assert (setup.latency.mean_ms, setup.latency.jitter_ms, setup.scheduler) == (100, 40, "sync")


@pytest.mark.parametrize(
    ("level", "message"),
    [
        ("latency.jitter_ms = 101", "can be negative"),
        ("latency.mean = 1", 'Did you mean "mean_ms"'),
        ('latency.file = "a.csv"', "a file or a mean"),
        ("latency.burst_ms = 50", "burst_share = 0.2, burst_length = 6"),
        ("latency.burst_share = 0.5", "does nothing without burst_ms"),
        ("latency = { burst_ms = 9, burst_share = 20, burst_length = 2 }", "between 0 and 1"),
        ("latency = { burst_ms = 9, burst_share = 0.9, burst_length = 2 }", "at least 9 requests"),
        ("latency = { tail_ms = 9, tail_index = 1 }", "has no mean"),
        ("latency.loss = 0.1", "timeout_ms = 800"),
        ("latency = { loss = 1, timeout_ms = 500 }", "below 1"),
        ("latency.timeout_ms = 0", "timeout_ms is 0"),
        ("latency.timeout_ms = 0.8", "every reply would come after"),
        ('scheduler = "rct"', 'Did you mean "rtc"'),
        ('hold = "still"', 'Write "last", "zero"'),
    ],
)
def test_a_protocol_with_impossible_timing_is_refused(level, message):
    with pytest.raises(InputError, match=message):
        timing(f"[factors.link.wifi]\n{level}")


@pytest.mark.parametrize(
    "text",
    [
        "250\n80.5\n",
        "\ufeff250\r\n\r\n 80.5",
        "latency_ms\n250\n80.5\n",
        "Measured on Tuesday\n\nrequest;Latency (ms)\n1;250,0\n2;80,5\n",
        "request,latency_s\n1,0.25\n2,0.0805\n",
    ],
)
def test_a_file_of_latencies_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_latencies(tmp_path / "a.csv", None) == pytest.approx([250, 80.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.25\n0.08\n", "may be seconds"),
        ("250\n-3\n", 'line 2: "-3" is not a latency'),
        ("1,250\n2,260\n", "begin the file with a header"),
        ("latency_ms\n250\nn/a\n", "row 3"),
        ("upload_ms,total_ms\n20,250\n", "could hold the latencies"),
        ("request\n7\n8\n", "could hold the latencies"),
        ("", "has 0 latencies"),
    ],
)
def test_an_unclear_file_of_latencies_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_latencies(tmp_path / "a.csv", None)


CHUNKED = """
import time
from robotrial.latency import Async

def chunks(observation):
    time.sleep(float(os.environ.get("TOY_DELAY", 0)))
    return np.full((8, 1), 0.9 + 0.1 * np.random.uniform())

class Eager(Async):
    def is_due(self, step):
        return True
"""

STUDY = """
format = 1
title = "Measured delays"
[setup]
env = "line.py:Line"
policy = "policies.py:chunks"
resets = "1-12"
max_steps = 14
latency.file = "measured.csv"
hold = "zero"
[factors.scheduler.eager]
scheduler = "policies.py:Eager"
[factors.scheduler.sync]
[[claims]]
name = "overlap helps"
compare = { scheduler = ["eager", "sync"] }
supported_if = "lower > 0"
refuted_if = "lower <= 0"
"""


def test_a_study_with_its_own_scheduler_and_measured_delays(tmp_path, monkeypatch):
    files = {"policies_py": POLICIES + CHUNKED, "measured_csv": "latency_ms\n150\n250\n300\n"}
    study = Study(write(tmp_path / "idle", protocol_toml=STUDY, **files))
    covered = study.freeze()
    loaded = Study(shutil.copytree(study.path, tmp_path / "loaded"))
    assert ("measured.csv" in covered.files, covered.parts) == (True, ("schedulers-v0",))
    study.run()
    assert study.verify(replay=True).passed

    monkeypatch.setenv("TOY_DELAY", "0.005")  # Real inference time must not enter the results.
    loaded.run()
    assert loaded.trials().equals(study.trials())

    results = study.verdict()
    means = {metric.name: [cell.mean for cell in metric.cells] for metric in results.metrics}
    assert results.verdict == "supported"
    assert means["deadline_miss_rate"][0] < means["deadline_miss_rate"][1]
    assert all(150 < mean < 300 for mean in means["realised_latency"])
    assert "rms_jerk" not in means
    page = study.report().read_text()
    for words in ("The causal chain", "Link by link: eager minus sync", "arrivals and switches"):
        assert words in page
    assert "The chain does not account for the result" in page  # Its actions are no fresher.


def test_no_chain_is_drawn_against_a_control_that_meets_no_latency(tmp_path):
    blind = '[factors.scheduler.sync]\npolicy = "open-loop"\npolicy_args.actions = "still.npy"'
    files = {"policies_py": POLICIES + CHUNKED, "measured_csv": "latency_ms\n150\n250\n300\n"}
    protocol = STUDY.replace("[factors.scheduler.sync]", blind)
    study = Study(write(tmp_path, protocol_toml=protocol, **files))
    np.save(tmp_path / "still.npy", [[0.0]])
    study.freeze()
    study.run()
    page = study.report().read_text()
    assert study.verdict().verdict == "supported"
    assert "The causal chain" in page
    assert "Link by link" not in page
    assert "does not account" not in page
