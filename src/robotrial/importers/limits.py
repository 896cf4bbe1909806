"""How much `score` reads. Each limit is far above real evaluations, and is checked early."""

from dataclasses import dataclass

from robotrial.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    mend: str

    def check(self, amount: int, where: str) -> None:
        if amount > self.most:
            raise InputError(
                f"{where}: more than the limit of {self.most:,} {self.unit}. {self.mend}"
            )


_TRIM = "Keep one row a trial, and only the columns that the analysis needs."

FILE_BYTES = Limit(2_000_000_000, "bytes", _TRIM)
JSON_BYTES = Limit(400_000_000, "bytes of JSON", "Save the trials as CSV or Parquet.")
MARKDOWN_BYTES = Limit(2_000_000, "bytes of Markdown", "Save the table as CSV.")
LINE = Limit(4_000_000, "characters in a line", _TRIM)
NESTING = Limit(20, "levels of nesting", "Write one flat record a trial.")
ROWS = Limit(10_000_000, "rows", "Sum the trials to one row of counts a run.")
COLUMNS = Limit(2_000, "columns", _TRIM)
VALUES = Limit(150_000_000, "values (rows times columns)", _TRIM)
SHEET_VALUES = Limit(
    40_000_000, "values (rows times columns)", "Clear stray cells, or save the table as CSV."
)
CELLS = Limit(
    5_000, "cells", "Check that each factor names conditions, not trials, or narrow with --where."
)
RUNS = Limit(100_000, "training runs", "If the run column numbers trials, pass it as --reset.")
GAPS = Limit(
    1_000_000,
    "combinations of run and reset that have no row",
    "The runs of a cell must meet the same resets: check --run and --reset.",
)
TOTALS = Limit(2_000, "total rows", "Delete them: they are only checked, never used.")
TRIALS = Limit(1_000_000_000, "trials in one count", "Check the number.")


def check_shape(rows: int, columns: int, where: str) -> None:
    ROWS.check(rows, where)
    COLUMNS.check(columns, where)
    VALUES.check(rows * columns, where)
