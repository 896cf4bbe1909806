"""Name a part of an observation or a reply: `observation.pixels.top`, `actions[..., :7]`."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from robotrial.errors import InputError, suggest
from robotrial.protocol.expressions import LONGEST_RULE

Index = tuple[int | slice | EllipsisType, ...]


@dataclass(frozen=True)
class Selector:
    text: str
    path: tuple[str | Index, ...]

    @classmethod
    def parse(cls, text: str, place: str) -> "Selector":
        """Read a selector from its text, which is never evaluated as Python."""
        try:
            if len(text) <= LONGEST_RULE:
                return cls(text, _path(ast.parse(text.strip(), mode="eval").body))
        except (SyntaxError, ValueError, TypeError):
            pass
        raise InputError(
            f'{place}: "{text:.80}" selects nothing. Write a name with keys and slices, such as '
            "observation.pixels, observation['odd/key'], observation[0:7] or actions[..., :7]."
        )

    def pick(self, value: Any) -> Any:
        for step in self.path:
            value = self._key(value, step) if isinstance(step, str) else self._slice(value, step)
        return value

    def _key(self, value: Any, key: str) -> Any:
        if not isinstance(value, Mapping):
            raise InputError(
                f'{self.text}: there is no "{key}", as the value has no keys. Take a slice of it, '
                "such as [0:7]."
            )
        if key not in value:
            raise InputError(f'{self.text}: there is no "{key}". {suggest(key, map(str, value))}')
        return value[key]

    def _slice(self, value: Any, index: Index) -> Any:
        if isinstance(value, Mapping):
            raise InputError(f"{self.text}: name a key first. {suggest('', map(str, value))}")
        is_part = isinstance(value, tuple) and len(index) == 1 and isinstance(index[0], int)
        shape = (len(value),) if is_part else np.shape(value)
        if not _fits(index, shape):
            raise InputError(f"{self.text} does not lie within the shape {shape}. Mend the slice.")
        return value[index[0]] if is_part else np.asarray(value)[index]


def _fits(index: Index, shape: tuple[int, ...]) -> bool:
    """NumPy cuts a slice short in silence, which would send a model too few numbers."""
    given = [part for part in index if not isinstance(part, EllipsisType)]
    if len(given) > len(shape) or len(index) > len(given) + 1:
        return False
    split = index.index(...) if ... in index else len(given)
    sizes = shape[:split] + shape[len(shape) - len(given) + split :]
    return all(map(_within, given, sizes))


def _within(part: int | slice, size: int) -> bool:
    if isinstance(part, int):
        return -size <= part < size
    ends = (part.start or 0, part.stop or 0)
    return part.step != 0 and max(map(abs, ends)) <= size and len(range(size)[part]) > 0


def _path(node: ast.expr) -> tuple[str | Index, ...]:
    match node:
        case ast.Name(id=name):
            return (name,)
        case (
            ast.Attribute(value=parent, attr=key)
            | ast.Subscript(value=parent, slice=ast.Constant(value=str(key)))
        ):
            return (*_path(parent), key)
        case ast.Subscript(value=parent, slice=index):
            parts = index.elts if isinstance(index, ast.Tuple) else [index]
            return (*_path(parent), tuple(map(_axis, parts)))
    raise ValueError


def _axis(node: ast.expr) -> int | slice | EllipsisType:
    if isinstance(node, ast.Slice):
        return slice(*(end and _integer(end) for end in (node.lower, node.upper, node.step)))
    return ... if isinstance(node, ast.Constant) and node.value is ... else _integer(node)


def _integer(node: ast.expr) -> int:
    number = ast.literal_eval(node)
    if type(number) is not int:
        raise ValueError
    return number
