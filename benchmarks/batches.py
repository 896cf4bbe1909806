"""Episodes a second of a bundled baseline at several batch sizes, and the cost of `evaluate`.

The baselines are trained for a moment on the drawer, so nearly every episode runs to its limit.
"""

import argparse
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np

from robotrial.evaluation import evaluate
from robotrial.learn import Policy, Settings, train
from robotrial.learn.dataset import Demonstration, write_episode, write_manifest

ENV = "robotrial.envs:robotrial/Drawer-v0"


def baseline(folder: Path, family: str) -> Policy:
    env, random = gymnasium.make(ENV), np.random.default_rng(0)
    seen, acted = env.observation_space.shape, env.action_space.shape
    episodes = [
        write_episode(
            folder,
            Demonstration(
                reset,
                {"observation": random.normal(size=(20, *seen))},
                {"default": random.uniform(-0.1, 0.1, (20, *acted))},
            ),
        )
        for reset in range(2)
    ]
    write_manifest(folder, episodes, validation=1, tried=[0, 1], driven_by="default", recording={})
    train(folder, Settings.of(family, windows=96, seed=0), folder / family)
    return Policy(folder / family)


def cpu_seconds(*arguments: object, **keys: object) -> float:
    began = time.process_time()
    evaluate(*arguments, **keys)
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40)
    steps, envs = parser.parse_args().steps, [gymnasium.make(ENV) for _ in range(16)]
    calls = [cpu_seconds("constant", envs[0], range(10), max_steps=10) for _ in range(6)]
    print(f"Ten episodes of ten steps: {calls[0]:.3f} s at first, then {min(calls):.3f} s")
    keys = {"max_steps": steps, "scheduler": "sync", "scheduler_args": {"execute": 1}}
    for family in ("act", "diffusion"):
        with tempfile.TemporaryDirectory() as folder:
            policy = baseline(Path(folder), family)
        for batch in (None, 1, 4, 16):
            seconds = cpu_seconds(policy, envs, range(16), batch=batch, **keys)
            print(f"{family}, batch {batch}: {16 / seconds:.1f} episodes a CPU-second")


if __name__ == "__main__":
    main()
