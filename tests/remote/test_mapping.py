"""What a protocol may say about a server, and what is then sent."""

from types import SimpleNamespace

import numpy as np
import pytest

from robotrial import InputError
from robotrial.protocol.conditions import conditions
from robotrial.protocol.fields import Address
from robotrial.protocol.reading import parse_protocol
from robotrial.protocol.schema import Setup
from robotrial.running.remote.mapping import Translator
from robotrial.running.remote.settings import read_settings

PICTURE = np.arange(1, 25, dtype=np.uint8).reshape(2, 4, 3)
OBSERVATION = {"arm": {"q": np.arange(7.0)}, "grip/width": 0.5, "top": PICTURE, "pair": (1, [2, 3])}
CAMERA = SimpleNamespace(render_mode="rgb_array", render=lambda: PICTURE)


def sent(policy_args, observation=OBSERVATION, env=CAMERA, **keys):
    setup = Setup(policy="openpi://gpu:8000", policy_args=policy_args, **keys)
    return Translator(setup, read_settings(setup), env)(observation)


def parse(setup):
    return parse_protocol(f'format = 1\ntitle = "T"\n[setup]\nenv = "E"\nresets = "1-2"\n{setup}')


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("observation.arm.q[1:3]", np.array([1.0, 2.0])),
        ("observation.pair[1][-1]", np.int64(3)),
        (["observation.arm.q[-1]", "observation['grip/width']"], np.array([6.0, 0.5])),
        ("observation.top[::-1, ::-1]", PICTURE[::-1, ::-1]),
        ("render[..., 0]", PICTURE[..., 0]),
        ({"from": "observation.arm.q[:2]", "dtype": "float32"}, np.array([0, 1], np.float32)),
        ({"from": "render", "channels_first": True}, np.moveaxis(PICTURE, 2, 0)),
        ({"from": "render", "resize": [4, 4]}, np.pad(PICTURE, [(1, 1), (0, 0), (0, 0)])),
        ({"zeros": [2, 2], "dtype": "uint8"}, np.zeros((2, 2), np.uint8)),
        ({"value": [1.5, 2]}, np.array([1.5, 2])),
    ],
)
def test_each_source_gives_its_values_and_type(source, expected):
    message = sent({"observation": {"images": {"a/b": source}}, "prompt": "go"})
    assert (list(message), message["prompt"]) == (["images", "prompt"], "go")
    np.testing.assert_array_equal(message["images"]["a/b"], expected, strict=True)


def test_without_padding_an_image_is_stretched():
    image = sent({"observation": {"a": {"from": "render", "resize": [6, 5], "pad": False}}})["a"]
    assert image.shape == (6, 5, 3)
    assert image.all()


def test_without_a_mapping_a_dict_is_sent_whole_and_an_array_as_state():
    assert sent({}).keys() == OBSERVATION.keys()
    assert sent({}, PICTURE).keys() == {"state"}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("observation.arms", r'observation\.x: .*Did you mean "arm"'),
        ("top", 'write "observation.top"'),
        ("observation.arm.q[0:8]", r"within the shape \(7,\)"),
        ("observation.arm.q[3:3]", "within the shape"),
        ("observation.arm.q[0, 0]", "within the shape"),
        ("observation.arm.q.size", "has no keys"),
        ("observation[0:2]", "name a key first"),
        ("observation.top.sum()", "selects nothing"),
        ("observation.top[0.5]", "selects nothing"),
        (["observation.top", "observation.arm.q"], "number of dimensions"),
        ({"from": "render", "size": [2, 2]}, 'Did you mean "resize"'),
        ({"from": "render", "resize": [0, 2]}, "resize: 0 will not do"),
        ({"from": "render", "value": 1}, "exactly one"),
        ({"from": "observation.arm.q", "resize": [2, 2]}, "no RGB image"),
        ({"from": "observation['grip/width']", "dtype": "uint8"}, "cannot hold"),
        (3, "will not do"),
        ([], "will not do"),
    ],
)
def test_a_source_that_does_not_fit_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        sent({"observation": {"x": source}})


def test_settings_that_would_be_ignored_are_refused():
    with pytest.raises(InputError, match='Did you mean "prompt"'):
        sent({"promt": "go"})
    with pytest.raises(InputError, match="openpi has no message"):
        sent({"task": {"level": 1}})
    with pytest.raises(InputError, match='"prompt" already'):
        sent({"prompt": "go"}, {"prompt": "stay"})
    with pytest.raises(InputError, match='render_mode = "rgb_array"'):
        sent({"observation": {"x": "render"}}, env=SimpleNamespace(render_mode=None))
    with pytest.raises(InputError, match="wall clock"):
        sent({"observation": {"x": "render"}}, clock="wall")


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ('policy = "openpi://gpu"', '"openpi://gpu" is not the address'),
        ('policy = "openpi://:8000"', "is not the address"),
        ('policy = "openpi://gpu:65536"', "is not the address"),
        ('policy = "ws://gpu:8000"', "is not the address"),
        ('policy = "openpi://me:SECRET@gpu:8000"', "api_key_env"),
        ('policy = "wss://gpu:8000/?key=SECRET"', "api_key_env"),
        ('policy = "openpi://gpu:1/SECRET"\n[factors.a.b]\npolicy = "random"', "api_key_env"),
        ('policy = "openpi://gpu:1"\npolicy_args.api_key = "SECRET"', "looks like a key"),
        ('policy = "vla-eval://gpu:1"\npolicy_args.task.hf_token = "SECRET"', "looks like a key"),
        ('policy = "openpi://gpu:1"\n[factors.a.b]\ncheckpoint = "w"', "loads its own weights"),
        ('policy = "openpi://gpu:1"\nruns = [1, 2]', "loads its own weights"),
    ],
)
def test_the_protocol_refuses_bad_addresses_keys_and_checkpoints(setup, message):
    with pytest.raises(InputError, match=rf"line \d+: .*{message}") as raised:
        parse(setup)
    assert "SECRET" not in str(raised.value)


def test_a_part_of_the_observation_is_not_taken_for_a_key():
    protocol = parse('policy = "openpi://gpu:1"\npolicy_args.observation.token = "observation.t"')
    assert conditions(protocol)[0].setup.policy_args == {"observation": {"token": "observation.t"}}


def test_an_ipv6_address_keeps_its_brackets_only_in_text():
    address = Address.parse("openpi://[::1]:8000/")
    assert (address.host, str(address)) == ("::1", "openpi://[::1]:8000")


@pytest.mark.parametrize("override", ['"render"', '{ from = "render" }'])
def test_a_level_that_changes_one_camera_keeps_the_order_of_the_cameras(override):
    protocol = parse(
        'policy = "vla-eval://gpu:1"\n'
        'policy_args.observation.images = { top = "observation.a", wrist = "observation.b" }\n'
        f"[factors.view.other]\npolicy_args.observation.images.top = {override}"
    )
    assert list(conditions(protocol)[0].setup.policy_args["observation"]["images"]) == [
        "top",
        "wrist",
    ]
