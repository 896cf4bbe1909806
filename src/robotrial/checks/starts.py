"""Which resets gave the same start.

A start is its scene, which is what was observed and simulated, and its `info`, which may report
hidden parameters. But `info` may also just echo the seed, and that makes no new start.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

import numpy as np

from robotrial.analysis.table import Status
from robotrial.checks.measurement import Row
from robotrial.evidence import starts
from robotrial.evidence.hashing import value_digest
from robotrial.evidence.pairing import reset_group
from robotrial.evidence.starts import Start
from robotrial.protocol.conditions import Condition


def with_starts(
    rows: Sequence[Row], conditions: Sequence[Condition], state_of: Callable[[Row], Start]
) -> list[Row]:
    """The rows, whose `start` is their scene, with it made into the key of their start.

    `state_of` is asked only where two resets give one scene."""
    numbers: dict[Hashable, int] = {}
    group_of = [numbers.setdefault(reset_group(c), len(numbers)) for c in conditions]
    groups: defaultdict[int, list[Row]] = defaultdict(list)
    for row in rows:
        if row.has_outcome:
            groups[group_of[row.trial.condition]].append(row)
    keys = {number: _keys(own, conditions, state_of) for number, own in groups.items()}
    return [
        row._replace(start=keys[group_of[row.trial.condition]][row.trial.reset])
        if row.has_outcome
        else row
        for row in rows
    ]


def start_keys(states: Mapping[int, Start], ignores: Sequence[str]) -> dict[int, str]:
    """By reset: equal for the same start, and empty where nothing is recorded."""
    infos = {
        reset: {k: v for k, v in starts.compared(state, ignores).items() if starts.is_info(k)}
        for reset, state in states.items()
    }
    echoes, keys = set(_echoes(infos)), {}
    for reset, state in states.items():
        scene = starts.scene(state, ignores, reset)
        info = {key: value for key, value in infos[reset].items() if key not in echoes}
        keys[reset] = f"{scene} {value_digest(info)}" if info else scene
    return keys


def is_noisy(rows: Sequence[Row]) -> bool:
    """Whether two trials of one condition and run went different ways from one start."""
    courses: dict[Hashable, tuple[object, ...]] = {}
    return any(
        courses.setdefault((row.trial.condition, row.trial.run, row.start), row.course)
        != row.course
        for row in rows
        if row.has_outcome
    )


def _keys(
    rows: Sequence[Row], conditions: Sequence[Condition], state_of: Callable[[Row], Start]
) -> dict[int, str]:
    """For paired conditions. The first that has a reset speaks for all, as they start alike."""
    first = {row.trial.reset: row for row in sorted(rows, key=lambda row: -row.trial.condition)}
    scenes = {reset: row.start for reset, row in first.items()}
    if all(scenes.values()) and (len(set(scenes.values())) == len(scenes) or _is_idle(rows)):
        return scenes
    ignores = conditions[min(row.trial.condition for row in rows)].setup.start_ignores
    return start_keys({reset: state_of(row) for reset, row in first.items()}, ignores)


def _is_idle(rows: Sequence[Row]) -> bool:
    """Whether the info has been seen to change nothing: a policy solves a scene, and no two trials
    of a scene go apart. Policies that always fail may do so alike on different starts."""
    return any(row.status is Status.SUCCESS for row in rows) and not is_noisy(rows)


def _echoes(infos: Mapping[int, Start]) -> Iterator[str]:
    """The fields that only tell resets apart: text or one whole number that is different for each,
    and numbers that are linear in the id."""
    resets = sorted(infos)
    for key in infos[resets[0]] if len(resets) > 2 else ():
        values = [infos[reset].get(key) for reset in resets]
        if all(map(_is_label, values)) and len(set(map(repr, values))) == len(resets):
            yield key
        elif all(isinstance(v, list) for v in values) and len({len(v or ()) for v in values}) == 1:
            numbers = np.array(values)
            along = np.array([(reset - resets[0]) / (resets[-1] - resets[0]) for reset in resets])
            line = numbers[0] + np.outer(along, numbers[-1] - numbers[0])
            if np.allclose(numbers, line, rtol=1e-12, atol=starts.TOLERANCE):
                yield key


def _is_label(value: list[float] | str | None) -> bool:
    return isinstance(value, str) or (value is not None and len(value) == 1 and value[0] % 1 == 0)
