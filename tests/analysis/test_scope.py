"""What a result covers: which tasks, and how many collapsed trainings."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from scipy.stats import ttest_1samp

from robotrial import score
from robotrial.analysis import analyse
from robotrial.analysis.table import TrialTable
from robotrial.errors import InputError
from robotrial.protocol.schema import Analysis
from robotrial.report import results_text
from robotrial.report.caveats import power_warnings

PAIR = {"policy": ["new", "old"]}


def said(results):
    return " ".join(results_text(results).split())


def over_tasks(build, gains, tasks, confidence=0.95, **selectors):
    cells = tuple(
        build.cell(f"{policy} task=t{task}", [(k, 100)])
        for task, gain in enumerate(gains)
        for policy, k in (("new", 40 + gain), ("old", 40))
    )
    settings = Analysis(tasks=tasks).model_copy(update={"confidence": confidence})
    claims = [build.claim(compare=PAIR, **selectors)]
    table = TrialTable(("policy", "task"), cells, "task")
    return analyse(table, mode="confirmatory", claims=claims, settings=settings)


def test_a_gain_on_these_tasks_need_not_hold_for_others(build):
    gains = (50, 40, -10, 0, -5)
    fixed, sample = (over_tasks(build, gains, tasks) for tasks in ("fixed", "sample"))
    assert (fixed.verdict, sample.verdict) == ("supported", "refuted")
    assert "on these tasks" in said(fixed)
    assert "for tasks like these" in said(sample)
    assert "on these tasks" not in said(sample)
    (claim,) = sample.claims
    expected = ttest_1samp([gain / 100 for gain in gains], 0).confidence_interval()
    assert (claim.lower, claim.upper) == pytest.approx(expected)
    assert claim.estimate == fixed.claims[0].estimate
    assert (claim.tasks, claim.clustered_by) == ("sample", ("task",))
    assert sample.cells == fixed.cells
    assert over_tasks(build, gains, "sample", 1 - 1e-9).claims[0].lower == -1


def test_tasks_that_agree_by_chance_earn_no_narrower_interval(build):
    fixed, sample = (over_tasks(build, (5, 5, 5), t).claims[0] for t in ("fixed", "sample"))
    assert (sample.lower, sample.upper) == (fixed.lower, fixed.upper)


def test_a_claim_in_one_task_is_about_that_task(build):
    both = (over_tasks(build, (50, 0), t, where={"task": "t0"}) for t in ("fixed", "sample"))
    fixed, sample = (results.claims[0] for results in both)
    assert fixed == sample
    assert fixed.tasks is None


def test_score_takes_tasks_as_a_sample(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("task,successes,trials\na,5,50\nb,45,50\nc,20,50\n")
    (fixed,), (sample,) = (score(path, tasks=tasks).averages for tasks in ("fixed", "sample"))
    assert sample.lower < fixed.lower - 0.2
    assert "nothing here is an average over tasks" in " ".join(score("5/9", tasks="sample").notes)
    with pytest.raises(InputError, match="fixed or sample"):
        score(path, tasks="task")


def trained(build, *rules, new=(75, 74, 76), old=(60, 61, 59), keys=None, **selectors):
    cells = [
        build.cell(policy, [(10 * k, 1000) for k in runs], keys=keys)
        for policy, runs in (("new", new), ("old", old))
    ]
    claim = build.claim(*rules, **(selectors or {"compare": PAIR}))
    return build.results(*cells, mode="confirmatory", claims=[claim])


def test_a_claim_across_trainings_says_what_collapse_would_erase_it(build):
    results = trained(build)
    collapse = results.claims[0].collapse
    assert (collapse.share, collapse.chance_missed) == pytest.approx((0.2, 0.512))
    assert (collapse.levels, collapse.runs, collapse.runs_needed) == ({"policy": "new"}, 3, 14)
    assert "if 20% of the trainings of new failed outright" in said(results)
    assert "in 51% of studies. It takes 14" in said(results)


def test_the_share_is_that_of_the_better_side_and_goes_to_the_rules_bound(build):
    mirrored = trained(build, "upper < 0", "upper >= 0", compare={"policy": ["old", "new"]})
    assert mirrored.claims[0].collapse == trained(build).claims[0].collapse
    assert "trainings of new failed" in said(mirrored)
    assert trained(build, "lower > 0.06").claims[0].collapse.share == pytest.approx(0.12)
    level = trained(build, "lower > 0.45", where={"policy": "new"})
    assert level.claims[0].collapse.share == pytest.approx(0.4)


@pytest.mark.parametrize("design", [{"new": (75,)}, {"keys": "abc"}, {"new": (50, 51, 49)}])
def test_no_collapse_is_given_where_none_could_erase_the_claim(build, design):
    results = trained(build, **design)
    assert results.claims[0].collapse is None
    assert "collapse" not in said(results)


def test_a_sample_of_tasks_needs_only_one_episode_of_each(build):
    outcomes = {"new": "1111111101", "old": "0010000100"}
    cells = tuple(
        build.cell(f"{policy} task=t{task}", outcome)
        for policy, row in outcomes.items()
        for task, outcome in enumerate(row)
    )
    (claim,) = analyse(
        TrialTable(("policy", "task"), cells, "task"),
        mode="confirmatory",
        claims=[build.claim(compare=PAIR)],
        settings=Analysis(tasks="sample", bootstrap_draws=100),
    ).claims
    assert claim.lower == pytest.approx(ttest_1samp([1] * 7 + [0] * 3, 0).confidence_interval().low)


def test_the_top_of_a_report_repeats_the_plans_warnings(build):
    plans = [{"warning": "Claim x is out of reach."}, {"warning": None}, {}]
    frozen = SimpleNamespace(lock=SimpleNamespace(plan={"claims": plans}))
    results = replace(trained(build), caveats=power_warnings(frozen))
    assert results_text(results).split("\n\n")[1] == "Known at the freeze: Claim x is out of reach."
