"""The Fetch suite against a plain loop over Gymnasium-Robotics."""

import gymnasium
import pytest

from robotrial.adapters.suites.fetch import SUITES
from suites.policies import Fetch
from suites.studies import assert_same, played


def own_loop(task, seeds, **arguments):
    """Each episode's last success, steps and return, and whether it ever succeeded."""
    env, policy, found = gymnasium.make(f"gymnasium_robotics:{task}", **arguments), Fetch(), {}
    for seed in seeds:
        (observation, _), over, steps = env.reset(seed=seed), False, []
        policy.reset()
        while not over:
            observation, reward, terminated, truncated, info = env.step(policy(observation))
            steps.append((bool(info["is_success"]), float(reward)))
            over = terminated or truncated
        successes, rewards = zip(*steps, strict=True)
        found[task, seed] = successes[-1], len(steps), sum(rewards), any(successes)
    return found


def test_every_task_is_judged_at_its_last_step(tmp_path):
    theirs = {}
    for task in SUITES["all"].tasks:
        theirs |= own_loop(task, range(10))
    assert_same(played(tmp_path, "fetch/all", "Fetch", resets="0-9"), theirs)
    assert any(once and not at_end for at_end, _, _, once in theirs.values())


@pytest.mark.parametrize("max_steps", [44, 70])
def test_max_steps_replaces_its_time_limit(tmp_path, max_steps):
    task = "FetchReach-v4"
    ours = played(tmp_path, "fetch/all", "Fetch", tasks=[task], resets="0-9", max_steps=max_steps)
    assert_same(ours, own_loop(task, range(10), max_episode_steps=max_steps))
    assert {steps for _, steps, _ in ours.values()} == {max_steps}
