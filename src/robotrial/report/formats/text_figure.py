"""A figure drawn in ASCII."""

from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size

from robotrial.report.document import Figure, Lane, Panel, Row, Tone
from robotrial.report.formats.text_layout import INDENT, wrap

WIDEST_LABEL = 32
WIDEST_TRACK = 61


def figure_lines(figure: Figure, width: int) -> Iterator[tuple[str, Tone]]:
    rows = figure.rows
    grouped = any(row.heading for row in rows)
    margin = min(max(map(cell_len, figure.labels)) + len(INDENT), WIDEST_LABEL, width // 2 - 2) + 2
    # Four equal stretches, so that quarters fall on a character.
    track = max(8, (min(width - margin - 3, WIDEST_TRACK) - 1) // 4 * 4) + 1
    for panel in figure.panels:
        for row in panel.rows:
            if row.heading:
                yield from ((line, "plain") for line in wrap(row.heading, width))
            name = INDENT + row.label if grouped else row.label
            yield from _labelled(name, _track(row, panel, track), margin, width, "plain")
            for lane in row.lanes:
                yield from _labelled(
                    INDENT + lane.label, _band(lane, track), margin, width, lane.tone
                )
        yield from ((line, "plain") for line in _axis(panel, margin, track, width))
    runs = ", * run" if any(row.dots for row in rows) else ""
    bands = ", = where that part of the rule holds" if any(row.lanes for row in rows) else ""
    for line in wrap(f"{figure.key}{runs}{bands}. {figure.part}".strip(), width):
        yield line, "plain"


def _labelled(
    label: str, drawing: str, margin: int, width: int, tone: Tone
) -> Iterator[tuple[str, Tone]]:
    if cell_len(label) >= margin:
        indent = INDENT if label.startswith(INDENT) else ""
        yield from ((line, tone) for line in wrap(label.removeprefix(INDENT), width, indent))
        label = ""
    yield (set_cell_size(label, margin) + drawing).rstrip(), tone


def _column(position: float, track: int) -> int:
    return round(position * (track - 1))


def _track(row: Row, panel: Panel, track: int) -> str:
    if row.estimate is None:
        return row.text
    marks = [" "] * track
    if panel.zero is not None:
        marks[_column(panel.zero, track)] = ":"
    if row.interval:
        low, high = (_column(end, track) for end in row.interval)
        marks[low : high + 1] = "-" * (high + 1 - low)
    for dot in row.dots:
        marks[_column(dot, track)] = "*"
    if row.interval:
        marks[low], marks[high] = "[", "]"
    marks[_column(row.estimate, track)] = "o"
    return "".join(marks)


def _band(lane: Lane, track: int) -> str:
    low, high = (_column(end, track) for end in lane.span)
    marks = [("=" if low <= column <= high else " ") for column in range(track)]
    marks[_column(lane.threshold, track)] = "|"
    return "".join(marks)


def _axis(panel: Panel, margin: int, track: int, width: int) -> Iterator[str]:
    rule, numbers = ["-"] * track, ""
    for position, text in panel.ticks:
        column = _column(position, track)
        rule[column] = "+"
        start = min(max(0, margin + column - len(text) // 2), width - len(text))
        if not numbers or start > len(numbers):
            numbers = numbers.ljust(start) + text
    yield " " * margin + "".join(rule)
    yield numbers
    centring = " " * (margin + (track - cell_len(panel.axis)) // 2)
    yield from wrap(panel.axis, width, centring if cell_len(panel.axis) <= track else "")
