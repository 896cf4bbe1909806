"""Environments that other packages write in their own ways."""

import gymnasium
import pytest

from robotrial.errors import InputError
from robotrial.running.environments import control_period, instruction_of, make_env, steps_allowed


class Plain(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, False, False, {}


class Old:
    def reset(self):
        return 0

    def step(self, action):
        return 0, 0.0, False, {}


class OldInGymnasium(Old, gymnasium.Env):
    pass


class OwnLimit(gymnasium.Wrapper):
    """As ManiSkill's is."""

    _steps = 0

    def __init__(self, env):
        super().__init__(env)
        self._max_episode_steps = 5

    def step(self, action):
        self._steps += 1
        return 0, 0.0, False, self._steps >= self._max_episode_steps, {}


@pytest.mark.parametrize("max_steps", [None, 3])
def test_an_environment_needs_no_metadata(max_steps):
    env = make_env(type("Bare", (Plain,), {"metadata": None}), max_steps=max_steps)
    assert env.metadata == {}
    assert control_period(env, None) is None


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (Old, "gave a Old, but the environment has the old Gym API"),
        (OldInGymnasium, "old Gym API"),
        (lambda: gymnasium.vector.SyncVectorEnv([Plain]), "not a vector"),
        (lambda: None, r"gave a NoneType\. Return a gymnasium\.Env\.$"),
    ],
)
def test_what_is_no_gymnasium_environment_is_called_what_it_is(factory, message):
    with pytest.raises(InputError, match=message):
        make_env(factory)


@pytest.mark.parametrize(("max_steps", "length"), [(None, 5), (3, 3), (8, 8)])
def test_max_steps_replaces_a_simulators_own_time_limit(max_steps, length):
    env = make_env(lambda: OwnLimit(Plain()), max_steps=max_steps)
    env.reset()
    assert [env.step(0)[3] for _ in range(length)] == [False] * (length - 1) + [True]
    assert steps_allowed(env) == length


def test_an_instruction_is_found_under_wrappers():
    told = type("Told", (Plain,), {"task_description": "open it"})
    assert instruction_of(make_env(told, max_steps=3)) == "open it"
    assert instruction_of(make_env(Plain, max_steps=3)) is None
