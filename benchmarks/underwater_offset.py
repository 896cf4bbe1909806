"""Measure the offset that the integrator leaves in the expert's commands, and what undoing it does.

    python benchmarks/underwater_offset.py                 # the expert alone
    python benchmarks/underwater_offset.py integral-gain   # and that study's checkpoints

The offset is the commanded position of the vehicle minus its real one at the first grasp, averaged
over episodes that are played as the demonstrations are. Policies that were trained at Ki 1 are then
tried at Ki 0, with and without the difference of the two gains' offsets added to their commands.
That shift comes from the expert alone, and only validation resets are played.
"""

import argparse
from pathlib import Path

import gymnasium
import numpy as np

from robotrial.envs.underwater.interfaces import HALF_RANGE
from robotrial.learn import Policy

TASKS = {"valve": ("robotrial/RotateValve-v1", 51_000), "hatch": ("robotrial/OpenHatch-v1", 52_000)}
RESETS, RUNS, TUGS_N, EXECUTE = 30, (17, 43, 101), 20, 8  # As in the `integral-gain` template.


def expert_offset(env_id: str, gain: float, resets: range) -> np.ndarray:
    env = gymnasium.make(env_id, integral_gain=gain, tugs_n=TUGS_N, image_size=0)
    plain, offsets, successes = env.unwrapped, [], 0
    expert = plain.make_expert()
    for reset in resets:
        (observation, _), over, grasped = env.reset(seed=reset), False, False
        expert.reset(reset)
        while not over:
            observation, _, terminated, truncated, info = env.step(expert(observation))
            if info["grasped"] and not grasped:
                offsets.append(plain.plant.targets[:3] - plain.data.qpos[:3])
            over, grasped = terminated or truncated, grasped or info["grasped"]
        successes += info["is_success"]
    mean, spread = np.mean(offsets, axis=0), np.std(offsets, axis=0, ddof=1)
    print(
        f"  expert at Ki {gain}: {successes} of {len(resets)}, "
        f"offset {millimetres(mean)}, SD {millimetres(spread)}"
    )
    return mean


def play(env: gymnasium.Env, policy: Policy, shift_m: np.ndarray, resets: range) -> tuple[int, int]:
    """The episodes that get a grasp, and those that succeed."""
    grasps = successes = 0
    for reset in resets:
        (observation, _), over, grasped, actions = env.reset(seed=reset), False, False, []
        policy.reset(reset)
        while not over:
            if not actions:
                chunk = policy(observation)[:EXECUTE]
                chunk[:, :3] += shift_m / HALF_RANGE[:3]
                actions = list(chunk)
            observation, _, terminated, truncated, info = env.step(actions.pop(0))
            over, grasped = terminated or truncated, grasped or info["grasped"]
        grasps, successes = grasps + grasped, successes + info["is_success"]
    return grasps, successes


def millimetres(vector_m: np.ndarray) -> str:
    return f"({', '.join(f'{1000 * value:.1f}' for value in vector_m)}) mm"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", type=Path, nargs="?", help="a trained integral-gain study")
    study = parser.parse_args().study
    for task, (env_id, first) in TASKS.items():
        print(task)
        resets, none = range(first, first + RESETS), np.zeros(3)
        with_integral, without = (expert_offset(env_id, gain, resets) for gain in (1, 0))
        if study is None:
            continue
        files = (study / f"checkpoints/{task}-trained-at-1-{run}.safetensors" for run in RUNS)
        policies = [Policy(file) for file in files]
        for gain, shift_m in ((1, none), (0, none), (0, without - with_integral)):
            env = gymnasium.make(env_id, integral_gain=gain)
            grasps, successes = zip(*(play(env, p, shift_m, resets) for p in policies), strict=True)
            print(
                f"  policies at Ki {gain}, moved {millimetres(shift_m)}: "
                f"grasps {grasps}, successes {successes}",
                flush=True,
            )


if __name__ == "__main__":
    main()
