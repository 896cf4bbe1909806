"""Videos of real trials, which the study keeps in `recordings/` under their hashes."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import BinaryIO

from robotrial.errors import InputError
from robotrial.evidence.folder import Folder, unfinished

LARGEST_RECORDING = 2_000_000_000  # bytes
MEDIA_TYPES = {"mp4": "video/mp4", "webm": "video/webm", "gif": "image/gif"}

# By offset and signature. A QuickTime file has the boxes of an MP4, and browsers play it as one.
_KINDS = {(4, b"ftyp"): "mp4", (0, b"\x1a\x45\xdf\xa3"): "webm", (0, b"GIF8"): "gif"}
_TAGS = (b"udta", b"meta", b"uuid")
_HOLDING_TAGS = (b"moov", b"trak")


def kind_of(path: Path) -> str | None:
    """The ending that suits the file's content. None if it is absent, too large or no video."""
    if not path.is_file() or path.stat().st_size > LARGEST_RECORDING:
        return None
    with path.open("rb") as file:
        head = file.read(8)
    return next((kind for (at, sign), kind in _KINDS.items() if head.startswith(sign, at)), None)


def require_recording(path: Path, name: str) -> str:
    """The file's kind. `name` is what an error calls the file."""
    if kind := kind_of(path):
        return kind
    raise InputError(
        f"{name} is not an MP4, MOV, WebM or GIF file of at most {LARGEST_RECORDING // 10**9} GB. "
        "Choose one that is."
    )


def store(folder: Folder, source: Path) -> str:
    """Copy a recording into the study, and give its name there."""
    kind = require_recording(source, str(source))
    copy = unfinished(folder.scratch / "recording")
    try:
        shutil.copyfile(source, copy)
        with copy.open("r+b") as file:
            if kind == "mp4":
                _blank_tags(file, 0, copy.stat().st_size, _HOLDING_TAGS)
            file.seek(0)
            name = f"recordings/{hashlib.file_digest(file, 'sha256').hexdigest()}.{kind}"
            os.fsync(file.fileno())
        (folder.path / name).parent.mkdir(exist_ok=True)
        copy.replace(folder.path / name)
    finally:
        copy.unlink(missing_ok=True)
    return name


def _blank_tags(file: BinaryIO, start: int, end: int, holders: tuple[bytes, ...]) -> None:
    """Turn an MP4's tags into free space (ISO/IEC 14496-12). A phone puts its location there, and
    a title could name the condition. `holders` are the nested boxes to look into."""
    while start + 8 <= end:
        file.seek(start)
        size, kind = int.from_bytes(file.read(4)), file.read(4)
        size = int.from_bytes(file.read(8)) if size == 1 else size or end - start
        body = file.tell()
        if not body <= start + size <= end:  # A recording that was cut off is kept as it is.
            return
        if kind in _TAGS:
            file.write(bytes(start + size - body))
            file.seek(start + 4)
            file.write(b"free")
        elif kind in holders[:1]:
            _blank_tags(file, body, start + size, holders[1:])
        start += size
