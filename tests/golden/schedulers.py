"""The golden cases of the schedulers, the virtual clock and the delay streams."""

from functools import partial
from itertools import islice

import numpy as np

from golden.values import Quantity
from robotrial.latency import (
    SCHEDULERS,
    VirtualClock,
    bursty,
    heavy_tailed,
    lossy,
    replayed,
    sample,
    uniform,
)

PERIOD_S, STEPS = 0.05, 120
SETTINGS = {
    "sync": {"execute": 5},
    "async": {"execute": 3, "catch_up": True},
    "ensemble": {"execute": 1, "decay": 0.3},
    "rtc": {"execute": 4, "beta": 2.0, "memory": 2},
    "adaptive": {"execute": 6, "staleness": 12, "window": 4, "urgency": 1.2, "quantile": 0.3},
}


class Drift:
    """A guidable policy, and its own flow: from noise towards a ramp from the observation."""

    steps = 5

    def __init__(self):
        self._random = np.random.default_rng(0)

    def flow(self, observation):
        self.noise = self._random.normal(size=(16, 2))
        self._ramp = observation + np.linspace(0, 1, 16)[:, None]
        return self

    def velocity(self, x, tau):
        return self._ramp - x, np.negative

    def encode(self, actions):
        return 2 * actions

    def decode(self, x):
        return x / 2

    def forecast(self, observation, actions, steps):
        return 0.9**steps * observation + 0.1 * actions.sum(axis=0)

    def __call__(self, observation):
        return sample(self.flow(observation))


def episodes(name, **settings):
    """With no delay, a varying one, and one that outlasts chunks; with a hold and without."""
    found = {}
    for mean_ms, jitter_ms, hold in ((0, 0, _halved), (200, 150, _halved), (600, 400, None)):
        delays, scheduler = uniform(mean_ms, jitter_ms, 1), SCHEDULERS[name](**settings)
        clock, seen = VirtualClock(Drift(), scheduler, delays, PERIOD_S, hold), np.zeros(2)
        for _ in range(STEPS):
            seen = 0.5 * seen + clock(seen)
        rows = np.reshape([_row(tick) for tick in clock.ticks], (3, STEPS // 3, -1))
        found[f"{mean_ms} ms"] = Quantity(np.linspace(0.5, 1, STEPS // 3) @ rows)
    return found


def _halved(last):
    return np.zeros(2) if last is None else last / 2


def _row(tick):
    command = [-1 if part is None else part for part in (tick.command or [None] * 4)[1:]]
    asked = tick.requested is not None
    return [*tick.action, *command, asked, len(tick.arrived), tick.predicted_s or 0]


def delay_streams():
    streams = {
        "constant": uniform(100),
        "uniform": uniform(250, 80, 7),
        "replayed": replayed([10, 20, 30, 400, 50], 7),
    }
    return {name: Quantity(list(islice(stream, 8))) for name, stream in streams.items()}


def worse_streams():
    streams = {
        "bursty": bursty(uniform(100), 300, 0.4, 2, 7),
        "heavy-tailed": heavy_tailed(uniform(100), 40, seed=7),
        "lossy": lossy(uniform(250, 80, 7), 0.3, 300, 7),
    }
    return {name: Quantity(list(islice(stream, 16))) for name, stream in streams.items()}


CASES = {"delay streams": delay_streams, "bursts, tails and losses": worse_streams}
CASES |= {name: partial(episodes, name) for name in SCHEDULERS}
CASES |= {f"{name}, tuned": partial(episodes, name, **args) for name, args in SETTINGS.items()}
CASES["adaptive, plain"] = partial(episodes, "adaptive", trigger=False, placement=False)
CASES["adaptive, forecast"] = partial(
    episodes, "adaptive", execute=6, trigger=False, quantile=0.5, memory=3, forecast=0.5
)
