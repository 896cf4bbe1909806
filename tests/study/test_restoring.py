import shutil
from functools import partial

import numpy as np
import pytest

from robotrial import Study
from robotrial.errors import EvidenceError
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.running.pool import run_jobs
from robotrial.trials.jobs import frozen_recipes
from robotrial.trials.restore import lost, restore
from toy_study import PROTOCOL, edit, write


def restored(study, runner=None):
    history = History(Folder(study.path))
    runner = runner or partial(run_jobs, folder=study.path, workers=1)
    return restore(history, frozen_recipes(history), runner)


def never(jobs):
    raise AssertionError("A trial was played.")


def files(study):
    return {path: path.read_bytes() for path in study.path.glob("traces/*")}


def failures(study):
    return "\n".join(check.detail for check in study.verify().checks if check.status == "fail")


def test_lost_and_damaged_traces_come_back_byte_for_byte(finished):
    before, folder = files(finished), Folder(finished.path)
    folder.trace(3).unlink()
    folder.trace(8).write_bytes(b"junk")
    assert lost(History(folder)) == ({3, 8}, set())
    assert "robotrial run" in failures(finished)
    assert restored(finished) == []
    assert files(finished) == before
    assert not lost(History(folder))


def test_run_restores_a_complete_study_and_says_what_it_cannot(finished, monkeypatch):
    before, folder = files(finished), Folder(finished.path)
    folder.trace(3).unlink()
    with monkeypatch.context() as patch:
        patch.setenv("TOY_TROUBLE", " ".join(f"{reset}=raise" for reset in range(1000, 1020)))
        with pytest.raises(EvidenceError, match=r"\(trial 3\) could not be restored.*cable"):
            finished.run()
    assert finished.run().complete
    assert files(finished) == before


def test_lost_extracts_come_from_the_traces_with_no_trial_played(finished):
    (finished.path / "extracts.bin").unlink()
    assert restored(finished, never) == []
    shutil.rmtree(finished.path / "traces")
    assert "pass" in [c.status for c in finished.verify().checks if c.name == "extracts"]


@pytest.mark.parametrize("with_extracts", [True, False])
def test_a_published_copy_has_lost_nothing(finished, with_extracts):
    shutil.rmtree(finished.path / "traces")
    if not with_extracts:
        (finished.path / "extracts.bin").unlink()
    assert restored(finished, never) == []


def test_a_published_copy_gets_back_a_damaged_extract_and_no_trace(finished):
    shutil.rmtree(finished.path / "traces")
    path = finished.path / "extracts.bin"
    path.write_bytes(path.read_bytes()[:-9])
    assert failures(finished)
    assert restored(finished) == []
    assert not failures(finished)
    assert not (finished.path / "traces").exists()


def test_an_unfinished_study_gets_back_all_its_traces(finished):
    ledger, before = finished.path / "trials.jsonl", files(finished)
    ledger.write_bytes(b"".join(ledger.read_bytes().splitlines(keepends=True)[:7]))
    shutil.rmtree(finished.path / "traces")
    assert restored(finished) == []
    assert len(files(finished)) == 5
    assert files(finished).items() <= before.items()


def test_a_trial_that_comes_out_otherwise_overwrites_nothing(finished):
    for number in (1, 2):
        Folder(finished.path).trace(number).write_bytes(b"what is left")
    before = files(finished)
    edit(finished.path / "line.py", "0.2 * self.grip", "0.21 * self.grip")
    first, _ = restored(finished)
    assert first.startswith("traces/000001.npy (trial 1) could not be restored: played again here")
    assert files(finished) == before


@pytest.mark.usefixtures("same_tryout")
def test_a_trial_that_does_not_repeat_is_restored_only_from_its_actions(tmp_path):
    protocol = PROTOCOL.replace("max_steps", "deterministic = false\nmax_steps")
    study = Study(write(tmp_path, protocol_toml=protocol))
    study.freeze()
    study.run(progress=False)
    folder, before = Folder(study.path), files(study)
    folder.trace(1).unlink()
    table = np.load(folder.trace(2), mmap_mode="r+")
    table["observation"][1] += 1
    del table
    assert "robotrial run" not in failures(study)
    (told,) = restored(study)
    assert "(trial 1) could not be restored: the trial does not repeat" in told
    assert files(study) == {path: b for path, b in before.items() if path != folder.trace(1)}
