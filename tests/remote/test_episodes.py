"""Episodes against a server, played in this process."""

import itertools
import json
import logging
import pickle
import sys
import threading

import numpy as np
import pytest

from robotrial import EvidenceError, InputError, Trace, policy_seed
from robotrial.evidence import scoring
from robotrial.protocol.schema import Setup
from robotrial.running.remote import caveats, connect
from robotrial.running.remote.link import LARGEST_REPLY, ServerError
from robotrial.running.remote.metadata import changes

KEY = "s3cret-key-0123456789"
STATE = np.zeros(1)


def actions(episode):
    return Trace.decode(episode.trace)["action"].ravel().tolist()


def chunk(observation, socket):
    """Row i of the chunk that is asked for on step s is 10 s + i."""
    return (10 * observation["state"] + np.arange(8.0))[:, None]


def metadata(server, **policy_args):
    return connect(Setup(policy=server.url, policy_args=policy_args)).metadata


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [0, 1, 2, 3, 40, 41]),
        ({"scheduler_args": {"execute": 5}}, [0, 1, 2, 3, 4, 50]),
        ({"scheduler": "sync"}, [0, 1, 2, 3, 40, 41]),
        ({"scheduler": "async", "latency": {"mean_ms": 100}}, [0, 1, 2, 3, 4, 41]),
        ({"scheduler": "ensemble", "scheduler_args": {"decay": 0}}, [0, 1, 2, 3, 22, 23]),
        ({"scheduler": "adaptive"}, [0, 1, 2, 3, 40, 41]),
    ],
)
def test_a_chunk_runs_in_order_and_its_rest_never_reaches_the_next_episode(
    server, play, keys, expected
):
    server.answer = chunk
    assert [actions(play(server, **keys)) for _ in range(2)] == [expected] * 2


def test_rtc_refuses_a_server(server, play):
    with pytest.raises(InputError, match="no flow"):
        play(server, scheduler="rtc")


def test_padded_actions_must_be_sliced(server, play):
    server.answer = lambda *_: np.tile(np.arange(32.0), (4, 1))
    with pytest.raises(InputError, match=r"shape \(4, 32\)"):
        play(server)
    assert actions(play(server, policy_args={"actions": "actions[..., 3:4]"})) == [3] * 6
    with pytest.raises(InputError, match='Did you mean "actions"'):
        play(server, policy_args={"actions": "action"})


def test_a_non_finite_action_is_a_failure(server, play):
    server.answer = lambda *_: np.array([np.nan])
    episode = play(server)
    assert (episode.success, episode.reason) == (False, scoring.NON_FINITE_ACTION)


@pytest.mark.parametrize("scheduler", [None, "sync"])
def test_vla_eval_hears_of_the_start_and_of_the_end_before_the_job_returns(start, play, scheduler):
    server = start("vla-eval")
    play(server, scheduler=scheduler, policy_args={"prompt": "count", "task": {"level": "a"}})
    assert [kind for kind, _ in server.log] == [
        "episode_start",
        *["observation"] * 6,
        "episode_end",
    ]
    task = {"name": "count", "level": "a"}
    assert server.log[0][1] == {"task": task, "seed": policy_seed(1000, 0)}
    assert server.observations[0]["task_description"] == "count"


def test_a_late_reply_is_an_error_and_is_never_used(server, play):
    late = threading.Event()
    server.answer = lambda *_: late.wait() and np.array([-1.0])
    policy = connect(Setup(policy=server.url, timeout_s=0.5))
    policy.reset(0)
    with pytest.raises(ServerError, match=r"did not answer in 0\.5 s"):
        policy(STATE)
    late.set()
    with pytest.raises(ServerError, match="no episode is open"):
        policy(STATE)
    server.answer = lambda *_: np.array([7.0])
    assert actions(play(server)) == [7] * 6


@pytest.mark.parametrize(
    ("misdeed", "message"),
    [
        (lambda socket: socket.close(), "lost its connection"),
        (lambda socket: socket.send("Traceback\n" * 999 + "\x1bno memory"), "Traceback no memory$"),
        (lambda socket: socket.send(b"\xc1"), "cannot be read"),
        (lambda socket: socket.send(b"\x91" * 5000), "cannot be read"),
        (lambda socket: socket.send(b"\x01"), "where a map belongs"),
        (lambda socket: socket.send(pickle.dumps(STATE)), "cannot be read"),
        (lambda socket: socket.send(bytes(LARGEST_REPLY + 1)), "too big"),
    ],
)
def test_a_fault_of_the_server_is_an_error_and_the_next_episode_is_sound(
    server, play, misdeed, message
):
    sound, server.answer = server.answer, lambda _, socket: misdeed(socket)
    with pytest.raises(ServerError, match=message):
        play(server)
    server.answer = sound
    assert play(server).success


@pytest.mark.parametrize(
    "damage", [{"dtype": "O"}, {"dtype": "(,"}, {"shape": [10**12]}, {"data": None}]
)
def test_an_array_that_is_not_plain_numbers_is_refused(server, play, damage):
    fields = {"__ndarray__": True, "data": bytes(8), "dtype": "<f8", "shape": [1]} | damage
    server.answer = lambda *_: {server.key(name): value for name, value in fields.items()}
    with pytest.raises(ServerError, match="cannot be read"):
        play(server)


def test_a_server_that_has_gone_is_an_error(server, play):
    server.on_request = lambda connection, request: connection.respond(503, "restarting")
    with pytest.raises(ServerError, match="HTTP 503"):
        play(server)


def test_vla_evals_errors_and_stray_actions_end_the_episode(start, play):
    server = start("vla-eval")
    stray = server.frame("action", {"actions": STATE}, 99)
    server.answer = lambda _, socket: socket.send(stray)
    with pytest.raises(ServerError, match=r"owed action 3, and sent \('action', 99\)"):
        play(server)
    failed = server.frame("error", {"error": "episode_start_failed"}, 2)
    server.on_start = lambda _, socket: socket.send(failed)
    with pytest.raises(ServerError, match="reported an error: episode_start_failed"):
        play(server)


def test_a_reply_too_many_from_openpi_is_an_error(start):
    server, delivered = start("openpi"), threading.Event()

    def twice(_, socket):
        for _ in range(2):
            socket.send(server.pack({"actions": STATE}))
        socket.ping().wait()
        delivered.set()

    server.answer = twice
    policy = connect(Setup(policy=server.url))
    policy.reset(0)
    policy(STATE)
    delivered.wait()
    with pytest.raises(ServerError, match="no observation asked for"):
        policy(STATE)


def test_the_wrong_protocol_is_named(start):
    openpi, vla_eval = start("openpi"), start("vla-eval")
    with pytest.raises(ServerError, match="Is it openpi://"):
        connect(Setup(policy=openpi.url.replace("openpi", "vla-eval"))).reset(0)
    with pytest.raises(ServerError, match="Is this one vla-eval://"):
        connect(Setup(policy=vla_eval.url.replace("vla-eval", "openpi"), timeout_s=0.5)).reset(0)
    vla_eval.metadata = lambda: {"protocol_version": 2}
    with pytest.raises(ServerError, match="must speak protocol 1, but speaks 2"):
        metadata(vla_eval)


@pytest.mark.parametrize(
    ("now", "said"),
    [
        ({"model": {"name": "toy", "step": 200}}, "model.step was 100 and is 200"),
        ({"model": {"name": "toy"}}, "model.step was 100 and is absent"),
        ({"model": {"name": "toy", "step": 100}, "lora": "a"}, 'lora was absent and is "a"'),
    ],
)
def test_changed_metadata_stops_before_any_observation(server, play, now, said):
    frozen = metadata(server)
    assert play(server, frozen).success
    server.metadata = lambda: now
    with pytest.raises(EvidenceError, match=said):
        play(server, frozen)
    assert len(server.observations) == 6


def test_fields_of_a_connection_and_ignored_ones_are_named_and_not_compared(server, play):
    numbers, state = itertools.count(), {"started_at": 1, "pose": np.arange(2.0), "gain": np.nan}
    server.metadata = lambda: {"session": {"id": next(numbers), "robot": "arm"}, **state}
    ignoring = {"metadata_ignores": "started_*"}
    frozen = metadata(server, **ignoring)
    assert json.loads(frozen)["pose"] == [0, 1]
    state["started_at"] = 2
    assert metadata(server, **ignoring) == frozen
    assert play(server, frozen, policy_args=ignoring).success
    assert "session.id, started_at." in " ".join(caveats(Setup(policy=server.url), frozen))


def test_large_metadata_is_hashed_and_still_compared(server, play):
    weights = np.zeros(5000)
    server.metadata = lambda: {"norm": weights}
    frozen = metadata(server)
    weights[2500] = 1
    assert len(frozen) < 200
    with pytest.raises(EvidenceError, match="norm was"):
        play(server, frozen)


def test_the_key_goes_to_the_server_and_nowhere_else(server, play, monkeypatch, caplog):
    monkeypatch.setenv("POLICY_KEY", KEY + "\n")
    caplog.set_level(logging.DEBUG)
    keyed = {"api_key_env": "POLICY_KEY"}
    server.metadata = lambda: {"client": [f"Api-Key {KEY}"], KEY: 1}
    server.answer = lambda _, socket: socket.send(f"{KEY} has expired")
    with pytest.raises(ServerError, match="<key> has expired"):
        play(server, policy_args=keyed)
    assert KEY not in metadata(server, **keyed) + caplog.text
    assert set(server.headers) == {f"Api-Key {KEY}"}
    server.on_request = lambda connection, request: connection.respond(401, KEY)
    with pytest.raises(ServerError, match=r"HTTP 401\. Check the key that api_key_env names\.$"):
        play(server, policy_args=keyed)


def test_another_secret_in_the_metadata_is_frozen_as_its_hash(server):
    other = "hf_" + "q7Zx2Lm9Vb4Kc8Rt1Yw6Pn3Hd5Gs0JfAeU"
    said = {"argv": ["--hub", other], "config": {"password": "letmein"}, "model": "pi0"}
    server.metadata = lambda: said
    frozen = metadata(server)
    assert other not in frozen
    assert "letmein" not in frozen
    assert '"pi0"' in frozen
    as_it_was_said = json.dumps(json.loads(frozen) | said)
    assert not changes(as_it_was_said, frozen)
    said["argv"] = ["--hub", other.swapcase()]
    assert "argv was" in changes(frozen, metadata(server))


@pytest.mark.parametrize(
    ("value", "policy_args", "message"),
    [
        (KEY, {"api_key_env": KEY}, "names no environment variable"),
        ("", {}, "names no environment variable"),
        (f"{KEY}\r\nHost: x", {}, "has spaces"),
        (KEY, {"prompt": f"use {KEY}"}, "would publish it"),
    ],
)
def test_a_misplaced_key_is_refused_and_not_repeated(
    start, monkeypatch, value, policy_args, message
):
    monkeypatch.setenv("POLICY_KEY", value)
    with pytest.raises(InputError, match=message) as raised:
        metadata(start("openpi"), **{"api_key_env": "POLICY_KEY", **policy_args})
    assert KEY not in str(raised.value)


def test_only_the_protocols_address_is_called(start, play, monkeypatch):
    server, other = start("openpi"), start("openpi")
    for name in ("ws_proxy", "http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, other.url.replace("openpi", "http"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert play(server).success

    def redirect(connection, request):
        response = connection.respond(302, "")
        response.headers["Location"] = other.url.replace("openpi", "ws")
        return response

    server.on_request = redirect
    with pytest.raises(ServerError):
        play(server)
    assert other.headers == []


def test_tls_never_falls_back_to_plain_text(start):
    server = start("openpi")
    with pytest.raises(ServerError, match="cannot be reached"):
        connect(Setup(policy=server.url, policy_args={"tls": True}, timeout_s=0.5)).reset(0)
    assert server.headers == []


@pytest.mark.parametrize("concurrent", [False, True])
def test_a_second_episode_waits_for_the_first_unless_the_server_is_concurrent(start, concurrent):
    setup = Setup(policy=start("vla-eval").url, policy_args={"concurrent": concurrent})
    first, waits = connect(setup), []
    first.reset(0)
    connect(setup, waiting=lambda: waits.append(first.close())).reset(0)
    assert len(waits) == (0 if concurrent else 2)


def test_a_missing_extra_gives_the_install_command(start, monkeypatch):
    setup = Setup(policy=start("openpi").url)
    monkeypatch.setitem(sys.modules, "msgpack", None)
    with pytest.raises(InputError, match=r'pip install "\.\[remote\]"'):
        connect(setup)


def test_caveats_say_what_this_server_cannot_do():
    def said(policy, metadata=None, **keys):
        return " ".join(caveats(Setup(policy=policy, **keys), metadata))

    assert "cannot be seeded or reset" in said("openpi://gpu:1")
    assert "gives no metadata" in said("openpi://gpu:1", "{}")
    assert "chunks of one" in said("vla-eval://gpu:1", scheduler="async")
    assert "chunks of one" not in said("vla-eval://gpu:1")
