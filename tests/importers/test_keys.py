import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial.analysis.table import TrialStatus
from robotrial.errors import InputError
from robotrial.importers import AmbiguousColumnError, Options, parse_sources, read_table


def crossed(header, *levels):
    """Every combination of the levels, with the first of each three a success."""
    rows = np.array(np.meshgrid(*levels, indexing="ij")).reshape(len(levels), -1).T
    lines = (",".join([*map(str, row), str(int(i % 3 == 0))]) for i, row in enumerate(rows))
    return "\n".join([f"{header},success", *lines]) + "\n"


@given(st.lists(st.booleans(), min_size=12, max_size=12), st.permutations(range(12)))
def test_row_order_changes_no_cell(outcomes, order):
    keys = [(p, run, reset) for p in "ab" for run in (9, 10) for reset in (2, 10, 33)]
    rows = [(*keys[i], outcomes[i]) for i in order]
    frame = pl.DataFrame(rows, schema=["policy", "run", "reset", "success"], orient="row")
    cells = {c.levels["policy"]: c for c in read_table(parse_sources([frame]), Options()).cells}
    assert [*cells["a"].status.flat, *cells["b"].status.flat] == outcomes
    assert cells["a"].runs == ("9", "10")
    assert cells["a"].resets.tolist() == cells["b"].resets.tolist()


def test_rows_without_a_key_are_not_paired_even_for_a_metric(desk):
    text = "trial,policy,success,time\n1,a,1,2\n2,a,0,3\n1,b,1,4\n2,b,1,5\n"
    assert [cell.resets for cell in desk.read(text).cells] == [None, None]
    first, second = desk.read(text, metrics="time").cells
    assert set(first.resets).isdisjoint(second.resets)


def test_duplicate_keys_show_how_many_and_where(desk):
    message = desk.refusal("policy,reset,success,day\na,1,1,x\na,2,1,x\na,1,0,y\na,2,0,y\n")
    for part in ("row 4", "row 2", 'reset "1"', "2 distinct keys in 4 rows", 'say what "day" is'):
        assert part in message


def test_a_trial_that_was_entered_twice_is_not_told_apart_by_its_time(desk):
    message = desk.refusal("reset,success,Time (s)\n1,1,3.5\n1,1,3.6\n2,0,9\n")
    assert "Delete the duplicate rows" in message


@pytest.mark.parametrize(
    "column", ["task", "Task name", "env", "training_seed", "run", "model", "ckpt"]
)
@pytest.mark.parametrize("flags", [{}, {"by": "policy"}, {"by": "policy", "reset": "episode"}])
def test_trials_are_never_pooled_across_a_plainly_named_column(desk, column, flags):
    table = desk.read(crossed(f"policy,{column},episode", ["a"], ["x", "y"], [1, 2, 3]), **flags)
    assert " ".join(desk.tallies(table).values()) == "1/3 1/3"


def test_a_task_number_is_read_with_its_suite(desk):
    table = desk.read(crossed("suite,task_id,episode", ["s", "t"], [0, 1], [1, 2, 3]))
    assert [cell.task for cell in table.cells] == ["s, 0", "s, 1", "t, 0", "t, 1"]


@pytest.mark.parametrize(
    ("text", "reset"),
    [
        (crossed("policy,seed", ["a", "b"], [1, 2, 3]), ("seed",)),
        (crossed("seed,episode", [1, 2], [1, 2, 3]), ("seed", "episode")),
        (crossed("policy,run", ["a", "b"], [1, 2, 3]), ("run",)),
    ],
)
def test_an_ambiguous_column_offers_two_readings_that_both_work(desk, text, reset):
    with pytest.raises(AmbiguousColumnError) as caught:
        desk.read(text)
    as_reset, as_run = caught.value.choices
    assert as_reset.columns == reset
    assert len(desk.read(text, reset=as_reset.columns).cells[0].runs) == 1
    assert len(desk.read(text, run=as_run.columns).cells[0].runs) > 1


def test_a_run_name_that_follows_the_policy_does_not_settle_the_seed(desk):
    text = "policy,run_name,seed,success\na,x,1,1\na,x,2,0\nb,y,1,1\nb,y,2,1\n"
    assert "could be a reset or a training run" in desk.refusal(text)


def test_seed_is_the_reset_once_the_run_is_known(desk):
    (cell,) = desk.read(crossed("training_seed,seed", [1, 2], [5, 6, 7])).cells
    assert cell.status.shape == (2, 3)


def test_a_run_column_that_only_numbers_the_seeds_follows_them(desk):
    text = "run,seed,episode,id,success\n0,7,0,0,1\n0,7,1,1,0\n1,8,0,1,1\n1,8,1,2,1\n"
    assert desk.scores(text, reset=["seed", "episode"]) == {"trials": "3/4"}
    assert "3 distinct keys in 4 rows" in desk.refusal(text, reset="id")


def test_equal_run_labels_are_different_trainings_unless_declared(desk):
    text = crossed("policy,run,reset", ["a", "b"], [1, 2], [1, 2, 3])
    first, second = desk.read(text).cells
    assert set(first.run_keys).isdisjoint(second.run_keys)
    first, second = desk.read(text, same_runs="Policy").cells
    assert first.run_keys == second.run_keys
    assert "runs are 1, 2 and 1, 3" in desk.refusal(text.replace("b,2", "b,3"), same_runs="policy")


def test_a_reset_that_one_run_lacks_is_pending(desk):
    table = desk.read("run,reset,success\n1,1,1\n1,2,0\n2,2,1\n")
    assert table.cells[0].status.tolist() == [[1, 0], [TrialStatus.PENDING, 1]]
    assert "1 trial" in table.notes[-1]


def test_runs_with_resets_of_their_own_give_counts(desk):
    table = desk.read("run,reset,success\n1,1,1\n1,2,0\n2,3,1\n2,4,1\n")
    assert desk.tallies(table) == {"trials": "1/2 2/2"}
    assert table.cells[0].status is None


def test_a_sparse_grid_and_a_cell_for_every_trial_are_refused(desk):
    rows = "".join(f"{i},{i},1\n{i},{i + 1},0\n" for i in range(2600))
    assert "have no row" in desk.refusal("run,reset,success\n" + rows)
    assert "5,000 cells" in desk.refusal("policy,condition,success\n" + rows)


STEPS = "policy,suite,run,step,successes,trials\n" + "".join(
    f"{row},10\n"
    for row in ("a,x,1,100,1", "a,x,1,200,2", "a,x,2,100,3", "b,y,1,100,4", "b,y,2,100,5")
).replace(",x,", ",old,").replace(",y,", ",new,")
STEPS = STEPS.replace("suite", "family")


def test_a_run_that_a_filter_empties_is_missing_and_a_policy_is_absent(desk):
    table = desk.read(STEPS, where="step=2e2")
    assert desk.tallies(table) == {"a": "2/10 0/0"}
    for said in ("--where step=2e2 keeps 1 of 5 rows", 'leaves out "b"', 'no row of run 2 of "a"'):
        assert any(said in note for note in table.notes)


def test_a_file_that_a_filter_empties_is_absent_and_named(desk):
    files = [desk.write(f"step,success\n{step},1\n", f"{step}.csv") for step in (1, 2)]
    table = desk.table(*files, where="step=2")
    assert desk.tallies(table) == {"2": "1/1"}
    assert any(note.startswith("1.csv: no row passes --where step=2") for note in table.notes)
    with pytest.raises(InputError, match=r"1\.csv: no row passes"):
        desk.table(*files, where="step=2", run="file")


def test_a_filter_may_choose_runs_and_cells(desk):
    assert desk.scores(STEPS, where={"step": 100, "run": 2}) == {"a": "3/10", "b": "5/10"}
    table = desk.read(STEPS, where={"step": [100, 300], "family": "NEW"})
    assert desk.tallies(table) == {"b": "4/10 5/10"}
    assert any('leaves out "a"' in note for note in table.notes)


def test_a_seed_that_a_filter_empties_is_still_asked_about(desk):
    text = "seed,step,success\n1,100,0.5\n1,200,0.6\n2,100,0.7\n"
    assert "could be a reset or a training run" in desk.refusal(text, trials=10, where="step=200")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"by": "polcy"}, 'Did you mean "policy"'),
        ({"where": "step=5"}, "has 100, 200"),
        ({"where": "step>=5"}, "not COL=VALUE"),
        ({"by": "run", "run": "run"}, "one meaning"),
        ({"by": "successes", "success": "successes"}, "one meaning"),
        ({"same_runs": "light", "where": "step=100"}, "not a factor"),
        ({"pool": "famly"}, 'Did you mean "family"'),
        ({"pool": "run", "run": "run"}, "one meaning"),
        ({"records": "a"}, ".json"),
        ({"run": ["run", "step"]}, "one value"),
        ({"by": [None]}, "--by cannot be None"),
        ({"trials": 0}, "no number of trials"),
        ({"sheet": "a"}, "xlsx"),
        ({"metrics": "step"}, "one row a trial"),
    ],
)
def test_wrong_flags_name_their_mend(desk, flags, cause):
    assert cause in desk.refusal(STEPS, **flags)


@pytest.mark.parametrize("row", [",1,1,1", "a,,2,1", "a,1,,1"])
def test_a_blank_key_is_refused_with_its_row(desk, row):
    message = desk.refusal(f"policy,run,reset,success\na,1,1,1\n{row}\na,1,3,0\n")
    assert "row 3" in message
    assert "blank" in message


def test_a_blank_level_is_not_pooled_with_a_named_one(desk):
    assert '"variant" is blank' in desk.refusal("policy,variant,success\na,,1\na,big,0\n")


def test_files_are_named_by_what_tells_them_apart(desk):
    act, dp = (
        desk.write("reset,success\n1,1\n2,0\n", f"{name}/eval.csv") for name in ("act", "dp")
    )
    assert list(desk.tallies(desk.table(act, dp))) == ["act", "dp"]
    assert list(desk.tallies(desk.table(f"ours={act}", dp))) == ["ours", "dp"]
    with pytest.raises(InputError, match="given twice"):
        desk.table(act, f"./{act}")


def test_files_of_one_name_are_runs_only_when_declared(desk):
    files = [f"act={desk.write(f'reset,success{chr(10)}{n},1', f's{n}.csv')}" for n in (1, 2)]
    with pytest.raises(InputError, match="--run file"):
        desk.table(*files)
    assert desk.table(*files, run="file").cells[0].runs == ("s1", "s2")


def test_files_with_policy_columns_are_never_merged(desk):
    sim, real, other = (
        desk.write(f"policy,success\n{policy},1\n", f"{name}.csv")
        for name, policy in (("sim", "a"), ("real", "a"), ("other", "b"))
    )
    assert list(desk.tallies(desk.table(sim, real))) == ["a, sim", "a, real"]
    assert list(desk.tallies(desk.table(sim, other))) == ["a", "b"]


def test_files_without_names_may_be_the_runs_of_one_condition(desk):
    files = [desk.write(f"success\n1\n{n}\n", f"s{n}.csv") for n in (0, 1)]
    assert desk.tallies(desk.table(*files, run="file")) == {"": "1/2 2/2"}


def test_counts_stand_beside_files(desk):
    table = desk.table(desk.write("success\n1\n0\n", "a.csv"), "b=1/4", "b=2/4")
    assert desk.tallies(table) == {"a": "1/2", "b": "1/4 2/4"}
