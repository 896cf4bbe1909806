"""A document as lines for a terminal or a pipe."""

from collections.abc import Iterable, Iterator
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
BRIEF_LINES = 60
FIRST_ROWS = 10  # of a table that has no room, where nothing else has either
_POINTER_LINES = 3
_OF_SEVERAL_CLAIMS = ((Table, "verdicts"), (Table, "claims"))
_TELLING = (  # in the order in which they get room
    (Figure, "claims"),
    (Table, "ranking"),
    (Table, "averages"),
    (Table, "conditions"),
    (Table, "claims"),
    (Figure, "funnel"),
    (Table, "funnel"),
    (Table, "contrasts"),
    (Table, "metric-contrasts"),
)
COLOURS = {"plain": "", "good": "green", "bad": "red", "open": "yellow"}


@dataclass(frozen=True)
class _Line:
    text: str = ""
    style: str = ""


@dataclass(frozen=True)
class _Part:
    """Lines that stand together: a paragraph of the summary, a table, a figure or some prose."""

    lines: list[_Line]
    section: str = ""
    block: Table | Figure | None = None


def print_results(
    results: Results, console: Console, dossier: Dossier | None = None, *, full: bool = True
) -> None:
    """Print the verdict, a picture, the tables and what to do next, at the console's width.

    Without `full`, only as many tables and figures are printed as fit on two screens.
    """
    document = outline(results, dossier or Dossier(title=""))
    parts = list(_parts(document, console.width))
    _print(parts if full else _brief(parts, console.width), console)


def print_headline(results: Results, console: Console) -> None:
    """Print the verdict's one sentence."""
    verdict = outline(results, Dossier(title="")).summary[0]
    _print([_Part(_paragraph(verdict, console.width, "bold"))], console)


def print_document(document: Document, console: Console) -> None:
    """Print any document in colour, at the console's width."""
    _print(_parts(document, console.width), console)


def _print(parts: Iterable[_Part], console: Console) -> None:
    text = Text()
    for line in _lines(parts):
        encodable = line.text.encode(console.encoding, "backslashreplace").decode(console.encoding)
        text.append(encodable, line.style).append("\n")
    console.print(text, soft_wrap=True, end="")


def results_text(results: Results, dossier: Dossier | None = None) -> str:
    """What `print_results` prints at 80 columns, without colour."""
    return document_text(outline(results, dossier or Dossier(title="")))


def document_text(document: Document) -> str:
    """What `print_document` prints at 80 columns, without colour."""
    return "".join(f"{line.text}\n" for line in _lines(_parts(document, PLAIN_WIDTH)))


def _lines(parts: Iterable[_Part]) -> Iterator[_Line]:
    for position, part in enumerate(parts):
        if position:
            yield _Line()
        for line in part.lines:
            yield _Line(line.text.replace(MINUS, "-"), line.style)


def _parts(document: Document, width: int) -> Iterator[_Part]:
    if document.title:
        digest = [_Line(f"Digest {document.digest}", "dim")] if document.digest else []
        yield _Part([*_prose(document.title, width, "bold"), *digest])
    verdict, *beside = document.summary
    yield _Part(_paragraph(verdict, width, "bold"))
    for paragraph in beside:
        yield _Part(_paragraph(paragraph, width))
    pictured = False
    said: set[str] = set()
    for section in document.sections:
        if not section.in_terminal:
            continue
        if not any(isinstance(block, Table) for block in section.blocks):
            lines = [line for block in section.blocks for line in _block(block, width, said)]
            figure = next((b for b in section.blocks if isinstance(b, Figure)), None)
            yield _Part([_Line(section.title, "bold"), *lines], section.title, figure)
            continue
        for block in section.blocks:
            hidden = isinstance(block, Table) and not block.in_terminal
            spared = pictured and isinstance(block, Figure) and not block.always_in_terminal
            if not hidden and not spared:
                drawn = block if isinstance(block, Table | Figure) else None
                yield _Part(_block(block, width, said), section.title, drawn)
            pictured = pictured or isinstance(block, Figure)


def _brief(parts: list[_Part], width: int) -> list[_Part]:
    """All the prose, which holds every warning, and the most telling tables that have room."""
    if _height(parts) <= BRIEF_LINES:
        return parts
    kept = {position: part for position, part in enumerate(parts) if part.block is None}
    named = {(type(p.block), p.block.name): (i, p.block) for i, p in enumerate(parts) if p.block}
    # The headline has the numbers of a single claim, and those of several stand in their table.
    first = _OF_SEVERAL_CLAIMS if (Table, "verdicts") in named else ()
    telling = [named[key] for key in dict.fromkeys((*first, *_TELLING)) if key in named]
    for position, block in telling:
        # Drawn again, as a note that it shares may stand under a table that is left out.
        part = _Part(_block(block, width, set()))
        if _height([*kept.values(), part]) + _POINTER_LINES <= BRIEF_LINES:
            kept[position] = part
    tables = [(position, block) for position, block in telling if isinstance(block, Table)]
    left = dict.fromkeys(
        part.section for position, part in enumerate(parts) if position not in kept
    )
    if tables and not any(position in kept for position, _ in telling):
        position, block = tables[0]
        kept[position] = _Part(_block(_first_rows(block), width, set()))
    pointer = _prose(f"--full prints more on: {', '.join(left).lower()}.", width, "dim")
    return [*(kept[position] for position in sorted(kept)), *[_Part(pointer)] * bool(left)]


def _height(parts: Iterable[_Part]) -> int:
    return sum(len(part.lines) + 1 for part in parts) - 1


def _first_rows(table: Table) -> Table:
    if len(table.rows) <= FIRST_ROWS:
        return table
    columns = tuple(replace(c, cells=c.cells[:FIRST_ROWS]) for c in table.columns)
    title = f"{table.title} (the first {FIRST_ROWS} of {len(table.rows):,} rows)"
    return replace(table, title=title, columns=columns)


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
