"""The wall clock at 30 Hz beside a policy that takes 250 ms, against a bare sleep loop.

    python benchmarks/wall_clock.py [SECONDS]

Each loop runs for SECONDS (default 30), in rounds that take turns, so that all meet the same load.
The policies infer without a pause, through the runner's own episode loop, and times are taken in
the environment's `step`. Jitter is how far the time between two ticks is from the period. Exits
with 1 if a loop's rate is 1% off, or more than 1% of its ticks are late.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from robotrial.latency.wall import LATE, Timer
from robotrial.protocol.schema import Setup
from robotrial.running.live import Perform
from robotrial.running.recipe import Recipe

RATE_HZ = 30
INFERENCE_S = 0.25
ROUND_S = 5
TOLERANCE = 0.01
CHUNK = np.zeros((50, 14))
MATRIX = np.random.default_rng(0).normal(size=(256, 256))


class Arm(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Box(-1, 1, (14,), np.float64)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        self.times: list[float] = []
        return np.zeros(14), {}

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict]:
        self.times.append(time.perf_counter())
        return action, 0.0, False, False, {}


def busy(work: Callable[[], object]) -> Callable[[Any], np.ndarray]:
    def policy(_: Any) -> np.ndarray:
        end = time.perf_counter() + INFERENCE_S
        while time.perf_counter() < end:
            work()
        return CHUNK

    return policy


POLICIES = {
    "sleeping policy": busy(lambda: time.sleep(INFERENCE_S)),
    "NumPy policy": busy(lambda: np.tanh(MATRIX @ MATRIX)),
    "pure Python policy": busy(lambda: sum(i * i for i in range(1000))),
}


def bare(steps: int) -> list[float]:
    start, times = time.perf_counter(), []
    for step in range(1, steps + 1):
        time.sleep(max(0.0, start + step / RATE_HZ - time.perf_counter()))
        times.append(time.perf_counter())
    return times


def controlled(policy: Any, steps: int, latencies_ms: list[float]) -> list[float]:
    setup = Setup(
        max_steps=steps, control_hz=RATE_HZ, scheduler="async", scheduler_args={"execute": 1}
    )
    env = Arm()
    trace, *_ = Perform(Recipe(setup, 0), 0, None).play(env, policy, lambda: False, Timer())
    latencies_ms += np.ma.compressed(trace["latency.realised_ms"]).tolist()
    return env.times


def main(seconds: float = 30) -> int:
    gaps: dict[str, list[float]] = {name: [] for name in ("bare sleep loop", *POLICIES)}
    latencies: dict[str, list[float]] = {name: [] for name in POLICIES}
    steps = ROUND_S * RATE_HZ
    for _ in range(max(1, round(seconds / ROUND_S))):
        gaps["bare sleep loop"] += np.diff(bare(steps)).tolist()
        for name, policy in POLICIES.items():
            gaps[name] += np.diff(controlled(policy, steps, latencies[name])).tolist()
    print(f"{'':42}{'jitter, ms':^24}")
    print(f"{'':20}{'Hz':>8}{'late':>8}{'':6}{'median':>8}{'99%':>8}{'max':>8}{'latency, ms':>14}")
    held = True
    for name, values in gaps.items():
        excess = np.array(values) - 1 / RATE_HZ
        rate, late = 1 / np.mean(values), np.mean(excess > LATE / RATE_HZ)
        jitter = "".join(f"{ms:8.2f}" for ms in np.quantile(1000 * abs(excess), (0.5, 0.99, 1)))
        latency = f"{np.mean(latencies[name]):14.1f}" if name in POLICIES else ""
        print(f"{name:20}{rate:8.3f}{late:8.1%}{'':6}{jitter}{latency}")
        held &= name not in POLICIES or max(abs(rate / RATE_HZ - 1), late) <= TOLERANCE
    print(f"Target: {RATE_HZ} Hz within {TOLERANCE:.0%}, with at most {TOLERANCE:.0%} late")
    return int(not held)


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:])))
