import os
import random
import signal
import subprocess
import sys
import time

import gymnasium
import numpy as np
import pytest

import toy_study
from robotrial import EvidenceError, IncompleteError, InputError, Study, policy_seed
from robotrial.evidence.folder import write_all_durably
from toy_study import command, edit, entries, robotrial


def outcomes(study):
    return [e for e in entries(study.path) if e.get("status") in ("success", "failure")]


def start_run(study, delay=0.003):
    """A `run` in a process of its own, once it has added to the ledger."""
    ledger = study.path / "trials.jsonl"
    before = ledger.stat().st_size
    process = subprocess.Popen(
        command("run", study.path, "--workers", 2),
        env=os.environ | {"TOY_DELAY": str(delay)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    while ledger.stat().st_size == before and process.poll() is None:
        time.sleep(0.002)
    return process


def assert_same_trials(study, unbroken):
    assert study.trials().equals(unbroken.trials())
    assert sorted(e["trace"] for e in outcomes(study)) == sorted(
        e["trace"] for e in outcomes(unbroken)
    )
    assert study.verify().passed
    assert not list(study.path.rglob("*.part"))


def test_mountain_car_gives_the_outcomes_of_a_loop_written_by_hand(tmp_path):
    class Swing:
        def reset(self, seed):
            self.rng = np.random.default_rng(seed)

        def __call__(self, observation):
            return np.array([np.sign(observation[1]) + self.rng.normal(0, 0.3)])

    expected, policy = {}, Swing()
    env = gymnasium.make("MountainCarContinuous-v0", max_episode_steps=100)
    for reset in range(1000, 1040):
        observation, _ = env.reset(seed=reset)
        policy.reset(policy_seed(reset))
        steps, total, terminated, truncated = 0, 0.0, False, False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            steps, total = steps + 1, total + reward
        expected[reset] = ("success" if terminated else "failure", steps, pytest.approx(total))

    setup = {"env": "MountainCarContinuous-v0", "policy": Swing, "resets": range(1000, 1040)}
    study = Study.create(
        tmp_path,
        title="Car",
        setup=setup | {"max_steps": 100, "success": "terminated", "out_of_range": "pass"},
    )
    study.freeze()
    study.run(workers=2)
    rows = study.trials().select("reset", "status", "steps", "return").rows()
    assert {row[0]: row[1:] for row in rows} == expected
    assert {status for status, *_ in expected.values()} == {"success", "failure"}
    assert study.verdict().verdict is None


def test_outcomes_do_not_depend_on_the_worker_count(frozen, finished):
    frozen.run(workers=3)
    assert_same_trials(frozen, finished)


def test_running_a_finished_study_changes_nothing(finished):
    before = (finished.path / "trials.jsonl").read_bytes()
    assert finished.run().complete
    assert (finished.path / "trials.jsonl").read_bytes() == before


def test_a_run_killed_at_random_moments_resumes_to_the_same_trials(frozen, finished):
    moments, counts = random.Random(0), [0]
    for how in ["kill", "kill" if sys.platform == "win32" else "interrupt", "kill", "kill"]:
        process = start_run(frozen)
        time.sleep(moments.uniform(0, 0.05))
        process.kill() if how == "kill" else process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=60)  # Returns only when the workers are gone too.
        assert "Traceback" not in stderr
        state = frozen.status()
        assert state.errors == 0
        counts.append(state.done)
    assert 0 < counts[1] < 40
    assert counts == sorted(counts)
    frozen.run()
    assert_same_trials(frozen, finished)


@pytest.mark.parametrize("cut", [1, 30, 200])
def test_a_torn_last_line_loses_nothing(finished, frozen, toy_stages, cut):
    ledger = finished.path / "trials.jsonl"
    content = ledger.read_bytes()
    ledger.write_bytes(content[: content.index(b'{"kind":"recheck"') - cut])
    (finished.path / "report.html").unlink()
    assert finished.status().done == (40 if cut == 1 else 39)
    finished.run()
    assert_same_trials(finished, Study(toy_stages / "finished"))


def test_a_crash_between_the_ledger_and_the_traces_name_loses_nothing(finished, toy_stages):
    trace = finished.path / "traces" / "000007.npy"
    trace.rename(trace.with_name("000007.npy.part"))
    trace.with_name("000008.npy.part").write_bytes(b"half a trace")
    assert finished.verdict().verdict == "supported"
    finished.run()
    assert_same_trials(finished, Study(toy_stages / "finished"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on file size to set.")
def test_a_full_disk_stops_the_run_and_loses_nothing(frozen, finished):
    import resource

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    stopped = robotrial("run", frozen.path, preexec_fn=fill_the_disk, env=environment)
    assert stopped.returncode == IncompleteError.exit_code
    assert "will resume" in stopped.stderr
    assert 0 < frozen.status().done < 40
    frozen.run()
    assert_same_trials(frozen, finished)


def test_every_file_of_a_batch_is_synced_and_a_failed_sync_is_raised(tmp_path, monkeypatch):
    files, sizes = [(tmp_path / str(size), bytes(size)) for size in range(70)], []

    def fsync(descriptor):
        sizes.append(os.fstat(descriptor).st_size)
        if sizes[-1] == 99:
            raise OSError("the disk has failed")

    monkeypatch.setattr(os, "fsync", fsync)
    write_all_durably(files)
    assert sorted(sizes) == list(range(70))
    with pytest.raises(OSError, match="has failed"):
        write_all_durably([*files[:2], (tmp_path / "last", bytes(99))])


def test_an_exception_a_crash_and_a_hang_are_errors_that_the_next_run_retries(
    frozen, finished, monkeypatch
):
    monkeypatch.setenv("TOY_TROUBLE", "1001=raise 1002=crash 1003=hang")
    state = frozen.run(workers=2, timeout_s=1)
    assert (state.done, state.errors, state.pending) == (34, 6, 0)
    reasons = {error.reset: error.reason for error in state.open_errors}
    assert reasons[1001].startswith("RuntimeError: the cable came loose (line.py, line ")
    assert "crashed with exit code 7" in reasons[1002]
    assert "hung" in reasons[1003]
    assert frozen.verdict().verdict == "incomplete"

    monkeypatch.delenv("TOY_TROUBLE")
    assert frozen.run().retried == 6
    attempts = [e["status"] == "error" for e in entries(frozen.path) if e.get("reset") == 1002]
    assert attempts == [True, True, False, False]
    assert_same_trials(frozen, finished)
    assert any("counted as failures, the verdict" in note for note in frozen.verdict().notes)


def test_a_second_run_is_refused_but_a_look_is_recorded(frozen, finished):
    first = start_run(frozen, delay=0.02)
    try:
        assert frozen.status().running
        frozen.verdict(allow_incomplete=True)
        with pytest.raises(InputError, match="already running"):
            frozen.run()
    finally:
        first.communicate(timeout=120)
    assert first.returncode == 0
    assert [entry["kind"] for entry in entries(frozen.path)].count("look") == 1
    assert_same_trials(frozen, finished)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("policies.py", "0.1 *", "0.2 *"),
        ("gains.py", "0.6", "0.1"),
        ("line.py", "0.2 *", "0.3 *"),
        ("speed.txt", "0.95", "1.00"),
        ("protocol.toml", "lower > 0", "lower > -1"),
    ],
)
def test_a_run_stops_and_names_what_has_changed(frozen, name, old, new):
    edit(frozen.path / name, old, new)
    with pytest.raises(EvidenceError, match=f"{name} (has changed|differs)"):
        frozen.run()
    assert len(entries(frozen.path)) == 1


def test_a_run_stops_on_another_simulator_version(frozen, tmp_path, monkeypatch):
    upgrade = tmp_path / "site" / "gymnasium-99.0.dist-info"
    upgrade.mkdir(parents=True)
    (upgrade / "METADATA").write_text("Name: gymnasium\nVersion: 99.0\n")
    monkeypatch.syspath_prepend(upgrade.parent)
    with pytest.raises(EvidenceError, match=f"gymnasium was {gymnasium.__version__} and is 99.0"):
        frozen.run()


def test_code_edited_during_a_run_is_not_mixed_in(frozen, monkeypatch):
    from robotrial.study import run as executing

    def edit_after_the_check(*arguments):
        edit(frozen.path / "gains.py", "0.6", "0.1")
        return recipes(*arguments)

    recipes = executing.frozen_recipes
    monkeypatch.setattr(executing, "frozen_recipes", edit_after_the_check)
    with pytest.raises(EvidenceError, match=r"gains.py has changed"):
        frozen.run()
    assert not outcomes(frozen)


def test_a_run_stops_when_the_compiled_model_has_changed(tmp_path):
    scene = "<mujoco><worldbody><body><freejoint/><geom size='1'/></body></worldbody></mujoco>"
    simulated = toy_study.ENVIRONMENT + (
        "import mujoco\n"
        "Line.model = mujoco.MjModel.from_xml_path('scene.xml')\n"
        "Line.data = mujoco.MjData(Line.model)\n"
    )
    study = Study(toy_study.write(tmp_path, line_py=simulated, scene_xml=scene))
    study.freeze()
    edit(tmp_path / "scene.xml", "size='1'", "size='2'")
    with pytest.raises(EvidenceError, match="compiled MuJoCo model"):
        study.run()
    assert not outcomes(study)


LAZY = """
import os
from model import SPEED
weights = []

def act(observation, checkpoint):
    if not weights:
        weights.append(float(open(checkpoint).read()))
        os.chdir("..")
    return [SPEED * weights[0]]
"""


def test_no_condition_gets_the_modules_or_cached_weights_of_another(tmp_path):
    protocol = (
        'format = 1\ntitle = "Apart"\n[setup]\nenv = "line.py:Line"\nresets = "1-4"\n'
        'max_steps = 30\ncheckpoint = "{weights}.txt"\nacts_alike = true\n'
        '[factors.code.new]\npolicy = "new/policy.py:act"\n'
        '[factors.code.old]\npolicy = "old/policy.py:act"\n'
        "[factors.weights.full]\n[factors.weights.empty]\n"
    )
    toy_study.write(tmp_path, protocol_toml=protocol, full_txt="1", empty_txt="0")
    for name, speed in (("new", 1), ("old", 0)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "policy.py").write_text(LAZY)
        (tmp_path / name / "model.py").write_text(f"SPEED = {speed}")
    study = Study(tmp_path)
    assert {"new/model.py", "old/model.py"} <= set(study.freeze().files)
    study.run(workers=1)
    assert [cell.successes for cell in study.verdict().cells] == [4, 0, 0, 0]
