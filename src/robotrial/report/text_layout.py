"""Tables as lines of a given width. Text is wrapped at spaces, and never cut."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len

from robotrial.report.document import Column, Table

GAP = 2
INDENT = "  "
NARROWEST_TEXT = 30  # columns; wrapped prose is hard to read below this
GLUE = "\N{NO-BREAK SPACE}"


def wrap(text: str, width: int, indent: str = "", hanging: str | None = None) -> list[str]:
    """A word that is longer than a line overflows it, so that it can be copied in one piece."""
    lines, line, empty = [], indent, True
    for word in text.split(" "):
        if not empty and cell_len(line) + 1 + cell_len(word) > width:
            lines.append(line)
            line, empty = indent if hanging is None else hanging, True
        line, empty = line + ("" if empty else " ") + word, False
    return [*lines, line]


def pad(text: str, width: int, *, right: bool = False) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


def table_lines(table: Table, width: int) -> Iterator[str]:
    """The first layout that fits: a grid, a grid with each name above its row, or a list."""
    names = [column for column in table.columns if column.kind == "name"]
    values = table.columns[len(names) :]
    if widths := _widths(table.columns, width):
        yield from _grid(table.columns, widths)
    elif values and (widths := _widths(values, width - len(INDENT))):
        yield from _grid(values, widths, above=_names(names, width))
    else:
        for row, name in enumerate(_names(names, width)):
            yield from name
            for column in values:
                if column.cells[row]:
                    yield from wrap(
                        f"{column.header}: {column.cells[row]}", width, INDENT, INDENT * 2
                    )


def _names(columns: Sequence[Column], width: int) -> list[list[str]]:
    rows = zip(*(column.cells for column in columns), strict=True)
    return [wrap(", ".join(row), width) for row in rows]


def _breakable(column: Column, cell: str) -> str:
    return " ".join(piece.replace(" ", GLUE) for piece in column.pieces(cell))


def _widths(columns: Sequence[Column], width: int) -> list[int] | None:
    """Each column's width, taking from the widest that can wrap; None if that is not enough."""
    widths, floors = [], []
    for column in columns:
        header = max(map(cell_len, column.header.split(" ")))
        full = max(header, *map(cell_len, column.cells))
        words = (word for cell in column.cells for word in _breakable(column, cell).split(" "))
        floor = {"number": 0, "name": full}.get(column.kind, min(full, NARROWEST_TEXT))
        widths.append(full)
        floors.append(max(header, floor, *map(cell_len, words)))
    room = width - GAP * (len(columns) - 1)
    if sum(floors) > room:
        return None
    while sum(widths) > room:
        widest = max(range(len(widths)), key=lambda i: widths[i] - floors[i])
        widths[widest] = max(floors[widest], widths[widest] - (sum(widths) - room))
    whole = [max(w, cell_len(c.header)) for w, c in zip(widths, columns, strict=True)]
    return whole if sum(whole) <= room else widths


def _grid(
    columns: Sequence[Column], widths: Sequence[int], above: Sequence[list[str]] = ()
) -> Iterator[str]:
    def lines(cells: Sequence[str]) -> Iterator[str]:
        for parts in zip_longest(*map(wrap, cells, widths), fillvalue=""):
            padded = (
                pad(part, width, right=column.kind == "number")
                for part, width, column in zip(parts, widths, columns, strict=True)
            )
            yield (INDENT * bool(above) + (" " * GAP).join(padded)).replace(GLUE, " ").rstrip()

    yield from lines([column.header for column in columns])
    yield from lines(["-" * width for width in widths])
    for row in range(len(columns[0].cells)):
        if above:
            yield from above[row]
        yield from lines([_breakable(column, column.cells[row]) for column in columns])
