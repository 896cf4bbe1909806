"""python loop.py EPISODES: the policy that every side plays, in a loop that records nothing."""

import sys

import gymnasium
import numpy as np

ENV = "MountainCarContinuous-v0"
MAX_STEPS = 999


def swing(observation):
    return np.copysign(1, observation[1:])


def main(episodes):
    env, steps, successes = gymnasium.make(ENV), 0, 0
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        terminated = truncated = False
        while not (terminated or truncated):
            observation, _, terminated, truncated, _ = env.step(swing(observation))
            steps += 1
        successes += terminated
    print(steps, successes)


if __name__ == "__main__":
    main(int(sys.argv[1]))
