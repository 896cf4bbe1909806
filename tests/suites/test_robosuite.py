"""The robosuite suites against a plain loop over `robosuite.make` and `_check_success()`."""

import numpy as np
import pytest
import robosuite

from robotrial import Study
from robotrial.adapters.suites.robosuite import SUITES, make
from robotrial.errors import InputError
from robotrial.running.environments import make_env
from suites.policies import Lift
from suites.studies import assert_same, assert_same_views, played

BLIND = {"use_camera_obs": False, "has_offscreen_renderer": False}
TASKS = {task: keys["env_args"] for suite in SUITES.values() for task, keys in suite.tasks.items()}
WRAPPED = f"""
import robosuite
from robosuite.wrappers import GymWrapper

def make():
    env = GymWrapper(robosuite.make("Lift", robots="Panda", seed=0, **{BLIND}))
    env.unwrapped.hard_reset = False
    return env

def seed(env, reset):
    import numpy
    env.unwrapped.rng.bit_generator.state = numpy.random.default_rng(reset).bit_generator.state
"""


def own_loop(seed, horizon):
    env = robosuite.make("Lift", robots="Panda", horizon=horizon, seed=seed, **BLIND)
    observation, policy, rewards, done = env.reset(), Lift(), [], False
    policy.reset()
    while not (done or env._check_success()):
        observation, reward, done, _ = env.step(policy(observation))
        rewards.append(reward)
    return bool(env._check_success()), len(rewards), sum(rewards)


def test_lift_gives_the_outcomes_of_its_own_loop(tmp_path):
    ours = played(tmp_path, "robosuite/one-arm", "Lift", tasks=["Lift"], resets="0-7", max_steps=60)
    assert_same(ours, {("Lift", seed): own_loop(seed, 60) for seed in range(8)})


@pytest.mark.parametrize("task", TASKS)
def test_a_reset_gives_the_start_of_that_seed(task):
    theirs = robosuite.make(task, robots=TASKS[task]["robots"], seed=3, **BLIND).reset()
    np.testing.assert_equal(make(**TASKS[task]).reset(seed=3)[0], dict(theirs))


def test_max_steps_may_pass_its_own_horizon():
    env = make_env(make, TASKS["Lift"], max_steps=3)
    env.reset(seed=0)
    env.unwrapped.inner.timestep = env.unwrapped.inner.horizon
    ends = [env.step(np.zeros(7))[2:4] for _ in range(3)]
    assert ends == [(False, False), (False, False), (False, True)]


def test_cameras_are_their_own_beside_another_environment():
    arguments = TASKS["Lift"] | {"use_camera_obs": True, "camera_heights": 64, "camera_widths": 64}
    assert_same_views(lambda: make(**arguments), make(**arguments), [0, 1])


def test_a_video_has_frames():
    env = make(**TASKS["TwoArmPegInHole"], render_mode="rgb_array")
    env.reset(seed=0)
    assert env.render().std() > 10


def test_its_own_wrapper_can_be_frozen_and_run(tmp_path):
    setup = {"env": "lift.py:make", "seed_hook": "lift.py:seed", "success": "reward > 0"}
    setup |= {"policy": "random", "resets": "0-2", "max_steps": 5}
    study = Study.create(tmp_path / "study", title="GymWrapper", setup=setup)
    (study.path / "lift.py").write_text(WRAPPED)
    study.freeze()
    study.run(workers=1, progress=False)
    assert study.trials()["steps"].to_list() == [5, 5, 5]


def test_its_bare_environment_is_told_of_the_old_api():
    with pytest.raises(InputError, match="gave a Lift, but the environment has the old Gym API"):
        make_env(lambda: robosuite.make("Lift", robots="Panda", **BLIND))
