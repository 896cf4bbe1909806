"""The report as one HTML file, with no script and nothing to fetch."""

from functools import cache
from itertools import count
from typing import TYPE_CHECKING

from robotrial.analysis.results import Results
from robotrial.report.document import SERIES_COLOURS, tone_of
from robotrial.report.dossier import Dossier
from robotrial.report.outline import outline

if TYPE_CHECKING:
    from jinja2 import Template


def render_html(results: Results, dossier: Dossier) -> str:
    """The whole report. Equal input gives equal text."""
    document = outline(results, dossier)
    return template("report.html.jinja").render(
        document=document, tables=count(1), figures=count(1)
    )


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
    environment.globals["colours"] = SERIES_COLOURS
    environment.filters.update(
        along=lambda position: f"{100 * position:.2f}%",
        kind=lambda block: type(block).__name__,
        next=next,
        tone=tone_of,
    )
    return environment.get_template(name)
