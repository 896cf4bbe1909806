"""The exploratory work around the latency study. None of it touches the test resets.

    OPENBLAS_NUM_THREADS=1 python studies/latency-bursts/pilots.py PART

`ablation` takes the tested `adaptive` apart, and `undelayed` looks for a handicap without latency.
`setting`, `first round`, `finalists` and `second round` play the rows of pilots.csv again.
"""

import argparse
import csv
import json
import runpy
import tomllib
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np

import robotrial
from robotrial import stats
from robotrial.envs.contracts import PICK_PLACE_ID
from robotrial.latency import SCHEDULERS, Adaptive, Tick, VirtualClock
from robotrial.protocol.delays import Latency
from robotrial.protocol.resets import parse_resets
from robotrial.protocol.schedule import stream_seed

HERE = Path(__file__).parent
WEIGHTS = Path(robotrial.__file__).parent / "templates/latency/flow.npz"
PROTOCOL = tomllib.loads((HERE / "protocol.toml").read_text(encoding="utf-8"))
BURSTY = PROTOCOL["factors"]["latency"]["bursty"]["latency"]
TESTED = {
    name: partial(SCHEDULERS[name], **level["scheduler_args"])
    for name, level in PROTOCOL["factors"]["scheduler"].items()
}
UNTUNED_RESETS = range(600, 900)


class Trial(NamedTuple):
    success: bool
    was_lifted: bool
    ticks: list[Tick]


class FixedLead(Adaptive):
    def lead(self, delay: int) -> int:
        return 4  # About the mean lead of the tested scheduler.


def play(scheduler, latency: dict, resets) -> list[Trial]:
    """Episodes with the seeds that a study would give them."""
    policy = runpy.run_path(str(HERE / "policies.py"))["FlowBaseline"](WEIGHTS)
    env, trials = gymnasium.make(PICK_PLACE_ID, **PROTOCOL["setup"]["env_args"]).unwrapped, []
    for reset in resets:
        observation, _ = env.reset(seed=reset)
        policy.reset(robotrial.policy_seed(reset))
        delays = Latency(**latency).stream(stream_seed("latency", 0, reset))
        clock = VirtualClock(policy, scheduler(), delays, env.dt, env.hold_action)
        success = was_lifted = False
        while not success and len(clock.ticks) < PROTOCOL["setup"]["max_steps"]:
            observation, _, success, _, info = env.step(clock(observation))
            was_lifted |= info["cube_height"] > 0.03 and info["pads_touching"] == 2
        trials.append(Trial(success, was_lifted, clock.ticks))
    return trials


def show(name: str, trials: list[Trial], reference: list[Trial]) -> None:
    a, b = (np.array([trial.success for trial in side]) for side in (trials, reference))
    lower, upper = stats.tango(*(pairs.sum() for pairs in (a & b, a & ~b, ~a & b, ~a & ~b)))
    holding = np.mean([np.mean([tick.command is None for tick in t.ticks]) for t in trials])
    print(
        f"{name}: {a.sum()}/{len(a)}, {100 * (a.mean() - b.mean()):+.1f} points "
        f"({100 * lower:+.1f} to {100 * upper:+.1f}), holds on {holding:.0%} of steps, "
        f"never lifts the cube in {sum(not t.was_lifted for t in trials)}",
        flush=True,
    )


def first_uses(ticks: list[Tick]) -> dict[int, tuple[int, int]]:
    """By the step of a request: the step on which its chunk took over, and with which row."""
    commands = [(step, tick.command) for step, tick in enumerate(ticks) if tick.command]
    return {command.source: (step, command.row) for step, command in reversed(commands)}


def show_differences(ours: list[Trial], theirs: list[Trial]) -> None:
    """Request by request, over the steps that both episodes of a reset lasted."""
    timing, predictions, switches = [], [], []
    for one, other in zip(ours, theirs, strict=True):
        a, b = one.ticks[: len(other.ticks)], other.ticks[: len(one.ticks)]
        for x, y in zip(a, b, strict=True):
            timing.append(bool(x.requested) != bool(y.requested))
            if None not in (x.predicted_s, y.predicted_s):
                predictions.append(np.ceil(20 * x.predicted_s) != np.ceil(20 * y.predicted_s))
        mine, its = first_uses(a), first_uses(b)
        switches += [np.not_equal(mine[step], its[step]) for step in mine.keys() & its.keys()]
    step, row = np.mean(switches, axis=0)
    print(
        f"adaptive and rtc differ in whether they request on {sum(timing)} of {len(timing)} steps, "
        f"in {np.mean(predictions):.0%} of {len(predictions)} predictions (in whole steps), and of "
        f"{len(switches)} switches in the step of {step:.0%} and the row of {row:.0%}."
    )


def ablation() -> None:
    tested = TESTED["adaptive"]
    variants = {
        "rtc": TESTED["rtc"],
        "no forecast": partial(tested, forecast=0),
        "a fixed lead": partial(FixedLead, **tested.keywords),
        "the last delay as the prediction": partial(tested, memory=1),
        "no guidance": partial(tested, beta=0),
        "with placement": partial(tested, placement=True),
    }
    whole = play(tested, BURSTY, UNTUNED_RESETS)
    show("adaptive", whole, whole)
    for name, scheduler in variants.items():
        show(name, trials := play(scheduler, BURSTY, UNTUNED_RESETS), whole)
        if name == "rtc":
            show_differences(whole, trials)


def undelayed() -> None:
    usual = play(SCHEDULERS["rtc"], {}, UNTUNED_RESETS)
    show("rtc with its defaults", usual, usual)
    for name, scheduler in TESTED.items():
        show(name, play(scheduler, {}, UNTUNED_RESETS), usual)


def repeat(stage: str) -> None:
    with (HERE / "pilots.csv").open(encoding="utf-8", newline="") as file:
        for row in (row for row in csv.DictReader(file) if row["stage"] == stage):
            scheduler = partial(SCHEDULERS[row["scheduler"]], **json.loads(row["arguments"]))
            latency = BURSTY | {"burst_ms": float(row["burst_ms"])}
            trials = play(scheduler, latency, parse_resets(row["resets"]))
            print(*row.values(), "now", sum(trial.success for trial in trials), flush=True)


if __name__ == "__main__":
    stages = ("setting", "first round", "finalists", "second round")
    parts = {"ablation": ablation, "undelayed": undelayed} | {s: partial(repeat, s) for s in stages}
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
