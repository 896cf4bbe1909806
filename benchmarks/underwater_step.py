"""Compare an underwater control step, with no image read, with its eight bare `mj_step` calls.

Expert episodes are recorded once, and replayed through `gymnasium.make`. The bare calls start from
the recorded state of each step, with its applied forces held, so they meet the same contacts. They
are made as one `mj_step(model, data, 8)`, which is the cheapest way.

    python benchmarks/underwater_step.py [--version 0]
"""

import argparse
import statistics
import sys
import time

import gymnasium
import mujoco
import numpy as np

from robotrial.envs.underwater import IDS, VERSIONS

TARGET_RATIO = 2.0
RESET = 0
STATE = int(mujoco.mjtState.mjSTATE_INTEGRATION)


def record(env: gymnasium.Env) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The expert's actions, and the state before each."""
    plain = env.unwrapped
    expert, actions, states, over = plain.make_expert(), [], [], False
    observation, _ = env.reset(seed=RESET)
    while not over:
        states.append(np.empty(mujoco.mj_stateSize(plain.model, STATE)))
        mujoco.mj_getState(plain.model, plain.data, states[-1], STATE)
        actions.append(expert(observation))
        observation, _, terminated, truncated, _ = env.step(actions[-1])
        over = terminated or truncated
    return actions, states


def step_seconds(env: gymnasium.Env, actions: list[np.ndarray]) -> float:
    env.reset(seed=RESET)
    start = time.thread_time()
    for action in actions:
        info = env.step(action)[-1]
    spent = time.thread_time() - start
    if not info["is_success"]:
        sys.exit("The replay did not repeat the expert's success.")
    return spent / len(actions)


def bare_seconds(env: gymnasium.Env, states: list[np.ndarray]) -> float:
    """Less the time that setting the states takes."""
    model, data, spent = env.unwrapped.model, env.unwrapped.data, []
    for substeps in (env.unwrapped.substeps, 0):
        start = time.thread_time()
        for state in states:
            mujoco.mj_setState(model, data, state, STATE)
            if substeps:
                mujoco.mj_step(model, data, substeps)
        spent.append(time.thread_time() - start)
    return (spent[0] - spent[1]) / len(states)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--version", type=int, choices=VERSIONS, default=1)
    options, worst = parser.parse_args(), 0.0
    repeats = options.repeats
    print(f"MuJoCo {mujoco.__version__}, median of {repeats} repeats, CPU time")
    print(f"{'':26}{'actions':8}{'step':>10}{'bare':>10}  ratio")
    for name in (name for name, (*_, version) in IDS.items() if version == options.version):
        for mode in ("native", "ee"):
            env = gymnasium.make(name, action_mode=mode)
            actions, states = record(env)
            pairs = [
                (step_seconds(env, actions), bare_seconds(env, states)) for _ in range(repeats)
            ]
            step_us, bare_us = np.median(pairs, axis=0) * 1e6
            ratio = statistics.median(step / bare for step, bare in pairs)
            worst = max(worst, ratio)
            print(f"{name:26}{mode:8}{step_us:7.0f} us{bare_us:7.0f} us  {ratio:5.2f}")
    print(
        f"worst {worst:.2f}, target {TARGET_RATIO}: {'met' if worst <= TARGET_RATIO else 'MISSED'}"
    )
    return int(worst > TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
