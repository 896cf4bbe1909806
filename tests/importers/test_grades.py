"""Stages, graded scores and failure modes in files."""

import numpy as np
import pytest

from robotrial import InputError, score

STAGED = """\
policy,reset,reach,grasp,lift,success
a,1,1,1,1,1
a,2,1,0,0,0
a,3,0,,,0
b,1,1,1,0,0
b,2,yes,yes,no,0
b,3,1,1,1,0
"""
STAGES = ["reach", "grasp", "lift"]
PLAIN = STAGED.replace("reach,grasp,lift", "stage_reach,Stage_grasp,stage_lift")


def progress(table):
    return [cell.metrics["progress"].ravel().tolist() for cell in table.cells]


def funnel(results):
    return [[(s.name, s.count, s.trials, s.stopped) for s in f.stages] for f in results.funnel]


@pytest.mark.parametrize(("content", "flags"), [(STAGED, {"stages": STAGES}), (PLAIN, {})])
def test_stage_columns_give_progress_and_a_funnel(desk, content, flags):
    results = score(desk.write(content), **flags)
    assert [cell.mean for cell in results.metrics[0].cells] == pytest.approx([4 / 9, 7 / 9])
    assert funnel(results) == [
        [("reach", 2, 3, 1), ("grasp", 1, 3, 1), ("lift", 1, 3, 0)],
        [("reach", 3, 3, 0), ("grasp", 3, 3, 0), ("lift", 1, 3, 2)],
    ]
    assert [f.failures_through for f in results.funnel] == [0, 1]
    (contrast,) = (c for c in results.contrasts if c.metric == "progress")
    assert (contrast.estimate, contrast.paired) == (pytest.approx(1 / 3), True)


def test_columns_with_other_names_are_not_taken_for_stages(desk):
    assert not desk.read(STAGED).graded
    assert not desk.read("success,stage,stage_name,stage_time\n1,1,a,3.5\n0,0,a,3.5\n").graded
    assert not desk.read("success,stage_a,stage_b,progress\n1,,,\n0,,,\n").graded


def test_the_outcome_may_be_the_last_stage(desk):
    table = desk.read(STAGED, stages=["reach", "success"])
    assert progress(table) == [[1, 0.5, 0], [0.5, 0.5, 0.5]]
    named = "policy,grasp_success,success\na,1,0\na,1,1\n"
    assert progress(desk.read(named, stages=["grasp_success", "success"])) == [[0.5, 1]]


def test_a_sheet_of_ticks_needs_no_crosses(desk):
    table = desk.read("success,Stage: grasp,Stage: lift\n1,✓,✓\n0,✓,\n0,,\n1,,\n")
    assert table.stages == ("grasp", "lift")
    np.testing.assert_equal(progress(table), [[1, 0.5, 0, np.nan]])
    assert any("A blank is a stage that it did not" in note for note in table.notes)


def test_a_row_with_no_stage_filled_in_has_no_progress(desk):
    table = desk.read("success,stage1,stage2\n1,1,1\n0,1,0\n0,,\n")
    np.testing.assert_equal(progress(table), [[1, 0.5, np.nan]])


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("a,2,1,0,1,0", 'row 3: a later stage is completed, and "grasp" is not'),
        ("a,2,1,,0,0", 'row 3: column "grasp" is blank'),
        ("a,2,1,half,0,0", 'row 3: "half" in column "grasp" does not say'),
    ],
)
def test_stages_that_contradict_their_order_are_refused(desk, row, fault):
    assert fault in desk.refusal(STAGED.replace("a,2,1,0,0,0", row), stages=STAGES)


def test_plain_names_that_cannot_be_read_leave_the_file_scored_as_before(desk):
    for content in (PLAIN.replace("a,2,1,0,0", "a,2,1,0,1"), "success,progress\n1,100\n0,40\n"):
        table = desk.read(content)
        assert not table.graded
        assert not table.cells[0].metrics
        assert any("did not read" in note for note in table.notes)


def test_the_last_stage_is_a_name_or_a_count(desk):
    content = "success,furthest\n1,Lift\n0,none\n0,2\n0,reach\n"
    table = desk.read(content, stages=STAGES, last_stage="furthest")
    assert (table.stages, progress(table)) == (tuple(STAGES), [[1, 0, 2 / 3, 1 / 3]])
    fault = desk.refusal(content + "0,4\n", stages=STAGES, last_stage="furthest")
    assert '"4" in column "furthest" is not a stage' in fault


def test_a_graded_score_is_taken_out_of_its_full_score(desk):
    content = 'success,grade\n1,5\n0,"2,5"\n0,20%\n0,3/4\n'
    table = desk.read(content, progress="grade", out_of=5)
    assert (table.graded, table.stages, progress(table)) == (True, (), [[1, 0.5, 0.2, 0.75]])
    assert "is not a score from 0 to 1" in desk.refusal(content, progress="grade")
    assert progress(desk.read("success,Progress\n1,1\n0,0.25\n")) == [[1, 0.25]]


def test_a_progress_that_is_named_as_a_metric_stays_any_number(desk):
    table = desk.read("success,progress\n1,1\n0,0.25\n", metrics="progress")
    assert (table.graded, progress(table)) == (False, [[1, 0.25]])


def test_wide_rows_have_stages_for_each_policy(desk):
    content = "act_success,act_grasp,dp_success,dp_grasp\n0,1,0,0\n1,1,0,1\n"
    table = desk.read(content, success=["act_success", "dp_success"], stages="grasp")
    assert progress(table) == [[1, 1], [0, 1]]


def test_files_with_other_stages_are_not_compared_on_progress(desk):
    first = desk.write("success,stage_a,stage_b\n1,1,1\n0,1,0\n", "one.csv")
    second = desk.write("success,stage_a,stage_b,stage_c\n1,1,1,1\n0,1,0,0\n", "two.csv")
    table = desk.table(first, second)
    assert (table.graded, table.stages, dict(table.cells[0].metrics)) == (False, (), {})


def test_failure_modes_are_counted_by_condition_in_any_spelling(desk):
    first = desk.write("success,failure_mode\n1,none\n0,Dropped\n0,dropped\n0,\n", "one.csv")
    second = desk.write("success,failure mode\n0,dropped\n0,stuck\n", "two.csv")
    found = [
        (
            [(mode.name, mode.count, mode.trials) for mode in f.failure_modes],
            f.failures_without_mode,
        )
        for f in score(first, second).funnel
    ]
    assert found == [
        ([("Dropped", 2, 4), ("stuck", 0, 4)], 1),
        ([("Dropped", 1, 2), ("stuck", 1, 2)], 0),
    ]
    assert "the trial succeeded" in desk.refusal("success,why\n1,stuck\n", failure_mode="why")


def test_a_stage_gets_the_interval_that_success_would_get(desk):
    """With several runs and tasks, that is not the interval of the pooled counts."""
    draws = np.random.default_rng(0)
    rows = [
        f"{task},{run},{reset},{int(done)},0,{int(done)}\n"
        for task, resets in (("mug", 30), ("pen", 12))
        for run, rate in enumerate((0.2, 0.6, 0.9))
        for reset, done in enumerate(draws.random(resets) < rate)
    ]
    header = "task,training_seed,reset,stage_grasp,stage_lift,success\n"
    results = score(desk.write(header + "".join(rows)))
    rates, shares = (*results.cells, *results.averages), [f.stages[0] for f in results.funnel]
    assert len(rates) == 3
    assert [(s.mean, s.lower, s.upper, s.method) for s in shares] == [
        (rate.mean, rate.lower, rate.upper, "crossed-t") for rate in rates
    ]
    assert any("did not complete every stage" in note for note in results.notes)


def test_progress_that_does_not_vary_still_has_an_interval_within_its_range(desk):
    for values, top in (("0.75," * 20, 0.92), ("1," * 19 + "0.75,", 1)):
        rows = "".join(f"0,{value}\n" for value in values.split(",")[:-1])
        (cell,) = score(desk.write("success,progress\n" + rows)).metrics[0].cells
        assert cell.lower <= cell.mean - 0.16
        assert cell.mean < cell.upper <= top


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ({"stages": STAGES, "progress": "lift"}, "Leave one out"),
        ({"last_stage": "lift"}, "needs the stages' names"),
        ({"out_of": 5}, "full score of --progress"),
        ({"progress": "lift", "out_of": 0}, "is no full score"),
        ({"stages": ["reach", "Reach"]}, "once for each stage"),
        ({"stages": ["reach", "grsp"]}, 'Did you mean "grasp"'),
    ],
)
def test_flags_that_cannot_work_are_refused(desk, flags, fault):
    with pytest.raises(InputError, match=fault):
        desk.read(STAGED, **flags)
