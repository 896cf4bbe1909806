"""An observation as named arrays, of which some are images and the rest are state."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeInt

from robotrial.errors import InputError

Array = NDArray[Any]

WHOLE = "observation"
"""The name of the only part of an observation that is not a dict."""
_CHANNELS = (1, 3, 4)


class ObservationPart(BaseModel, frozen=True, extra="forbid"):
    """The shape and type of one array of an observation, at one step."""

    shape: tuple[NonNegativeInt, ...]
    is_image: bool

    @classmethod
    def of(cls, array: Array) -> "ObservationPart":
        """Describe this array. An image is uint8, of height x width x 1, 3 or 4 channels."""
        is_image = array.dtype == np.uint8 and array.ndim == 3 and array.shape[2] in _CHANNELS
        return cls(shape=array.shape, is_image=is_image)

    def __str__(self) -> str:
        return f"{'a uint8 image' if self.is_image else 'numbers'} of shape {self.shape}"


def observation_parts(observation: object) -> dict[str, Array]:
    """Copies of an observation's arrays, sorted by name. Nesting gives names like `arm/joints`."""
    if not isinstance(observation, Mapping):
        return {WHOLE: _numbers(observation, WHOLE)}
    return dict(sorted(_nested(observation, "").items()))


def part_named(observation: object, name: str) -> Array | None:
    """The array of `observation_parts` with this name, or None. No other is read or rendered."""
    if not isinstance(observation, Mapping):
        return _numbers(observation, WHOLE) if name == WHOLE else None
    for key in observation:
        if name == str(key) and not isinstance(observation[key], Mapping):
            return _numbers(observation[key], name)
        if name.startswith(f"{key}/") and isinstance(observation[key], Mapping):
            return part_named(observation[key], name.removeprefix(f"{key}/"))
    return None


def _nested(observation: Mapping[object, object], prefix: str) -> dict[str, Array]:
    parts: dict[str, Array] = {}
    for key, value in observation.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            parts |= _nested(value, f"{name}/")
        else:
            parts[name] = _numbers(value, name)
    return parts


def _numbers(value: object, name: str) -> Array:
    try:
        array = np.array(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise InputError(
            f'"{name}" of the observation is {value!r:.60}, which is not an array of numbers. '
            "Learned policies take a Box observation, or a Dict of them."
        )
    return array
