"""Studies that format 1's release left unfinished, or amended midway. Never regenerate them."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from faulty import failed, keep_trials
from robotrial import EvidenceError, Study
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.migration import lock_of_format_1
from robotrial.protocol.defaults import resolve
from robotrial.running.repeating import PlayAgain
from toy_study import edit, entries


@pytest.fixture
def old(tmp_path, monkeypatch):
    """This machine's NumPy need not be the one that they froze."""
    monkeypatch.setattr("robotrial.trials.jobs.changed_versions", lambda _: ())
    shutil.unpack_archive(Path(__file__).with_name("format-1-unfinished.zip"), tmp_path)
    return lambda name: Study(tmp_path / name)


def test_an_unfinished_study_is_finished_with_the_same_trials(old, tmp_path):
    study = old("unfinished")
    lock, ledger = (
        (study.path / "lock.json").read_bytes(),
        (study.path / "trials.jsonl").read_bytes(),
    )
    assert study.plan().claims[0].source == "pilot"
    assert study.run(progress=False).complete
    expected = pl.read_csv(study.path / "expected.csv")
    assert pl.read_csv(study.export(tmp_path / "now.csv")).select(expected.columns).equals(expected)
    results = study.verdict()
    assert (results.verdict, failed(results)) == ("supported", {})
    assert any("version of robotrial: 0.1.0 and" in note for note in results.notes)
    assert study.verify(replay=True).passed
    assert (study.path / "lock.json").read_bytes() == lock
    assert (study.path / "trials.jsonl").read_bytes().startswith(ledger)


def test_it_goes_on_only_if_its_first_trials_repeat(old, monkeypatch):
    monkeypatch.setattr("robotrial.trials.recheck.PlayAgain", _on_another_reset)
    monkeypatch.setattr("robotrial.study.run.repeat_finished", lambda *_: None)
    with pytest.raises(EvidenceError, match=r"Played again here, trial \d+ \(fast\) starts diff"):
        old("unfinished").run(progress=False)


def _on_another_reset(reset, **fields):
    return PlayAgain(reset=reset + 1, **fields)


def test_a_finished_condition_vouches_for_one_that_has_not_begun(old, monkeypatch):
    study = old("unfinished")
    *ledger, _ = entries(study.path)
    slow = [entry for entry in ledger if entry.get("levels") == {"policy": "slow"}]
    keep_trials(study, len(slow))
    assert (len(slow), study.status().done) == (8, 8)
    monkeypatch.setattr("robotrial.trials.recheck.PlayAgain", _on_another_reset)
    with pytest.raises(EvidenceError, match=r"Played again here, trial \d+ \(slow\) starts diff"):
        study.run(progress=False)


def test_episodes_that_cannot_repeat_hold_robotrial_to_its_old_version(old):
    lock = json.loads((old("unfinished").path / "lock.json").read_text())
    assert "robotrial" not in lock_of_format_1(lock)["versions"]
    lock["resolved"]["conditions"][0]["deterministic"] = False
    assert lock_of_format_1(lock)["versions"]["robotrial"] == "0.1.0"


def test_it_can_be_amended_on_the_way(old):
    study = old("unfinished")
    edit(study.path / "protocol.toml", '"Toy"', '"A toy"')
    assert not study.amend("A better title.").reanalysed
    study.run(progress=False)
    assert (study.verdict().verdict, study.verify().passed) == ("supported", True)


def test_pairs_that_spanned_an_amendment_count_once_they_have_been_played_again(old):
    study = old("amended-midway")
    assert study.verify().passed
    assert "`robotrial run`" in failed(study.verdict())["same_code"]
    study.run(progress=False)
    assert study.verdict().verdict == "supported"


def test_a_sheet_that_was_printed_before_still_has_its_codes(old):
    study = old("operated")
    sheet = pl.read_csv(study.path / "sheet.csv").with_columns(outcome=pl.lit("success"))
    sheet.write_csv(study.path / "sheet.csv")
    study.import_sheet(study.path / "sheet.csv", confirm=True)
    assert (study.status().done, study.verify().passed) == (180, True)
    assert entries(study.path)[-1]["kind"] == "results"


def test_the_migration_gives_a_value_to_every_key_of_today(old):
    frozen = History(Folder(old("unfinished").path)).current
    assert frozen.lock.resolved == resolve(frozen.protocol, frozen.conditions)
