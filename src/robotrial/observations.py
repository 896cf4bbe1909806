"""An observation whose costly parts are made only if someone reads them."""

from collections.abc import Callable, ItemsView, Iterator, ValuesView
from copy import deepcopy
from typing import Any


class Later:
    """A part that is made on first use, and must not depend on when that is."""

    def __init__(self, make: Callable[..., Any], *arguments: Any) -> None:
        self._make: Callable[..., Any] | None = make
        self._arguments = arguments

    @property
    def is_made(self) -> bool:
        return self._make is None

    def get(self) -> Any:
        if self._make is not None:
            self._part, self._make = self._make(*self._arguments), None
        return self._part


class LazyObservation(dict[str, Any]):
    """A dict that makes each `Later` value when it is first read.

    A deep copy has all its parts made, and a pickle is a plain dict.
    """

    @property
    def eager(self) -> dict[str, Any]:
        """The parts that were there from the start, whatever has been read since."""
        return {key: part for key, part in super().items() if not isinstance(part, Later)}

    def made(self, key: str) -> Any:
        """The part if it exists by now, and otherwise None."""
        part = super().get(key)
        return None if isinstance(part, Later) and not part.is_made else _made(part)

    def mapped(self, change: Callable[[Any], Any]) -> "LazyObservation":
        """A copy with `change` applied to each part, which stays unmade until it is read."""
        return LazyObservation(
            (key, Later(_changed, change, part) if isinstance(part, Later) else change(part))
            for key, part in super().items()
        )

    def __getitem__(self, key: str) -> Any:
        return _made(super().__getitem__(key))

    def __iter__(self) -> Iterator[str]:
        """Overridden so that `dict(self)` and `{**self}` read through `__getitem__`."""
        return super().__iter__()

    def get(self, key: str, default: Any = None) -> Any:
        return _made(super().get(key, default))

    def pop(self, key: str, *default: Any) -> Any:
        return _made(super().pop(key, *default))

    def popitem(self) -> tuple[str, Any]:
        key, part = super().popitem()
        return key, _made(part)

    def setdefault(self, key: str, default: Any = None) -> Any:
        return _made(super().setdefault(key, default))

    def items(self) -> ItemsView[str, Any]:  # type: ignore[override]
        return ItemsView(self)

    def values(self) -> ValuesView[Any]:  # type: ignore[override]
        return ValuesView(self)

    def copy(self) -> "LazyObservation":
        return LazyObservation(super().items())

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> "LazyObservation":
        return LazyObservation(deepcopy(dict(self), memo))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _made(part: Any) -> Any:
    return part.get() if isinstance(part, Later) else part


def _changed(change: Callable[[Any], Any], part: Later) -> Any:
    return change(part.get())
