"""Demonstrations and trainings in a protocol, and the experts that are references."""

import pytest

from made_up import template
from robotrial.errors import InputError
from robotrial.protocol.conditions import conditions
from robotrial.protocol.learning import recordings, trainings
from robotrial.protocol.reading import parse_protocol

PROTOCOL = """format = 1
title = "t"
[setup]
env = "Some-v0"
env_args = { water = { current = 1, salt = 2 } }
policy = "robotrial.learn:Policy"
resets = "1-3"
pilot_resets = "5-6"
checkpoint = "{family}-{run}.safetensors"
runs = [17, 43]
scheduler = "sync"
demos = { folder = "demos", resets = "10-19", episodes = 5, validation = 1 }
train = { family = "bc", windows = 100, args = { batch = 8, chunk = 4 } }
[factors.family.bc]
[factors.family.act]
train = { family = "act", args = { batch = 2 } }
[factors.family.expert]
policy = "expert"
[factors.speed.slow]
[factors.speed.fast]
scheduler_args = { execute = 2 }
"""


def resolved(text):
    return conditions(parse_protocol(text))


def test_conditions_share_recordings_and_trainings_and_a_built_in_policy_has_neither():
    found = resolved(PROTOCOL)
    assert list(recordings(found)) == ["demos"]
    assert [(path, t.family, t.seed, t.args) for path, t in trainings(found).items()] == [
        ("bc-17.safetensors", "bc", 17, {"batch": 8, "chunk": 4}),
        ("bc-43.safetensors", "bc", 43, {"batch": 8, "chunk": 4}),
        ("act-17.safetensors", "act", 17, {"batch": 2, "chunk": 4}),
        ("act-43.safetensors", "act", 43, {"batch": 2, "chunk": 4}),
    ]
    assert (found[-1].setup.demos, found[-1].setup.train) == (None, None)


def test_a_recording_runs_the_expert_with_its_own_arguments_and_no_scheduler():
    text = PROTOCOL.replace("validation = 1", "env_args = { water = { salt = 0 } }")
    setup = recordings(resolved(text))["demos"].setup
    assert setup.env_args == {"water": {"current": 1, "salt": 0}}
    assert (setup.policy, setup.scheduler, setup.checkpoint) == ("expert", None, None)
    assert setup.resets == tuple(range(10, 20))


def test_default_pilot_resets_avoid_the_demonstrations():
    text = PROTOCOL.replace('pilot_resets = "5-6"', "").replace("10-19", "900000-900009")
    assert resolved(text)[0].setup.pilot_resets[0] == 900010


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"10-19"', '"3-19"', "line 12: setup.demos.resets: they overlap the test resets at 3"),
        ('"10-19"', '"6-19"', "overlap the pilot resets at 6"),
        ("episodes = 5", "episodes = 11", "10 resets cannot give 11 episodes"),
        ("episodes = 5, ", "", 'no "episodes" for condition "bc, slow"'),
        ("validation = 1", "validation = 5", "leaves none to train on"),
        ("validation = 1", "replay_gate = 6", "6 is more than the 5 episodes"),
        ("validation = 1", 'policy = "random"', '"random" cannot demonstrate'),
        ("validation = 1", "validaton = 1", 'Did you mean "validation"'),
        ('"demos"', '"./"', "holds other files"),
        ('"demos"', '"d/{run}"', "all runs train on one recording"),
        ('"demos"', '"d/{tsak}"', "stands for nothing here"),
        ("[17, 43]", '[17, "017"]', '"017" is not one'),
        ("demos = {", "# {", 'no "demos" for "bc, slow"'),
        ("{family}-", "", "is one training, but family is 'bc' in \"bc, slow\" and 'act'"),
        ("scheduler_args = {", "env_args = {", "Pin it for the recording, with demos.env_args.exe"),
        ("scheduler_args = { execute = 2 }", "max_steps = 9", "Give each its own folder"),
        ("scheduler_args = { execute = 2 }", 'demos.folder = "./demos"', "is one recording"),
        ('policy = "expert"', 'policy = "expert"\ntrain.windows = 5', "has no use for this"),
    ],
)
def test_a_fault_is_refused_with_its_mend(old, new, message):
    assert old in PROTOCOL
    with pytest.raises(InputError) as error:
        parse_protocol(PROTOCOL.replace(old, new))
    assert message in str(error.value)


def expert(env, more=""):
    return (
        f'format = 1\ntitle = "t"\n[setup]\nenv = "{env}"\npolicy = "expert"\nresets = [1]\n{more}'
    )


def test_only_the_underwater_experts_are_references_unasked():
    underwater = {c.setup.env for c in resolved(template("underwater"))}
    assert len(underwater) == 6
    for env in (*underwater, "robotrial.envs:robotrial/PullLever"):
        assert resolved(expert(env))[0].setup.reference
        with pytest.raises(InputError, match=r"line 7: setup\.reference: .* always a reference"):
            parse_protocol(expert(env, "reference = false"))
    for env in ("robotrial/Drawer-v0", "robotrial/PickPlace-v0"):
        assert not resolved(expert(env))[0].setup.reference


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("family.act]", 'family."act: 2"]', "no ':' in a name"),
        ("family.act]", "family.BC]", 'take it for "bc-17.safetensors"'),
        ('folder = "demos"', 'folder = "data/aux"', 'reserves the name "aux"'),
        ('folder = "demos"', 'folder = "v1./demos"', "drops a dot"),
    ],
)
def test_a_path_that_robotrial_writes_must_suit_every_system(old, new, reason):
    with pytest.raises(InputError, match=reason):
        parse_protocol(PROTOCOL.replace(old, new))


@pytest.mark.parametrize("folder", ["../Ki 0.5/auxiliary", "C:/demos", "/data/12:00"])
def test_other_paths_are_left_to_their_machine(folder):
    text = PROTOCOL.replace('folder = "demos"', f'folder = "{folder}"')
    assert list(recordings(resolved(text))) == [folder]
