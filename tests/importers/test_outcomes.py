import pytest

from robotrial import InputError
from robotrial.analysis.table import TrialStatus

COUNTS = "policy,successes,trials,success_rate\na,9,10,0.90\nb,2,3,0.67\n"


def test_each_status_stays_apart(desk):
    table = desk.read("policy,status\na,success\na,no\na,Error\na,excluded\na,pending\na,\n")
    assert table.cells[0].counts.tolist() == [[1, 1, 1, 1, 2]]
    assert any("row 7" in note for note in table.notes)


@pytest.mark.parametrize("word", ["sucess", "0.998", "2", "x", "timeout", "n/a", "-1"])
def test_an_unknown_outcome_is_refused_with_its_row(desk, word):
    assert f'trials.csv, row 3: "{word}"' in desk.refusal(f"policy,success\na,1\na,{word}\na,0\n")


@pytest.mark.parametrize(
    ("column", "fine", "broken"),
    [("status", "done", "crashed"), ("error", "", "CUDA out of memory"), ("error", "0", "1")],
)
def test_an_error_beside_the_outcome_overrules_a_stale_flag(desk, column, fine, broken):
    (cell,) = desk.read(f"success,{column}\n1,{fine}\n1,{broken}\n0,{fine}\n").cells
    assert cell.counts.tolist() == [[1, 1, 1, 0, 0]]


def test_a_measured_error_is_no_status(desk):
    assert desk.scores("success,error\n1,0.02\n0,0.4\n") == {"trials": "1/2"}


def test_a_success_value_lists_what_failed_and_keeps_blanks_and_errors(desk):
    text = "policy,code\na,S\na,s\na,G\na,\na,error\n"
    table = desk.read(text, success="code", success_value="S")
    assert table.cells[0].counts.tolist() == [[1, 2, 1, 0, 1]]
    assert any('"G" (1)' in note for note in table.notes)
    assert 'No outcome is "Z"' in desk.refusal(text, success="code", success_value="Z")
    assert "row 7" in desk.refusal(text + "a,success\n", success="code", success_value="S")


def test_wide_rows_give_a_policy_and_a_metric_for_each_column(desk):
    text = "reset,a_success,b_success,a_time,b_time\n1,1,1,5,7\n2,0,,6,\n"
    assert desk.scores(text, **desk.choices(text)[0]) == {"a": "1/2", "b": "1/1"}
    table = desk.read(text, success=["old=a_success", "new=b_success"], metrics="time")
    assert desk.tallies(table) == {"old": "1/2", "new": "1/1"}
    assert [cell.metrics["time"][0, 0] for cell in table.cells] == [5, 7]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("successes,trials\n2,3", {}),
        ("successes,failures\n2,1", {}),
        ("success,n\n2,3", {}),
        ("result\n2/3", {}),
        ("success\n2/3 (67%)", {}),
        ("success_rate\n66.7% (2/3)", {}),
        ("status,success_rate\nfinished,0.67", {"trials": 3.0}),
        ("success\n2", {"trials": 3}),
        ("success\n0.6666666865348816", {"trials": 3}),
        ("success_rate;episodes\n0,67;3", {}),
        ("success_rate\n66.7", {"trials": 3}),
        ("won\n66.7 %", {"trials": 3, "success": "won"}),
        ("Success (%),Trials\n67,3", {}),
    ],
)
def test_counts_and_rates_in_any_form(desk, text, flags):
    assert desk.scores(text, **flags) == {"trials": "2/3"}


def test_a_blank_count_is_pending_and_errors_are_among_the_trials(desk):
    (cell,) = desk.read("run,successes,errors,trials\n1,5,2,10\n2,,,10\n").cells
    assert cell.counts.tolist() == [[3, 5, 2, 0, 0], [0, 0, 0, 0, 10]]


def test_a_rate_with_too_few_digits_for_its_trials_is_noted(desk):
    table = desk.read("policy,success_rate\na,0.926\nb,0.93\n", trials=500)
    assert desk.tallies(table) == {"a": "463/500", "b": "465/500"}
    assert any("rates in row 3 are taken as exact" in note for note in table.notes)


def test_the_whole_column_says_whether_one_is_a_rate(desk):
    text = "step,success\n1,0.5\n2,1.0\n"
    assert desk.scores(text, trials=10, where="step=2") == {"trials": "10/10"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("success,trials\n0.85,10", "8.5 successes"),
        ("success,trials\n0.3,7", "no whole count"),
        ("success,trials\n0.33,440", "no whole count"),
        ("success,trials\n1,10", "one success or a rate of 100%"),
        ("policy,success,total\na,1,10\nb,0,10", "one success or a rate of 100%"),
        ("policy,success\na,1/2\nb,1/2 (60%)", "not successes of trials"),
        ("success %,trials\n0.9,1000", "nothing above 1"),
        ("success_rate\n1.0", "--trials"),
        ("success_rate,trials\n120,10", "not a rate"),
        ("successes,trials\n11,10", "more than the 10 trials"),
        ("successes,trials\n-1,10", "not a count"),
        ("successes,trials\n1.5,10", "not a count"),
        ("successes;trials\n1.000;2.000", "not a count"),
        ("successes,trials\n1,1e30", "not a count"),
        ("successes,trials\n1,", "trials is blank"),
        ("successes,failures,trials\n1,2,4", "do not make 4"),
        ("success,trials\n1/2,3", "not of 3 trials"),
        ("policy,successes,trials\na,1,2\na,1,2", "repeats a key"),
    ],
)
def test_counts_that_cannot_be_right_are_refused(desk, text, cause):
    assert cause in desk.refusal(text)


@pytest.mark.parametrize(
    "total",
    [
        "Overall,11,13,0.846",
        "Combined,11,13,",
        "TOTAL,11,13,",
        "All,11,13,85%",
        "Mean,5.5,6.5,0.783",
    ],
)
def test_a_total_row_is_checked_and_set_aside(desk, total):
    table = desk.read(COUNTS + total)
    assert desk.tallies(table) == {"a": "9/10", "b": "2/3"}
    assert any("set aside row 4" in note for note in table.notes)


@pytest.mark.parametrize("total", ["Total,12,13,", "Total,11,14,", "Total,11,13,0.5", "All,9,13,"])
def test_a_wrong_total_is_refused(desk, total):
    assert "row 4: this summary row" in desk.refusal(COUNTS + total)


def test_subtotals_cover_the_rows_that_share_their_labels(desk):
    text = "policy,run,successes,trials\na,1,1,4\na,2,2,4\na,total,3,8\nb,1,4,4\nb Total,,4,4\n"
    assert desk.scores(text) == {"a": "1/4 2/4", "b": "4/4"}


def test_subtotals_of_single_trials_may_be_ratios(desk):
    text = "policy,success\na,1\na,0\na Total,1/2\nb,1\nb,0\nb Total,1/2\n"
    assert desk.scores(text) == {"a": "1/2", "b": "1/2"}


def test_levels_that_only_sound_like_totals_stay(desk):
    counts = "condition,successes,trials\nnone,9,10\nall,4,10\n"
    assert desk.scores(counts) == {"none": "9/10", "all": "4/10"}
    trials = "level,method,success\naverage,mean,1\nhard,mean,0\naverage,max,1\n"
    assert desk.scores(trials) == {"mean": "1/2", "max": "1/1"}


def test_a_rate_column_is_checked_against_counts_and_against_trials(desk):
    assert 'row 3: column "success_rate" says "0.77"' in desk.refusal(COUNTS.replace("67", "77"))
    trials = "policy,success,success_rate\na,1,0.5\na,0,0.5\n"
    assert desk.scores(trials) == {"a": "1/2"}
    assert "1 of 2 is 0.5" in desk.refusal(trials.replace("0.5", "0.6"))


def test_a_mean_of_rates_is_set_aside_by_its_label(desk):
    text = "policy,success_rate\na,0.4\nb,0.7\nMacro average,0.55"
    assert desk.scores(text, trials=10) == {"a": "4/10", "b": "7/10"}


@pytest.mark.parametrize("row", ["Available aggregate,11,13,", "All 2 policies,11,13,"])
def test_a_label_that_may_be_a_summary_is_asked_about_if_its_numbers_could_be(desk, row):
    summary, condition = desk.choices(COUNTS + row)
    assert desk.scores(COUNTS + row, **summary) == {"a": "9/10", "b": "2/3"}
    assert len(condition["where"]) == 3


def test_an_average_under_a_longer_label_is_not_one_more_task(desk):
    text = "task,success_rate\nlift,0.1\nstack,0.5\nTask average,0.3"
    assert len(desk.read(text, trials=10, **desk.choices(text, trials=10)[0]).cells) == 2


def test_a_sum_without_any_label_is_refused_with_its_row(desk):
    assert 'row 4: column "policy" is blank' in desk.refusal(COUNTS + ",11,13,")


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (COUNTS + "c,11,13,", {}),
        ("policy,success\nboth,11/13\na,9/10\nb,2/3", {}),
        (COUNTS + "c,10,13,", {}),
        (COUNTS + "c,,13,", {}),
        (COUNTS + "total,11,13,", {"where": {"policy": ["a", "b", "total"]}}),
        ("policy,successes\na,2\nb,3\nc,5", {"trials": 10}),
        ("policy,success_rate\na,0.4\nb,0.6\nc,0.5", {"trials": 10}),
        ("policy,success_rate\na,0.4\nb,0.6\nmean pooling,0.9", {"trials": 10}),
        ("policy,successes,trials\n10,1,4\n20,2,4\n30,3,8", {}),
    ],
)
def test_no_row_is_set_aside_by_its_arithmetic(desk, text, flags):
    assert len(desk.read(text, **flags).cells) == 3


@pytest.mark.parametrize(
    ("column", "mark", "plain", "status"),
    [
        ("status", "pending", "", TrialStatus.PENDING),
        ("excluded", "true", "false", TrialStatus.EXCLUDED),
        ("exclusion_reason", "bumped the table", "", TrialStatus.EXCLUDED),
        ("error", "timeout", "[]", TrialStatus.ERROR),
    ],
)
def test_a_trial_marked_as_having_no_outcome_is_no_failure(desk, column, mark, plain, status):
    (cell,) = desk.read(f"policy,success,{column}\na,0,{mark}\na,1,{plain}\n").cells
    assert cell.counts[0, [TrialStatus.FAILURE, TrialStatus.SUCCESS, status]].tolist() == [0, 1, 1]


def test_no_value_is_not_a_failure_code(desk):
    refusal = desk.refusal("policy,code\na,S\na,N/A\n", success="code", success_value="S")
    assert 'row 3: "N/A" in column "code" is not an outcome' in refusal


def test_two_rules_for_success_are_not_two_policies(desk):
    text = "episode,success_once,success_at_end\n0,1,0\n1,1,1\n"
    assert {"success": ["success_once"]} in desk.choices(text)
    assert desk.scores(text, success="success_at_end") == {"trials": "1/2"}


def test_a_stage_is_not_taken_for_the_outcome_beside_it(desk):
    text = "result,grasp_success\nfailure,1\nsuccess,1\n"
    assert '"result", "grasp_success" could be the outcome' in desk.refusal(text)
    assert desk.scores(text, success="result") == {"trials": "1/2"}
    assert desk.scores(text.replace("failure,1", "failure,0")) == {"trials": "1/2"}


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("success,exception\n1,\n0,CUDA\n0,3", [0, 1, 2, 0, 0]),
        ("success,exclusion_reason\n1,\n0,1\n0,2", [0, 1, 0, 2, 0]),
        ("success,error\n1,2 mm\n0,inf\n0,n/a", [2, 1, 0, 0, 0]),
        ("success,error\n1,\N{EN DASH}\n1,No error\n1,<NA>\n0,504 Timeout", [0, 3, 1, 0, 0]),
        ("trial,success,error\n1,1,0\n2,0,1\n3,0,1\nTotal,1,2", [0, 1, 2, 0, 0]),
        ("outcome,error\nsuccess,\nexcluded,camera unplugged", [0, 1, 0, 1, 0]),
        ("success,status,error\n1,,\n0,excluded,camera unplugged", [0, 1, 0, 1, 0]),
    ],
)
def test_marks_beside_the_outcome_as_people_write_them(desk, text, counts):
    assert desk.read(text).cells[0].counts.tolist() == [counts]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("success,error\n1,\n0,CUDA\n0,137", 'messages, as "CUDA", and numbers, as "137"'),
        ("run,successes,trials,excluded\n1,5,10,no\n2,0,10,yes", 'row 3: "yes"'),
        ("run,successes,trials,status\n1,,10,pending\n2,0,10,crashed", 'row 3: "crashed"'),
        ("success_rate,failures,trials\n0.5,2,10", "do not make 10"),
        ("success,failures\n5/10,2", "do not make 10"),
    ],
)
def test_a_column_that_casts_doubt_on_the_outcomes_is_not_passed_over(desk, text, cause):
    assert cause in desk.refusal(text)


@pytest.mark.parametrize("first", ["trial", "episode"])
@pytest.mark.parametrize(
    "foot", ["Success rate,,1", "Total successes,,2", "Success %,a,100", "Mean,a,1", "SD,a,0"]
)
def test_a_summary_below_single_trials_is_no_trial(desk, first, foot):
    assert desk.scores(f"{first},policy,success\n1,a,1\n2,a,1\n{foot}") == {"a": "2/2"}


def test_statistics_of_runs_are_no_runs(desk):
    text = "seed,success_rate\n1,0.8\n2,0.6\nmean,0.7\nmedian,0.7\nstd,0.1\n"
    assert desk.scores(text, run="seed", trials=10) == {"trials": "8/10 6/10"}
    assert desk.scores("placement,success\nmin,1\nstd,0\nmax,1\n") == {"trials": "2/3"}
    assert desk.scores("speed,success\n1,1\nmax,0\nmax,1\nall,0\nall,0\n") == {"trials": "2/5"}


def test_a_name_of_both_counts_and_percentages_is_refused(desk):
    with pytest.raises(InputError, match="could hold counts or percentages"):
        desk.scores("policy,pc_successes,n\nact,55,200\ndp,70,200")


def test_a_number_of_trials_fills_blanks_and_overrules_no_column(desk):
    text = "policy,successes,trials\na,1,10\nb,0,\n"
    assert desk.scores(text, trials=10) == {"a": "1/10", "b": "0/10"}
    for given in (1, 20):
        refusal = desk.refusal(text, trials=given)
        assert f'row 2: column "trials" says "10", but --trials says {given}' in refusal
    summed = "policy,successes,trials\na,9,10\nb,3,10\nTotal,12,20\n"
    assert desk.scores(summed, trials=10) == {"a": "9/10", "b": "3/10"}
    assert desk.scores("Trials,success\n1,1\n2,0\n", trials=1) == {"trials": "1/2"}


@pytest.mark.parametrize("whole", ["success_rate", "task_success_rate"])
def test_the_rates_of_stages_are_not_policies(desk, whole):
    text = f"grasp_success_rate,lift_success_rate,{whole},trials\n0.9,0.7,0.5,10\n"
    assert {"success": [whole]} in desk.choices(text)
    assert desk.scores(text, success=whole) == {"trials": "5/10"}
    assert desk.scores(text, success="grasp_success_rate") == {"trials": "9/10"}


@pytest.mark.parametrize(
    "text",
    [
        "success,baseline_success\n1,0\n0,0",
        "success,is_success\n1,0\n0,0",
        "success,result\n1,failure\n0,failure",
        "successes,ours_successes,trials\n3,4,5",
        "success_rate,sr,trials\n0.2,0.4,5",
        "a_success,b_success\n1,1\n0,0",
    ],
)
def test_no_outcome_is_chosen_over_a_rival(desk, text):
    for name in text.split("\n")[0].removesuffix(",trials").split(","):
        assert {"success": [name]} in desk.choices(text)


@pytest.mark.parametrize(
    "text",
    [
        "success,time_to_success\n1,3.5\n0,",
        "success,success_note\n1,clean\n0,slipped",
        "success_rate,success_rate_std,trials\n0.5,0.12,2",
    ],
)
def test_what_cannot_be_an_outcome_raises_no_question_and_is_named(desk, text):
    table = desk.read(text)
    assert desk.tallies(table) == {"trials": "1/2"}
    assert f'makes another column the outcome: "{text.split()[0].split(",")[1]}"' in table.notes[0]


def test_a_column_named_trials_only_numbers_ticks(desk):
    assert desk.scores("Trials,Success\n1,✓\n2,✗\n3,✔\ufe0f\n") == {"trials": "2/3"}
    assert desk.scores("Trials,Success\n1,yes\n2,0\n3,1\n") == {"trials": "2/3"}


@pytest.mark.parametrize(
    ("rows", "score"),
    [
        ("max,0", "1/3"),
        ("SE,1\nSW,0", "2/4"),
        ("min,0\nmax,1\nmean,0.5", "1/2"),
        ("Minimum,\nMaximum,", "1/2"),
        ("Median,0.5\nStd (n-1),0.71", "1/2"),
        ("Successes,1\nFailures,1\nTrials,2", "1/2"),
    ],
)
def test_a_reset_may_be_named_like_a_statistic(desk, rows, score):
    table = desk.read(f"placement,success\n1,1\n2,0\n{rows}")
    assert desk.tallies(table) == {"trials": score}
    assert table.cells[0].counts.sum() == int(score[-1])


@pytest.mark.parametrize("level", ["all", "max", "median"])
def test_a_level_that_where_names_is_no_summary(desk, level):
    text = f"demos,policy,successes,trials\n10,a,2,10\n{level},a,9,10\n"
    assert desk.scores(text, where=f"demos={level}") == {"a": "9/10"}


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("success,failures\n5/10,dropped twice", [5, 5, 0, 0, 0]),
        ("success_rate,trials,failures\n0.5,10,dropped twice", [5, 5, 0, 0, 0]),
        ("success,errors\n5/10,2", [3, 5, 2, 0, 0]),
        ("success,errors\n5/10,dropped twice", [5, 5, 0, 0, 0]),
        ("successes,trials,error\n5,10,±16%", [5, 5, 0, 0, 0]),
        ("successes,trials,errors,error_message\n5,10,2,CUDA", [3, 5, 2, 0, 0]),
        ("success,error\n1,5px\n0,12px", [1, 1, 0, 0, 0]),
    ],
)
def test_remarks_and_measurements_change_no_count(desk, text, counts):
    assert desk.read(text).cells[0].counts.tolist() == [counts]


@pytest.mark.parametrize(("column", "mark"), [("error", "CUDA"), ("crashed", "yes")])
def test_a_run_that_crashed_is_not_counted_as_failures(desk, column, mark):
    text = f"run,successes,trials,{column}\n1,5,10,\n2,0,10,{mark}"
    assert f'row 3: "{mark}"' in desk.refusal(text)


def test_a_pending_trial_does_not_make_its_reset_a_statistic(desk):
    text = "policy,placement,success\na,1,1\na,max,0\nb,1,1\nb,max,\n"
    assert desk.scores(text) == {"a": "1/2", "b": "1/1"}
