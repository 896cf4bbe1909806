"""Designs that skip conditions, contrasts between named sides, and `each`."""

import pytest

from made_up import MadeUp
from robotrial.analysis.planning import plan_protocol
from robotrial.errors import InputError
from robotrial.protocol.reading import parse_protocol
from robotrial.protocol.selection import estimand
from robotrial.report import results_text
from robotrial.report.notes import sentences

DESIGN = """format = 1
title = "t"
skip = [{ gain = "low", water = "thick" }]
[setup]
env = "Some-v0"
policy = "p.py:P"
resets = "1-20"
[factors.task.a]
[factors.task.b]
[factors.gain.high]
[factors.gain.low]
[factors.gain.off]
[factors.water.thin]
[factors.water.thick]
"""
SIDES = 'first = { gain = "off", water = "thick" }\nsecond = { gain = "high", water = "thin" }\n'
CLAIM = '[[claims]]\nname = "c"\nsupported_if = "lower > 0"\nrefuted_if = "upper < 0"\n'


def test_default_contrasts_never_need_a_skipped_cell():
    results = MadeUp(DESIGN).results()
    assert (len(results.cells), len(results.averages)) == (10, 5)
    assert len(results.contrasts) == 3 * (3 + 1 + 2)
    assert all(contrast.estimate is not None for contrast in results.contrasts)


def test_a_condition_that_skips_a_task_has_no_task_average():
    results = MadeUp(DESIGN.replace('water = "thick" }', 'task = "b" }')).results()
    assert {average.levels["gain"] for average in results.averages} == {"high", "off"}
    assert any('no average over tasks for "low, thin"' in s for s in sentences(results.caveats))
    assert all(contrast.estimate is not None for contrast in results.contrasts)


def test_named_sides_are_first_minus_second_on_every_metric_and_say_what_they_change():
    study = MadeUp(f'{DESIGN}[[contrasts]]\n{SIDES}[analysis]\nsecondary = ["steps"]')
    success, steps = study.results().contrasts
    gaps = [
        study.matrix(task, "off", "thick").mean() - study.matrix(task, "high", "thin").mean()
        for task in "ab"
    ]
    assert success.estimate == pytest.approx(sum(gaps) / 2)
    assert success.estimate != 0
    assert steps.estimate == pytest.approx(9 * success.estimate)
    assert [side.sign for side in success.sides] == [1, -1]
    for contrast in (success, steps):
        assert (contrast.kind, contrast.changes) == ("difference", ("gain", "water"))
        assert contrast.labels == ("changes two factors",)
    headline = " ".join(results_text(study.results()).split("\n\n")[0].split())
    assert "(a contrast that changes two factors)" in headline
    assert "(changes two factors)" in estimand(study.protocol.contrasts[0], study.protocol.factors)


def test_sides_that_differ_in_one_factor_are_an_ordinary_comparison():
    sides = SIDES.replace("thick", "thin")
    plain = 'compare = { gain = ["off", "high"] }\nwhere = { water = "thin" }\n'
    first, second = (
        MadeUp(f"{DESIGN}[[contrasts]]\n{sides}[[contrasts]]\n{plain}").results().contrasts
    )
    assert first == second


def test_each_repeats_a_contrast_at_the_levels_that_where_allows():
    text = '[[contrasts]]\nname = "n"\ncompare = { water = ["thick", "thin"] }\n'
    text += 'where = { gain = ["off", "high"] }\neach = ["task", "gain"]'
    names = [contrast.name for contrast in MadeUp(DESIGN + text).results().contrasts]
    assert names == ["n, a, high", "n, a, off", "n, b, high", "n, b, off"]


def test_a_claim_on_named_sides_is_planned_like_the_same_comparison():
    def power(selectors):
        protocol = parse_protocol(DESIGN.replace("[factors.task.b]\n", "") + CLAIM + selectors)
        return plan_protocol(protocol, tables=False).claims[0].power

    plain = 'compare = { gain = ["off", "high"] }\nwhere = { water = "thin" }\n'
    named = power(SIDES + "assume.rates = { first = 0.8, second = 0.4 }")
    assert named == power(plain + "assume.rates = { off = 0.8, high = 0.4 }") > 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('compare = { gain = ["low", "high"] }', "average over task and water would cover unlike"),
        ('compare = { water = ["thick", "thin"] }\neach = ["task", "gain"]', '"a, low, thick"'),
        ('compare = { gain = ["low", "off"], water = ["thick", "thin"] }', '"skip" leaves out'),
        (SIDES.replace("off", "low"), '"skip" leaves out'),
        ('first = { gain = "off" }', 'second: no level of "gain"'),
        ('first = { gain = "off" }\nsecond = { gain = "off" }', 'the same as "first"'),
        ('first = { gain = ["off"] }\nsecond = { gain = "high" }', "one level of each factor"),
        (SIDES.replace("off", "of"), '"of" is not a level'),
        (SIDES + 'compare = { task = ["a", "b"] }', "not both"),
        (SIDES + 'where = { gain = "off" }', 'Remove it from "where"'),
        (SIDES + 'each = "gain"', "is compared or listed already"),
        (SIDES + 'each = "tusk"', '"tusk" is not a factor'),
        (SIDES + CLAIM + SIDES + 'each = "task"', "a claim is one estimate"),
    ],
)
def test_an_estimate_that_cannot_be_formed_is_refused(text, message):
    with pytest.raises(InputError) as error:
        parse_protocol(f"{DESIGN}[[contrasts]]\n{text}")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("skip", "message"),
    [
        ('[{ gain = "low" }]', 'no condition is left with gain = "low"'),
        ('[{ gain = "lo" }]', '"lo" is not a level'),
        ("[{}]", "name levels"),
        ('{ gain = "low" }', "write a list of tables"),
    ],
)
def test_a_bad_skip_is_refused(skip, message):
    with pytest.raises(InputError, match=r"line 3: skip") as error:
        parse_protocol(DESIGN.replace('[{ gain = "low", water = "thick" }]', skip))
    assert message in str(error.value)
