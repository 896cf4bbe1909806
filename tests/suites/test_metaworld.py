"""The Meta-World suites against `metaworld.evaluation` and Meta-World's own benchmarks."""

import shutil
from pathlib import Path

import gymnasium
import metaworld
import mujoco
import numpy as np
import pytest
from metaworld.evaluation import evaluation

from robotrial import Study
from robotrial.adapters.suites.metaworld import INSTRUCTIONS, SEED, SUITES, TASKS, make
from suites.policies import MetaWorld
from suites.studies import assert_same, assert_same_views, played

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SCENES = [0, 17, 49]


class Agent:
    """One policy for each of MT10's environments, which counts its first episode's steps."""

    def __init__(self):
        self.policies = [MetaWorld() for _ in TASKS["MT10"]]
        for policy, task in zip(self.policies, TASKS["MT10"], strict=True):
            policy.reset(INSTRUCTIONS[task])
        self.steps, self.lengths = 0, {}

    def reset(self, ended):
        for task in np.array(TASKS["MT10"])[ended] if self.steps else ():
            self.lengths.setdefault(task, self.steps)

    def eval_action(self, observations):
        self.steps += 1
        return np.stack([p(seen) for p, seen in zip(self.policies, observations, strict=True)])


def test_mt10_gives_the_outcomes_of_its_own_evaluation(tmp_path):
    envs, theirs = gymnasium.make_vec("Meta-World/MT10", vector_strategy="sync", seed=SEED), {}
    envs.call("toggle_sample_tasks_on_reset", False)
    for scene in SCENES:
        for env in envs.envs:
            env.unwrapped.set_task(env.get_wrapper_attr("tasks")[scene])
        agent = Agent()
        _, _, rates, returns = evaluation(agent, envs, num_episodes=1)
        theirs |= {(t, scene): (rates[t] == 1, agent.lengths[t], returns[t][0]) for t in rates}
    assert_same(played(tmp_path, "metaworld/MT10", "MetaWorld", resets=SCENES), theirs)


def opening(env, expert, steps, **seed):
    """The observations and rewards of an episode's first steps."""
    seen = [(env.reset(**seed)[0], 0)]
    for _ in range(steps):
        seen.append(env.step(expert(seen[-1][0].copy()))[:2])
    return np.array([[*observation, reward] for observation, reward in seen])


def test_mt50_has_the_benchmarks_tasks_and_scenes_whatever_was_played_before():
    benchmark, differing = metaworld.MT50(seed=SEED), []
    assert list(SUITES["MT50"].tasks) == list(benchmark.train_classes)
    for task, keys in SUITES["MT50"].tasks.items():
        ours, theirs = make(**keys["env_args"]), benchmark.train_classes[task]()
        scenes = [scene for scene in benchmark.train_tasks if scene.env_name == task]
        assert ours.get_wrapper_attr("_scenes") == scenes
        expert = ours.unwrapped.make_expert()
        opening(ours, expert, 100, seed=0)
        theirs.set_task(scenes[49])
        if (opening(ours, expert, 10, seed=49) != opening(theirs, expert, 10)).any():
            differing.append(task)
    assert not differing


def test_one_hot_marks_the_tasks_place_in_the_benchmark():
    env = make("push-v3", benchmark="MT10", one_hot=True)
    observation, _ = env.reset(seed=0)
    assert observation[39:].tolist() == [0, 1, *[0] * 8]
    assert env.unwrapped.make_expert()(observation).shape == (4,)


def test_it_plays_on_past_a_success_and_past_its_own_limit(tmp_path):
    keys = {"max_steps": 520, "success_when": "last_step", "env_args": {"stop_at_success": False}}
    ours = played(tmp_path, "metaworld/MT10", "expert", tasks=["reach-v3"], resets="0-1", **keys)
    assert [row[:2] for row in ours.values()] == [(True, 520)] * 2


def test_the_lerobot_suite_shows_what_lerobots_environment_does():
    from lerobot.sim.integrations.metaworld import TASK_DESCRIPTIONS, MetaworldEnv

    class Cleared(MetaworldEnv):
        """In LeRobot's own, a few pixels of the first frame depend on the episode before."""

        def reset(self, seed):
            self._ensure_env()
            mujoco.mj_resetData(self._env.model, self._env.data)
            return super().reset(seed)

    assert INSTRUCTIONS == TASK_DESCRIPTIONS
    theirs = Cleared("push-v3", obs_type="pixels_agent_pos")
    arguments = SUITES["MT10-lerobot"].tasks["push-v3"]["env_args"]
    assert_same_views(lambda: make(**arguments), theirs, [1000, 1001])


def test_the_example_is_supported(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "metaworld"
    study = Study(shutil.copytree(example, tmp_path / "study"))
    study.freeze()
    study.run(workers=1, progress=False)
    assert study.verdict().verdict == "supported"
