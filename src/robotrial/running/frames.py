"""Count the blank frames among an episode's observations."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from robotrial.observations import LazyObservation

FEWEST_PIXELS = 256  # of a picture; a smaller matrix is taken for a state
_CHANNELS = (3, 4)
_STRIDE = 7  # pixels, of the first look at a frame

Keys = tuple[Any, ...]


class Cameras:
    """A frame is blank if it has one flat colour. One with a single channel may be a mask, so it
    counts only after its camera has shown something. A lazy frame counts only if it was read."""

    def __init__(self, observation: Any) -> None:
        self._cameras = list(_cameras(observation, ()))
        self._blank: Counter[Keys] = Counter()
        self._has_shown: set[Keys] = set()

    def __bool__(self) -> bool:
        return bool(self._cameras)

    @property
    def blank_frames(self) -> int:
        """Of the camera that had the most."""
        return max(self._blank.values(), default=0)

    def look(self, observation: Any) -> None:
        for keys in self._cameras:
            if (frame := _picture(_part(observation, keys))) is None:
                continue
            if not _is_flat(frame):
                self._has_shown.add(keys)
            elif frame.shape[-1] > 1 or keys in self._has_shown:
                self._blank[keys] += 1


def _cameras(value: Any, keys: Keys) -> Iterator[Keys]:
    if isinstance(value, LazyObservation):
        eager = value.eager
        yield from ((*keys, key) for key in value if key not in eager)
        value = eager
    if isinstance(value, Mapping | tuple):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _cameras(part, (*keys, key))
    elif _picture(value) is not None:
        yield keys


def _part(value: Any, keys: Keys) -> Any:
    try:
        for key in keys:
            value = value.made(key) if isinstance(value, LazyObservation) else value[key]
    except (LookupError, TypeError):
        return None
    return value


def _picture(value: Any) -> np.ndarray[Any, Any] | None:
    """As (height, width, channels). Of a stack of frames, the last."""
    shape: tuple[int, ...] = getattr(value, "shape", ())
    if len(shape) < 2:
        return None
    frame = np.asarray(value.cpu() if hasattr(value, "cpu") else value)
    if frame.dtype != np.uint8 and frame.dtype.kind != "f":
        return None
    if len(shape) == 2 or not {shape[-1], shape[-3]} & {1, *_CHANNELS}:
        frame = frame[..., None]
    elif shape[-1] not in (1, *_CHANNELS):
        frame = np.moveaxis(frame, -3, -1)
    if frame.shape[-3] * frame.shape[-2] < FEWEST_PIXELS or not frame.size:
        return None
    return np.asarray(frame[(-1,) * (frame.ndim - 3)])


def _is_flat(frame: np.ndarray[Any, Any]) -> bool:
    first = frame[0, 0]
    return bool((frame[::_STRIDE, ::_STRIDE] == first).all() and (frame == first).all())
