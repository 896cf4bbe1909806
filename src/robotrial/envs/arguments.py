"""Check the kinds of argument that several environments take."""

from collections.abc import Collection
from numbers import Real
from typing import Any

from robotrial.errors import InputError, suggest


def require_known(name: str, value: object, known: Collection[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise InputError(f"{name} {value!r} is unknown. {suggest(str(value), known)}")


def parse_amount(name: str, value: Any, most: float, mend: str) -> float:
    """A number from 0 to `most`. `mend` ends the message, and may hold `{most}`."""
    if not is_number(value) or not 0 <= value <= most:
        raise InputError(f"{name} is {value!r}. {mend.format(most=most)}")
    return float(value)


def is_number(value: object, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
