"""The paths that robotrial writes must mean the same on Linux, macOS and Windows."""

import posixpath
import re
from pathlib import PurePosixPath, PureWindowsPath

# From Microsoft's "Naming Files, Paths, and Namespaces".
_CHARACTER = re.compile(r'[<>:"|?*\\\x00-\x1f]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\..*)?", re.I)


def unportable(path: str) -> str | None:
    """Why some system could not hold the path. An absolute one belongs to its machine."""
    if PureWindowsPath(path).root:
        return None
    for name in PurePosixPath(path).parts:
        if found := _CHARACTER.search(name):
            return f"Windows allows no {found[0]!r} in a name"
        if _DEVICE.fullmatch(name):
            return f'Windows reserves the name "{name}"'
        if name != ".." and name.endswith((".", " ")):
            return "Windows drops a dot or a space at the end of a name"
    return None


class Spellings:
    """The paths met so far."""

    def __init__(self) -> None:
        self._by_folded: dict[str, str] = {}

    def fault(self, path: str) -> str | None:
        normal = posixpath.normpath(path)
        earlier = self._by_folded.setdefault(normal.casefold(), normal)
        clash = f'macOS and Windows take it for "{earlier}"' if earlier != normal else None
        if reason := unportable(path) or clash:
            return (
                f'"{path}" would not survive a copy to every system: {reason}. Change the path, '
                "or the name of the level in it."
            )
        return None
