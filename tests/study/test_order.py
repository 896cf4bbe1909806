import os
import signal

import pytest

from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.running.pool import session
from robotrial.trials.jobs import frozen_recipes
from robotrial.trials.order import in_turns
from toy_study import WhichProcess


def processes(runner, isolations):
    jobs = ((name, WhichProcess(name)) for name in isolations)
    return [process for batch in runner(jobs) for _, process in batch]


def is_alive(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


def test_a_resumed_run_finishes_its_earliest_turn_first(frozen):
    history = History(Folder(frozen.path))
    current = history.current
    left = [t for t in current.trials.values() if t.reset >= (1002, 1007)[t.condition]]
    ordered = in_turns(reversed(left), frozen_recipes(history), current.conditions, 5)
    assert sorted(ordered) == left
    turns = [(trial.reset - 1000) // 5 for trial in ordered]
    assert turns == [0] * 3 + [1] * 8 + [2] * 10 + [3] * 10


@pytest.mark.skipif(os.name == "nt", reason="asks after processes by signal")
@pytest.mark.parametrize(("kept", "started"), [(1, 4), (2, 3)])
def test_a_worker_keeps_only_so_many_processes_between_turns(tmp_path, kept, started):
    with session(tmp_path, 1, {}, kept) as runner:
        found = processes(runner, "abac")
        assert len(set(found)) == started
        assert sum(map(is_alive, set(found))) == kept
    assert not any(map(is_alive, found))


@pytest.mark.skipif(os.name == "nt", reason="asks after processes by signal")
def test_a_process_that_dies_between_its_turns_costs_no_trial(tmp_path):
    with session(tmp_path, 1, {}, 2) as runner:
        first, second = processes(runner, "ab")
        os.kill(first, signal.SIGKILL)
        os.waitpid(first, 0)
        again, same = processes(runner, "ab")
    assert (type(again), again != first, same) == (int, True, second)


def test_workers_take_the_batches_of_different_policies_before_they_share_one(tmp_path):
    jobs = [WhichProcess(name) for name in "aaabbb"]
    for job in jobs:
        vars(job)["is_batch"] = True
    with session(tmp_path, 2, {}) as runner:
        found = dict(pair for batch in runner(enumerate(jobs)) for pair in batch)
    assert len(found) == 6
    assert found[0] == found[1] != found[3] == found[4]
