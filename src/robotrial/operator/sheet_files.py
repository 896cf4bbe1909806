"""Rows of text as a CSV file, or as a workbook that prints and can be filled in."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import xlsxwriter

from robotrial.errors import joined
from robotrial.importers.spelling import FORMULA
from robotrial.operator.desk import Desk
from robotrial.protocol.metrics import SECONDS

KINDS = (".csv", ".xlsx")
RULES = "rubric"  # the name of the second worksheet
STAGE, MODE = "stage completed", "failure mode"
NO_STAGE = "none"
WIDTHS = {"outcome": 12, STAGE: 18, MODE: 22, "reason": 28, "note": 40}  # characters
SPARE_ROWS = 8  # ruled and empty, for replacements
ROW_HEIGHT = 24  # points: room for handwriting
WIDEST = 36  # characters
RULES_WIDTH = 70  # characters

Rows = Sequence[dict[str, str]]


def is_timed(desk: Desk) -> bool:
    """Whether the study reports its trials' times, so that a sheet must ask for them."""
    return SECONDS in desk.history.current.protocol.secondary_metrics


def csv_file(rows: Rows) -> bytes:
    """The rows as a CSV file that Excel opens correctly."""
    buffer = io.StringIO()
    lines = (rows[0], *(row.values() for row in rows))
    csv.writer(buffer).writerows(map(_guarded, line) for line in lines)
    text = buffer.getvalue()
    # Without a byte-order mark, Excel reads UTF-8 in the local code page.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _guarded(text: str) -> str:
    return f"'{text}" if re.match(FORMULA, text) else text


def workbook(rows: Rows, heading: str, desk: Desk | None = None) -> bytes:
    """The rows as an Excel workbook. With a desk's rules, it is a sheet to fill in."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        spare = [dict.fromkeys(rows[0], "")] * (SPARE_ROWS if desk else 0)
        table = _table(book, [*rows, *spare])
        if desk:
            for name, source in _rules(book, desk).items():
                column = list(rows[0]).index(name)
                offer = {"validate": "list", "source": source, "show_error": False}
                table.data_validation(1, column, len(rows) + SPARE_ROWS, column, offer)
        for page in book.worksheets():
            page.set_paper(9)  # A4
            page.fit_to_pages(1, 0)
            page.set_header(f"&L{heading}&RPage &P of &N")
    return buffer.getvalue()


def _table(book: Any, rows: Rows) -> Any:
    # In a cell of the format "@", whatever is typed stays text.
    look = {"num_format": "@", "valign": "vcenter", "text_wrap": True}
    plain, ruled = book.add_format(look), book.add_format(look | {"border": 1})
    bold = book.add_format(look | {"border": 1, "bold": True, "bg_color": "#E7EAED"})
    page, heights = book.add_worksheet("trials"), [ROW_HEIGHT] * len(rows)
    for column, name in enumerate(rows[0]):
        longest = max(len(name), *(len(row[name]) for row in rows))
        width = WIDTHS.get(name, min(longest + 4, WIDEST))
        page.set_column(column, column, width, plain)
        page.write_string(0, column, name, bold)
        for index, row in enumerate(rows):
            _write(page, index + 1, column, row[name], ruled)
            heights[index] = max(heights[index], _height(row[name], width))
    for index, height in enumerate(heights):
        page.set_row(index + 1, height)
    page.freeze_panes(1, 1)
    page.repeat_rows(0)
    page.set_landscape()
    page.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    return page


def _write(page: Any, row: int, column: int, text: str, look: Any) -> None:
    """`write` would make formulas and links of some texts."""
    (page.write_string if text else page.write_blank)(row, column, text, look)


def _height(text: str, width: int) -> int:
    return 15 * sum(len(line) // (width - 3) + 1 for line in text.split("\n")) + 3


def _rules(book: Any, desk: Desk) -> dict[str, object]:
    """Write the page of rules. Gives the choices that each column offers, most of them from it."""
    page = book.add_worksheet(RULES)
    page.set_column(0, 0, RULES_WIDTH)
    looks = [book.add_format({"text_wrap": True, "valign": "top", "bold": b}) for b in (0, 1)]
    outcomes = ["success", "failure", *(["excluded"] if desk.operator.exclusions else [])]
    choices: dict[str, object] = {"outcome": outcomes}
    row = 0
    for heading, lines, column in _rule_parts(desk):
        if not lines:
            continue
        if column:
            choices[column] = f"={RULES}!$A${row + 2}:$A${row + 1 + len(lines)}"
        for position, text in enumerate((heading, *lines, "")):
            _write(page, row, 0, text, looks[position == 0])
            page.set_row(row, _height(text, RULES_WIDTH))
            row += 1
    return choices


def _rule_parts(desk: Desk) -> Iterator[tuple[str, Sequence[str], str | None]]:
    """Each heading with its lines, and the column whose choices those are."""
    operator, stages = desk.operator, desk.grading.stages
    limit = [f"Time limit: {operator.time_limit_s:g} s."] if operator.time_limit_s else []
    yield f"Rubric, version {operator.rubric_version}", [operator.rubric, *limit], None
    described = [f"{n}. {name}: {text}" for n, (name, text) in enumerate(stages.items(), 1)]
    yield "Stages", described, None
    yield "Confirm at each sitting", operator.confirm, None
    yield "Filling in the sheet", list(_steps(desk)), None
    yield f"To write under {STAGE}", [NO_STAGE, *stages] if stages else [], STAGE
    yield "Failure modes", operator.failure_modes, MODE
    yield "Reasons for exclusion", operator.exclusions, "reason"


def _steps(desk: Desk) -> Iterator[str]:
    operator = desk.operator
    yield "Run the trials in order. Write success or failure under outcome."
    if desk.grading.stages:
        yield "For a failure, write the last stage that the robot completed, or its number."
    if operator.failure_modes:
        yield "For a failure, you may also write one of the failure modes below."
    if operator.counters:
        yield f"With every outcome, write the count of {joined(operator.counters)}, even 0."
    if is_timed(desk):
        yield f"With every outcome, write how long the trial took under {SECONDS}."
    if operator.exclusions:
        yield "For a reason listed below, write excluded, with the reason and a note."
    if operator.exclusions and operator.replace_excluded:
        yield (
            "Then run the same placement again at once, under the code in the replacement column. "
            "Write that code and its outcome in a new row."
        )
    if desk.progress.may_stop_early:
        yield "The study may end early. Import the sheet after each block or day to find out."
