"""Demonstrations and trainings must be possible, held apart from the test, and unambiguous. Their
paths must mean the same on Linux, macOS and Windows."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from robotrial.protocol.conditions import Condition
from robotrial.protocol.fields import is_reference
from robotrial.protocol.learning import recording_of, trainings_of
from robotrial.protocol.merging import Key, merge, place_of
from robotrial.protocol.places import Place, ProtocolError
from robotrial.protocol.resets import format_resets
from robotrial.protocol.schema import EXPERT, Protocol

LARGEST_SEED = 2**32 - 1
_STUDY_FOLDERS = (".", "..", "traces")

Made = tuple[Condition, dict[Key, Any]]  # a condition, with all that it says of a thing it shares


# From Microsoft's "Naming Files, Paths, and Namespaces".
_CHARACTER = re.compile(r'[<>:"|?*\\\x00-\x1f]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\..*)?", re.I)


class Spellings:
    """The paths met so far."""

    def __init__(self) -> None:
        self._by_folded: dict[str, str] = {}

    def fault(self, path: str) -> str | None:
        normal = posixpath.normpath(path)
        earlier = self._by_folded.setdefault(normal.casefold(), normal)
        clash = f'macOS and Windows take it for "{earlier}"' if earlier != normal else None
        if reason := unportable(path) or clash:
            return (
                f'"{path}" would not survive a copy to every system: {reason}. Change the path, '
                "or the name of the level in it."
            )
        return None


def check_learning(protocol: Protocol, conditions: Sequence[Condition]) -> None:
    if not protocol.mentions("demos", "train"):
        return
    held_out = {
        "test": {reset for c in conditions for reset in c.setup.resets},
        "pilot": {reset for c in conditions for reset in c.setup.pilot_resets},
    }
    folders: dict[str, Made] = {}
    paths: dict[str, Made] = {}
    spellings = Spellings()
    for condition in conditions:
        faults = chain(
            _demos_faults(condition, held_out),
            _train_faults(condition),
            _path_faults(condition, spellings),
        )
        for key, problem in faults:
            raise ProtocolError(_place(protocol, condition, *key), problem)
        if recording := recording_of(condition):
            made = {"folder": recording.folder, "replay_gate": recording.demos.replay_gate}
            ours = condition, _flat(recording.recipe | made)
            theirs = folders.setdefault(posixpath.normpath(recording.folder), ours)
            if differing := _difference(theirs, ours):
                key, said = differing
                mend = 'Give each its own folder, as in "demos/{FACTOR}".'
                if key[0] == "env_args":
                    mend = f"Pin it for the recording, with demos.{'.'.join(key)} = VALUE."
                raise ProtocolError(
                    _place(protocol, condition, "demos", "folder"),
                    f'"{recording.folder}" is one recording, but {said}. {mend}',
                )
        for training in trainings_of(condition):
            ours = condition, _flat(vars(training))
            theirs = paths.setdefault(posixpath.normpath(training.checkpoint), ours)
            if differing := _difference(theirs, ours):
                raise ProtocolError(
                    _place(protocol, condition, "checkpoint"),
                    f'"{training.checkpoint}" is one training, but {differing[1]}. Give each its '
                    'own path, with "{FACTOR}" in it.',
                )


def _demos_faults(
    condition: Condition, held_out: Mapping[str, set[int]]
) -> Iterator[tuple[Key, str]]:
    demos = condition.setup.demos
    if demos is None:
        return
    if posixpath.normpath(demos.folder) in _STUDY_FOLDERS:
        yield ("demos", "folder"), f'"{demos.folder}" holds other files. Write, say, "demos".'
    if demos.policy != EXPERT and not is_reference(demos.policy):
        yield (
            ("demos", "policy"),
            f'"{demos.policy:.80}" cannot demonstrate. Write "{EXPERT}" or "file.py:Name".',
        )
    if demos.policy == EXPERT and demos.policy_args:
        yield ("demos", "policy_args"), f'the built-in policy "{EXPERT}" has no use for this.'
    if demos.episodes > len(demos.resets):
        yield (
            ("demos", "episodes"),
            f"{len(demos.resets)} resets cannot give {demos.episodes} episodes. List more resets, "
            "with some to spare for failures.",
        )
    if demos.validation >= demos.episodes:
        yield (
            ("demos", "validation"),
            f"holding out {demos.validation} of {demos.episodes} episodes leaves none to train "
            "on. Hold out fewer.",
        )
    if demos.replay_gate > demos.episodes:
        yield (
            ("demos", "replay_gate"),
            f"{demos.replay_gate} is more than the {demos.episodes} episodes kept. Replay fewer.",
        )
    for kind, resets in held_out.items():
        if shared := [reset for reset in demos.resets if reset in resets]:
            yield (
                ("demos", "resets"),
                f"they overlap the {kind} resets at {format_resets(shared)}. A policy cannot be "
                "judged on a start that it was shown: choose other ids.",
            )


def _train_faults(condition: Condition) -> Iterator[tuple[Key, str]]:
    setup = condition.setup
    if setup.train is None:
        return
    for key, example in (
        ("demos", '{ folder = "demos", resets = "40000-40199", episodes = 80 }'),
        ("checkpoint", '"checkpoints/{run}.safetensors"'),
        ("runs", "[17, 43, 101]"),
    ):
        if getattr(setup, key) is None:
            yield ("train",), f'no "{key}" for "{condition.name}". Add, say, {key} = {example}.'
    for run in setup.runs or ():
        if not re.fullmatch(r"0|[1-9][0-9]{0,9}", run) or int(run) > LARGEST_SEED:
            yield (
                ("runs",),
                f'with "train" the runs are seeds, and "{run}" is not one. Write whole numbers '
                f"from 0 to {LARGEST_SEED}, such as [17, 43, 101].",
            )


def _path_faults(condition: Condition, spellings: Spellings) -> Iterator[tuple[Key, str]]:
    demos = condition.setup.demos
    if demos and (fault := spellings.fault(demos.folder)):
        yield ("demos", "folder"), fault
    for training in trainings_of(condition):
        if fault := spellings.fault(training.checkpoint):
            yield ("checkpoint",), fault


def _place(protocol: Protocol, condition: Condition, *key: str) -> Place:
    return place_of(merge(protocol, condition.levels), *key)


def _flat(table: Mapping[str, Any], above: Key = ()) -> dict[Key, Any]:
    flat: dict[Key, Any] = {}
    for key, value in table.items():
        flat |= _flat(value, (*above, key)) if isinstance(value, dict) else {(*above, key): value}
    return flat


def _difference(first: Made, second: Made) -> tuple[Key, str] | None:
    """The first key on which two conditions disagree, and that in words."""
    for key in first[1] | second[1]:
        if first[1].get(key) != second[1].get(key):
            sides = (f'{_shown(values.get(key))} in "{c.name}"' for c, values in (first, second))
            return key, f"{'.'.join(key)} is {' and '.join(sides)}"
    return None


def _shown(value: object) -> str:
    return "unset" if value is None else f"{value!r:.60}"


def unportable(path: str) -> str | None:
    """Why some system could not hold the path. An absolute one belongs to its machine."""
    if PureWindowsPath(path).root:
        return None
    for name in PurePosixPath(path).parts:
        if found := _CHARACTER.search(name):
            return f"Windows allows no {found[0]!r} in a name"
        if _DEVICE.fullmatch(name):
            return f'Windows reserves the name "{name}"'
        if name != ".." and name.endswith((".", " ")):
            return "Windows drops a dot or a space at the end of a name"
    return None
