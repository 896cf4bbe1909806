"""Whole studies of a policy that mixes the rows of its batch, and draws noise for all at once."""

import shutil

import pytest

from robotrial import InputError, Study
from robotrial.evidence.access import open_study
from robotrial.trials.batches import frozen_members
from toy_study import ENVIRONMENT, POLICIES, PROTOCOL, edit, entries, write

MIXING = """
class Mixing:
    def __init__(self, checkpoint):
        self.speed = float(open(checkpoint).read())
        self.batches = 0

    def reset(self, seeds):
        assert len(seeds) == 4
        self.batches += 1

    def __call__(self, seen):
        leak = 0.01 * self.batches if os.environ.get("TOY_LEAK") and self.batches > 2 else 0
        noise = np.random.normal(size=seen.shape) / 9
        return self.speed / 3 + np.sin(seen.mean()) / 50 + noise + leak


class Late:
    batches = 0

    def __init__(self, checkpoint):
        self.fault = os.environ.get("TOY_LATE")

    def reset(self, seeds):
        Late.batches += 1
        self.steps = 0

    def __call__(self, seen):
        self.steps += 1
        action = np.full(seen.shape, 0.001)
        if self.fault and self.steps >= 35:
            faults = {"unseeded": np.random.default_rng().random(), "state": Late.batches > 1}
            action += faults[self.fault] / 99
        return action
"""
BATCHED = (
    PROTOCOL.replace('"1000-1019"', '"1000-1009"\nbatch = 4')
    .replace("max_steps = 10", "max_steps = 40")
    .replace("policies.py:Noisy", "policies.py:Mixing")
    .replace("policies.py:slow", "constant")
)


def traces(study):
    return {e["trial"]: e["trace"] for e in entries(study.path) if e.get("trace")}


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    root = tmp_path_factory.mktemp("batched")
    files = {"protocol_toml": BATCHED, "policies_py": POLICIES + MIXING, "line_py": ENVIRONMENT}
    Study(write(root / "frozen", **files)).freeze()
    Study(shutil.copytree(root / "frozen", root / "finished")).run(workers=1, progress=False)
    return root


@pytest.fixture
def frozen(stages, tmp_path):
    return Study(shutil.copytree(stages / "frozen", tmp_path / "frozen"))


@pytest.fixture
def finished(stages, tmp_path):
    return Study(shutil.copytree(stages / "finished", tmp_path / "finished"))


def test_the_trials_repeat_and_the_policy_is_rechecked_once(finished):
    assert finished.verdict().verdict == "supported"
    assert finished.verify(replay=True).passed
    history = open_study(finished._folder)
    batched = [r.played for r in history.sample if history.current.trials[r.trial].condition]
    assert set(batched) == {"policy", "actions"}
    assert not any(repeat.difference for repeat in history.sample)


@pytest.mark.parametrize(("trouble", "errors"), [("raise", 2), ("crash", 5)])
def test_no_outcome_depends_on_workers_or_on_a_retry(
    frozen, finished, monkeypatch, trouble, errors
):
    monkeypatch.setenv("TOY_TROUBLE", f"1005={trouble}")
    assert not frozen.run(workers=2, progress=False).complete
    assert sum(entry.get("status") == "error" for entry in entries(frozen.path)) == errors
    assert len(traces(frozen)) == 20 - 1 - 4
    monkeypatch.delenv("TOY_TROUBLE")
    assert frozen.run(workers=1, progress=False).complete
    assert traces(frozen) == traces(finished)


def test_a_run_that_broke_off_within_a_batch_resumes_with_the_same_batch(frozen, finished):
    ledger = (finished.path / "trials.jsonl").read_text().splitlines(keepends=True)
    fast = [n for n, e in enumerate(entries(finished.path)) if "fast" in str(e.get("levels"))]
    (frozen.path / "trials.jsonl").write_text("".join(ledger[: fast[1] + 1]))
    (frozen.path / "traces").mkdir()
    assert frozen.run(workers=1, progress=False).complete  # It restores the traces, too.
    assert traces(frozen) == traces(finished)
    assert frozen.verify().passed


def test_a_policy_that_keeps_state_between_batches_is_caught(frozen, monkeypatch):
    monkeypatch.setenv("TOY_LEAK", "1")
    frozen.run(workers=1, progress=False)
    assert frozen.verdict().verdict == "invalid"


@pytest.fixture(scope="module")
def frozen_late(tmp_path_factory):
    protocol = BATCHED.replace("policies.py:Mixing", "policies.py:Late")
    files = {"protocol_toml": protocol, "policies_py": POLICIES + MIXING, "line_py": ENVIRONMENT}
    Study(folder := write(tmp_path_factory.mktemp("late") / "study", **files)).freeze()
    return folder


@pytest.mark.parametrize("fault", ["", "state", "unseeded"])
def test_a_fault_that_shows_late_in_a_batchs_episodes_is_caught(
    frozen_late, tmp_path, monkeypatch, fault
):
    monkeypatch.setenv("TOY_LATE", fault)
    study = Study(shutil.copytree(frozen_late, tmp_path / "study"))
    study.run(workers=1, progress=False)
    found = [r.difference for r in open_study(study._folder).sample if r.difference]
    assert len(found) == bool(fault)
    assert all(difference.endswith("action at step 35") for difference in found)
    assert not fault or study.verdict().verdict == "invalid"


def test_an_amendment_leaves_the_batches_as_they_are(finished):
    before = frozen_members(open_study(finished._folder))
    assert set(before.values()) == {
        (1000, 1001, 1002, 1003),
        (1004, 1005, 1006, 1007),
        (1008, 1009),
    }
    edit(finished.path / "protocol.toml", '"1000-1009"', '"999-1011"')
    finished.amend("More resets.")
    after = frozen_members(open_study(finished._folder))
    assert before.items() <= after.items()
    assert set(after.values()) - set(before.values()) == {(999, 1010, 1011)}


def test_a_pilot_plays_batches_too(tmp_path):
    folder = write(tmp_path / "study", protocol_toml=BATCHED, policies_py=POLICIES + MIXING)
    idle, fast = Study(folder).pilot(workers=1, progress=False).cells
    assert idle.successes == 0 < fast.successes
    edit(
        folder / "protocol.toml",
        "batch = 4",
        "batch = 4\nlatency = { mean_ms = 90, jitter_ms = 50 }",
    )
    with pytest.raises(InputError, match="Set batch only"):
        Study(folder).pilot(workers=1, progress=False)
