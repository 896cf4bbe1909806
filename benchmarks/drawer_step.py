"""Compare a drawer step with a bare `mj_step` call of the same motion.

The expert's episodes are recorded once. They are then replayed in turn through `gymnasium.make`
and straight into MuJoCo, and both replays must end in the recorded state, bit for bit.

    python benchmarks/drawer_step.py
"""

import argparse
import statistics
import sys
import time
from dataclasses import dataclass

import gymnasium
import mujoco
import numpy as np

from robotrial.envs.contracts import DRAWER_ID

TARGET_RATIO = 1.2
RESETS = range(10)


@dataclass(frozen=True)
class Episode:
    reset: int
    actions: list[np.ndarray]
    controls: list[np.ndarray]
    final_qpos: np.ndarray


def record(env: gymnasium.Env, reset: int) -> Episode:
    expert, data = env.unwrapped.make_expert(), env.unwrapped.data
    observation, _ = env.reset(seed=reset)
    actions, controls, over = [], [], False
    while not over:
        actions.append(expert(observation))
        observation, _, terminated, truncated, _ = env.step(actions[-1])
        controls.append(data.ctrl.copy())
        over = terminated or truncated
    return Episode(reset, actions, controls, data.qpos.copy())


def through_gymnasium(env: gymnasium.Env, episode: Episode) -> None:
    for action in episode.actions:
        env.step(action)


def bare(env: gymnasium.Env, episode: Episode) -> None:
    drawer = env.unwrapped
    model, data, ctrl, substeps = drawer.model, drawer.data, drawer.data.ctrl, drawer.substeps
    for control in episode.controls:
        ctrl[:] = control
        mujoco.mj_step(model, data, substeps)


def cpu_seconds(replay, env: gymnasium.Env, episode: Episode) -> float:
    env.reset(seed=episode.reset)
    start = time.process_time()
    replay(env, episode)
    spent = time.process_time() - start
    if not np.array_equal(env.unwrapped.data.qpos, episode.final_qpos):
        sys.exit(f"{replay.__name__} did not repeat the motion of reset {episode.reset}.")
    return spent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=30)
    repeats = parser.parse_args().repeats

    env = gymnasium.make(DRAWER_ID)
    episodes = [record(env, reset) for reset in RESETS]
    steps = sum(len(episode.actions) for episode in episodes)
    totals = {through_gymnasium: [0.0] * repeats, bare: [0.0] * repeats}
    for repeat in range(repeats):
        for episode in episodes:
            for replay in list(totals)[:: -1 if repeat % 2 else 1]:
                totals[replay][repeat] += cpu_seconds(replay, env, episode)

    step_s, bare_s = (statistics.median(seconds) / steps for seconds in totals.values())
    ratios = np.divide(*totals.values())
    ratio = statistics.median(ratios)
    print(f"MuJoCo {mujoco.__version__}, {steps} steps, median of {repeats} repeats, CPU time")
    print(f"drawer step   {step_s * 1e6:6.1f} us  ({env.unwrapped.dt / step_s:.0f} x real time)")
    print(f"bare mj_step  {bare_s * 1e6:6.1f} us")
    print(f"ratio         {ratio:6.3f}     ({ratios.min():.3f} to {ratios.max():.3f})")
    print(f"target        {TARGET_RATIO:6.3f}     {'met' if ratio <= TARGET_RATIO else 'MISSED'}")
    return int(ratio > TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
