"""Find a study, read its draft or its frozen state, and hold it against other processes."""

import difflib
import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import Timeout

from robotrial.arguments import require_possible
from robotrial.errors import EvidenceError, InputError, command_line
from robotrial.evidence.entries import LookEntry
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.locking import BusyError, running
from robotrial.evidence.secrets import source_without_secrets
from robotrial.protocol.conditions import Condition, conditions
from robotrial.protocol.fields import is_reference, place_named
from robotrial.protocol.keys import without_keys
from robotrial.protocol.metrics import python_metrics
from robotrial.protocol.reading import PROTOCOL_FILE, parse_protocol, read_text
from robotrial.protocol.schema import Protocol, Suite

if TYPE_CHECKING:
    from robotrial.evidence.history import History

_MISSING = f"{PROTOCOL_FILE} is missing. lock.json holds its text."
MOST_DIFF_LINES = 60
LONGEST_DIFF_LINE = 500  # characters
PATIENCE_S = 0.5  # for a lock, which `status` takes for a moment


def find_study(path: Path) -> Folder:
    """The folder of the study at `path`, which may also be its protocol file."""
    folder = Folder(path.parent if path.name == PROTOCOL_FILE and path.is_file() else path)
    if not (folder.protocol.is_file() or folder.lock.is_file()):
        found = f"holds no {PROTOCOL_FILE}" if path.is_dir() else "is not a folder"
        raise InputError(f"{path} {found}. Start a study with `{command('new', folder)}`.")
    return folder


def command(name: str, folder: Folder) -> str:
    """A robotrial command for this study, quoted so that a message can offer it to be pasted."""
    return command_line("robotrial", name, folder.path)


def draft(folder: Folder, suite: Suite | None = None) -> tuple[Protocol, str]:
    """The protocol as it stands in the folder now, and its text. `suite` is the frozen one."""
    if not folder.protocol.is_file():
        raise EvidenceError(_MISSING)
    text = read_text(folder.protocol)
    protocol = parse_protocol(text, str(folder.protocol), suite)
    for name in dict.fromkeys(_paths(protocol)):
        require_possible(folder.path / name, f"A path in {folder.protocol}")
    return protocol, text


def _paths(protocol: Protocol) -> Iterator[str]:
    yield from protocol.files
    yield from map(place_named, python_metrics(protocol.metrics).values())
    for condition in conditions(protocol):
        setup = condition.setup
        yield from filter(None, (setup.latency.file, setup.demos and setup.demos.folder))
        yield from filter(None, condition.checkpoints.values())
        yield from (place_named(name) for name in setup.code if is_reference(name))


def is_frozen(folder: Folder) -> bool:
    """Whether the freeze is done. An interrupted one leaves a ledger of one line and no lock."""
    if folder.lock.exists():
        return True
    if not folder.ledger.is_file():
        return False
    with folder.ledger.open("rb") as file:
        return b"\n" in file.read(4096).strip()


def is_absent(path: Path) -> bool:
    """Whether there is nothing at the path, or only an empty folder."""
    return not any(path.iterdir()) if path.is_dir() else not path.exists()


def require_frozen(folder: Folder) -> None:
    if not is_frozen(folder):
        raise InputError(f"The study is not frozen. Run `{command('freeze', folder)}` first.")


def open_study(folder: Folder) -> History:
    """A frozen study's history. Raises if its protocol file is no longer the frozen one."""
    require_frozen(folder)
    history = History(folder)
    if fault := protocol_fault(history):
        raise EvidenceError(fault)
    return history


def protocol_fault(history: History) -> str | None:
    """How the protocol file differs from the frozen text, or None."""
    folder = history.folder
    if not folder.protocol.is_file():
        return _MISSING
    try:
        text = read_text(folder.protocol)
    except InputError as error:
        return str(error)
    if text == history.current.lock.protocol:
        return None
    lines = diff(history.current.lock.protocol, text, PROTOCOL_FILE).splitlines()
    hidden = (
        without_keys(line) if line.startswith("+") else source_without_secrets(line)
        for line in lines[:MOST_DIFF_LINES]
    )
    safe = [line[:LONGEST_DIFF_LINE] for line in hidden]
    if len(lines) > MOST_DIFF_LINES:
        safe.append("...")
    shown = "\n".join(safe)
    return (
        f"{PROTOCOL_FILE} differs from the frozen protocol:\n{shown}\nUndo the edit, or record it "
        f"with `{command('amend', folder)} --reason TEXT`."
    )


def diff(old: str, new: str, name: str) -> str:
    sides = old.split("\n"), new.split("\n")
    return "\n".join(difflib.unified_diff(*sides, f"{name} (frozen)", name, n=2, lineterm=""))


@contextmanager
def exclusively(folder: Folder) -> Iterator[None]:
    """Only one process at a time may freeze, run or amend a study."""
    with ExitStack() as stack:
        try:
            # This one serves before there is a ledger, and between machines that share the folder.
            stack.enter_context(folder.mutex("run").acquire(timeout=PATIENCE_S))
            if folder.lock.is_file() and folder.ledger.is_file():
                stack.enter_context(running(folder, PATIENCE_S))
        except (Timeout, BusyError):
            raise InputError(
                f"Another robotrial is already running in {folder.path}. Wait for it, or stop it; "
                f"`{command('status', folder)}` shows its progress."
            ) from None
        yield


def is_running(folder: Folder) -> bool:
    """Whether another process holds the frozen study."""
    try:
        with running(folder, 0):
            if folder.scratch.is_dir():
                with folder.mutex("run").acquire(timeout=0):
                    pass
    except (Timeout, BusyError):
        return True
    except OSError:  # The folder is not ours to write in.
        pass
    return False


def require_env(folder: Folder, conditions: Sequence[Condition]) -> None:
    if not conditions[0].setup.env:
        raise InputError(
            "The protocol has no env, so its trials are run by hand. Once it is frozen, use "
            f"`{command('console', folder)}`, or `{command('sheet', folder)} --output FILE`."
        )


def require_unfrozen(history: "History", outputs: Iterable[Path]) -> None:
    """Refuse to write over a frozen file, or into a frozen folder, whose hash covers its names."""
    lock = history.current.lock
    names = (
        *lock.sources,
        *lock.checkpoints,
        *lock.arguments,
        *lock.demonstrations,
        *lock.trainings,
    )
    frozen = {_identity(history.folder.path / name): name for name in names}
    for output in outputs:
        # Both, as a link can lead into a frozen folder or out of it, and its hash follows links.
        for route in map(Path, (os.path.abspath(output), os.path.realpath(output))):  # noqa: PTH100
            for place in (route, *route.parents):
                if name := frozen.get(_identity(place)):
                    raise InputError(
                        f'Writing {output} would change "{name}", which is frozen with the study. '
                        "Choose another place."
                    )


def _identity(place: Path) -> Hashable:
    """The same for every spelling, also where the file system ignores case."""
    with suppress(OSError):
        if (found := place.stat()).st_ino:
            return found.st_dev, found.st_ino
    return os.path.realpath(place)


def record_look(history: History, command: str) -> None:
    """Note in the ledger that outcomes were asked for early. Call it before showing any."""
    unblinds = command == "export" and history.current.protocol.operator is not None
    shown = history.outcomes or history.judgements.order or unblinds
    if shown and not history.is_complete(history.current):
        try:
            history.append([LookEntry(command=command, outcomes=len(history.outcomes))])
        except OSError as error:
            raise InputError(
                f"The study is incomplete, and the early look cannot be recorded: {error}. Make "
                "the folder writable."
            ) from None
