"""Start and stop a condition's command, and only from the files that were frozen."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from threading import Thread
from typing import IO

from filelock import Timeout

from robotrial.console.blinding import ASK, concealed, log, log_path
from robotrial.errors import EvidenceError, InputError
from robotrial.evidence.access import protocol_fault
from robotrial.evidence.history import History
from robotrial.trials.jobs import require_unchanged

TERMINATE_WAIT_S = 2.0  # after SIGTERM or Ctrl-Break, and before the kill
MUTEX = "launch"  # which a keeper holds for as long as its command lives

Stamps = dict[Path, tuple[int, int, int, int]]


class Launcher:
    """At most one command at a time."""

    def __init__(self, history: History) -> None:
        self._history, self._folder = history, history.folder
        self._keeper: subprocess.Popen[bytes] | None = None
        self._failure: list[float] = []
        """When the keeper said that the command had failed."""
        self._hashed: Stamps | None = None
        self._inherited = True
        """Until it is seen that no command of an earlier console is left."""

    @property
    def alive(self) -> bool:
        """Whether a command lives, be it that of a console which was killed."""
        if self._inherited:
            try:
                with self._folder.mutex(MUTEX).acquire(timeout=0):
                    self._inherited = False
            except Timeout:
                return True
        return self._keeper is not None and self._keeper.poll() is None

    @property
    def failed(self) -> bool:
        """Whether the last command ended with an error before it was told to stop."""
        return self._keeper is not None and bool(self._failure or self._keeper.poll())

    @property
    def failed_at(self) -> float | None:
        """On the monotonic clock."""
        return self._failure[0] if self._failure else None

    def check(self) -> None:
        """Raise unless the files are as frozen. Those of every condition are checked, so that the
        wait tells nothing."""
        with concealed(self._folder):
            if fault := protocol_fault(self._history):
                raise EvidenceError(fault)
            # Hashing gigabytes of untouched checkpoints would hold up every trial.
            stamps = self._checkpoint_stamps()
            require_unchanged(self._history, checkpoints=stamps != self._hashed)
            self._hashed = stamps

    def require_program(self, name: str) -> str:
        is_path = "/" in name or os.sep in name
        found = shutil.which(str(self._folder.path.absolute() / name) if is_path else name)
        if not found:
            fault = "is not on PATH, or is not an executable file."
        elif sys.platform == "win32" and not found.lower().endswith((".exe", ".com")):
            fault = 'is a script. Begin with the program that runs it, such as "python".'
        else:
            return str(Path(found).absolute())
        log(self._folder, f'launch: "{name}" {fault}')
        raise InputError(f"The program of a launch command cannot be found or run. {ASK}")

    def start(self, code: str, arguments: tuple[str, ...]) -> bool:
        """Whether the command could be started."""
        # By its whole path, since Windows would look beside Python before it looks on PATH.
        command = [self.require_program(arguments[0]), *arguments[1:]]
        log(self._folder, f"{code}: {shlex.join(arguments)}")
        with log_path(self._folder).open("ab") as output:
            self._keeper = keeper = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("keeper.py")],
                cwd=self._folder.path,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # The same, on Windows.
            )
        assert keeper.stdin
        assert keeper.stdout
        mutex, operator = self._folder.scratch / MUTEX, self._history.current.protocol.operator
        assert operator
        patience_s = operator.stop_wait_s, TERMINATE_WAIT_S
        order = {"arguments": command, "mutex": str(mutex.absolute()), "patience_s": patience_s}
        keeper.stdin.write(json.dumps(order).encode() + b"\n")
        keeper.stdin.flush()
        started, self._failure = bool(keeper.stdout.readline()), []
        Thread(target=_listen, args=(keeper.stdout, self._failure), daemon=True).start()
        if not started:
            self.finish()
        return started

    def stop(self) -> None:
        """Returns at once, while the command may still be ending."""
        if self._keeper and self._keeper.stdin:
            self._keeper.stdin.close()

    def finish(self) -> None:
        self.stop()
        if self._keeper:
            self._keeper.wait()

    def _checkpoint_stamps(self) -> Stamps:
        """POSIX sets a file's ctime at every write, whatever is done to its mtime. On Windows
        ctime is the time of creation, so only mtime shows a write."""
        paths = [self._folder.path / name for name in self._history.current.lock.checkpoints]
        walks = [os.walk(path, followlinks=True) for path in paths]
        paths += [Path(home, name) for walk in walks for home, _, names in walk for name in names]
        stats = {path: path.stat() for path in paths if path.is_file()}
        return {
            path: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats.items()
        }


def _listen(channel: IO[bytes], heard: list[float]) -> None:
    with channel:
        for _ in channel:
            heard.append(time.monotonic())
