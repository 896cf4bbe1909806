import numpy as np
import polars as pl
import pytest

from robotrial.importers import AmbiguousColumnError


def trials(column, **tallies):
    """Rows from each policy's (successes, trials) at the levels x, y and so on."""
    rows = [
        f"{policy},{level},{int(n < successes)}\n"
        for policy, counts in tallies.items()
        for level, (successes, total) in zip("xyz", counts, strict=False)
        for n in range(total)
    ]
    return f"policy,{column},success\n" + "".join(rows)


REVERSED = {"a": [(9, 10), (30, 90)], "b": [(72, 90), (2, 10)]}


@pytest.mark.parametrize(
    ("column", "tallies", "change"),
    [
        ("item", REVERSED, "+35.0 points pooled, and -11.7 within"),
        ("n_demos", REVERSED, "+35.0 points pooled"),
        ("item", {"a": [(9, 10), (30, 90)]}, "39.0% pooled, and 61.7% with equal weights"),
        ("item", {"a": [(40, 50)], "b": [(45, 50), (5, 50)]}, "-30.0 points pooled, and +10.0"),
        ("object", {"a": [(10, 10), (0, 90)], "b": [(90, 90), (0, 10)]}, "+80.0 points pooled"),
        ("object", {"a": [(40, 50), (10, 50)], "b": [(10, 50), (40, 50)]}, '-60.0 for "x"'),
        (
            "id",
            {"a": [(8, 40), (20, 40), (32, 40)], "b": [(14, 40), (26, 40), (38, 40)]},
            "were trainings",
        ),
        ("fold", {"a": [(20, 40), (20, 40)], "b": [(29, 40), (29, 40)]}, "were trainings"),
        ("fold", {"a": [(8, 40), (20, 40), (32, 40)]}, "widen the intervals"),
        ("name", {"a": [(5, 20), (15, 20)]}, "they may be policies"),
        ("item", {"a": [(3, 4), (5, 16)], "b": [(11, 16), (1, 4)]}, "+20.0 points pooled"),
    ],
)
def test_a_column_that_would_change_the_result_is_asked_about(desk, column, tallies, change):
    text = trials(column, **tallies)
    assert change in desk.refusal(text)
    total = sum(n for counts in tallies.values() for _, n in counts)
    for answer in desk.choices(text):
        used = sum(cell.counts.sum() for cell in desk.read(text, **answer).cells)
        assert used == total or "where" in answer
    assert f'Pooled over "{column}"' in desk.read(text, pool=column).notes[0]


@pytest.mark.parametrize(
    ("column", "tallies"),
    [
        ("operator", {"a": [(20, 40), (21, 40)], "b": [(30, 40), (29, 40)]}),
        ("operator", {"a": [(10, 20), (32, 60)], "b": [(44, 60), (15, 20)]}),
        ("object", {"a": [(8, 40), (20, 40)], "b": [(20, 40), (32, 40)]}),
        ("operator", {"a": [(3, 3), (4, 9), (3, 8)], "b": [(4, 7), (5, 9), (2, 4)]}),
        ("Notes", REVERSED),
        ("failure_reason", REVERSED),
        ("timestamp", REVERSED),
    ],
)
def test_a_column_that_changes_nothing_or_only_records_is_named_as_not_used(desk, column, tallies):
    assert f'Not used, having no role: "{column}"' in desk.read(trials(column, **tallies)).notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_what_was_written_down_afterwards_raises_no_question_under_any_name(desk, seed):
    rng = np.random.default_rng(seed)
    won = rng.random(400) < np.repeat([0.4, 0.7], 200)
    causes = rng.choice(["slip", "miss", "drop"], 400)
    columns = {
        "policy": np.repeat(["a", "b"], 200),
        "success": won,
        "cause in words": np.where(won, "goal", causes),
        "cause or none": np.where(won | (rng.random(400) < 0.2), "none", causes),
        "remark": np.where(~won & (rng.random(400) < 0.3), causes, ""),
        "day": np.where(rng.random(400) < 0.2 + 0.6 * won, "2026-03-01", "2026-03-02"),
        "steps": np.where(won, rng.integers(50, 90, 400), 300),
        "bumps": rng.poisson(np.where(won, 1, 4)),
        "grasped": won | (rng.random(400) < 0.5),
        "distance": rng.random(400) + won,
    }
    frame = pl.DataFrame(columns)
    frame.columns = ["policy", "success", *(f"c{n}" for n in range(len(columns) - 2))]
    assert [cell.counts.sum() for cell in desk.table(frame).cells] == [200, 200]


def test_pooling_is_checked_across_files_and_within_a_filter(desk):
    files = [
        desk.write(trials(name, **{policy: REVERSED[policy]}), f"{policy}.csv")
        for name, policy in (("item", "a"), ("Item", "b"))
    ]
    for flags in ({}, {"where": {"item": ["x", "y"]}}):
        with pytest.raises(AmbiguousColumnError, match=r"\+35.0 points pooled"):
            desk.table(*files, **flags)
    assert desk.tallies(desk.table(*files, where="item=x")) == {"a": "9/10", "b": "72/90"}


@pytest.mark.parametrize(
    "text",
    [
        "policy,day,successes,trials\na,Mon,1,2\na,Tue,2,2\n",
        "policy,day,episode,success\na,Mon,1,1\na,Mon,2,0\na,Tue,1,1\na,Tue,2,1\n",
    ],
)
@pytest.mark.parametrize("column", ["day", "task"])
def test_pool_sums_counts_and_keeps_resets_apart(desk, text, column):
    assert desk.scores(text.replace("day", column), pool=column) == {"a": "3/4"}
    assert {"pool": ["day"]} in desk.choices(text)


def test_numbers_that_were_counted_along_the_way_raise_no_question(desk):
    single = "regrasps,success\n10,0\n10,0\n9,0\n2,1\n2,1\n" + "0,1\n" * 4 + "0,0\n"
    assert desk.scores(single) == {"trials": "6/10"}
    summed = "batch,drops,successes,trials\n1,0,18,20\n2,0,19,20\n3,0,17,20\n4,6,8,20\n"
    assert desk.scores(summed, reset="batch") == {"trials": "62/80"}
