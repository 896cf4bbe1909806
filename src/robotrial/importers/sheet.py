"""A file's table before its columns have a meaning. Each row knows its place in the file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from robotrial.errors import InputError, counted, listing, suggest
from robotrial.importers.column import Column, Indices, Mask, groups
from robotrial.importers.spelling import label_key, name_key, quoted, tidy
from robotrial.importers.vocabulary import plain_name

MOST_PLACES_LISTED = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class Sheet:
    origin: str
    header: tuple[str, ...]
    """The column names as written. Columns are referred to by position, as names may repeat."""
    frame: pl.DataFrame
    numbers: Indices
    """Each row's number, for `describe`."""
    describe: Callable[[int], str] = "row {}".format
    notes: tuple[str, ...] = ()
    one_checkpoint: bool = False
    """Whether the format says that the same checkpoint served all tasks."""
    benchmark_seed: int | None = None
    """A seed that, with its number, chose each reset."""
    _texts: dict[int, Column] = field(default_factory=dict, init=False)
    _labels: dict[int, Column] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.numbers)

    def text(self, column: int) -> Column:
        if column not in self._texts:
            self._texts[column] = self._encoded(column).map(tidy)
        return self._texts[column]

    def labels(self, column: int) -> Column:
        """The column with all spellings of a label made one."""
        if column not in self._labels:
            self._labels[column] = self.text(column).map(label_key)
        return self._labels[column]

    def groups(self, columns: Iterable[int]) -> Indices:
        return groups((self.labels(column).codes for column in columns), len(self))

    def _encoded(self, column: int) -> Column:
        series = self.frame.to_series(column)
        if series.dtype.is_float():
            series = series.fill_nan(None)
        try:
            texts = series.cast(pl.String).fill_null("")
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{self.origin}: column {self.name(column)} holds {series.dtype} values. "
                "Give each row one word or number there."
            ) from None
        values = texts.unique(maintain_order=True)
        codes = texts.cast(pl.Enum(values)).to_physical().to_numpy()
        return Column(codes.astype(np.int64), values.to_list())

    def name(self, column: int) -> str:
        return quoted(self.header[column]) if self.header[column] else f"number {column + 1}"

    def names(self, columns: Iterable[int]) -> str:
        return listing(map(self.name, columns))

    @cached_property
    def plain_names(self) -> tuple[str, ...]:
        return tuple(map(plain_name, self.header))

    def lookup(self, name: str) -> int | None:
        """The column that a flag names, in any letter case and with or without its unit."""
        spellings = (
            (self.header, tidy(name)),
            ([name_key(text) for text in self.header], name_key(name)),
            (self.plain_names, name_key(name)),
        )
        for names, wanted in spellings:
            found = [column for column, text in enumerate(names) if text and text == wanted]
            if found:
                return self._only(found)
        return None

    def find(self, name: str, flag: str) -> int:
        column = self.lookup(name)
        if column is None:
            raise InputError(
                f"{self.origin}: {flag} names {quoted(name)}, which is not a column. "
                + suggest(name, filter(None, self.header))
            )
        return column

    def plainly_named(self, names: Sequence[str]) -> list[int]:
        """The columns that have one of the names, in the order of the names."""
        found = ([i for i, plain in enumerate(self.plain_names) if plain == n] for n in names)
        return [self._only(columns) for columns in found if columns]

    def _only(self, columns: Sequence[int]) -> int:
        if len(columns) > 1:
            raise InputError(
                f"{self.origin}: columns {listing(column + 1 for column in columns)} have the same "
                f"name, {self.name(columns[0])}. Give each a name of its own."
            )
        return columns[0]

    def place(self, row: int) -> str:
        return self.describe(int(self.numbers[row]))

    def places(self, rows: Mask) -> str:
        found = np.flatnonzero(rows)
        shown = ", ".join(self.place(row) for row in found[:MOST_PLACES_LISTED])
        more = len(found) - MOST_PLACES_LISTED
        return f"{shown} and {more:,} more" if more > 0 else shown

    def fault(self, rows: Mask, explain: Callable[[int], str]) -> None:
        """Stop at the first of the rows, if there is one."""
        if rows.any():
            row, others = int(rows.argmax()), int(rows.sum()) - 1
            more = f" The fault recurs in {counted(others, 'more row')}." if others else ""
            raise InputError(f"{self.origin}, {self.place(row)}: {explain(row)}{more}")

    def keep(self, rows: Mask) -> "Sheet":
        if rows.all():
            return self
        return replace(self, frame=self.frame.filter(pl.Series(rows)), numbers=self.numbers[rows])

    def noting(self, *notes: str) -> "Sheet":
        """The same sheet with more to say. Each note continues a sentence after the file's name."""
        noted = replace(self, notes=(*self.notes, *(f"{self.origin}: {note}" for note in notes)))
        noted._texts.update(self._texts)
        noted._labels.update(self._labels)
        return noted

    def set_aside(self, rows: Mask, reason: str) -> "Sheet":
        if not rows.any():
            return self
        return self.keep(~rows).noting(f"set aside {self.places(rows)}: {reason}.")

    def with_constant(self, name: str, text: str) -> "Sheet":
        column = pl.lit(text).alias(f"constant {len(self.header)}")
        return replace(self, header=(*self.header, name), frame=self.frame.with_columns(column))
