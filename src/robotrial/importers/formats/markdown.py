"""Tables in Markdown. Each is named by the heading above it."""

import re
from itertools import islice

from robotrial.errors import InputError
from robotrial.importers import limits
from robotrial.importers.formats.file import File, Format
from robotrial.importers.formats.header import grid_of, table_in
from robotrial.importers.sheet import Sheet

_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]+\s*")  # The line below a table's column names.
_STYLE = re.compile(r"</?(b|strong|i|em|u|ins|code|span|a)( [^>]*)?>")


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
    grids = {
        name: grid_of(((line, row) for line, row in rows.items() if any(row)), file.origin)
        for name, rows in tables.items()
    }
    return table_in(file, grids, row="line")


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
            # Other HTML stays, so that 9/10<sup>1</sup> does not become 9/101.
            parts = (
                child.content
                for child in token.children or ()
                if not _STYLE.fullmatch(child.content)
            )
            if within in ("th_open", "td_open"):
                rows.setdefault(token.map[0] + 1, []).append("".join(parts))
            elif within == "heading_open":
                heading = "".join(parts)
        within = token.type
    return tables


FORMAT = Format(read)
