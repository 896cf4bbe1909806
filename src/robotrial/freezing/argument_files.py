"""The files and folders that a protocol's arguments name. A freeze covers them too."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from robotrial.errors import InputError
from robotrial.evidence import stamps
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import MOST_FILES, files_in, path_digest
from robotrial.evidence.sources import MODULE, locate
from robotrial.protocol.arguments import texts_in
from robotrial.protocol.conditions import Condition
from robotrial.protocol.schema import Protocol

_SYSTEM = (Path("/dev"), Path("/proc"), Path("/sys"))

State = frozenset[tuple[Path, int]]  # each file, and when it was last written


def named_files(
    folder: Folder, protocol: Protocol, conditions: Sequence[Condition]
) -> dict[str, State]:
    """Each file or folder that an argument names, by its name as written, with its present
    state."""
    root = folder.path.resolve()
    own = [folder.protocol, folder.pilot, folder.lock, folder.ledger, folder.traces, folder.report]
    own += [folder.extracts, folder.scratch, root / stamps.FOLDER]
    listed = (locate(root, name) or root for name in protocol.outputs)
    left_out = [path.resolve() for path in (*own, *listed, *_SYSTEM)]
    found: dict[str, State] = {}
    for name in dict.fromkeys(_texts(protocol, conditions)):
        path = None if name.startswith(MODULE) else locate(root, name)
        if path is None or not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113 (never raise)
            continue
        if not root.is_relative_to(path.resolve()):
            found |= {part: _state(part, place) for part, place in _parts(name, path, left_out)}
    return found


def _parts(name: str, path: Path, left_out: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    """The path itself or, where something in it is left out, the rest of what it holds."""
    real = path.resolve()
    if any(map(real.is_relative_to, left_out)):
        return
    if not any(other.is_relative_to(real) for other in left_out):
        yield name, path
        return
    for inner in sorted(path.iterdir()):
        yield from _parts(f"{name.rstrip('/')}/{inner.name}", inner, left_out)


def unwritten(folder: Folder, before: Mapping[str, State]) -> dict[str, str]:
    """The hashes of the named files and folders that are inputs. An empty folder is for output, as
    is whatever the tryout wrote to. A folder that holds both needs a line in `outputs`."""
    digests = {}
    for name, state in sorted(before.items()):
        path = locate(folder.path.resolve(), name) or Path()
        now = _state(name, path)
        if state and now == state:
            digests[name] = path_digest(path) or ""
        elif state & now:
            written = min(now ^ state)[0].relative_to(path).as_posix()
            raise InputError(
                f'An argument names the folder "{name}", and the study writes {written} in it. To '
                f'freeze its other files, add outputs = ["{name.rstrip("/")}/{written}"] to the '
                f'top of the protocol. If it holds only output, add outputs = ["{name}"].'
            )
    return digests


def _texts(protocol: Protocol, conditions: Sequence[Condition]) -> Iterator[str]:
    for setup in (condition.setup for condition in conditions):
        tables = [setup.env_args, setup.policy_args, setup.scheduler_args]
        tables += [setup.demos.env_args, setup.demos.policy_args] if setup.demos else []
        yield from (text for table in tables for text in texts_in(table))
    yield from (text for audit in protocol.audits for text in texts_in(audit.env_args))


def _state(name: str, path: Path) -> State:
    files = [path] if path.is_file() else list(islice(files_in(path), MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise InputError(
            f'An argument names "{name}", which holds more than the limit of {MOST_FILES:,} files '
            f'that can be frozen. To leave it out, add outputs = ["{name}"] to the top of the '
            "protocol."
        )
    return frozenset((file, file.stat().st_mtime_ns) for file in files)
