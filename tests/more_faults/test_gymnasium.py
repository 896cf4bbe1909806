"""Plain studies of Gymnasium's own environments need no key that declares anything."""

import shutil
from pathlib import Path

import pytest

from faulty import RULES, decided, failed
from robotrial import Study

# The policy, the success rule, and a time limit where the environment has none.
STUDIES = {
    "FrozenLake-v1": ("Planner", "reward > 0", None),
    "Taxi-v4": ("Planner", "terminated", None),
    "Blackjack-v1": ("stick_at_17", "reward > 0", 20),
    "CartPole-v1": ("balance", "truncated", None),
    "Acrobot-v1": ("pump", "terminated", None),
    "MountainCarContinuous-v0": ("swing", "terminated", None),
    "Pendulum-v1": ("spin_up", "truncated and observation[0] > 0.95", None),
}


@pytest.mark.parametrize("env", STUDIES)
def test_a_plain_study_is_piloted_and_decided(env, tmp_path):
    name, success, max_steps = STUDIES[env]
    shutil.copy(Path(__file__).with_name("skilled.py"), tmp_path)
    skilled = {
        "policy": f"skilled.py:{name}",
        "policy_args": {"env_id": env} if name == "Planner" else None,
    }
    study = Study.create(
        tmp_path,
        title=env,
        setup={"env": env, "resets": "1000-1099", "success": success, "max_steps": max_steps},
        factors={"policy": {"random": {"policy": "random"}, "skilled": skilled}},
        claims=[{"name": "better", "compare": {"policy": ["skilled", "random"]}} | RULES],
    )
    assert not failed(study.pilot(progress=False))
    results = decided(study)
    assert not failed(results)
    assert results.verdict == "supported" or env == "Blackjack-v1"  # which is mostly luck
    assert results.claims[0].estimate > 0
