"""A model that is not sent what it reads, and the instruction that it is sent."""

import itertools

import numpy as np
import pytest

from robotrial import InputError
from robotrial.protocol.schema import Setup
from robotrial.running.remote import connect, sight

SEEN = {"position": np.array([0.1, 0.2, 0.3]), "camera": np.zeros((4, 4, 3), np.uint8)}
SPEC = {"image": {"name": "image"}, "state": {"name": "raw"}, "language": {"name": "language"}}


def served(server, **arguments):
    return connect(Setup(policy=server.url, policy_args=arguments))


def sees(model):
    """Of a function from the observation and the step to an action."""

    def episode(change):
        for step in itertools.count():
            yield np.atleast_1d(model(change(SEEN), step)).astype(float)

    return sight.sees(episode)


@pytest.mark.parametrize("noise", [0, 0.01, 0.3])
@pytest.mark.parametrize("seed", range(3))
def test_a_model_is_told_from_its_blind_twin_through_any_noise(noise, seed):
    random = np.random.default_rng(seed)
    assert sees(lambda seen, _: np.tanh(seen["position"]) + noise * random.normal(size=3))
    assert sees(lambda seen, _: seen["camera"].mean() / 255 + noise * random.normal(size=7))
    assert not sees(lambda *_: 1 + noise * random.normal(size=7))


def test_actions_that_change_with_time_alone_are_blind():
    clock = itertools.count()
    assert not sees(lambda _, step: step)
    assert not sees(lambda *_: next(clock))


def test_a_model_that_waits_or_saturates_at_first_sees():
    assert sees(lambda seen, step: 0 if step < 10 else seen["position"][0])
    assert sees(lambda seen, _: seen["position"][0] > -1)


def test_a_server_is_blind_to_keys_that_it_does_not_read_and_to_constants(server):
    random = np.random.default_rng(0)
    server.answer = lambda seen, _: seen.get("state", np.zeros(3)) + random.normal(0, 0.01, 3)
    assert served(server, observation={"state": "observation.position"}).sees(SEEN, None)
    for mapping in ({"observation/state": "observation.position"}, {"state": {"zeros": [3]}}):
        assert served(server, observation=mapping).sees(SEEN, None) is False


def test_a_declared_control_is_not_asked(server):
    assert served(server, open_loop=True).sees(SEEN, None) is None
    assert not server.log


def test_a_server_that_refuses_a_scrambled_observation_is_not_called_blind(server):
    def answer(seen, socket):
        return socket.close() if seen["camera"].any() else np.ones(1)

    server.answer = answer
    assert served(server).sees(SEEN, None) is None


def test_what_a_vla_eval_server_says_that_it_reads_must_be_sent(start):
    server = start("vla-eval")
    server.metadata = lambda: {"observation_spec": SPEC}

    def asked(**arguments):
        policy = served(server, **arguments)
        policy.reset(0)
        return policy(SEEN)

    mapping = {"images": {"top": "observation.camera"}, "state": "observation.position"}
    assert asked(observation=mapping, prompt="open it") == 1
    assert asked(metadata_ignores=["observation_spec"]) == 1
    with pytest.raises(InputError, match="reads images, a state, and"):
        asked(observation={"observation/image": "observation.camera"}, prompt="open it")
    with pytest.raises(InputError, match="reads an instruction, and"):
        asked(observation=mapping)


@pytest.mark.parametrize(("arguments", "sent"), [({}, "the task's"), ({"prompt": "own"}, "own")])
def test_the_prompt_is_the_tasks_instruction_unless_one_is_given(server, arguments, sent):
    policy = served(server, **arguments)
    policy.reset(0, "the task's")
    policy(SEEN)
    policy.close()
    key = "prompt" if server.scheme == "openpi" else "task_description"
    assert server.observations[0][key] == sent
