import html
import re

import pytest

from robotrial import IncompleteError, Study
from robotrial.evidence.folder import Folder
from robotrial.operator.desk import Judgement, open_desk
from toy_study import edit


def text_of(markup):
    return " ".join(
        html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", markup, flags=re.S)).split()
    )


def page_of(study, **options):
    return study.report(**options).read_text(encoding="utf-8")


def rows_of(page, table):
    body = re.search(rf'id="table-{table}">.*?<tbody>(.*?)</tbody>', page, re.S)[1]
    return [text_of(row) for row in re.findall(r"<tr>(.*?)</tr>", body, re.S)]


def operate(study, wins, excluded=0):
    """`wins` decides from a ticket and its levels. Zebra's first trials are excluded once."""
    with open_desk(Folder(study.path)) as desk:
        desk.confirm("console")
        frozen = desk.history.current
        levels = {
            n: frozen.conditions[trial.condition].levels for n, trial in frozen.trials.items()
        }
        unlucky = {"policy": "zebra", "light": "noonday"}
        tickets = [t for t in desk.open_tickets() if levels[t.trial] == unlucky][:excluded]
        desk.record([Judgement(t.code, "excluded", "harness crash", "=<i>Froze") for t in tickets])
        tickets = desk.open_tickets()
        words = ("success" if wins(t, levels[t.trial]) else "failure" for t in tickets)
        desk.record([Judgement(t.code, word) for t, word in zip(tickets, words, strict=True)])
    return tickets


def test_a_frozen_study_gives_its_preregistration_whatever_its_order(tmp_path):
    studies = [Study.new(tmp_path / name, "real-robot") for name in "ab"]
    for study in studies:
        edit(study.path / "protocol.toml", '"1-126"', '"1-18"')
    digests = [study.freeze().digest for study in studies]
    first, second = (text_of(page_of(study)) for study in studies)
    for words in (
        digests[0],
        "Hypothesis The candidate puts the mug",
        "policy: baseline and candidate",
        "warmed up for 10 minutes",
        "Version 1. Success: within the time limit",
        "Supported if lower > 0 and estimate >= 0.10",
        "Kill criterion: refuted if lower <= 0 or estimate < 0.05",
        "Pivot: Classify the failures",
        "36 trials in 2 conditions",
        "assumed rates of 75% against 55%",
        "6 balanced blocks of 6 trials",
        "harness crash; off-template placement",
    ):
        assert words in first
    assert first.count("Failure modes:") == 1
    varying = r"[0-9a-f]{64}|frozen at \S+ \S+"
    assert re.sub(varying, "", first) == re.sub(varying, "", second)
    assert studies[0].verify().passed


def test_a_simulated_study_has_one_too_with_its_hashes(frozen, tmp_path):
    text = text_of(page_of(frozen, paper=tmp_path / "paper"))
    assert "Preregistration:" in text
    assert "No trial may be excluded." in text
    assert re.search(r"\.py [0-9a-f]{64}", text)
    assert "Kill criterion" in (tmp_path / "paper/report.md").read_text(encoding="utf-8")


def test_an_amendment_shows_and_an_exclusion_ends_the_preregistration(operated):
    edit(operated.path / "protocol.toml", '"estimate > 0.9"', '"estimate > 0.95"')
    operated.amend("A harder rule.")
    text = text_of(page_of(operated))
    for words in ("estimate > 0.95", "A harder rule.", operated.status().ledger_digest):
        assert words in text
    with open_desk(Folder(operated.path)) as desk:
        desk.confirm("console")
        desk.record([Judgement(desk.open_tickets()[0].code, "excluded", "harness crash", "Froze")])
    with pytest.raises(IncompleteError, match="robotrial console"):
        operated.report()
    assert "Progress report" in page_of(operated, allow_incomplete=True)


def test_drift_shows_over_time_by_block_and_by_level_whatever_is_amended(operated):
    operate(operated, lambda ticket, levels: ticket.nuisances["day"] == "Mon")
    edit(operated.path / "protocol.toml", '"1-4"', '"1-8"')
    operated.amend("More placements.")
    page = page_of(operated)
    monday, tuesday = rows_of(page, "by-nuisances")
    assert monday == "day = Mon 8/8 (63.1% to 100.0%)" + " 2/2 (15.8% to 100.0%)" * 4
    assert tuesday.startswith("day = Tue 0/8 (0.0% to 36.9%)")
    for table in ("by-time", "by-blocks"):
        pooled = [re.search(r"\d+/\d+", row)[0] for row in rows_of(page, table)]
        assert pooled == ["4/4", "4/4", "0/4", "0/4"]
        assert f'id="figure-{table}"' in page


def test_exclusions_and_corrections_stand_beside_the_verdict_and_in_the_record(operated):
    tickets = operate(operated, lambda ticket, levels: levels["policy"] == "zebra", excluded=3)
    operated.correct(tickets[0].code, "Checked the video.")
    operate(operated, lambda ticket, levels: levels["policy"] == "zebra")
    page = page_of(operated)
    flagged = re.findall(r'<p class="beside open">(.*?)</p>', page)
    assert [text_of(line)[-12:] for line in flagged] == [" be refuted.", " would hide."]
    assert page.count("Exclusions are unbalanced") == 1
    printed = " ".join(str(operated.verdict()).split())
    assert printed.index("would be refuted") < printed.index("Estimates against their rules")
    assert [row[-7:] for row in rows_of(page, "exclusions")] == [
        *("0 0 0 4", "0 0 0 4", "3 0 3 7", "0 0 0 4")
    ]
    assert [row[-23:] for row in rows_of(page, "excluded")] == ["harness crash =<i>Froze"] * 3
    _, sitting, correction, _ = rows_of(page, "timeline")
    assert "(console) began when no trial had an outcome. Confirmed: Exposure is locked." in sitting
    assert re.search(f'{tickets[0].code}, judged .* "Checked the video." It now stands', correction)
    assert len(rows_of(page, "disagreements")) == 8
    for absent in ("robotrial replay", "each command", "Rehearsal"):
        assert absent not in page


def test_a_rehearsal_is_marked_everywhere(operated_study, tmp_path):
    mark = "Rehearsal, not evidence"
    study = operated_study(tmp_path / "study", ("[operator]", "[operator]\nrehearsal = true"))
    assert f'<p class="mark">{mark}</p>' in page_of(study)
    operate(study, lambda ticket, levels: ticket.trial % 2, excluded=1)
    page = page_of(study)
    captions = re.findall(r"caption>(<b>.*?)</(?:fig)?caption>", page)
    assert len(captions) > 10
    assert all(f"[{mark}]" in caption for caption in captions)
    assert f'<p class="mark">{mark}</p>' in page
    assert "This is a rehearsal" in page
    assert str(study.verdict()).startswith(mark)
