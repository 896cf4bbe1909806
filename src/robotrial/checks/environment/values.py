"""Take nested observations and infos apart, and name the places where two of them differ."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from robotrial.errors import listing

Snapshot = dict[str, np.ndarray]

MOST_PLACES_NAMED = 5


def leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Everything inside dicts and tuples, each with its place, such as `observation.arm`."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, f"{name}.{key}")
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from leaves(item, f"{name}[{index}]")
    else:
        yield name, value


def snapshot(value: Any, name: str) -> Snapshot:
    """Private copies of all numbers and text in a value. Other objects have no comparable value."""
    arrays = ((place, np.asarray(leaf)) for place, leaf in leaves(value, name))
    return {place: array.copy() for place, array in arrays if array.dtype.kind != "O"}


def differences(first: Snapshot, second: Snapshot, tolerance: float = 0.0) -> list[str]:
    """The first few places that differ. `tolerance` is both relative and absolute."""
    places = sorted(first.keys() ^ second.keys())
    for name, one in first.items():
        other = second.get(name, one)
        if one.shape != other.shape:
            places.append(name)
        elif one.dtype.kind == other.dtype.kind == "f":
            same = np.isclose(one, other, rtol=tolerance, atol=tolerance, equal_nan=True)
            places += components(name, ~same)
        else:
            places += components(name, np.asarray(one != other))
    return places


def components(name: str, chosen: np.ndarray) -> list[str]:
    """Names of the first few components of an array that a mask chooses."""
    if not chosen.any():
        return []
    if chosen.ndim == 0:
        return [name]
    return [f"{name}{index}" for index in np.argwhere(chosen)[:MOST_PLACES_NAMED].tolist()]


def named(places: list[str]) -> str:
    """The first few places, as text for a message."""
    more = ", ..." if len(places) >= MOST_PLACES_NAMED else ""
    return listing(places[:MOST_PLACES_NAMED]) + more
