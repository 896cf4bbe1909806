"""The frozen files that workers may need, and where each belongs in a worker's mirror."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from robotrial.evidence.sources import MODULE, locate, name_from
from robotrial.running.watching import is_users

_NO_MODULE = re.compile(r"""(?:No module named '|the module ")(\w+)(?:'|[\w.]*" cannot be found)""")
# As Python, MuJoCo and most loaders put it.
_NO_FILE = re.compile(r"no (such )?file|not ?found|not exist|(error|not) open", re.IGNORECASE)


@dataclass(frozen=True)
class FrozenFile:
    """A file or a folder that the lock holds the hash of."""

    digest: str
    place: str | None
    """In the mirror. None for part of an installed package, which is never sent."""
    import_root: str | None = None
    """For the user's own module from outside the study, the place to import it from."""


@dataclass(frozen=True)
class FileManifest:
    """What a Dask worker must have before it runs a study's jobs: files, versions and secrets."""

    folder: str
    """The study folder on the coordinator."""
    place: str
    """Where the study folder lies in a mirror."""
    files: Mapping[str, FrozenFile]
    """By their names in the lock."""
    sources: tuple[str, ...]
    """The files that every job needs."""
    versions: Mapping[str, str]
    key_variables: tuple[str, ...]
    """The environment variables that hold secrets. Each worker must have its own."""

    @classmethod
    def of(
        cls,
        folder: Path,
        digests: Mapping[str, str],
        sources: Collection[str],
        versions: Mapping[str, str],
        key_variables: Collection[str] = (),
    ) -> "FileManifest":
        folder = folder.resolve()
        files = {name: _frozen_file(folder, name, digest) for name, digest in digests.items()}
        place = place_of(folder)
        return cls(str(folder), place, files, tuple(sources), versions, tuple(key_variables))

    def unsent(self, reason: str) -> str | None:
        """The mend, if `reason` shows that a job lacked what only the coordinator has."""
        folder, words = Path(self.folder), list[str]()
        if module := _NO_MODULE.search(reason):
            words = [f"{module[1]}.py", f"{module[1]}/__init__.py"]
        elif _NO_FILE.search(reason):
            words = re.findall(r"['\"](.+?)['\"]", reason) + re.findall(r"[^\s'\"]+", reason)
        sent = {(folder / name).resolve() for name in self.files}
        for path in (folder / word.rstrip(".,:") for word in words):
            there = os.path.isfile(path)  # noqa: PTH113 (never raises)
            if there and is_users(path) and not sent & {path.resolve(), *path.resolve().parents}:
                return (
                    f'Workers get only frozen files. Add files = ["{name_from(folder, path)}"] to '
                    "the top of the protocol, and record that with `robotrial amend`."
                )
        if module and module[1] != "__main__" and find_spec(module[1]):
            return f'It lacks the module "{module[1]}". Install that on every worker.'
        return None


def place_of(path: Path) -> str:
    """A mirror repeats the coordinator's whole paths, so that "../x" leads where it does there."""
    return Path(*Path(os.path.normpath(path)).parts[1:]).as_posix()


def _frozen_file(folder: Path, name: str, digest: str) -> FrozenFile:
    path = locate(folder, name)
    if path is None or (name.startswith(MODULE) and not is_users(path)):
        return FrozenFile(digest, None)
    root = place_of(path.parents[name.count("/")]) if name.startswith(MODULE) else None
    return FrozenFile(digest, place_of(path), root)
