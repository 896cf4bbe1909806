"""Tables with typed columns: Parquet files, Polars and pandas frames, and lists of outcomes."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import tidy


def read_parquet(path: Path) -> Sheet:
    try:
        scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        rows = scan.select(pl.len()).collect().item()
        limits.check_shape(rows, len(scan.collect_schema()), str(path))
        return _sheet(str(path), scan.collect(), first_row=1)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{path} cannot be read as Parquet ({str(error).splitlines()[0]}). Write it again."
        ) from None


def read_frame(origin: str, frame: Any) -> Sheet:
    """Rows are numbered from 0, as both libraries do."""
    if isinstance(frame, pl.LazyFrame):
        frame = _collected(origin, frame)
    limits.check_shape(len(frame), len(frame.columns), origin)
    if isinstance(frame, pl.DataFrame):
        return _sheet(origin, frame, first_row=0)
    # Polars' own conversion needs pyarrow, and refuses columns of mixed types.
    index = [(name, frame.index.get_level_values(name)) for name in frame.index.names if name]
    named = [*(pair for pair in index if pair[0] not in frame.columns), *frame.items()]
    columns = [_texts(column) for _, column in named]
    return Sheet(
        origin=origin,
        header=tuple(tidy(str(name)) for name, _ in named),
        frame=pl.DataFrame({str(position): column for position, column in enumerate(columns)}),
        numbers=np.arange(len(frame)),
    )


def _collected(origin: str, frame: pl.LazyFrame) -> pl.DataFrame:
    try:
        return frame.collect()
    except (pl.exceptions.PolarsError, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{origin} cannot be collected ({reason}). Mend its query.") from error


def read_outcomes(origin: str, outcomes: Any) -> Sheet:
    """A list of outcomes, or a mapping from each reset to its outcome."""
    limits.ROWS.check(len(outcomes), origin)
    if isinstance(outcomes, Mapping):
        columns = {"reset": _texts(outcomes), "outcome": _texts(outcomes.values())}
    else:
        columns = {"outcome": _texts(outcomes)}
    return Sheet(
        origin=origin,
        header=tuple(columns),
        frame=pl.DataFrame(columns),
        numbers=np.arange(len(outcomes)),
        describe="item {}".format,
    )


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


def _sheet(origin: str, frame: pl.DataFrame, first_row: int) -> Sheet:
    fields = [field for series in frame for field in _flattened(origin, series, series.name, 0)]
    limits.check_shape(len(frame), len(fields), origin)
    return Sheet(
        origin=origin,
        header=tuple(tidy(name) for name, _ in fields),
        frame=pl.DataFrame({str(position): series for position, (_, series) in enumerate(fields)}),
        numbers=np.arange(len(frame)) + first_row,
    )


def _flattened(
    origin: str, series: pl.Series, name: str, depth: int
) -> Iterable[tuple[str, pl.Series]]:
    limits.NESTING.check(depth, origin)
    if isinstance(series.dtype, pl.Struct):
        for field in series.struct.unnest():
            yield from _flattened(origin, field, f"{name}.{field.name}", depth + 1)
    else:
        yield name, series
