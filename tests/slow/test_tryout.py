"""A tryout that plays only some conditions still finds the faults of each task and checkpoint."""

import json
import shutil

import pytest

from robotrial import EvidenceError, InputError, Study
from toy_study import edit, entries, write

TOYS = """
import os
import warnings
import gymnasium
import numpy as np

SHARED = [0.0]

def note(what):
    with open(os.environ["TOY_LOADS"], "a") as log:
        log.write(what + "\\n")

class Scene(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-99, 99, (1,), np.float64)

    def __init__(self, scene=0, fault=None):
        note("env")
        self.fault, self.worn = fault, 0
        bound = 0.1 if fault == "narrow" else 1
        self.action_space = gymnasium.spaces.Box(-bound, bound, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=0 if self.fault == "one start" else seed)
        self.x = SHARED if self.fault == "shared" else [0.0]
        self.x[0] = self.np_random.uniform(-1, 0)
        warnings.warn(f"scene {self.x}")
        return np.array(self.x), {}

    def step(self, action):
        self.worn += self.fault == "wears"
        self.x[0] += 0.05 * action[0] + self.worn / 1e3
        return np.array(self.x), 0.0, False, False, {"is_success": self.x[0] > 0.5}

class Net:
    def __init__(self, checkpoint, fault=None):
        note("policy")
        self.speed, self.fault, self.calls = float(open(checkpoint).read()), fault, 0
        if fault == "deaf":
            self.speed = 0.5

    def reset(self, seed):
        pass

    def __call__(self, observation):
        self.calls += self.fault == "counts"
        return np.full_like(observation, self.speed + self.calls / 1e4)

gymnasium.register("Scene-v0", Scene)
"""


@pytest.fixture(autouse=True)
def loads(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_LOADS", str(tmp_path / "loads"))
    return lambda what: (tmp_path / "loads").read_text().split().count(what)


def study(folder, last_task=None, second=None, tasks=3, **setup):
    """Two policies of two runs each. `last_task` and `second` change a task and a policy."""
    speeds = {f"{name}_txt": str(0.05 + n / 100) for n, name in enumerate(("a1", "a2", "b1", "b2"))}
    (write(folder / "study", scenes_py=TOYS, **speeds) / "protocol.toml").unlink()
    scenes = {f"t{n}": {"env_args": {"scene": n}} for n in range(tasks)}
    scenes[f"t{tasks - 1}"]["env_args"] |= last_task or {}
    shared = {"env": "scenes.py:Scene", "policy": "scenes.py:Net", "max_steps": 40}
    shared |= {"checkpoint": "{policy}{run}.txt", "runs": [1, 2], "resets": "1-4"}
    factors = {"policy": {"a": {}, "b": second or {}}, "task": scenes}
    return Study.create(folder / "study", title="Scenes", setup=shared | setup, factors=factors)


def lock(made):
    return json.loads((made.path / "lock.json").read_text()) | {"frozen_at": None}


def test_loads_add_up_and_the_lock_is_the_same_for_any_worker_count(tmp_path, loads, capsys):
    made = study(tmp_path, tasks=4)
    twin = Study(shutil.copytree(made.path, tmp_path / "twin"))
    made.freeze(workers=1)
    assert "Tryout 7/7" in capsys.readouterr().err
    assert loads("env") == loads("policy") == (4 + 4 - 1) + (4 + 2 - 1)
    twin.freeze(workers=3, progress=False)
    assert not capsys.readouterr().err
    assert lock(made) == lock(twin)
    assert {apparatus["horizon"] for apparatus in lock(made)["apparatus"]} == {40}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"last_task": {"fault": "wears"}}, 't2".*The environment keeps state'),
        ({"last_task": {"fault": "one start"}, "runs": [1]}, '"a, t2", "b, t2" all gave the same'),
        ({"second": {"policy_args": {"fault": "deaf"}}}, "b1.txt, b2.txt differ"),
        (
            {"last_task": {"fault": "narrow"}, "second": {"checkpoint": "speed.txt", "runs": [1]}}
            | {"tasks": 2},
            '"b, t1" lay outside the action space',
        ),
        ({"tasks": 1, "batch": 4, "last_task": {"fault": "shared"}}, "share state"),
        ({"tasks": 1, "batch": 4, "last_task": {"fault": "one start"}}, "they are one trial"),
        ({"tasks": 1, "batch": 4, "second": {"policy_args": {"fault": "counts"}}}, "policy keeps"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_the_fault_of_one_task_or_policy_is_refused(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        study(tmp_path, **changes).freeze()


@pytest.mark.parametrize(
    "loading", ["open(f'{instruction}.txt').read()", "__import__(instruction)"]
)
def test_the_files_that_a_policy_loads_for_each_task_are_frozen(tmp_path, loading):
    made = study(tmp_path, runs=[1], second={"policy": "scenes.py:ByTask"})
    edit(made.path / "scenes.py", 'note("env")', 'self.task_description = f"head{scene}"')
    with (made.path / "scenes.py").open("a") as code:
        code.write(f"class ByTask(Net):\n    def reset(self, seed, instruction): {loading}\n")
    heads = {f"head{scene}.{'txt' if 'open' in loading else 'py'}" for scene in range(3)}
    for name in heads:
        (made.path / name).write_text("0")
    made.freeze(workers=1)
    assert heads <= lock(made)["sources"].keys()


def test_installed_code_is_tried_in_one_process_and_run_repeats_it(tmp_path, monkeypatch, capsys):
    (packages := tmp_path / "site-packages").mkdir()
    drawn = TOYS.replace("SHARED =", "DRAWN = np.random.default_rng().uniform()\nSHARED =")
    (packages / "boxed.py").write_text(drawn.replace("0.05 * action", "DRAWN * action"))
    monkeypatch.syspath_prepend(packages)
    made = study(tmp_path, tasks=1, env="boxed:Scene", policy="boxed:Net", runs=[1], batch=2)
    made.freeze()
    assert "second process" not in capsys.readouterr().err
    with pytest.raises(EvidenceError, match=r"the frozen tryout of .* has other actions"):
        made.run()
    assert [entry["kind"] for entry in entries(made.path)] == ["freeze"]


def test_jobs_that_cannot_run_side_by_side_run_in_turn(tmp_path):
    made = study(tmp_path, tasks=1, runs=[1])
    only_one = (
        "import filelock, time\nLICENCE = filelock.FileLock(os.environ['TOY_LOADS'] + '.lock')\n"
        "LICENCE.acquire(timeout=0)\ntime.sleep(0.5)\nSHARED ="
    )
    edit(made.path / "scenes.py", "\nSHARED =", f"\n{only_one}")
    assert made.freeze(workers=2).episodes == 2
