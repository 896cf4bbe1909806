"""trials.jsonl: one JSON object a line, each sealed with a hash that covers all before it.

A line ends in `,"hash":"H"}`. H is the SHA-256 of the previous line's H (nothing, for the first
line) followed by this line's bytes up to that comma.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import BinaryIO

from pydantic import TypeAdapter, ValidationError

from robotrial.errors import EvidenceError
from robotrial.evidence.entries import Entry
from robotrial.evidence.folder import Folder
from robotrial.evidence.hashing import digest
from robotrial.evidence.lock import LARGEST_LOCK
from robotrial.evidence.locking import appending
from robotrial.evidence.records import unreadable

_SEAL = b',"hash":"%b"}'
_SEAL_LENGTH = len(_SEAL % (b"0" * 64))
_TRIAL = re.compile(rb'"trial":\s*(\d{1,9})')


@dataclass
class Position:
    """The end of the ledger's sound part."""

    lines: int = 0
    offset: int = 0
    head: str = ""
    """The last entry's hash: the digest of the ledger so far."""
    hashed: bytes = b""
    """The bytes of which `head` is the SHA-256."""


@cache
def _entries() -> TypeAdapter[Entry]:
    return TypeAdapter(Entry)


def seal(entry: Entry, previous: str) -> tuple[bytes, str]:
    """The entry's line and its hash."""
    body = entry.model_dump_json(exclude_none=entry.kind == "trial")
    opened = body.encode()[:-1]
    head = digest(previous.encode() + opened)
    return opened + _SEAL % head.encode() + b"\n", head


class Ledger:
    """Reads on from where it stopped, and appends after whatever other processes have added."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.end = Position()
        self.torn = False
        """Whether part of a line follows the last entry, as an interrupted write leaves it."""

    def read(self) -> Iterator[tuple[int, Entry]]:
        """Each entry not yet read, with its offset in the file. Checks the chain."""
        if not self.folder.ledger.is_file():
            raise EvidenceError(f"{self.folder.ledger.name} is missing. Restore it from a copy.")
        with self.folder.ledger.open("rb") as file:
            yield from self._read(file)

    def entry_at(self, offset: int) -> Entry:
        with self.folder.ledger.open("rb") as file:
            file.seek(offset)
            return self._parse(file.readline().rstrip(b"\r\n"))

    def append(self, entries: Iterable[Entry], take: Callable[[Entry, int], None]) -> None:
        """Returns once the entries are on disk. A torn line, which was no entry, is dropped.

        `take` gets each entry with its offset, as `read` would give it: first those that other
        processes have added, then these. If it raises, nothing is written. After an error, `end`
        may lie past the file's, and the ledger must be read anew.
        """
        with self.folder.ledger.open("r+b") as file, appending(file.fileno()):
            self._require_end(file)
            for offset, entry in self._read(file):
                take(entry, offset)
            start = self.end.offset
            file.seek(start - 1)
            lines = [] if file.read(1) == b"\n" else [b"\n"]
            self.end = replace(self.end, offset=start + len(lines))
            for entry in entries:
                (raw, head), offset = seal(entry, self.end.head), self.end.offset
                if len(raw) > LARGEST_LOCK:
                    raise EvidenceError(f"{self._place(raw)} is too long to be read.")
                take(self._advance(raw, head), offset)
                lines.append(raw)
            if self.torn:
                file.truncate(start)
                self.torn = False
            file.seek(start)
            file.write(b"".join(lines))
            file.flush()
            os.fsync(file.fileno())

    def _require_end(self, file: BinaryIO) -> None:
        """A checkout or a restored copy can replace the file between two writes."""
        length = _SEAL_LENGTH + len(b"\r\n")
        file.seek(self.end.offset - length)
        if _SEAL % self.end.head.encode() not in file.read(length):
            raise EvidenceError(
                f"{self.folder.ledger.name} was cut or replaced while robotrial was using it: its "
                f"line {self.end.lines} is not what it was. Restore the file, and start again."
            )

    def _read(self, file: BinaryIO) -> Iterator[tuple[int, Entry]]:
        self.torn = False
        if self.end.offset:  # Another writer may have added the line end that ours lacked.
            file.seek(self.end.offset - 1)
            self.end.offset += file.read(1) != b"\n" and file.read(1) == b"\n"
        file.seek(self.end.offset)
        while raw := file.readline(LARGEST_LOCK):
            line, offset = raw.rstrip(b"\r\n"), self.end.offset
            head = digest(self.end.head.encode() + line[:-_SEAL_LENGTH])
            if line[-_SEAL_LENGTH:] != _SEAL % head.encode():
                if (
                    raw.endswith(b"\n")
                    or line[-_SEAL_LENGTH:].startswith(_SEAL[:9])
                    or file.read(1)
                ):
                    raise EvidenceError(
                        f"{self._place(line)} breaks the hash chain: it was edited, or entries "
                        "before it were removed, added or moved. Restore the file from a copy."
                    )
                self.torn = True
                return
            yield offset, self._advance(raw, head)

    def _advance(self, raw: bytes, head: str) -> Entry:
        """Move `end` past a line whose hash is right, and give its entry."""
        line, end = raw.rstrip(b"\r\n"), self.end
        entry, hashed = self._parse(line), end.head.encode() + line[:-_SEAL_LENGTH]
        self.end = Position(end.lines + 1, end.offset + len(raw), head, hashed)
        return entry

    def _parse(self, line: bytes) -> Entry:
        try:
            return _entries().validate_json(line[:-_SEAL_LENGTH] + b"}")
        except ValidationError as error:
            raise unreadable(self._place(line), error) from None

    def _place(self, line: bytes) -> str:
        trial = _TRIAL.search(line[:200])
        which = f" (trial {int(trial[1])})" if trial else ""
        return f"{self.folder.ledger.name}, line {self.end.lines + 1}{which}"
