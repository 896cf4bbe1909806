"""Send workers the files that they ask for, in pieces, through the scheduler."""

import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from robotrial.evidence.hashing import files_in
from robotrial.evidence.sources import locate
from robotrial.running.cluster.manifest import FileManifest
from robotrial.running.cluster.tasks import FilePiece
from robotrial.running.cluster.workspace import receive

PIECE_BYTES = 8 << 20
ATTEMPTS = 3


class FileSender:
    """Sends from its own thread, so that results reach the ledger while a checkpoint travels."""

    def __init__(self, client: Any, run: str, manifest: FileManifest) -> None:
        self.failure: str | None = None
        self.served: set[str] = set()
        self._client, self._run, self._manifest = client, run, manifest
        self._requests: SimpleQueue[tuple[str, Sequence[str]] | None] = SimpleQueue()
        self._closed = Event()
        Thread(target=self._serve, daemon=True).start()

    def ask(self, worker: str, names: Sequence[str]) -> None:
        self.served.add(worker)
        self._requests.put((worker, names))

    def close(self) -> None:
        self._closed.set()
        self._requests.put(None)

    def _serve(self) -> None:
        for worker, names in iter(self._requests.get, None):
            try:
                self._send_with_retries(worker, names)
            except Exception as error:
                self.failure = f"Files could not be sent to the worker {worker}: {error}."

    def _send_with_retries(self, worker: str, names: Sequence[str]) -> None:
        for attempt in range(1, ATTEMPTS + 1):
            if self._closed.is_set() or worker not in self._client.nthreads():
                return  # Dask gives a lost worker's task to another, which will ask for itself.
            try:
                self._send(worker, names)
                return
            except OSError:
                if attempt == ATTEMPTS and worker in self._client.nthreads():
                    raise

    def _send(self, worker: str, names: Sequence[str]) -> None:
        def send(load: list[FilePiece], *, last: bool) -> None:
            self._client.run(receive, self._run, pickle.dumps(load), last=last, workers=[worker])

        load, size = list[FilePiece](), 0
        for piece in self._pieces(names):
            if self._closed.is_set():
                return
            load.append(piece)
            size += len(piece.content)
            if size >= PIECE_BYTES:
                send(load, last=False)
                load, size = [], 0
        send(load, last=True)

    def _pieces(self, names: Iterable[str]) -> Iterator[FilePiece]:
        files: dict[str, Path] = {}  # A frozen folder may hold a file that is frozen by name too.
        for name in names:
            path, place = (
                locate(Path(self._manifest.folder), name),
                self._manifest.files[name].place,
            )
            if path and path.is_dir():
                yield FilePiece(f"{place}/", 0, b"", executable=False)
                files |= {f"{place}/{f.relative_to(path).as_posix()}": f for f in files_in(path)}
            elif path and place and path.is_file():
                files[place] = path
        for place, path in files.items():
            with path.open("rb") as file:
                for offset in range(0, max(1, path.stat().st_size), PIECE_BYTES):
                    yield FilePiece(place, offset, file.read(PIECE_BYTES), os.access(path, os.X_OK))
