"""A table as LaTeX with booktabs rules."""

from collections.abc import Sequence

from robotrial.report.document import Column, Table
from robotrial.report.formats.latex_text import LONGEST_WORD, environment, escape, escape_code

# Widths are in characters of the tables' type size.
LINE = 116  # across 17 cm
GAP = 2
EM = 0.48  # a character's mean width
COMFORTABLE_TEXT = 32
LONGEST_FLOAT = 40  # lines; a longer table has to break across pages

_SIZE = r"\footnotesize\setlength{\tabcolsep}{4pt}"
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"


def latex_table(table: Table, placement: str) -> str:
    widths = _widths(table.columns)
    layout = f"{{@{{}}{''.join(map(_column, table.columns, widths))}@{{}}}}"
    header = [r"\toprule", _row(list(map(_header, table.columns))), r"\midrule"]
    rows = [_row(list(map(_cell, table.columns, row))) for row in table.rows]
    if _height(table, widths) > len(rows):  # Without space, wrapped rows run into each other.
        rows = [f"{row}\n\\addlinespace[2pt]" for row in rows[:-1]] + rows[-1:]
    title, label = escape(table.title), rf"\label{{tab:{table.name}}}"
    notes = escape(" ".join(table.notes))
    notes = rf"\par\smallskip{{\raggedright {notes}\par}}" if notes else ""
    if _height(table, widths) <= LONGEST_FLOAT:
        grid = environment("tabular", [*header, *rows, r"\bottomrule"], layout)
        caption = rf"\centering\caption{{{title}}}{label}\smallskip"
        lines = [caption, _SIZE, f"{_SHRINK_TO_FIT}{{%\n{grid}}}", notes]
        return environment("table", lines, placement)
    first = [rf"\caption{{{title}}}{label}\\", *header, r"\endfirsthead"]
    later = [rf"\caption[]{{{title} (continued)}}\\", *header, r"\endhead"]
    grid = environment("longtable", [*first, *later, r"\bottomrule\endfoot", *rows], layout)
    return f"{{{_SIZE}\n{grid}\n{notes}}}"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _header(column: Column) -> str:
    if column.kind == "number" and len(column.header) > _natural(column):
        lines = r"\\".join(map(escape, column.header.split(" ")))
        return rf"\shortstack[r]{{{lines}}}"
    return escape(column.header)


def _cell(column: Column, text: str) -> str:
    if column.kind == "code":
        return rf"\texttt{{{escape_code(text)}}}"
    return " ".join(escape(piece).replace(" ", "~") for piece in column.pieces(text))


def _column(column: Column, width: int) -> str:
    number = column.kind == "number"
    if width == _natural(column):
        return "r" if number else "l"
    ragged = r"\raggedleft" if number else r"\raggedright"
    return rf">{{{ragged}\arraybackslash}}p{{{width * EM:.1f}em}}"


def _height(table: Table, widths: Sequence[int]) -> int:
    return sum(
        max(-(-len(cell) // width) for cell, width in zip(row, widths, strict=True))
        for row in table.rows
    )


def _natural(column: Column) -> int:
    headers = column.header.split(" ") if column.kind == "number" else [column.header]
    longest = max(map(len, (*headers, *column.cells)))
    return longest + longest // 8 * (column.kind == "code")


def _widths(columns: Sequence[Column]) -> list[int]:
    """Wrap text down to a comfortable width, then numbers, then text again, until it fits."""
    widths = [_natural(column) for column in columns]
    for text in (COMFORTABLE_TEXT, LONGEST_WORD):
        floors = [_floor(column, text) for column in columns]
        while sum(widths) + GAP * (len(widths) - 1) > LINE:
            slack, widest = max((w - floors[i], i) for i, w in enumerate(widths))
            if slack <= 0:
                break
            widths[widest] -= 1
    return widths


def _floor(column: Column, text: int) -> int:
    if column.kind != "number":
        return text
    pieces = [piece for cell in column.cells for piece in column.pieces(cell)]
    return max(map(len, (*pieces, *column.header.split(" ")))) + 1
