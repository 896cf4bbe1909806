"""Runs one launch command, and stops all that it started once the console lets go or dies.

This is a script, in a session of its own, so that it outlives a console that is killed. The
console holds its stdin open for as long as the command may run.
"""

import ctypes
import fcntl
import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

assert sys.platform != "win32"  # `Launcher` refuses before it comes to this.

LINUX = sys.platform == "linux"
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36  # linux/prctl.h
POLL_S = 0.05
KILL_WAIT_S = 5


def main() -> int:
    order = json.loads(sys.stdin.readline())
    signalled: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: signalled.append(received))
    # The command of a killed console may still be stopping, and two must never share the robot.
    fcntl.flock(os.open(order["mutex"], os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_EX)
    if released(0):
        return 1
    child = spawn(order["arguments"])
    try:
        print("started", flush=True)
        while not (signalled or released(POLL_S) or child.poll()):
            if child.returncode == 0 and not groups(child):
                break
        return int(bool(signalled or child.poll()))
    finally:
        stop(child, *order["patience_s"])
        print(f"The command ended with {child.returncode}.", file=sys.stderr)


def released(wait_s: float) -> bool:
    return bool(select.select([sys.stdin], [], [], wait_s)[0])


def spawn(arguments: list[str]) -> subprocess.Popen[bytes]:
    prctl(PR_SET_CHILD_SUBREAPER, 1)  # Orphans come to this process, where they can be found.
    return subprocess.Popen(
        arguments,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        start_new_session=True,
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
    )


def prctl(option: int, value: int) -> None:
    if LINUX:
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def stop(child: subprocess.Popen[bytes], interrupt_s: float, terminate_s: float) -> None:
    """Robot programs park the arm on Ctrl-C, so that comes first."""
    for number, wait_s in (
        (signal.SIGINT, interrupt_s),
        (signal.SIGTERM, terminate_s),
        (signal.SIGKILL, KILL_WAIT_S),
    ):
        deadline, told = time.monotonic() + wait_s, set[int]()
        while living := groups(child):
            for group in living - told:
                with suppress(OSError):
                    os.killpg(group, number)
            told |= living
            if time.monotonic() > deadline:
                break
            time.sleep(POLL_S)
    child.poll()


def groups(child: subprocess.Popen[bytes]) -> set[int]:
    """The process groups in which something that the command started is still alive."""
    child.poll()
    if LINUX:
        return descendant_groups()
    try:
        os.killpg(child.pid, 0)
    except OSError:
        return set()
    return {child.pid}


def descendant_groups() -> set[int]:
    children: dict[int, list[tuple[int, int]]] = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):  # It ended meanwhile.
            stat = (process / "stat").read_bytes().rpartition(b")")[2].split()
            state, parent, group = stat[:3]
            if state != b"Z" or int(stat[17]) > 1:  # A zombie's other threads may still run.
                children.setdefault(int(parent), []).append((int(process.name), int(group)))
    family = children.pop(os.getpid(), [])
    for member, _ in family:
        family += children.pop(member, [])
    return {group for _, group in family}


if __name__ == "__main__":
    sys.exit(main())
