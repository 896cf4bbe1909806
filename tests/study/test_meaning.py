"""A freeze fixes what a study means and how it behaves, whatever changes around it."""

import json
import shutil
from contextlib import ExitStack
from unittest import mock

import pytest
from pydantic import BaseModel

from faulty import decided, failed, keep_trials, pull, study
from robotrial import EvidenceError, InputError, Study
from robotrial.analysis import methods
from robotrial.extensions import INTERVALS, installed
from robotrial.protocol import conditions, delays, metrics, planning, schema
from robotrial.protocol.steps import StepRule
from toy_study import edit, entries, forge

TABLES = (
    *(schema.Protocol, schema.Setup, delays.Latency, schema.Claim, schema.Contrast),
    *(schema.Analysis, planning.Planning, metrics.Metric),
)
OTHER_DEFAULTS = {
    "success": StepRule.parse("terminated"),
    "success_when": "last_step",
    "out_of_range": "clip",
    "clock": "wall",
    "metric": "steps",
    "among": "successes",
    "interval": "wald",
    "confidence": 0.5,
    "power": 0.5,
    "max_steps": 3,
    "noise_seed": 4,
    "control_hz": 5.0,
    "diagnostic_samples": 6,
    "seed_hook": "global",
    "scheduler": "async",
    "hold": "zero",
    "unit": "m",
    "range": (0.0, 1.0),
    "start_ignores": ("info.*",),
    "secondary": ("steps",),
}


def other(name, default):
    if name in OTHER_DEFAULTS:
        return OTHER_DEFAULTS[name]
    if isinstance(default, bool):
        return not default
    return default + 1 if isinstance(default, int | float) else default


@pytest.fixture
def another_release():
    """Call it, and every default that holds a choice is another."""

    def rebuild():
        for table in reversed(TABLES):
            table.model_rebuild(force=True)

    def change():
        for table in TABLES:
            for name, field in table.model_fields.items():
                if not (field.is_required() or isinstance(field.default, BaseModel)):
                    stack.enter_context(
                        mock.patch.object(field, "default", other(name, field.default))
                    )
        stack.enter_context(mock.patch.object(conditions, "FIRST_PILOT_RESET", 1000))
        usual = {"one rate": "wilson", "unpaired": "wald", "paired": "newcombe"}
        stack.enter_context(mock.patch.dict(methods.DEFAULT_METHODS, usual))
        listed = installed(INTERVALS)
        stack.enter_context(mock.patch.dict(listed, dict(reversed(listed.items())), clear=True))
        rebuild()
        assert (schema.Setup().timeout_s, schema.Analysis().confidence) == (121, 0.5)

    with ExitStack() as stack:
        stack.callback(rebuild)
        yield change


def test_a_finished_study_is_unchanged_by_other_defaults(finished, another_release):
    results, trials = finished.verdict(), finished.trials()
    another_release()
    assert finished.verdict() == results
    assert finished.trials().equals(trials)
    assert finished.verify().passed


def test_an_amendment_keeps_the_defaults_of_the_freeze(finished):
    before = finished.verdict().claims
    with mock.patch.object(schema.Analysis.model_fields["confidence"], "default", 0.5):
        for table in (schema.Analysis, schema.Protocol):
            table.model_rebuild(force=True)
        edit(finished.path / "protocol.toml", '"Toy"', '"A toy"')
        amendment = finished.amend("A better title.")
    for table in (schema.Analysis, schema.Protocol):
        table.model_rebuild(force=True)
    results = finished.verdict()
    assert (amendment.reanalysed, results.amended, results.claims) == (False, None, before)


def test_the_lock_names_each_claims_method_and_none_of_robotrials_files(finished):
    lock = json.loads((finished.path / "lock.json").read_text())
    assert (lock["format"], lock["claim_methods"]) == (2, {"fast beats slow": "tango"})
    assert not [name for name in lock["sources"] if "robotrial" in name]


def test_results_that_come_out_otherwise_stand_beside_the_recorded_ones(finished, monkeypatch):
    assert finished.verdict().recorded is None
    *ledger, recorded = entries(finished.path)
    recorded["claims"]["fast beats slow"] |= {"lower": -0.1, "verdict": "inconclusive"}
    forge(finished.path, [*ledger, recorded | {"robotrial": "0.1.9", "verdict": "inconclusive"}])
    results = finished.verdict()
    assert (results.verdict, results.recorded.verdict) == ("supported", "inconclusive")
    shown = " ".join(str(results).split())
    assert "The verdict was inconclusive, and is now supported" in shown
    assert "otherwise than 0.1.9 did" in shown


@pytest.fixture(scope="module")
def half_run(tmp_path_factory):
    """The baseline's trials are done, and none of the candidate's."""
    made = study(tmp_path_factory.mktemp("half"), env="more_toys.py:Windy", resets="1000-1039")
    assert decided(made).verdict == "supported"
    return keep_trials(made, 40).path


@pytest.fixture
def halfway(half_run, tmp_path):
    return Study(shutil.copytree(half_run, tmp_path / "study"))


HALVED = """
from robotrial.running import actions
whole = actions.conformer
actions.conformer = lambda space: lambda action: whole(space)(action) / 2
"""


@pytest.mark.parametrize("cause", ["robotrial", "a variable"])
def test_a_sitting_stops_if_the_tryout_comes_out_otherwise(halfway, cause, tmp_path, monkeypatch):
    if cause == "robotrial":
        (tmp_path / "sitecustomize.py").write_text(HALVED)
        monkeypatch.setenv(
            "PYTHONPATH", str(tmp_path), prepend=":" if tmp_path.drive == "" else ";"
        )
    else:
        monkeypatch.setenv("TOY_WIND", "0.001")
    with pytest.raises(EvidenceError, match='the frozen tryout of "candidate" has other actions'):
        halfway.run()
    assert halfway.status().done == 40
    assert "tryout episodes" in halfway.amend("It is as it is.").diff
    halfway.run()
    assert list(failed(halfway.verdict())) == ["same_code"]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [("0.05 * (float", "0.05 * (0 + float", "supported"), ("0.05 * (", "0.06 * (", "invalid")],
)
def test_pairs_that_span_an_amendment_must_have_met_the_same_world(halfway, old, new, verdict):
    edit(halfway.path / "toys.py", old, new)
    assert "will play those again" in halfway.amend("Mend the slider.").notes[-1]
    halfway.run()
    again = [r for entry in entries(halfway.path) for r in entry.get("earlier", ())]
    assert (len(again), halfway.verdict().verdict) == (40, verdict)
    assert halfway.verify().passed


def test_a_study_is_not_complete_before_its_recheck(finished):
    ledger = entries(finished.path)
    forge(finished.path, [entry for entry in ledger if entry["kind"] not in ("recheck", "results")])
    assert (finished.status().awaits_recheck, finished.verdict().verdict) == (True, "incomplete")
    assert finished.run().complete
    assert finished.verdict().verdict == "supported"


def test_episodes_that_cannot_repeat_hold_robotrial_to_its_version(tmp_path, monkeypatch):
    made = study(tmp_path, deterministic=False, resets="1000-1019")
    decided(made)
    keep_trials(made, 20)
    for module in ("running.versions", "trials.inventory", "freezing.lock"):
        monkeypatch.setattr(f"robotrial.{module}.own_version", lambda: "9.0")
    with pytest.raises(EvidenceError, match=r"robotrial was \S+ and is 9\.0"):
        made.run()
    made.amend("Upgrade.")
    made.run()
    assert made.verdict().verdict != "invalid"
    assert any("more than one version of robotrial" in note for note in made.verdict().notes)


def test_what_an_argument_names_is_frozen_unless_it_is_for_output(tmp_path):
    named = {"weights": "b.safetensors", "more": [{"tokens": "vocabulary"}], "videos": "videos"}
    sides = pull(8), pull(14, **named, cache="cache", here=".", mode="fast")
    made = study(tmp_path, sides=sides, resets="1000-1009", top={"outputs": ["cache"]})
    for name in ("b.safetensors", "vocabulary/words.txt", "cache/last"):
        (made.path / name).parent.mkdir(exist_ok=True)
        (made.path / name).write_text("1")
    (made.path / "videos").mkdir()
    assert set(made.freeze().files) == {"toys.py", "b.safetensors", "vocabulary"}
    (made.path / "cache/last").write_text("2")
    made.run()
    (made.path / "b.safetensors").write_text("2")
    assert [c.name for c in made.verify().checks if c.status == "fail"] == ["arguments"]
    with pytest.raises(InputError, match=r"changes the file b\.safetensors"):
        made.amend("Better weights.")
    (made.path / "b.safetensors").unlink()
    assert made.verify().passed


WRAPPED = """
from pathlib import Path
import sys

def load():
    sys.audit("robotrial.action_interface", "ee_target")

class Wrapper:
    def __init__(self):
        load()
    def __call__(self, observation):
        return [0.0]

def lazily(observation):
    load()
    return [0.0]
"""


@pytest.mark.parametrize("name", ["Wrapper", "lazily"])
def test_a_checkpoints_interface_is_checked_however_it_is_wrapped(name, tmp_path):
    made = study(tmp_path, sides=({"policy": f"wrapped.py:{name}"}, pull(8)))
    (made.path / "wrapped.py").write_text(WRAPPED)
    with pytest.raises(InputError, match='trained on "ee_target" actions'):
        made.freeze()
