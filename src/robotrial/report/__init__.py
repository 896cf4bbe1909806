"""Results as people read them: in a terminal, as one HTML page, or as files for a paper."""

from robotrial.report.dossier import (
    AuditRecord,
    Disagreement,
    Dossier,
    Event,
    JudgedAttempt,
    Operation,
    Preregistration,
)
from robotrial.report.formats.page import render_html
from robotrial.report.formats.paper import write_paper
from robotrial.report.formats.terminal import print_results, results_text

__all__ = [
    "AuditRecord",
    "Disagreement",
    "Dossier",
    "Event",
    "JudgedAttempt",
    "Operation",
    "Preregistration",
    "print_results",
    "render_html",
    "results_text",
    "write_paper",
]
