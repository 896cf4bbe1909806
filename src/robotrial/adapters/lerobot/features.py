"""LeRobot's names for the parts of an observation. A policy and a data set use the same ones."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

STATE = "observation.state"
ENV_STATE = "observation.environment_state"
IMAGE = "observation.image"
IMAGES = "observation.images"
ACTION = "action"

_PREFIX = "observation."
_RENAMED = {"agent_pos": STATE, "pixels": IMAGE}


class Source(NamedTuple):
    """Where an observation has one feature."""

    keys: tuple[Any, ...]
    is_image: bool

    def read(self, observation: Any) -> NDArray[Any]:
        for key in self.keys:
            observation = observation[key]
        return np.asarray(observation)


def sources(observation: Any, batched: bool = False) -> dict[str, Source]:
    """The features of an observation, by name.

    The keys that LeRobot knows are named as it names them. It has no rule for the rest: an image
    under another key is a camera of that name, and a bare vector is both the robot's state and the
    environment's, as ACT reads the one and most other policies the other.
    """
    if isinstance(observation, Mapping):
        return {_name(source): source for source in _leaves(observation, (), batched)}
    if _is_image(np.asarray(observation), batched):
        return {IMAGE: Source((), True)}
    return dict.fromkeys((STATE, ENV_STATE), Source((), False))


def _leaves(parts: Mapping[Any, Any], above: tuple[Any, ...], batched: bool) -> Iterator[Source]:
    for key, part in parts.items():
        if isinstance(part, Mapping):
            yield from _leaves(part, (*above, key), batched)
        elif (array := np.asarray(part)).dtype.kind in "biuf":
            yield Source((*above, key), _is_image(array, batched))


def _is_image(array: NDArray[Any], batched: bool) -> bool:
    return array.dtype == np.uint8 and array.ndim == 3 + batched and array.shape[-1] == 3


def _name(source: Source) -> str:
    path = ".".join(map(str, source.keys))
    if path.startswith(_PREFIX):
        return path
    if path in _RENAMED:
        return _RENAMED[path]
    if source.is_image and path != "image":
        return f"{IMAGES}.{path.removeprefix('pixels.').removeprefix('images.')}"
    return _PREFIX + path
