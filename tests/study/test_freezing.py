import hashlib
import json
import shutil
import subprocess
from unittest.mock import Mock

import gymnasium
import pytest

import robotrial.envs  # noqa: F401 (registers the ids)
from robotrial import InputError, Study
from robotrial.envs.contracts import DRAWER_ID
from robotrial.freezing.tryout_findings import require_sound_use
from robotrial.protocol.schema import Setup
from robotrial.running.probe import Used
from toy_study import ENVIRONMENT, POLICIES, PROTOCOL, edit, write


def lock(study):
    return json.loads((study.path / "lock.json").read_text())


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_lock_covers_code_that_is_imported_late_and_files_that_are_read(tmp_path):
    policies = POLICIES + "\nSCALE = open('scale.txt').read()\ndef rare():\n    import recovery\n"
    folder = write(
        tmp_path / "study", policies_py=policies, scale_txt="1", recovery_py="", plot_py="unused"
    )
    (folder / "traces").mkdir()
    (folder / "traces/.gitkeep").touch()
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", "-C", tmp_path]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-qm", "a", "--allow-empty"], check=True)
    study = Study(folder)
    digest = study.freeze().digest
    found = lock(study)
    assert digest == hashlib.sha256((folder / "lock.json").read_bytes()).hexdigest()
    assert set(found["sources"]) == {
        "line.py",
        "policies.py",
        "gains.py",
        "recovery.py",
        "scale.txt",
    }
    assert found["checkpoints"] == {"speed.txt": hashlib.sha256(b"0.95\n").hexdigest()}
    assert found["versions"]["gymnasium"] == gymnasium.__version__
    assert found["context"]["git commit"] == (
        subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    )
    assert found["resolved"]["analysis"]["seed"] == 20260929
    assert len(found["schedule"]) == 40
    assert str(tmp_path) not in (folder / "lock.json").read_text()


def test_a_second_freeze_is_refused_even_with_the_lock_deleted(finished):
    before = (finished.path / "lock.json").read_bytes()
    with pytest.raises(InputError, match="already frozen"):
        finished.freeze()
    assert (finished.path / "lock.json").read_bytes() == before
    (finished.path / "lock.json").unlink()
    with pytest.raises(InputError, match="already frozen"):
        finished.freeze()
    (finished.path / "trials.jsonl").unlink()
    with pytest.raises(InputError, match="holds traces, so this study was frozen and run before"):
        finished.freeze()


UNSEEDED = ENVIRONMENT.replace("self.np_random.uniform(-1, 0)", "np.random.uniform(-1, 0)")
COUNTING = ENVIRONMENT.replace("self.offset\n", "self.offset\n        self.offset += 0.01\n")
QUEUEING = (
    POLICIES + "\ncalls = []\ndef slow(o):\n    calls.append(o)\n    return [len(calls) / 99]\n"
)
UNSEEDED_NET = POLICIES + "\nSLOW = np.random.default_rng().uniform()\n"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"line_py": UNSEEDED}, r"(?s)two different starts.*observation: .*seed_hook"),
        ({"line_py": COUNTING}, r"two different starts"),
        ({"policies_py": QUEUEING}, r"differ in action at step 1.*policy keeps state"),
        ({"policies_py": UNSEEDED_NET}, r"would depend on the worker count"),
        ({"policies_py": "def slo(o): ..."}, r'has no "slow". Did you mean "slo"'),
        ({"policies_py": "def slow(o):\n    1 / 0"}, r"ZeroDivisionError.*policies.py, line 2"),
        (
            {"protocol_toml": PROTOCOL.replace('"info.x >= 1"', '"info.success"')},
            r'reads info.success.*Did you mean "info.is_success"',
        ),
        (
            {"protocol_toml": PROTOCOL.replace("[metrics", "env_args.offset = 0.1\n[metrics")},
            r"(?s)do not start alike:.*observation: .* against .*info.x: ",
        ),
        (
            {"protocol_toml": PROTOCOL.replace("speed.txt", "sped.txt")},
            r'"sped.txt" does not exist',
        ),
        ({"protocol_toml": PROTOCOL + 'interval = "wilson"'}, r"(?i)fast beats slow.*tango"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_freeze_refuses_what_would_spoil_the_study(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        Study(write(tmp_path, **files)).freeze()
    assert not (tmp_path / "lock.json").exists()


def test_a_seed_hook_a_declared_intervention_and_a_class_without_reset_are_sound(tmp_path):
    protocol = PROTOCOL.replace("max_steps", 'seed_hook = "global"\nmax_steps').replace(
        "[metrics", 'env_args.offset = 2\nstart_ignores = ["observation", "info.x"]\n[metrics'
    )
    protocol += 'differs_in = ["env_args.offset"]'
    counter = (
        "\nclass slow:\n    t = 0\n    def __call__(self, o):\n"
        "        self.t += 1\n        return [self.t / 10]\n"
    )
    study = Study(
        write(tmp_path, line_py=UNSEEDED, policies_py=POLICIES + counter, protocol_toml=protocol)
    )
    (note,) = study.freeze().notes
    assert note.startswith('Success is already true at reset in "fast"')
    study.run(workers=1)
    assert study.verify(replay=True).passed
    assert (
        "The success rule already held at the reset in 20 of the trials." in study.verdict().notes
    )


def test_starts_that_repeat_are_counted_and_reported(tmp_path):
    fixed = ENVIRONMENT.replace("super().reset(seed=seed)", "super().reset(seed=seed % 2)")
    study = Study(write(tmp_path, line_py=fixed))
    assert "gave the same start" in study.freeze().notes[0]
    study.run()
    results = study.verdict()
    assert [cell.distinct_starts for cell in results.cells] == [2, 2]
    assert "gave 2 different starts" in {c.name: c.detail for c in results.checks}["one_start"]


def test_a_pilot_is_no_evidence_and_its_resets_can_never_be_tested(tmp_path):
    study = Study(write(tmp_path))
    results = study.pilot()
    assert (results.mode, results.verdict) == ("pilot", None)
    assert [cell.trials for cell in results.cells] == [20, 20]
    assert not (tmp_path / "trials.jsonl").exists()
    assert study.plan().claims[0].source == "pilot"
    edit(tmp_path / "protocol.toml", "1000-1019", "900010-900029")
    with pytest.raises(InputError, match="900010-900019 were used in a pilot"):
        study.freeze()


def test_frozen_test_resets_cannot_be_piloted(frozen):
    edit(
        frozen.path / "protocol.toml",
        'resets = "1000-1019"',
        'resets = "1-5"\npilot_resets = [1003]',
    )
    with pytest.raises(InputError, match="1003 are frozen"):
        frozen.pilot()


def test_several_runs_and_tasks_go_through_one_study(tmp_path):
    protocol = PROTOCOL.replace('"speed.txt"', '"speed{run}.txt"\nruns = [1, 2, 3]') + (
        '[factors.task.near]\nenv_args.offset = 0.2\n[factors.task.far]\nresets = "2000-2009"\n'
    )
    speeds = {"speed1_txt": "0.8", "speed2_txt": "0.9", "speed3_txt": "0.9"}
    study = Study(write(tmp_path, protocol_toml=protocol, **speeds))
    with pytest.raises(InputError, match="identical checkpoints"):
        study.freeze()
    (tmp_path / "speed3.txt").write_text("1.0")
    study.freeze()
    study.run()
    results, trials = study.verdict(), study.trials()
    rates = {
        key: (group["status"] == "success").mean()
        for key, group in trials.group_by("policy", "task")
    }
    (claim,) = results.claims
    differences = [rates["fast", task] - rates["slow", task] for task in ("near", "far")]
    assert claim.estimate == pytest.approx(sum(differences) / 2)
    assert (claim.method, claim.averaged_over) == ("crossed-t", ("task",))
    assert [len(cell.runs) for cell in results.cells] == [1, 1, 3, 3]


def test_an_episode_that_its_actions_do_not_repeat_is_noted(tmp_path):
    protocol = PROTOCOL[: PROTOCOL.index("[factors")] + 'policy = "policies.py:Noisy"\n'
    noisy = ENVIRONMENT.replace("0.2 * self.grip", "np.random.uniform(0.1, 0.3)")
    study = Study(
        write(tmp_path, protocol_toml=protocol + 'checkpoint = "speed.txt"', line_py=noisy)
    )
    (note,) = study.freeze().notes
    assert "does not repeat from its actions alone" in note


def test_a_name_that_the_export_needs_is_refused(tmp_path):
    protocol = PROTOCOL.replace("metrics.reach", "metrics.amended_status")
    with pytest.raises(InputError, match='another column "amended_status"'):
        Study(write(tmp_path, protocol_toml=protocol)).freeze()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"success": "terminated"}, "when the vehicle is lost"),
        ({"env": "envs.py:make", "policy": "expert"}, "Add reference = true"),
        ({"env_args": {"task": "lever"}}, "sets the task"),
    ],
)
def test_a_misleading_use_of_an_underwater_task_is_refused(keys, message):
    def check(env_id, built_by_id):
        module = gymnasium.spec(env_id).entry_point.partition(":")[0]
        apparatus = Mock(env_id=env_id if built_by_id else None)
        tried = Mock(used=Used(defining=frozenset({module})), apparatus=apparatus)
        require_sound_use(Setup(**{"env": env_id} | keys), tried)

    for built_by_id in (True, False):
        check(DRAWER_ID, built_by_id)
        with pytest.raises(InputError, match=message):
            check("robotrial/RotateValve-v0", built_by_id)


def test_the_lock_keeps_the_plans_assumptions_as_sentences(frozen):
    stored, shown = lock(frozen), frozen.plan().claims[0]
    assert "taken as uncorrelated" in shown.assumptions[0]
    assert stored["plan"]["claims"][0]["assumptions"] == list(shown.assumptions)
    assert stored["plan_text"][0].endswith(shown.assumptions[-1])
