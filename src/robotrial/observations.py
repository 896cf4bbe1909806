"""An observation whose costly parts are made only if someone reads them."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any


class LazyObservation(MutableMapping[str, Any], dict[str, Any]):  # type: ignore[misc]
    """A dict in which each of `later` is called when its key is first read.

    Each must give the same value whenever it is called, also after the environment has moved on.
    A deep copy or a pickle is a plain dict with every part in it.
    """

    def __init__(self, ready: Mapping[str, Any], later: Mapping[str, Callable[[], Any]]) -> None:
        self._keys = dict.fromkeys((*later, *ready))
        self._later = dict(later)
        dict.update(self, ready)

    @property
    def eager(self) -> dict[str, Any]:
        """The parts that were there from the start, whatever has been read since."""
        return {key: self[key] for key in self._keys if key not in self._later}

    def mapped(self, change: Callable[[Any], Any]) -> "LazyObservation":
        """A copy with `change` applied to each part, which stays unmade until it is read."""

        def deferred(key: str) -> Callable[[], Any]:
            return lambda: change(self[key])

        ready = {key: change(part) for key, part in self.eager.items()}
        return LazyObservation(ready, {key: deferred(key) for key in self._later})

    def __getitem__(self, key: str) -> Any:
        if key in self._later and not dict.__contains__(self, key):
            dict.__setitem__(self, key, self._later[key]())
        return dict.__getitem__(self, key)

    def __setitem__(self, key: str, part: Any) -> None:
        self._keys[key] = None
        self._later.pop(key, None)
        dict.__setitem__(self, key, part)

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        self._later.pop(key, None)
        dict.pop(self, key, None)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def copy(self) -> "LazyObservation":
        return self.mapped(lambda part: part)

    __copy__ = copy

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self.items()),)

    def __repr__(self) -> str:
        made = dict(dict.items(self))
        parts = (f"{key!r}: {made[key]!r}" if key in made else f"{key!r}: ..." for key in self)
        return f"{{{', '.join(parts)}}}"
