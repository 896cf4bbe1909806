"""Repeated starts, and reset ids that tasks share."""

import numpy as np
import pytest
from scipy import stats as scipy_stats

from robotrial import stats
from robotrial.protocol.schema import Contrast

A_MINUS_B = {"compare": {"policy": ["a", "b"]}}
TENS = np.arange(100) % 10


def rows(outcomes):
    return ["".join(map(str, row.astype(int))) for row in np.atleast_2d(outcomes)]


def ends(results):
    """Every deciding interval, and every detectable effect."""
    estimates = (*results.claims, *results.contrasts)
    runs = (run for cell in results.cells for run in cell.runs)
    means = (cell for metric in results.metrics for cell in metric.cells)
    found = (*estimates, *results.cells, *results.averages, *runs, *means)
    return [*(x for e in found for x in (e.lower, e.upper)), *(e.detectable for e in estimates)]


@pytest.mark.parametrize(
    ("runs", "tasks", "paired", "interval"),
    [
        *((1, 1, True, name) for name in (None, "miettinen-nurminen", "newcombe", "wald")),
        (1, 1, False, None),
        (3, 1, True, None),
        (3, 1, False, None),
        (1, 3, True, None),
        (2, 3, True, None),
    ],
)
@pytest.mark.parametrize("rate", [0.5, 1])
def test_exact_copies_give_the_intervals_of_their_starts(
    build, runs, tasks, paired, interval, rate
):
    def study(copies):
        rng, cells = np.random.default_rng(3), []
        for task in range(tasks):
            for side, policy in enumerate("ab"):
                first = 0 if paired else 1000 * side
                cells.append(
                    build.cell(
                        f"policy={policy} task={task}",
                        rows(np.tile(rng.random((runs, 10)) < rate, copies)),
                        resets=range(first, first + 10 * copies),
                        starts=TENS[: 10 * copies],
                        metrics={"drift": np.tile(rng.normal(size=(runs, 10)), copies)},
                    )
                )
        claims = [build.claim(interval=interval, **A_MINUS_B)]
        return build.results(*cells, claims=claims, metrics=["drift"])

    once, repeated = study(1), study(10)
    assert ends(repeated) == pytest.approx(ends(once), abs=1e-9)
    (claim,), (plain,) = repeated.claims, once.claims
    assert (claim.method, claim.estimate) == (plain.method, plain.estimate)
    assert claim.sides[0].trials == 10 * plain.sides[0].trials
    assert f"clustered by start, with {10 * tasks * (2 - paired)} starts" in claim.why


def test_starts_that_never_repeat_change_nothing(build):
    outcomes = np.random.default_rng(0).random((2, 3, 20)) < 0.6

    def study(**fields):
        cells = (build.cell(p, rows(y), **fields) for p, y in zip("ab", outcomes, strict=True))
        return build.results(*cells)

    assert study(starts=np.arange(20)[::-1], noisy=True) == study()


def test_resets_that_were_never_played_repeat_no_start(build):
    cell = build.cell("a", "101...", starts=np.array([0, 1, 2, -1, -1, -1]))
    assert build.results(cell) == build.results(build.cell("a", "101..."))


def test_the_order_of_resets_does_not_matter(build):
    rng = np.random.default_rng(1)
    outcomes, starts, order = rng.random(40) < 0.5, rng.integers(8, size=40), rng.permutation(40)
    plain = build.cell("a", rows(outcomes), starts=starts)
    mixed = build.cell("a", rows(outcomes[order]), starts=starts[order], resets=list(order))
    assert build.results(mixed) == build.results(plain)


def test_noise_after_the_start_counts_for_something(build):
    outcomes = np.random.default_rng(0).random(100) < 0.5
    (cell,) = build.results(build.cell("a", rows(outcomes), starts=TENS, noisy=True)).cells
    apart, copies = (
        np.ptp(stats.clopper_pearson(outcomes.sum(), 100, design_effect=effect))
        for effect in (1, 10)
    )
    assert apart - 1e-9 <= cell.upper - cell.lower < (apart + copies) / 2


def test_unequal_copies_count_as_kish_says(build):
    starts = np.array([0] * 6 + [1, 1, 2, 3])
    (cell,) = build.results(build.cell("a", "1111110010", starts=starts)).cells
    worth = 10**2 / (36 + 4 + 1 + 1)
    assert cell.lower == pytest.approx(scipy_stats.beta.ppf(0.025, 0.7 * worth, 0.3 * worth + 1))


def test_a_repeat_on_either_side_joins_the_pairs(build):
    a = build.cell("a", "11111111", starts=np.array([0, 0, 1, 1, 2, 2, 3, 3]))
    b = build.cell("b", "00000000", starts=np.array([4, 5, 5, 6, 7, 8, 8, 9]))
    (contrast,) = build.results(a, b, contrasts=[Contrast(**A_MINUS_B)]).contrasts
    assert contrast.lower == pytest.approx(stats.tango(0, 2, 0, 0)[0])


def test_one_start_is_one_trial_unless_something_draws_noise(build):
    def study(noisy):
        starts = np.zeros(20, dtype=int)
        a = build.cell("a", "1" * 20, starts=starts)
        b = build.cell("b", "0" * 19 + str(int(noisy)), starts=starts, noisy=noisy)
        return build.results(a, b, mode="confirmatory", claims=[build.claim(**A_MINUS_B)])

    (still,), (noisy,) = study(False).claims, study(True).claims
    assert (still.lower, still.labels) == (pytest.approx(stats.tango(0, 1, 0, 0)[0]), ())
    assert noisy.lower == pytest.approx(stats.tango(1, 19, 0, 0)[0])
    assert (noisy.verdict, noisy.labels) == ("supported", ("holds for this one start",))


def tasks_of(build, values, firsts, **fields):
    """One policy's success, and a metric, on tasks whose ids begin at `firsts`."""
    cells = (
        build.cell(
            f"policy=a task={task}",
            rows(x > 0),
            resets=range(first, first + len(x)),
            metrics={"drift": x[None]},
            **{name: own[task] for name, own in fields.items()},
        )
        for task, (x, first) in enumerate(zip(values, firsts, strict=True))
    )
    return build.results(*cells, contrasts=[Contrast(metric="drift")])


def test_an_average_over_shared_ids_is_the_t_interval_of_their_means(build):
    values = np.random.default_rng(0).normal(size=(6, 12))
    (mean,) = tasks_of(build, values, [0] * 6).contrasts
    expected = scipy_stats.ttest_1samp(values.mean(axis=0), 0).confidence_interval()
    assert (mean.lower, mean.upper) == pytest.approx(expected)
    assert "reset ids that tasks share" in mean.why
    assert mean.clustered_by == ("reset id",)


@pytest.mark.parametrize("shift", [0, 9])
def test_six_copies_of_a_task_are_about_one_task(build, shift):
    values = np.random.default_rng(0).normal(size=30) + shift
    results = tasks_of(build, [values] * 6, [0] * 6)
    (average,), one = results.averages, results.cells[0]
    assert (average.lower, average.upper) == pytest.approx((one.lower, one.upper), abs=0.02)


def test_partly_shared_ids_lie_between_and_leave_the_bootstrap_alone(build):
    values = np.random.default_rng(0).normal(size=45)

    def mean(firsts):
        return tasks_of(build, [values[:30], values[15:]], firsts).contrasts[0]

    overlapping, apart = mean([0, 15]), mean([0, 100])
    assert overlapping.upper - overlapping.lower > 1.1 * (apart.upper - apart.lower)
    assert (overlapping.estimate, overlapping.bootstrap) == (apart.estimate, apart.bootstrap)


def test_independent_tasks_lose_only_degrees_of_freedom():
    outcomes = np.random.default_rng(0).random((6, 2000, 1, 10)) < 0.5
    blocks = [stats.Block(y, runs=t, resets=t, weight=1 / 6) for t, y in enumerate(outcomes)]
    origins = dict.fromkeys(range(6), stats.Origins(np.arange(10), np.arange(10)))
    apart, shared = (
        np.mean(np.subtract(*stats.crossed_t(blocks, scale="rate", origins=given)[:0:-1]))
        for given in (None, origins)
    )
    assert 1 < shared / apart < scipy_stats.t.ppf(0.975, 9) / scipy_stats.t.ppf(0.975, 54)


def test_chance_repeats_in_many_tasks_do_not_chain_into_one_cluster(build):
    rng = np.random.default_rng(0)
    starts = rng.integers(300, size=(10, 100))
    values = np.take_along_axis(rng.normal(size=(10, 300)), starts, axis=1)
    (repeated,) = tasks_of(build, values, [0] * 10, starts=starts).averages
    (plain,) = tasks_of(build, values, [0] * 10).averages
    assert 1 <= (repeated.upper - repeated.lower) / (plain.upper - plain.lower) < 1.5
