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
        combined = _compact(group * (key.max(initial=0) + 1) + key)
        first = first_rows(combined)
        used = np.flatnonzero(first < rows)
        rank = np.zeros_like(first)
        rank[used[np.argsort(first[used])]] = np.arange(len(used))
        group = rank[combined]
    return group


def _compact(codes: Indices) -> Indices:
    """Codes small enough to index an array. Most are already, which spares a sort."""
    if codes.max(initial=0) <= 2 * len(codes):
        return codes
    return np.unique(codes, return_inverse=True)[1]


def first_rows(group: Indices) -> Indices:
    """The first row of each group; `len(group)` for a number that no row has."""
    first = np.full(group.max(initial=-1) + 1, len(group))
    np.minimum.at(first, group, np.arange(len(group)))
    return first


def members(group: Indices) -> list[Indices]:
    """The rows of each group."""
    return np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])


def differs_within(group: Indices, codes: Indices) -> Mask:
    """The rows whose code is not that of their group's first row."""
    group = _compact(group)
    differs: Mask = codes != codes[first_rows(group)[group]]
    return differs
