"""Rows of text as a CSV file, or as a workbook that prints and can be filled in."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import xlsxwriter

from robotrial.importers.spelling import FORMULA
from robotrial.protocol.operator import Operator

KINDS = (".csv", ".xlsx")
RULES = "rubric"  # the name of the second worksheet
TO_FILL = {"outcome": 12, "reason": 28, "note": 40}  # with their widths, in characters
SPARE_ROWS = 8  # ruled and empty, for replacements
ROW_HEIGHT = 24  # points: room for handwriting
WIDEST = 36  # characters
RULES_WIDTH = 70  # characters

Rows = Sequence[dict[str, str]]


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


def workbook(rows: Rows, heading: str, operator: Operator | None = None) -> bytes:
    """The rows as an Excel workbook. With an operator's rules, it is a sheet to fill in."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        spare = [dict.fromkeys(rows[0], "")] * (SPARE_ROWS if operator else 0)
        table = _table(book, [*rows, *spare])
        if operator:
            _rules(book, operator)
            _offer_choices(table, list(rows[0]), len(rows) + SPARE_ROWS, operator)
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
        width = TO_FILL.get(name, min(longest + 4, WIDEST))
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


def _rules(book: Any, operator: Operator) -> None:
    page = book.add_worksheet(RULES)
    page.set_column(0, 0, RULES_WIDTH)
    looks = [book.add_format({"text_wrap": True, "valign": "top", "bold": b}) for b in (0, 1)]
    for row, (text, is_heading) in enumerate(_rule_lines(operator)):
        _write(page, row, 0, text, looks[is_heading])
        page.set_row(row, _height(text, RULES_WIDTH))


def _rule_lines(operator: Operator) -> Iterator[tuple[str, bool]]:
    """The reasons for exclusion come last, where the list of choices looks for them."""
    steps = ["Run the trials in order. Write success or failure under outcome."]
    if operator.exclusions:
        steps.append("For a reason listed below, write excluded, with the reason and a note.")
    if operator.exclusions and operator.replace_excluded:
        steps.append(
            "Then run the same placement again at once, under the code in the replacement column. "
            "Write that code and its outcome in a new row."
        )
    limit = [f"Time limit: {operator.time_limit_s:g} s."] if operator.time_limit_s else []
    parts = {
        f"Rubric, version {operator.rubric_version}": [operator.rubric, *limit],
        "Confirm at each sitting": operator.confirm,
        "Filling in the sheet": steps,
        "Reasons for exclusion": operator.exclusions,
    }
    for heading, lines in parts.items():
        if lines:
            yield from ((heading, True), *((line, False) for line in lines), ("", False))


def _offer_choices(page: Any, header: list[str], rows: int, operator: Operator) -> None:
    choices: dict[str, object] = {"outcome": ["success", "failure"]}
    if operator.exclusions:
        last = len(list(_rule_lines(operator))) - 1
        choices = {
            "outcome": ["success", "failure", "excluded"],
            "reason": f"={RULES}!$A${last - len(operator.exclusions) + 1}:$A${last}",
        }
    for name, source in choices.items():
        column = header.index(name)
        offer = {"validate": "list", "source": source, "show_error": False}
        page.data_validation(1, column, rows, column, offer)
