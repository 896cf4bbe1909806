"""Merge [setup] with one level of each factor, remembering which table wrote each value."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from robotrial.errors import suggest
from robotrial.protocol.fields import ProtocolTable
from robotrial.protocol.places import Place, ProtocolError, dotted
from robotrial.protocol.schema import TASK, Protocol, Setup
from robotrial.protocol.selection import Levels

SUITE: Place = ("suite",)

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")

Key = tuple[str, ...]
Written = dict[Key, tuple[Any, Place]]  # each value of a setup, with the table that set it


def merge(protocol: Protocol, levels: Levels) -> Written:
    """One condition's keys, each with the table that wrote it. [setup] overrides the suite, and
    levels override both. Two factors that disagree have no order to settle it."""
    tables: dict[Place, Setup] = {}
    if protocol.suite is not None:
        tables[SUITE] = Setup.model_validate(protocol.suite.tasks[levels[TASK]])
    tables["setup",] = protocol.setup
    tables |= {("factors", f, level): protocol.factors[f][level] for f, level in levels.items()}
    written: Written = {}
    for place, setup in tables.items():
        earlier = dict(written)
        for key, value in _leaves(setup):
            replaced = [k for k in earlier if k[: len(key)] == key[: len(k)]]
            for other in replaced:
                was, table = earlier.pop(other)
                if table[0] == "factors" and (other, was) != (key, value):
                    raise ProtocolError(
                        (*place, *key),
                        f"[{dotted(table)}] sets this too, to another value. Set it in one factor.",
                    )
            if replaced:  # It keeps its position: some servers tell cameras apart by their order.
                written = {key if k in replaced else k: v for k, v in written.items()}
            written[key] = (value, place)
    return written


def nest(written: Written) -> dict[str, Any]:
    """The merged values, as tables again."""
    values: dict[str, Any] = {}
    for key, (value, _) in written.items():
        table = values
        for part in key[:-1]:
            table = table.setdefault(part, {})
        table[key[-1]] = dict(value) if isinstance(value, dict) else value
    return values


def place_of(written: Written, *key: str) -> Place:
    """Where a key was written or, for a missing one, where the nearest table around it was."""
    for depth in range(len(key), 0, -1):
        for other, (_, table) in written.items():
            if other[:depth] == key[:depth]:
                return (*table, *key[:depth])
    return ("setup",)


def expand(path: str, values: Mapping[str, str], place: Place) -> str:
    """Fill in `{FACTOR}` and `{run}`."""
    for name in _PLACEHOLDER.findall(path):
        if name not in values:
            mend = "Add runs = [...]." if name == "run" else suggest(name, values)
            raise ProtocolError(place, f'"{{{name}}}" stands for nothing here. {mend}')
    return _PLACEHOLDER.sub(lambda match: values[match[1]], path)


def _leaves(setup: Setup) -> Iterator[tuple[Key, Any]]:
    def walk(key: Key, value: Any) -> Iterator[tuple[Key, Any]]:
        if isinstance(value, ProtocolTable):
            value = {name: inner for name, inner in value if name in value.model_fields_set}
        if isinstance(value, dict) and (value or len(key) == 1):
            for name, inner in value.items():
                yield from walk((*key, name), inner)
        else:
            yield key, value

    for name, value in setup:
        if name in setup.model_fields_set:
            yield from walk((name,), value)
