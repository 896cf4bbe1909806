"""A Dask worker's copy of the frozen files, each proved by its hash before any job uses it."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from robotrial.errors import EvidenceError
from robotrial.evidence.hashing import path_digest
from robotrial.evidence.sources import MODULE, locate
from robotrial.running.cluster.cargo import Cargo
from robotrial.running.cluster.orders import Piece
from robotrial.running.versions import changed_versions


class Mirror:
    def __init__(self, root: Path, cargo: Cargo) -> None:
        self.root = root
        self.folder = root / cargo.place
        self._cargo = cargo
        self._proved: set[str] = set()
        self._in_use: set[Path] = set()
        self._versions_proved = False
        self._own = {name: path for name in cargo.parcels if (path := self._own_copy(name))}
        self.folder.mkdir(parents=True)

    @property
    def frozen(self) -> dict[Path, str]:
        """For the watch on imports and reads. It covers the files still to come, too."""
        paths = ((self._path(name), parcel) for name, parcel in self._cargo.parcels.items())
        return {path.resolve(): parcel.digest for path, parcel in paths if path}

    @property
    def import_roots(self) -> list[Path]:
        sent = (parcel for name, parcel in self._cargo.parcels.items() if name not in self._own)
        return sorted({self.root / parcel.import_root for parcel in sent if parcel.import_root})

    def lacking(self, needs: Iterable[str]) -> list[str]:
        """The parcels to send for, once all that cannot be sent has been proved."""
        names = sorted({*self._cargo.sources, *needs} - self._proved)
        here = [name for name in names if name in self._own or not self._cargo.parcels[name].place]
        self.prove(here)
        return [name for name in names if name not in self._proved]

    def prove(self, names: Iterable[str]) -> None:
        differences = [] if self._versions_proved else [*changed_versions(self._cargo.versions)]
        self._versions_proved = not differences
        for name in names:
            path = self._path(name)
            if path and self._cargo.parcels[name].digest == (found := path_digest(path)):
                self._proved.add(name)
                self._in_use.add(path)
                if not name.startswith(MODULE) and not Path(name).anchor:
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)  # for "a/../b"
            else:
                differences.append(f"{name} {'has changed' if path and found else 'is missing'}")
        if differences:
            raise EvidenceError("\n  ".join(["differs from the freeze:", *differences[:20]]))

    def write(self, piece: Piece) -> None:
        path = self.root / piece.place
        if self._in_use & {path, *path.parents}:
            return None  # It came with another parcel, and a job may be reading it.
        if piece.place.endswith("/"):
            return path.mkdir(parents=True, exist_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("r+b" if piece.offset else "wb") as file:
            file.seek(piece.offset)
            file.write(piece.content)
        return path.chmod(path.stat().st_mode | stat.S_IXUSR * piece.executable)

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
        return text.replace(f"{self.root}{os.sep}", Path(self._cargo.folder).anchor)

    def _path(self, name: str) -> Path | None:
        place = self._cargo.parcels[name].place
        return self._own.get(name) or (self.root / place if place else None)

    def _own_copy(self, name: str) -> Path | None:
        """An installed module or an absolute path that is here is what jobs would use."""
        is_global = name.startswith(MODULE) or Path(name).is_absolute()
        path = locate(self.folder, name) if is_global else None
        return path if path and path.exists() else None
