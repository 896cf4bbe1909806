"""python with_inspect.py EPISODES FOLDER: the loop's episodes through inspect-robots."""

import sys

import gymnasium
import inspect_robots
from inspect_robots.embodiment import PRIVILEGED_SUCCESS, RESETTABLE, SEEDABLE, EmbodimentInfo
from inspect_robots.policy import PolicyConfig, PolicyInfo
from inspect_robots.scene import Scene
from inspect_robots.spaces import Box, ObservationSpace
from inspect_robots.task import Task
from inspect_robots.types import Action, ActionChunk, Observation, StepResult
from loop import ENV, MAX_STEPS, swing

SPACES = {
    "action_space": Box(shape=(1,)),
    "observation_space": ObservationSpace(state_keys=frozenset({"car"})),
}


class Car:
    info = EmbodimentInfo(
        name="car",
        is_simulated=True,
        capabilities=frozenset({SEEDABLE, RESETTABLE, PRIVILEGED_SUCCESS}),
        **SPACES,
    )

    def __init__(self):
        self.env = gymnasium.make(ENV)

    def reset(self, scene, *, seed=None):
        """`seed` is a hash of the scene's, which would give other episodes than the loop's."""
        return Observation(state={"car": self.env.reset(seed=scene.init_seed)[0]})

    def step(self, action):
        state, reward, terminated, truncated, _ = self.env.step(action.data)
        reason = "success" if terminated else None
        return StepResult(Observation(state={"car": state}), reward, terminated, reason, truncated)

    def close(self):
        self.env.close()


class Swing:
    info = PolicyInfo(name="swing", **SPACES)
    config = PolicyConfig(action_horizon=1)

    def reset(self, scene):
        pass

    def act(self, observation):
        return ActionChunk([Action(swing(observation.state["car"]))])


scenes = [Scene(str(seed), "Reach the flag.", init_seed=seed) for seed in range(int(sys.argv[1]))]
task = Task("flag", scenes, "success_at_end", max_steps=MAX_STEPS)
(log,) = inspect_robots.eval(task, Swing(), Car(), log_dir=sys.argv[2])
print(log.stats.total_steps, round(log.results.metrics["success_at_end"] * len(scenes)))
