"""The LIBERO suites against LIBERO's benchmark classes, its evaluation loop, and LeRobot's
environment. All but the first test need LIBERO's scenes, which it downloads on first use."""

import numpy as np
import pytest
from libero.libero import benchmark
from libero.libero.envs.env_wrapper import ControlEnv

from robotrial.adapters.suites.libero import LEROBOT_HORIZONS, SUITES, TASKS, make
from suites.policies import PushPlate
from suites.studies import assert_same, assert_same_views, played

NUMBER, TASK = 5, "libero_goal_5"


@pytest.mark.parametrize("name", TASKS)
def test_tasks_instructions_and_starts_are_the_benchmarks(name):
    theirs = benchmark.get_benchmark(f"libero_{name}")()
    ours = [keys["env_args"] for keys in SUITES[name].tasks.values()]
    assert [(arguments["task"], arguments["instruction"]) for arguments in ours] == [
        (f"{task.problem_folder}/{task.name}", task.language) for task in theirs.tasks
    ]
    assert {len(theirs.get_task_init_states(n)) for n in range(theirs.n_tasks)} == {50}


def own_loop(starts, max_steps):
    """The steps of `evaluate_one_task_success`, which itself takes only LIBERO's own networks.
    That leaves NumPy unseeded, though it places the furniture."""
    goal, policy, found = benchmark.get_benchmark("libero_goal")(), PushPlate(), {}
    scene = goal.get_task_bddl_file_path(NUMBER)
    env = ControlEnv(scene, use_camera_obs=False, has_offscreen_renderer=False)
    for start in starts:
        env.seed(start)
        env.reset()
        policy.reset()
        env.set_init_state(goal.get_task_init_states(NUMBER)[start])
        for _ in range(5):
            observation, *_ = env.step(np.zeros(7))
        rewards, done = [], False
        while not done and len(rewards) < max_steps:
            observation, reward, done, _ = env.step(policy(observation))
            rewards.append(reward)
        found[TASK, start] = bool(done), len(rewards), sum(rewards)
    return found


def test_a_task_gives_the_outcomes_of_its_own_loop(tmp_path):
    keys = {"resets": "0-5", "max_steps": 100, "env_args": {"use_camera_obs": False}}
    ours = played(tmp_path, "libero/goal", "PushPlate", tasks=[TASK], **keys)
    assert_same(ours, own_loop(range(6), 100))


def test_the_lerobot_suite_shows_what_lerobots_environment_does():
    from lerobot.sim.integrations.libero import TASK_SUITE_MAX_STEPS, LiberoEnv

    assert {f"libero_{n}": steps for n, steps in LEROBOT_HORIZONS.items()} == TASK_SUITE_MAX_STEPS
    goal = benchmark.get_benchmark("libero_goal")()
    size = {"observation_height": 48, "observation_width": 48}
    theirs = LiberoEnv(goal, NUMBER, "libero_goal", obs_type="pixels_agent_pos", **size)
    arguments = SUITES["goal-lerobot"].tasks[TASK]["env_args"]
    arguments = arguments | {"camera_heights": 48, "camera_widths": 48}
    assert_same_views(lambda: make(**arguments), theirs, [0, 1])
