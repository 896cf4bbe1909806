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
    """Where one grid is too wide, each name gets a line of its own above its values."""
    names = sum(column.kind == "name" for column in table.columns)
    if widths := _widths(table.columns, width):
        yield from _grid(table.columns, widths)
        return
    above = [wrap(", ".join(row[:names]), width) for row in table.rows]
    room = width - len(INDENT)
    for position, part in enumerate(_parts(table.columns[names:], room)):
        if position:
            yield ""
        yield from _grid(part, _widths(part, room) or _limits(part)[1], above)


def _parts(columns: Sequence[Column], width: int) -> Iterator[Sequence[Column]]:
    """As many columns as fit, then the rest in further grids."""
    start = 0
    for end in range(1, len(columns)):
        if not _widths(columns[start : end + 1], width):
            yield columns[start:end]
            start = end
    yield columns[start:]


def _breakable(column: Column, cell: str) -> str:
    return " ".join(piece.replace(" ", GLUE) for piece in column.pieces(cell))


def _limits(columns: Sequence[Column]) -> tuple[list[int], list[int]]:
    """The width that each column's cells would like, and the least that they can do with."""
    fulls, floors = [], []
    for column in columns:
        header = max(map(cell_len, column.header.split(" ")))
        full = max(header, *map(cell_len, column.cells))
        words = (word for cell in column.cells for word in _breakable(column, cell).split(" "))
        floor = 0 if column.kind == "number" else min(full, NARROWEST_TEXT)
        fulls.append(full)
        floors.append(max(header, floor, *map(cell_len, words)))
    return fulls, floors


def _widths(columns: Sequence[Column], width: int) -> list[int] | None:
    """Each column's width, taking from those that can wrap; None if that is not enough."""
    widths, floors = _limits(columns)
    room = width - GAP * (len(columns) - 1)
    if sum(floors) > room:
        return None
    while sum(widths) > room:
        widest = max(range(len(widths)), key=lambda i: widths[i] - floors[i])
        widths[widest] = max(floors[widest], widths[widest] - (sum(widths) - room))
    # Several columns whose every cell has two parts break alike, so that a row reads across.
    split = [i for i, c in enumerate(columns) if _always_splits(c)]
    if len(split) > 2 and any(widths[i] < max(map(cell_len, columns[i].cells)) for i in split):
        widths = [floors[i] if i in split else width for i, width in enumerate(widths)]
    whole = [max(w, cell_len(c.header)) for w, c in zip(widths, columns, strict=True)]
    return whole if sum(whole) <= room else widths


def _always_splits(column: Column) -> bool:
    return column.kind == "number" and all(len(column.pieces(c)) == 2 for c in column.cells)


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
