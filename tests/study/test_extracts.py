"""A published study has extracts.bin and no traces, and is checked and read all the same."""

import hashlib
import json
import shutil
import zlib
from contextlib import suppress

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from robotrial import Study, Trace
from robotrial.envs.contracts import CONTRACTS
from robotrial.errors import EvidenceError
from robotrial.evidence.extracts import (
    MARK,
    Diagnosed,
    Extract,
    Reading,
    append_extracts,
    stored_extract,
)
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.protocol.expressions import Name
from robotrial.report.ledger_details import trial_timeline
from robotrial.running.recording import Recorder
from robotrial.trials.rows import needs_traces
from toy_study import PROTOCOL, edit, entries, forge, write

SIGNALS = frozenset(map(Name, ("reward", "terminated", "truncated")))
PLAIN = Reading(SIGNALS, Diagnosed(frozenset(), frozenset(), None))
DIAGNOSTICS = """
[analysis]
diagnostic_samples = 8
[diagnostics.travel]
channel = "observation[0]"
reduce = "change"
during = "info.x < 0.5"
[diagnostics.ahead]
channel = "info.x > 0"
reduce = "fraction"
"""


def made_up(**columns):
    rows = len(next(iter(columns.values())))
    signals = {"reward": np.zeros(rows)} | dict.fromkeys(
        ("terminated", "truncated"), np.zeros(rows, bool)
    )
    return Trace.from_columns(signals | {f"info.{k}": np.array(v) for k, v in columns.items()})


def stored(trace, reading=PLAIN, contract=None):
    return Extract.decode(Extract.of(trace, reading, contract).encode())


def answers(env_id, trace):
    return CONTRACTS[env_id]({name: trace.table[name] for name in trace}).tolist()


def checks(study, status):
    return {check.name: check.detail for check in study.verify().checks if check.status == status}


def first_failure(forged):
    return next(entry for entry in forged if entry.get("status") == "failure")


@pytest.fixture
def published(finished):
    shutil.rmtree(finished.path / "traces")
    return finished


def test_a_study_without_traces_is_rescored_and_gives_the_same_results(published, toy_stages):
    assert "40 outcomes follow from their extracts" in checks(published, "pass")["rescoring"]
    assert set(checks(published, "not checked")) == {"traces", "published digest"}
    assert published.verdict() == Study(toy_stages / "finished").verdict()


def test_with_neither_traces_nor_extracts_the_results_say_that_nothing_was_rescored(published):
    (published.path / "extracts.bin").unlink()
    assert {"traces", "extracts", "rescoring"} <= set(checks(published, "not checked"))
    assert any("no outcome was scored again" in note for note in published.verdict().notes)


def move_start(entry):
    entry["start_state"]["info.x"][0] += 1e-3
    entry["start"] = hashlib.sha256(
        json.dumps(entry["start_state"], sort_keys=True).encode()
    ).hexdigest()


@pytest.mark.parametrize("with_traces", [True, False])
@pytest.mark.parametrize(
    ("forgery", "message"),
    [
        (lambda e: e.update(status="success"), "is a failure by"),
        (lambda e: e["metrics"].update(reach=e["metrics"]["reach"] + 1e-7), "gives reach = "),
        (lambda e: e["metrics"].update({"return": 9.0}), "gives return = "),
        (lambda e: e.update(steps=3), "has 10 steps, but the ledger says 3"),
        (lambda e: e["observed"].update(any_step=True), "gives any_step = False, but"),
        (lambda e: e["observed"].update(last_step=None), "gives last_step = False, but"),
        (lambda e: e.pop("extract"), "no extract to be scored from"),
        (move_start, "does not begin at the start"),
    ],
)
def test_a_forged_entry_fails_with_or_without_traces(finished, forgery, message, with_traces):
    if not with_traces:
        shutil.rmtree(finished.path / "traces")
    forged = entries(finished.path)
    forgery(first_failure(forged))
    forge(finished.path, forged)
    assert message in checks(finished, "fail")["rescoring"]
    with pytest.raises(EvidenceError, match=message):
        finished.verdict()


def test_an_extract_that_is_not_of_its_trace_fails(finished):
    folder, forged = Folder(finished.path), entries(finished.path)
    entry = first_failure(forged)
    extract = stored_extract(History(folder), entry["trial"])
    extract.scored.table["info.x"][2] -= 0.01  # It changes neither the outcome nor a metric.
    append_extracts(folder, {entry["trial"]: extract.encode()})
    entry["extract"] = hashlib.sha256(extract.encode()).hexdigest()
    forge(finished.path, forged)
    assert "has other values than traces/" in checks(finished, "fail")["rescoring"]


def test_a_damaged_record_harms_no_other_and_is_named(published):
    path = published.path / "extracts.bin"
    records = path.read_bytes().split(MARK)
    number = int.from_bytes(records[7][:4], "little")
    records[7] = records[7][:-20]
    path.write_bytes(MARK.join(records))
    fault, mend = checks(published, "fail")["extracts"].splitlines()
    assert fault.startswith(f"extracts.bin (trial {number}) is missing, or does not match")
    assert "robotrial run" in mend


def test_what_a_crash_leaves_in_the_file_does_not_disturb_the_next_run(frozen, toy_stages):
    whole = (toy_stages / "finished/extracts.bin").read_bytes()
    append_extracts(Folder(frozen.path), {1: b"of an episode whose entry never came"})
    with (frozen.path / "extracts.bin").open("ab") as file:
        file.write(whole[:100])
    frozen.run(workers=2, progress=False)
    assert checks(frozen, "pass")["extracts"] == "40 match the ledger."
    hashes = [
        {entry["trial"]: entry["extract"] for entry in entries(path) if "extract" in entry}
        for path in (frozen.path, toy_stages / "finished")
    ]
    assert hashes[0] == hashes[1]


def test_diagnostics_and_the_timeline_are_the_same_from_either_file(tmp_path):
    delayed = 'max_steps = 10\nscheduler = "sync"\nlatency = { mean_ms = 100 }\n'
    protocol = PROTOCOL.replace("max_steps = 10\n", delayed) + DIAGNOSTICS
    study = Study(write(tmp_path / "both", protocol_toml=protocol))
    study.freeze()
    study.run(progress=False)
    found = []
    for name in ("nothing", "traces", "extracts.bin"):
        copy = shutil.copytree(study.path, tmp_path / name, ignore=shutil.ignore_patterns(name))
        found.append((Study(copy).verdict(), trial_timeline(History(Folder(copy)))))
    assert found[0] == found[1] == found[2]
    results, timeline = found[0]
    assert [d.pairs_observed for d in results.diagnostics] == [20, 20]
    assert timeline.inferences
    # Only the single trials' plots, and what was verified, differ between the pages.
    pages = (each.report().read_text() for each in (Study(tmp_path / "traces"), study))
    one, other = (
        page[page.index('id="diagnostics"') : page.index('id="evidence"')] for page in pages
    )
    assert 'id="mechanism"' in one
    assert one == other


def test_amended_diagnostics_that_read_more_than_the_extracts_use_the_traces(finished):
    edit(finished.path / "protocol.toml", "[[claims]]", DIAGNOSTICS + "[[claims]]")
    finished.amend("Look at the travel.")
    assert needs_traces(History(Folder(finished.path)))
    assert all(d.estimate > 0 for d in finished.verdict().amended.diagnostics)
    page = finished.report().read_bytes()
    shutil.rmtree(finished.path / "traces")
    assert any("No diagnostics are shown" in note for note in finished.verdict().amended.notes)
    assert finished.report().name == "report-without-traces.html"
    assert (finished.path / "report.html").read_bytes() == page
    (finished.path / "report-without-traces.html").replace(finished.path / "report.html")
    assert finished.report().name == "report.html"  # Its seal says that it has nothing to lose.


@given(arrays(np.float64, st.integers(1, 40)), st.sampled_from([None, 5]))
def test_what_is_scored_is_exact_and_what_is_diagnosed_within_a_millionth(values, samples):
    name = frozenset([Name("info.x")])
    trace = made_up(x=values, unread=values)
    reading = Reading(SIGNALS | name, Diagnosed(name, frozenset(), samples))
    extract = stored(trace, reading)
    assert extract.is_of(trace, reading)
    assert extract.scored.table["info.x"].tobytes() == values.tobytes()
    assert "info.unread" not in extract.scored
    kept = extract.diagnosed.table["info.x"]
    assert (np.isfinite(kept) == np.isfinite(values)).all()
    seen = []
    for exact, rounded in list(zip(values.tolist(), kept.tolist(), strict=True))[1:][:samples]:
        if np.isfinite(exact):
            seen.append(exact)
            reach = max(seen) - min(seen) if np.isfinite(values).all() else np.inf
            assert abs(rounded - exact) <= 5e-7 * min(abs(exact), reach)


def test_a_value_just_short_of_a_threshold_stays_on_its_side():
    env_id, opening = "robotrial/Drawer-v0", [0.0, np.nextafter(0.1, 0), 0.1, 0.123]
    extract = stored(made_up(opening=opening, is_success=[0] * 4), contract=CONTRACTS[env_id])
    assert answers(env_id, extract.scored) == [False, False, True, True]


def test_a_non_finite_quantity_of_a_bundled_environment_stays_for_rescoring_to_find():
    trace = made_up(opening=[0.0, 0.0], force=[0.0, np.nan], is_success=[False] * 2)
    extract = stored(trace, contract=CONTRACTS["robotrial/Drawer-v0"])
    assert np.isnan(extract.scored["info.force"]).all()


def test_an_underwater_episode_keeps_its_contract_in_a_small_extract():
    env_id = "robotrial/PressButton-v0"
    env = gymnasium.make(env_id)
    expert, (observation, info) = env.unwrapped.make_expert(), env.reset(seed=50000)
    expert.reset(0)
    recorder, ended = Recorder(observation, info), False
    while not ended:
        action = expert(observation)
        recorder.act(action)
        observation, reward, terminated, truncated, info = env.step(action)
        recorder.observe(observation, reward, terminated, truncated, info)
        ended = terminated or truncated
    trace = recorder.trace()
    extract = stored(trace, contract=CONTRACTS[env_id])
    assert answers(env_id, extract.scored) == trace.table["info.is_success"].tolist()
    assert extract.scored["info.is_success"][-1]
    assert len(zlib.compress(extract.encode())) < len(trace.encode()) / 15
    extract.scored.table["info.progress_m"][-1] *= 1.2
    assert not extract.is_of(trace, PLAIN)


def test_a_flag_that_the_physics_denies_is_found_without_traces(tmp_path):
    setup = {"env": "robotrial/Drawer-v0", "resets": [1, 2], "max_steps": 5}
    study = Study.create(
        tmp_path / "s", title="Flag", setup=setup, factors={"p": {"a": {"policy": "constant"}}}
    )
    study.freeze()
    study.run(progress=False)
    folder, forged = Folder(study.path), entries(study.path)
    shutil.rmtree(folder.traces)
    assert "rescoring" in checks(study, "pass")
    entry = first_failure(forged)
    extract = stored_extract(History(folder), entry["trial"])
    extract.scored.table["info.is_success"][-1] = True
    append_extracts(folder, {entry["trial"]: extract.encode()})
    entry.update(status="success", extract=hashlib.sha256(extract.encode()).hexdigest())
    forge(study.path, forged)
    assert "its physical quantities contradict" in checks(study, "fail")["rescoring"]


@given(st.data())
def test_a_malformed_extract_is_refused_as_such(data):
    content = bytearray(Extract.of(made_up(x=[1.0, 2.0]), PLAIN, None).encode())
    place = data.draw(st.integers(0, content.index(b"\n")))
    content[place : place + 1] = data.draw(st.sampled_from([b"", b"-", b"99999999999", b"[]"]))
    with suppress(ValueError):
        assert Extract.decode(bytes(content)).start.at_reset == {"info.x": 1.0}
