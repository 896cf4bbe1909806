"""Places in a protocol, for messages that say where the fault is."""

import re

from robotrial.errors import InputError

Place = tuple[str | int, ...]

_HEADER = re.compile(r"\s*(\[\[?)([^\[\]]+)\]")
_ASSIGNMENT = re.compile(r"([^=#]+)=")
_KEY = re.compile(r"\"([^\"]*)\"|'([^']*)'|([\w-]+)")


class ProtocolError(InputError):
    """A fault at one place in a protocol."""

    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(f"{dotted(place)}: {problem}" if place else problem)
        self.place = place


def dotted(place: Place) -> str:
    """A place as a message shows it: `claims[1].compare`, counting from one as people do."""
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)
    return "".join(parts).removeprefix(".")


def line_of(place: Place, text: str) -> int | None:
    """The first line of `text` that writes the longest part of `place`. tomllib keeps no lines."""
    table: Place = ()
    items: dict[Place, int] = {}
    best, depth = None, 0
    for number, line in enumerate(text.split("\n"), start=1):
        if header := _HEADER.match(line):
            table = _keys(header[2])
            if header[1] == "[[":
                items[table] = items.get(table, -1) + 1
            if table[:1] in items:
                table = (table[0], items[table[:1]], *table[1:])
            written = table
        elif assignment := _ASSIGNMENT.match(line):
            written = table + _keys(assignment[1])
        else:
            continue
        shared = min(len(written), len(place))
        if shared > depth and written[:shared] == place[:shared]:
            best, depth = number, shared
    return best


def _keys(text: str) -> Place:
    return tuple("".join(groups) for groups in _KEY.findall(text))
