"""A report before it has a format. Every string is plain text, which each format escapes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Literal, TypeVar

from robotrial.report.exhibits import Exhibit

Tone = Literal["plain", "good", "bad", "open"]

# Darkened from the palette of Okabe and Ito, which colour-blind readers can tell apart.
SERIES_COLOURS = ("#0b5fa5", "#c85200", "#00805e", "#a8508a", "#8a6d00", "#3d4550")

MOST_LINES = 12  # of a figure, before it repeats its axis

# Control codes, line separators, direction overrides, surrogates and non-characters: each would
# drive a terminal, reorder the numbers around it, or make a file unreadable.
_UNPRINTABLE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""
    """A few opening words that are set in bold."""
    tone: Tone = "plain"

    @property
    def whole(self) -> str:
        """The lead and the text as one string."""
        return f"{self.lead} {self.text}" if self.lead else self.text


@dataclass(frozen=True)
class Bullets:
    items: tuple[str, ...]


@dataclass(frozen=True)
class Listing:
    """Lines that are shown as they are: a command, a diff, the protocol."""

    caption: str
    source: str
    diff: bool = False


@dataclass(frozen=True)
class Column:
    header: str
    cells: tuple[str, ...]
    kind: Literal["name", "text", "number", "status", "code", "trial"] = "number"
    """The `name` columns come first and together identify a row. A `trial` is a number, which
    the page links to that trial."""
    in_terminal: bool = True

    def pieces(self, cell: str) -> list[str]:
        """The parts of a cell between which a line may break. An interval stays in one piece."""
        return re.split(r" (?=\(|vs )|(?<=,) " if self.kind == "number" else " ", cell)


@dataclass(frozen=True)
class Table:
    """Columns of text under a title, with notes to go below them."""

    name: str
    """Unique in the document, and safe in a file name."""
    title: str
    columns: tuple[Column, ...]
    notes: tuple[str, ...] = ()
    in_terminal: bool = True

    @property
    def rows(self) -> tuple[tuple[str, ...], ...]:
        return tuple(zip(*(column.cells for column in self.columns), strict=True))


@dataclass(frozen=True)
class Lane:
    """One comparison of a rule, drawn as the stretch of the axis on which it holds."""

    label: str
    threshold: float
    span: tuple[float, float]
    tone: Tone


@dataclass(frozen=True, kw_only=True)
class Row:
    """One estimate in a figure. Positions run from 0 to 1 along the axis."""

    label: str
    text: str
    estimate: float | None
    interval: tuple[float, float] | None
    dots: tuple[float, ...] = ()
    lanes: tuple[Lane, ...] = ()
    series: int = 0
    heading: str = ""
    """Set on the first row of a group."""

    @property
    def spread_dots(self) -> tuple[tuple[float, float], ...]:
        """Each dot with a height between -1 and 1, so that runs with equal rates stay apart."""
        step = 2 / max(1, len(self.dots) - 1)
        return tuple((dot, -1 + step * index) for index, dot in enumerate(self.dots))


@dataclass(frozen=True)
class Panel:
    """Rows that share an axis, and so a unit."""

    axis: str
    ticks: tuple[tuple[float, str], ...]
    zero: float | None
    rows: tuple[Row, ...]

    @property
    def pieces(self) -> tuple["Panel", ...]:
        """The panel in parts that each fit a screen with an axis. A short group stays whole."""
        groups: list[list[Row]] = []
        for row in self.rows:
            is_grouped = groups and groups[-1][0].heading and len(groups[-1]) < MOST_LINES
            if row.heading or not is_grouped:
                groups.append([])
            groups[-1].append(row)
        parts: list[list[Row]] = [[]]
        for group in groups:
            if parts[-1] and sum(1 + len(row.lanes) for row in (*parts[-1], *group)) > MOST_LINES:
                parts.append([])
            parts[-1] += group
        return tuple(replace(self, rows=tuple(rows)) for rows in parts)


Points = tuple[tuple[float, float], ...]


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A path between two boundaries. Positions run from 0 to 1, rightwards and upwards."""

    heading: str
    x_axis: str
    y_axis: str
    x_ticks: tuple[tuple[float, str], ...]
    y_ticks: tuple[tuple[float, str], ...]
    path: Points
    upper: Points
    lower: Points
    """Empty where there is no lower boundary."""
    above: str
    below: str
    """What it means to cross each boundary."""


@dataclass(frozen=True)
class Figure:
    """Estimates drawn on one or more axes, with notes for the caption."""

    name: str
    title: str
    panels: tuple[Panel, ...]
    notes: tuple[str, ...] = ()
    part: str = ""
    """Says what is left out, where the figure shows only part of a table."""
    always_in_terminal: bool = False
    """Of the others, a terminal draws only the first."""
    key: str = "o estimate, [-] interval"
    """What the marks mean, where it is drawn in text."""
    charts: tuple[Chart, ...] = ()
    """Drawn in place of the panels, wherever more than text can be."""

    @property
    def rows(self) -> tuple[Row, ...]:
        return tuple(row for panel in self.panels for row in panel.rows)

    @property
    def labels(self) -> tuple[str, ...]:
        """Everything that is written to the left of the axis."""
        lanes = (lane.label for row in self.rows for lane in row.lanes)
        return (*(row.label for row in self.rows), *lanes)


Block = Paragraph | Bullets | Listing | Table | Figure


@dataclass(frozen=True)
class Section:
    """A titled run of blocks."""

    title: str
    blocks: tuple[Block, ...]
    in_terminal: bool = True
    folded: bool = False
    """Whether the page shows only its title until it is opened."""
    exhibit: Exhibit | None = None
    """What the page alone shows, below the blocks."""


@dataclass(frozen=True)
class Fact:
    """One line of those that stand beside the verdict."""

    name: str
    text: str
    section: str = ""
    """The title of the section that says more."""
    is_code: bool = False


@dataclass(frozen=True, kw_only=True)
class Document:
    """A whole report or plan: its summary and sections, ready for any format."""

    title: str = ""
    digest: str = ""
    facts: tuple[Fact, ...] = ()
    mark: str = ""
    """For results that decide nothing: the words that go on every page, table and figure."""
    summary: tuple[Paragraph, ...]
    """The verdict, then whatever has to stand beside it."""
    sections: tuple[Section, ...]
    methods: str = ""
    compact: bool = False
    """Set tightly, to print on one page."""

    @property
    def opening(self) -> tuple[Paragraph, ...]:
        """What stands between the title and the first section of a paper."""
        return (*self.summary, *(Paragraph(fact.text, f"{fact.name}:") for fact in self.facts))

    @property
    def blocks(self) -> Iterator[Block]:
        for section in self.sections:
            yield from section.blocks


def table(name: str, title: str, *columns: Column, notes: tuple[str, ...] = ()) -> Table:
    """A table without the columns and notes that have nothing to say."""
    filled = tuple(column for column in columns if any(column.cells))
    return Table(name, title, filled, tuple(note for note in notes if note))


def marked(section: Section, mark: str) -> Section:
    """Put the mark into each caption, so that it goes along when a table is copied out."""
    blocks = tuple(
        replace(block, title=f"{block.title} [{mark}]")
        if mark and isinstance(block, Table | Figure)
        else block
        for block in section.blocks
    )
    return replace(section, blocks=blocks)


def tone_of(status: str) -> Tone:
    """The colour of a verdict or of an audit check's status."""
    if status in ("supported", "pass"):
        return "good"
    return "bad" if status in ("refuted", "invalid", "fail") else "open"


_Part = TypeVar("_Part")


def printable(part: _Part, *, multiline: bool = False) -> _Part:
    """A copy in which unprintable characters are spelt out, and only listings break lines."""
    result: Any = part
    if isinstance(part, str):
        text = part.replace("\r\n", "\n")
        text = text.expandtabs(4) if multiline else re.sub(r"[\n\t]+", " ", text)
        result = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    elif isinstance(part, tuple):
        result = tuple(printable(item) for item in part)
    elif is_dataclass(part):
        values = {
            field.name: printable(getattr(part, field.name), multiline=field.name == "source")
            for field in fields(part)
        }
        result = replace(result, **values)
    return result  # type: ignore[no-any-return]
