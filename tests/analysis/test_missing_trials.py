"""Pending, excluded and failed-to-run trials, and cells that are not there."""

from dataclasses import replace

import numpy as np
import pytest

from robotrial import stats
from robotrial.errors import InputError
from robotrial.protocol.schema import Contrast

MODES = ["confirmatory", "progress", "pilot", "exploratory"]


@pytest.mark.parametrize("last", ["E", "."])
def test_a_confirmatory_cell_with_a_trial_to_come_is_missing(build, last):
    rows = {"a task=x": "111", "a task=y": "110", "b task=x": "100", "b task=y": "11" + last}
    results = build.results(*map(build.cell, rows, rows.values()), mode="confirmatory")
    cell = results.cells[3]
    assert (cell.successes, cell.trials, cell.errors + cell.pending) == (2, 2, 1)
    assert not cell.complete
    assert {cell.mean, cell.lower, cell.upper, cell.bootstrap} == {None}
    assert cell.runs[0].mean == 1
    assert [average.mean for average in results.averages] == [5 / 6, None]
    assert [contrast.estimate for contrast in results.contrasts] == [-2 / 3, None, None]


@pytest.mark.parametrize("mode", MODES[1:])
def test_otherwise_one_run_is_shown_on_its_trials_so_far(build, mode):
    results = build.results(build.cell("ACT", "101"), build.cell("DP", "11."), mode=mode)
    act, dp = results.cells
    assert (act.mean, dp.mean, dp.trials, dp.pending, dp.complete) == (2 / 3, 1, 2, 1, False)
    assert (dp.lower, dp.upper) == pytest.approx(stats.clopper_pearson(2, 2))
    (contrast,) = results.contrasts
    assert (contrast.estimate, contrast.pairs) == (0.5, (1, 1, 0, 0))
    assert [(side.successes, side.trials) for side in contrast.sides] == [(2, 2), (1, 2)]
    notes = " ".join(results.notes)
    assert 'outcome so far: "DP"' in notes
    assert "paired on the resets where every side has a value" in notes


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rows", [[(10, 10), (6, 10), (0, 0)], "11 10 ..", "11 10 1.", ".."])
def test_the_runs_that_remain_are_never_averaged(build, mode, rows):
    results = build.results(build.cell("a", rows), build.cell("b", "10"), mode=mode)
    cell = results.cells[0]
    assert (cell.complete, cell.mean, cell.sd) == (False, None, None)
    assert results.contrasts[0].estimate is None


def test_a_policy_that_lacks_a_task_has_no_average(build):
    names = ("a task=x", "a task=y", "b task=x")
    results = build.results(*(build.cell(name, "10") for name in names))
    assert [average.mean for average in results.averages] == [0.5, None]
    assert [contrast.estimate for contrast in results.contrasts] == [0, None]
    assert any("a cell that it needs has no trials" in note for note in results.notes)


def test_an_exclusion_leaves_the_denominator_with_its_pair(build):
    results = build.results(build.cell("a", "1101"), build.cell("b", "x100"), mode="confirmatory")
    assert [(c.trials, c.excluded, c.complete) for c in results.cells] == [
        (4, 0, True),
        (3, 1, True),
    ]
    assert results.contrasts[0].pairs == (1, 0, 1, 1)
    assert any(note.startswith("1 excluded trial") for note in results.notes)


@pytest.mark.parametrize(
    ("rows", "keys", "trials"),
    [("x10 110", "pq", [5, 5]), ("x10 110", "uv", [5, 6]), ("x10 x10", "uv", [4, 4])],
)
def test_between_trainings_only_a_whole_reset_loses_its_pair(build, rows, keys, trials):
    cells = build.cell("a", "100 111", keys="pq"), build.cell("b", rows, keys=keys)
    assert [side.trials for side in build.results(*cells).contrasts[0].sides] == trials


def test_an_exclusion_spares_the_cells_that_it_is_only_averaged_with(build):
    rows = {"a lag=on": "x10", "b lag=on": "100", "a lag=off": "110", "b lag=off": "010"}
    asked = [Contrast(compare={"policy": ["a", "b"]}), Contrast(where={"policy": "a"})]
    results = build.results(*map(build.cell, rows, rows.values()), contrasts=asked)
    assert [c.estimate for c in results.contrasts[:2]] == [5 / 12, 7 / 12]


@pytest.mark.parametrize("rows", ["xx", "x1"])
def test_a_claim_with_no_pair_left_is_inconclusive(build, rows):
    claims = [build.claim(compare={"policy": ["a", "b"]})]
    cells = build.cell("a", rows), build.cell("b", "1x")
    results = build.results(*cells, mode="confirmatory", claims=claims)
    assert (results.verdict, results.claims[0].estimate) == ("inconclusive", None)


def test_a_conclusion_that_rests_on_errors_is_reported(build):
    cells = build.cell("a", "E" * 10 + "1" * 30), build.cell("b", "1" * 40)
    results = build.results(*cells, errors="failures")
    without = results.without_errors
    assert [(r.cells[0].trials, r.cells[0].errors) for r in (results, without)] == [
        (40, 10),
        (30, 10),
    ]
    assert [r.contrasts[0].pairs for r in (results, without)] == [(30, 10, 0, 0), (30, 0, 0, 0)]
    assert "goes from a clear positive difference to no difference shown" in results.notes[0]


def test_a_conclusion_that_does_not_is_reported_too(build):
    results = build.results(build.cell("a", "E110"), build.cell("b", "1110"), errors="failures")
    assert "No conclusion changes" in results.notes[0]
    assert build.results(build.cell("a", "110"), errors="failures").without_errors is None


@pytest.mark.parametrize(
    "change",
    [
        {"counts": np.array([[0, 3, 0, 0, 0]])},
        {"resets": np.array([0, 1])},
        {"resets": np.array([0, 1, 1])},
        {"run_keys": ("p", "q")},
        {"metrics": {"steps": np.ones((1, 2))}},
        {"levels": {"policy": "b"}},
    ],
)
def test_a_table_that_contradicts_itself_is_refused(build, change):
    with pytest.raises(InputError, match=r"disagree|twice|two cells"):
        build.results(replace(build.cell("a", "110"), **change), build.cell("b", "110"))
