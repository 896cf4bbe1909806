"""robotrial beside other tools, in one run. Prints a Markdown table.

    python benchmarks/peers [episodes drawer score plan cluster] [--size 0.1] [--repeats 1] [--cpu]

docs/benchmarks.md has the method. Exits with 1 if a target is missed. Needs uv and a Unix.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import clusters
import commands
import episodes
import simulation
from machine import Machine
from table import markdown

ROWS = {
    "episodes": episodes.rows,
    "drawer": simulation.rows,
    "score": commands.score_rows,
    "plan": commands.plan_rows,
    "cluster": clusters.rows,
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/peers", description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", help=f"from {', '.join(ROWS)}; default: all")
    parser.add_argument("--size", type=float, default=1, help="a share of the full work")
    parser.add_argument("--repeats", type=int, default=3, help="the median counts")
    parser.add_argument("--cpu", action="store_true", help="judge by CPU time, on a busy machine")
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path.home() / ".cache/robotrial-peers",
        help="keeps the peers' environments; the runs write to this disk (default: %(default)s)",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f'there is no row "{unknown[0]}". Choose from {", ".join(ROWS)}.')
    if not (0 < options.size <= 1 and options.repeats >= 1):
        parser.error("--size must be above 0 and at most 1, and --repeats at least 1.")
    return options


def main() -> int:
    options, rows = parse(), []
    cache, clock = options.cache.resolve(), "cpu" if options.cpu else "wall"
    cache.mkdir(parents=True, exist_ok=True)
    for name in options.rows or ROWS:
        began = time.monotonic()
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            rows += ROWS[name](Machine(cache, Path(scratch), options.size, options.repeats))
        print(f"{name}: measured in {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(markdown(rows, clock))
    return int(not all(row.met(clock) for row in rows))


if __name__ == "__main__":
    sys.exit(main())
