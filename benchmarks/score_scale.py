"""How the time and memory of `score` grow from 100,000 trial rows to a million.

    python benchmarks/score_scale.py [--format csv|parquet|jsonl] [--export] [--repeats 3]

Each size is scored in a fresh process, from the file to the results with every interval. The time
leaves out imports, which would flatter the ratio. Exits with 1 if a target is missed. Needs a Unix.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import polars as pl

SIZES = (100_000, 1_000_000)
TASKS, POLICIES, RUNS = 5, 2, 5
MOST_RATIO = 12
MOST_BYTES = 1e9


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    reading_cpu_s: float
    """From the file to the trial table alone. The bootstrap's cost does not follow the rows."""
    peak_bytes: int


def trials(rows: int) -> pl.DataFrame:
    """Tasks by policies by runs by as many resets as it takes, in shuffled order."""
    rng = np.random.default_rng(0)
    shape = (TASKS, POLICIES, RUNS, rows // (TASKS * POLICIES * RUNS))
    task, policy, run, reset = np.unravel_index(rng.permutation(rows), shape)
    rate = 0.4 + 0.1 * policy + 0.05 * rng.standard_normal(shape[:3])[task, policy, run]
    columns = {"task": task, "policy": policy, "run": run, "reset": reset}
    frame = pl.DataFrame({**columns, "status": rng.random(rows) < rate})
    return frame.with_columns(
        task=pl.format("task-{}", "task"),
        policy=pl.format("policy-{}", "policy"),
        status=pl.when("status").then(pl.lit("success")).otherwise(pl.lit("failure")),
    )


def as_export(frame: pl.DataFrame) -> pl.DataFrame:
    """The much wider rows that `robotrial export` writes."""

    def digest(*columns: str) -> pl.Expr:
        return pl.struct(columns).hash().cast(pl.String).str.zfill(64)

    number = pl.int_range(pl.len())
    return frame.select(
        number.alias("trial"),
        pl.all(),
        (number % 300).alias("steps"),
        (number / 7).alias("return"),
        pl.lit(None, pl.String).alias("reason"),
        number.hash().alias("policy_seed"),
        digest("task", "policy", "run").alias("checkpoint_sha256"),
        digest("task", "reset").alias("start_sha256"),
    )


def write(path: Path, rows: int, export: bool) -> None:
    frame = as_export(trials(rows)) if export else trials(rows)
    writers = {
        ".csv": frame.write_csv,
        ".parquet": frame.write_parquet,
        ".jsonl": frame.write_ndjson,
    }
    writers[path.suffix](path)


def measure(path: Path, rows: int) -> Cost:
    from robotrial.importers import Options, parse_sources, read_table
    from robotrial.scores import score

    score(trials(1000))  # Loads everything that is imported late.
    wall, cpu = time.perf_counter(), time.process_time()
    results = score(path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    if sum(cell.trials for cell in results.cells) != rows:
        sys.exit(f"{path}: not every row was scored.")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    reading = time.process_time()
    read_table(parse_sources([path]), Options())
    reading = time.process_time() - reading
    return Cost(wall, cpu, reading, peak if sys.platform == "darwin" else peak * 1024)


def in_fresh_process(step: str, path: Path, rows: int) -> str:
    """Writing has a process of its own too, as a child inherits its parent's peak memory."""
    command = [sys.executable, __file__, *sys.argv[1:], "--step", step, str(path), str(rows)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def best_cost(path: Path, rows: int, repeats: int) -> Cost:
    in_fresh_process("write", path, rows)
    costs = [Cost(*json.loads(in_fresh_process("measure", path, rows))) for _ in range(repeats)]
    return Cost(
        wall_s=min(cost.wall_s for cost in costs),
        cpu_s=min(cost.cpu_s for cost in costs),
        reading_cpu_s=min(cost.reading_cpu_s for cost in costs),
        peak_bytes=max(cost.peak_bytes for cost in costs),
    )


def compare(suffix: str, repeats: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (best_cost(Path(folder, f"{n}.{suffix}"), n, repeats) for n in SIZES)
    print(f"{'rows':>10}{'wall (s)':>12}{'CPU (s)':>12}{'reading (s)':>12}{'peak (MB)':>12}")
    for rows, cost in zip(SIZES, (small, large), strict=True):
        times = "".join(f"{seconds:>12.2f}" for seconds in astuple(cost)[:-1])
        print(f"{rows:>10,}{times}{cost.peak_bytes / 1e6:>12.0f}")
    ratios = np.divide(astuple(large), astuple(small))
    print(f"{'ratio':>10}" + "".join(f"{ratio:>12.1f}" for ratio in ratios))
    met = max(ratios[:2]) <= MOST_RATIO and large.peak_bytes < MOST_BYTES
    print(f"At most {MOST_RATIO} times the time, in under 1 GB: {'met' if met else 'MISSED'}")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--format", choices=("csv", "parquet", "jsonl"), default="csv")
    parser.add_argument("--export", action="store_true", help="rows as `export` writes them")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest one counts")
    parser.add_argument("--step", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    match arguments.step:
        case ["write", path, rows]:
            write(Path(path), int(rows), arguments.export)
        case ["measure", path, rows]:
            print(json.dumps(astuple(measure(Path(path), int(rows)))))
        case _:
            sys.exit(0 if compare(arguments.format, arguments.repeats) else 1)


if __name__ == "__main__":
    main()
