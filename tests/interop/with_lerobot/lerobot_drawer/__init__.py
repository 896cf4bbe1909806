"""A plugin with which `lerobot-eval --env.type=drawer` runs the bundled drawer task."""

from dataclasses import dataclass

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation
from lerobot.envs import EnvConfig

import robotrial.envs  # noqa: F401 (registers the drawer)

BLANK = np.zeros((64, 64, 3), np.uint8)  # lerobot-eval always makes videos, from the observation.


def make():
    env = gymnasium.make("robotrial/Drawer-v0", max_episode_steps=-1)
    state, pixels = env.observation_space, spaces.Box(0, 255, BLANK.shape, np.uint8)
    return TransformObservation(
        env,
        lambda seen: {"agent_pos": seen, "environment_state": seen, "pixels": BLANK},
        spaces.Dict(agent_pos=state, environment_state=state, pixels=pixels),
    )


gymnasium.register("gym_drawer/Drawer-v0", make, max_episode_steps=100)


@EnvConfig.register_subclass("drawer")
@dataclass
class DrawerConfig(EnvConfig):
    task: str = "Drawer-v0"
