from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from robotrial import Verdict, stats
from robotrial.analysis import ranking
from robotrial.errors import InputError
from robotrial.protocol.defaults import resolve
from robotrial.protocol.reading import parse_frozen, parse_protocol
from robotrial.protocol.schema import Contrast
from robotrial.report import Dossier, render_html, results_text, write_paper

PROTOCOL = """
format = 1
title = "Many"
[setup]
env = "Task-v0"
policy = "random"
resets = "0-29"
pilot_resets = "100-109"
[factors.policy.a]
[factors.policy.ours]
[factors.policy.b]
[factors.policy.expert]
reference = true
[[claims]]
name = "ours is best"
against_all = { policy = "ours" }
supported_if = "lower > 0"
refuted_if = "upper < 0"
assume = { rates = { ours = 0.8, a = 0.5, b = 0.4 } }
"""


def said(results):
    return " ".join(results_text(results).split())


def drawn(build, rates, tasks=("x",), runs=1, numeric=False, **fields):
    rng = np.random.default_rng(3)
    return [
        build.cell(
            f"p{i} task={task}",
            ["".join(map(str, row)) for row in (rng.random((runs, 30)) < rate).astype(int)],
            metrics={"time": rng.normal(5 * rate, 1, (runs, 30))} if numeric else {},
            **fields,
        )
        for i, rate in enumerate(rates)
        for task in tasks
    ]


def counted(build, **successes):
    return [build.cell(name, [(k, 50)]) for name, k in successes.items()]


@pytest.mark.parametrize(
    "design",
    [{}, {"tasks": "xyz"}, {"runs": 4}, {"numeric": True}, {"starts": np.arange(30) // 2}],
)
def test_letters_say_what_the_simultaneous_intervals_say(build, design):
    metric = "time" if "numeric" in design else "success"
    cells = drawn(build, (0.5, 0.02, 0.98, 0.6), **design)
    results = build.results(*cells, metrics=[metric])
    ranks = results.metrics[0].ranking if "numeric" in design else results.ranking
    assert [rank.mean for rank in ranks] == sorted((rank.mean for rank in ranks), reverse=True)
    letters = {(r.levels["policy"], t.task): t.letters for r in ranks for t in r.tasks}
    overall = {rank.levels["policy"]: rank.letters for rank in ranks}
    seen = set()
    for c in (c for c in results.contrasts if c.metric == metric):
        low, high = c.simultaneous
        assert low <= c.lower < c.upper <= high
        assert high - low > c.upper - c.lower
        first, second = (
            letters.get((side["policy"], side.get("task")), overall[side["policy"]])
            for side in (c.first, c.second)
        )
        assert set(first).isdisjoint(second) == (low > 0 or high < 0)
        seen.add(low > 0 or high < 0)
    assert seen == {True, False}
    plain = build.results(*cells, metrics=[metric], ranked=False)
    assert [(c.lower, c.upper) for c in plain.contrasts] == [
        (c.lower, c.upper) for c in results.contrasts
    ]


def test_a_pair_keeps_its_own_interval_at_tukeys_level(build):
    first = build.results(*drawn(build, [0.5] * 5)).contrasts[0]
    assert first.simultaneous == pytest.approx(stats.tango(*first.pairs, confidence=0.993624), 1e-4)


def test_a_chance_difference_among_five_makes_no_headline(build):
    results = build.results(*counted(build, a=31, b=25, c=25, d=25, e=20))
    assert any(c.upper < 0 for c in results.contrasts)
    assert {rank.letters for rank in results.ranking} == {"a"}
    assert "tell no two policies apart in success rate (estimated at 40.0% to 62.0%)" in said(
        results
    )


def test_the_headline_names_whom_the_best_is_told_apart_from(build):
    text = said(build.results(*counted(build, a=10, b=40, c=36)))
    assert "b has the highest success rate, estimated at 80.0%" in text
    assert "tell it apart from a, but not from c" in text
    assert "b shares the highest" in said(build.results(*counted(build, a=10, b=40, c=40)))


def test_pairs_that_are_not_listed_still_get_their_letters(build):
    results = build.results(*(build.cell(f"p{i}", [(400 * i, 10_000)]) for i in range(22)))
    assert len(results.contrasts) == 21
    for a, b in combinations(results.ranking, 2):
        assert set(a.letters).isdisjoint(b.letters)


@pytest.mark.parametrize("role", ["reference", "post hoc"])
def test_only_primary_conditions_are_ranked_or_counted(build, role):
    cells, other = counted(build, a=10, b=40, c=36), build.cell("d", [(50, 50)], role=role)
    named = [Contrast(compare={"policy": pair}) for pair in (["a", "b"], ["d", "b"])]
    alone = build.results(*cells, contrasts=named[:1])
    results = build.results(*cells, other, contrasts=named)
    assert results.ranking == alone.ranking
    assert results.contrasts[0].simultaneous == alone.contrasts[0].simultaneous
    assert results.contrasts[1].simultaneous is None
    assert build.results(*cells[:2], other).ranking == ()


def test_a_policy_that_lacks_a_task_comes_last_without_an_average(build):
    *_, last = build.results(*drawn(build, (0.9, 0.2, 0.3, 0.4), "xy")[1:]).ranking
    assert (last.levels, last.mean, last.letters) == ({"policy": "p0"}, None, "")
    assert {task.task: task.letters for task in last.tasks} == {"x": "", "y": "a"}


def test_a_progress_report_ranks_nothing(build):
    results = build.results(*counted(build, a=10, b=40, c=36), mode="progress")
    assert results.ranking == ()
    assert not any(contrast.simultaneous for contrast in results.contrasts)


def test_past_its_limits_the_ranking_says_what_it_leaves_out(build, monkeypatch):
    cells = drawn(build, (0.1, 0.5, 0.9), "xy")
    monkeypatch.setattr(ranking, "MOST_PAIRS_IN_TASKS", 5)
    results = build.results(*cells)
    assert [(r.letters, r.tasks[0].letters) for r in results.ranking] == [(x, "") for x in "abc"]
    assert "only the averages have them" in said(results)
    monkeypatch.setattr(ranking, "MOST_RANKED", 2)
    results = build.results(*cells)
    assert results.ranking == ()
    assert all(contrast.simultaneous for contrast in results.contrasts)
    assert "too many pairs of conditions for a ranking" in said(results)


@pytest.mark.parametrize(
    ("tasks", "header"), [("xyz", "| policy | x |"), ("stuvwxyz", "| task | p2 |")]
)
def test_a_paper_gets_the_table_of_policies_by_tasks(build, tmp_path, monkeypatch, tasks, header):
    monkeypatch.setattr("robotrial.report.formats.drawing.save_figure", lambda *_: None)
    results = build.results(*drawn(build, (0, 0.5, 1), tasks))
    write_paper(results, Dossier(title=""), tmp_path)
    assert header in (tmp_path / "table-ranking.md").read_text(encoding="utf-8")
    assert r"100.0\%~a (30/30)" in (tmp_path / "table-ranking.tex").read_text(encoding="utf-8")
    assert "100.0% a" in render_html(results, Dossier(title=""))


def test_rows_under_a_claim_have_its_sign(build):
    claim = build.claim(compare={"policy": ["p0", "p1"]})
    cells = drawn(build, (0.9, 0.3), "xy", numeric=True)
    results = build.results(*cells, mode="confirmatory", claims=[claim], metrics=["time"])
    assert len(results.contrasts) == 5
    assert all(contrast.estimate > 0 for contrast in results.contrasts)
    assert "the result holds on these tasks" in said(results)


def test_a_rows_short_name_lacks_only_its_task(build):
    each = Contrast(name="gain, x", compare={"policy": ["p0", "p1"]}, each="task")
    results = build.results(*drawn(build, (0.9, 0.3), "xy"), contrasts=[each])
    assert {c.name: c.short_name for c in results.contrasts} == {
        "gain, x, x": "gain, x",
        "gain, x, y": "gain, x",
        "p0 minus p1, task average": "p0 minus p1",
    }


def test_against_all_gives_a_claim_for_each_rival_but_a_reference():
    protocol, conditions = parse_frozen(PROTOCOL, "protocol.toml", None)
    assert [(c.name, c.compare, c.assume.rates) for c in protocol.claims] == [
        ("ours is best, against a", {"policy": ("ours", "a")}, {"ours": 0.8, "a": 0.5}),
        ("ours is best, against b", {"policy": ("ours", "b")}, {"ours": 0.8, "b": 0.4}),
    ]
    frozen, _ = parse_frozen(PROTOCOL, "lock.json", resolve(protocol, conditions))
    assert frozen.claims == protocol.claims


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PROTOCOL.replace('policy = "ours"', 'policy = "our"'), 'Did you mean "ours"'),
        (PROTOCOL.replace('{ policy = "ours"', '{ polcy = "ours"'), "not a factor"),
        (PROTOCOL.replace('"ours" }', '"ours", task = "x" }'), "one level of one factor"),
        (PROTOCOL.replace("[setup]", "[setup]\nreference = true"), "has no rival"),
        (PROTOCOL + 'compare = { policy = ["a", "b"] }', "not both"),
        (
            PROTOCOL
            + '[[claims]]\nname = "x"\nsupported_if = "lower > 2"\nrefuted_if = "upper < 0"',
            r"claims\[2\].supported_if",
        ),
    ],
)
def test_a_mistake_beside_against_all_is_named_at_its_place(text, message):
    with pytest.raises(InputError, match=message):
        parse_protocol(text)


@pytest.mark.parametrize(
    ("a", "b", "verdict", "words"),
    [
        (10, 20, "supported", "ours is better than a and than b; against b, the strongest"),
        (34, 20, "inconclusive", "holds against 1 of its 2 rivals, but not against a; the success"),
        (34, 50, "refuted", "holds against none of its 2 rivals; the success rate of ours minus"),
    ],
)
def test_a_claim_against_all_is_told_as_one(build, a, b, verdict, words):
    cells, claims = counted(build, ours=36, a=a, b=b), parse_protocol(PROTOCOL).claims
    results = build.results(*cells, mode="confirmatory", claims=claims)
    assert results.verdict == verdict
    assert {claim.part_of for claim in results.claims} == {"ours is best"}
    assert words in said(results)


def test_an_invalid_claim_against_all_is_not_told_as_a_defeat(build):
    cells, claims = counted(build, ours=0, a=0, b=0), parse_protocol(PROTOCOL).claims
    results = build.results(*cells, mode="confirmatory", claims=claims)
    spoilt = tuple(replace(claim, verdict=Verdict.INVALID) for claim in results.claims)
    text = said(replace(results, claims=spoilt, verdict=Verdict.INVALID))
    assert "these trials show nothing about" in text
    assert "holds against" not in text


def test_a_two_sided_rule_that_holds_both_ways_is_not_called_better(build):
    text = PROTOCOL.replace('"upper < 0"', '"lower <= 0 and upper >= 0"')
    claims = parse_protocol(text.replace('"lower > 0"', '"lower > 0 or upper < 0"')).claims
    results = build.results(*counted(build, ours=25, a=5, b=45), mode="confirmatory", claims=claims)
    assert 'ours meets "lower > 0 or upper < 0" against each of a and b' in said(results)
