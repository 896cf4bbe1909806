"""Between the observations and actions of single episodes and those of a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from robotrial.errors import InputError
from robotrial.observations import Later, LazyObservation
from robotrial.running.actions import Space


def stacked(observations: Sequence[Any], space: Space) -> Any:
    """A new observation with one row for each of these, as `gymnasium.vector` gives it. A lazy
    part stays unmade until the policy reads it."""
    lazy = next((one for one in observations if isinstance(one, LazyObservation)), None)
    if lazy is not None and isinstance(space, spaces.Dict):
        eager, whole = lazy.eager, LazyObservation()
        for key in space.spaces:
            part = Later(_stacked_part, observations, key, space[key])
            whole[key] = part.get() if key in eager else part
        return whole
    try:
        empty: Any = create_empty_array(space, len(observations))
        return concatenate(space, observations, empty)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"the observations of a batch are stacked by the observation_space, {space!s:.200}, "
            f"and do not fit it ({error!r:.200}). Mend the space, or remove batch."
        ) from None


def _stacked_part(observations: Sequence[Any], key: str, space: Space) -> Any:
    return stacked([observation[key] for observation in observations], space)


def unstacked(returned: Any, space: Space, size: int) -> list[Any]:
    """What a policy returned for a batch, as one action or chunk for each slot."""
    if isinstance(space, spaces.Dict) and isinstance(returned, Mapping):
        parts = {k: unstacked(v, space.spaces.get(k, space), size) for k, v in returned.items()}
        return [{key: part[slot] for key, part in parts.items()} for slot in range(size)]
    if isinstance(space, spaces.Tuple) and type(returned) is tuple and len(returned) == len(space):
        columns = (unstacked(*pair, size) for pair in zip(returned, space.spaces, strict=True))
        return list(zip(*columns, strict=True))
    shape = (len(returned),) if isinstance(returned, list) else getattr(returned, "shape", ())
    if tuple(shape[:1]) != (size,):
        found = f"the shape {tuple(shape)}" if shape else f"{returned!r:.80}"
        raise InputError(
            f"with batch = {size}, the policy gets {size} stacked observations and must return "
            f"{size} stacked actions, but it returned {found}. Give each a row, or remove batch."
        )
    return list(returned)
