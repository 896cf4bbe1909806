"""An amendment between two sittings hides no fault, and strands no honest study."""

import pytest

from faulty import decided, failed, keep_trials, pull, study
from robotrial import EvidenceError, InputError
from toy_study import edit

POLICY = "import numpy as np\n\ndef act(x, gain, **files):\n    return np.clip(-gain * x, -1, 1)\n"


def apart(tmp_path, env, **files):
    """A study whose policy has a file of its own."""
    sides = [{"policy": "own.py:act", "policy_args": {"gain": g, **files}} for g in (8, 14)]
    made = study(tmp_path, env, sides, resets="1000-1039")
    for name, text in ({"own.py": POLICY} | dict.fromkeys(files.values(), "one")).items():
        (made.path / name).write_text(text)
    return made


def test_an_edit_to_the_policy_does_not_excuse_a_changed_world(tmp_path, monkeypatch):
    made = apart(tmp_path, "more_toys.py:Windy")
    decided(made)
    keep_trials(made, 40)
    monkeypatch.setenv("TOY_WIND", "0.001")
    edit(made.path / "own.py", "\n", "  # tidied\n")
    made.amend("A comment.")
    made.run()
    assert list(failed(made.verdict())) == ["same_code"]


def test_a_mended_policy_needs_no_new_study(tmp_path):
    made = apart(tmp_path, "toys.py:Slider")
    decided(made)
    keep_trials(made, 40)
    edit(made.path / "own.py", "-gain", "-1.01 * gain")
    made.amend("Mend the gain.")
    made.run()
    assert failed(made.verdict()) == {}


@pytest.mark.parametrize("edited", ["own.py", "more_toys.py"])
def test_trials_from_before_an_amendment_are_rechecked_too(tmp_path, edited):
    made = apart(tmp_path, "more_toys.py:LateLeak")
    made.freeze()
    made.run(workers=1)
    keep_trials(made, 79)
    edit(made.path / edited, "\n", "  # tidied\n")
    made.amend("A comment.")
    made.run()
    assert "leaking_state" in failed(made.verdict())


def test_a_log_that_was_frozen_as_an_input_can_be_declared_later(tmp_path):
    made = apart(tmp_path, "toys.py:Slider", log="policy.log")
    decided(made)
    keep_trials(made, 40)
    (made.path / "policy.log").write_text("two")
    with pytest.raises(EvidenceError, match=r'add outputs = \["policy.log"\]'):
        made.run()
    edit(made.path / "protocol.toml", "title =", 'outputs = ["policy.log"]\ntitle =')
    assert "policy.log" in made.amend("It is a log.").diff
    assert made.run().complete


def test_a_log_beside_the_weights_leaves_them_frozen(tmp_path):
    logs = {"policy": "more_toys.py:Logs", "policy_args": {"model": "model"}}
    made = study(tmp_path, sides=(pull(8), logs), resets="1000-1009")
    (made.path / "model").mkdir()
    (made.path / "model/weights").write_text("1")
    with pytest.raises(InputError, match=r'add outputs = \["model/load.log"\]'):
        made.freeze()
    edit(made.path / "protocol.toml", "title =", 'outputs = ["model/load.log"]\ntitle =')
    decided(made)
    assert made.verify().passed
    (made.path / "model/weights").write_text("2")
    assert not made.verify().passed


def test_an_ignored_file_stays_unpublished_outside_its_repository(tmp_path):
    made = apart(tmp_path, "toys.py:Slider")
    (made.path / ".gitignore").write_text("own.py\n")
    made.freeze()
    (made.path / ".gitignore").unlink()
    edit(made.path / "protocol.toml", "A faulty", "Another")
    made.amend("A title.")
    assert "np.clip(-gain * x" not in (made.path / "trials.jsonl").read_text()
