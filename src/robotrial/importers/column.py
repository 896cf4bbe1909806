"""A column of text as codes into its distinct values, so that each value is parsed only once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Column:
    codes: Indices
    values: Sequence[str]
    """Distinct, and each one in use."""

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Column":
        seen: dict[str, int] = {}
        codes = np.fromiter((seen.setdefault(text, len(seen)) for text in texts), dtype=np.int64)
        return cls(codes, tuple(seen))

    @classmethod
    def constant(cls, text: str, rows: int) -> "Column":
        return cls(np.broadcast_to(np.int64(0), rows), (text,) if rows else ())

    def __getitem__(self, row: int | np.integer) -> str:
        return self.values[int(self.codes[row])]

    def map(self, change: Callable[[str], str]) -> "Column":
        changed = Column.of(map(change, self.values))
        return Column(changed.codes[self.codes], changed.values)

    def take(self, rows: Indices) -> "Column":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Column(codes, tuple(self.values[code] for code in used.tolist()))

    def matches(self, test: Callable[[str], object]) -> Mask:
        return np.array([bool(test(value)) for value in self.values], dtype=bool)[self.codes]

    @property
    def blank(self) -> Mask:
        return self.matches(lambda value: not value)


def stacked(columns: Sequence[Column]) -> Column:
    """The columns one below the other."""
    if len(columns) == 1:
        return columns[0]
    merged = Column.of(value for column in columns for value in column.values)
    ends = np.cumsum([len(column.values) for column in columns])
    recodings = np.split(merged.codes, ends[:-1])
    codes = [new[column.codes] for new, column in zip(recodings, columns, strict=True)]
    return Column(np.concatenate(codes), merged.values)


def joined(columns: Sequence[Column], separator: str) -> Column:
    """The columns side by side, as one."""
    if len(columns) == 1:
        return columns[0]
    group = groups([column.codes for column in columns], len(columns[0].codes))
    rows = first_rows(group).tolist()
    texts = Column.of(separator.join(column[row] for column in columns) for row in rows)
    return Column(texts.codes[group], texts.values)


def groups(keys: Iterable[Indices], rows: int) -> Indices:
    """Number the distinct combinations of the keys from 0, in order of first appearance."""
    group = np.zeros(rows, dtype=np.int64)
    for key in keys:
        _, first, group = np.unique(
            group * (key.max(initial=0) + 1) + key, return_index=True, return_inverse=True
        )
        group = np.argsort(np.argsort(first))[group]
    return group


def first_rows(group: Indices) -> Indices:
    return np.unique(group, return_index=True)[1]


def members(group: Indices) -> list[Indices]:
    """The rows of each group."""
    return np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])


def differs_within(group: Indices, codes: Indices) -> Mask:
    """The rows whose code is not that of their group's first row."""
    _, first, dense = np.unique(group, return_index=True, return_inverse=True)
    differs: Mask = codes != codes[first][dense]
    return differs
