"""A report as LaTeX, with booktabs tables."""

from collections.abc import Sequence

from robotrial.report.document import (
    Block,
    Bullets,
    Column,
    Document,
    Figure,
    Listing,
    Paragraph,
    Table,
)
from robotrial.report.rounding import MINUS

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{array,booktabs,float,graphicx,iftex,longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\setlength{\emergencystretch}{3em}"""


# Widths are in characters of the tables' type size.
LINE = 116  # across 17 cm
GAP = 2
EM = 0.48  # a character's mean width
COMFORTABLE_TEXT = 32
LONGEST_FLOAT = 40  # lines; a longer table has to break across pages
_SIZE = r"\footnotesize\setlength{\tabcolsep}{4pt}"
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"

LONGEST_WORD = 16  # characters without a chance to break the line
_SYMBOLS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # else read as arguments of \\
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    MINUS: "$-$",
}


def latex(document: Document) -> str:
    """A document that compiles as it stands."""
    title = escape(document.title)
    parts = [rf"{{\Large\raggedright\bfseries {title}\par}}", *map(latex_block, document.opening)]
    for section in (section for section in document.sections if section.blocks):
        parts.append(rf"\section*{{{escape(section.title)}}}")
        # Floats would drift out of their sections, as there is little text to hold them.
        parts += [latex_block(block, "[H]") for block in section.blocks]
    body = "\n\n".join(parts)
    head = (
        rf"\pagestyle{{myheadings}}\markright{{{escape(document.mark)}}}" if document.mark else ""
    )
    lines = (PREAMBLE, stand_ins(body), head, r"\begin{document}", body, r"\end{document}")
    return "\n".join(filter(None, lines))


def latex_block(block: Block, placement: str = "[htbp]") -> str:
    match block:
        case Paragraph(text, lead):
            return (rf"\textbf{{{escape(lead)}}} " if lead else "") + escape(text)
        case Bullets(items):
            return environment("itemize", [rf"\item {escape(item)}" for item in items])
        case Listing(caption, source):
            lines = [rf"\mbox{{}}{escape_code(line)}\par" for line in source.rstrip().split("\n")]
            opening = r"{\small\ttfamily\raggedright\setlength{\parskip}{0pt}"
            return "\n".join([escape(caption), "", opening, *lines, "}"])
        case Figure(name, title, _, notes, part):
            size = r"width=\linewidth,height=0.75\textheight,keepaspectratio"
            caption = escape(" ".join(filter(None, [f"{title}.", part, *notes])))
            lines = [
                r"\centering",
                rf"\includegraphics[{size}]{{figure-{name}.pdf}}",
                rf"\caption{{{caption}}}\label{{fig:{name}}}",
            ]
            return environment("figure", lines, placement)
        case Table():
            return latex_table(block, placement)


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


def escape(text: str) -> str:
    return " ".join(_word(word, quotes=True) for word in text.split(" "))


def escape_code(line: str) -> str:
    """For typewriter type, where spaces count and quotation marks are straight."""
    return r"\ ".join(_word(word, quotes=False) for word in line.split(" "))


def stand_ins(body: str) -> str:
    """Preamble lines that make pdfLaTeX print a code point where it would stop for a font."""
    lacking = sorted(c for c in set(body) if c > "\xff" or c in "«»ÐÞðþ")
    codes = (f"{ord(character):04X}" for character in lacking)
    lines = [rf"\DeclareUnicodeCharacter{{{code}}}{{{{[U+{code}]}}\allowbreak}}" for code in codes]
    return "\n".join([r"\ifPDFTeX", *lines, r"\fi"]) if lines else ""


def environment(name: str, lines: list[str], arguments: str = "") -> str:
    return "\n".join([rf"\begin{{{name}}}{arguments}", *filter(None, lines), rf"\end{{{name}}}"])


def _word(word: str, *, quotes: bool) -> str:
    parts = []
    for position, character in enumerate(word):
        following = word[position + 1 : position + 2]
        if quotes and character == '"':
            parts.append("''" if word[:position].strip("([") else "``")
        else:
            parts.append(_SYMBOLS.get(character, character))
        if character in "-'," and following == character:
            parts.append("{}")  # else a ligature turns --flag into a dash
        if len(word) > LONGEST_WORD and following:
            parts.append(_line_break(character, position))
    return "".join(parts)


def _line_break(character: str, position: int) -> str:
    if character in "_/-":
        return r"\allowbreak{}"
    return r"\penalty900{}" if position % 8 == 7 else ""
