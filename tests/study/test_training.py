"""Each family is trained briefly and run through a study, whose checkpoints nobody can swap."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from robotrial import EvidenceError, IncompleteError, InputError, Study
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import path_digest
from robotrial.evidence.history import History
from robotrial.freezing import lock as freezing
from robotrial.freezing.tryout import Findings
from robotrial.learn import open_dataset, policy, read_metadata
from robotrial.protocol.conditions import conditions
from robotrial.running.probe import Used
from robotrial.training import stand_ins
from robotrial.training import train as training
from toy_learning import TRAINED, failures, write
from toy_study import edit, entries, forge, robotrial

pytest.importorskip("torch")

FIRST, SECOND = (f"checkpoints/bc-{seed}.safetensors" for seed in (17, 43))


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    root = tmp_path_factory.mktemp("training")
    study = Study(write(root / "finished", TRAINED))
    study.demos(workers=1, progress=False)
    shutil.copytree(study.path, root / "recorded")
    study.freeze()
    shutil.copytree(study.path, root / "frozen")
    assert study.train(workers=1, progress=False).made == 6
    shutil.copytree(study.path, root / "trained")
    study.run(workers=1, progress=False)
    study.report()
    return root


@pytest.fixture
def copy_of(stages, tmp_path):
    return lambda stage: Study(shutil.copytree(stages / stage, tmp_path / stage))


def no_trainings(*arguments, **options):
    yield from ()


def test_every_family_reaches_a_verified_report(stages):
    study = Study(stages / "finished")
    statuses = {check.name: check.status for check in study.verify().checks}
    assert [name for name, status in statuses.items() if status != "pass"] == ["published digest"]
    assert {"demonstrations", "replay gate", "trainings", "checkpoints", "report"} < set(statuses)
    cells = study.verdict().cells
    assert [(len(cell.runs), cell.trials) for cell in cells] == [(2, 4)] * 3 + [(1, 2)]

    ledger, page = entries(study.path), (study.path / "report.html").read_text(encoding="utf-8")
    assert [entry["kind"] for entry in ledger[:9]] == [
        "freeze",
        "gate",
        *["training"] * 6,
        "sitting",
    ]
    for entry in ledger[2:8]:
        settings = read_metadata(study.path / entry["checkpoint"]).settings
        assert entry["checkpoint"] == f"checkpoints/{settings.family}-{settings.seed}.safetensors"
        assert entry["sha256"] == path_digest(study.path / entry["checkpoint"])
        assert entry["sha256"] in page
    exported = set(study.trials()["checkpoint_sha256"].drop_nulls())
    assert exported == {entry["sha256"] for entry in ledger[2:8]}


def test_the_lock_fixes_the_recipe_and_the_code_before_any_checkpoint_exists(stages):
    lock = json.loads((stages / "frozen/lock.json").read_text())
    assert not (stages / "frozen/checkpoints").exists()
    assert lock["checkpoints"] == {}
    settings = lock["trainings"][FIRST]["settings"]
    assert (settings["seed"], settings["windows"], settings["interface"]) == (17, 32, "target")
    assert settings["args"]["learning_rate"] > 0
    assert "torch" in lock["versions"]
    assert "baselines-v0" in lock["parts"]
    assert list(lock["sources"]) == ["slide.py"]


def test_a_checkpoint_from_elsewhere_is_refused_before_and_after_the_freeze(stages, copy_of):
    early, late = copy_of("recorded"), copy_of("frozen")
    with pytest.raises(InputError, match="not frozen"):
        early.train()
    for study in (early, late):
        shutil.copytree(stages / "trained/checkpoints", study.path / "checkpoints")
    with pytest.raises(InputError, match="could have been picked"):
        early.freeze()
    for step in (late.train, late.run, late.verdict):
        with pytest.raises(EvidenceError, match="has no training in the ledger"):
            step()


def test_run_plays_what_needs_no_training_and_asks_for_the_rest(copy_of):
    study = copy_of("frozen")
    done = robotrial("run", study.path, "--workers", 1)
    assert done.returncode == 5
    assert "2 of 14 trials" in done.stdout
    assert "Trainings: 0 of 6" in done.stdout
    assert "Next: robotrial train" in done.stdout
    assert "6 of 6 checkpoints are not trained" in study.verdict().notes[0]
    with pytest.raises(IncompleteError, match="robotrial train"):
        study.report()


def test_a_failed_gate_stops_the_training(copy_of, monkeypatch):
    study = copy_of("frozen")
    monkeypatch.setenv("TOY_REVERSED", "1")
    with pytest.raises(EvidenceError, match="gate of demos failed"):
        study.train(workers=1)
    assert [entry["kind"] for entry in entries(study.path)] == ["freeze", "gate"]


def test_a_swapped_checkpoint_is_refused_and_a_lost_one_must_come_back_the_same(copy_of):
    study = copy_of("trained")
    ledger = entries(study.path)
    shutil.copyfile(study.path / SECOND, study.path / FIRST)
    assert f"{FIRST} is not the checkpoint in the ledger" in failures(study)
    for step in (study.train, study.run):
        with pytest.raises(EvidenceError, match="no amendment can swap it"):
            step()
    (study.path / FIRST).unlink()
    with pytest.raises(EvidenceError, match=f"missing: {FIRST}"):
        study.run()

    (study.path / SECOND).unlink()
    other = [e | {"sha256": "0" * 64} if e.get("checkpoint") == SECOND else e for e in ledger]
    forge(study.path, other)
    with pytest.raises(EvidenceError, match=f"{SECOND} does not have the hash in the ledger"):
        study.train(workers=1, progress=False)
    assert not (study.path / SECOND).exists()
    assert len(entries(study.path)) == len(ledger)
    assert path_digest(study.path / FIRST) in {entry.get("sha256") for entry in ledger}


def test_a_crash_between_the_entry_and_the_file_loses_nothing(copy_of):
    study = copy_of("trained")
    staged = training._staged(History(Folder(study.path)), FIRST)
    staged.parent.mkdir()
    (study.path / FIRST).rename(staged)
    found = study.train()
    assert (found.made, found.restored, failures(study)) == (0, 0, "")
    assert (study.path / FIRST).is_file()


def changed(**values):
    return lambda ledger: [*ledger[:2], ledger[2] | values, *ledger[3:]]


@pytest.mark.parametrize(
    ("forgery", "fault"),
    [
        (lambda e: [*e[:2], *e[3:], e[2]], "before its training is in the ledger"),
        (lambda e: [*e, e[2]], "a second time"),
        (lambda e: [e[0], e[2], e[1], *e[3:]], "before the replay gate"),
        (lambda e: changed(sha256=e[3]["sha256"])(e), "which is another training"),
        (changed(checkpoint="checkpoints/act-5.safetensors"), "which is not planned"),
        (changed(settings="0" * 64), "other demonstrations or settings than were frozen"),
        (changed(data="0" * 64), "other demonstrations or settings than were frozen"),
        (changed(training_loss=0.0), "states other training_loss"),
    ],
)
def test_a_forged_ledger_is_caught(copy_of, forgery, fault):
    study = copy_of("finished")
    forge(study.path, forgery(entries(study.path)))
    assert fault in failures(study)


def test_a_lock_must_train_what_its_protocol_says(copy_of):
    study = copy_of("frozen")
    edit(study.path / "lock.json", '"seed": 43', '"seed": 44')
    forge(study.path, [entries(study.path)[0] | {"lock": path_digest(study.path / "lock.json")}])
    assert "the training of checkpoints/act-43.safetensors does not follow" in failures(study)


@pytest.fixture
def without_tryout(stages, monkeypatch):
    """The tryout takes seconds, and has no part in what an amendment may do."""
    apparatus = History(Folder(stages / "frozen")).current.lock.apparatus
    monkeypatch.setattr(freezing, "try_out", lambda *_: Findings(apparatus, Used(), ()))
    monkeypatch.setattr(stand_ins, "_repeated", lambda *_: (Used(), ()))
    monkeypatch.setattr(stand_ins, "fit_all", no_trainings)


@pytest.mark.usefixtures("without_tryout")
@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("[17, 43]", "[17]", "removes trial .*run 43"),
        ("[17, 43]", "[17, 44]", "removes trial .*run 43"),
        ("windows = 32", "windows = 64", "changes the demonstrations, training or checkpoint"),
        ("checkpoints/", "again/", "changes the demonstrations, training or checkpoint"),
        ("replay_gate = 3", "replay_gate = 0", "changes the replay gate"),
    ],
)
def test_a_recipe_can_be_amended_only_until_the_first_training(copy_of, old, new, why):
    before, after = copy_of("frozen"), copy_of("trained")
    for study in (before, after):
        edit(study.path / "protocol.toml", old, new)
    with pytest.raises(InputError, match=f"refused, as trainings exist and it {why}"):
        after.amend("It looked bad.")
    before.amend("Second thoughts.")
    forge(after.path, [*entries(after.path), entries(before.path)[-1]])
    assert "is not a valid amendment" in failures(after)


@pytest.mark.usefixtures("without_tryout")
def test_a_run_that_is_added_after_a_training_stays_out_of_the_headline(copy_of):
    study = copy_of("trained")
    edit(study.path / "protocol.toml", "[17, 43]", "[17, 43, 101]")
    assert study.amend("More runs.").reanalysed
    assert (study.status().trained, study.status().trainings) == (6, 9)
    assert len(study.verdict(allow_incomplete=True).cells[0].runs) == 2


def test_a_diverged_training_is_kept_and_named(copy_of):
    study = copy_of("finished")
    shutil.rmtree(study.path / "checkpoints")
    forge(study.path, changed(training_loss=None, validation_loss=None)(entries(study.path)))
    results = study.verdict()
    assert [cell.trials for cell in results.cells] == [4, 4, 4, 2]
    assert any("diverged, and count like any other: checkpoints/" in n for n in results.notes)


def test_a_published_folder_opens_and_says_what_it_lacks(copy_of):
    study = copy_of("finished")
    whole, page = study.verdict(), (study.path / "report.html").read_bytes()
    for name in ("checkpoints", "demos", "traces", ".robotrial"):
        shutil.rmtree(study.path / name)
    assert study.verdict().diagnostics == whole.diagnostics
    (study.path / "extracts.bin").unlink()
    checks = study.verify().checks
    assert {c.name for c in checks if c.status != "pass"} == {
        *("demonstrations", "checkpoints", "traces", "extracts", "rescoring", "published digest")
    }
    assert not failures(study)
    assert study.run().complete
    results = study.verdict()
    assert (results.cells, results.contrasts) == (whole.cells, whole.contrasts)
    assert whole.diagnostics
    assert not results.diagnostics
    assert any("computed from the traces, which this copy" in note for note in results.notes)
    assert "Trainings: 6 of 6" in study.report().read_text(encoding="utf-8")

    assert (study.path / "report.html").read_bytes() == page
    (study.path / "report-without-traces.html").replace(study.path / "report.html")
    assert study.report().name == "report.html"  # That one has nothing to lose.


def borrower(folder, lender, more=""):
    head = TRAINED[: TRAINED.index("demos =")]
    head = head.replace("checkpoints/{family}", f"../{lender}/checkpoints/bc")
    return Study(write(folder / "later", head + more))


def test_a_later_study_loads_a_checkpoint_and_refuses_it_on_another_interface(copy_of, tmp_path):
    copy_of("trained")
    study = borrower(tmp_path, "trained", 'env_args.action_mode = "delta"\n')
    with pytest.raises(InputError, match='"target" actions, and the environment takes "delta"'):
        study.freeze()


@pytest.mark.parametrize(
    ("lender", "why"),
    [
        ("nowhere", "does not exist.* train that study first"),
        ("recorded", "Train that study first, with `robotrial train"),
        ("frozen", "Train that study first, with `robotrial train"),
        ("trained", f'{FIRST}" is not the one in the ledger'),
    ],
)
def test_a_later_study_takes_only_what_the_other_ledger_has(stages, copy_of, tmp_path, lender, why):
    if lender != "nowhere":
        theirs = copy_of(lender).path / "checkpoints"
        shutil.copytree(stages / "trained/checkpoints", theirs, dirs_exist_ok=True)
        shutil.copyfile(theirs / "act-17.safetensors", theirs.parent / FIRST)
    study = borrower(tmp_path, lender)
    for step in (study.pilot, study.freeze):
        with pytest.raises(InputError, match=why):
            step()


def test_a_borrowed_checkpoint_needs_the_code_that_trained_it(copy_of, tmp_path, monkeypatch):
    lender, study = copy_of("trained"), borrower(tmp_path, "trained")
    lock, name = History(Folder(lender.path)).current.lock, "robotrial.learn.policy"
    found = Findings(lock.apparatus[:1], Used(frozenset({(name, Path(policy.__file__))})), ())
    monkeypatch.setattr(freezing, "try_out", lambda *_: found)
    early = Study(shutil.copytree(study.path, tmp_path / "early"))
    assert early.freeze().notes == ()

    edit(lender.path / "lock.json", "baselines-v0", "baselines-v7")
    first, *rest = entries(lender.path)
    forge(lender.path, [first | {"lock": path_digest(lender.path / "lock.json")}, *rest])
    with pytest.raises(InputError, match=r"another version of the baselines"):
        study.freeze()
    edit(early.path / "protocol.toml", '"Trained"', '"Borrowed"')
    assert "other code than trained them" in early.amend("A better title.").notes[0]


def test_demonstrations_that_cannot_fit_in_memory_are_refused_at_the_freeze(copy_of, monkeypatch):
    study = copy_of("recorded")
    small = open_dataset(study.path / "demos")
    *others, last = small.manifest.episodes
    episodes = (*others, last.model_copy(update={"steps": 10**9}))
    large = replace(small, manifest=small.manifest.model_copy(update={"episodes": episodes}))
    monkeypatch.setattr(stand_ins, "open_all", lambda *_: {"demos": large})
    monkeypatch.setattr(stand_ins, "_repeated", lambda *_: (Used(), ()))
    with pytest.raises(InputError, match="over the limit of 3 GB"):
        study.freeze()


def test_a_pilot_trains_elsewhere_with_other_seeds_until_the_ledger_has_the_checkpoint(
    copy_of, monkeypatch
):
    asked = {}
    monkeypatch.setattr(stand_ins, "fit_all", lambda _, jobs, *__: no_trainings(asked.update(jobs)))
    recorded, trained = (Folder(copy_of(stage).path) for stage in ("recorded", "trained"))
    resolved = conditions(History(trained).current.protocol)
    assert stand_ins.pilot_checkpoints(trained, resolved, 1, False)[FIRST] == FIRST
    assert not asked
    found = stand_ins.pilot_checkpoints(recorded, resolved, 1, False)
    assert len(set(found.values())) == len(asked) == 6
    assert all(job.checkpoint.is_relative_to(recorded.scratch) for job in asked.values())
    assert len({job.settings.seed for job in asked.values() if job.settings.seed >= 2**32}) == 2


def test_quick_takes_a_templates_reduced_protocol(tmp_path):
    quick, full = (Study.new(tmp_path / str(q), "underwater", quick=q) for q in (True, False))
    assert (quick.status().rehearsal, full.status().rehearsal) == (True, False)
    assert not list(tmp_path.glob("*/quick.toml"))
    with pytest.raises(InputError, match=r'"drawer" has no quick size.* underwater'):
        Study.new(tmp_path / "drawer", "drawer", quick=True)
