"""Coverage and false-positive rate of each interval, by enumeration or seeded simulation.

    uv run python benchmarks/calibration.py [--studies N] [--only clusters]

Prints the Markdown tables of docs/statistics.md. Exits with 1 if the crossed t, at three runs a
side, fires `lower > 0` in more than 2.5% of null studies on average, or if the analysis does so in
more than 3% for any design with repeated starts or shared reset ids.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Literal

import numpy as np
from scipy.special import expit, ndtri
from scipy.stats import binom

from robotrial import stats
from robotrial.analysis.estimation import Question, deciding_findings
from robotrial.analysis.pairing import Term
from robotrial.analysis.samples import Sample
from robotrial.analysis.table import Cell, count_statuses
from robotrial.stats import Block, CountBlock
from robotrial.stats.checks import Floats
from robotrial.stats.intervals import Ends

SEED = 1
RATES = (0.1, 0.3, 0.5, 0.7, 0.9)
RUN_SDS = (0.0, 0.5, 1.0, 1.5)  # logits
RESET_SDS = (0.0, 1.0, 2.0)  # logits
BOOTSTRAP_SHARE = 4  # The bootstrap sees one study in this many.
BOOTSTRAP_DRAWS = 1_000
CLUSTERED_RATES = (0.1, 0.4, 0.7)
GAIN = 0.2  # The true difference at which power is measured.
EXACT_RATES = np.arange(1, 100) / 100


@dataclass(frozen=True)
class Design:
    name: str
    runs: tuple[int, ...]
    """Of each side. One run is a fixed checkpoint."""
    resets: tuple[int, ...] = (30,)
    """Of each task."""
    same_runs: bool = False
    counts_only: bool = False
    collapse: float = 0.0
    """The share of the first side's trainings that never succeed."""
    gaps: float = 0.0
    values: Literal["binary", "normal", "lognormal"] = "binary"


THREE_RUNS = Design("3 runs a side", (3, 3))
DESIGNS = (
    Design("One cell, 3 runs", (3,)),
    Design("One cell, 2 runs", (2,)),
    THREE_RUNS,
    Design("2 runs a side", (2, 2)),
    Design("5 runs a side", (5, 5)),
    Design("10 runs a side", (10, 10)),
    Design("2 runs against 5", (2, 5)),
    Design("3 runs against a fixed policy", (3, 1)),
    Design("The same 3 runs, two conditions", (3, 3), same_runs=True),
    Design("6 tasks, 3 runs a side", (3, 3), resets=(30,) * 6),
    Design("6 tasks, one checkpoint a side", (1, 1), resets=(30,) * 6),
    Design("Tasks of 5 and 100 resets, one checkpoint", (1, 1), resets=(5, 100)),
    Design("3 runs a side, a tenth of trials excluded", (3, 3), gaps=0.1),
    Design("3 runs a side, counts only", (3, 3), counts_only=True),
    Design("10 runs a side, counts only", (10, 10), counts_only=True),
    Design("3 runs a side, 1 in 5 of the first side collapses", (3, 3), collapse=0.2),
    Design("10 runs a side, 1 in 5 of the first side collapses", (10, 10), collapse=0.2),
    Design("Normal metric, one checkpoint a side", (1, 1), values="normal"),
    Design("Normal metric, 3 runs a side", (3, 3), values="normal"),
    Design("Normal metric, 2 runs a side", (2, 2), values="normal"),
    Design("Lognormal metric, one cell, one checkpoint", (1,), values="lognormal"),
    Design("Lognormal metric, 3 runs a side", (3, 3), values="lognormal"),
)


@dataclass(frozen=True)
class Clustered:
    """Two policies on resets that repeat starts, or on tasks that share their reset ids."""

    name: str
    repeats: tuple[int, ...] = (1,) * 30
    """How many resets give each start."""
    drawn_from: int = 0
    """If not zero, each reset draws one of this many starts instead."""
    noise: float = 0.0
    """The share of a trial's variance that arises after its start."""
    tasks: int = 1
    correlation: float = 0.0
    """Between the starts that two tasks draw from one id."""
    shift: int = 0
    """Of each task's ids from those of the one before."""
    runs: int = 1
    paired: bool = True
    numeric: bool = False


TEN_BY_TEN = (10,) * 10
UNEQUAL = (40, 20, 12, 8, 6, 5, 4, 2, 2, 1)
HUNDRED = (1,) * 100
CLUSTERED = (
    *(
        Clustered(f"{name}, {words}", repeats, drawn_from, noise)
        for name, repeats, drawn_from in (
            ("10 starts x 10", TEN_BY_TEN, 0),
            ("10 starts, 1 to 40 times", UNEQUAL, 0),
            ("100 draws from 300 starts", HUNDRED, 300),
        )
        for words, noise in (("copies", 0.0), ("half noise", 0.5), ("all noise", 1.0))
    ),
    Clustered("1 start x 50 and 50 x 1, half noise", (50,) + (1,) * 50, noise=0.5),
    Clustered("50 starts x 2, half noise", (2,) * 50, noise=0.5),
    Clustered("3 starts x 30, half noise", (30,) * 3, noise=0.5),
    Clustered("10 starts x 10, half noise, unpaired", TEN_BY_TEN, noise=0.5, paired=False),
    Clustered("10 starts x 10, half noise, 3 runs", TEN_BY_TEN, noise=0.5, runs=3),
    Clustered("10 starts x 10, half noise, a metric", TEN_BY_TEN, noise=0.5, numeric=True),
    Clustered("10 starts, 1 to 40 times, copies, a metric", UNEQUAL, numeric=True),
    *(Clustered(f"6 tasks x 30 ids, correlation {r}", tasks=6, correlation=r) for r in (0, 0.5, 1)),
    *(
        Clustered(f"6 tasks x 10 ids, correlation {r}", (1,) * 10, tasks=6, correlation=r)
        for r in (0, 0.5, 1)
    ),
    Clustered("6 tasks x 30 ids, correlation 1, 3 runs", noise=0.3, tasks=6, correlation=1, runs=3),
    Clustered("6 tasks, each 5 ids on, correlation 1", tasks=6, correlation=1, shift=5),
    Clustered("6 tasks x 10 starts x 10, correlation 1", TEN_BY_TEN, tasks=6, correlation=1),
    Clustered("6 tasks x 100 draws from 300 starts", HUNDRED, 300, tasks=6),
)


@cache
def logit_for(rate: float, sd: float) -> float:
    """The mean of a normal logit with this SD whose success rate is `rate`."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)
    means = np.linspace(-12, 12, 2401)
    rates = expit(means[:, None] + sd * nodes) @ weights / weights.sum()
    return float(np.interp(rate, rates, means))


def outcomes(
    design: Design, mean: float, effects: Floats, sd: float, rng: np.random.Generator
) -> Floats:
    """Trials whose expectation is `mean`, given normal effects whose SD is `sd`."""
    if design.values == "binary":
        return (rng.random(effects.shape) < expit(logit_for(mean, sd) + effects)).astype(float)
    noisy = (effects + rng.standard_normal(effects.shape)) / 2
    if design.values == "normal":
        return mean + noisy
    return mean * np.exp(noisy - (sd**2 + 1) / 8)


def simulate(
    design: Design,
    means: Sequence[float],
    run_sd: float,
    reset_sd: float,
    studies: int,
    rng: np.random.Generator,
) -> Iterator[Block]:
    """Four fifths of a reset's variance, and of a shared run's, are common to the sides."""

    def effect(common: Floats, sd: float) -> Floats:
        return sd * (0.8**0.5 * common + 0.2**0.5 * rng.standard_normal(common.shape))

    for task, resets in enumerate(design.resets):
        starts = rng.standard_normal((studies, 1, resets))
        trainings = rng.standard_normal((studies, design.runs[0], 1))
        for side, (runs, mean) in enumerate(zip(design.runs, means, strict=True)):
            if not design.same_runs:
                trainings = rng.standard_normal((studies, runs, 1))
            sd = run_sd if runs > 1 else 0.0
            effects = effect(trainings, sd) + effect(starts, reset_sd)
            collapse = design.collapse if side == 0 else 0.0
            y = outcomes(design, mean / (1 - collapse), effects, np.hypot(sd, reset_sd), rng)
            y *= rng.random((studies, runs, 1)) >= collapse
            y[rng.random(y.shape) < design.gaps] = np.nan
            label = (task, 0 if design.same_runs else side)
            yield Block(y, runs=label, resets=task, weight=(-1) ** side / len(design.resets))


def crossed(design: Design, blocks: Sequence[Block]) -> Ends:
    scale = ("rate", "difference")[len(design.runs) - 1] if design.values == "binary" else "numeric"
    if not design.counts_only:
        return stats.crossed_t(blocks, scale=scale)[1:]
    counts = [
        CountBlock(np.sum(b.values, axis=-1), design.resets[0], runs=b.runs, weight=b.weight)
        for b in blocks
    ]
    return stats.crossed_t_from_counts(counts, scale=scale)[1:]


def pooled(design: Design, blocks: Sequence[Block]) -> Ends:
    """Usual practice: all of a side's episodes as one independent sample."""
    sides = [
        np.hstack(
            [np.reshape(b.values, (len(b.values), -1)) for b in blocks[side :: len(design.runs)]]
        )
        for side in range(len(design.runs))
    ]
    if design.values != "binary":
        flat = [Block(y[:, None], runs=i, resets=i, weight=(-1) ** i) for i, y in enumerate(sides)]
        return stats.crossed_t(flat, scale="numeric")[1:]
    counts = [count for y in sides for count in (np.nansum(y, 1), np.sum(~np.isnan(y), 1))]
    return stats.wilson(*counts) if len(sides) == 1 else stats.miettinen_nurminen(*counts)


def bootstrap(design: Design, blocks: Sequence[Block]) -> Ends:
    studies = range(len(blocks[0].values) // BOOTSTRAP_SHARE)
    estimates = [[replace(block, values=block.values[i]) for block in blocks] for i in studies]
    lower, upper = np.transpose(stats.crossed_bootstraps(estimates, draws=BOOTSTRAP_DRAWS))
    return lower, upper


Method = Callable[[Design, Sequence[Block]], Ends]


def calibrate(design: Design, studies: int) -> dict[Method, tuple[list[float], list[float]]]:
    """Each method's coverage and false-positive rate at each point of the grid."""
    rng = np.random.default_rng([SEED, *design.name.encode()])
    methods = (crossed, pooled) if design.counts_only else (crossed, pooled, bootstrap)
    found: dict[Method, tuple[list[float], list[float]]] = {method: ([], []) for method in methods}
    for rate, run_sd, reset_sd in product(RATES, RUN_SDS, RESET_SDS):
        better = rate + 0.8 * rate * (1 - rate)
        for rates in [(rate,)] if len(design.runs) == 1 else [(better, rate), (rate, rate)]:
            means = [(1 - design.collapse) * p for p in rates]
            truth = means[0] - sum(means[1:])
            blocks = list(simulate(design, means, run_sd, reset_sd, studies, rng))
            for method, (coverage, fired) in found.items():
                lower, upper = method(design, blocks)
                if truth:
                    coverage.append(float(np.mean((lower <= truth) & (truth <= upper))))
                else:
                    fired.append(float(np.mean(lower > 1e-12)))
    return found


def clustered_cells(
    design: Clustered, rates: tuple[float, float], rng: np.random.Generator
) -> Iterator[tuple[Cell, Floats]]:
    """Each task's two cells, with their values. Half of a start's effect is common to both."""
    resets = sum(design.repeats)
    known = max(design.drawn_from, len(design.repeats)) + design.shift * design.tasks
    of_ids = rng.standard_normal((3, known))
    for task in range(design.tasks):
        own = rng.standard_normal(of_ids.shape)
        common, *sides = design.correlation**0.5 * of_ids + (1 - design.correlation) ** 0.5 * own
        starts = np.repeat(np.arange(len(design.repeats)), design.repeats) + design.shift * task
        if design.drawn_from:
            starts = rng.integers(design.drawn_from, size=resets)
        for side, rate in enumerate(rates):
            effects = (common + sides[side]) / 2**0.5 if design.paired else sides[side]
            noise = design.noise**0.5 * rng.standard_normal((design.runs, resets))
            margins = ndtri(rate) - (1 - design.noise) ** 0.5 * effects[starts] - noise
            status = (margins > 0).astype(np.int8)
            runs = tuple(f"{task} {side} {run}" for run in range(design.runs))
            cell = Cell(
                {},
                runs,
                runs,
                count_statuses(status),
                task=str(task),
                resets=np.arange(resets)
                + design.shift * task
                + resets * side * (not design.paired),
                status=status,
                starts=starts + 1_000_000 * task,
                noisy=design.noise > 0,
            )
            yield cell, margins if design.numeric else status.astype(float)


def question(design: Clustered, cells: Sequence[tuple[Cell, Floats]], *, naive: bool) -> Question:
    """The naive analysis is told of no start, and of no id that two tasks share."""
    terms = []
    for position, (cell, values) in enumerate(cells):
        task, side = divmod(position, 2)
        told = replace(cell, starts=None, resets=cell.resets + 10_000 * task) if naive else cell
        weight = Fraction((-1) ** side, design.tasks)
        terms.append(Term(Sample.of_values(told, values), weight, task))
    return Question(design.name, tuple(terms), "numeric" if design.numeric else "difference")


def supported(design: Clustered, gain: float, studies: int) -> Floats:
    """(2, rates): how often `lower > 0` holds, by the analysis and by the naive one."""
    rng = np.random.default_rng([SEED, *design.name.encode()])
    shares = np.zeros((2, len(CLUSTERED_RATES)))
    for column, rate in enumerate(CLUSTERED_RATES):
        drawn = [list(clustered_cells(design, (rate + gain, rate), rng)) for _ in range(studies)]
        for row, naive in enumerate((False, True)):
            questions = [question(design, cells, naive=naive) for cells in drawn]
            shares[row, column] = np.mean([f.lower > 0 for f in deciding_findings(questions, 0.95)])
    return shares


def clusters_hold(studies: int) -> bool:
    """Prints their table. Power is measured on a quarter as many studies."""
    found = {d: (supported(d, 0, studies), supported(d, GAIN, studies // 4)) for d in CLUSTERED}
    print_table(
        ["Design", "False positives", "Naive", "Power", "Naive"],
        (
            [
                design.name,
                *(summary(list(shares), max) for shares in null),
                *(f"{100 * shares.mean():.0f}" for shares in gain),
            ]
            for design, (null, gain) in found.items()
        ),
    )
    return all(null[0].mean() <= 0.03 for null, _ in found.values())


def exact_one_rate(interval: Callable[..., Ends], n: int) -> tuple[list[float], list[float]]:
    k, p = np.arange(n + 1), EXACT_RATES[:, None]
    lower, upper = interval(k, n)
    chance = binom.pmf(k, n, p)
    return list((chance * ((lower <= p) & (p <= upper))).sum(1)), list(
        (chance * (lower > p)).sum(1)
    )


def exact_unpaired(interval: Callable[..., Ends], n: int) -> tuple[list[float], list[float]]:
    k = np.arange(n + 1)
    lower, upper = interval(k[:, None], n, k, n)
    chances = list(zip(EXACT_RATES, binom.pmf(k, n, EXACT_RATES[:, None]), strict=True))
    coverage = [
        first @ ((lower <= p1 - p0) & (p1 - p0 <= upper)) @ second
        for (p1, first), (p0, second) in product(chances, repeat=2)
    ]
    return coverage, [chance @ (lower > 0) @ chance for _, chance in chances]


def exact_paired(interval: Callable[..., Ends], n: int) -> tuple[list[float], list[float]]:
    b, c = np.nonzero(np.add.outer(np.arange(n + 1), np.arange(n + 1)) <= n)
    lower, upper = interval(0, b, c, n - b - c)
    coverage, fired = [], []
    for first, second in product(EXACT_RATES, repeat=2):
        if first + second < 0.995:
            chance = binom.pmf(b, n, first) * binom.pmf(c, n - b, second / (1 - first))
            coverage.append(chance @ ((lower <= first - second) & (first - second <= upper)))
            fired += [chance @ (lower > 0)] if first == second else []
    return coverage, fired


def summary(rates: Sequence[float], worst: Callable[[Sequence[float]], float]) -> str:
    return f"{100 * np.mean(rates):.1f} ({100 * worst(rates):.1f})" if rates else "-"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print(flush=True)


def exact_rows() -> Iterator[list[str]]:
    for name, measure, interval in (
        ("Clopper-Pearson", exact_one_rate, stats.clopper_pearson),
        ("Wilson", exact_one_rate, stats.wilson),
        ("Miettinen-Nurminen", exact_unpaired, stats.miettinen_nurminen),
        ("Newcombe", exact_unpaired, stats.newcombe),
        ("Wald", exact_unpaired, stats.wald),
        ("Tango", exact_paired, stats.tango),
    ):
        coverage, fired = zip(*(measure(interval, n) for n in (30, 90)), strict=True)
        yield [name, *(summary(x, min) for x in coverage), *(summary(x, max) for x in fired)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=2_000, help="for each point of the grid")
    parser.add_argument("--only", choices=["clusters"], help="print that table alone")
    arguments = parser.parse_args()
    studies = arguments.studies
    if studies < BOOTSTRAP_SHARE:
        parser.error(f"--studies must be at least {BOOTSTRAP_SHARE}")
    print("Percentages: the mean over the grid, with the worst point in brackets.\n")
    if arguments.only:
        return int(not clusters_hold(studies))
    columns = [f"{what}, n = {n}" for what in ("Coverage", "False positives") for n in (30, 90)]
    print_table(["Interval", *columns], exact_rows())
    found = {design: calibrate(design, studies) for design in DESIGNS}
    for title, part, worst in (("Coverage", 0, min), ("False positives", 1, max)):
        rows = (
            [
                design.name,
                *(
                    summary(by[m][part] if m in by else [], worst)
                    for m in (crossed, bootstrap, pooled)
                ),
            ]
            for design, by in found.items()
            if by[crossed][part]
        )
        print_table([title, "Crossed t", "Bootstrap", "Pooled"], rows)
    return int(not clusters_hold(studies) or np.mean(found[THREE_RUNS][crossed][1]) > 0.025)


if __name__ == "__main__":
    raise SystemExit(main())
