"""What becomes of a worker, and of what it started, when one side dies."""

import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs

JOBS = """
import os, signal, subprocess, sys, time
from pathlib import Path
from robotrial.running.worker import interrupted

class Crash:
    isolation = ""

    def __call__(self, bench):
        bench.expect(60)
        probe = "import signal; print(signal.getsignal(2) == signal.SIG_IGN)"
        Path("deaf").write_bytes(subprocess.check_output([sys.executable, "-S", "-c", probe]))
        if (driver := os.fork()) == 0:
            time.sleep(600)
        Path("driver").write_text(str(driver))
        os._exit(9)

class Drive:
    def __call__(self, bench):
        try:
            while not interrupted.is_set():
                bench.expect(1e-3)
        finally:
            Path("halted").touch()

class Allocate:
    isolation = ""

    def __init__(self, size):
        self.size = size

    def __call__(self, bench):
        sys.held = getattr(sys, "held", 0) + self.size
        if sys.held > 10:
            try:
                bytearray(1 << 62)
            except MemoryError as error:
                raise error if self.size == 11 else RuntimeError("no model")
        return os.getpid()

class Serve:
    isolation = ""

    def __init__(self, seconds):
        self.seconds = seconds

    def __call__(self, bench):
        bench.expect(600)
        server = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"])
        Path("pid").write_text(str(server.pid))
        Path("pid").rename("driver")
        time.sleep(self.seconds)
"""
COORDINATOR = """
import pathlib, signal, sys, odd_jobs
from robotrial.running.pool import one_by_one, run_jobs
signal.signal(signal.SIGINT, signal.default_int_handler)
with one_by_one(run_jobs([(0, odd_jobs.Serve(float(sys.argv[1])))], pathlib.Path())) as finished:
    list(finished)
"""


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    (tmp_path / "odd_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    return __import__("odd_jobs")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork or process groups.")
def test_a_driver_hears_ctrl_c_hides_no_crash_and_does_not_outlive_it(jobs, tmp_path):
    with one_by_one(run_jobs([(0, jobs.Crash())], tmp_path)) as finished:
        ((_, fault),) = finished
    assert "crashed with exit code 9" in fault.reason
    assert (tmp_path / "deaf").read_text() == "False\n"
    await_the_end_of(tmp_path / "driver")


def await_the_end_of(pid_file):
    with suppress(psutil.NoSuchProcess):
        driver, deadline = psutil.Process(int(pid_file.read_text())), time.time() + 30
        while driver.status() != psutil.STATUS_ZOMBIE:
            if time.time() > deadline:
                driver.kill()
                pytest.fail("It outlived the run.")
            time.sleep(0.01)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups.")
@pytest.mark.parametrize("ending", [None, "SIGINT", "SIGKILL"])
def test_a_policys_subprocess_ends_with_the_run(jobs, tmp_path, ending):
    command = [sys.executable, "-c", COORDINATOR, "600" if ending else "0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as coordinator:
        deadline = time.time() + 60
        while not (tmp_path / "driver").exists():
            assert time.time() < deadline
            time.sleep(0.01)
        if ending:
            coordinator.send_signal(getattr(signal, ending))
    assert bool(coordinator.returncode) == bool(ending)
    await_the_end_of(tmp_path / "driver")


def test_a_worker_that_ran_out_of_memory_is_replaced(jobs, tmp_path):
    given = enumerate(map(jobs.Allocate, (0, 11, 0, 0, 12, 0)))
    with one_by_one(run_jobs(given, tmp_path, workers=1)) as finished:
        results = dict(finished)
    assert [n for n, result in results.items() if isinstance(result, Fault)] == [1, 4]
    assert results[1].reason.startswith("MemoryError")
    assert results[0] != results[2] == results[3] != results[5]


def test_a_job_ends_in_order_when_nobody_listens_any_more(jobs, tmp_path):
    serve = [sys.executable, "-c", "from robotrial.running.worker import serve; serve()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(serve, cwd=tmp_path, **pipes) as worker:
        for message in ((tmp_path, None), jobs.Drive()):
            pickle.dump(pickle.dumps(message), worker.stdin)
        worker.stdin.flush()
        assert worker.stdout.read(1)
        worker.stdout.close()
        deadline = time.time() + 30
        while not (tmp_path / "halted").exists():
            assert time.time() < deadline
            time.sleep(0.01)
