import hashlib
import json
import os
import random
import shutil
import subprocess
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robotrial import EvidenceError, InputError, Study
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.seal import seal_of, sealed
from robotrial.report.caveats import made_from_lost_entries
from robotrial.study import replay as replaying
from toy_study import PROTOCOL, edit, entries, forge, forge_trace, robotrial, write


def details(study, status="fail", **options):
    return "\n".join(c.detail for c in study.verify(**options).checks if c.status == status)


def pick(forged, status="failure", policy="slow"):
    return next(e for e in forged if e.get("status") == status and e["levels"]["policy"] == policy)


def without_results(forged):
    return [entry for entry in forged if entry["kind"] != "results"]


def checks(study, name, **options):
    return [(c.status, c.detail) for c in study.verify(**options).checks if c.name == name]


def forge_lock(folder, change):
    lock = json.loads((folder / "lock.json").read_text())
    change(lock)
    (folder / "lock.json").write_text(json.dumps(lock))
    first, *rest = entries(folder)
    digest = hashlib.sha256((folder / "lock.json").read_bytes()).hexdigest()
    forge(folder, [first | {"lock": digest}, *rest])


def reseal(folder, **changes):
    page = folder / "report.html"
    page.write_bytes(sealed("<html>", seal_of(page).model_copy(update=changes)))


def set_start(entry, field, values):
    entry["start_state"][field] = values
    entry["start"] = hashlib.sha256(
        json.dumps(entry["start_state"], sort_keys=True).encode()
    ).hexdigest()


def test_a_finished_study_passes_every_check(finished):
    state = finished.status()
    found = finished.verify(against=state.ledger_digest, replay=True)
    assert {check.name: check.status for check in found.checks} == dict.fromkeys(
        [
            *("protocol", "lock and ledger", "schedule", "sources", "checkpoints", "traces"),
            *("rescoring", "starts", "defaults", "results", "report", "published digest"),
            *("extracts", "replay", "policies"),
        ],
        "pass",
    )
    assert "not all hidden state" in details(finished, "pass")


PARTS = ["protocol.toml", "lock.json", "trials.jsonl", "policies.py", "gains.py", "line.py"]
PARTS += ["report.html", "speed.txt", "traces/000001.npy", "traces/000040.npy"]


@settings(max_examples=250)
@given(
    part=st.sampled_from(PARTS),
    how=st.sampled_from(["edit", "delete", "swap", "duplicate"]),
    data=st.data(),
)
def test_any_change_to_any_part_fails_and_is_named(toy_stages, part, how, data):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(toy_stages / "finished", Path(scratch, "copy")))
        content = (folder / part).read_bytes()
        by_line = not part.endswith(".npy") and part != "speed.txt" and part != "gains.py"
        pieces = content.splitlines(keepends=True) if by_line else [bytes([b]) for b in content]
        i = data.draw(st.integers(0, len(pieces) - 1))
        if how == "edit":
            piece = bytearray(pieces[i])
            piece[data.draw(st.integers(0, len(piece) - 1))] ^= data.draw(st.sampled_from([1, 16]))
            pieces[i] = bytes(piece)
        elif how == "swap":
            j = data.draw(st.sampled_from([j for j, p in enumerate(pieces) if p != pieces[i]]))
            pieces[i], pieces[j] = pieces[j], pieces[i]
        else:
            pieces[i : i + 1] = [pieces[i]] * (2 if how == "duplicate" else 0)
        (folder / part).write_bytes(b"".join(pieces))
        assert part in details(Study(folder))


@pytest.mark.parametrize(
    "part", ["protocol.toml", "lock.json", "trials.jsonl", "gains.py", "traces/000002.npy"]
)
def test_a_deleted_file_fails_and_is_named(finished, part):
    (finished.path / part).unlink()
    assert part in details(finished)


def test_a_large_wrong_trace_is_refused_without_being_loaded(finished):
    size = 100_000_000
    os.truncate(finished.path / "traces/000002.npy", size)
    tracemalloc.start()
    try:
        found = details(finished)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "traces/000002.npy (trial 2) does not match its hash" in found
    assert peak < size / 2


def test_a_large_trace_that_matches_is_read(finished, monkeypatch):
    monkeypatch.setattr("robotrial.evidence.hashing._LARGE", 0)
    assert finished.verify().passed


def test_swapped_and_added_traces_fail(finished):
    traces = finished.path / "traces"
    (traces / "000001.npy").rename(traces / "000099.npy")
    (traces / "000002.npy").rename(traces / "000001.npy")
    shutil.copy(traces / "000099.npy", traces / "000002.npy")
    assert all(f"traces/0000{n}.npy" in details(finished) for n in ("01", "02", "99"))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_study_that_is_zipped_or_checked_out_on_windows_passes(finished, tmp_path):
    digest = finished.status().ledger_digest
    shutil.unpack_archive(
        shutil.make_archive(tmp_path / "z", "zip", finished.path), tmp_path / "a b"
    )
    assert Study(tmp_path / "a b").verify(against=digest).passed

    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", "-C", finished.path]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Publish"]):
        subprocess.run([*git, *step], check=True)
    clone = tmp_path / "clone"
    subprocess.run([*git, "clone", "-q", "-c", "core.autocrlf=true", ".", clone], check=True)
    assert all(b"\r\n" in (clone / name).read_bytes() for name in PARTS[:8])
    assert {check.status for check in Study(clone).verify(against=digest).checks} == {"pass"}


def test_what_was_not_shipped_is_not_checked_and_never_passed(finished):
    shutil.rmtree(finished.path / "traces")
    (finished.path / "extracts.bin").unlink()
    (finished.path / "speed.txt").unlink()
    found = finished.verify()
    assert found.passed
    for name in ("traces", "extracts", "rescoring", "checkpoints"):
        assert [check.status for check in found.checks if check.name == name] == ["not checked"]
    assert any("traces were not shipped" in note for note in finished.verdict().notes)


def flip(folder, forged):
    pick(forged)["status"] = "success"


def move_start(folder, forged):
    def change(table):
        table["observation"][0] += 1e-6
        return table

    entry = pick(forged)
    set_start(entry, "observation", [entry["start_state"]["observation"][0] + 1e-6])
    forge_trace(folder, entry, change)


def change_coefficient(folder, forged):
    shutil.rmtree(folder / "traces")
    set_start(pick(forged), "info.grip", [1.5])


def reshape_start(folder, forged):
    shutil.rmtree(folder / "traces")
    set_start(pick(forged), "observation", pick(forged)["start_state"]["observation"] * 2)


def nan_start(folder, forged):
    set_start(pick(forged), "observation", [float("nan")])


def nan_state(folder, forged):
    def change(table):
        table["observation"][3] = np.nan
        return table

    forge_trace(folder, pick(forged), change)


def stop_early(folder, forged):
    def change(table):
        table["truncated"][4] = True
        return table[:5]

    entry = pick(forged, "success", "fast")
    entry.update(steps=4, status="failure")
    forge_trace(folder, entry, change)


def raise_metric(folder, forged):
    pick(forged)["metrics"]["reach"] += 0.01


def run_twice(folder, forged):
    forged.append(pick(forged))


def swap_condition(folder, forged):
    pick(forged)["levels"] = {"policy": "fast"}


@pytest.mark.parametrize(
    ("forgery", "message"),
    [
        (flip, r'trial \d+\) is a failure by "info.x >= 1", but the ledger says success'),
        (move_start, r"share reset \d+ but did not start alike.*\n  observation: \S+ against"),
        (change_coefficient, r"did not start alike.*\n  info.grip: .*1.5"),
        (reshape_start, r"observation: \d values against \d"),
        (nan_start, r"trials.jsonl, line \d+ \(trial \d+\) is damaged at .*start_state"),
        (nan_state, r"trial \d+\) .*observation is not finite at step 3"),
        (stop_early, r"stops after 4 steps, before its horizon"),
        (raise_metric, r"gives reach = .* but the ledger says"),
        (run_twice, r"repeats trial"),
        (swap_condition, r"another condition, run or reset than planned"),
    ],
)
def test_a_forgery_with_its_chain_recomputed_is_caught(finished, forgery, message, tmp_path):
    forged = entries(finished.path)
    forgery(finished.path, forged)
    forge(finished.path, forged)
    assert not finished.verify().passed
    for read in (finished.verdict, finished.report, lambda: finished.export(tmp_path / "t.csv")):
        with pytest.raises(EvidenceError, match=message):
            read()


def test_starts_within_the_tolerance_still_pair(finished):
    forged = entries(finished.path)
    set_start(pick(forged), "info.grip", [pick(forged)["start_state"]["info.grip"][0] + 5e-8])
    forge(finished.path, forged)
    assert finished.verify().passed


def test_an_invented_trace_is_caught_by_replay_and_by_a_published_digest(finished):
    def change(table):
        table["info.x"][-1] = 1.0
        return table

    state, forged = finished.status(), entries(finished.path)
    entry = pick(forged)
    forge_trace(finished.path, entry, change)
    entry["status"], entry["metrics"]["reach"] = "success", 1.0
    entry["observed"] |= {"any_step": True, "last_step": True}
    (finished.path / "extracts.bin").unlink(missing_ok=True)
    forge(finished.path, without_results(forged))
    assert finished.verify(against=state.digest).passed
    assert "neither" in details(finished, against=state.ledger_digest)
    assert checks(finished, "replay", replay=True) == [
        ("fail", f"Trial {entry['trial']} parts from its trace in info.x at step 10")
    ]


def test_a_replay_that_cannot_run_fails(finished, frozen, tmp_path):
    assert "No trial has an outcome" in details(frozen, replay=True)
    operated = Study.new(tmp_path / "operated", "real-robot")
    operated.freeze()
    assert "real robot's trials cannot be replayed" in details(operated, replay=True)
    assert "No code is run" in details(finished, replay=True, against="0" * 64)

    forged = entries(finished.path)
    flip(finished.path, forged)
    shutil.rmtree(finished.path / "traces")
    forge(finished.path, without_results(forged))
    assert [status for status, _ in checks(finished, "replay", replay=True)] == ["fail"]


def test_policies_cannot_be_replayed_without_their_checkpoints(finished):
    (finished.path / "speed.txt").unlink()
    assert details(finished, replay=True).endswith("missing or changed: speed.txt.")


def test_two_policies_trials_swapped_are_caught_by_running_the_policies(finished):
    forged = without_results(entries(finished.path))
    trials = [entry for entry in forged if entry["kind"] == "trial"]
    for reset in {entry["reset"] for entry in trials}:
        one, other = (entry for entry in trials if entry["reset"] == reset)
        for key in ("trial", "levels", "run"):
            one[key], other[key] = other.get(key), one.get(key)
        a, b = (finished.path / f"traces/{entry['trial']:06d}.npy" for entry in (one, other))
        contents = a.read_bytes(), b.read_bytes()
        b.write_bytes(contents[0])
        a.write_bytes(contents[1])
    (finished.path / "extracts.bin").unlink()
    forge(finished.path, forged)
    assert finished.verdict().verdict == "refuted"
    [failed] = [check for check in finished.verify(replay=True).checks if check.status == "fail"]
    assert failed.name == "policies"
    assert failed.detail.count("parts from its trace in action at step 1") == 6


def test_weights_that_did_not_give_the_trials_are_caught(finished):
    (finished.path / "speed.txt").write_bytes(b"0.5")
    swapped = {"speed.txt": hashlib.sha256(b"0.5").hexdigest()}
    forge_lock(finished.path, lambda lock: lock.update(checkpoints=swapped))
    [failed] = [check for check in finished.verify(replay=True).checks if check.status == "fail"]
    assert (failed.name, failed.detail.count("parts from its trace")) == ("policies", 3)


def test_the_sample_follows_from_no_seed():
    def drawn():
        random.seed(0)
        np.random.seed(0)
        return replaying._drawn(list(range(1000)))

    assert len(set(drawn())) == 20
    assert drawn() != drawn()


def test_only_the_protocol_under_which_a_trial_ran_excuses_its_policy(finished):
    edit(finished.path / "protocol.toml", "max_steps", "deterministic = false\nmax_steps")
    edit(finished.path / "gains.py", "0.6", "0.5")
    finished.amend("It is too late to say so.")
    [(status, detail)] = checks(finished, "policies", replay=True)
    assert (status, detail.count("before an amendment changed the code")) == ("fail", 3)


@pytest.mark.usefixtures("same_tryout")
def test_a_policy_that_cannot_repeat_is_not_checked(tmp_path):
    protocol = PROTOCOL.replace("checkpoint =", "deterministic = false\ncheckpoint =")
    study = Study(write(tmp_path, protocol_toml=protocol))
    study.freeze()
    study.run()
    (tmp_path / "speed.txt").unlink()
    passed, left = checks(study, "policies", replay=True)
    assert (passed[0], left[0]) == ("pass", "not checked")
    assert "3 of 40 trials" in passed[1]
    assert 'episodes of "fast" cannot repeat' in left[1]


def test_a_ledger_that_was_cut_back_says_so_before_and_after_it_is_continued(finished):
    ledger = finished.path / "trials.jsonl"
    ledger.write_text("".join(ledger.read_text().splitlines(keepends=True)[:37]))
    assert "report.html was made from entries that the ledger lacks" in details(finished)
    finished.run()
    assert list(made_from_lost_entries(History(Folder(finished.path)))) == ["report.html"]
    assert "The ledger was cut back: a run found 5 traces" in str(finished.verdict())
    assert any("entries behind report.html" in note for note in finished.verdict().notes)
    assert "The ledger was cut back:" in finished.report().read_text(encoding="utf-8")
    assert finished.verify().notes[0].endswith("Trials that were run again: 5.")


@pytest.mark.parametrize(("version", "status"), [(None, "fail"), ("0.0.1", "not checked")])
def test_recorded_results_that_differ_fail_unless_another_release_gave_them(
    finished, version, status
):
    page, forged = (finished.path / "report.html").read_bytes(), entries(finished.path)
    forged[-1] |= {"verdict": "refuted", "robotrial": version or forged[-1]["robotrial"]}
    forge(finished.path, forged)
    [found] = checks(finished, "results")
    assert found[0] == status
    assert "The verdict was refuted, and is now supported." in found[1]

    (finished.path / "report.html").write_bytes(page)
    for verdict, expected in (("refuted", "pass"), ("supported", "pass"), ("invalid", "fail")):
        reseal(finished.path, ledger=finished.status().ledger_digest, verdict=verdict, format=1)
        assert checks(finished, "report")[0][0] == expected
    forge(finished.path, without_results(forged))
    assert checks(finished, "results")[0][0] == "not checked"


@pytest.mark.usefixtures("same_tryout")
def test_amended_results_are_compared_too(finished):
    edit(finished.path / "protocol.toml", "lower > 0", "lower > 0.99")
    finished.amend("A stricter rule.")
    assert [status for status, _ in checks(finished, "results")] == ["pass", "pass"]
    forged = entries(finished.path)
    forged[-1]["verdict"] = "supported"
    forge(finished.path, forged)
    assert [status for status, _ in checks(finished, "results")] == ["pass", "fail"]


def test_format_1_has_no_odd_defaults_and_may_have_had_another_verdict(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/format-1.zip", tmp_path)
    study = Study(tmp_path / "simulated")
    for other in (study, Study(tmp_path / "operated")):
        assert checks(other, "defaults")[0][0] == "pass"
    reseal(study.path, verdict="supported")
    assert study.verify().passed
    assert "verdict supported, and this release gives inconclusive" in details(study, "not checked")
    reseal(study.path, format=2)
    assert "which the ledger does not give" in details(study)


def test_values_that_only_the_lock_shows_are_listed(frozen):
    def change(lock):
        lock["resolved"]["analysis"]["confidence"] = 0.5
        lock["resolved"]["conditions"][1]["timeout_s"] = 7
        lock["methods"]["paired"] = "other"

    forge_lock(frozen.path, change)
    [(status, detail)] = checks(frozen, "defaults")
    lines = detail.splitlines()[1:]
    assert (status, len(lines)) == ("not checked", 3)
    assert lines[0] == "analysis.confidence is 0.5 in the lock, and 0.95 by default today."
    assert lines[1].startswith('timeout_s of "fast" is 7 in the lock')
    assert 'is "other" in the lock, and "tango"' in lines[2]
    assert 'frozen with "other" as its interval' in details(frozen)


def test_an_invalid_verdict_is_told_and_is_no_failure(finished):
    forged = without_results(entries(finished.path))
    next(e for e in forged if e.get("sample"))["sample"][0]["difference"] = "has another outcome"
    forge(finished.path, forged)
    done = robotrial("verify", finished.path)
    assert done.returncode == 0
    assert done.stdout.splitlines()[1].startswith("The verdict is invalid")


def test_a_lock_whose_schedule_drops_a_reset_is_refused(frozen):
    def drop(lock):
        lock["schedule"] = [row for row in lock["schedule"] if row[3] != 1004]

    forge_lock(frozen.path, drop)
    assert "the schedule does not follow from the protocol" in details(frozen)


def test_a_later_format_is_refused_by_name(finished):
    edit(finished.path / "lock.json", '{\n "format": 2', '{\n "format": 3')
    assert "has format 3, and this robotrial reads up to format 2" in details(finished)


def test_a_digest_too_short_to_mean_anything_is_refused(finished):
    with pytest.raises(InputError, match="not a digest"):
        finished.verify(against=finished.status().digest[:6])


@pytest.mark.usefixtures("same_tryout")
def test_reading_a_study_runs_none_of_its_code(tmp_path, monkeypatch):
    protocol = PROTOCOL.replace('"info.x >= 1"', '"policies.py:reached"')
    study = Study(write(tmp_path / "study", protocol_toml=protocol))
    study.freeze()
    study.run()
    marker = tmp_path / "imported"
    monkeypatch.setenv("TOY_IMPORTED", str(marker))
    for arguments in (["status"], ["verdict"], ["report"], ["verify"], ["export", "-o", "t.csv"]):
        assert robotrial(*arguments, ".", cwd=study.path).returncode == 0
    assert "own Python contract" in details(study, "not checked")
    assert not marker.exists()

    forged = entries(study.path)
    flip(study.path, forged)
    forge(study.path, without_results(forged))
    assert 'scored otherwise by "policies.py:reached"' in details(study, replay=True)
    assert marker.exists()


def test_differences_after_a_warm_up_are_reported_and_the_snapshot_must_match(tmp_path):
    warmed = (
        "from line import *\n"
        "class Warm(Line):\n"
        "    def reset(self, **options):\n"
        "        observation, info = super().reset(**options)\n"
        "        snapshot = {'x': self.x - self.offset, 'grip': self.grip}\n"
        "        return observation, {'warmup_steps': 1, 'start': snapshot}\n"
    )
    protocol = PROTOCOL.replace("line.py:Line", "warm.py:Warm").replace(
        "[metrics", "env_args.offset = 0.002\n[metrics"
    )
    protocol += 'differs_in = ["env_args.offset"]\n'
    study = Study(write(tmp_path, warm_py=warmed, protocol_toml=protocol))
    study.freeze()
    study.run()
    assert "After the warm-up they differ: observation by up to 0.002." in details(study, "pass")
    assert "info.start.grip" in entries(tmp_path)[2]["start_state"]


@pytest.mark.parametrize(
    "pasted",
    [
        'policy_args = { prompt = "a", api_key = "sk-123" }',
        'policy_args."Authorization" = "Bearer sk-123"',
        'policy_args.api_key_env = "sk-123"',
        'policy = "openpi://me:sk-123@gpu:8000"',
        'policy = "openpi://gpu:8000/?k=sk-123"',
        "# token: sk-123",
        "HF_TOKEN=sk-123",
    ],
)
def test_a_key_that_is_pasted_into_a_frozen_protocol_is_not_repeated(frozen, pasted):
    edit(frozen.path / "protocol.toml", "[setup]", f'[setup]\n{pasted}\nx = "openpi://gpu:1"')
    with pytest.raises(EvidenceError, match=r'may be a key>\n\+x = "openpi://gpu:1"') as refused:
        frozen.status()
    assert "sk-123" not in str(refused.value)
