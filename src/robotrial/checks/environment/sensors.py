"""The check that every component of the observation has a declared real sensor."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from robotrial.checks.environment.result import StatusAndDetail
from robotrial.checks.environment.subject import Subject
from robotrial.checks.environment.values import named
from robotrial.errors import listing
from robotrial.running.environments import outermost

MEND = (
    "Set observation_sources to one sensor's name for each component, or one name for a whole "
    "array; for a Dict space, to a dict of those."
)
_NOT_A_SENSOR = re.compile(
    r"^\W*(none|unknown|todo|tbd|n/?a|sim|mujoco)?\W*$"
    r"|\b(simulat(or|ion)|privileged|ground[ _-]?truth|oracle)(\b|_)",
    re.IGNORECASE,
)


def check_sensors(subject: Subject) -> StatusAndDetail:
    with subject.built() as env:
        sources, space = outermost(env, "observation_sources"), env.observation_space
    if sources is None:
        return "skipped", f"The environment declares no sensors. {MEND}"
    try:
        pairs = list(_assign(space, sources, "observation"))
    except _MismatchError as error:
        return "fail", f"{error} {MEND}"
    unreal = [
        f"{place} ({source!r})"
        for place, source in pairs
        if not isinstance(source, str) or _NOT_A_SENSOR.search(source)
    ]
    if unreal:
        return "fail", (
            f"No real sensor stands behind {named(unreal)}. Name the sensor that a robot would "
            "use, or move the value to info."
        )
    return "pass", f"Every component has one: {listing(dict.fromkeys(s for _, s in pairs))}."


class _MismatchError(Exception):
    """The declaration does not have the shape of the space."""


def _assign(space: spaces.Space[Any], sources: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each part of the space, with what is declared for it."""
    if isinstance(sources, np.ndarray):
        sources = sources.ravel().tolist()
    if isinstance(space, spaces.Dict):
        if not isinstance(sources, Mapping) or set(sources) != set(space.keys()):
            given = listing(sources) if isinstance(sources, Mapping) else "none"
            raise _MismatchError(f"{name} has the keys {listing(space)}; declared: {given}.")
        for key, part in space.items():
            yield from _assign(part, sources[key], f"{name}.{key}")
    elif isinstance(space, spaces.Tuple):
        for index, source in enumerate(_one_each(sources, len(space), name)):
            yield from _assign(space[index], source, f"{name}[{index}]")
    elif isinstance(sources, str) or sources is None:
        yield name, sources
    else:
        for index, source in enumerate(_one_each(sources, math.prod(space.shape or ()), name)):
            yield f"{name}[{index}]", source


def _one_each(sources: Any, count: int, name: str) -> Sequence[Any]:
    """The sources, if they are a list of `count`."""
    if isinstance(sources, str) or not isinstance(sources, Sequence):
        raise _MismatchError(f"The sources of {name} are a {type(sources).__name__}, not a list.")
    if len(sources) != count:
        raise _MismatchError(f"{name} has {count} components, and {len(sources)} are declared.")
    return sources
