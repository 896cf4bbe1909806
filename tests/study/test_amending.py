import shutil

import pytest

from robotrial import InputError, Study
from robotrial.evidence.access import open_study
from robotrial.evidence.entries import AuditCheck, AuditEntry
from toy_study import ENVIRONMENT, PROTOCOL, edit, entries, write


def change(study, old, new, name="protocol.toml"):
    edit(study.path / name, old, new)


def test_an_amendment_before_any_outcome_becomes_the_study(frozen):
    digest = frozen.status().digest
    change(frozen, "lower > 0", "lower > 0.99")
    change(frozen, "1000-1019", "1000-1009")
    made = frozen.amend("Fewer trials, and a harder rule.")
    assert (made.outcomes, made.results_shown, made.reanalysed) == (0, False, False)
    assert frozen.run().trials == 20
    results = frozen.verdict()
    assert (results.verdict, results.amended) == ("inconclusive", None)
    assert frozen.verify(against=digest).passed


@pytest.mark.usefixtures("same_tryout")
def test_a_rule_changed_after_outcomes_leaves_the_original_verdict_as_headline(finished):
    change(finished, "lower > 0", "lower > 0.99")
    finished.amend("A <b>harder</b> rule.")
    results = finished.verdict()
    assert (results.verdict, results.amended.verdict) == ("supported", "inconclusive")
    *_, entry, recorded = entries(finished.path)
    assert (recorded["kind"], recorded["verdict"]) == ("results", "inconclusive")
    assert (entry["outcomes"], entry["results_shown"]) == (40, True)
    assert '+supported_if = "lower > 0.99"' in entry["diff"]
    assert entry["time"][:2] == "20"
    assert [c.status for c in finished.verify().checks if c.name == "report"] == ["not checked"]
    assert "A &lt;b&gt;harder&lt;/b&gt; rule." in finished.report().read_text()


@pytest.mark.usefixtures("same_tryout")
def test_a_changed_success_rule_is_rescored_beside_the_original(finished):
    original = finished.verdict().cells
    change(finished, "info.x >= 1", "info.x >= -5")
    finished.amend("Anything counts.")
    results = finished.verdict()
    assert results.cells == original
    assert [cell.successes for cell in results.amended.cells] == [20, 20]
    successes = (finished.trials().select("status", "amended_status") == "success").sum().row(0)
    assert successes == (sum(cell.successes for cell in original), 40)
    assert (results.verdict, results.amended.verdict) == ("supported", "refuted")
    assert finished.verify(replay=True).passed


@pytest.mark.usefixtures("same_tryout")
def test_an_edited_python_contract_is_rescored_beside_the_original(tmp_path, monkeypatch):
    protocol = PROTOCOL.replace('"info.x >= 1"', '"policies.py:reached"')
    study = Study(write(tmp_path, protocol_toml=protocol))
    study.freeze()
    monkeypatch.setenv("TOY_TROUBLE", "1001=raise")
    study.run()
    change(study, ".max() >= 1", ".max() >= -5", "policies.py")
    with pytest.raises(InputError, match="has changed while trials are open"):
        study.amend("Anything counts.")
    change(study, ".max() >= -5", ".max() >= 1", "policies.py")
    monkeypatch.delenv("TOY_TROUBLE")
    study.run()
    change(study, ".max() >= 1", ".max() >= -5", "policies.py")
    assert '+    return trace["info.x"].max() >= -5' in study.amend("Anything counts.").diff
    results = study.verdict()
    assert (results.verdict, results.amended.verdict) == ("supported", "refuted")
    assert study.verify(replay=True).passed


def test_what_is_added_after_outcomes_is_post_hoc_and_never_pooled(finished):
    original = finished.verdict()
    added = (
        '[factors.policy.still]\npolicy = "constant"\n[[claims]]\nname = "overall"\n'
        'supported_if = "estimate > 0.99"\nrefuted_if = "estimate <= 0.99"\n[metrics'
    )
    change(finished, "[metrics", added)
    assert finished.amend("Add a control.").pending == 20
    assert finished.verdict().amended is None
    finished.run()
    results = finished.verdict()
    assert (results.cells, results.claims) == (original.cells, original.claims)
    assert [cell.role for cell in results.amended.cells] == ["primary", "primary", "post hoc"]
    overall, first = results.amended.claims
    assert (overall.post_hoc, first.post_hoc) == (True, False)
    assert overall.estimate == pytest.approx(sum(cell.mean for cell in original.cells) / 2)
    assert finished.trials()["post_hoc"].to_list() == [False] * 40 + [True] * 20
    assert finished.verify().passed


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("protocol.toml", "1000-1019", "1001-1019", r"removes trial \d+ .*reset 1000"),
        ("protocol.toml", '"policies.py:slow"', '"constant"', r'changes the policy of "slow"'),
        ("speed.txt", "0.95", "0.99", r'changes the checkpoint of "fast"'),
        ("protocol.toml", "1000-1019", "1000-1019, 900000", r"frozen as pilot resets"),
        ("protocol.toml", "Toy", "Toy", r"Nothing differs"),
    ],
)
@pytest.mark.usefixtures("same_tryout")
def test_no_amendment_removes_or_replaces_what_was_run(finished, name, old, new, message):
    before = entries(finished.path)
    change(finished, old, new, name)
    with pytest.raises(InputError, match=message):
        finished.amend("It looked wrong.")
    assert entries(finished.path) == before


def test_a_bug_fixed_midway_is_on_the_record(frozen, monkeypatch):
    monkeypatch.setenv("TOY_TROUBLE", "1001=raise")
    frozen.run()
    change(frozen, 'raise RuntimeError("the cable came loose")', "pass", "line.py")
    made = frozen.amend("Mend the cable.")
    assert (made.outcomes, made.results_shown, made.reanalysed) == (38, False, False)
    assert '-            raise RuntimeError("the cable came loose")' in made.diff
    assert frozen.run().complete
    assert any("(38 and 2, in turn) were not all run alike" in n for n in frozen.verdict().notes)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"speed.txt"', '"speed.txt"\nmax_steps = 50', 'changes the max_steps of "fast"'),
        ("1000-1019", "1000-1018", "removes trial"),
        ("[metrics", "[factors.wind.calm]\n[metrics", "adds or removes a factor"),
    ],
)
@pytest.mark.usefixtures("same_tryout")
def test_once_an_outcome_exists_what_has_not_run_is_fixed_too(finished, old, new, message):
    ledger = finished.path / "trials.jsonl"
    ledger.write_text("".join(ledger.read_text().splitlines(keepends=True)[:3]))
    change(finished, old, new)
    with pytest.raises(InputError, match=message):
        finished.amend("The first result was a surprise.")


CONTRACT = """
from margins import MARGIN

def reached(trace):
    return bool(trace["info.x"].max() >= float(open("goal.txt").read()) - MARGIN)
"""
AUDITED = '\n[[audits]]\nname = "sound"\n'


def cut(study, trials):
    """As if the run had stopped after so many trials."""
    ledger = study.path / "trials.jsonl"
    lines = ledger.read_text().splitlines(keepends=True)[: 2 + trials]
    ledger.write_text("".join(lines))
    kept = {f"{entry['trial']:06d}.npy" for entry in entries(study.path) if "trial" in entry}
    for trace in study.path.glob("traces/*"):
        if trace.name not in kept:
            trace.unlink()


def pass_the_audit(study):
    checks = (AuditCheck(name="spaces", status="pass", detail=""),)
    open_study(study._folder).append([AuditEntry(name="sound", checks=checks)])


@pytest.fixture(scope="module")
def contract_once(tmp_path_factory):
    """A contract with a data file and a module from outside the study. One condition."""
    root = tmp_path_factory.mktemp("contract")
    protocol = PROTOCOL[: PROTOCOL.index("[factors")].replace("1000-1019", "1000-1003")
    protocol = protocol.replace('"info.x >= 1"', '"contract.py:reached"\npolicy = "constant"')
    line = ENVIRONMENT + "open('scene.txt').close()\n"
    files = {"contract_py": CONTRACT, "goal_txt": "1", "scene_txt": "a", "line_py": line}
    study = Study(write(root / "study", protocol_toml=protocol, **files))
    (root / "margins.py").write_text("MARGIN = 0\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root)
        study.freeze()
        study.run()
    return root


@pytest.fixture
def by_contract(contract_once, tmp_path, monkeypatch):
    root = shutil.copytree(contract_once, tmp_path / "copy")
    monkeypatch.syspath_prepend(root)
    return Study(root / "study")


def test_nothing_that_a_contract_uses_can_change_while_it_has_trials_to_score(by_contract):
    cut(by_contract, trials=2)
    for name, old, new in (("goal.txt", "1", "0.99"), ("../margins.py", "0", "0.01")):
        change(by_contract, old, new, name)
        with pytest.raises(InputError, match=f"{name[3:]} has changed while trials are open"):
            by_contract.amend("It changes no outcome so far.")
        change(by_contract, new, old, name)
    change(by_contract, "a", "b", "scene.txt")
    assert "scene.txt" in by_contract.amend("The contract does not read this.").diff


def test_a_replaced_contract_stays_frozen_and_scores_the_open_trials(by_contract):
    cut(by_contract, trials=2)
    change(by_contract, "contract.py:reached", "info.x >= -5")
    assert "none" not in by_contract.amend("Anything counts.").diff
    by_contract.run()
    results = by_contract.verdict()
    assert (results.cells[0].successes, results.amended.cells[0].successes) == (0, 4)
    assert by_contract.verify(replay=True).passed


def test_an_audit_begins_the_study_and_does_not_stand_for_later_code(frozen):
    (frozen.path / "protocol.toml").write_text(PROTOCOL + AUDITED)
    frozen.amend("Audit it too.")
    pass_the_audit(frozen)
    change(frozen, "info.x >= 1", "policies.py:reached")
    with pytest.raises(InputError, match=r"as audits exist and trials are open"):
        frozen.amend("Another rule.")
    change(frozen, "policies.py:reached", "info.x >= 1")
    change(frozen, "0.2 *", "0.3 *", "line.py")
    frozen.amend("A stronger motor.")
    frozen.run()
    assert any('between the audit "sound" and some trials' in n for n in frozen.verdict().notes)


def test_an_amendments_warning_reaches_the_results(finished):
    cut(finished, trials=20)
    finished.verdict(allow_incomplete=True)
    change(finished, "max_steps = 10", "max_steps = 10\ndeterministic = false")
    (warning,) = finished.amend("It runs on a GPU now.").notes
    withheld = finished.verdict()
    assert (withheld.verdict, withheld.amendments, withheld.early_looks) == ("incomplete", 1, 1)
    finished.run()
    assert warning in finished.verdict().notes
