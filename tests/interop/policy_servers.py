"""Check the two wire protocols against their makers' own code, on loopback.

`.ci/interop servers` runs each in an environment of its own, as openpi-client pins numpy<2.
"""

import sys
import tempfile
import threading
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np

from robotrial import InputError, Study
from robotrial.protocol.schema import Setup
from robotrial.running.remote import connect
from robotrial.running.remote.dialects import Openpi, VlaEval
from robotrial.running.remote.mapping import resized

HOST = "127.0.0.1"
PROMPT = "drive up the hill"
CHUNK = 8
TRIALS = 12
RNG = np.random.default_rng(0)
ARRAYS = [
    *(RNG.uniform(0, 99, (3, 5)).astype(t) for t in ("?", "u1", "i2", "i8", "f2", "f4", ">f8")),
    np.array(2.5),
    np.zeros((0, 7)),
    np.array([np.nan, np.inf]),
    np.asfortranarray(RNG.normal(size=(4, 6)))[::-1, ::2],
]
IMAGE = RNG.integers(0, 256, (48, 64, 3), np.uint8)


def swing(velocity):
    """Pushing along the motion takes the mountain car to the top."""
    return np.full((CHUNK, 1), 1.0 if velocity >= 0 else -1.0, np.float32)


def require_same(received, sent):
    native = sent.astype(sent.dtype.newbyteorder("="))
    np.testing.assert_array_equal(
        received.astype(received.dtype.newbyteorder("=")), native, strict=True
    )


def run_study(url, mapping):
    served = {"policy": url, "policy_args": {"prompt": PROMPT, "observation": mapping}}
    with tempfile.TemporaryDirectory() as folder:
        study = Study.create(
            Path(folder, "study"),
            title="A served policy",
            setup={
                "env": "MountainCarContinuous-v0",
                "resets": range(TRIALS),
                "max_steps": 200,
                "success": "terminated",
            },
            factors={"policy": {"served": served, "still": {"policy": "constant"}}},
            claims=[
                {
                    "name": "the served policy beats doing nothing",
                    "compare": {"policy": ["served", "still"]},
                    "supported_if": "lower > 0",
                    "refuted_if": "lower <= 0",
                }
            ],
        )
        print(*study.freeze().notes, sep="\n")
        study.run(workers=2, progress=False)
        assert study.verify(replay=True).passed
        result = study.verdict().to_json()
    assert (result["verdict"], result["claims"][0]["estimate"]) == ("supported", 1), result


def check_openpi():
    from openpi_client import image_tools, msgpack_numpy
    from websockets.sync.server import serve

    for array in (*ARRAYS, IMAGE):
        require_same(msgpack_numpy.unpackb(Openpi.codec.pack({"a": array}))["a"], array)
        require_same(Openpi.codec.unpack(msgpack_numpy.packb({"a": array}))["a"], array)
    for scalar in (np.float32(1.5), np.int64(-3), np.bool_(True)):
        require_same(msgpack_numpy.unpackb(Openpi.codec.pack(scalar)), scalar)
        require_same(Openpi.codec.unpack(msgpack_numpy.packb(scalar)), scalar)
    for size in ((224, 224), (48, 64), (31, 17), (20, 99)):
        require_same(resized(IMAGE, *size, pad=True), image_tools.resize_with_pad(IMAGE, *size))

    def handle(socket):  # openpi's server is not on PyPI, so this one only has its codec.
        socket.send(msgpack_numpy.packb({"reset_pose": np.zeros(6)}))
        for observation in map(msgpack_numpy.unpackb, socket):
            assert observation["prompt"] == PROMPT
            socket.send(
                msgpack_numpy.packb({"actions": swing(observation["observation/state"][1])})
            )

    with serve(handle, HOST, 0, compression=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        port = server.socket.getsockname()[1]
        run_study(f"openpi://{HOST}:{port}", {"observation/state": "observation"})


@contextmanager
def serving(model):
    from anyio.from_thread import start_blocking_portal
    from vla_eval.model_servers.serve import serve_async

    with start_blocking_portal() as portal:
        task, port = portal.start_task(serve_async, model, HOST, 0)
        try:
            yield f"vla-eval://{HOST}:{port}"
        finally:
            task.cancel()


def check_vla_eval():
    from vla_eval.model_servers.predict import PredictModelServer
    from vla_eval.protocol.messages import Message, MessageType, pack_message, unpack_message

    for array in (*ARRAYS, IMAGE):
        frame = {"type": "observation", "payload": {"a": array}, "seq": 1, "timestamp": 0.0}
        require_same(unpack_message(VlaEval.codec.pack(frame)).payload["a"], array)
    for array in ARRAYS:
        reply = pack_message(Message(MessageType.ACTION, {"a": array}))
        require_same(VlaEval.codec.unpack(reply)["payload"]["a"], array)

    marks = []

    class Model(PredictModelServer):
        def predict(self, obs, ctx):
            assert obs["task_description"] == PROMPT
            assert obs["images"]["wrist"].shape == (32, 32, 3)
            if ctx.is_first:  # Not reached if the last episode left actions in the buffer.
                marks.append("first")
            return {"actions": swing(obs["state"][0])}

        async def on_episode_start(self, config, ctx):
            marks.append("start")
            await super().on_episode_start(config, ctx)

        async def on_episode_end(self, result, ctx):
            marks.append("end")
            await super().on_episode_end(result, ctx)

    blank = {"zeros": [32, 32, 3], "dtype": "uint8"}
    with serving(Model(chunk_size=CHUNK // 2)) as url:
        run_study(url, {"state": "observation[1:]", "images": {"wrist": blank}})
    episodes = len(marks) // 3  # The freeze adds its own.
    assert episodes > TRIALS
    assert marks == ["start", "first", "end"] * episodes, marks
    check_blind_models()
    check_whole_chunks()


def check_blind_models():
    """openpi's keys are refused, by what the server says that it reads or else by how it acts."""
    from vla_eval.model_servers.predict import PredictModelServer
    from vla_eval.specs import LANGUAGE, RAW

    class Sampling(PredictModelServer):
        def predict(self, obs, ctx):  # As vla-eval's own servers do, it makes up what it lacks.
            velocity = obs.get("state", np.zeros(1))[0]
            return {"actions": 0.9 * swing(velocity) + RNG.normal(0, 0.02, (CHUNK, 1))}

    class Declaring(Sampling):
        def get_action_spec(self):
            return {}

        def get_observation_spec(self):
            return {"state": RAW, "language": LANGUAGE}

    for kind, refusal in ((Sampling, "whatever it observes"), (Declaring, "reads a state")):
        with serving(kind(chunk_size=CHUNK // 2)) as url:
            said = "Nothing was refused."
            try:
                run_study(url, {"observation/state": "observation[1:]"})
            except InputError as error:
                said = str(error)
            assert refusal in said, said
            run_study(url, {"state": "observation[1:]"})


def check_whole_chunks():
    """The manual's way to make a server, which was built with a chunk size, answer with chunks."""
    from vla_eval.model_servers.predict import PredictModelServer

    class Model(PredictModelServer):
        def predict(self, obs, ctx):
            return {"actions": swing(obs["state"][0])}

    for chunk_size, shape in ((CHUNK, (1,)), (None, (CHUNK, 1))):
        model = Model(chunk_size=CHUNK)
        model.chunk_size = chunk_size
        with serving(model) as url, closing(connect(Setup(policy=url))) as policy:
            policy.reset(0)
            assert policy(np.zeros(1)).shape == shape


if __name__ == "__main__":
    checks = {"openpi": (check_openpi, "openpi-client"), "vla-eval": (check_vla_eval, "vla-eval")}
    if len(sys.argv) != 2 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    check, package = checks[sys.argv[1]]
    check()
    versions = (f"{name} {version(name)}" for name in (package, "numpy", "websockets", "msgpack"))
    print("Passed with", ", ".join(versions))
