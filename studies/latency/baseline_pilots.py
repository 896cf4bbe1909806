"""The pilots that fixed the latency study's interface, checkpoint, belt speed and time limit.

They use pilot resets, and never the scheduler under test. See docs/latency-study.md.

    OPENBLAS_NUM_THREADS=1 python studies/latency/baseline_pilots.py PART

PART is `candidates`, which trains four small policies, `task` or `checks`.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import gymnasium
import numpy as np

import robotrial
from robotrial.envs.contracts import PICK_PLACE_ID
from robotrial.envs.pick_place.control import ACTION_MODES
from robotrial.latency import RTC, Async, Ensemble, Sync, Tick, VirtualClock, uniform
from robotrial.learn.flow import FlowPolicy
from robotrial.learn.flow.checkpoint import FlowSettings, write_checkpoint
from robotrial.learn.flow.demonstrations import demonstrate
from robotrial.learn.flow.training import train
from robotrial.protocol.schedule import stream_seed

BUNDLED = Path(robotrial.__file__).parent / "templates/latency/flow.npz"
CHOOSING, CHECKING = range(200), range(200, 400)
NONE, STRESSED = (0, 0), (250, 80)  # Mean and jitter, in ms.
BELT_M_S = 0.2
SMALL = FlowSettings(episodes=1300, updates=14000, width=192, batch=128)


SCHEDULERS = {
    "rtc": RTC,
    "async": Async,
    "sync": Sync,
    "ensemble": Ensemble,
    "ensemble, every step": partial(Ensemble, execute=1),
}


@dataclass
class Trial:
    success: bool
    ticks: list[Tick]


def play(policy, name, latency, belt, resets, limit=None, catch_up=True) -> list[Trial]:
    env = gymnasium.make(
        PICK_PLACE_ID, action_mode=policy.action_mode, belt_speed=belt, max_episode_steps=limit
    )
    task, trials = env.unwrapped, []
    for reset in resets:
        observation, _ = env.reset(seed=reset)
        policy.reset(robotrial.policy_seed(reset))
        delays = uniform(*latency, stream_seed("latency", 0, reset))
        scheduler = Sync() if name == "sync" else SCHEDULERS[name](catch_up=catch_up)
        clock = VirtualClock(policy, scheduler, delays, task.dt, task.hold_action)
        success = truncated = False
        while not (success or truncated):
            observation, _, success, truncated, _ = env.step(clock(observation))
        trials.append(Trial(success, clock.ticks))
    return trials


def count(trials, limit=np.inf) -> str:
    return f"{sum(t.success and len(t.ticks) <= limit for t in trials)}/{len(trials)}"


def jump_mm(trials, action_mode) -> float:
    """The mean distance between the old and the new chunk's goals, on the step of a switch."""
    goal, jumps = partial(ACTION_MODES[action_mode].goal, setpoint_m=np.zeros(3)), []
    for trial in trials:
        chunks = {chunk.step: chunk.actions for tick in trial.ticks for chunk in tick.arrived}
        for old, new in pairwise(tick.command for tick in trial.ticks):
            if old and new and old.source != new.source and old.row + 1 < len(chunks[old.source]):
                planned = chunks[old.source][old.row + 1]
                jumps.append(np.linalg.norm(goal(new.action[:3]) - goal(planned[:3])))
    return 1000 * np.mean(jumps)


def show(label, policy, name, *arguments, **keywords) -> None:
    trials = play(policy, name, *arguments, **keywords)
    jump = "" if name == "sync" else f", jump {jump_mm(trials, policy.action_mode):.1f} mm"
    print(f"{label}: {count(trials)}{jump}", flush=True)


def task(policy) -> None:
    """Success within 4, 5, 6 and 8 s. A shorter limit only cuts the same episode short."""
    for belt in (0.15, 0.2, 0.3):
        for name, latency in (("rtc", STRESSED), ("rtc", NONE), ("ensemble", NONE)):
            trials = play(policy, name, latency, belt, CHOOSING, limit=160)
            counts = [count(trials, limit) for limit in (80, 100, 120, 160)]
            print(f"{name}, belt {belt}, {latency[0]} ms:", *counts, flush=True)


def checks(policy) -> None:
    """The chosen setting and a still cube, on resets that played no part in the choice."""
    for belt in (0.0, BELT_M_S):
        for latency, names in ((NONE, SCHEDULERS), (STRESSED, ("rtc", "async", "sync"))):
            for name in names:
                show(f"{name}, belt {belt}, {latency[0]} ms", policy, name, latency, belt, CHECKING)


def candidates() -> None:
    """Both interfaces at equal training, and what can make deltas lose on a still cube."""
    for mode in ACTION_MODES:
        shown = demonstrate(replace(SMALL, action_mode=mode))
        for magnification in (1.0, 3.0):
            settings = replace(SMALL, action_mode=mode, magnification=magnification)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "flow.npz")
                write_checkpoint(train(shown, settings, lambda update, loss: None), path)
                policy = FlowPolicy(path)
            label, half = f"{mode} x{magnification:g}, rtc", CHOOSING[:100]
            rtc = partial(show, policy=policy, name="rtc", latency=STRESSED, resets=half, limit=100)
            rtc(f"{label}, belt, 0 ms", belt=0.2, latency=NONE)
            for catch_up in (False, True):
                delayed = partial(rtc, catch_up=catch_up)
                delayed(f"{label}, belt, 250 ms, {catch_up=}", belt=0.2, resets=CHOOSING)
                delayed(f"{label}, still, 250 ms, {catch_up=}", belt=0.0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=["candidates", "task", "checks"])
    parser.add_argument("--checkpoint", type=Path, default=BUNDLED, help="for task and checks")
    options = parser.parse_args()
    if options.part == "candidates":
        candidates()
    else:
        {"task": task, "checks": checks}[options.part](FlowPolicy(options.checkpoint))
