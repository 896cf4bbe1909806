"""Prose and tables as lines of a given width. Text is wrapped at spaces, and never cut."""

from collections.abc import Iterator, Sequence

import rich.table
from rich.box import Box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.text import Text

from robotrial.report.document import Column, Table

GAP = 2
INDENT = "  "
NARROWEST_TEXT = 16  # characters; wrapped prose is hard to read below this

# Stands for a space at which Rich must not break. It breaks at a no-break space too, and
# `printable` keeps this non-character out of every document.
_GLUE = "\uffff"
_RULE_UNDER_HEADER = Box("    \n    \n -  \n    \n    \n    \n    \n    \n", ascii=True)


def wrap(text: str, width: int, indent: str = "", hanging: str | None = None) -> list[str]:
    """The text as lines. A word too long for one overflows it, so that it can be copied."""
    lines, line, empty = [], indent, True
    for word in text.split(" "):
        if not empty and cell_len(line) + 1 + cell_len(word) > width:
            lines.append(line)
            line, empty = indent if hanging is None else hanging, True
        line, empty = line + ("" if empty else " ") + word, False
    return [*lines, line]


def table_lines(table: Table, width: int) -> Iterator[str]:
    """The table as Rich draws it. One that is too wide goes on below, with its names repeated."""
    for position, part in enumerate(_parts(table, width)):
        if position:
            yield ""
        yield from _drawn(part, _widths(part, width))


def _parts(table: Table, width: int) -> Iterator[Sequence[Column]]:
    if _fits(table.columns, width):
        yield table.columns
        return
    count = sum(column.kind == "name" for column in table.columns)
    names = [_joined(table.columns[:count])] if count else []
    part: list[Column] = []
    for column in table.columns[count:]:
        if part and not _fits([*names, *part, column], width):
            yield [*names, *part]
            part = []
        part.append(column)
    yield [*names, *part]


def _joined(names: Sequence[Column]) -> Column:
    rows = zip(*(column.cells for column in names), strict=True)
    return Column(", ".join(c.header for c in names), tuple(map(", ".join, rows)), "name")


def _fits(columns: Sequence[Column], width: int) -> bool:
    return sum(map(_narrowest, columns)) + GAP * (len(columns) - 1) <= width


def _widest(column: Column) -> int:
    return max(map(cell_len, (*column.header.split(" "), *column.cells)))


def _narrowest(column: Column) -> int:
    pieces = (piece for cell in column.cells for piece in column.pieces(cell))
    readable = 0 if column.kind == "number" else min(_widest(column), NARROWEST_TEXT)
    return max(readable, *map(cell_len, (*column.header.split(" "), *pieces)))


def _widths(columns: Sequence[Column], width: int) -> list[int]:
    """Each column's width. Left to itself, Rich would cut a number to make a table fit."""
    room = width - GAP * (len(columns) - 1)
    widths, least = list(map(_widest, columns)), list(map(_narrowest, columns))
    with_headers = [max(w, cell_len(c.header)) for w, c in zip(widths, columns, strict=True)]
    if sum(with_headers) <= room:
        return with_headers
    for i in sorted(range(len(columns)), key=lambda i: least[i] - widths[i]):
        excess = max(0, sum(widths) - room)
        widths[i] = max(least[i], widths[i] - excess)
    return widths


def _drawn(columns: Sequence[Column], widths: Sequence[int]) -> Iterator[str]:
    grid = rich.table.Table(
        box=_RULE_UNDER_HEADER, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for column, width in zip(columns, widths, strict=True):
        side: JustifyMethod = "right" if column.kind == "number" else "left"
        grid.add_column(Text(column.header), width=width, justify=side, overflow="fold")
    for row in zip(*([_glued(c, cell) for cell in c.cells] for c in columns), strict=True):
        grid.add_row(*row)
    console = Console(width=sum(widths) + GAP * len(widths), height=1, legacy_windows=False)
    for line in console.render_lines(grid, pad=False):
        yield "".join(segment.text for segment in line).replace(_GLUE, " ").rstrip()


def _glued(column: Column, cell: str) -> Text:
    return Text(" ".join(piece.replace(" ", _GLUE) for piece in column.pieces(cell)).strip())
