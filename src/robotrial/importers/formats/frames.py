"""Tables with typed columns: Parquet files, Polars and pandas frames, and lists of outcomes."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers.formats.file import File, Format
from robotrial.importers.sheet import Sheet, sheet_of


@contextmanager
def polars_faults(problem: str, mend: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{problem} ({reason}). {mend}") from None


def read_parquet(file: File) -> Sheet | None:
    if file.suffix not in (".parquet", ".pq"):
        return None
    with polars_faults(f"{file.origin} cannot be read as Parquet", "Write it again."):
        scan = pl.scan_parquet(file.path.resolve(), glob=False, hive_partitioning=False)
        rows = scan.select(pl.len()).collect().item()
        limits.check_shape(rows, len(scan.collect_schema()), file.origin)
        return sheet_of(file.origin, scan.collect().to_dict().items(), first_row=1)


def read_frame(origin: str, frame: Any) -> Sheet:
    """Rows are numbered from 0, as both libraries do."""
    if isinstance(frame, pl.LazyFrame):
        with polars_faults(f"{origin} cannot be collected", "Mend its query."):
            frame = frame.collect()
    limits.check_shape(len(frame), len(frame.columns), origin)
    if isinstance(frame, pl.DataFrame):
        return sheet_of(origin, frame.to_dict().items())
    # Polars' own conversion needs pyarrow, and refuses columns of mixed types.
    index = [(name, frame.index.get_level_values(name)) for name in frame.index.names if name]
    named = [*(pair for pair in index if pair[0] not in frame.columns), *frame.items()]
    return sheet_of(origin, ((str(name), _texts(column)) for name, column in named))


def read_outcomes(origin: str, outcomes: Any) -> Sheet:
    """A list of outcomes, or a mapping from each reset to its outcome."""
    limits.ROWS.check(len(outcomes), origin)
    keyed = isinstance(outcomes, Mapping)
    columns = {"reset": outcomes, "outcome": outcomes.values()} if keyed else {"outcome": outcomes}
    sheet = sheet_of(origin, ((name, _texts(values)) for name, values in columns.items()))
    return replace(sheet, describe="item {}".format)


def as_text(value: object) -> str:
    """A Python value as a table would hold it. None and NaN are blank."""
    if value is None or (isinstance(value, float | np.floating) and math.isnan(value)):
        return ""
    return str(value).encode(errors="replace").decode()


def _texts(values: Any) -> pl.Series:
    if hasattr(values, "isna"):  # pandas has missing values of its own.
        values = (None if gap else v for v, gap in zip(values.tolist(), values.isna(), strict=True))
    elif hasattr(values, "tolist"):  # The items of a tensor are tensors.
        values = values.tolist()
    return pl.Series([as_text(value) for value in values], dtype=pl.String)


FORMAT = Format(read_parquet)
