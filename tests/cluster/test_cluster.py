"""Studies on a real Dask scheduler and worker processes, all on the loopback address."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import toy_learning
from cluster_jobs import HalfBroken, Hoard, Infer
from robotrial import EvidenceError, IncompleteError, InputError, Study
from robotrial.evidence.access import open_study
from robotrial.evidence.lock import Apparatus
from robotrial.freezing import lock as freezing
from robotrial.freezing.tryout import Findings
from robotrial.running.cluster import connecting
from robotrial.running.cluster.link import SchedulerLink
from robotrial.running.cluster.manifest import FileManifest
from robotrial.running.probe import Used
from robotrial.training import stand_ins
from robotrial.trials import cluster as clustering
from robotrial.trials.jobs import frozen_recipes
from robotrial.trials.order import plays
from toy_study import ENVIRONMENT, POLICIES, PROTOCOL, command, entries, write

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
dispatching = pytest.importorskip("robotrial.running.cluster.dispatching")

LOOPBACK = {"host": "127.0.0.1", "processes": True, "silence_logs": 50}
LOOPBACK["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
HIDE = """
import os, sys

def refuse(event, arguments):
    hidden = os.environ.get("TOY_HIDDEN")
    if hidden and event in ("open", "os.listdir", "os.scandir", "os.chdir", "shutil.copyfile"):
        if os.path.realpath(str(arguments[0])).startswith(hidden):
            raise PermissionError("that is the coordinator's disk")

sys.addaudithook(refuse)
"""
ON_A_WORKER = """
import os

assert os.environ["PYTHONHASHSEED"] == "0"
if hidden := os.environ.get("TOY_HIDDEN"):
    assert "TOY_PRIVATE" not in os.environ
    try:
        open(os.path.join(hidden, "study", "line.py")).close()
        raise SystemExit("the study folder is in sight")
    except PermissionError:
        assert not os.path.exists("private.txt") and not os.path.exists("trials.jsonl")
"""


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("workers")


@pytest.fixture(scope="module")
def client(scratch):
    before = dict(os.environ)
    options = {"n_workers": 2, "threads_per_worker": 1, "local_directory": str(scratch)}
    with (
        distributed.LocalCluster(**options, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as opened,
    ):
        yield opened
    os.environ.clear()  # Dask has set its workers' variables here.
    os.environ.update(before)


@contextmanager
def on_workers(client, **variables):
    client.run(lambda: os.environ.update(variables))
    try:
        yield
    finally:
        client.run(lambda: [os.environ.pop(name, None) for name in variables])


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def trials_in(study):
    return (study.path / "trials.jsonl").read_text().count('"kind":"trial"')


def children(client):
    pids = client.run(os.getpid).values()
    return [child for pid in pids for child in psutil.Process(pid).children()]


def is_clean(client, scratch):
    return not (list(scratch.glob("*/*/robotrial-*")) or children(client))


def assert_same(study, other):
    assert study.trials().equals(other.trials())
    for trace in (other.path / "traces").iterdir():
        assert (study.path / "traces" / trace.name).read_bytes() == trace.read_bytes()
    assert not [entry for entry in entries(study.path) if entry.get("status") == "error"]


def test_lost_processes_workers_and_coordinators_cost_time_only(client, scratch, frozen, finished):
    address = client.scheduler.address
    with on_workers(client, TOY_DELAY="0.02"):
        coordinator = subprocess.Popen(command("run", frozen.path, "--cluster", address))
        until(lambda: trials_in(frozen) >= 2)
        assert not is_clean(client, scratch)
        coordinator.kill()
        coordinator.wait()
        until(lambda: is_clean(client, scratch))
        done = trials_in(frozen)
        with ThreadPoolExecutor() as threads:
            running = threads.submit(frozen.run, cluster=client, progress=False)
            until(lambda: trials_in(frozen) >= done + 2 and len(children(client)) == 2)
            first, second = children(client)
            first.parent().kill()
            second.terminate()  # as a batch system does, before the Dask worker goes
            assert trials_in(frozen) < 35
            assert running.result().complete
        client.wait_for_workers(2)
    assert_same(frozen, finished)
    assert frozen.verify().passed
    until(lambda: is_clean(client, scratch))


def test_workers_need_no_shared_disk_and_get_each_file_once(
    client, scratch, toy_stages, tmp_path, monkeypatch
):
    for name, text in {
        "library/gains.py": "SLOW = 0.6\n",
        "weights/speed.txt": "0.95",
        "study/data/empty": "",
        "study/private.txt": "never frozen",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    protocol = 'files = ["data"]\n' + PROTOCOL.replace("speed.txt", "../weights/speed.txt")
    protocol = protocol.replace("1000-1019", "1000-1005")
    policies = POLICIES + "open('data/empty').close()\n"
    line = ON_A_WORKER + ENVIRONMENT
    folder = write(tmp_path / "study", protocol_toml=protocol, line_py=line, policies_py=policies)
    (folder / "gains.py").unlink()
    monkeypatch.syspath_prepend(tmp_path / "library")
    monkeypatch.setattr("robotrial.running.cluster.sending.PIECE_BYTES", 500)
    study = Study(folder)
    study.freeze()
    earlier = client.get_events()
    monkeypatch.setenv("TOY_PRIVATE", "the coordinator's")
    (scratch / "sitecustomize.py").write_text(HIDE)  # for the processes that Dask's workers start
    client.run(exec, HIDE, {})
    with on_workers(client, TOY_HIDDEN=str(tmp_path), PYTHONPATH=str(scratch)):
        assert study.run(cluster=client, progress=False).complete
    columns = ["policy", "reset", "status", "steps", "return"]
    local = set(Study(toy_stages / "finished").trials()[columns].rows())
    assert len(local & set(study.trials()[columns].rows())) == 12
    assert is_clean(client, scratch)
    [events] = (e for t, e in client.get_events().items() if t not in earlier and "robotrial" in t)
    sent = [(event["by"], name) for _, event in events for name in event["wanted"]]
    assert len(sent) == len(set(sent))
    names = {"line.py", "policies.py", "module:gains.py", "data", "../weights/speed.txt"}
    assert names <= {name for _, name in sent} <= names | {"data/empty"}


def test_a_trial_that_raises_crashes_or_hangs_is_an_error_and_spares_dask(client, frozen):
    workers = set(client.nthreads())
    with on_workers(client, TOY_TROUBLE="1001=raise 1002=crash 1003=hang"):
        status = frozen.run(cluster=client, timeout_s=0.5, progress=False)
    reasons = {(error.reset, error.reason[:30]) for error in status.open_errors}
    assert reasons == {
        (1001, "RuntimeError: the cable came l"),
        (1002, "the worker crashed with exit c"),
        (1003, "the worker hung: no step for 1"),
    }
    assert (status.done, status.errors, set(client.nthreads())) == (34, 6, workers)


def test_a_worker_with_other_software_gives_no_outcome(client, scratch, frozen, tmp_path):
    (other := tmp_path / "other/gymnasium-0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: gymnasium\nVersion: 0.1\n")
    client.run(lambda: sys.path.insert(0, str(other.parent)))
    try:
        with pytest.raises(EvidenceError, match=r"(?s)tcp://127.*gymnasium was .* and is 0\.1"):
            frozen.run(cluster=client, progress=False)
    finally:
        client.run(lambda: sys.path.remove(str(other.parent)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robotrial.running.cluster.dispatching.own_code", lambda: "robotrial 9")
        with pytest.raises(EvidenceError, match="and the coordinator has robotrial 9"):
            frozen.run(cluster=client, progress=False)
    assert trials_in(frozen) == 0
    until(lambda: is_clean(client, scratch))


def test_a_file_that_changes_before_it_is_sent_gives_no_outcome(client, frozen, monkeypatch):
    def edited(history, *arguments):
        (frozen.path / "gains.py").write_text("SLOW = 1.0\n")
        return {}

    monkeypatch.setattr("robotrial.study.run.require_unchanged", edited)
    with pytest.raises(EvidenceError, match=r"gains\.py has changed"):
        frozen.run(cluster=client, progress=False)
    assert trials_in(frozen) == 0


def test_what_only_the_coordinator_has_is_named_and_is_no_trials_error(frozen):
    manifest = FileManifest.of(frozen.path, {"line.py": ""}, ["line.py"], {})
    missing = f"ValueError: Error opening file '{frozen.path}/speed.txt' (line.py, line 3)"
    assert 'files = ["speed.txt"]' in manifest.unsent(missing)
    assert 'files = ["gains.py"]' in manifest.unsent("ModuleNotFoundError: No module named 'gains'")
    assert "Install" in manifest.unsent("ModuleNotFoundError: No module named 'scipy'")
    assert manifest.unsent("FileNotFoundError: No such file: 'typo.xml' (line.py, line 3)") is None
    assert manifest.unsent("ValueError: speed.txt is too fast") is None


def test_a_training_comes_back_with_the_bytes_of_a_local_one(
    client, scratch, tmp_path, monkeypatch
):
    pytest.importorskip("torch")
    protocol = toy_learning.TRAINED.partition("\n[factors")[0].replace("{family}-", "")
    protocol = protocol.replace("[17, 43]", "[17]").replace("windows", 'family = "bc", windows')
    study = Study(toy_learning.write(tmp_path / "study", protocol.replace('"demos"', '"../demos"')))
    study.demos(workers=1, progress=False)
    apparatus = Apparatus(model=None, horizon=12, rate_hz=10, env_id=None)
    with monkeypatch.context() as patch:  # A freeze's tryout would load PyTorch three times more.
        patch.setattr(stand_ins, "_throwaways", lambda *_: ({}, {}))
        patch.setattr(freezing, "try_out", lambda *_: Findings((apparatus,), Used(), ()))
        study.freeze()
    assert study.train(cluster=client, progress=False).made == 1
    assert is_clean(client, scratch)
    (study.path / "checkpoints/17.safetensors").unlink()
    assert study.train(workers=1, progress=False).restored == 1


def test_a_task_is_broken_off_when_its_results_outgrow_the_guess(client, frozen, monkeypatch):
    history = open_study(frozen._folder)
    jobs = list(plays(history.current.trials.values(), frozen_recipes(history)))[:12]
    cluster = clustering.for_trials(history, SchedulerLink(client, None))
    monkeypatch.setattr(cluster.link, "threads", lambda: 1)
    monkeypatch.setattr(dispatching, "TASK_S", 1e6)  # So one task is given all but the first two.
    limit = "from robotrial.running.cluster import workspace; workspace.TASK_BYTES = {}"
    client.run(exec, limit.format(1), {})
    with on_workers(client, TOY_DELAY="0.02"):
        batches = list(cluster.run_jobs(jobs))
    client.run(exec, limit.format(dispatching.TASK_BYTES), {})
    assert max(map(len, batches)) < 10
    done = [trial.number for batch in batches for trial, _ in batch]
    assert sorted(done) == [trial.number for trial, _ in jobs]


def test_a_cluster_without_workers_is_awaited_for_a_time(frozen, capsys):
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        address = cluster.scheduler_address
        with pytest.raises(InputError, match=f"no workers, after a wait of 0 s.*worker {address}"):
            frozen.run(cluster=cluster, wait_s=0)
        until(lambda: not cluster.scheduler.tasks)
        with ThreadPoolExecutor() as threads:
            running = threads.submit(frozen.run, cluster=address)
            until(lambda: "Waiting up to 30 s" in capsys.readouterr().err)
            cluster.close()
            with pytest.raises(IncompleteError, match="out of reach"):
                running.result()
    assert trials_in(frozen) == 0


def test_secrets_stay_with_the_coordinator(client, frozen, monkeypatch):
    history, link = open_study(frozen._folder), SchedulerLink(client, None)
    monkeypatch.setattr(clustering, "_key_variables", lambda history: ["TOY_KEY"])
    with pytest.raises(InputError, match="lacks the environment variable TOY_KEY"):
        frozen.run(cluster=client, progress=False)
    monkeypatch.setenv("TOY_KEY", "SLOW = 0.6")
    with pytest.raises(InputError, match=r"gains\.py, which holds a server's key"):
        frozen.run(cluster=client, progress=False)
    assert trials_in(frozen) == 0
    monkeypatch.delenv("TOY_KEY")
    for name in ("turn_key.py", "key.xml", "tokenizer.json", "../shared/scene.xml"):
        history.current.lock.sources[name] = ""
    clustering.for_trials(history, link)
    for name in (".env", "../.aws/config", "hf_token.txt", "server.pem", "credentials.py"):
        with monkeypatch.context() as patch:
            patch.setitem(history.current.lock.sources, name, "")
            with pytest.raises(InputError, match=f'may hold a secret.*files = ."{name}"'):
                clustering.for_trials(history, link)
            patch.setitem(vars(history.current.protocol), "files", (name,))
            clustering.for_trials(history, link)


@pytest.mark.parametrize("address", ["", "8786", "node", "inproc://a/1/2", "tcp://127.0.0.1:99999"])
def test_a_malformed_address_never_reaches_dask(frozen, monkeypatch, address):
    monkeypatch.setattr(connecting, "_open", None)
    with pytest.raises(InputError, match="not the address of a Dask scheduler"):
        frozen.run(cluster=address)


def test_other_bad_input(client, frozen, monkeypatch):
    with pytest.raises(InputError, match="a worker does"):
        frozen.run(cluster=min(client.nthreads()))
    monkeypatch.setattr(connecting, "CONNECT_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            frozen.run(cluster=address)
        silent.listen()
        with pytest.raises(InputError, match="timed out"):
            frozen.run(cluster=address)
        with pytest.raises(InputError, match="exclude each other"):
            frozen.run(cluster=address, workers=2)
        with pytest.raises(InputError, match="A wait of nan s"):
            frozen.run(cluster=address, wait_s=float("nan"))
        with pytest.raises(InputError, match="Give a Dask client"):
            frozen.run(cluster=Path("scheduler.json"))
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match=r"\[cluster\]"):
            frozen.run(cluster=address)


def test_robots_and_servers_that_take_turns_stay_off_clusters(tmp_path):
    from types import SimpleNamespace as Some

    from robotrial.trials.cluster import require_portable

    robot = Study.new(tmp_path, "real-robot")
    robot.freeze()
    with pytest.raises(InputError, match="run by hand"):
        robot.run(cluster="")
    with pytest.raises(InputError, match="has an operator"):
        require_portable(open_study(robot._folder))
    setup = Some(policy="openpi://127.0.0.1:1", policy_args={})
    served = Some(protocol=Some(operator=None), conditions=[Some(setup=setup)])
    with pytest.raises(InputError, match="cannot take turns"):
        require_portable(Some(current=served, folder=robot))
    setup.policy_args["concurrent"] = True
    require_portable(Some(current=served, folder=robot))


def results_of(client, study, jobs):
    cluster = clustering.for_trials(open_study(study._folder), SchedulerLink(client, None))
    return [result for batch in cluster.run_jobs(enumerate(jobs)) for _, result in batch]


def test_a_batch_comes_back_with_each_trials_own_result(client, frozen):
    [results] = results_of(client, frozen, [HalfBroken()])
    assert results[1] == b"sound"
    assert results[2].reason == f"no file in {frozen.path.resolve()}"


def test_the_dask_workers_of_a_machine_take_different_gpus(client, scratch, frozen):
    with on_workers(client, CUDA_VISIBLE_DEVICES="3,5"):
        seen = dict(results_of(client, frozen, [Infer()] * 4))
    assert sorted(seen.values()) == ["3", "5"]
    assert not list(scratch.rglob("*-gpu-*"))


def test_a_dask_worker_has_no_more_models_than_gpus(tmp_path, frozen):
    options = {"n_workers": 1, "threads_per_worker": 3, "local_directory": str(tmp_path)}
    with (
        distributed.LocalCluster(**options, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        on_workers(client, CUDA_VISIBLE_DEVICES="3,5"),
    ):
        seen = dict(results_of(client, frozen, [Infer()] * 6))
    assert sorted(seen.values()) == ["3", "5"]


def test_a_workers_memory_limit_counts_its_processes(client, frozen):
    def set_limit(limit, dask_worker):
        manager = dask_worker.memory_manager
        before, manager.memory_limit = manager.memory_limit, limit
        return before

    pids, before = client.run(os.getpid), client.run(set_limit, 600 << 20)
    try:
        assert results_of(client, frozen, [Hoard(0)]) == [0]
        [fault] = results_of(client, frozen, [Hoard(600)])
    finally:
        client.run(set_limit, max(before.values()))
    assert "memory limit allows 570 MiB" in fault.reason
    assert client.run(os.getpid) == pids
