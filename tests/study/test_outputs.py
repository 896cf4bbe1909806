from dataclasses import replace

import numpy as np
import pytest

from robotrial import InputError, Study, policy_seed
from robotrial.analysis.table import TrialStatus
from robotrial.checks.measurement import TrialRow
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.freezing import lock as freezing
from robotrial.operator.desk import Judgement, open_desk
from robotrial.protocol.conditions import conditions
from robotrial.protocol.reading import parse_protocol
from robotrial.protocol.schedule import Trial
from robotrial.report.disagreements import disagreements
from robotrial.report.ledger_details import trial_timeline
from robotrial.trials.table import tabulate
from toy_study import PROTOCOL, edit, entries

OPERATOR = {"rubric": "It works.", "rubric_version": "1"}


def test_the_exported_seed_is_the_one_that_the_trials_get(finished, same_tryout, monkeypatch):
    tried = freezing.try_out

    def with_a_third(*arguments):
        found = tried(*arguments)
        return replace(found, apparatus=(*found.apparatus, found.apparatus[0]))

    monkeypatch.setattr(freezing, "try_out", with_a_third)
    third = '[factors.policy.third]\npolicy = "policies.py:slow"\nnoise_seed = 1\n[metrics'
    edit(finished.path / "protocol.toml", "[metrics", third)
    finished.amend("A third.")
    edit(finished.path / "protocol.toml", "noise_seed = 1", "noise_seed = 2")
    finished.amend("Other noise.")
    seeds = finished.trials().filter(policy="third", reset=1000)["policy_seed"]
    assert seeds.to_list() == [policy_seed(1000, 2)]


def test_no_command_writes_into_what_is_frozen(frozen, same_tryout):
    data = frozen.path / "data"
    (data / "inner").mkdir(parents=True)
    (frozen.path / "methods.md").write_text("Ours.")
    edit(frozen.path / "protocol.toml", "[setup]", 'files = ["data", "methods.md"]\n[setup]')
    frozen.amend("More files.")
    for write in (
        lambda: frozen.export(data / "out.csv"),
        lambda: frozen.export(data / "inner" / ".." / "inner" / "out.csv"),
        lambda: frozen.replay(1, output=data / "out.gif"),
        lambda: frozen.report(paper=data / "new" / "paper"),
        lambda: frozen.report(paper=frozen.path),
    ):
        with pytest.raises(InputError, match="which is frozen"):
            write()
    assert list(data.rglob("*")) == [data / "inner"]
    assert entries(frozen.path)[-1]["kind"] == "amendment"
    assert frozen.export(data / ".." / "data.csv").is_file()


def test_a_sheet_stays_out_of_a_frozen_checkpoint(tmp_path):
    (tmp_path / "net").mkdir()
    setup = {"resets": "1-2", "checkpoint": "net"}
    study = Study.create(tmp_path, title="T", setup=setup, operator=OPERATOR)
    study.freeze()
    with pytest.raises(InputError, match='"net", which is frozen'):
        study.sheet(tmp_path / "sheet.csv", key=tmp_path / "net" / "key.csv")


def test_disagreements_show_every_run_and_set_a_checkpoint_beside_itself(tmp_path):
    for name, weights in {"1": "a", "2": "b", "x": "b", "y": "a", "5": "c", "6": "d"}.items():
        (tmp_path / f"{name}.pt").write_text(weights)
    runs = {"winner": ["1", "2"], "copy": ["x", "y"], "other": ["5", "6"]}
    levels = {name: {"checkpoint": "{run}.pt", "runs": names} for name, names in runs.items()}
    study = Study.create(
        tmp_path,
        title="T",
        setup={"resets": [1]},
        factors={"policy": levels | {"script": {}}},
        contrasts=[{"compare": {"policy": [p, "winner"]}} for p in ("script", "copy", "other")],
        analysis={"bootstrap_draws": 100},
        operator=OPERATOR,
    )
    study.freeze()
    with open_desk(Folder(tmp_path)) as desk:
        desk.confirm("test")
        lost = {n: bool(trial.condition) for n, trial in desk.history.current.trials.items()}
        tickets = desk.open_tickets()
        desk.record([Judgement(t.code, "failure" if lost[t.trial] else "success") for t in tickets])
    total, found = disagreements(desk.history, study.verdict())
    assert total == 6
    assert {(item.failed["policy"], item.run) for item in found} == {
        *[("script", "1"), ("script", "2")],
        *[("copy", "1 against y"), ("copy", "2 against x")],
        *[("other", "1 against 5"), ("other", "2 against 6")],
    }


def test_a_metric_of_ones_own_named_like_a_latency_has_no_timeline(finished):
    history = History(Folder(finished.path))
    history.outcomes[1].metrics["realised_latency"] = 1.0
    assert trial_timeline(history) is None


def test_a_slot_without_a_row_is_pending_and_an_unrecorded_start_is_not_counted():
    protocol = parse_protocol(PROTOCOL.replace('"speed.txt"', '"{run}.txt"\nruns = [1, 2]'))
    slots = (0, None, 7), (1, "1", 7), (1, "2", 7), (1, "1", 8)
    rows = [TrialRow(Trial(0, *s), TrialStatus.SUCCESS, {"steps": 3, "reach": 1.0}) for s in slots]
    cell = tabulate(protocol, conditions(protocol), rows, {}).cells[1]
    assert cell.status.tolist() == [
        [TrialStatus.SUCCESS] * 2,
        [TrialStatus.SUCCESS, TrialStatus.PENDING],
    ]
    assert np.isnan(cell.metrics["reach"][1, 1])
    assert (cell.distinct_starts, cell.repeats_starts) == (None, False)
