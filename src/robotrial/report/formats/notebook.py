"""A document as a piece of HTML for a notebook's cell, whose styles touch nothing around it."""

import base64
import io
import re
from itertools import count
from typing import TYPE_CHECKING

from robotrial.report.document import Document
from robotrial.report.formats.page import Links, template

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WHOLE_PAGE = re.compile(r"^(\s*)(?::root|html|body)(?= \{)", re.MULTILINE)  # such selectors


def notebook_html(document: Document, figure: "Figure | None" = None) -> str:
    """The report's own blocks and styles. `figure` stands below them."""
    return template("notebook.html.jinja").render(
        document=document,
        styles=_WHOLE_PAGE.sub(r"\1&", template("report.css").render()),
        picture=figure and _png(figure),
        tables=count(1),
        figures=count(1),
        folds=False,
        links=Links(),
    )


def _png(figure: "Figure") -> str:
    figure.savefig(content := io.BytesIO(), format="png", dpi=144)
    return base64.b64encode(content.getvalue()).decode()
