"""Small policy servers on loopback, written from the wire formats and not with our codec."""

import logging
import tempfile
import threading
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import gymnasium
import msgpack
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from robotrial.protocol.schema import Setup
from robotrial.running import bench as bench_module
from robotrial.running.playing import Play
from robotrial.running.recipe import Recipe


class Server:
    """`answer` gives the actions for an observation, or calls the socket itself and gives None."""

    def __init__(self, scheme):
        self.scheme, self.log, self.headers = scheme, [], []
        self.metadata = lambda: {"model": {"name": "toy", "step": 100}}
        self.answer = lambda observation, socket: np.ones(1, np.float32)
        self.on_start = lambda payload, socket: None
        self.on_request = lambda connection, request: None
        quiet = logging.Logger("server", logging.CRITICAL)
        self.listener = serve(
            self._handle, "127.0.0.1", 0, process_request=self._request, logger=quiet
        )
        self.url = f"{scheme}://127.0.0.1:{self.listener.socket.getsockname()[1]}"
        threading.Thread(target=self.listener.serve_forever, daemon=True).start()

    @property
    def observations(self):
        return [payload for kind, payload in self.log if kind == "observation"]

    def key(self, name):
        return name.encode() if self.scheme == "openpi" else name

    def pack(self, message):
        def array(a):
            fields = {"__ndarray__": True, "data": a.tobytes(), "dtype": a.dtype.str}
            return {self.key(k): v for k, v in (fields | {"shape": a.shape}).items()}

        return msgpack.packb(message, default=array)

    def unpack(self, frame):
        def array(fields):
            if self.key("__ndarray__") not in fields:
                return fields
            data, dtype, shape = (fields[self.key(k)] for k in ("data", "dtype", "shape"))
            return np.frombuffer(data, dtype).reshape(shape)

        return msgpack.unpackb(frame, object_hook=array)

    def frame(self, kind, payload, seq):
        return self.pack({"type": kind, "payload": payload, "seq": seq, "timestamp": 0.0})

    def _request(self, connection, request):
        self.headers.append(request.headers.get("Authorization"))
        return self.on_request(connection, request)

    def _handle(self, socket):
        with suppress(ConnectionClosed):
            (self._openpi if self.scheme == "openpi" else self._vla_eval)(socket)

    def _openpi(self, socket):
        socket.send(self.pack(self.metadata()))
        for observation in map(self.unpack, socket):
            self.log.append(("observation", observation))
            if (actions := self.answer(observation, socket)) is not None:
                socket.send(self.pack({"actions": actions}))

    def _vla_eval(self, socket):
        for message in map(self.unpack, socket):
            kind, payload, seq = message["type"], message["payload"], message["seq"]
            if kind == "hello":
                socket.send(self.frame(kind, {"protocol_version": 1} | self.metadata(), seq))
                continue
            self.log.append((kind, payload))
            if kind == "episode_start":
                self.on_start(payload, socket)
            elif kind == "observation" and (actions := self.answer(payload, socket)) is not None:
                socket.send(self.frame("action", {"actions": actions}, seq))


class Counter(gymnasium.Env):
    """Observes its step, and succeeds on the sixth."""

    observation_space = gymnasium.spaces.Box(0, 9, (1,), np.float64)
    action_space = gymnasium.spaces.Box(-99, 99, (1,), np.float32)
    dt = 0.1

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1), {}

    def step(self, action):
        self.steps += 1
        over = self.steps == 6
        return np.array([float(self.steps)]), 0.0, over, False, {"is_success": over}


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # for the lock files of turns
    monkeypatch.setattr(tempfile, "tempdir", None)
    with ExitStack() as stack:

        def started(scheme):
            server = Server(scheme)
            stack.callback(server.listener.shutdown)
            return server

        yield started


@pytest.fixture(params=["openpi", "vla-eval"])
def server(request, start):
    return start(request.param)


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.setattr(bench_module, "make_env", lambda *_, **__: Counter())
    watch = SimpleNamespace(update=set, new_interfaces=set, new_warnings=tuple)
    made = bench_module.Bench(watch, lambda seconds: None)
    yield made
    made.clear()


@pytest.fixture
def play(bench):
    """Plays one trial as a worker would."""

    def played(server, frozen=None, **keys):
        setup = Setup(**{"env": "Counter", "policy": server.url, "timeout_s": 20, **keys})
        return Play(Recipe(setup, 0, server=frozen), 1000)(bench)

    return played
