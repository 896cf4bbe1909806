"""How often equal policies are told apart, with simultaneous intervals and without.

    uv run python benchmarks/ranking.py [--studies N] [--only policies|tasks]

Prints two Markdown tables of docs/statistics.md: five equal policies, and two policies that are
equal on average over a population of tasks. Exits with 1 if a figure is over its level by more than
three standard errors.

The analysis chooses the levels, and the interval functions of `robotrial.stats` then take all the
studies of a grid point at once. Some studies of each outcome also go through `analyse`, which must
agree. Repeated starts have no such batch form, so a tenth as many studies go through the analysis.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from calibration import print_table, summary
from numpy.typing import NDArray
from scipy.special import ndtri

from robotrial import stats
from robotrial.analysis import analyse
from robotrial.analysis.grid import Grid
from robotrial.analysis.outcomes import Outcomes
from robotrial.analysis.ranking import compare_all
from robotrial.analysis.results import Results
from robotrial.analysis.table import Cell, TrialTable, count_statuses
from robotrial.protocol.schema import Analysis
from robotrial.stats.checks import Floats
from robotrial.stats.intervals import Ends, critical_z
from robotrial.stats.tasks import task_t

SEED = 1
RATES = (0.05, 0.3, 0.5, 0.9)
CHECKED = 3  # studies of each outcome, at each grid point
BATCH = 500


@dataclass(frozen=True)
class Design:
    """Outcomes are probit. Each SD is of an effect on that scale, beside noise with an SD of 1."""

    name: str
    resets: int = 30
    policies: int = 5
    runs: int = 1
    tasks: int = 1
    paired: bool = True
    counts_only: bool = False
    numeric: bool = False
    repeats: int = 1
    """Resets that give the same start."""
    start_sd: float = 1.0
    """Common to all policies where they are paired."""
    run_sd: float = 0.0
    """A training plays every task."""
    task_sd: float = 0.0
    """Of a policy's effect in a task. Tasks are then a sample, and only averages are equal."""
    id_sd: float = 0.0
    """Of a policy's effect at a reset id, in all tasks."""

    @property
    def metric(self) -> str:
        return "value" if self.numeric else "success"


POLICIES = (
    *(Design(f"Paired, {n} resets", n) for n in (10, 30, 100)),
    *(Design(f"Counts, {n} trials", n, paired=False, counts_only=True) for n in (10, 20, 50, 100)),
    Design("Unpaired, 30 resets", paired=False),
    Design("3 runs", runs=3, run_sd=0.5),
    Design("10 runs", 10, runs=10, run_sd=1),
    Design("3 runs, counts only", runs=3, run_sd=0.5, counts_only=True),
    Design("3 tasks", tasks=3),
    Design("3 tasks, counts of 50", 50, tasks=3, paired=False, counts_only=True),
    Design("3 tasks, 3 runs", 10, tasks=3, runs=3, run_sd=0.5),
    Design("10 tasks as a sample", 10, tasks=10, task_sd=0.4),
    Design("10 starts x 3", repeats=3, id_sd=1),
    *(Design(f"A metric, {n} resets", n, numeric=True) for n in (5, 30)),
    Design("20 policies, paired, 50 resets", 50, policies=20),
)
TASKS = (
    *(Design(f"{t} tasks", 20, 2, tasks=t, task_sd=0.4) for t in (3, 10, 30)),
    Design("10 tasks that barely differ", 20, 2, tasks=10, task_sd=0.01),
    Design("10 tasks, counts only", 20, 2, tasks=10, task_sd=0.4, paired=False, counts_only=True),
    Design("10 tasks, related by reset id", 20, 2, tasks=10, task_sd=0.4, id_sd=1),
    Design("10 tasks, the same 3 runs", 10, 2, runs=3, tasks=10, task_sd=0.4, run_sd=0.3),
    Design("10 tasks, a metric", 20, 2, tasks=10, task_sd=0.4, numeric=True),
)


def simulate(design: Design, rate: float, studies: int, rng: np.random.Generator) -> Floats:
    """(studies, policies, tasks, runs, resets), with the same true mean for every policy."""
    k, t, r, starts = design.policies, design.tasks, design.runs, design.resets // design.repeats
    of_starts = design.start_sd * rng.normal(
        size=(studies, 1 if design.paired else k, t, 1, starts)
    )
    of_starts = of_starts + design.id_sd * rng.normal(size=(studies, k, 1, 1, starts))
    latent = rng.normal(size=(studies, k, t, r, design.resets))
    latent += np.repeat(of_starts, design.repeats, axis=-1)
    latent += design.run_sd * rng.normal(size=(studies, k, 1, r, 1))
    latent += design.task_sd * rng.normal(size=(studies, k, t, 1, 1))
    sd = np.linalg.norm([1, design.start_sd, design.id_sd, design.run_sd, design.task_sd])
    return latent if design.numeric else (latent < sd * ndtri(rate)).astype(float)


def table_of(design: Design, study: Floats) -> TrialTable:
    cells = []
    for policy, task in product(range(design.policies), range(design.tasks)):
        values, resets = study[policy, task], np.arange(design.resets)
        status = (values > 0).astype(np.int8)
        runs = tuple(f"{policy}/{run}" for run in range(design.runs))
        trials = {
            "resets": resets + design.resets * policy * (not design.paired),
            "status": status,
            "metrics": {"value": values},
            "starts": resets // design.repeats if design.repeats > 1 else None,
            "noisy": True,
        }
        levels = {"policy": str(policy), "task": str(task)}
        known = {} if design.counts_only else trials
        cells.append(Cell(levels, runs, runs, count_statuses(status), str(task), **known))
    return TrialTable(("policy", "task"), tuple(cells), "task")


def settings_of(design: Design) -> Analysis:
    return Analysis(bootstrap_draws=100, tasks="sample" if design.task_sd else "fixed")


def analysed(design: Design, study: Floats) -> Results:
    table, metrics = table_of(design, study), [design.metric]
    return analyse(table, mode="exploratory", metrics=metrics, settings=settings_of(design))


def has_two_letters(design: Design, results: Results) -> bool:
    ranking = results.metrics[0].ranking if design.numeric else results.ranking
    columns = [own for rank in ranking for own in (rank, *(() if design.task_sd else rank.tasks))]
    return any(own.letters != "a" for own in columns)


def average_ends(design: Design, a: Floats, b: Floats, level: float, *, sample: bool) -> Ends:
    """The crossed t of two (studies, tasks, runs, resets) arrays."""
    tasks, scale = range(a.shape[1]), "numeric" if design.numeric else "difference"
    sides = [(t, sign, y[:, t]) for t in tasks for sign, y in ((1, a), (-1, b))]
    options, origins = {"scale": scale, "confidence": level}, None
    if design.counts_only:
        blocks = [
            stats.CountBlock(y.sum(axis=-1), design.resets, runs=sign, weight=sign / len(tasks))
            for _, sign, y in sides
        ]
        _, lower, upper = stats.crossed_t_from_counts(blocks, **options)
    else:
        blocks = [stats.Block(y, runs=s, resets=t, weight=s / len(tasks)) for t, s, y in sides]
        ids = np.arange(design.resets)
        origins = dict.fromkeys(tasks, stats.Origins(ids, ids)) if len(tasks) > 1 else None
        _, lower, upper = stats.crossed_t(blocks, **options, origins=origins)
    if not sample:
        return lower, upper
    _, low, high = task_t(blocks, [t for t, _, _ in sides], **options, origins=origins)
    return np.minimum(lower, low), np.maximum(upper, high)


def excludes_zero(design: Design, a: Floats, b: Floats, level: float) -> NDArray[np.bool_]:
    if a.shape[1] > 1 or design.runs > 1 or design.numeric:
        lower, upper = average_ends(design, a, b, level, sample=bool(design.task_sd))
        return (lower > 0) | (upper < 0)
    a, b, n = a[:, 0, 0], b[:, 0, 0], design.resets
    if design.paired:
        z = stats.tango_score((a > b).sum(axis=1), (a < b).sum(axis=1), n, 0)
    else:
        z = stats.miettinen_nurminen_score(a.sum(axis=1), n, b.sum(axis=1), n, 0)
    return np.abs(z) > critical_z(level)


def told_apart(design: Design, y: Floats, levels: tuple[float, ...]) -> NDArray[np.bool_]:
    """For each study: whether any pair differs, on average or in a task where all are equal."""
    columns = [(y, levels[0])]
    if design.tasks > 1 and not design.task_sd:
        columns += [(y[:, :, [task]], levels[-1]) for task in range(design.tasks)]
    pairs = combinations(range(design.policies), 2)
    return np.any(
        [excludes_zero(design, c[:, i], c[:, j], at) for i, j in pairs for c, at in columns], axis=0
    )


def batches(design: Design, rate: float, studies: int) -> Iterator[Floats]:
    rng = np.random.default_rng([SEED, round(100 * rate), *design.name.encode()])
    for done in range(0, studies, BATCH):
        yield simulate(design, rate, min(BATCH, studies - done), rng)


def some_of_each(fired: NDArray[np.bool_]) -> list[int]:
    return [*np.flatnonzero(fired)[:CHECKED], *np.flatnonzero(~fired)[:CHECKED]]


def among_policies(design: Design, rate: float, studies: int) -> Floats:
    """The share of studies that tell two policies apart: by letters, and by 95% intervals."""
    if design.repeats > 1:
        found = [analysed(design, one) for y in batches(design, rate, studies) for one in y]
        alone = [any(c.lower > 0 or c.upper < 0 for c in results.contrasts) for results in found]
        return np.mean([[has_two_letters(design, results) for results in found], alone], axis=1)
    fired, levels = [], ()
    for y in batches(design, rate, studies):
        if not fired:
            table = table_of(design, y[0])
            outcomes = Outcomes(table, "exploratory", "missing")
            levels = compare_all(
                Grid(table), outcomes, settings_of(design), design.metric, ()
            ).levels
        together = told_apart(design, y, levels)
        for study in () if fired else some_of_each(together):
            if has_two_letters(design, analysed(design, y[study])) != together[study]:
                raise SystemExit(f"{design.name}: the analysis and the batch disagree")
        fired.append([together, told_apart(design, y, (0.95,))])
    return np.concatenate(fired, axis=1).mean(axis=1)


def over_tasks(design: Design, rate: float, studies: int) -> Floats:
    """How often `lower > 0` holds, with tasks as a sample and as fixed."""
    fired = []
    for y in batches(design, rate, studies):
        ends = [average_ends(design, y[:, 1], y[:, 0], 0.95, sample=s)[0] for s in (True, False)]
        for study in () if fired else some_of_each(ends[0] > 0):
            contrasts = analysed(design, y[study]).contrasts
            (average,) = (c for c in contrasts if c.tasks and c.metric == design.metric)
            if not np.isclose(average.lower, ends[0][study]):
                raise SystemExit(f"{design.name}: the analysis and the batch disagree")
        fired.append(np.array(ends) > 0)
    return np.concatenate(fired, axis=1).mean(axis=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=4_000, help="for each rate")
    parser.add_argument("--only", choices=["policies", "tasks"], help="print that table alone")
    arguments = parser.parse_args()
    print("Percentages: the mean over the rates, with the worst in brackets.\n")
    holds = True
    for name, header, designs, measure, level in (
        ("policies", ["Design", "By letters", "Unadjusted"], POLICIES, among_policies, 0.05),
        ("tasks", ["Design", "As a sample", "As fixed"], TASKS, over_tasks, 0.025),
    ):
        if arguments.only not in (None, name):
            continue
        rows = []
        for design in designs:
            studies = max(1, arguments.studies // (10 if design.repeats > 1 else 1))
            shares = np.transpose([measure(design, rate, studies) for rate in RATES])
            holds &= shares[0].max() <= level + 3 * np.sqrt(level * (1 - level) / studies)
            rows.append([design.name, *(summary(list(own), max) for own in shares)])
        print_table(header, rows)
    return int(not holds)


if __name__ == "__main__":
    raise SystemExit(main())
