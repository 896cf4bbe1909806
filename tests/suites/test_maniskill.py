"""The ManiSkill suite against the evaluation in its manual, with its visuals stubbed."""

import gymnasium
import pytest
from mani_skill.utils.wrappers.gymnasium import CPUGymWrapper

from robotrial.adapters.suites.maniskill import TASKS
from robotrial.running.environments import make_env, steps_allowed
from suites import no_visuals
from suites.policies import PushCube
from suites.studies import assert_same, played

TASK, SEEDS = "PushCube-v1", range(8)
CONTROL = {"control_mode": "pd_ee_delta_pos"}
STUBBED = {"env": "no_visuals.py:make", "env_args": CONTROL, "resets": list(SEEDS)}


def own_loop(metric, **arguments):
    arguments |= {"obs_mode": "state", "render_backend": "none", **CONTROL}
    env = gymnasium.make(TASK, reconfiguration_freq=1, **arguments)
    env, policy = CPUGymWrapper(env, ignore_terminations=True, record_metrics=True), PushCube()
    found = {}
    for seed in SEEDS:
        (observation, _), truncated = env.reset(seed=seed), False
        policy.reset()
        while not truncated:
            observation, _, _, truncated, info = env.step(policy(observation))
        episode = info["episode"]
        found[TASK, seed] = bool(episode[metric]), episode["episode_len"], episode["return"]
    return found


def test_it_gives_success_at_end(tmp_path):
    ours = played(tmp_path, "maniskill/tabletop", "PushCube", tasks=[TASK], **STUBBED)
    assert_same(ours, own_loop("success_at_end"))
    assert all(once for once, _, _ in own_loop("success_once").values())


def test_any_step_gives_success_once(tmp_path):
    keys = STUBBED | {"success_when": "any_step", "max_steps": 21}
    ours = played(tmp_path, "maniskill/tabletop", "PushCube", tasks=[TASK], **keys)
    assert_same(ours, own_loop("success_once", max_episode_steps=21))


def test_max_steps_may_pass_its_own_time_limit():
    env = make_env(no_visuals.make, {"task": TASK, "obs_mode": "state"}, max_steps=60)
    env.reset(seed=0)
    cut = [env.step(0 * env.action_space.sample())[3] for _ in range(60)]
    assert cut == [False] * 59 + [True]


@pytest.mark.parametrize("task", TASKS)
def test_a_task_has_its_registered_time_limit_and_reports_success(task):
    assert gymnasium.spec(task).max_episode_steps == TASKS[task][0]
    if task != "PushT-v1":  # It cannot be built without a renderer.
        env = no_visuals.make(task=task, obs_mode="state")
        assert steps_allowed(env) == TASKS[task][0]
        assert "success" in env.reset(seed=0)[1]
        env.close()
