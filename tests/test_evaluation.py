"""`evaluate`, with live objects in this process."""

import random
import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

from robotrial import InputError
from robotrial.evaluation import evaluate
from toy_study import ENVIRONMENT

exec(ENVIRONMENT, toy := {})
Line = toy["Line"]


def at(speed):
    return lambda observation: np.full(observation.shape, speed, np.float32)


def by_hand(speed, resets, steps):
    """How many of these resets succeed in a plain loop."""
    env, successes = Line(), 0
    for reset in resets:
        observation, _ = env.reset(seed=reset)
        successes += any(env.step(at(speed)(observation))[2] for _ in range(steps))
    return successes


def successes(results):
    return [cell.successes for cell in results.cells]


@pytest.mark.parametrize(
    ("env", "batch"), [(Line(), None), (Line, None), (Line, 4), ([Line(), Line()], 2)]
)
def test_it_counts_what_a_plain_loop_does(env, batch):
    results = evaluate(at(0.8), env, range(15), max_steps=10, batch=batch)
    assert 0 < by_hand(0.8, range(15), 10) == results.cells[0].successes < 15
    assert (results.mode, results.verdict) == ("exploratory", None)
    assert "Exploratory" in str(results)


def test_policies_are_compared_on_the_same_starts_first_minus_second():
    policies = {"fast": at(1), "slow": at(0.7), "idle": "constant"}
    results = evaluate(policies, Line(), "0-19", max_steps=10, batch=None)
    assert successes(results) == [by_hand(speed, range(20), 10) for speed in (1, 0.7, 0)]
    assert results.pairing == "starts"
    assert results.contrasts[0].estimate > 0


def test_success_may_be_a_rule_or_a_function():
    for success in ("info.x >= 0.5", lambda trace: trace["info.x"].max() >= 0.5):
        results = evaluate(at(1), Line(), np.arange(8), max_steps=10, success=success)
        assert successes(results) == [8]


def test_the_callers_generators_and_environment_are_left_as_they_were():
    def draws(interruption):
        env = gymnasium.wrappers.TimeLimit(Line(), 3)
        env.close = pytest.fail
        random.seed(1), np.random.seed(2), env.reset(seed=3)
        interruption(env)
        return random.random(), np.random.normal(), env.reset()[0][0], env._max_episode_steps

    def noisy(observation):
        return np.array([random.random() + np.random.normal()])

    def broken(env):
        with pytest.raises(ZeroDivisionError):
            evaluate(lambda _: 1 / 0, env, range(3), max_steps=10)

    untouched = draws(lambda env: None)
    assert draws(lambda env: evaluate(noisy, env, range(3), max_steps=10)) == untouched
    assert draws(broken) == untouched


def test_pytorchs_other_devices_are_left_as_they_were(monkeypatch):
    states = {"cpu": "drawn from 7", "mps": "drawn from 7", "waiting cuda": 7}

    def generator(name):
        return {
            "get_rng_state": lambda: states[name],
            "set_rng_state": lambda state: states.update({name: state}),
        }

    torch = SimpleNamespace(
        **generator("cpu"),
        Tensor=SimpleNamespace,
        mps=SimpleNamespace(**generator("mps")),
        cuda=SimpleNamespace(is_initialized=lambda: False, set_rng_state_all=lambda states: None),
        backends=SimpleNamespace(mps=SimpleNamespace(is_available=lambda: True)),
        initial_seed=lambda: 7,
        manual_seed=lambda seed: states.update(dict.fromkeys(states, seed)),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    before = dict(states)
    evaluate("random", Line(), range(2), max_steps=3)
    assert states == before


def test_environments_that_it_builds_are_closed():
    closed = []
    make = type("Closing", (Line,), {"close": lambda self: closed.append(self)})
    evaluate(at(1), make, range(5), max_steps=3, batch=3)
    assert len(set(closed)) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"policy": Line}, "maps an observation"),
        ({"policy": {}}, "at least one"),
        ({"env": 3}, "gymnasium.Env"),
        ({"resets": 10}, r"range\(10\)"),
        ({"resets": [1, 1]}, "twice"),
        ({"resets": range(10**12)}, "limit"),
        ({"batch": 0}, "batch"),
        ({"batch": 2}, "an environment of its own"),
        ({"max_step": 5}, "max_steps"),
        ({"success": "info.x >"}, "success"),
        ({"success": "info.solved"}, "info.solved"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"policy": at(1), "env": Line(), "resets": range(3), "max_steps": 3, **change})
