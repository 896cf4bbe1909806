"""Which GPU each worker gets. The GPUs are stand-ins: a listing, and a module named as JAX is."""

import os
import sys

import pytest
from psutil import pid_exists

from robotrial.running import gpus, pool
from robotrial.running.pool import session

JOBS = """
import os, sys, time

class Infer:
    def __init__(self, isolation):
        self.isolation = isolation

    def __call__(self, bench):
        if self.isolation != "script":
            sys.modules["jax"] = os
        time.sleep(0.02)
        return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs jobs of these isolations on a machine with three cores and two GPUs."""
    (tmp_path / "gpu_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr(pool, "available_cores", lambda: 3)
    monkeypatch.setattr(pool.Pool, "start_spare", lambda *_: None)
    from gpu_jobs import Infer

    def ran(isolations, workers=None):
        with session(tmp_path, workers, None, isolations_kept=4) as runner:
            batches = runner((name, Infer(name)) for name in isolations)
            seen = dict(result for batch in batches for _, result in batch)
            return list(seen.values()), sorted(gpu for pid, gpu in seen.items() if pid_exists(pid))

    return ran


def test_by_default_each_gpu_holds_one_model_at_a_time(run):
    used, loaded = run(["act"] * 12 + ["diffusion"])
    assert (len(used), loaded) == (3, ["3", "5"])


def test_work_that_needs_no_gpu_gets_every_core(run):
    assert len(run(["script"] * 12)[0]) == 3


def test_workers_that_were_asked_for_share_the_gpus_evenly(run):
    assert sorted(run(["act"] * 3, workers=3)[0]) == ["3", "3", "5"]
    assert run(["act"], workers=1)[0] == ["3,5"]


@pytest.mark.parametrize(
    ("listed", "names"),
    [("", ()), ("-1", ()), ("2, 0", ("2", "0")), ("GPU-8e,-1,1", ("GPU-8e",))],
)
def test_the_users_own_list_of_gpus_stands(monkeypatch, listed, names):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert gpus.visible_gpus() == names


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
@pytest.mark.parametrize(
    ("script", "names"),
    [("echo 0; echo 1", ("0", "1")), ("echo NVIDIA-SMI has failed; exit 9", ())],
)
def test_otherwise_the_driver_lists_them(tmp_path, monkeypatch, script, names):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(gpus, "_installed_gpus", gpus._installed_gpus.__wrapped__)
    assert gpus.visible_gpus() == names
