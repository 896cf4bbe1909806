"""A report as LaTeX, with booktabs tables."""

import re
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

LINE = 104  # characters that fit across a one-column page in the tables' type size
GAP = 2  # characters between columns
LONGEST_FLOAT = 36  # lines; a longer table has to break across pages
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
_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{array,booktabs,graphicx,iftex,longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\setlength{\emergencystretch}{3em}"""


def latex(document: Document) -> str:
    """A document that compiles as it stands."""
    title = escape(document.title)
    parts = [rf"{{\Large\bfseries {title}\par}}", *map(latex_block, document.summary)]
    for lead, text in (("Hypothesis:", document.hypothesis), ("Digest:", document.digest)):
        if text:
            parts.append(latex_block(Paragraph(text, lead)))
    for section in document.sections:
        parts += [rf"\section*{{{escape(section.title)}}}", *map(_in_place, section.blocks)]
    body = "\n\n".join(parts)
    head = (
        rf"\pagestyle{{myheadings}}\markright{{{escape(document.mark)}}}" if document.mark else ""
    )
    lines = (_PREAMBLE, _stand_ins(body), head, r"\begin{document}", body, r"\end{document}")
    return "\n".join(filter(None, lines))


def latex_block(block: Block) -> str:
    match block:
        case Paragraph(text, lead):
            return (rf"\textbf{{{escape(lead)}}} " if lead else "") + escape(text)
        case Bullets(items):
            return _environment("itemize", [rf"\item {escape(item)}" for item in items])
        case Listing(caption, source):
            lines = [rf"\mbox{{}}{_spaced(line)}\par" for line in source.rstrip().split("\n")]
            opening = r"{\small\ttfamily\raggedright\setlength{\parskip}{0pt}"
            return "\n".join([escape(caption), "", opening, *lines, "}"])
        case Figure(name, title, _, notes, part):
            size = r"width=\linewidth,height=0.8\textheight,keepaspectratio"
            caption = escape(" ".join(filter(None, [f"{title}.", part, *notes])))
            lines = [
                r"\centering",
                rf"\includegraphics[{size}]{{figure-{name}.pdf}}",
                rf"\caption{{{caption}}}\label{{fig:{name}}}",
            ]
            return _environment("figure", lines, "[htbp]")
        case Table():
            return _table(block)


def escape(text: str) -> str:
    return " ".join(map(_word, text.split(" ")))


def _word(word: str) -> str:
    long = len(word) > LONGEST_WORD
    parts = []
    for position, character in enumerate(word):
        following = word[position + 1 : position + 2]
        if character == '"':
            parts.append("''" if word[:position].strip("([") else "``")
        else:
            parts.append(_SYMBOLS.get(character, character))
        if character in "-'," and following == character:
            parts.append("{}")  # else a ligature turns --flag into a dash
        if long and following and (character in "_/-" or position % 8 == 7):
            parts.append(r"\allowbreak{}")
    return "".join(parts)


def _spaced(line: str) -> str:
    return r"\ ".join(_word(word).replace("``", '"').replace("''", '"') for word in line.split(" "))


def _in_place(block: Block) -> str:
    """Floats would drift out of their sections, as there is little text to hold them."""
    return latex_block(block).replace("[htbp]", "[!ht]")


def _stand_ins(body: str) -> str:
    """pdfLaTeX stops at a character that it has no font for, so give each its code point."""
    codes = [f"{ord(character):04X}" for character in sorted(set(re.sub(r"[\0-\xff]", "", body)))]
    codes += [f"{ord(character):04X}" for character in "«»ÐÞðþ" if character in body]
    lines = [rf"\DeclareUnicodeCharacter{{{code}}}{{{{[U+{code}]}}}}" for code in codes]
    return "\n".join([r"\ifPDFTeX", *lines, r"\fi"]) if lines else ""


def _environment(name: str, lines: Sequence[str], arguments: str = "") -> str:
    return "\n".join([rf"\begin{{{name}}}{arguments}", *lines, rf"\end{{{name}}}"])


def _table(table: Table) -> str:
    widths = _widths(table.columns)
    layout = (
        "{@{}"
        + "".join(_column(c, w, widths) for c, w in zip(table.columns, widths, strict=True))
        + "@{}}"
    )
    header = [r"\toprule", _row([escape(column.header) for column in table.columns]), r"\midrule"]
    rows = [_row(list(map(_cell, table.columns, row))) for row in table.rows]
    title, label = escape(table.title), rf"\label{{tab:{table.name}}}"
    notes = rf"\par\smallskip{{\raggedright {escape(' '.join(table.notes))}\par}}" * bool(
        table.notes
    )
    size = r"\footnotesize\setlength{\tabcolsep}{4pt}"
    height = sum(
        max(-(-len(c) // w) for c, w in zip(row, widths, strict=True)) for row in table.rows
    )
    if height <= LONGEST_FLOAT:
        grid = _environment("tabular", [*header, *rows, r"\bottomrule"], layout)
        lines = [rf"\centering\caption{{{title}}}{label}\smallskip", size, grid, notes]
        return _environment("table", list(filter(None, lines)), "[htbp]")
    lines = [
        rf"\caption{{{title}}}{label}\\",
        *header,
        r"\endfirsthead",
        rf"\caption[]{{{title} (continued)}}\\",
        *header,
        r"\endhead",
        r"\bottomrule\endfoot",
        *rows,
    ]
    return f"{{{size}\n{_environment('longtable', lines, layout)}\n{notes}}}"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(column: Column, text: str) -> str:
    if column.kind == "code":
        return rf"\texttt{{{_spaced(text)}}}"
    return " ".join(escape(piece).replace(" ", "~") for piece in column.pieces(text))


def _natural(column: Column) -> int:
    return (
        max(len(column.header), *map(len, column.cells))
        + (column.kind == "code") * max(map(len, column.cells)) // 6
    )


def _widths(columns: Sequence[Column]) -> list[int]:
    """Widths in characters, narrowed as far as it takes by wrapping the widest columns."""
    widths = [_natural(column) for column in columns]
    floors = [_floor(column) for column in columns]
    while sum(widths) + GAP * len(widths) > LINE and widths != floors:
        widest = max(range(len(widths)), key=lambda i: widths[i] - floors[i])
        widths[widest] -= 1
    return widths


def _floor(column: Column) -> int:
    pieces = [len(piece) for cell in column.cells for piece in column.pieces(cell)]
    longest = max(pieces) if column.kind == "number" else min(max(pieces), LONGEST_WORD)
    return min(_natural(column), max(longest, *map(len, column.header.split(" "))))


def _column(column: Column, width: int, widths: Sequence[int]) -> str:
    right = column.kind == "number"
    if all(w == _natural(column) for w in [width]):
        return "r" if right else "l"
    share = width / max(LINE, sum(widths) + GAP * len(widths))
    ragged = r"\raggedleft" if right else r"\raggedright"
    return rf">{{{ragged}\arraybackslash}}p{{{share:.3f}\linewidth}}"
