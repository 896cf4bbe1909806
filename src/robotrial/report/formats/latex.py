"""A report as LaTeX, with booktabs tables."""

from robotrial.report.document import Block, Bullets, Document, Figure, Listing, Paragraph, Table
from robotrial.report.formats.latex_table import latex_table
from robotrial.report.formats.latex_text import environment, escape, escape_code, stand_ins

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{array,booktabs,float,graphicx,iftex,longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\setlength{\emergencystretch}{3em}"""


def latex(document: Document) -> str:
    """A document that compiles as it stands."""
    title = escape(document.title)
    parts = [rf"{{\Large\raggedright\bfseries {title}\par}}", *map(latex_block, document.opening)]
    for section in document.sections:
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
