"""The check that observations are copies, which the environment neither reuses nor reads back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from robotrial.checks.environment.result import StatusAndDetail
from robotrial.checks.environment.subject import SEEDS, Subject, play, random_actions, start, when
from robotrial.checks.environment.values import Snapshot, differences, leaves, named, snapshot
from robotrial.running.environments import Env

STEPS = 10
MEND = "Return a new array from every reset and step, with .copy() if need be."


def check_copies(subject: Subject) -> StatusAndDetail:
    with subject.built() as env:
        fault = _changed_later(env) or _reaches_the_environment(env)
    if fault:
        return "fail", f"{fault} {MEND}"
    return "pass", "Later calls leave earlier observations alone, and no two share memory."


def _changed_later(env: Env) -> str | None:
    """A sentence on an observation that a later call overwrote or shares memory with, or None."""
    rows = play(env, SEEDS[0], random_actions(env, SEEDS[0], STEPS))
    kept = [(row.observation, snapshot(row.observation, "observation")) for row in rows]
    arrays = _arrays(start(env, SEEDS[1]).observation)
    for index, (observation, copy) in enumerate(kept):
        if places := differences(copy, snapshot(observation, "observation")):
            return f"A later call overwrote {named(places)}, returned {when(index)}."
        own = _arrays(observation)
        for name, array in own:
            if array.flags.writeable and any(np.shares_memory(array, seen) for _, seen in arrays):
                return f"The {name} returned {when(index)} shares memory with another call's."
        arrays += own
    return None


def _reaches_the_environment(env: Env) -> str | None:
    """A sentence if writing into an observation changes the episode, or None.

    An array can be new on every call and still be the environment's state, until the next.
    """
    untouched = _episode(env, lambda observation: None)
    if _differ(untouched, _episode(env, lambda observation: None)):
        return None  # The determinism check reports this.
    if _differ(untouched, _episode(env, _scribble)):
        return "Writing into an observation changed the rest of the episode."
    return None


def _episode(env: Env, handle: Callable[[Any], None]) -> list[Snapshot]:
    """Copies of one episode's observations. Each is passed to `handle` once it is copied."""
    seen = []
    for row in play(env, SEEDS[0], random_actions(env, SEEDS[0], STEPS)):
        seen.append(snapshot(row.observation, "observation"))
        handle(row.observation)
    return seen


def _differ(first: list[Snapshot], second: list[Snapshot]) -> bool:
    return len(first) != len(second) or any(map(differences, first, second))


def _scribble(observation: Any) -> None:
    for _, array in _arrays(observation):
        if array.flags.writeable and array.dtype.kind in "biuf":
            array[...] = array == 0  # Changes every value, and stays in range of any dtype.


def _arrays(observation: Any) -> list[tuple[str, np.ndarray]]:
    parts = leaves(observation, "observation")
    return [(name, leaf) for name, leaf in parts if isinstance(leaf, np.ndarray)]
