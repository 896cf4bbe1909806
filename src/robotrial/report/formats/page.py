"""The report as one HTML file, with nothing to fetch.

Its one script filters the trials and plays the episodes. The page's policy names that script by its
hash, so a browser runs no other.
"""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import TYPE_CHECKING

from robotrial.analysis.results import Results
from robotrial.errors import counted
from robotrial.report.document import SERIES_COLOURS, Figure, Section, Table, tone_of
from robotrial.report.dossier import Dossier
from robotrial.report.exhibits import Footage
from robotrial.report.outline import outline

if TYPE_CHECKING:
    from jinja2 import Template

MOST_OPEN_ROWS = 12
LONGEST_WORD = 16  # characters; a column with a longer one may break it


@dataclass(frozen=True)
class Links:
    """The trials that the page can link to, and the links at its top."""

    listed: frozenset[str] = frozenset()
    """Their numbers, as a table writes them."""
    watched: frozenset[int] = frozenset()
    shortcuts: tuple[tuple[str, str], ...] = ()
    """Each link's target and words."""


def render_html(results: Results, dossier: Dossier) -> str:
    """The whole report. Equal input gives equal text."""
    document = outline(results, dossier)
    has_trials = any(section.title == "Trials" for section in document.sections)
    script = template("report.js").render() if has_trials else ""
    return template("report.html.jinja").render(
        document=document,
        tables=count(1),
        figures=count(1),
        folds=not document.compact,
        links=_links(dossier) if has_trials else Links(),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _links(dossier: Dossier) -> Links:
    assert dossier.trials is not None
    trials, scenes = dossier.trials, dossier.episodes.scenes if dossier.episodes else ()
    watched = frozenset(t.number for scene in scenes for t, footage in scene.episodes if footage)
    disagreements = len(dossier.disagreements) + dossier.disagreements_left_out
    shortcuts = (
        (len(watched), _anchor("Episodes"), f"Watch {counted(len(watched), 'episode')}"),
        (trials.failures, "failures", counted(trials.failures, "failed trial")),
        (disagreements, _anchor("Disagreements"), counted(disagreements, "disagreement")),
        (trials.total, _anchor("Trials"), counted(trials.total, "trial")),
    )
    return Links(
        frozenset(str(trial.number) for trial in trials.trials),
        watched,
        tuple((target, words) for number, target, words in shortcuts if number),
    )


def _tucked_tables(section: Section) -> Iterator[str]:
    """The tables that are folded within their section: in an open one, all but the first that says
    something new, and that too if a figure shows it and it is long, or has the same numbers."""
    tables = [block for block in section.blocks if isinstance(block, Table)]
    if section.folded or not section.in_terminal:
        return
    has_figure = any(isinstance(block, Figure) for block in section.blocks)
    first = next((table for table in tables if table.in_terminal), None)
    for table in tables if has_figure or section.title == "Ranking" else ():
        is_drawn = has_figure and (len(table.rows) > MOST_OPEN_ROWS or table.name == "conditions")
        if table is not first or is_drawn:
            yield table.name


def _anchor(title: str) -> str:
    return title.lower().replace(" ", "-")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _data_url(footage: Footage) -> str:
    return f"data:{footage.media_type};base64,{_base64(footage.content)}"


def _has_long_word(text: str) -> bool:
    return any(len(word) > LONGEST_WORD for word in text.split(" "))


@cache
def template(name: str) -> "Template":
    """One of the files in report/templates."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("robotrial.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        colours=SERIES_COLOURS, tucked_tables=lambda section: set(_tucked_tables(section))
    )
    environment.filters.update(
        along=lambda position: f"{100 * position:.2f}%",
        anchor=_anchor,
        counted=counted,
        data_url=_data_url,
        kind=lambda block: type(block).__name__,
        next=next,
        tone=tone_of,
    )
    environment.tests["wide"] = _has_long_word
    return environment.get_template(name)
