import json

import numpy as np
import pytest
from scipy import stats as scipy_stats

from robotrial.analysis.estimation import Question, estimate
from robotrial.analysis.pairing import Term
from robotrial.analysis.samples import Sample
from robotrial.protocol.schema import Analysis

NAN = np.nan


@pytest.fixture
def measured(build):
    def cell(name, values, rows=None):
        values = np.array(values, dtype=float, ndmin=2)
        rows = rows or ["1" * values.shape[1]] * len(values)
        return build.cell(name, rows, metrics={"drift": values})

    return cell


def test_a_metric_gets_t_intervals_and_each_comparison(build, measured):
    a, b = np.random.default_rng(0).normal(0, 0.001, (2, 12))
    results = build.results(measured("a", a), measured("b", b), metrics=["drift"])
    cell = results.metrics[0].cells[0]
    assert (cell.lower, cell.upper) == pytest.approx(
        scipy_stats.ttest_1samp(a, 0).confidence_interval()
    )
    assert [contrast.metric for contrast in results.contrasts] == ["success", "drift"]
    drift = results.contrasts[1]
    assert (drift.lower, drift.upper) == pytest.approx(
        scipy_stats.ttest_rel(b, a).confidence_interval()
    )
    assert (drift.pairs, drift.sides[0].successes) == (None, None)


def test_trials_without_a_value_are_left_out_and_counted(build, measured):
    cells = measured("a", [1, 2, NAN, 4, 99], "1101x"), measured("b", [2, 5, 7, np.inf, 1])
    results = build.results(*cells, metrics=["drift"])
    first = results.metrics[0].cells[0]
    assert (first.trials, first.missing, first.mean) == (3, 1, pytest.approx(7 / 3))
    assert results.contrasts[1].estimate == 2
    assert any("no finite value in 2 of 9 trials" in note for note in results.notes)


def test_a_run_without_values_leaves_its_cell_without_a_mean(build, measured):
    results = build.results(measured("a", [[1, 2], [NAN, NAN], [3, 5]]), metrics=["drift"])
    (cell,) = results.metrics[0].cells
    assert (cell.mean, cell.sd, cell.run_means) == (None, None, (1.5, None, 4))


@pytest.mark.parametrize("rows", ["10", [(1, 2)]])
def test_a_metric_that_was_never_recorded_supports_nothing(build, rows):
    claims = [build.claim(metric="drift")]
    options = {"mode": "confirmatory", "claims": claims, "metrics": ["drift"]}
    results = build.results(build.cell("a", rows), **options)
    assert (results.verdict, results.metrics[0].cells[0].missing) == ("inconclusive", 2)


def test_one_value_has_no_interval_and_bounds_nothing(build, measured):
    claims = [build.claim("lower > 0", "upper < 0", metric="drift")]
    results = build.results(measured("a", [3.0]), mode="confirmatory", claims=claims)
    (claim,) = results.claims
    assert (claim.estimate, claim.lower, claim.upper) == (3, None, None)
    assert results.verdict == "inconclusive"
    json.dumps(results.to_json(), allow_nan=False)


@pytest.mark.parametrize(
    ("a", "b", "tie"),
    [(0.3, 0.2, "0.1"), (0.1 + 0.2, 0.3, "0"), (1000.3, 1000.2, "0.1"), (3e-20, 2e-20, "1e-20")],
)
def test_float_noise_does_not_decide_a_tie(build, measured, a, b, tie):
    rule = f"estimate == {tie}"
    claims = [build.claim(rule, f"not ({rule})", metric="drift", compare={"policy": ["a", "b"]})]
    varied = measured("a", [a, 2 * a, 0]), measured("b", [b] * 3)
    assert build.results(*varied, mode="confirmatory", claims=claims).verdict == "supported"
    constant = measured("a", [a] * 7), measured("b", [b] * 7)
    results = build.results(*constant, mode="confirmatory", claims=claims)
    (claim,) = results.claims
    assert claim.lower == claim.estimate == claim.upper == float(tie)
    assert any("deciding interval has zero width" in note for note in results.notes)


def test_any_matrix_with_gaps_can_be_estimated(build):
    differences = np.array([[1.0, NAN, 3.0], [4.0, 5.0, 9.0], [NAN, NAN, 1.0]])
    term = Term(Sample.of_values(build.cell("a", "111 111 111"), differences))
    (finding,) = estimate([Question("drift", (term,), "numeric")], Analysis(bootstrap_draws=200))
    assert finding.estimate == (2 + 6 + 1) / 3
    assert finding.lower < finding.bootstrap[0] < 3 < finding.bootstrap[1] < finding.upper


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_values_too_large_to_square_bound_nothing(build, measured):
    claims = [build.claim("not upper >= 1", "upper >= 1", metric="drift")]
    results = build.results(measured("a", [0, 1e200, 2]), mode="confirmatory", claims=claims)
    assert (results.verdict, results.claims[0].upper) == ("refuted", None)
