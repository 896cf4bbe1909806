"""What a reader sees first, on the page and in a terminal."""

import io
from dataclasses import replace

import pytest
from rich.console import Console

from robotrial.report import print_results, results_text
from robotrial.report.document import MOST_LINES, Figure
from robotrial.report.outline import outline
from robotrial.report.rounding import MINUS, points_scale
from robotrial.report.rule_words import in_words, shortfall


@pytest.mark.parametrize(
    ("new", "old", "rule", "said"),
    [
        (
            88,
            81,
            "estimate >= 0.10",
            "In these trials new is ahead of old. The estimate is +7.8 points, and the rule asked "
            "for at least +10 points.",
        ),
        (40, 45, "lower > 0", "old is ahead of new by 5.6 points. The interval's lower end is -"),
        (45, 45, "lower > 0 or upper < 0", "one way to meet the rule asked for a value below zero"),
    ],
)
def test_a_shortfall_says_who_is_ahead_and_what_was_asked(duel, new, old, rule, said):
    claim = duel(new, old, rule, "upper < -0.9 and estimate > 0").claims[0]
    assert said in shortfall(claim).replace(MINUS, "-")


def test_an_estimate_on_its_threshold_did_not_fall_short(duel):
    claim = duel(54, 45, "lower > 0.09 and estimate >= 0.10", "upper < 0").claims[0]
    assert "lower end" in shortfall(claim)
    assert "The estimate" not in shortfall(claim)
    assert not shortfall(duel().claims[0])


def test_a_rule_in_words_keeps_its_logic():
    assert in_words("not (lower <= 0 or (estimate < 0.01 and upper < 0.2))", points_scale()) == (
        "the interval's lower end is above zero and (the estimate is at least +1 point or the "
        "interval's upper end is at least +20 points)"
    )


def brief(results, dossier):
    console = Console(file=io.StringIO(), width=80)
    print_results(results, console, dossier, full=False)
    return console.file.getvalue()


def test_the_brief_answer_fits_two_screens_and_keeps_every_warning(any_study):
    text, whole = brief(*any_study), results_text(*any_study)
    assert len(text.splitlines()) <= 60
    assert text == whole or "--full prints more" in text
    words = " ".join(text.split())
    for paragraph in outline(*any_study).summary:
        assert " ".join(paragraph.whole.replace(MINUS, "-").split()) in words
    assert all(line in text for line in whole.splitlines() if line.startswith("- "))


def test_a_long_figure_repeats_its_axis_and_keeps_each_task_whole(study):
    figures = (b for b in outline(*study("many cells")).blocks if isinstance(b, Figure))
    (panel,) = next(figures).panels
    assert len(panel.pieces) > 1
    assert tuple(row for piece in panel.pieces for row in piece.rows) == panel.rows
    assert all(p.rows[0].heading and len(p.rows) <= MOST_LINES for p in panel.pieces)


def test_the_freeze_and_the_amendments_stand_beside_the_verdict(study):
    results, dossier = study("amended")
    frozen = replace(dossier, frozen_at="2026-03-01T09:00:00+00:00")
    facts = {fact.name: fact.text for fact in outline(results, frozen).facts}
    assert facts["Frozen"] == "2026-03-01 09:00:00 UTC"
    assert "A looser rule." in facts["Amendments"]
    facts = {fact.name: fact.text for fact in outline(results, replace(frozen, timeline=())).facts}
    assert facts["Amendments"] == "none"
