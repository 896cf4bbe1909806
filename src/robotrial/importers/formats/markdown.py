"""Tables in Markdown. Each is named by the heading above it."""

import re
from itertools import islice

import numpy as np
import polars as pl

from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers.formats.file import File
from robotrial.importers.formats.header import ROWS_SEARCHED, choose_table, table_below
from robotrial.importers.sheet import Sheet
from robotrial.importers.spelling import quoted

_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]+\s*")  # The line below a table's column names.


def read(file: File) -> Sheet | None:
    if file.suffix not in (".md", ".markdown", ".txt"):
        return None
    lines = enumerate(islice(file.lines(), limits.MARKDOWN_BYTES.most), start=1)
    if (rule := next((number for number, line in lines if _RULE.fullmatch(line)), None)) is None:
        return None
    limits.MARKDOWN_BYTES.check(file.path.stat().st_size, file.origin)
    if not (tables := _tables("".join(file.lines()))):
        raise InputError(
            f"{file.path}, line {rule}: these dashes begin no Markdown table. Put the column "
            "names on the line above, with as many cells, and outside any code block."
        )
    tops = {name: list(islice(rows.values(), ROWS_SEARCHED)) for name, rows in tables.items()}
    name = choose_table(file, tops, "table")
    (_, header), *body = tables.pop(name).items()
    body = [(line, row) for line, row in body if any(row)]
    schema = {str(column): pl.String for column in range(len(header))}
    frame = pl.DataFrame([row for _, row in body], schema=schema, orient="row")
    origin = f"{file.path}, table {quoted(name)}" if tables else file.origin
    numbers = np.array([line for line, _ in body])
    sheet = table_below(origin, [header], frame, numbers, "line {}".format)
    others = ", ".join(map(quoted, tables))
    return sheet.noting(f"other tables are not used: {others}.") if tables else sheet


def _tables(text: str) -> dict[str, dict[int, list[str]]]:
    """Each table's rows by their line numbers, without emphasis or links."""
    from markdown_it import MarkdownIt

    tables: dict[str, dict[int, list[str]]] = {}
    rows: dict[int, list[str]] = {}
    heading, within = "", ""
    for token in MarkdownIt("commonmark").enable("table").parse(text):
        if token.type == "table_open":
            number = len(tables) + 1
            rows = tables[
                f"{heading} {number}".strip() if heading in (*tables, "") else heading
            ] = {}
        elif token.type == "inline" and token.map:
            parts = (c.content for c in token.children or () if c.type in ("text", "code_inline"))
            if within in ("th_open", "td_open"):
                rows.setdefault(token.map[0] + 1, []).append("".join(parts))
            elif within == "heading_open":
                heading = "".join(parts)
        within = token.type
    return tables
