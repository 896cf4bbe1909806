"""Policies that do better than chance on Gymnasium's own environments."""

import gymnasium
import numpy as np


def balance(observation):
    return int(observation[2] + observation[3] > 0)


def swing(observation):
    return np.array([1.0 if observation[1] >= 0 else -1.0], np.float32)


def pump(observation):
    return 2 * int(observation[5] > 0)


def spin_up(observation):
    cos, sin, speed = observation
    torque = -10 * sin - 2 * speed if cos > 0.85 else 4 * speed * (15 - speed**2 / 2 - 15 * cos)
    return np.clip([torque], -2, 2).astype(np.float32)


class Planner:
    """Value iteration on the environment's published table."""

    def __init__(self, env_id):
        table = gymnasium.make(env_id).unwrapped.P
        values = np.zeros(len(table))
        for _ in range(60):
            gains = np.array(
                [
                    [
                        sum(p * (r + 0.97 * values[s] * (not end)) for p, s, r, end in moves)
                        for moves in row.values()
                    ]
                    for row in table.values()
                ]
            )
            values = gains.max(axis=1)
        self.best = gains.argmax(axis=1)

    def reset(self, seed):
        pass

    def __call__(self, state):
        return int(self.best[state])


def stick_at_17(observation):
    return int(observation[0] < 17)
