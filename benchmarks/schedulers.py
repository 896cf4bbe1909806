"""Each scheduler's own cost on a control step, as a share of a 30 Hz period.

    python benchmarks/schedulers.py

Inference is left out: chunks of 50 actions of 14 values are made beforehand. The time is that of
`receive`, `request` and `act` under 250 +/- 80 ms of latency, with requests as often as they can
be, and includes building the guidance. Exits with 1 if a scheduler needs 1% of the period or more.
"""

import sys
import time

import numpy as np

from robotrial.latency import SCHEDULERS, Chunk, Scheduler, uniform
from robotrial.latency.interface import steps_until

PERIOD_S = 1 / 30
STEPS = 30_000
MOST_SHARE = 0.01


def step_times(scheduler: Scheduler) -> np.ndarray:
    chunks = np.random.default_rng(0).normal(size=(64, 50, 14))
    delays, times = uniform(250, 80), np.zeros(STEPS)
    scheduler.reset(PERIOD_S, guidable=True)
    arrival, under_way = -1, None
    for step in range(STEPS):
        start = time.perf_counter()
        if under_way is not None and step >= arrival:
            scheduler.receive(step, under_way)
            under_way = None
        requested = under_way is None and scheduler.request(step) is not None
        scheduler.act(step)
        times[step] = time.perf_counter() - start
        if requested:
            under_way = Chunk(step, chunks[step % len(chunks)], next(delays))
            arrival = step + steps_until(under_way.latency_s, PERIOD_S)
    return times


def main() -> int:
    print(f"{'':10}{'mean':>20}{'99th percentile':>20}")
    worst = 0.0
    for name, kind in SCHEDULERS.items():
        times = step_times(kind(staleness=1) if name == "adaptive" else kind(execute=1))
        figures = times.mean(), np.quantile(times, 0.99)
        print(f"{name:10}" + "".join(f"{1e6 * s:9.1f} us {s / PERIOD_S:7.3%}" for s in figures))
        worst = max(worst, *figures)
    print(f"Target: under {MOST_SHARE:.0%} of the period")
    return int(worst / PERIOD_S >= MOST_SHARE)


if __name__ == "__main__":
    sys.exit(main())
