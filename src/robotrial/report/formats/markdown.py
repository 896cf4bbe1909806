"""A report as GitHub-flavoured Markdown."""

import re

from robotrial.report.document import Block, Bullets, Document, Figure, Listing, Paragraph, Table
from robotrial.report.rounding import MINUS

_SPECIAL = re.compile(r"[\\`*_\[\]<>|~$&#@]|(?<=\w):(?=//)|(?<=www)\.")
_LIST_MARKER = re.compile(r"^(\d*)([-+=.)])(?=\s|$|[-=])")


def markdown(document: Document) -> str:
    parts = [f"# {escape(document.title)}", *map(markdown_block, document.opening)]
    for section in (section for section in document.sections if section.blocks):
        parts += [f"## {escape(section.title)}", *map(markdown_block, section.blocks)]
    return "\n\n".join(parts)


def markdown_block(block: Block) -> str:
    match block:
        case Paragraph(text, lead):
            return f"**{escape(lead)}** {escape(text)}" if lead else _opening(text)
        case Bullets(items):
            return "\n".join(f"- {_opening(item)}" for item in items)
        case Listing(caption, source, diff):
            longest = max(map(len, re.findall("`+", source)), default=0)
            fence = "`" * max(3, longest + 1)
            code = f"{fence}{'diff' if diff else ''}\n{source.rstrip()}\n{fence}"
            return f"{escape(caption)}\n\n{code}" if caption else code
        case Figure(name, title, _, notes, part):
            caption = escape(" ".join([part, *notes]).strip())
            return f"![{escape(title)}](figure-{name}.svg)\n\n**{escape(title)}.** {caption}"
        case Table():
            return _table(block)


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text.replace(MINUS, "-"))


def _opening(text: str) -> str:
    """Text at the start of a line, where it could also open a list or a block of code."""
    return _LIST_MARKER.sub(r"\1\\\2", escape(text.strip()))


def _table(table: Table) -> str:
    headers = [escape(column.header) for column in table.columns]
    alignment = ["---:" if column.kind == "number" else ":---" for column in table.columns]
    rows = [headers, alignment, *([escape(cell) for cell in row] for row in table.rows)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    parts = (f"**{escape(table.title)}**", grid, escape(" ".join(table.notes)))
    return "\n\n".join(filter(None, parts))
