import itertools
import json
import signal
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from robotrial.audit import audit
from robotrial.checks.environment.suite import CHECKS
from robotrial.errors import InputError

DRAWER = "robotrial/Drawer-v0"


class Point(gymnasium.Env):
    """A sound environment, which each test spoils in one way."""

    observation_sources = ("encoder", "encoder")

    def __init__(self):
        self.action_space = spaces.Box(-1, 1, (2,))
        self.observation_space = spaces.Box(-99, 99, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        self.steps = 0
        return self.observe(), self.info()

    def step(self, action):
        self.position = self.position + 0.1 * action
        self.steps += 1
        return self.observe(), 0.0, *self.flags(), self.info()

    def observe(self):
        return self.position.copy()

    def flags(self):
        return False, self.steps >= 30

    def info(self):
        return {"is_success": False}


def spoilt(**members):
    return type("Spoilt", (Point,), members)


def check(name, env, args=None):
    return {check.name: check for check in audit(env, args).checks}[name]


def assert_finds(name, env, status, words):
    found = check(name, env)
    assert (found.status, words in found.detail) == (status, True), found


@pytest.mark.parametrize("mode", ["ee_delta", "joint_delta", "torque"])
def test_the_drawer_passes_and_is_found_to_need_no_feedback(mode):
    result = audit(DRAWER, {"action_mode": mode})
    assert [(c.name, c.status) for c in result.checks] == [
        (name, "warning" if name == "needs_feedback" else "pass") for name in CHECKS
    ]
    assert (result.env, result.passed, len(result.fingerprint)) == (DRAWER, True, 64)


def test_a_check_that_cannot_apply_is_skipped():
    result = audit(Point)
    assert [c.status for c in result.checks] == ["pass"] * 7 + ["skipped"] * 2
    assert (result.env, result.passed, result.fingerprint) == ("Point", True, None)


@pytest.mark.parametrize("env", ["CartPole-v1", "MountainCar-v0", "FrozenLake-v1", "Blackjack-v1"])
def test_gymnasiums_environments_pass_and_the_result_repeats(env):
    result = audit(env)
    assert result.passed
    assert json.dumps(result.to_json()) == json.dumps(audit(env).to_json())


def test_dict_spaces():
    class Nested(Point):
        def __init__(self):
            super().__init__()
            self.action_space = spaces.Dict(move=self.action_space, grip=spaces.Discrete(2))
            self.observation_space = spaces.Dict(at=self.observation_space, on=spaces.Discrete(2))
            self.observation_sources = {"at": ["encoder", "tracker"], "on": "switch"}

        def step(self, action):
            return super().step(action["move"])

        def observe(self):
            return {"at": super().observe(), "on": 0}

    class Undeclared(Nested):
        def __init__(self):
            super().__init__()
            del self.observation_sources["on"]

    assert [c.status for c in audit(Nested).checks] == ["pass"] * 7 + ["skipped"] * 2
    assert_finds("sensors_declared", Undeclared, "fail", "keys at, on; declared: at")


def test_an_instance_is_left_open_and_only_low_seeds_are_used():
    class Logged(Point):
        def reset(self, *, seed=None, options=None):
            log.append(seed)
            return super().reset(seed=seed)

        def close(self):
            log.append("closed")

    log = []
    assert audit(Logged()).passed
    assert set(log) <= {None, *range(1000)}


def test_gymnasiums_checker_can_fail():
    env = spoilt(observe=lambda self: self.position + 1000)
    assert_finds("gymnasium_checker", env, "fail", "not within the observation space")


def reused_buffer(self):
    buffer = self.__dict__.setdefault("buffer", np.zeros(2, np.float32))
    buffer[:] = self.position
    return buffer[:]


@pytest.mark.parametrize(
    ("observe", "words"),
    [
        (reused_buffer, "A later call overwrote observation[0]"),
        (lambda self: self.position, "Writing into an observation changed"),
        (lambda self, goal=np.zeros(2): {"goal": goal}, "observation.goal"),  # noqa: B008
    ],
)
def test_observations_that_are_not_copies(observe, words):
    assert_finds("observations_are_copies", spoilt(observe=observe), "fail", words)


@pytest.mark.parametrize(
    "flags",
    [
        lambda self: (self.steps >= 30, False),
        lambda self: (self.steps >= 5, False),
        lambda self: (self.steps >= 30, self.steps >= 30),
        lambda self: (self.steps >= 30 or bool(self.position[0] > 0.6), False),
    ],
)
@pytest.mark.parametrize("limit", [None, 30, 100])
def test_a_time_limit_that_terminates(flags, limit):
    env = spoilt(flags=flags)()
    env = wrappers.TimeLimit(env, limit) if limit else env
    assert_finds("time_limit_is_truncation", env, "fail", "terminated=True")


def test_a_declared_limit_that_is_ignored():
    spec = gymnasium.envs.registration.EnvSpec("Endless-v0", max_episode_steps=7)
    env = spoilt(flags=lambda self: (False, False), spec=spec)
    assert_finds("time_limit_is_truncation", env, "fail", "past its limit of 7")


def test_a_limit_that_is_never_met_is_skipped():
    name = "time_limit_is_truncation"
    assert_finds(name, spoilt(flags=lambda self: (False, False)), "skipped", "10000 steps")
    assert_finds(name, "CartPole-v1", "skipped", "max_episode_steps=2")
    assert check(name, "CartPole-v1", {"max_episode_steps": 2}).status == "pass"


class RemembersAnotherSeed(Point):
    last_seed, bias = None, 0.0

    def reset(self, *, seed=None, options=None):
        self.bias, self.last_seed = 1e-6 * (self.last_seed not in (None, seed)), seed
        return super().reset(seed=seed)

    def observe(self):
        return self.position + np.float32(self.bias * (self.steps == 25))


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (spoilt(reset=lambda self, seed=None, options=None: Point.reset(self)), "at reset"),
        (RemembersAnotherSeed, "after other episodes, differs after step 25"),
        (spoilt(info=lambda self, calls=itertools.count(): {"n": next(calls)}), "info.n"),  # noqa: B008
        (lambda: wrappers.NormalizeObservation(Point()), "observation[0]"),
    ],
)
def test_episodes_that_do_not_repeat(env, words):
    assert_finds("same_seed_same_episode", env, "fail", words)


def test_episode_statistics_are_not_mistaken_for_randomness():
    assert audit(lambda: wrappers.RecordEpisodeStatistics(Point())).passed


@pytest.mark.parametrize(
    ("info", "status", "words"),
    [
        (lambda self: {"is_success": self.position[0] > 0.8}, "fail", "true at reset"),
        (lambda self: {"success": 1.0} if self.steps else {}, "fail", "after one zero action"),
        (lambda self: {"is_success": self.steps > 0}, "fail", "after one zero action"),
        (lambda self: {"success": 0.0} if self.steps else {}, "pass", "false after one zero"),
        (lambda self: {"solved": True}, "skipped", "keys seen: solved"),
    ],
)
def test_success_at_reset(info, status, words):
    assert_finds("no_success_at_reset", spoilt(info=info), status, words)


@pytest.mark.parametrize(
    ("sources", "status", "words"),
    [
        (["encoder"], "fail", "2 components, and 1 are declared"),
        (["encoder", " "], "fail", "observation[1]"),
        ([None, "encoder"], "fail", "observation[0]"),
        (["encoder", "Simulator state"], "fail", "observation[1]"),
        ("ground_truth", "fail", "No real sensor"),
        (7, "fail", "not a list"),
        ("overhead camera", "pass", "overhead camera"),
        (None, "skipped", "Set observation_sources"),
    ],
)
def test_declared_sensors(sources, status, words):
    assert_finds("sensors_declared", spoilt(observation_sources=sources), status, words)


def test_a_wrapper_that_adds_components_must_declare_them():
    env = wrappers.FrameStackObservation(Point(), 3)
    assert_finds("sensors_declared", env, "fail", "6 components")


@pytest.mark.parametrize("error", [RuntimeError("cable"), SystemExit("cable"), InputError("cable")])
def test_an_exception_fails_the_checks_that_meet_it(error):
    def step(self, action):
        raise error

    checks = audit(spoilt(step=step)).checks
    assert [c.status for c in checks] == ["fail"] * 5 + ["pass"] * 2 + ["skipped"] * 2
    assert all("cable (test_checks.py, line" in c.detail for c in checks[:5])


def test_an_environment_that_cannot_be_built_fails():
    result = audit(lambda: 1 / 0)
    assert [c.status for c in result.checks] == ["fail"] + ["skipped"] * 8
    assert "ZeroDivisionError" in result.checks[0].detail


@pytest.mark.skipif(not hasattr(signal, "pause"), reason="needs POSIX signals")
def test_an_environment_that_hangs_fails(monkeypatch):
    monkeypatch.setattr("robotrial.checks.environment.subject.PATIENCE_S", 0.05)
    result = audit(spoilt(step=lambda self, action: signal.pause()))
    assert not result.passed
    assert any("no answer in 0.05 s" in check.detail for check in result.checks)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: audit("Nowhere-v0"), "Nowhere"),
        (lambda: audit(None), "env is of type NoneType"),
        (lambda: audit(DRAWER, "action_mode=torque"), "args is of type str"),
        (lambda: audit(DRAWER, {1: 2}), "by their names"),
        (lambda: audit(DRAWER, object=np.ones(2)), "object is of type ndarray"),
        (lambda: audit(DRAWER, {"action_mode": "x"}), "action_mode 'x'"),
        (lambda: audit(DRAWER, object="drawr"), 'Did you mean "drawer"'),
        (lambda: audit(DRAWER, object="world"), 'no body "world"'),
    ],
)
def test_bad_input_is_an_error_and_not_a_finding(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_importing_the_audit_is_light():
    code = "import sys, robotrial.audit; print({'numpy', 'gymnasium'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
