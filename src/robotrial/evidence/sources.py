"""Where frozen files are, and whether they are still what was frozen.

A source is named by its path from the study folder, or, where it is imported from an installed
package, by `module:` and its path inside that package.
"""

import importlib.util
import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath

from robotrial.evidence.hashing import path_digest

MODULE = "module:"
HOME = "~/"


def locate(folder: Path, name: str) -> Path | None:
    """The path of a source by its name in the lock, found without importing it, or None."""
    if not name.startswith(MODULE):
        return folder / (os.path.expanduser(name) if name.startswith(HOME) else name)  # noqa: PTH111
    top, *rest = name.removeprefix(MODULE).split("/")
    package = top.removesuffix(".py")
    try:
        spec = importlib.util.find_spec(package) if package.isidentifier() else None
    except ValueError:
        return None
    if spec is None or not rest:
        return Path(spec.origin) if spec and spec.origin else None
    paths = (Path(place, *rest) for place in spec.submodule_search_locations or ())
    return next((path for path in paths if path.exists()), None)


def name_from(folder: Path, path: Path) -> str:
    """The path as seen from the folder. On Windows none leads to another drive."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return path.as_posix()


def is_inside(name: str) -> bool:
    """Whether the file travels with the study folder."""
    outside = name.startswith((MODULE, HOME)) or PureWindowsPath(name).anchor
    return not outside and ".." not in PurePosixPath(name).parts


def mismatches(folder: Path, digests: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """Each file that is not as frozen, and whether it exists at all."""
    for name, frozen in digests.items():
        path = locate(folder, name)
        found = path_digest(path) if path else None
        if found != frozen:
            yield name, found is not None
