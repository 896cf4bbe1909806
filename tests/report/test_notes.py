"""Notes are placed and coloured by their kind and fields, never by their words."""

from dataclasses import replace
from typing import get_args

import pytest

from robotrial import score
from robotrial.analysis.notes import Caveat, Exclusions, Topic, WhatIf
from robotrial.report import Dossier
from robotrial.report.document import Bullets
from robotrial.report.notes import sentences
from robotrial.report.outline import outline
from robotrial.report.readable import readable


def report_with(*notes):
    return outline(replace(score("17/20"), caveats=notes), Dossier(title=""))


def test_every_topic_has_its_own_sentence():
    topics = get_args(Topic)
    assert len(set(sentences(Caveat(topic, ("a",)) for topic in topics))) == len(topics)


@pytest.mark.parametrize(("differs", "tone"), [(True, "open"), (False, "plain")])
def test_a_conditions_name_cannot_hide_that_exclusions_change_the_verdict(differs, tone):
    note = Exclusions((("the verdict would be the same", 3),), WhatIf("refuted", differs))
    (paragraph,) = (p for p in report_with(note).summary if p.lead == "Exclusions:")
    assert paragraph.tone == tone


def test_outcomes_that_would_not_have_stopped_a_study_are_said_to():
    (said,) = sentences([Exclusions((("a", 1),), WhatIf("incomplete", differs=True))])
    assert said.endswith("the study would not have stopped yet, and would have no verdict.")


def test_text_stays_among_the_caveats_whatever_it_says():
    text = "The ledger was cut back: so a file is named."
    document = report_with(text)
    assert len(document.summary) == 1
    assert Bullets((text,)) in document.blocks


def test_users_get_sentences_at_every_depth():
    inner = replace(score("17/20"), caveats=(Caveat("not adjusted"),))
    data = readable(replace(inner, amended=inner)).to_json()
    for part in (data, data["amended"]):
        assert part["notes"][0].startswith("Each interval stands alone")
        assert "caveats" not in part
