import tomllib
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial import InputError, policy_seed
from robotrial.protocol.checks import check_new
from robotrial.protocol.conditions import conditions
from robotrial.protocol.defaults import resolve
from robotrial.protocol.reading import parse_frozen, parse_protocol, read_text
from robotrial.protocol.schedule import schedule
from robotrial.protocol.schema import Protocol
from toy_study import PROTOCOL

CROSSED = """
format = 1
title = "Crossed"
[setup]
env = "Some-v0"
env_args = { water = { current = 0, depth = 3 } }
policy = "p.py:Net"
policy_args = { horizon = 8 }
checkpoint = "weights/{task}-{run}.pt"
runs = [17, 43]
resets = "900000-900002"
[factors.task.valve]
[factors.task.hatch]
resets = [7, 5, 6]
env_args.water.current = 0.2
[factors.policy.net]
[factors.policy.still]
policy = "constant"
"""


def test_levels_override_the_setup_and_tables_merge():
    valve, _, hatch, still = conditions(parse_protocol(CROSSED))
    assert valve.setup.env_args == {"water": {"current": 0, "depth": 3}}
    assert hatch.setup.env_args == {"water": {"current": 0.2, "depth": 3}}
    assert hatch.setup.resets == (7, 5, 6)
    assert hatch.checkpoints == {"17": "weights/hatch-17.pt", "43": "weights/hatch-43.pt"}
    assert (still.checkpoints, still.setup.policy_args) == ({None: None}, {})


def test_default_pilot_resets_avoid_every_test_reset():
    for condition in conditions(parse_protocol(CROSSED)):
        assert condition.setup.pilot_resets == tuple(range(900003, 900023))


def test_the_schedule_has_every_trial_once_in_balanced_shuffled_blocks():
    resolved = conditions(parse_protocol(CROSSED))
    trials = schedule(resolved, seed=0)
    assert [trial.number for trial in trials] == list(range(1, 19))
    assert set(Counter(trial[1:] for trial in trials).values()) == {1}
    blocks = [[(t.condition, t.run) for t in trials[i : i + 6]] for i in (0, 6, 12)]
    assert all(len(set(block)) == 6 for block in blocks)
    assert len({tuple(block) for block in blocks}) > 1
    assert trials == schedule(resolved, seed=0) != schedule(resolved, seed=1)


def test_the_policy_seed_is_fixed_and_is_not_the_reset():
    assert [policy_seed(1000), policy_seed(1000, seed=1)] == [1107104508, 561967106]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_steps", "max_step", r'line 7: setup.max_step: .*Did you mean "max_steps"'),
        ("checkpoint", "chekpoint", r'line 15: factors.policy.fast.chekpoint: .*"checkpoint"'),
        ("refuted_if", "refute_if", r'line 25: claims\[1\].refute_if: .*Did you mean "refuted_if"'),
        ("[[claims]]", "[[claim]]", r'line 21: claim: .*Did you mean "claims"'),
        ("[[claims]]", "[claims]", r"double brackets"),
        ('refuted_if = "estimate <= 0"', "", r"line 21: .*must say what would refute it"),
        ("estimate <= 0", "estimate < 0.05", r"can both hold, for example"),
        ("estimate <= 0", "estimate < -5", r"can never hold.*fractions"),
        ("lower > 0", "estimate >= 10", r"supported_if.*can never hold"),
        ("max_steps = 10", 'pilot_resets = "990-1001"', r"line 7: .*overlap .* at 1000-1001"),
        ("max_steps = 10", 'max_steps = "ten"', r"line 7: setup.max_steps: 'ten' will not do"),
        ("max_steps = 10", 'title = "x"', r"belongs above the first table"),
        ("max_steps = 10", "runs = [1, 2]", r"each needs its own checkpoint"),
        ('"fast", "slow"', '"fast", "slo"', r'line 23: .*Did you mean "slow"'),
        ('"fast", "slow"', '"fast"', r"two different levels"),
        ("{ policy =", "{ polcy =", r'not a factor. Did you mean "policy"'),
        ('"policies.py:slow"', '"constnt"', r'Did you mean "constant"'),
        ('"policies.py:Noisy"', '"constant"', r"checkpoint: the built-in .* has no use"),
        ("speed.txt", "{polcy}.txt", r'stands for nothing here. Did you mean "policy"'),
        ('"info.x >= 1"', '"is_success"', r'write "info.is_success"'),
        ('resets = "1000-1019"', "", r'no "resets" for condition "slow"'),
        ("format = 1", "format = 2", r"reads format 1, not 2"),
        ('title = "Toy"', "title = Toy", r"not valid TOML.*line 2"),
        ("[metrics.reach]", "[metrics.steps]", r'"steps" is taken'),
        ('name = "fast', 'metric = "raech"\nname = "fast', r'Did you mean "reach"'),
        ("max_steps = 10", "env_args.a = " + "[" * 5000 + "]" * 5000, r"nested deeper"),
        ('"1000-1019"', '"0-999999"', r"limit of 1,000,000 trials"),
        (
            "[metrics.reach]",
            '[factors.b.c]\npolicy = "random"\n[metrics.reach]',
            r"\[factors.policy.slow\] sets this too",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_is_named_with_its_place_and_mend(old, new, message):
    assert old in PROTOCOL
    with pytest.raises(InputError, match=message):
        parse_protocol(PROTOCOL.replace(old, new))


ASSIGNMENTS = [n for n, line in enumerate(PROTOCOL.split("\n")) if " = " in line]
VALUES = ["0", "-1.5", "nan", "true", '""', '"x"', "[]", "[[]]", "{}", "{a = {}}", "2026-01-01"]


@given(st.sampled_from(ASSIGNMENTS))
def test_a_value_of_any_type_is_taken_or_refused_in_words(number):
    lines = PROTOCOL.split("\n")
    refusals = []
    for value in VALUES:
        lines[number] = f"{lines[number].partition(' = ')[0]} = {value}"
        try:
            parse_protocol("\n".join(lines))
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) >= len(VALUES) - 1
    assert all(refusal.startswith("protocol.toml, line") for refusal in refusals)


def test_a_protocol_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "protocol.toml"
    path.write_bytes(PROTOCOL.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_text(path) == PROTOCOL
    path.write_bytes(PROTOCOL.encode("utf-16"))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_text(path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("timeout_s = true", "line 7: setup.timeout_s: true is not a number"),
        ("control_hz = true", "line 7: setup.control_hz: true is not a number"),
        ("max_steps = 1_000_001", "line 7: setup.max_steps: 1,000,001 is over the limit"),
    ],
)
def test_a_draft_is_refused_for_what_a_frozen_protocol_still_opens_with(line, message):
    text = PROTOCOL.replace("max_steps = 10", line)
    with pytest.raises(InputError, match=message):
        parse_protocol(text)
    accepted = Protocol.model_validate(tomllib.loads(text))
    frozen, _ = parse_frozen(text, "lock", resolve(accepted, conditions(accepted)))
    assert frozen.mentions(line.split()[0])


def test_an_operator_s_time_limit_is_no_boolean():
    text = 'format = 1\ntitle = "T"\nsetup.resets = [1]\n[operator]\nrubric = "R"\n'
    with pytest.raises(InputError, match="time_limit_s: true is not a number"):
        parse_protocol(text + "time_limit_s = true")


@pytest.mark.parametrize("line", ["scheduler_args = { execute = 4 }", 'hold = "zero"'])
def test_a_key_that_no_scheduler_reads_is_refused(line):
    def checked(lines):
        protocol = parse_protocol(PROTOCOL.replace("checkpoint =", f"{lines}\ncheckpoint ="))
        check_new(protocol, conditions(protocol))

    checked(f'{line}\nscheduler = "sync"')
    with pytest.raises(InputError, match=f"factors.policy.fast.{line.split()[0]}: no condition"):
        checked(line)
