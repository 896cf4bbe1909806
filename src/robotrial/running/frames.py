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
    """Counts an episode's blank frames: those of one flat colour. A lazy frame counts if it was
    read.

    Some flat frames are normal: a matrix of floats may be a depth map or a state, and a stack of
    frames may begin with padding. Those count only after their camera has shown something."""

    def __init__(self, observation: Any) -> None:
        self._cameras = list(_cameras(observation, ()))
        self._blank: Counter[tuple[Keys, int]] = Counter()
        self._has_shown: set[tuple[Keys, int]] = set()

    def __bool__(self) -> bool:
        return bool(self._cameras)

    @property
    def blank_frames(self) -> dict[str, int]:
        """By the field of the observation. Of a stack, those of the camera that had the most."""
        most_last = reversed(self._blank.most_common())
        return {".".join(["observation", *map(str, keys)]): n for (keys, _), n in most_last}

    def look(self, observation: Any) -> None:
        for keys in self._cameras:
            frames = _frames(_part(observation, keys))
            for place, frame in enumerate(frames):
                is_picture = frame.shape[-1] > 1 or frame.dtype.kind == "u"
                if not _is_flat(frame):
                    self._has_shown.add((keys, place))
                elif (is_picture and place == len(frames) - 1) or (keys, place) in self._has_shown:
                    self._blank[keys, place] += 1


def _cameras(value: Any, keys: Keys) -> Iterator[Keys]:
    if isinstance(value, LazyObservation):
        eager = value.eager
        yield from ((*keys, key) for key in value if key not in eager)
        value = eager
    if isinstance(value, Mapping | tuple):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _cameras(part, (*keys, key))
    elif _frames(value):
        yield keys


def _part(value: Any, keys: Keys) -> Any:
    try:
        for key in keys:
            value = value.made(key) if isinstance(value, LazyObservation) else value[key]
    except (LookupError, TypeError):
        return None
    return value


def _frames(value: Any) -> list[np.ndarray[Any, Any]]:
    """Each as (height, width, channels). Empty if the value is no picture or stack of them."""
    shape: tuple[int, ...] = getattr(value, "shape", ())
    if len(shape) < 2:
        return []
    frame = np.asarray(value.cpu() if hasattr(value, "cpu") else value)
    if frame.dtype not in (np.uint8, np.uint16) and frame.dtype.kind != "f":
        return []
    if len(shape) == 2 or not {shape[-1], shape[-3]} & {1, *_CHANNELS}:
        frame = frame[..., None]
    elif shape[-1] not in (1, *_CHANNELS):
        frame = np.moveaxis(frame, -3, -1)
    if frame.shape[-3] * frame.shape[-2] < FEWEST_PIXELS or not frame.size:
        return []
    return [frame[place] for place in np.ndindex(frame.shape[:-3])]


def _is_flat(frame: np.ndarray[Any, Any]) -> bool:
    first = frame[0, 0]
    return bool((frame[::_STRIDE, ::_STRIDE] == first).all() and (frame == first).all())
