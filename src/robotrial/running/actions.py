"""What a policy returns, made into what the environment is given."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from robotrial.errors import InputError, listing

Space = spaces.Space[Any]


class NonFiniteActionError(Exception):
    """The policy gave NaN or infinity. That is its own behaviour, so the trial is a failure."""


class EndOfRecordError(NonFiniteActionError):
    """Recorded actions have run out, as they do where the policy gave a non-finite one."""


def conform(action: Any, space: Space) -> Any:
    """A copy of the action. A float array keeps its precision, as in a loop written by hand."""
    if isinstance(space, spaces.Box) and space.dtype.kind == "f":
        if type(action) is np.ndarray and action.dtype.kind == "f":
            return _checked(action.copy(), space)
        return _checked(_numbers(action, space).astype(space.dtype), space)
    if isinstance(space, spaces.Dict):
        if not isinstance(action, Mapping) or set(action) != set(space.spaces):
            raise InputError(f"the action {action!r:.80} needs the keys {listing(space.spaces)}.")
        return {key: conform(action[key], part) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        if not isinstance(action, tuple | list) or len(action) != len(space):
            raise InputError(f"the action {action!r:.80} needs {len(space)} parts.")
        return tuple(conform(*pair) for pair in zip(action, space.spaces, strict=True))
    return _whole(action, space)


def conformer(space: Space) -> Callable[[Any], Any]:
    """`conform` for one space, with a short cut for the usual action: a finite float vector."""
    if not (isinstance(space, spaces.Box) and space.dtype.kind == "f" and len(space.shape) == 1):
        return lambda action: conform(action, space)
    shape = space.shape

    def conform_vector(action: Any) -> Any:
        fits = type(action) is np.ndarray and action.shape == shape and action.dtype.kind == "f"
        if fits and math.isfinite(sum(action.tolist())):
            return action.copy()
        return conform(action, space)

    return conform_vector


def zero(space: Space) -> Any:
    """The action whose every value is 0."""
    if isinstance(space, spaces.Dict):
        return {key: zero(part) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(zero(part) for part in space.spaces)
    return np.zeros(space.shape or (), dtype=space.dtype)


def _whole(action: Any, space: Space) -> Any:
    numbers = _numbers(action, space)
    is_discrete = isinstance(space, spaces.Discrete)
    numbers = _checked(numbers.reshape(()) if is_discrete and numbers.size == 1 else numbers, space)
    whole = numbers.astype(space.dtype)
    if (whole != numbers).any() or not space.contains(whole):
        raise InputError(f"the action {action!r:.80} is not in the action space, {space}.")
    return int(whole) if is_discrete else whole


def _numbers(action: Any, space: Space) -> np.ndarray[Any, Any]:
    try:
        numbers = np.asarray(action)
    except ValueError:
        numbers = np.asarray(None)
    if numbers.dtype.kind not in "biuf":
        raise InputError(
            f"the policy returned {action!r:.80}. Return the action alone, as numbers that fit "
            f"{space}."
        )
    return numbers


def is_chunk(action: object, space: Space) -> bool:
    """Whether it is an array of several actions."""
    shape = tuple(getattr(action, "shape", ()))
    return bool(shape) and shape[0] > 1 and shape[1:] == space.shape


def _checked(action: np.ndarray[Any, Any], space: Space) -> np.ndarray[Any, Any]:
    if action.shape != space.shape:
        message = f"the action has shape {action.shape}, but the environment takes {space.shape}."
        if is_chunk(action, space):
            message += ' For a chunk of actions, add scheduler = "sync".'
        raise InputError(message)
    if not all(map(math.isfinite, action.ravel().tolist())):  # Faster than NumPy, on a few values.
        raise NonFiniteActionError
    return action
