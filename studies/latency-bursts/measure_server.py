"""Time the round trips to a policy server that other clients share, on loopback.

    pip install vla-eval
    OPENBLAS_NUM_THREADS=1 python studies/latency-bursts/measure_server.py server.csv

The server is vla-eval's, in a process of its own, and runs the bundled flow policy for one request
at a time. Each request holds the state and two camera frames. A second process is the load: fleets
of clients that come and go, and ask as fast as they can. Nothing sleeps to imitate a delay.
"""

import multiprocessing
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np

import robotrial
from robotrial.envs.contracts import PICK_PLACE_ID
from robotrial.learn.flow import FlowPolicy
from robotrial.protocol.schema import Setup
from robotrial.running.remote import connect

HOST = "127.0.0.1"
REQUESTS, INTERVAL_S = 300, 0.3  # The robot asks on every sixth step at 20 Hz, if it can.
LARGEST_FLEET, SPELL_S = 48, 2.0  # Spells with a fleet and without one alternate, of this mean.
FRAME = {"zeros": [224, 224, 3], "dtype": "uint8"}
SENT = {"state": "observation", "images": {"top": FRAME, "wrist": FRAME}}


def serve(ports) -> None:
    from anyio.from_thread import start_blocking_portal
    from vla_eval.model_servers.predict import PredictModelServer
    from vla_eval.model_servers.serve import serve_async

    policy = FlowPolicy(Path(robotrial.__file__).parent / "templates/latency/flow.npz")

    class Model(PredictModelServer):
        def predict(self, obs, ctx):
            return {"actions": policy(obs["state"])}

    model = Model()
    model.chunk_size = None
    with start_blocking_portal() as portal:
        task, port = portal.start_task(serve_async, model, HOST, 0)
        ports.put(port)
        task.result()


def client(port: int):
    arguments = {"observation": SENT, "concurrent": True}
    policy = connect(Setup(policy=f"vla-eval://{HOST}:{port}", policy_args=arguments))
    policy.reset(0)
    return policy


def load(port: int, state: np.ndarray) -> None:
    def ask_until(end_s, policy):
        while time.perf_counter() < end_s:
            policy(state)

    random, clients = np.random.default_rng(0), [client(port) for _ in range(LARGEST_FLEET)]
    with ThreadPoolExecutor(LARGEST_FLEET) as pool:
        while True:
            fleet = clients[: random.integers(1, LARGEST_FLEET, endpoint=True)]
            end_s = time.perf_counter() + random.exponential(SPELL_S)
            list(pool.map(partial(ask_until, end_s), fleet))
            time.sleep(random.exponential(SPELL_S))


def round_trips_ms(port: int, state: np.ndarray):
    with closing(client(port)) as policy:
        policy(state)  # A warm-up.
        for _ in range(REQUESTS):
            began_s = time.perf_counter()
            policy(state)
            yield 1000 * (took_s := time.perf_counter() - began_s)
            time.sleep(max(0.0, INTERVAL_S - took_s))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    state, _ = gymnasium.make(PICK_PLACE_ID).reset(seed=0)
    ports = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(ports,), daemon=True).start()
    port = ports.get(timeout=120)
    others = multiprocessing.Process(target=load, args=(port, state), daemon=True)
    others.start()
    lines = ["latency_ms", *(f"{ms:.1f}" for ms in round_trips_ms(port, state))]
    assert others.is_alive(), "The load ended early."
    Path(sys.argv[1]).write_text("\n".join(lines) + "\n", encoding="utf-8")
