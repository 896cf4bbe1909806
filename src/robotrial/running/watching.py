"""What the user's code does in a worker: the files that it imports or reads, and whether those are
the frozen ones; the warnings that it raises; and the checkpoints that it loads."""

import os
import sys
import sysconfig
import warnings
from collections.abc import Mapping
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder
from pathlib import Path
from typing import Any

from robotrial.errors import EvidenceError, uncoloured
from robotrial.evidence.hashing import path_digest
from robotrial.evidence.sources import name_from
from robotrial.running.references import FreshLoader, anchored

AMEND = "Restore it, or record the change with `robotrial amend`."
INTERFACE_EVENT = "robotrial.action_interface"  # which a checkpoint raises, through sys.audit
MOST_WARNINGS = 20
_INSTALLED = f"{os.sep}site-packages{os.sep}"
_LIBRARIES = (
    Path(sysconfig.get_path("stdlib")).resolve(),
    Path(sys.base_prefix, "DLLs").resolve(),  # The standard library's compiled part, on Windows.
    Path(__file__).resolve().parents[1],
)


def is_users(path: Path) -> bool:
    """Whether a file is the user's, and no part of Python, robotrial or an installed package."""
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not (installed or any(path.resolve().is_relative_to(root) for root in _LIBRARIES))


class Watch:
    """Notes the files that one worker process imports and reads, and checks the frozen ones. It is
    made before any of the user's code is imported."""

    def __init__(self, folder: Path, frozen: Mapping[Path, str] | None) -> None:
        self.modules: dict[str, Path] = {}
        """All imported since the worker started."""
        self.read: set[Path] = set()
        """Files in the study folder or beside the user's code that were read, and never written."""
        self._folder = folder
        self._homes = {folder}
        self._frozen = frozen
        self._known = set(sys.modules)
        self._count = len(sys.modules)
        self._opened: list[tuple[str, bool]] = []
        self._written: set[Path] = set()
        self._verified: set[Path] = set()
        self._interfaces: set[str] = set()
        self._warned: set[tuple[object, ...]] = set()
        self._warnings: list[str] = []
        self._show_warning, warnings.showwarning = warnings.showwarning, self._on_warning
        sys.addaudithook(self._on_event)
        sys.path_hooks.insert(0, _fresh_finder)
        sys.path_importer_cache.clear()

    def update(self) -> set[str]:
        """Take in what has happened. Returns the data files just read that are not frozen."""
        code, data = self._new_modules(), self._new_reads()
        if self._frozen is None:
            return set()
        unfrozen = {path for path in code | data if not self._verify(path, self._frozen)}
        self._opened.clear()  # Hashing opens files too.
        for path in sorted(unfrozen & code):
            if is_users(path):
                name = self._name(path)
                raise EvidenceError(
                    f'{name} is imported but was not frozen. Add files = ["{name}"] to the top of '
                    "the protocol, and record that with `robotrial amend`."
                )
        return set(map(self._name, unfrozen - code))

    def hidden(self, text: str) -> str:
        """The text without the secrets that this process knows. A plain watch knows none."""
        return text

    def new_interfaces(self) -> set[str]:
        """The action interfaces of the checkpoints that were loaded since the last call."""
        found, self._interfaces = self._interfaces, set()
        return found

    def new_warnings(self) -> tuple[str, ...]:
        """Since the last call. Each line of code counts once, whatever its message says."""
        found, self._warnings = self._warnings, []
        return tuple(found)

    def check_checkpoint(self, name: str, expected: str) -> None:
        path = (self._folder / anchored(name)).resolve()
        if path not in self._verified and path_digest(path) != expected:
            raise EvidenceError(f"The checkpoint {name} has changed since the freeze. {AMEND}")
        self._verified.add(path)

    def _name(self, path: Path) -> str:
        return name_from(self._folder, path)

    def _verify(self, path: Path, frozen: Mapping[Path, str]) -> bool:
        """Whether the lock covers the file. It may have been edited since the run began."""
        for covering in (path, *path.parents):
            if covering in self._verified:
                return True
            if covering in frozen:
                if path_digest(covering) != frozen[covering]:
                    raise EvidenceError(f"{covering.name} has changed since the freeze. {AMEND}")
                self._verified.add(covering)
                return True
        return False

    def _new_modules(self) -> set[Path]:
        if len(sys.modules) == self._count:
            return set()
        self._count = len(sys.modules)
        names = sys.modules.keys() - self._known
        self._known |= names
        files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in names}
        found = {name: Path(file) for name, file in files.items() if isinstance(file, str)}
        self.modules |= found
        own = {p.resolve() for p in found.values() if is_users(p) and p.is_file()}
        self._homes |= {path.parent for path in own}
        return own

    def _is_beside_code(self, path: Path) -> bool:
        """Hidden folders outside the study are caches."""
        inside = (path.relative_to(home) for home in self._homes if path.is_relative_to(home))
        visible = any(not any(part.startswith(".") for part in rest.parts) for rest in inside)
        return visible or path.is_relative_to(self._folder)

    def _new_reads(self) -> set[Path]:
        opened, self._opened = self._opened, []
        # A large library opens thousands of its own files, and paths are slow to compare.
        opened = [(name, writing) for name, writing in opened if _INSTALLED not in name]
        paths = {(Path(name), writing) for name, writing in opened}
        # The search for entry points reads the metadata of every package on the path.
        paths = {(p, w) for p, w in paths if p.parent.suffix not in (".dist-info", ".egg-info")}
        mine = {(p, w) for p, w in paths if self._is_beside_code(p) and is_users(p)}
        self._written |= {path for path, writing in mine if writing}
        new = {path for path, _ in mine if path.is_file()} - self._written
        self.read = (self.read | new) - self._written
        return {path.resolve() for path in new}

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | Path):
            writing = bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            self._opened.append((os.path.abspath(arguments[0]), writing))  # noqa: PTH100
        elif event == INTERFACE_EVENT:
            self._interfaces.add(str(arguments[0]))

    def _on_warning(
        self,
        message: Any,
        category: Any,
        filename: str,
        lineno: int,
        file: Any = None,
        line: Any = None,
    ) -> None:
        self._show_warning(message, category, filename, lineno, file, line)
        if (category, filename, lineno) not in self._warned and len(self._warned) < MOST_WARNINGS:
            self._warned.add((category, filename, lineno))
            text = " ".join(uncoloured(str(message)).encode(errors="replace").decode().split())
            place = f"{Path(filename).name}, line {lineno}"
            self._warnings.append(f"{category.__name__} ({place}): {text}")


def _fresh_finder(entry: str) -> FileFinder:
    if not (Path(entry).is_dir() and is_users(Path(entry).resolve())):
        raise ImportError("left to the next path hook")
    return FileFinder(entry, (ExtensionFileLoader, EXTENSION_SUFFIXES), (FreshLoader, [".py"]))
