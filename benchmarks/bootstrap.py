"""Time the whole analysis of 6 tasks x 3 policies x 3 runs x 30 resets beside rliable's bootstrap.

rliable does not import beside pandas 3, so this runs in an environment of its own:

    uv run --no-project --with-editable . --with rliable --with "pandas<3" --with "arch<8" \
        python benchmarks/bootstrap.py

Both take 20,000 draws. rliable gets the table in its own form, each run's mean on each task, and
gives 18 cells and 3 task averages, resampling runs only. robotrial resamples runs and resets, and
also gives 21 contrasts and every deciding interval.

Then the analysis alone is timed on tables of 100,000 and 1,000,000 trials, in three shapes. Exits
with 1 if a target is missed.
"""

import argparse
import statistics
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

from robotrial.analysis import analyse
from robotrial.analysis.results import Results
from robotrial.analysis.table import Cell, TrialTable, count_statuses
from robotrial.protocol.schema import Analysis

LEAST_SPEEDUP = 10
MOST_GROWTH = 12
MOST_BYTES = 10**9

# Tasks, policies, runs and resets, at 100,000 trials and at 1,000,000.
SHAPES = (
    ((1, 2, 1, 50_000), (1, 2, 1, 500_000)),
    ((10, 2, 5, 1_000), (10, 2, 5, 10_000)),
    ((10, 10, 5, 200), (100, 10, 5, 200)),
)


def make_table(tasks: int, policies: int, runs: int, resets: int) -> TrialTable:
    rng = np.random.default_rng(0)
    cells = []
    for task, policy in product(range(tasks), range(policies)):
        status = (rng.random((runs, resets)) < rng.uniform(0.2, 0.8, (runs, 1))).astype(np.int8)
        cells.append(
            Cell(
                levels={"task": f"task {task}", "policy": f"policy {policy}"},
                runs=tuple(map(str, range(runs))),
                run_keys=tuple(f"{task}/{policy}/{run}" for run in range(runs)),
                counts=count_statuses(status),
                task=f"task {task}",
                resets=np.arange(resets),
                status=status,
            )
        )
    return TrialTable(("task", "policy"), tuple(cells), task_factor="task")


def score(table: TrialTable) -> Results:
    return analyse(table, mode="exploratory")


def rliable_job(table: TrialTable) -> Callable[[], object]:
    from rliable.library import get_interval_estimates

    columns: dict[str, list[np.ndarray]] = {}
    for cell in table.cells:
        columns.setdefault(cell.levels["policy"], []).append(cell.status.mean(axis=1))
    scores = {policy: np.stack(by_task, axis=1) for policy, by_task in columns.items()}

    def cells_and_average(matrix: np.ndarray) -> np.ndarray:
        return np.append(matrix.mean(axis=0), matrix.mean())

    draws = Analysis().bootstrap_draws
    return partial(get_interval_estimates, scores, cells_and_average, reps=draws)


def median_seconds(*jobs: Callable[[], object], repeats: int) -> list[float]:
    """The jobs take turns, so that a busy spell on the machine falls on all of them."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def beside_rliable(repeats: int) -> bool:
    table = make_table(6, 3, 3, 30)
    ours, theirs = median_seconds(partial(score, table), rliable_job(table), repeats=repeats)
    print(f"robotrial {ours:.3f} s, rliable {theirs:.3f} s: {theirs / ours:.1f} times faster")
    return theirs / ours >= LEAST_SPEEDUP


def growth(small: tuple[int, ...], large: tuple[int, ...], repeats: int) -> bool:
    jobs = [partial(score, make_table(*shape)) for shape in (small, large)]
    before, after = median_seconds(*jobs, repeats=repeats)
    tracemalloc.start()
    score(make_table(*large))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"{small} {before:.3f} s, {large} {after:.3f} s: {after / before:.1f} times the cost, "
        f"{peak / 1e6:.0f} MB allocated at most"
    )
    return after / before <= MOST_GROWTH and peak < MOST_BYTES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=("rliable", "growth"))
    arguments = parser.parse_args()
    met = []
    if arguments.only != "growth":
        met.append(beside_rliable(arguments.repeats))
    if arguments.only != "rliable":
        met += [growth(small, large, arguments.repeats) for small, large in SHAPES]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
