"""Nothing that a reader would refuse reaches the ledger, whoever else is writing."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from robotrial import EvidenceError, InputError
from robotrial.evidence.access import exclusively
from robotrial.evidence.entries import LookEntry
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History

LOOK = LookEntry(command="verdict", outcomes=0)


@pytest.fixture
def folder(frozen):
    return Folder(frozen.path)


@pytest.fixture
def trials(toy_stages):
    done = History(Folder(toy_stages / "finished"))
    return [done.outcome_entry(outcome.offset) for outcome in done.outcomes.values()]


def state(history):
    return history.outcomes.keys(), history.events, history.marks, history.ledger.end


def test_deleting_the_scratch_folder_lets_no_second_run_in(frozen, folder):
    with exclusively(folder):
        shutil.rmtree(folder.scratch, ignore_errors=os.name == "nt")
        assert frozen.status().running
        with pytest.raises(InputError, match="already running"):
            frozen.run()
        History(folder).append([LOOK])
    assert not frozen.status().running
    assert frozen.status().done == 0


def test_a_trial_that_another_process_wrote_is_not_written_twice(folder, trials):
    mine = History(folder)
    History(folder).append(trials[:2])
    before = folder.ledger.read_bytes()
    with pytest.raises(EvidenceError, match=f"Nothing was added.* repeats trial {trials[1].trial}"):
        mine.append([LOOK, trials[2], trials[1]])
    assert folder.ledger.read_bytes() == before
    assert state(mine) == state(History(folder))
    mine.append(trials[2:4])
    assert state(mine) == state(History(folder))
    assert len(mine.outcomes) == 4


def test_an_entry_that_could_not_be_read_back_is_not_written(folder, trials):
    with pytest.raises(EvidenceError, match="Nothing was added"):
        History(folder).append([trials[0].model_copy(update={"metrics": {"reach": float("nan")}})])
    assert len(History(folder).marks) == 1


def test_a_ledger_that_was_put_back_meanwhile_is_left_alone(folder, trials):
    mine, earlier = History(folder), folder.ledger.read_bytes()
    mine.append(trials[:1])
    folder.ledger.write_bytes(earlier)
    with pytest.raises(EvidenceError, match="was cut or replaced"):
        mine.append(trials[1:2])
    assert folder.ledger.read_bytes() == earlier


@pytest.mark.parametrize("ending", [b"", b"\r\n", b'\n{"kind":"tri'])
def test_writers_take_turns_however_the_file_ended(folder, trials, ending):
    folder.ledger.write_bytes(folder.ledger.read_bytes().rstrip() + ending)

    def write(history, own):
        for entry in own:
            history.append([entry])

    writers = [History(folder) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, writers, [trials[i::4] for i in range(4)]))
    assert len(History(folder).outcomes) == 40


def test_reading_a_study_writes_nothing(finished):
    shutil.rmtree(finished.path / ".robotrial")
    assert not finished.status().running
    assert finished.verify().passed
    assert not (finished.path / ".robotrial").exists()
