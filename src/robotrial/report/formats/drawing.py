"""A figure as SVG and PDF, drawn by matplotlib at the width of a paper's page."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from rich.cells import cell_len, chop_cells

from robotrial.report.document import SERIES_COLOURS, Chart, Figure, Lane, Panel, Row
from robotrial.report.formats.fonts import Fonts, nearest_weight

# Lengths are in points, from the top left corner.
WIDTH = 468.0
LINE = 10.0
ROW = 15.0
AXIS = 34.0
CHART = 130.0
CHARACTER = 4.7  # a generous mean width at the labels' size
WIDEST_LABEL = 32  # characters
TITLE_LINE = 84  # characters

INK, SOFT, FAINT = "#1c2127", "#555e68", "#e2e5e9"
TONES = {"good": "#17694a", "bad": "#ab2b22"}
STYLE = {
    "font.size": 8,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "robotrial",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
UNDATED = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}

Spell = Callable[[str, str], str]
"""From a text and its weight to the text that is drawn."""


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` in the format that the path's suffix names. Equal input gives equal bytes."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings(), nearest_weight():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing|Matplotlib currently does not")
        # An SVG keeps its text as text, which the reader's own fonts then draw.
        canvas = _draw(figure, _spelt if path.suffix == ".pdf" else lambda text, _: text)
        canvas.savefig(path, metadata=UNDATED[path.suffix], bbox_inches="tight", pad_inches=0.03)


def _spelt(text: str, weight: str) -> str:
    return Fonts.covering(text, weight).spell(text)


@dataclass
class _Pen:
    """Draws rows one under another."""

    axes: Axes
    spell: Spell
    left: float
    right: float
    y: float = 0.0

    def x(self, position: float) -> float:
        return self.left + position * (self.right - self.left)

    def write(self, x: float, y: float, text: str, weight: str = "normal", **style: Any) -> None:
        families = [*Fonts.covering(text, weight).families, "sans-serif"]
        style = {"va": "center", "color": INK, "family": families, "weight": weight, **style}
        self.axes.text(x, y, self.spell(text, weight), **style)

    def paragraph(self, text: str, weight: str = "normal", **style: Any) -> None:
        for line in _lines(self.spell(text, weight), TITLE_LINE):
            self.write(0, self.y + LINE / 2 + 1, line, weight, **style)
            self.y += LINE + 2

    def label(self, text: str, least: float, **style: Any) -> tuple[float, float]:
        """Write a row's label and move down. Returns the row's top and bottom."""
        lines = list(_lines(self.spell(text, "normal"), WIDEST_LABEL))
        top, self.y = self.y, self.y + least + LINE * (len(lines) - 1)
        for index, line in enumerate(lines):
            self.write(self.left - 9, top + least / 2 + LINE * index, line, ha="right", **style)
        return top, self.y

    def upright(self, position: float, top: float, bottom: float, **style: Any) -> None:
        self.axes.plot([self.x(position)] * 2, [top, bottom], solid_capstyle="butt", **style)


def _lines(text: str, width: int) -> Iterator[str]:
    """Break after a space or a separator if there is one, and anywhere if not. A number stays
    with the word before it."""
    line = ""
    for word in re.split(r"(?<=[_/-])|(?<= )(?!\d)|(?<=, )", text):
        for piece in chop_cells(word, width + 1):
            if line and cell_len((line + piece).rstrip()) > width:
                yield line.rstrip()
                line = ""
            line += piece
    yield line


def _draw(figure: Figure, spell: Spell) -> Canvas:
    widest = max(cell_len(spell(label, "normal")) for label in figure.labels)
    left = min(widest, WIDEST_LABEL) * CHARACTER + 12
    right = max(left + 120, WIDTH - max(len(row.text) for row in figure.rows) * CHARACTER - 9)
    canvas = Canvas()
    pen = _Pen(canvas.add_axes((0, 0, 1, 1)), spell, left, right)
    pen.paragraph(figure.title, weight="bold")
    if figure.part:
        pen.paragraph(figure.part, color=SOFT)
    for chart in figure.charts:
        pen.left, pen.right = 40, WIDTH - 12
        _chart(pen, chart)
    for panel in () if figure.charts else figure.panels:
        pen.y += 5
        _panel(pen, panel)
    width = max(WIDTH, right + 10)
    canvas.set_size_inches(width / 72, pen.y / 72)
    pen.axes.set(xlim=(0, width), ylim=(pen.y, 0))
    pen.axes.set_axis_off()
    return canvas


def _panel(pen: _Pen, panel: Panel) -> None:
    start = pen.y
    for row in panel.rows:
        if row.heading:
            _rule_grid(pen, panel, start)
            pen.paragraph(row.heading, weight="bold")
            start = pen.y
        _row(pen, row)
    pen.y += 2
    _rule_grid(pen, panel, start)
    _axis(pen, panel.ticks, panel.axis)


def _chart(pen: _Pen, chart: Chart) -> None:
    if chart.heading:
        pen.paragraph(chart.heading)
    top = pen.y + 8
    pen.y = bottom = top + CHART
    for position, text in chart.y_ticks:
        height = bottom - position * CHART
        pen.axes.plot([pen.left, pen.right], [height] * 2, color=FAINT, linewidth=0.6, zorder=0)
        pen.write(pen.left - 5, height, text, ha="right", color=SOFT)
    pen.write(8, top + CHART / 2, chart.y_axis, ha="center", rotation=90)
    for points, edge, words, colour in (
        (chart.upper, top, chart.above, TONES["good"]),
        (chart.lower, bottom, chart.below, TONES["bad"]),
    ):
        if points:
            xs, ys = [pen.x(x) for x, _ in points], [bottom - y * CHART for _, y in points]
            pen.axes.fill_between(xs, ys, edge, color=colour, alpha=0.12, linewidth=0)
            pen.axes.plot(xs, ys, color=colour, linewidth=1.1)
            pen.write(
                xs[-1] - 5, edge + (8 if edge == top else -8), words, ha="right", color=colour
            )
    xs, ys = [pen.x(x) for x, _ in chart.path], [bottom - y * CHART for _, y in chart.path]
    pen.axes.plot(xs, ys, "o-", color=SERIES_COLOURS[0], linewidth=1.4, markersize=4)
    _axis(pen, chart.x_ticks, chart.x_axis)


def _axis(pen: _Pen, ticks: tuple[tuple[float, str], ...], title: str) -> None:
    pen.axes.plot([pen.left, pen.right], [pen.y] * 2, color=SOFT, linewidth=0.7)
    for position, text in ticks:
        pen.upright(position, pen.y, pen.y + 3, color=SOFT, linewidth=0.7)
        pen.write(pen.x(position), pen.y + 10, text, ha="center", color=SOFT)
    pen.write(pen.x(0.5), pen.y + 22, title, ha="center")
    pen.y += AXIS


def _rule_grid(pen: _Pen, panel: Panel, top: float) -> None:
    for position, _ in panel.ticks:
        pen.upright(position, top, pen.y, color=FAINT, linewidth=0.6, zorder=0)
    if panel.zero is not None:
        pen.upright(panel.zero, top, pen.y, color=SOFT, linewidth=0.7, zorder=1)


def _row(pen: _Pen, row: Row) -> None:
    top, bottom = pen.label(row.label, ROW)
    middle, colour = (top + bottom) / 2, SERIES_COLOURS[row.series % len(SERIES_COLOURS)]
    pen.write(pen.right + 9, middle, row.text, color=SOFT)
    if row.interval:
        ends = [pen.x(end) for end in row.interval]
        pen.axes.plot(ends, [middle] * 2, color=colour, linewidth=1.5, solid_capstyle="butt")
    if row.estimate is not None:
        pen.axes.plot(pen.x(row.estimate), middle, "o", color=colour, markersize=5, zorder=3)
    if row.dots:
        xs, ys = zip(*((pen.x(x), middle + 4.6 * lift) for x, lift in row.spread_dots), strict=True)
        pen.axes.plot(xs, ys, "o", color=colour, mfc="white", mew=0.7, markersize=2.9, zorder=4)
    for lane in row.lanes:
        _lane(pen, lane, top)
    if row.lanes:
        pen.y += 6


def _lane(pen: _Pen, lane: Lane, row_top: float) -> None:
    colour = TONES[lane.tone]
    top, bottom = pen.label(lane.label, LINE + 1, color=colour, size=7)
    ends = [pen.x(end) for end in lane.span]
    pen.axes.fill_between(ends, top + 1.5, bottom - 1.5, color=colour, alpha=0.16, linewidth=0)
    pen.upright(lane.threshold, row_top, top, color=SOFT, linewidth=0.5, linestyle=":", zorder=1)
    pen.upright(lane.threshold, top, bottom, color=colour, linewidth=1.3)
