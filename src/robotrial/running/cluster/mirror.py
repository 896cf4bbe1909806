"""A Dask worker's copy of the frozen files, each proved by its hash before any job uses it."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from robotrial.errors import EvidenceError
from robotrial.evidence.hashing import path_digest
from robotrial.evidence.sources import MODULE, locate
from robotrial.running.cluster.manifest import FileManifest
from robotrial.running.cluster.tasks import FilePiece
from robotrial.running.versions import changed_versions


class Mirror:
    """The files of a manifest under `root`, laid out as they are on the coordinator."""

    def __init__(self, root: Path, manifest: FileManifest) -> None:
        self.root = root
        self.folder = root / manifest.place
        self._manifest = manifest
        self._proved: set[str] = set()
        self._in_use: set[Path] = set()
        self._versions_proved = False
        self._own = {name: path for name in manifest.files if (path := self._own_copy(name))}
        self.folder.mkdir(parents=True)

    @property
    def frozen(self) -> dict[Path, str]:
        """For the watch on imports and reads. It covers the files still to come, too."""
        paths = ((self._path(name), file) for name, file in self._manifest.files.items())
        return {path.resolve(): file.digest for path, file in paths if path}

    @property
    def import_roots(self) -> list[Path]:
        sent = (file for name, file in self._manifest.files.items() if name not in self._own)
        return sorted({self.root / file.import_root for file in sent if file.import_root})

    def lacking(self, needs: Iterable[str]) -> list[str]:
        """The files to send for, once all that cannot be sent has been proved."""
        names = sorted({*self._manifest.sources, *needs} - self._proved)
        here = [name for name in names if name in self._own or not self._manifest.files[name].place]
        self.prove(here)
        return [name for name in names if name not in self._proved]

    def prove(self, names: Iterable[str]) -> None:
        differences = [] if self._versions_proved else [*changed_versions(self._manifest.versions)]
        self._versions_proved = not differences
        for name in names:
            path = self._path(name)
            if path and self._manifest.files[name].digest == (found := path_digest(path)):
                self._proved.add(name)
                self._in_use.add(path)
                if not name.startswith(MODULE) and not Path(name).anchor:
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)  # for "a/../b"
            else:
                differences.append(f"{name} {'has changed' if path and found else 'is missing'}")
        if differences:
            raise EvidenceError("\n  ".join(["differs from the freeze:", *differences[:20]]))

    def write(self, piece: FilePiece) -> None:
        path = self.root / piece.place
        if self._in_use & {path, *path.parents}:
            return  # It came with a folder or on its own before, and a job may be reading it.
        if piece.place.endswith("/"):
            path.mkdir(parents=True, exist_ok=True)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("r+b" if piece.offset else "wb") as file:
            file.seek(piece.offset)
            file.write(piece.content)
        if piece.executable:
            path.chmod(path.stat().st_mode | stat.S_IXUSR)

    def make_room(self, names: Iterable[str]) -> None:
        for path in (self.folder / name for name in names):
            path.parent.mkdir(parents=True, exist_ok=True)

    def take(self, names: Iterable[str]) -> dict[str, bytes]:
        """Remove the files that jobs have made, and give their contents."""
        paths = {name: self.folder / name for name in names if (self.folder / name).is_file()}
        contents = {name: path.read_bytes() for name, path in paths.items()}
        for path in paths.values():
            path.unlink()
        return contents

    def translate(self, text: str) -> str:
        """With the coordinator's paths in the place of the mirror's."""
        return text.replace(f"{self.root}{os.sep}", Path(self._manifest.folder).anchor)

    def _path(self, name: str) -> Path | None:
        place = self._manifest.files[name].place
        return self._own.get(name) or (self.root / place if place else None)

    def _own_copy(self, name: str) -> Path | None:
        """An installed module or an absolute path that is here is what jobs would use."""
        is_global = name.startswith(MODULE) or Path(name).is_absolute()
        path = locate(self.folder, name) if is_global else None
        return path if path and path.exists() else None
