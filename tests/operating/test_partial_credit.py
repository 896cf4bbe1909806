"""An operator's stages, failure modes, counters and times, as metrics without an environment."""

import polars as pl
import pytest

from robotrial import InputError, Study, score
from robotrial.evidence.folder import Folder
from robotrial.operator.desk import Judgement, open_desk
from robotrial.protocol.reading import parse_protocol

PROTOCOL = """\
format = 1
title = "Mugs"
[setup]
resets = "1-8"
[factors.policy.old]
[factors.policy.new]
[stages]
grasp = "The mug is held clear of the table."
place = "The mug stands on the coaster."
[operator]
rubric = "The mug stands on the coaster."
rubric_version = "1"
time_limit_s = 60
failure_modes = ["missed", "dropped", "collision"]
counters = ["recoveries"]
"""
CLAIM = """
[[claims]]
name = "{0}"
metric = "{0}"
compare = {{ policy = ["new", "old"] }}
supported_if = "{1}"
refuted_if = "estimate == 0"
"""
RULES = {
    "progress": "lower > 0",
    "grasp": "lower > 0",
    "failure_mode.missed": "upper < 0",
    "recoveries": "upper < 0",
    "seconds": "upper < 0",
}


def judgement(code, policy, reset):
    """The old policy misses on six placements, and drops the mug on two."""
    if policy == "new":
        return Judgement(code, "success", seconds=20, counters={"recoveries": 0})
    stages = int(reset > 6)
    return Judgement(
        code,
        "failure",
        seconds=30 + reset,
        stages=stages,
        failure_mode=("missed", "dropped")[stages],
        counters={"recoveries": 2 + reset % 2},
    )


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mugs")
    claims = "".join(CLAIM.format(*claim) for claim in RULES.items())
    (folder / "protocol.toml").write_text(PROTOCOL + claims)
    Study(folder).freeze()
    with open_desk(Folder(folder)) as desk:
        desk.confirm("test")
        frozen = desk.history.current
        for ticket in desk.open_tickets():
            trial = frozen.trials[ticket.trial]
            policy = frozen.conditions[trial.condition].levels["policy"]
            desk.record([judgement(ticket.code, policy, trial.reset)])
    return Study(folder)


def test_claims_use_all_that_the_operator_noted(judged):
    results = judged.verdict()
    assert {claim.name: (claim.estimate, claim.method) for claim in results.claims} == {
        "progress": (0.875, "crossed-t"),
        "grasp": (0.75, "tango"),
        "failure_mode.missed": (-0.75, "tango"),
        "recoveries": (-2.5, "crossed-t"),
        "seconds": (-14.5, "crossed-t"),
    }
    assert results.verdict == "supported"
    assert [mode.count for mode in results.funnel[0].failure_modes] == [6, 2, 0]
    assert judged.verify().passed


def test_a_sheet_asks_for_the_times_that_a_claim_needs(tmp_path):
    (tmp_path / "protocol.toml").write_text(PROTOCOL + CLAIM.format("seconds", "upper < 0"))
    study, path = Study(tmp_path), tmp_path / "sheet.csv"
    study.freeze()
    blank = pl.read_csv(study.sheet(path, key=tmp_path / "key.csv"), infer_schema=False)
    assert "seconds" in blank.columns
    is_new = pl.read_csv(tmp_path / "key.csv")["condition"] == "new"

    def imported(new, old):
        times = pl.Series([new if flag else old for flag in is_new])
        filled = blank.with_columns(outcome=pl.lit("success"), recoveries=0, seconds=times)
        filled.write_csv(path)
        return study.import_sheet(path)

    for written, words in [("1:05", "not a time"), ("1,250", "not a time"), ("61", "time limit")]:
        with pytest.raises(InputError, match=f'row .*"{written}".*{words}'):
            imported(written, "30")
    assert imported("20,5", "30.25 s").notes == ()
    assert study.verdict().claims[0].estimate == -9.75
    assert "the time is new" in imported("20.5", "31").notes[0]


def test_the_export_has_it_all_and_scores_as_the_study_does(judged, tmp_path):
    columns = ["progress", "stage_grasp", "stage_place", "failure_mode", "recoveries", "seconds"]
    row = judged.trials().filter(policy="old", reset=7).select(columns).row(0)
    assert row == (0.5, 1, 0, "dropped", 3, 37)
    own = judged.verdict()
    scored = score(judged.export(tmp_path / "trials.csv"), metrics="recoveries")
    by_policy = {funnel.levels["policy"]: funnel for funnel in scored.funnel}
    for funnel in own.funnel:
        again = by_policy[funnel.levels["policy"]]
        assert again.stages == funnel.stages
        assert set(again.failure_modes) == set(funnel.failure_modes[:2])
    assert [{(c.mean, c.lower) for c in metric.cells} for metric in scored.metrics] == [
        {(c.mean, c.lower) for c in metric.cells} for metric in own.metrics[:2]
    ]


def test_a_correction_of_stages_alone_shows_in_what_the_first_judgements_give(tmp_path):
    claim = CLAIM.format("progress", "estimate > 0.1")
    (tmp_path / "protocol.toml").write_text(PROTOCOL + claim)
    Study(tmp_path).freeze()
    counters = {"recoveries": 0}
    with open_desk(Folder(tmp_path)) as desk:
        desk.confirm("test")
        frozen, tickets = desk.history.current, desk.open_tickets()
        desk.record([Judgement(t.code, "failure", stages=0, counters=counters) for t in tickets])
        new = next(t for t in tickets if frozen.trials[t.trial].condition == 1)
        desk.withdraw(new.code, "It did get there.")
        desk.record([Judgement(new.code, "failure", stages=2, counters=counters)])
    results = Study(tmp_path).verdict()
    assert results.verdict == "supported"
    assert "With the first judgements, the verdict would be refuted" in " ".join(results.notes)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('["recoveries"]', '["seconds"]', '"seconds" is taken'),
        ('["recoveries"]', '["grasp"]', '"grasp" is taken'),
        ("[stages]", '[analysis]\nsecondary = ["steps"]\n[stages]', "need an env"),
        ("[stages]", '[metrics]\nwobble = "m.py:f"\n[stages]', "never replayed"),
    ],
)
def test_what_an_operator_cannot_give_is_refused(old, new, fault):
    with pytest.raises(InputError, match=fault):
        parse_protocol(PROTOCOL.replace(old, new), "protocol.toml")
