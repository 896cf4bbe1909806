"""A document as lines for a terminal or a pipe."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from rich.console import Console
from rich.text import Text

from robotrial.analysis.results import Results
from robotrial.report.document import Block, Bullets, Document, Figure, Listing, Paragraph, Table
from robotrial.report.dossier import Dossier
from robotrial.report.formats.text_figure import figure_lines
from robotrial.report.formats.text_layout import INDENT, table_lines, wrap
from robotrial.report.outline import outline
from robotrial.report.rounding import MINUS

PLAIN_WIDTH = 80
WIDEST_PROSE = 100
COLOURS = {"plain": "", "good": "green", "bad": "red", "open": "yellow"}


@dataclass(frozen=True)
class _Line:
    text: str = ""
    style: str = ""


def print_results(results: Results, console: Console, dossier: Dossier | None = None) -> None:
    """Print the verdict, a picture, the tables and what to do next, at the console's width."""
    print_document(outline(results, dossier or Dossier(title="")), console)


def print_document(document: Document, console: Console) -> None:
    """Print any document in colour, at the console's width."""
    text = Text()
    for line in _lines(document, console.width):
        encodable = line.text.encode(console.encoding, "backslashreplace").decode(console.encoding)
        text.append(encodable, line.style).append("\n")
    console.print(text, soft_wrap=True, end="")


def results_text(results: Results, dossier: Dossier | None = None) -> str:
    """What `print_results` prints at 80 columns, without colour."""
    return document_text(outline(results, dossier or Dossier(title="")))


def document_text(document: Document) -> str:
    """What `print_document` prints at 80 columns, without colour."""
    return "".join(f"{line.text}\n" for line in _lines(document, PLAIN_WIDTH))


def _lines(document: Document, width: int) -> Iterator[_Line]:
    for position, part in enumerate(_parts(document, width)):
        if position:
            yield _Line()
        for line in part:
            yield _Line(line.text.replace(MINUS, "-"), line.style)


def _parts(document: Document, width: int) -> Iterator[list[_Line]]:
    if document.title:
        digest = [_Line(f"Digest {document.digest}", "dim")] if document.digest else []
        yield [*_prose(document.title, width, "bold"), *digest]
    verdict, *beside = document.summary
    yield _paragraph(verdict, width, "bold")
    for paragraph in beside:
        yield _paragraph(paragraph, width)
    pictured = False
    said: set[str] = set()
    for section in document.sections:
        if not section.in_terminal:
            continue
        if not any(isinstance(block, Table) for block in section.blocks):
            lines = [line for block in section.blocks for line in _block(block, width, said)]
            yield [_Line(section.title, "bold"), *lines]
            continue
        for block in section.blocks:
            hidden = isinstance(block, Table) and not block.in_terminal
            spared = pictured and isinstance(block, Figure) and not block.always_in_terminal
            if not hidden and not spared:
                yield _block(block, width, said)
            pictured = pictured or isinstance(block, Figure)


def _block(block: Block, width: int, said: set[str]) -> list[_Line]:
    """A block's lines. `said` collects the tables' notes so far, so that each is printed once."""
    match block:
        case Paragraph():
            return _paragraph(block, width)
        case Bullets(items):
            prose = min(width, WIDEST_PROSE)
            return [_Line(line) for item in items for line in wrap(item, prose, "- ", INDENT)]
        case Listing(source=source):
            return [_Line(INDENT + line) for line in source.split("\n")]
        case Figure(title=title):
            drawing = [_Line(text, COLOURS[tone]) for text, tone in figure_lines(block, width)]
            return [*_prose(title, width, "bold"), *drawing]
        case Table(title=title, notes=notes):
            new = [*notes[:1], *(note for note in notes[1:] if note not in said)]
            said.update(notes)
            shown = tuple(column for column in block.columns if column.in_terminal)
            grid = map(_Line, table_lines(replace(block, columns=shown), width))
            return [*_prose(title, width, "bold"), *grid, *_prose(" ".join(new), width, "dim")]


def _paragraph(paragraph: Paragraph, width: int, weight: str = "") -> list[_Line]:
    style = f"{weight} {COLOURS[paragraph.tone]}".strip()
    return _prose(paragraph.whole, width, style)


def _prose(text: str, width: int, style: str) -> list[_Line]:
    return [_Line(line, style) for line in wrap(text, min(width, WIDEST_PROSE))] if text else []
