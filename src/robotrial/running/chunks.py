"""Between an action space and the (H, D) matrices that schedulers work on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from robotrial.errors import InputError, listing
from robotrial.latency.guidance import Actions
from robotrial.running.actions import Space


def as_chunk(returned: Any, space: Space) -> Actions:
    """What a policy returned, as a matrix with a row for each action. A single action is a chunk of
    one, and a Dict space takes a dict of chunks or a list."""
    if isinstance(space, spaces.Dict):
        if isinstance(returned, list) and all(isinstance(row, Mapping) for row in returned):
            returned = {key: [row.get(key) for row in returned] for key in space.spaces}
        if not isinstance(returned, Mapping) or set(returned) != set(space.spaces):
            raise InputError(f"the chunk {returned!r:.80} needs the keys {listing(space.spaces)}.")
        parts = [as_chunk(returned[key], part) for key, part in space.spaces.items()]
        if len({len(part) for part in parts}) > 1:
            raise InputError("the parts of the chunk differ in length. Give each one row a step.")
        return np.concatenate(parts, axis=1)
    shape = _shape(space)
    try:
        chunk = np.asarray(returned)
    except ValueError:
        chunk = np.asarray(None)
    chunk = chunk[None] if chunk.shape == shape else chunk
    if (
        chunk.dtype.kind not in "biuf"
        or chunk.shape[1:] != shape
        or not chunk.ndim
        or not len(chunk)
    ):
        raise InputError(
            f"the policy returned {returned!r:.60}, of shape {chunk.shape}. Return a chunk of "
            f"numbers with one row a step, each of shape {shape}."
        )
    keeps_type = chunk.dtype.kind == "f" and isinstance(returned, np.ndarray)
    floats = space.dtype if is_continuous(space) else np.float64
    return chunk.reshape(len(chunk), -1).astype(chunk.dtype if keeps_type else floats)


def as_action(row: Actions, space: Space) -> Any:
    """One row of a chunk, as an action of the space."""
    if not isinstance(space, spaces.Dict):
        return row.reshape(_shape(space))
    ends = np.cumsum([width(part) for part in space.spaces.values()])
    pieces = zip(space.spaces.items(), np.split(row, ends[:-1]), strict=True)
    return {key: as_action(piece, part) for (key, part), piece in pieces}


def width(space: Space) -> int:
    """How many numbers one action has."""
    if isinstance(space, spaces.Dict):
        return sum(map(width, space.spaces.values()))
    return int(np.prod(_shape(space)))


def is_continuous(space: Space) -> bool:
    """Whether every part of an action is a float."""
    if isinstance(space, spaces.Dict):
        return all(map(is_continuous, space.spaces.values()))
    return isinstance(space, spaces.Box) and space.dtype.kind == "f"


def _shape(space: Space) -> tuple[int, ...]:
    if space.shape is None:
        raise InputError(f"schedulers take Box, Discrete and Dict action spaces, not {space}.")
    return space.shape
