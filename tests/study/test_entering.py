import sys
from dataclasses import replace
from pathlib import Path

import pytest

from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.privacy import without_places
from robotrial.running.messages import Fault
from robotrial.running.pool import run_jobs
from robotrial.trials.jobs import frozen_recipes
from robotrial.trials.order import plays
from robotrial.trials.rows import recorded_rows
from robotrial.trials.writing import enter
from toy_study import entries


def test_an_error_enters_the_ledger_without_this_machines_paths(frozen):
    history = History(Folder(frozen.path))
    fault = Fault(f"OSError: cannot read '{frozen.path}/speed.txt'")
    enter(history, (), [(history.current.trials[1], fault)])
    assert entries(frozen.path)[-1]["reason"] == "OSError: cannot read './speed.txt'"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("in {study}.", "in .."),
        ("{study}-2/a.pt and file://{study}/b.pt", "../my study-2/a.pt and file:./b.pt"),
        ("{home}/weights/a.pt: no", "~/weights/a.pt: no"),
        ("({elsewhere}/lib/a.so)", "(.../a.so)"),
        ("/dev/ttyUSB0, /camera/color/image at 3 m/s/s from openpi://gpu:1", None),
    ],
)
def test_paths_lose_only_what_belongs_to_this_machine(tmp_path, monkeypatch, text, kept):
    study, home = tmp_path / "studies/my study", tmp_path / "Jo Doe"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    written = text.format(study=study, home=home, elsewhere=Path(sys.prefix))
    assert without_places(written, study).replace("\\", "/").replace("//.", ".") == (kept or text)


def test_a_score_and_a_reason_reach_the_trials_row_through_the_ledger(frozen):
    history = History(Folder(frozen.path))
    trial = history.current.trials[1]
    history.folder.traces.mkdir(exist_ok=True)
    jobs = plays([trial], frozen_recipes(history))
    [[(_, episode)]] = run_jobs(jobs, frozen.path, workers=1)
    graded = replace(episode, success=False, metrics={"progress": 0.25}, reason="dropped")
    enter(history, [], [(trial, graded)])
    history = History(history.folder)
    row = recorded_rows(history, history.current)[0]
    assert (row.outcome.success, row.metrics["progress"], row.reason) == (False, 0.25, "dropped")
