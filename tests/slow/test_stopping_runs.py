"""Simulated studies that stop early: the same result however they are run, and what checks it."""

import json
import shutil

import pytest

import faulty
from robotrial import InputError, Study
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import digest
from robotrial.evidence.history import History
from toy_study import edit, entries, forge

STOPPING = {"stopping": {"every": 5}}


def frozen(folder, **changes):
    made = faulty.study(folder, top=STOPPING, **{"resets": "1000-1129"} | changes)
    made.freeze()
    return made


def copy(study, folder):
    return Study(shutil.copytree(study.path, folder / "copy"))


def looks(study):
    return [(e["resets"], e["stops"]) for e in entries(study.path) if e["kind"] == "interim"]


def named(verification, name):
    return next(check for check in verification.checks if check.name == name)


@pytest.fixture(scope="module")
def unrun(tmp_path_factory):
    return frozen(tmp_path_factory.mktemp("unrun"))


@pytest.fixture(scope="module")
def stopped(unrun, tmp_path_factory):
    study = copy(unrun, tmp_path_factory.mktemp("stopped"))
    assert study.run(workers=1, progress=False).complete
    return study


def test_a_better_policy_is_supported_before_the_cap(stopped):
    results, status = stopped.verdict(), stopped.status()
    used, (claim,) = results.stopping.resets_used, results.stopping.claims
    assert (results.verdict, results.stopping.reason) == ("supported", "support")
    assert [cell.trials for cell in results.cells] == [used, used]
    assert (status.trials, status.trials_saved, status.pending) == (2 * used, 260 - 2 * used, 0)
    assert [stops for _, stops in looks(stopped)] == [False] * (results.stopping.looks - 1) + [True]
    *before, last = (point for point in claim.path if point.resets <= used)
    assert all(point.futility_z < point.z < point.support_z for point in before)
    assert last.z > last.support_z
    assert 0 < claim.adjusted_estimate < results.claims[0].estimate
    assert stopped.verify(replay=True).passed


def test_its_interval_is_the_claims_own_at_the_looks_level(stopped):
    from robotrial.stats import tango

    results = stopped.verdict()
    (claim,), level = results.claims, results.stopping.nominal_confidence
    ends = tango(*claim.pairs, confidence=level)
    assert (results.confidence, level > 0.96) == (0.95, True)
    assert (claim.lower, claim.upper) == pytest.approx(ends)


def test_conditions_in_separate_processes_take_turns(stopped):
    played = [e["reset"] for e in entries(stopped.path) if e["kind"] == "trial"]
    turns = [(reset - 1000) // 5 for reset in played]
    assert turns == sorted(turns)
    assert max(played) < 1129


def test_neither_workers_nor_interruptions_change_the_result(unrun, stopped, tmp_path):
    study = copy(unrun, tmp_path)
    assert study.run(workers=3, progress=False).complete
    assert study.verdict().to_json() == stopped.verdict().to_json()
    ledger = entries(study.path)
    cut = next(i for i, entry in enumerate(ledger) if entry.get("stops"))  # just before the stop
    forge(study.path, ledger[:cut])
    for entry in ledger[cut:]:
        if entry["kind"] == "trial":
            (study.path / f"traces/{entry['trial']:06d}.npy").unlink()
    assert study.verdict().verdict == "incomplete"
    assert study.run(workers=2, progress=False).complete
    assert study.verdict().to_json() == stopped.verdict().to_json()
    assert study.trials().equals(stopped.trials())
    assert looks(study) == looks(stopped)


def test_a_cluster_stops_at_the_same_look(unrun, stopped, tmp_path):
    distributed = pytest.importorskip("distributed")
    study = copy(unrun, tmp_path)
    options = {"host": "127.0.0.1", "processes": True, "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        assert study.run(cluster=cluster, progress=False).complete
    assert study.trials().equals(stopped.trials())
    assert study.verdict().claims == stopped.verdict().claims
    assert looks(study) == looks(stopped)


def test_a_worse_policy_stops_for_futility(tmp_path):
    study = frozen(tmp_path, sides=(faulty.pull(14), faulty.pull(8)))
    study.run(workers=1, progress=False)
    results = study.verdict()
    assert (results.verdict, results.stopping.reason) == ("refuted", "futility")
    assert results.stopping.resets_used < 40
    assert "as support had become too unlikely" in study.report().read_text("utf-8")


def test_verify_finds_a_stop_that_the_trials_do_not_give(stopped, tmp_path):
    study = copy(stopped, tmp_path)
    ledger = [e for e in entries(study.path) if e["kind"] not in ("interim", "results")]
    first = next(e for e in entries(study.path) if e["kind"] == "interim")
    forge(study.path, [*ledger, first | {"stops": True}])
    found = named(study.verify(), "looks")
    assert (found.status, "should go on" in found.detail) == ("fail", True)
    assert study.verdict().verdict != "supported"


def test_verify_finds_lax_boundaries_in_a_lock(unrun, tmp_path):
    study = copy(unrun, tmp_path)
    lock = json.loads((study.path / "lock.json").read_text())
    for look in lock["looks"]:
        look["support_z"] = 1.96
    content = json.dumps(lock).encode()
    (study.path / "lock.json").write_bytes(content)
    forge(study.path, [entries(study.path)[0] | {"lock": digest(content)}])
    assert named(study.verify(), "looks").status == "fail"


def test_a_look_cannot_be_left_out_of_the_ledger(stopped, tmp_path):
    study = copy(stopped, tmp_path)
    ledger = entries(study.path)
    ledger.remove(next(entry for entry in ledger if entry["kind"] == "interim"))
    forge(study.path, ledger)
    assert "which is not due" in named(study.verify(), "lock and ledger").detail


def test_a_trial_past_the_stop_is_not_promised_to_a_viewer(stopped, tmp_path):
    study = copy(stopped, tmp_path)
    with pytest.raises(InputError, match="the study stopped early"):
        study.replay(max(History(Folder(study.path)).current.trials))


def test_more_trials_after_a_stop_are_an_amendment_beside_it(stopped, tmp_path):
    study = copy(stopped, tmp_path)
    protocol = study.path / "protocol.toml"
    edit(protocol, "every = 5", "every = 10")
    with pytest.raises(InputError, match=r"remove \[stopping\]"):
        study.amend("Fewer looks.")
    edit(protocol, "[stopping]\nevery = 10", "")
    assert study.amend("A reviewer asks for every reset.").pending
    assert study.run(workers=1, progress=False).complete
    results = study.verdict()
    assert results.claims == stopped.verdict().claims
    assert ([c.trials for c in results.amended.cells], results.amended.stopping) == (
        [130] * 2,
        None,
    )
    assert study.verify().passed


def test_looks_that_a_check_held_open_do_not_move_the_adjusted_estimate(tmp_path):
    study = frozen(tmp_path, sides=(faulty.pull(0.1), faulty.pull(0.2)), resets="1000-1019")
    study.run(workers=1, progress=False)
    results = study.verdict()
    assert (faulty.counts(results), results.stopping.reason) == ([0, 0], "cap")
    assert results.stopping.claims[0].adjusted_estimate == pytest.approx(0, abs=1e-3)
