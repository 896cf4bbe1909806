"""Which resets gave the same start.

A start is its scene, which is what was observed and simulated, and its `info`, which may report
hidden parameters. But `info` may also just echo the seed, and that makes no new start.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

import numpy as np

from robotrial.analysis.table import TrialStatus
from robotrial.checks.measurement import TrialRow
from robotrial.evidence import starts
from robotrial.evidence.hashing import value_digest
from robotrial.evidence.pairing import reset_group
from robotrial.evidence.starts import Start
from robotrial.protocol.conditions import Condition


def with_starts(
    rows: Sequence[TrialRow], conditions: Sequence[Condition], state_of: Callable[[TrialRow], Start]
) -> list[TrialRow]:
    """The rows, with each `start` changed from the key of a scene to the key of the whole start.

    `state_of` reads a trial's recorded start. It is called only where the scenes do not settle the
    keys.
    """
    numbers: dict[Hashable, int] = {}  # Paired conditions share a number.
    group_of = [numbers.setdefault(reset_group(c), len(numbers)) for c in conditions]
    groups: defaultdict[int, list[TrialRow]] = defaultdict(list)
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
    """A key for each reset, equal for the same start, and empty where nothing is recorded."""
    infos = {reset: _info(state, ignores) for reset, state in states.items()}
    echoes = set(_echoes(infos))
    keys = {}
    for reset, state in states.items():
        scene = starts.scene(state, ignores, reset)
        info = {key: value for key, value in infos[reset].items() if key not in echoes}
        keys[reset] = f"{scene} {value_digest(info)}" if info else scene
    return keys


def is_noisy(rows: Sequence[TrialRow]) -> bool:
    """Whether two trials of one condition and run went different ways from one start."""
    first_courses: dict[Hashable, tuple[object, ...]] = {}
    for row in rows:
        if row.has_outcome:
            key = row.trial.condition, row.trial.run, row.start
            if first_courses.setdefault(key, row.course) != row.course:
                return True
    return False


def _info(state: Start, ignores: Sequence[str]) -> Start:
    """The fields of a start that came from `info`, without those that the protocol ignores."""
    compared = starts.compared(state, ignores)
    return {key: value for key, value in compared.items() if starts.is_info(key)}


def _keys(
    rows: Sequence[TrialRow], conditions: Sequence[Condition], state_of: Callable[[TrialRow], Start]
) -> dict[int, str]:
    """The start key of each reset, from the rows of conditions that are paired with each other.

    They start alike, so the first condition that has a reset stands for all.
    """
    first = {row.trial.reset: row for row in sorted(rows, key=lambda row: -row.trial.condition)}
    scenes = {reset: row.start for reset, row in first.items()}
    all_differ = len(set(scenes.values())) == len(scenes)
    if all(scenes.values()) and (all_differ or _info_has_no_effect(rows)):
        return scenes
    ignores = conditions[min(row.trial.condition for row in rows)].setup.start_ignores
    return start_keys({reset: state_of(row) for reset, row in first.items()}, ignores)


def _info_has_no_effect(rows: Sequence[TrialRow]) -> bool:
    """Whether the info has been seen to change nothing: a policy solves a scene, and no two trials
    of a scene go apart. Policies that always fail may do so alike on different starts."""
    return any(row.status is TrialStatus.SUCCESS for row in rows) and not is_noisy(rows)


def _echoes(infos: Mapping[int, Start]) -> Iterator[str]:
    """The fields that only tell resets apart: text or one whole number that is different for each,
    and numbers that are linear in the id."""
    resets = sorted(infos)
    if len(resets) < 3:  # Any two values lie on a line.
        return
    for key in infos[resets[0]]:
        values = [infos[reset].get(key) for reset in resets]
        is_name = all(map(_is_label, values)) and len(set(map(repr, values))) == len(resets)
        if is_name or _is_linear(values, resets):
            yield key


def _is_linear(values: Sequence[list[float] | str | None], resets: Sequence[int]) -> bool:
    """Whether the values, one a reset, are vectors that lie on a line in the sorted reset ids."""
    vectors = [value for value in values if isinstance(value, list)]
    if len(vectors) < len(values) or len({len(vector) for vector in vectors}) > 1:
        return False
    numbers = np.array(vectors)
    along = np.array([(reset - resets[0]) / (resets[-1] - resets[0]) for reset in resets])
    line = numbers[0] + np.outer(along, numbers[-1] - numbers[0])
    return bool(np.allclose(numbers, line, rtol=1e-12, atol=starts.TOLERANCE))


def _is_label(value: list[float] | str | None) -> bool:
    """Whether the value is text, or one whole number."""
    return isinstance(value, str) or (value is not None and len(value) == 1 and value[0] % 1 == 0)
