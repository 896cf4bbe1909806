"""What every reader gives: one rectangular table, whose rows know their place in the file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from robotrial.analysis.table import Role
from robotrial.errors import InputError, counted, listing, suggest
from robotrial.importers import limits
from robotrial.importers.spelling import label_key, name_key, quoted, tidy
from robotrial.importers.vocabulary import plain_name
from robotrial.stats.checks import Floats

MOST_PLACES_LISTED = 5
NO_SINGLE_VALUE = "[a list]"  # Stands for a list, an image or the like.

Columns = tuple[int, ...]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


def mapped(texts: pl.Series, change: Callable[[str], Any], dtype: Any = pl.String) -> pl.Series:
    """`change` of each text. It is called once for each distinct one."""
    values = texts.unique()
    changed = pl.Series([change(value) for value in values.to_list()], dtype=dtype)
    if changed.equals(values, check_dtypes=True):
        return texts
    return texts.replace_strict(values, changed, return_dtype=dtype) if len(texts) else changed


def distinct(frame: pl.DataFrame, *columns: str) -> int:
    """How many rows differ in the columns. Their 64-bit hashes take far less memory to count."""
    return frame.select(columns).hash_rows().n_unique() if columns else 1


@dataclass(frozen=True, kw_only=True)
class StudyColumns:
    """The columns of an export. Its labels are exact, and the study chose what to pool over."""

    factors: Columns
    run: int
    reset: int
    checkpoint: int | None
    start: int | None
    course: Columns
    """Two trials that differ in these went different ways."""
    marks: Mapping[Role, int]


@dataclass(frozen=True, eq=False, kw_only=True)
class Sheet:
    origin: str
    """The file, as messages name it."""
    header: tuple[str, ...]
    """The column names as written. Columns are referred to by position, as names may repeat."""
    frame: pl.DataFrame
    """Every cell as text, whatever type the format gave it."""
    numbers: Indices
    """Each row's number, for `describe`."""
    describe: Callable[[int], str] = "row {}".format
    remarks: tuple[str, ...] = ()
    """What to tell the reader. Each continues a sentence after the file's name."""
    outcome: int | None = None
    """The outcome's column, where the format fixes it. Every row is then one trial."""
    one_checkpoint: bool = False
    """Whether the format says that the same checkpoint served all tasks."""
    benchmark_seed: int | None = None
    """A seed that, with its number, chose each reset."""
    study: StudyColumns | None = None
    _texts: dict[tuple[int, bool], pl.Series] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def notes(self) -> tuple[str, ...]:
        """The remarks as whole sentences."""
        return tuple(f"{self.origin}: {remark}" for remark in self.remarks)

    def text(self, column: int) -> pl.Series:
        """The column as it is shown. A missing value is blank."""
        if (column, False) not in self._texts:
            self._texts[column, False] = mapped(self.frame.to_series(column).fill_null(""), tidy)
        return self._texts[column, False]

    def labels(self, column: int) -> pl.Series:
        """The column with all spellings of a label made one."""
        if (column, True) not in self._texts:
            self._texts[column, True] = mapped(self.text(column), label_key)
        return self._texts[column, True]

    def values(self, column: int) -> list[str]:
        """The distinct labels, without the blank."""
        return [label for label in self.labels(column).unique(maintain_order=True) if label]

    def blank(self, column: int) -> Mask:
        return (self.text(column) == "").to_numpy()

    def matches(self, column: int, test: Callable[[str], object]) -> Mask:
        """The rows whose label passes the test."""
        return mapped(self.labels(column), lambda label: bool(test(label)), pl.Boolean).to_numpy()

    def parsed(self, column: int, parse: Callable[[str], float]) -> Floats:
        return mapped(self.text(column), lambda text: float(parse(text)), pl.Float64).to_numpy()

    def groups(self, columns: Iterable[int]) -> Indices:
        """For each row, the first row that has its labels in all the columns."""
        labels = pl.DataFrame({str(column): self.labels(column) for column in columns})
        if not labels.width:
            return np.zeros(len(self), dtype=np.int64)
        first = pl.col("row").first().over(labels.columns).cast(pl.Int64)
        return labels.with_row_index("row").select(first).to_series().to_numpy()

    def distinct(self, columns: Iterable[int]) -> int:
        labels = pl.DataFrame({str(column): self.labels(column) for column in columns})
        return distinct(labels, *labels.columns)

    def splits(self, column: int, others: Columns) -> bool:
        """Whether the column tells rows apart that agree in all the others."""
        return self.distinct((*others, column)) > self.distinct(others)

    def repeats(self, columns: Columns) -> bool:
        """Whether some rows agree in all the columns."""
        return self.distinct(columns) < len(self)

    def any(self, masks: Iterable[Mask]) -> Mask:
        found: Mask = np.logical_or.reduce([np.zeros(len(self), dtype=bool), *masks])
        return found

    def name(self, column: int) -> str:
        return quoted(self.header[column]) if self.header[column] else f"number {column + 1}"

    def names(self, columns: Iterable[int]) -> str:
        return listing(map(self.name, columns))

    def cell(self, column: int, row: int) -> str:
        return f"{quoted(self.text(column)[row])} in column {self.name(column)}"

    @cached_property
    def plain_names(self) -> tuple[str, ...]:
        return tuple(map(plain_name, self.header))

    def lookup(self, name: str) -> int | None:
        """The column that a flag names, in any letter case and with or without its unit."""
        spellings = (
            (self.header, tidy(name)),
            (map(name_key, self.header), name_key(name)),
            (self.plain_names, name_key(name)),
        )
        for names, wanted in spellings:
            if found := [column for column, text in enumerate(names) if text and text == wanted]:
                return self._only(found)
        return None

    def find(self, name: str, flag: str) -> int:
        if (column := self.lookup(name)) is None:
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
        return listing(map(self.describe, self.numbers[rows].tolist()), MOST_PLACES_LISTED)

    def fault(self, rows: Mask, explain: str | Callable[[int], str]) -> None:
        """Stop at the first of the rows, if there is one."""
        if rows.any():
            row, others = int(rows.argmax()), int(rows.sum()) - 1
            more = f" The fault recurs in {counted(others, 'more row')}." if others else ""
            problem = explain if isinstance(explain, str) else explain(row)
            raise InputError(f"{self.origin}, {self.place(row)}: {problem}{more}")

    def refuse(self, column: int, rows: Mask, problem: str) -> None:
        """As `fault`, with a problem that continues a sentence about the row's value."""
        self.fault(rows, lambda row: f"{self.cell(column, row)} {problem}")

    def column_fault(self, column: int, problem: str) -> InputError:
        return InputError(f"{self.origin}: column {self.name(column)} {problem}")

    def keep(self, rows: Mask) -> "Sheet":
        if rows.all():
            return self
        kept = replace(self, frame=self.frame.filter(rows), numbers=self.numbers[rows])
        kept._texts.update((key, texts.filter(rows)) for key, texts in self._texts.items())
        return kept

    def noting(self, *remarks: str) -> "Sheet":
        """The same sheet with more to say."""
        noted = replace(self, remarks=(*self.remarks, *remarks))
        noted._texts.update(self._texts)
        return noted

    def set_aside(self, rows: Mask, reason: str) -> "Sheet":
        if not rows.any():
            return self
        return self.keep(~rows).noting(f"set aside {self.places(rows)}: {reason}.")


def sheet_of(origin: str, columns: Iterable[tuple[str, pl.Series]], first_row: int = 0) -> Sheet:
    """Named columns of any type as a sheet. A struct's fields become `name.field`."""
    named = [pair for name, series in columns for pair in _as_texts(name, series)]
    frame = pl.DataFrame({str(position): series for position, (_, series) in enumerate(named)})
    header = tuple(tidy(name) for name, _ in named)
    limits.check_shape(*frame.shape, origin)
    return Sheet(
        origin=origin, header=header, frame=frame, numbers=np.arange(len(frame)) + first_row
    )


def _as_texts(name: str, series: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    if series.dtype == pl.Struct:
        for part in series.struct.unnest():
            yield from _as_texts(f"{name}.{part.name}", part)
    elif series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object, pl.Duration):
        empty = series.list.len() == 0 if series.dtype == pl.List else False
        yield (
            name,
            pl.select(pl.when(~(series.is_null() | empty)).then(pl.lit(NO_SINGLE_VALUE)))[:, 0],
        )
    else:
        yield name, (series.fill_nan(None) if series.dtype.is_float() else series).cast(pl.String)
