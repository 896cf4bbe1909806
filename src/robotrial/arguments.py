"""What a caller gives `Study`, `score` or `plan`, checked before anything is written or run."""

import errno
import os
import sys
from collections.abc import Hashable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial.errors import InputError, joined, refusal

if TYPE_CHECKING:
    from importlib.resources.abc import Traversable


MOST_WORKERS = 512
LONGEST_NAME = 255  # characters, of a file or folder, on every common system
LONGEST_PATH = 4096  # characters, as on Linux

_MENDS = {
    errno.ENAMETOOLONG: "Give a shorter path.",
    errno.ELOOP: "Mend the link in it that leads to itself.",
    errno.ENOTDIR: "A file stands where it needs a folder, so it cannot be written or read.",
}


def path(value: object, name: str) -> Path:
    written = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(written, str) or not written.strip():
        raise refusal(name, value, "Give a path.")
    expanded = Path(os.path.expanduser(written))  # noqa: PTH111 (pathlib's can raise)
    require_possible(expanded, name)
    return expanded


def require_possible(place: Path, name: str) -> None:
    """It need not exist. Windows tells of the first two faults only as "not found"."""
    if len(str(place)) > LONGEST_PATH or any(len(part) > LONGEST_NAME for part in place.parts):
        raise refusal(name, str(place), _MENDS[errno.ENAMETOOLONG])
    if any(map(os.path.isfile, place.parents)):
        raise refusal(name, str(place), _MENDS[errno.ENOTDIR])
    try:
        place.stat()
    except ValueError:
        raise refusal(name, str(place), "Remove the characters that no path may have.") from None
    except OSError as error:
        if error.errno in _MENDS:
            raise refusal(name, str(place), _MENDS[error.errno]) from None


def optional_path(value: object, name: str) -> Path | None:
    return None if value is None else path(value, name)


def require_output(file: Path, endings: Sequence[str]) -> str:
    """Returns its ending."""
    if (ending := file.suffix.lower()) not in endings:
        raise InputError(f'"{file}" must end in {joined(endings, "or")}.')
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist. Create it first.")
    if file.is_dir():
        raise InputError(f"{file} is a folder. Name a file.")
    return ending


def templates() -> dict[str, "Traversable"]:
    """The folders that `new` copies, by name."""
    from importlib.resources import files

    homes = (home for home in (files("robotrial") / "templates").iterdir() if home.is_dir())
    return {home.name: home for home in sorted(homes, key=lambda home: home.name)}


def text(value: object, name: str) -> str:
    """Bytes that a shell could not decode become question marks."""
    if not isinstance(value, str):
        raise refusal(name, value, "Give text.")
    return value.encode(errors="replace").decode()


def flag(value: object, name: str) -> bool:
    """The text "no" would count as true, and record a look or run a stranger's code."""
    if not (isinstance(value, Hashable) and value in (True, False, None)):
        raise refusal(name, value, "Give True or False.")
    return bool(value)


def trial(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or abs(int(value)) > sys.maxsize:
        raise refusal(name, value, "Give a trial's number, as in the first column of `export`.")
    return int(value)


def workers(value: object) -> int | None:
    if value is None:
        return None
    count = int(value) if isinstance(value, Integral) and not isinstance(value, bool) else 0
    if not 1 <= count <= MOST_WORKERS:
        raise refusal("The number of workers", value, f"Choose from 1 to {MOST_WORKERS}.")
    return count


def timeout(value: object) -> float | None:
    if value is None:
        return None
    seconds: Any = value if isinstance(value, Real) and not isinstance(value, bool) else 0
    if not 0 < seconds < sys.float_info.max:
        raise refusal("The timeout", value, "Give a number of seconds above zero.")
    return float(seconds)
