"""The open-loop control, as a policy and as a check of the audit."""

import runpy

import numpy as np
import pytest

from robotrial import InputError, Study
from robotrial.checks.environment.feedback import check_feedback
from robotrial.checks.environment.subject import Subject
from robotrial.protocol.checks import check_new
from robotrial.protocol.conditions import conditions
from robotrial.protocol.reading import parse_protocol
from robotrial.protocol.schema import Setup
from robotrial.running.policies import build_policy
from robotrial.running.recipe import Recipe

DOORS = '''
import gymnasium
import numpy as np


class Doors(gymnasium.Env):
    """Walk to the door, whose number is the reset's remainder by `doors`, and stay for a step."""

    action_space = observation_space = gymnasium.spaces.Box(-99, 99, (1,))

    def __init__(self, doors=3):
        self.doors = doors

    def reset(self, *, seed=None, options=None):
        self.door, self.steps = seed % self.doors, 0
        return np.float32([self.door]), {"is_success": False}

    def step(self, action):
        self.steps += 1
        found = bool(self.steps >= 2 and action[0] == self.door)
        return np.float32([self.door]), 0.0, found, self.steps == 5, {"is_success": found}

    def make_expert(self):
        return lambda seen: seen
'''
PROTOCOL = """
format = 1
title = "t"
[setup]
env = "doors.py:Doors"
resets = "0-5"
policy = "open-loop"
"""


@pytest.fixture
def doors(tmp_path, monkeypatch):
    (tmp_path / "doors.py").write_text(DOORS)
    (tmp_path / "shy.py").write_text("def act(seen):\n    return seen.clip(0, 1)\n")
    monkeypatch.chdir(tmp_path)
    return runpy.run_path("doors.py")["Doors"]


def replayed(env, **arguments):
    policy = build_policy(Setup(policy="open-loop", policy_args=arguments), env, 0)
    episodes = []
    for seed in range(2):
        policy.reset(seed)
        episodes.append([policy(None).item() for _ in range(4)])
    assert episodes[0] == episodes[1]
    return episodes[0]


def test_a_study_replays_its_demonstrators_first_success_and_freezes_its_code(doors, tmp_path):
    arguments = 'policy_args = { demonstrator = "shy.py:act", resets = [11, 10] }'
    (tmp_path / "protocol.toml").write_text(PROTOCOL + arguments)
    study = Study(tmp_path)
    study.freeze()
    study.run()
    assert sorted(study.trials().filter(status="success")["reset"]) == [1, 4]
    (tmp_path / "shy.py").write_text("def act(seen):\n    return seen\n")
    assert not study.verify().passed


def test_by_default_it_records_the_expert_on_a_spare_reset(doors):
    assert replayed(doors(7)) == [800_000 % 7] * 4


def test_conditions_that_judge_otherwise_do_not_share_a_recording():
    setups = [Setup(policy="open-loop", success=rule) for rule in ("terminated", "info.is_success")]
    assert len({Recipe(setup, 0).policy_key for setup in setups}) == 2


def test_a_demonstrator_that_never_succeeds_is_refused(doors):
    with pytest.raises(InputError, match="succeeds on none of the resets 2, 5"):
        replayed(doors(), demonstrator="shy.py:act", resets=[2, 5])


def test_with_no_expert_or_a_demonstrator_of_chunks_the_mend_is_another_demonstrator(
    doors, tmp_path
):
    (tmp_path / "chunky.py").write_text("def act(seen):\n    return seen[None].repeat(4, 0)\n")
    with pytest.raises(InputError, match=r"gives chunks.*policy_args\.demonstrator"):
        replayed(doors(), demonstrator="chunky.py:act")
    del doors.make_expert
    with pytest.raises(InputError, match=r"no make_expert.*policy_args\.actions"):
        replayed(doors())


def test_a_file_is_played_in_order_and_its_last_row_is_held(doors):
    np.save("episode.npy", [[3.0], [1.0], [2.0]])
    assert replayed(doors(), actions="episode.npy") == [3, 1, 2, 2]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([[1.0], [np.nan]], "row 1: the action is not finite"),
        ([[1.0, 2.0]], r"row 0: the action has shape \(2,\)"),
        ([], "has no rows"),
        (np.array([{}]), "cannot be read"),
        (None, "cannot be read"),
    ],
)
def test_a_bad_file_is_named(doors, rows, words):
    if rows is not None:
        np.save("episode.npy", rows)
    with pytest.raises(InputError, match=f"episode.npy.*{words}"):
        replayed(doors(), actions="episode.npy")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('policy_args.resets = "5-9"', "on the test resets 5,"),
        ('policy_args = { actions = "a.npy", resets = [9] }', "actions alone"),
        ('policy_args.demonstrator = "open-loop"', "cannot demonstrate"),
        ("policy_args.reset = 9", "policy_args.resets"),
        (
            'clock = "wall"\nmax_steps = 5\n[operator]\nrubric = "r"\nrubric_version = "1"',
            "would move the robot",
        ),
    ],
)
def test_a_protocol_that_would_record_amiss_is_refused(lines, words):
    def read():
        protocol = parse_protocol(PROTOCOL + lines)
        check_new(protocol, conditions(protocol))

    with pytest.raises(InputError, match=words):
        read()


def test_a_replay_is_not_slowed_by_a_scheduler():
    [condition] = conditions(parse_protocol(PROTOCOL + "latency.mean_ms = 200"))
    assert condition.setup.scheduler is None


@pytest.mark.parametrize(
    ("count", "status", "solved"), [(1, "warning", 20), (3, "warning", 6), (4, "pass", 5)]
)
def test_the_audit_counts_the_other_seeds_that_a_replay_solves(doors, count, status, solved):
    found, detail = check_feedback(Subject(doors, {"doors": count}, None))
    assert (found, f"solve {solved} of 20" in detail) == (status, True)


@pytest.mark.parametrize("expert", [lambda seen: seen + 1, lambda seen: seen["image"]])
def test_an_expert_that_fails_or_does_not_fit_fails_no_audit(doors, expert):
    env = doors()
    env.make_expert = lambda: expert
    assert check_feedback(Subject(env, None, None))[0] == "skipped"
