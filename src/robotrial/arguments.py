"""What a caller gives `Study`, `score` or `plan`, checked before anything is written or run."""

import errno
import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from robotrial.errors import InputError, joined, refusal

if TYPE_CHECKING:
    from importlib.resources.abc import Traversable

    from pydantic import TypeAdapter

T = TypeVar("T")


MOST_WORKERS = 512
LONGEST_NAME = 255  # characters, of a file or folder, on every common system
LONGEST_PATH = 4096  # characters, as on Linux

_MENDS = {
    errno.ENAMETOOLONG: "Give a shorter path.",
    errno.ELOOP: "Mend the link in it that leads to itself.",
    errno.ENOTDIR: "A file stands where it needs a folder, so it cannot be written or read.",
}


def path(value: object, name: str) -> Path:
    """A path with `~` expanded, which the system could hold."""
    written = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(written, str) or not written.strip():
        raise refusal(name, value, "Give a path.")
    expanded = Path(os.path.expanduser(written))  # noqa: PTH111 (pathlib's can raise)
    require_possible(expanded, name)
    return expanded


def require_possible(place: Path, name: str) -> None:
    """Refuse a path that cannot exist. Windows reports the first two faults as "not found"."""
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
    """Refuse a file that cannot be written or has none of these endings. Gives its ending."""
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


def checked(value: object, kind: type[T], name: str, mend: str, **bounds: float) -> T:
    """The value as `kind`, if pydantic finds it so in strict mode, and within the `bounds`.

    Those are the keywords of `pydantic.Field`, such as `ge`. A NumPy scalar counts as the Python
    value that it holds. Anything else is refused with the name, the value and the mend.
    """
    from pydantic import ValidationError  # Not above, so that `--help` starts quickly.

    hashable: Any = kind  # mypy does not know that a type can be a key of the cache.
    plain = (
        value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else value
    )
    try:
        valid: T = _validator(hashable, **bounds).validate_python(plain, strict=True)
    except ValidationError:
        raise refusal(name, value, mend) from None
    return valid


@cache
def _validator(kind: Any, **bounds: Any) -> "TypeAdapter[Any]":
    from pydantic import Field, TypeAdapter

    return TypeAdapter(Annotated[kind, Field(**bounds)])


def text(value: object, name: str) -> str:
    """Text in which bytes that a shell could not decode have become question marks."""
    return checked(value, str, name, "Give text.").encode(errors="replace").decode()


def flag(value: object, name: str) -> bool:
    """A boolean. The text "no" would count as true, and record a look or run a stranger's code."""
    kind: Any = bool | Literal[0, 1] | None
    return bool(checked(value, kind, name, "Give True or False."))


def trial(value: object, name: str) -> int:
    """A trial's number. Whether the study has that trial is checked where it is used."""
    mend = "Give a trial's number, as in the first column of `export`."
    return checked(value, int, name, mend, ge=-sys.maxsize, le=sys.maxsize)


def workers(value: object) -> int | None:
    """A number of worker processes, or None for the default."""
    if value is None:
        return None
    mend = f"Choose from 1 to {MOST_WORKERS}."
    return checked(value, int, "The number of workers", mend, ge=1, le=MOST_WORKERS)


def timeout(value: object) -> float | None:
    """A time limit in seconds, or None for the default."""
    if value is None:
        return None
    mend = "Give a number of seconds above zero."
    return checked(value, float, "The timeout", mend, gt=0, lt=sys.float_info.max)
