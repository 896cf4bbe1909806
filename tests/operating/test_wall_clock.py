import json
import os
import shutil
import sys
import threading
from concurrent.futures import Future
from contextlib import nullcontext
from itertools import cycle, repeat
from unittest.mock import Mock

import gymnasium
import numpy as np
import pytest

from robotrial import EvidenceError, InputError, Study, Trace
from robotrial.cli.status import status as show_status
from robotrial.evidence.entries import EpisodeRecord, JudgementEntry
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.scoring import measure
from robotrial.latency import SCHEDULERS, Async, Lost, VirtualClock, uniform
from robotrial.latency.wall import Paced, StoppedError, WallClock
from robotrial.operator import robot_pilot
from robotrial.operator.attendant import Answer, Attendant
from robotrial.operator.desk import Judgement, open_desk
from robotrial.protocol.conditions import conditions
from robotrial.protocol.delays import Latency
from robotrial.protocol.metrics import LATENCY_METRICS, latency_metrics
from robotrial.protocol.reading import parse_protocol
from robotrial.protocol.schedule import schedule
from robotrial.protocol.schema import Setup
from robotrial.running import live
from robotrial.running.live import OUT_OF_TIME, Perform
from robotrial.running.recipe import Recipe
from robotrial.running.robot import Robot
from robotrial.running.timing import judged
from robotrial.study import export as exporting
from robotrial.study import pilot as piloting
from robotrial.study import run as executing
from toy_study import entries

PERIOD_S = 1 / 32  # exact in binary, as are the other times here
SUCCESS, FAILURE = Answer("success"), Answer("failure")
EXCLUDED = Answer("excluded", "harness crash", "A cable came loose.")


class FakeTimer:
    """Only sleeping passes time, and what background work sleeps passes beside the loop."""

    def __init__(self):
        self.time = 0.0

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds

    def submit(self, work):
        began, future = self.time, Future()
        try:
            future.set_result(work())
        except RuntimeError as error:
            future.set_exception(error)
        self.time = began
        return future

    def close(self):
        pass


def chunks(timer, seconds):
    def policy(observation):
        timer.sleep(seconds)
        return np.sin(observation[0] + np.arange(32.0))[:, None]

    return policy


def zero(last):
    return np.zeros(1)


@pytest.mark.parametrize("name", ["sync", "async", "ensemble", "adaptive"])
def test_a_chunk_arrives_after_inference_plus_delay_as_on_the_virtual_clock(name):
    timer, kind = FakeTimer(), SCHEDULERS[name]
    whole = (0.125 + delay for delay in uniform(125, 80))
    virtual = VirtualClock(chunks(FakeTimer(), 0), kind(), whole, PERIOD_S, zero)
    policy = chunks(timer, 0.125)
    with WallClock(policy, kind(), uniform(125, 80), PERIOD_S, zero, timer=timer) as wall:
        wall([0]), virtual([0])
        for step in range(1, 200):
            timer.sleep(PERIOD_S)  # A robot whose observation comes at the next deadline.
            wall([step]), virtual([step])
    for clock in (wall, virtual):
        arrivals = [(step, c) for step, tick in enumerate(clock.ticks) for c in tick.arrived][1:]
        assert all(step - c.step == np.ceil(c.latency_s / PERIOD_S) for step, c in arrivals)
    real, simulated = (
        [t.requested.latency_s for t in c.ticks if t.requested] for c in (wall, virtual)
    )
    assert real[:8] == pytest.approx(simulated[:8])
    assert not any(beat.late for beat in wall.beats)


def test_deadlines_are_absolute_and_a_late_tick_is_not_made_up_for_with_a_burst():
    timer = FakeTimer()
    with WallClock(chunks(timer, 0), Async(), repeat(0.0), PERIOD_S, zero, timer=timer) as clock:
        for work in (0.5, 1.25, 0.25, 4, 0, 0):
            clock([0])
            timer.sleep(work * PERIOD_S)
    assert [beat.commanded_s / PERIOD_S for beat in clock.beats] == [1, 2, 3.25, 4, 8, 9]
    assert [beat.late for beat in clock.beats] == [False] * 4 + [True, False]


def test_with_nothing_to_hold_the_first_call_waits_out_inference_and_delay():
    timer = FakeTimer()
    with WallClock(chunks(timer, 0.25), Async(), repeat(0.5), PERIOD_S, timer=timer) as clock:
        assert clock([1]) == np.sin(1)
    assert (clock.beats[0].commanded_s, clock.beats[0].late) == (pytest.approx(0.75, 0.01), False)


def test_a_stop_during_the_wait_for_a_deadline_gives_no_further_action():
    timer = FakeTimer()
    with Paced(abs, PERIOD_S, stop=lambda: timer.time > 2.5 * PERIOD_S, timer=timer) as paced:
        assert [paced(-1), paced(-2)] == [1, 2]
        with pytest.raises(StoppedError):
            paced(-3)


def test_a_policy_that_hangs_in_the_background_is_an_error_though_the_episode_ends():
    release, interval = threading.Event(), sys.getswitchinterval()
    clock = WallClock(lambda _: release.wait(), Async(), repeat(0.0), 1e-4, zero, timeout_s=0.05)
    with pytest.raises(InputError, match="the policy hung"), clock:
        clock([0])
    release.set()
    assert sys.getswitchinterval() == interval


def test_an_inference_that_the_robot_never_needed_does_not_void_the_episode():
    timer, dropped = FakeTimer(), Future()
    with WallClock(chunks(timer, 0), Async(2), repeat(0.0), PERIOD_S, timer=timer) as clock:
        clock([0])
        timer.submit = lambda work: dropped
        clock([1]), clock([2])
        dropped.set_exception(RuntimeError("the server went away"))
    assert all(tick.command for tick in clock.ticks)
    assert not clock.ticks[2].requested


class Slider(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Box(-9, 9, (1,), np.float64)
    tool_channels, dt, halts = ("observation[0]",), PERIOD_S, 0

    def reset(self, *, seed=None, options=None):
        return np.zeros(1), {}

    def step(self, action):
        return action, 0.0, False, False, {}

    def halt(self):
        self.halts += 1


def perform(policy, timer, limit_s=None, **keys):
    env, job = Slider(), Perform(Recipe(Setup(max_steps=64, **keys), 0), 1, limit_s)
    trace, reason, _ = job.play(env, policy, lambda: False, timer)
    assert env.halts == 1
    return trace, reason


def test_a_wrappers_halt_is_called():
    env = gymnasium.Wrapper(Slider())
    env.halt = Mock()
    Perform(Recipe(Setup(max_steps=2), 0), 1, None).play(env, np.copy, lambda: False, FakeTimer())
    env.halt.assert_called_once()


def test_guidance_that_would_bypass_the_policys_own_call_is_refused_before_a_command(capsys):
    class Clipped:
        def flow(self, observation):
            return Mock(noise=np.full((4, 1), 5.0), steps=1, decode=np.copy, velocity=self.still)

        def still(self, x, tau):
            return np.zeros_like(x), None

        def __call__(self, observation):
            return np.full((4, 1), 0.2)

    with pytest.raises(InputError, match="give different chunks"):
        live._require_one_policy(Clipped, Slider())
    live._require_one_policy(lambda: Mock(side_effect=KeyError("wrist")), Slider())
    assert "could not be compared" in capsys.readouterr().err


def test_no_command_follows_an_observation_that_is_not_finite():
    class Blind(Slider):
        steps = 0

        def step(self, action):
            self.steps += 1
            return np.array([np.nan if self.steps == 3 else 0]), 0.0, False, False, {}

    env, job = Blind(), Perform(Recipe(Setup(max_steps=64), 0), 1, None)
    with pytest.raises(InputError, match="not finite at step 3"):
        job.play(env, lambda _: [0], lambda: False, FakeTimer())
    assert (env.steps, env.halts) == (3, 1)


def test_a_lost_reply_is_given_up_after_the_timeout_however_long_inference_took():
    timer, delays = FakeTimer(), cycle([Lost(8 * PERIOD_S), 0.0])
    policy = chunks(timer, 2 * PERIOD_S)
    with WallClock(policy, Async(), delays, PERIOD_S, lambda _: np.zeros(1), timer=timer) as clock:
        for step in range(12):
            clock([step])
    lost, answered = (tick.requested for tick in clock.ticks if tick.requested)
    assert (lost.latency_s, answered.step) == (8 * PERIOD_S, 8)
    assert [chunk for tick in clock.ticks for chunk in tick.arrived] == [answered]


def test_latency_is_measured_and_completion_time_follows_the_judgement():
    timer = FakeTimer()
    keys = {"scheduler": "async", "latency": Latency(mean_ms=125), "hold": "zero"}
    trace, _ = perform(chunks(timer, 0.125), timer, **keys)
    metrics = measure(trace, latency_metrics())
    assert metrics["realised_latency"] == 250
    assert (metrics["deadline_miss_rate"], metrics["late_tick_rate"]) == (7 / 64, 0)
    assert trace["latency.staleness_ms"].min() == 250
    assert {*LATENCY_METRICS[:5], "completion_time"} <= set(metrics)
    short = judged(Trace(trace.table[:17]), success=True)
    assert short.table["motion.completion_s"][-1] == 0.5
    assert judged(short, success=False).table["motion.completion_s"][-1] == 2


def test_a_slow_plain_policy_is_late_and_gets_no_jerk_from_a_rate_that_it_did_not_keep():
    timer = FakeTimer()
    trace, reason = perform(lambda seen: chunks(timer, 0.25)(seen)[1], timer, limit_s=1)
    metrics = measure(trace, latency_metrics())
    assert (trace.steps, reason, metrics["realised_latency"]) == (
        4,
        OUT_OF_TIME,
        pytest.approx(250),
    )
    assert (metrics["late_tick_rate"], metrics["deadline_miss_rate"]) == (0.75, 0.75)
    assert "rms_jerk" not in metrics


def test_every_change_of_condition_takes_as_long_as_the_slowest(tmp_path, monkeypatch):
    timer, seconds = FakeTimer(), {"big.py:act": 40, "small.py:act": 1}
    recipes = [Recipe(Setup(env="Arm-v0", policy=name), 0) for name in seconds]

    class Instant:
        def __init__(self, *_, **__):
            self.jobs = [None]

        def give(self, job):
            timer.sleep(seconds[job[1].recipe.setup.policy])

    monkeypatch.setattr("robotrial.running.robot.Worker", Instant)
    robot = Robot(tmp_path, recipes, None, None)
    robot.now, robot.sleep, robot._answer = timer.now, timer.sleep, lambda: None
    robot._end = lambda: setattr(robot, "_worker", None)
    robot.rehearse(1)
    ends = [timer.time]
    for recipe in (recipes[1], recipes[1], recipes[0]):
        robot.prepare(recipe, 1)
        ends.append(timer.time)
    assert np.diff(ends).tolist() == [50, 50, 50]


RIG = """
import os
from pathlib import Path

import gymnasium
import numpy as np


def note(word):
    with open("events.txt", "a") as file:
        print(os.getpid(), word, file=file)


class Arm(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Box(-9, 9, (1,), np.float64)

    def __init__(self):
        note("open")

    def reset(self, *, seed=None, options=None):
        self.trouble = Path("trouble.txt").read_text()
        return np.array([float(self.trouble == "nan")]), {}

    def step(self, action):
        note("step")
        if self.trouble == "crash":
            os._exit(3)
        return np.zeros(1), 0.0, self.trouble != "endless", False, {}

    def close(self):
        note("close")


def act(observation, name="nobody"):
    print("This is", name)
    if observation[0] == 1:
        return np.full((4, 1), np.nan)
    if Path("trouble.txt").read_text() == "raise":
        raise RuntimeError("zebra is unwell")
    return np.ones((4, 1))
"""
PROTOCOL = """
format = 1
title = "Arm"
[setup]
env = "rig.py:Arm"
policy = "rig.py:act"
clock = "wall"
control_hz = 200
max_steps = 100000
scheduler = "async"
resets = "1-2"
pilot_resets = "8-9"
[factors.policy.aardvark]
[factors.policy.zebra]
latency = { mean_ms = 10 }
[operator]
rubric = "The mug stands on the coaster."
rubric_version = "1"
confirm = ["Exposure is locked."]
exclusions = ["harness crash"]
"""


def rig(folder, protocol=PROTOCOL):
    for name, text in (("rig.py", RIG), ("protocol.toml", protocol), ("trouble.txt", "")):
        (folder / name).write_text(text, encoding="utf-8")
    return Study(folder)


@pytest.fixture(scope="module")
def frozen_arm(tmp_path_factory):
    study = rig(tmp_path_factory.mktemp("arm"))
    study.freeze()
    return study.path


@pytest.fixture
def arm(frozen_arm, tmp_path):
    return Study(shutil.copytree(frozen_arm, tmp_path / "arm"))


def events(study):
    path = study.path / "events.txt"
    return [tuple(line.split()) for line in path.read_text().splitlines()] if path.exists() else []


class Script(Attendant):
    """Each turn is the trouble that the rig is to make, and the answer. Then it leaves."""

    def __init__(self, study, *turns, stop=None, answer=None):
        self.study, self.turns, self.stop, self.answer = study, list(turns), stop, answer
        self.told, self.codes = [], []

    def confirm(self, operator):
        return True

    def ready(self, ticket):
        self.codes.append(ticket.code)
        if not self.turns:
            return False
        self.trouble, self.answer = self.turns.pop(0)
        (self.study.path / "trouble.txt").write_text(self.trouble)
        self.steps = len(events(self.study))
        return True

    def stops(self):
        return self.trouble == "endless" and len(events(self.study)) > self.steps and self.stop()

    def judge(self, ticket):
        return self.answer

    recover = judge

    def tell(self, message):
        self.told.append(message)


def run(study, attendant):
    return executing.run(Folder(study.path), None, None, False, attendant)


def kinds(study, kind):
    return [entry for entry in entries(study.path) if entry["kind"] == kind]


def test_a_study_runs_from_freeze_to_report_and_a_correction_moves_nothing(arm):
    turns = ("endless", SUCCESS), ("", EXCLUDED), ("nan", SUCCESS), ("", FAILURE), ("", SUCCESS)
    script = Script(arm, *turns, stop=lambda: True)
    assert run(arm, script).complete
    made = kinds(arm, "judgement")
    assert [e["status"] for e in made] == ["success", "excluded", "failure", "failure", "success"]
    assert made[0]["episode"]["reason"] == "ended by the operator"
    assert made[2]["episode"]["reason"] == "non-finite action"
    assert len(list(arm.path.glob("traces/attempts/*.npy"))) == len(kinds(arm, "start")) == 5
    assert arm.trials()["completion_time"][2] >= 500
    moved = events(arm)
    assert [word for _, word in moved if word != "step"] == ["open", "close"]
    arm.correct(script.codes[3], "The video shows a success.")
    with open_desk(Folder(arm.path)) as desk, pytest.raises(InputError, match="their episodes"):
        desk.check(Judgement(script.codes[3], "success"))
    assert run(arm, Script(arm, answer=SUCCESS)).complete
    assert events(arm) == moved
    assert arm.trials()["completion_time"][2] == 1 / 200
    assert sum(cell.successes for cell in arm.verdict().cells) == 3
    assert arm.verify().passed
    arm.correct(script.codes[3], "Or not.")
    shutil.rmtree(arm.path / "traces" / "attempts")
    (arm.path / "traces" / "000003.npy").write_bytes(b"")
    with pytest.raises(EvidenceError, match="has been played"):
        run(arm, Script(arm, answer=FAILURE))


def test_errors_are_no_outcomes_stay_on_the_record_and_name_no_condition(arm, capfd):
    script = Script(arm, ("raise", None), ("crash", EXCLUDED))
    status = run(arm, script)
    assert (status.done, status.errors) == (0, 1)
    first, second = (entry["reason"] for entry in kinds(arm, "trial"))
    assert ("zebra is unwell" in first, "exit code 3" in second) == (True, True)
    assert script.codes[0] == script.codes[1] != script.codes[2]
    show_status(arm.path)
    shown = capfd.readouterr()
    assert script.codes[2] in shown.out
    seen = json.dumps([script.told, status.to_json(), shown])
    assert not any(word in seen for word in ("zebra", "aardvark", "This is"))
    with pytest.raises(InputError, match="An error is never a failure"):
        run(arm, Script(arm, ("raise", FAILURE)))


def test_ctrl_c_closes_the_robot_and_the_episode_is_judged_later_not_run_again(arm):
    def ctrl_c():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(arm, Script(arm, ("", SUCCESS), ("endless", None), stop=ctrl_c))
    steps = [word for _, word in events(arm)].count("step")
    assert (events(arm)[-1][1], arm.status().done) == ("close", 1)
    assert run(arm, Script(arm, answer=FAILURE)).done == 2
    assert sum(entry["episode"]["steps"] for entry in kinds(arm, "judgement")) == steps
    assert len(kinds(arm, "start")) == 2


def test_a_pilot_of_two_policies_has_one_process_on_the_robot_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(Robot, "sleep", staticmethod(lambda _: None))
    differing = PROTOCOL.replace("latency = { mean_ms = 10 }", 'policy_args = { name = "z" }')
    study = rig(tmp_path, differing + '[metrics.slips]\nchannel = "info.slip"\nreduce = "sum"')
    script = Script(study, *[("", SUCCESS)] * 2)
    results = piloting.pilot(Folder(tmp_path), None, False, script)
    assert any('"slips" has no value' in message for message in script.told)
    assert [(cell.successes, cell.trials) for cell in results.cells] == [(1, 1), (1, 1)]
    words = ["open", "close"] * 2 + ["open", "step", "close"] * 2 + ["open", "close"]
    assert [word for _, word in events(study)] == words
    assert len({pid for pid, _ in events(study)}) == 5
    assert not (tmp_path / "trials.jsonl").exists()


def test_nothing_is_built_without_a_terminal_or_without_confirmation(arm):
    for method in (arm.run, arm.pilot):
        with pytest.raises(InputError, match="Run it in a terminal"):
            method()
    unsure = Script(arm)
    unsure.confirm = lambda _: False
    with pytest.raises(InputError, match="did not confirm"):
        run(arm, unsure)
    assert (events(arm), len(entries(arm.path))) == ([], 1)


def test_a_study_with_no_env_points_to_the_console_and_the_sheet(operated):
    for method in (operated.run, operated.pilot):
        with pytest.raises(InputError, match=r"robotrial console .*robotrial sheet"):
            method()


def at_the_keyboard(monkeypatch, *lines):
    typed = iter(lines)
    monkeypatch.setattr("robotrial.operator.terminal._forget_typed", lambda: None)
    monkeypatch.setattr("robotrial.operator.terminal._has_typed", lambda: False)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(sys.stdin, "readline", lambda: next(typed) + os.linesep)


def test_the_terminal_asks_again_until_it_gets_an_answer(arm, monkeypatch):
    typed = "y", "y", "", "", "maybe", "e", "b", "e", "7", "1", "", "It fell.", "q"
    at_the_keyboard(monkeypatch, *typed)
    arm.run()
    (entry,) = kinds(arm, "judgement")
    assert (entry["status"], entry["reason"], entry["note"]) == (*EXCLUDED[:2], "It fell.")


def test_the_terminal_asks_for_stages_and_counts_even_after_a_non_finite_action(
    tmp_path, monkeypatch
):
    graded = 'failure_modes = ["slip"]\ncounters = ["nudges"]\n[stages]\nnear = "A."\nup = "B."'
    study = rig(tmp_path, PROTOCOL + graded)
    study.freeze()
    (tmp_path / "trouble.txt").write_text("nan")
    at_the_keyboard(monkeypatch, "y", "y", "", "3", "Near", "1", "-1", "2", "q")
    study.run()
    (entry,) = kinds(study, "judgement")
    assert (entry["status"], entry["stages"]) == ("failure", 1)
    assert (entry["failure_mode"], entry["counters"]) == ("slip", {"nudges": 2})


def test_an_excluded_episode_is_exported_with_its_reason(arm, monkeypatch):
    history = History(Folder(arm.path))
    episode = EpisodeRecord(steps=3, reason=OUT_OF_TIME, metrics={}, trace="0" * 64)
    left = {"replaced": False, "photo": None, "seconds": 1.0, "episode": episode}
    entry = JudgementEntry(trial=1, attempt=1, **EXCLUDED._asdict(), **left)
    history.judgements.take(entry)
    monkeypatch.setattr(exporting, "sound_evidence", lambda _: Mock(history=history))
    assert arm.trials().select("status", "reason", "note").row(0) == EXCLUDED[:3]


def test_a_pilot_keeps_whole_blocks_where_conditions_have_unequal_resets(tmp_path, monkeypatch):
    runs = 'checkpoint = "{run}.pt"\nruns = [1, 2]\npilot_resets = "8-11"'
    protocol = parse_protocol(PROTOCOL.replace("latency = { mean_ms = 10 }", runs))
    trials = schedule(conditions(protocol), 0, pilot=True)
    monkeypatch.setattr(robot_pilot, "_outcome", lambda *given: given[-2].reset)
    monkeypatch.setattr(robot_pilot, "open_station", lambda *_: nullcontext())
    recipes = {(trial.condition, trial.run): None for trial in trials}
    blocks = robot_pilot.piloted_blocks(Folder(tmp_path), trials, recipes, Mock(), protocol)
    assert list(blocks) == [[8] * 3, [9] * 3, [10] * 2, [11] * 2]


def test_no_look_ends_a_study_whose_verdict_rests_on_a_pair_that_an_amendment_split(tmp_path):
    claim = """
[stopping]
every = 5
[[claims]]
name = "zebra is better"
compare = { policy = ["zebra", "aardvark"] }
supported_if = "lower > 0"
refuted_if = "lower <= 0"
"""
    text = PROTOCOL.replace('"1-2"', '"11-70"').replace("latency = { mean_ms = 10 }\n", "")
    study = rig(tmp_path, text + claim)
    study.freeze()
    schedule = json.loads((tmp_path / "lock.json").read_text())["schedule"]
    first, *others = (("", SUCCESS if row[1] else FAILURE) for row in schedule)
    run(study, Script(study, first))
    (tmp_path / "rig.py").write_text(RIG + "# A new cable.\n")
    study.amend("The cable broke.")
    run(study, Script(study, *others))
    results = study.verdict()
    assert (results.verdict, results.stopping.resets_used) == ("supported", 15)
