"""Play each underwater task's primary test resets with its expert, and holding still.

python benchmarks/underwater_controls.py
"""

import sys
from collections.abc import Callable

import gymnasium
import numpy as np

from robotrial.envs.underwater import SUITE

FIRST_RESET, RESETS, RESETS_A_TASK = 60_000, 30, 1000
FEWEST_FOR_EXPERT = 28


def successes(env: gymnasium.Env, first: int, make_policy: Callable[[], Callable]) -> int:
    count = 0
    for reset in range(first, first + RESETS):
        (observation, _), policy, over = env.reset(seed=reset), make_policy(), False
        while not over:
            observation, _, terminated, truncated, info = env.step(policy(observation))
            over = terminated or truncated
        count += info["is_success"]
    return count


def both(name: str, first: int) -> tuple[int, int]:
    env = gymnasium.make(name)

    def make_still() -> Callable[[object], np.ndarray]:
        action = env.unwrapped.hold_action()
        return lambda _: action

    return successes(env, first, env.unwrapped.make_expert), successes(env, first, make_still)


def main() -> int:
    missed = False
    for index, name in enumerate(SUITE):
        expert, still = both(name, FIRST_RESET + RESETS_A_TASK * index)
        missed |= expert < FEWEST_FOR_EXPERT or still > 0
        print(f"{name:26} expert {expert}/{RESETS}, holding still {still}/{RESETS}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
